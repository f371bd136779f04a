import Foundation
import SafeConduct
import SafeConductOAuth
import SafeConductTesting
import TestSupport
import Testing

private let servers = IdentityServer.Kind.allCases

@Suite(.enabled(if: RealServers.areSupported)) struct RealFlowTests {
    @Test(arguments: servers) func theCodeFlowSignsInAndRotatesAcrossRestarts(kind: IdentityServer.Kind) async throws {
        let (server, clock, folder) = (
            try await IdentityServer.ready(kind), ManualClock(now: Date()), try TemporaryFolder()
        )
        let client = try server.client(.oauth(server.settings(\.public)), clock: clock, storage: .folder(folder.url))
        let account = try await client.signIn(server.consenting())
        #expect(account.name == "alice" && account.identity?.issuer == server.issuer.absoluteString)
        #expect(try await account.userInfo()?["sub"] == account.identity?.id)
        var seen = [try await account.token().value]
        for _ in 0..<2 {
            clock.advance(by: .seconds(3601))
            let restarted = try server.client(.oauthPerServer, clock: clock, storage: .folder(folder.url))
            #expect(try await restarted.whoAmI() == "alice")
            seen.append(try await restarted.token().value)
        }
        #expect(Set(seen).count == 3)
        #expect(try await account.idTokenClaims()?["preferred_username"] == "alice")
        #expect(try account.grantedScopes.contains("read"))
    }

    @Test(arguments: servers) func aBrowserReachesTheLoopbackListener(kind: IdentityServer.Kind) async throws {
        let server = try await IdentityServer.ready(kind)
        let settings = server.settings(\.public) { $0.redirectURI = server.clients.public.redirectUris?.first }
        let (client, browser) = (try server.client(.oauth(settings)), try server.browser())
        // On Glewlwyd the port is fixed, so the second time shows that the first let go of it.
        for _ in 0..<2 {
            try await client.signIn(.browser { try await Subprocess.run(browser, [$0.absoluteString]).checked() })
        }
        #expect(try await client.whoAmI() == "alice")
        #expect(try client.accounts.count == 1)
    }

    @Test func chromiumSignsInAndIsShownTheResult() async throws {
        let (server, visit) = (try await IdentityServer.ready(.dot), Promise<Browser.Visit>())
        let client = try server.client(.openID(issuer: server.issuer, clientID: server.clients.public.clientId))
        let picture = ProcessInfo.processInfo.environment["SCREENSHOTS"].map {
            Browser.Step.screenshot(path: $0 + "/signed-in.png")
        }
        let account = try await client.signIn(
            .browser { url in
                let steps: [Browser.Step] = [
                    .open(url), .fill("[name=username]", with: "bob"),
                    .fill("[name=password]", with: server.users["bob"] ?? ""), .click("[type=submit]"),
                    .click("[name=allow]"), .text("main h1"),
                    .evaluate("getComputedStyle(document.body).display"),
                    .evaluate("document.documentElement.scrollWidth <= innerWidth"),
                ]
                visit.resolve(await Result.of { try await Browser.run(steps + [picture].compactMap { $0 }) })
                _ = try await visit.value
            })
        #expect(account.name == "bob")
        #expect(try await visit.value.values == ["You are signed in", "grid", "true"])
    }

    @Test(arguments: servers) func theDirectFlowAnswersLoginPages(kind: IdentityServer.Kind) async throws {
        let server = try await IdentityServer.ready(kind)
        let account = try await server.client(.oauth(server.settings(\.public))).signIn(server.answeringPages(kind))
        #expect(try await account.whoAmI() == "alice")
    }

    @Test(arguments: servers) func theDeviceFlowSignsIn(kind: IdentityServer.Kind) async throws {
        let server = try await IdentityServer.ready(kind)
        // Only Glewlwyd's metadata names its device endpoint.
        let discovered = Authentication.openID(issuer: server.issuer, clientID: server.clients.device.clientId)
        let client = try server.client(kind == .dot ? .oauth(server.settings(\.device)) : discovered)
        let account = try await client.signIn(
            .deviceCode { try await server.approveDevice(#require($0.completeURL), user: "bob") })
        #expect(account.name == "bob")
        #expect(try await account.whoAmI() == "bob")
    }

    @Test func aUserWhoSaysNoIsNotSignedIn() async throws {
        let server = try await IdentityServer.ready(.dot)
        let methods: [(OAuth, SignInMethod)] = [
            (server.settings(\.public), .authorizationCode { try await server.signIn($0.url, deny: true) }),
            (
                server.settings(\.device),
                .deviceCode { try await server.approveDevice(#require($0.completeURL), deny: true) }
            ),
        ]
        for (settings, method) in methods {
            let error = try await failure { try await server.client(.oauth(settings)).signIn(method) }
            #expect(error.code == .signInFailed && error.oauth?.code == "access_denied")
        }
    }

    @Test(arguments: servers, [OAuth.ClientAuthentication.basic, .rawBasic, .body])
    func thePasswordGrantSignsIn(kind: IdentityServer.Kind, style: OAuth.ClientAuthentication) async throws {
        let server = try await IdentityServer.ready(kind)
        let client = try server.client(.oauth(server.settings(\.password) { $0.clientAuthentication = style }))
        #expect(
            try await failure { try await client.signIn(.password(user: "bob", password: "x")) }.code == .signInFailed)
        let account = try await client.signIn(.password(user: " bob\n", password: #require(server.users["bob"])))
        #expect(account.name == "bob")
        #expect(try await account.whoAmI() == "bob")
    }

    @Test(arguments: servers) func clientCredentialsAreFetchedAgainOnExpiry(kind: IdentityServer.Kind) async throws {
        let (server, clock) = (try await IdentityServer.ready(kind), ManualClock(now: Date()))
        let settings = server.settings(\.confidential)
        let callers: [Caller] = [
            try server.client(.clientCredentials(settings), clock: clock),
            try await server.client(.oauth(settings), clock: clock).signIn(.clientCredentials),
        ]
        for caller in callers {
            let first = try await caller.token()
            clock.advance(by: .seconds(3601))
            #expect(try await caller.token().value != first.value)
            // Glewlwyd's only resource is userinfo, which a client has none of.
            if kind == .dot { #expect(try await server.status(for: caller.token()) == 200) }
        }
    }

    @Test func theImplicitFlowSignsIn() async throws {
        let server = try await IdentityServer.ready(.dot)
        let registration = """
            CREATE TEMP TABLE copy AS SELECT * FROM oauth2_provider_application WHERE client_id = 'public-app';
            UPDATE copy SET id = 100, client_id = 'implicit-app', authorization_grant_type = 'implicit';
            INSERT INTO oauth2_provider_application SELECT * FROM copy;
            """
        let program = "import sqlite3, sys; sqlite3.connect(sys.argv[1], timeout=60).executescript(sys.argv[2])"
        try await Subprocess.run(
            "/usr/bin/env", ["python3", "-c", program, server.folder.path + "/server.db", registration]
        ).checked()
        let client = try server.client(.oauth(server.settings(\.public) { $0.clientID = "implicit-app" }))
        let account = try await client.signIn(.implicit { try await server.signIn($0.url) })
        #expect(try await account.idTokenClaims()?["preferred_username"] == "alice")
        #expect(try await account.whoAmI() == "alice")
    }

    @Test(arguments: servers) func aSecondUserGetsASecondAccount(kind: IdentityServer.Kind) async throws {
        let server = try await IdentityServer.ready(kind)
        let client = try server.client(.oauth(server.settings(\.public)))
        for user in ["alice", "bob", "alice"] { try await client.signIn(server.consenting(as: user)) }
        #expect(try client.accounts.map(\.name) == ["alice", "bob"])
        for account in try client.accounts { #expect(try await account.whoAmI() == account.name) }
    }

    @Test func aBrowsersSessionDoesNotAnswerForANewAccount() async throws {
        let server = try await IdentityServer.ready(.dot)
        let settings = server.settings(\.public) { $0.authorizationParameters = ["approval_prompt": "auto"] }
        let client = try server.client(.oauth(settings))
        let alice = try await client.signIn(server.answeringPages(.dot))
        let (session, ends) = (Locked<TokenContext?>(nil), Locked<[String?]>([]))
        let browse = SignInMethod.authorizationCode { request in
            let browser = session.withLock { session in
                session = session ?? request.context
                return session
            }
            let end = try await #require(browser).browse(
                HTTPRequest(url: request.url), redirects: .stop(at: request.isCallback))
            ends.withLock { $0.append(end.location?.scheme ?? end.url?.lastPathComponent) }
            throw CancellationError()
        }
        _ = try? await alice.signIn(browse)
        _ = try? await client.signIn(browse)
        #expect(ends.current == ["com.example.app", "login"])
    }

    @Test(arguments: [false, true]) func pushedAndBoundRequestsSignInAndRenew(nonces: Bool) async throws {
        let server = try await IdentityServer.start(.glewlwyd, dpopNonce: nonces)
        let settings = server.settings(\.public) { ($0.usesDPoP, $0.pushesAuthorizationRequests) = (true, true) }
        let account = try await server.client(.oauth(settings)).signIn(
            .authorizationCode { request in
                #expect(request.url.parameters.pairs.map(\.name) == ["client_id", "request_uri"])
                return try await server.signIn(request.url)
            })
        for round in 0..<3 {
            #expect(try await account.token().placement == .authorization("DPoP"))
            // The nonce changes after five uses.
            for call in 0..<7 { #expect(try await account.whoAmI(["n": round * 7 + call]) == "alice") }
            #expect(try await account.userInfo()?["preferred_username"] == "alice")
            // The server judges a proof's date, so the clock cannot be moved to renew.
            try await account.reportRejection(of: account.token())
        }
        #expect(try await server.status(for: account.token()) == 401)
    }
}
