import Foundation
import SafeConduct
import SafeConductJive
import SafeConductOAuth
import SafeConductTesting
import TestSupport
import Testing

struct JiveTests {
    private let clock = ManualClock.skipping
    private let addOn = Jive(clientID: Known.clientID, clientSecret: Known.clientSecret)
    private static let password = SignInMethod.password(user: Known.user, password: Known.password)
    private static let basic = SignInMethod.basic(user: Known.user, password: Known.password)

    private func signIn(
        at address: String, _ method: SignInMethod = basic, change: (inout APIClient.Configuration) -> Void = { _ in }
    ) async throws -> Account {
        let client = try addOn.client(storage: .memory) {
            $0.clock = clock
            change(&$0)
        }
        return try await client.signIn(method, at: client.discover(address).server)
    }

    @Test(arguments: [("", "/api/core/v3"), ("/community", "/core/api/v3")])
    func goesFromATypedAddressToEveryList(path: String, apiBase: String) async throws {
        let jive = try StandIn(JiveService()) { ($0.path, $0.apiBase) = (path, apiBase) }
        let client = try Jive().client(storage: .memory)
        let found = try await client.discover(" \(jive.address)\(path)/docs/DOC-1?sr=inbox\n")
        let account = try await client.signIn(Self.basic, at: found.server)

        #expect(account.name == "ada" && account.identity?.id == "2001")
        #expect(account.server.attributes["version"] == "8.0.1.0 8c4")
        #expect(try await account.send(Jive.me).published == Date(timeIntervalSince1970: 1_391_422_830) + 0.4)
        let ids = (1...7).map(String.init)
        #expect(try await account.items(of: Jive.people()).all.map(\.id) == ids)
        #expect(try await account.items(of: Jive.places(["count": 2])).all.map(\.id) == ids)
        #expect(try await account.items(of: Jive.contents()).all.map(\.id) == ids)
        #expect(
            try await account.items(of: Jive.inbox()).all.map(\.title) == ids.reversed().map { "On 2014-02-0" + $0 })
        #expect(try await account.send(Jive.publicProperties).map(\.value) == ["true"])
        #expect(jive.requests(to: "/api/version").allSatisfy { $0.headers["Authorization"] == nil })
    }

    @Test(arguments: [false, true])
    func signsInByOAuthThenRenewsAndRevokes(inBrowser: Bool) async throws {
        let jive = try StandIn(JiveService())
        let account = try await signIn(at: jive.address, inBrowser ? .direct() : Self.password)
        jive.tokens.accessTokens = []
        #expect(try await account.send(Jive.me).username == "ada")
        #expect(jive.requests(to: "/oauth2/token").count == 2)

        // The access token that authorises the revocation has expired by then.
        clock.advance(by: .seconds(200_000))
        jive.tokens.accessTokens = []
        #expect(try await account.signOut().isRevoked)
        #expect(jive.tokens.refreshTokens.isEmpty)
    }

    @Test func needsSignInOnceTheRefreshTokenIsDead() async throws {
        let jive = try StandIn(JiveService())
        let account = try await signIn(at: jive.address, Self.password)
        (jive.tokens.accessTokens, jive.tokens.refreshTokens) = ([], [])
        try await failure(.signInNeeded) { try await account.send(Jive.me) }
        #expect(account.needsSignIn)
    }

    @Test(arguments: [basic, password])
    func refusesAWrongPassword(method: SignInMethod) async throws {
        let jive = try StandIn(JiveService()) { $0.password = "another" }
        try await failure(.signInFailed) { try await signIn(at: jive.address, method) }
    }

    @Test func tellsAnOldJiveFromAnotherService() async throws {
        let (old, other) = try (StandIn(JiveService()) { $0.apiBase = nil }, StandIn(OSChinaService()))
        try await failure(.unsupportedJive) { try await signIn(at: old.address) }
        #expect(
            try await failure(.wrongService) { try await signIn(at: other.address) }.message.contains(
                "not a Jive server"))
    }

    @Test func movesToTheInstanceURLAndRenewsThere() async throws {
        let (typed, named) = try (StandIn(JiveService()), StandIn(JiveService()))
        typed.instanceURL = named.url.absoluteString
        let account = try await signIn(at: typed.address, Self.password) {
            $0.allowsMove = { _, _ in
                named.tokens = typed.tokens
                return true
            }
        }
        #expect(account.server.baseURL.port == named.url.port)
        named.tokens.accessTokens = []
        #expect(try await account.send(Jive.me).id == "2001")
        #expect(named.requests(to: "/oauth2/token").map { $0.form["grant_type"] } == ["refresh_token"])
    }

    @Test func learnsTheNameOfEachNodeAndLeavesOtherCommunitiesAlone() async throws {
        let nodes = ["http://node-a.invalid:8080", "http://node-b.invalid:8080/jive", "http://node-c.invalid"]
        let jive = try StandIn(JiveService()) { $0.nodeNames = nodes }
        let account = try await signIn(at: jive.address)
        let contents = try await account.items(of: Jive.contents()).all
        #expect(contents.count == 7)
        for content in contents {
            let image = "\(jive.url)/servlet/\(content.id).png"
            #expect(
                content.content?.text
                    == #"<body><a href="\#(JiveService.foreignLink)">x</a><img src="\#(image)"/></body>"#)
            #expect(content.resources?["self"]?.ref.port == jive.url.port)
        }
        #expect(Set(account.server.aliases.map(\.host)) == ["node-a.invalid", "node-b.invalid", "node-c.invalid"])
        #expect(try await account.send(Jive.content("latest")).id == "7")
    }

    @Test(arguments: ["", "/community"])
    func showsTheTermsAndAcceptsThem(path: String) async throws {
        let jive = try StandIn(JiveService()) { ($0.path, $0.demandsTerms) = (path, true) }
        let shown = Locked<[Challenge]>([])
        let account = try await signIn(at: jive.address + path) {
            $0.onChallenge = { challenge, _ in
                shown.withLock { $0.append(challenge) }
                return "yes"
            }
        }
        #expect(account.name == "ada" && !jive.demandsTerms)
        #expect(shown.current.map(\.kind) == [.terms] && shown.current.map(\.message) == ["<p>Be kind.</p>"])
    }

    @Test func acceptsNoTermsUnlessThePersonDoes() async throws {
        let jive = try StandIn(JiveService())
        let account = try await signIn(at: jive.address) { $0.onChallenge = { _, _ in nil } }
        jive.demandsTerms = true
        let error = try await failure(.challengeUnanswered) { try await account.send(Jive.me) }
        #expect((error.cause as? Jive.Failure)?.code == "4026" && error.body?.first == UInt8(ascii: "{"))
        #expect(jive.demandsTerms)
    }

    @Test(
        arguments: [
            (#"{"error": {"status": 404, "message": "No such place", "code": "gone"}}"#, "gone", "No such place"),
            (
                #"{"error": "invalid_request", "error_description": "CANARY is bad"}"#, "invalid_request",
                "CANARY is bad"
            ),
            (#"{"code": 4026, "message": "Refused"}"#, "4026", "Refused"),
            ("<html>Oops</html>", nil, nil),
        ] as [(String, String?, String?)], ["", JiveService.prefix])
    func readsEachShapeOfError(shape: (body: String, code: String?, message: String?), prefix: String) async throws {
        let client = try Jive().client(storage: .memory) {
            $0.identify = nil
            $0.transport = StubTransport { _ in .json(prefix + shape.body, status: 400) }
        }
        let account = try await client.signIn(
            Self.basic, at: Server(baseURL: #require(URL(string: "https://jive.example"))))
        let cause = try await failure(.refused) { try await account.send(Jive.me) }.cause as? Jive.Failure
        #expect(cause?.code == shape.code && cause?.message == shape.message)
    }
}
