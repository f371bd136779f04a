import Foundation
import SafeConduct
import SafeConductTesting
import TestSupport
import Testing

struct PlacementTests {
    private let call = Endpoint<Void>.get("a")

    /// An app token that counts its fetches.
    private func appToken(
        _ fetches: Locked<Int>, placement: Token.Placement = .header("X-App"), life: TimeInterval = 600
    ) -> Authentication {
        .token(named: "app") { _, context in
            fetches.withLock { $0 += 1 }
            return Token("app\(fetches.current)", placement: placement, expiresAt: context.clock.now + life)
        }
    }

    @Test func fixedCredentialsAddUp() async throws {
        let rig = try Rig(
            auth: .basic(user: "ü", password: " p:w") + .fixed(Token("k\r\n", placement: .header("X-Key")))
                + .fixed(Token("a+b", placement: .query("key"))))
        let reply = try await rig.client.response(for: call.query(["key": "stale", "n": 1]))
        #expect(rig.sent[0].headers["Authorization"] == "Basic w7w6IHA6dw==" && rig.sent[0].headers["X-Key"] == "k")
        #expect(
            rig.sent[0].address.target == "/v1/a?n=1&key=a%2Bb" && reply.response.url?.query?.contains("a%2Bb") == false
        )
    }

    @Test func anEndpointSaysWhichCredentialsItNeeds() async throws {
        let rig = try Rig(auth: appToken(Locked(0)))
        await Rig.failure(.signInNeeded) { try await rig.client.send(call.credentials(.user)) }
        try await rig.client.signIn(.token(Token("u")))
        for requirement in [CredentialRequirement.none, .app, .user, .available] {
            try await rig.client.send(call.credentials(requirement))
        }
        #expect(
            rig.sent.map { [$0.headers["X-App"], $0.headers["Authorization"]] } == [
                [nil, nil], ["app1", nil], ["app1", "Bearer u"], ["app1", "Bearer u"],
            ])
    }

    @Test func theUsersTokenOrAHandSetOneTakesTheAppsPlace() async throws {
        let rig = try Rig(auth: .bearer("app"))
        try await rig.client.signIn(.token(Token("user")))
        try await rig.client.send(call)
        try await rig.client.send(call.headers(["Authorization": "mine"]))
        #expect(rig.sent.map { $0.headers["Authorization"] } == ["Bearer user", "mine"])
    }

    @Test func theAppsTokenIsKeptAcrossRunsAndRenewedWhenTheServiceNamesIt() async throws {
        let (folder, fetches) = (try TemporaryFolder(), Locked(0))
        try await Rig(auth: appToken(fetches), storage: .folder(folder.url)).client.send(call)
        let rig = try Rig(
            auth: appToken(fetches), storage: .folder(folder.url),
            configure: { $0.verdict = { $0.status == 403 ? .credentialRejected(role: .app) : nil } },
            answer: { HTTPResponse(status: $0.headers["X-App"] == "app1" ? 403 : 200) })
        let account = try await rig.client.signIn(.token(Token("u")))
        try await account.send(call)
        #expect(rig.sent.map { $0.headers["X-App"] } == ["app1", "app2"] && !account.needsSignIn)
        withExtendedLifetime(folder) {}
    }

    @Test func aTokenThatIsExpiredOnArrivalIsNotFetchedForEveryCall() async throws {
        let fetches = Locked(0)
        let rig = try Rig(auth: appToken(fetches, life: -100))
        for _ in 0..<3 { try await rig.client.send(call) }
        #expect(fetches.current == 1)
    }

    @Test func anAccountOnAnotherServerGetsOnlyItsOwnToken() async throws {
        let rig = try Rig(auth: .fixed(Token("app", placement: .header("X-App"))))
        let account = try await rig.client.signIn(
            .token(Token("u")), at: Server(baseURL: URL(string: "https://other.example/x")!))
        try await account.send(call)
        try await account.send(Endpoint<Void>.get("https://api.example/v1/a"))
        #expect(rig.sent[0].description == "GET https://other.example/x/a" && rig.sent[0].headers["X-App"] == nil)
        #expect(rig.sent.map { $0.headers["Authorization"] } == ["Bearer u", nil])
    }

    @Test(arguments: [
        ("http://api.example", false, false), ("http://api.example", true, true), ("http://127.0.0.1:9", false, true),
    ])
    func plainHTTPCarriesCredentialsOnlyToLoopbackOrByOptIn(base: String, optsIn: Bool, isSent: Bool) async throws {
        let fetching = Authentication.token(named: "t") { _, context in Token(try await context.send(.post("token"))) }
        let ways: [(Authentication, HTTPHeaders)] = [
            (.bearer("t"), [:]), (.fixed(Token("t", placement: .query("k"))), [:]), (fetching, [:]),
            (.none, ["Cookie": "a=b"]), (.none, ["X-API-Key": "k"]),
        ]
        for (auth, headers) in ways {
            let rig = try Rig(base: URL(string: base)!, auth: auth, configure: { $0.allowsPlainHTTP = optsIn })
            let result = await Result.of { try await rig.client.send(call.headers(headers)) }
            if !isSent { await Rig.failure(.insecureConnection) { try result.get() } }
            #expect(rig.sent.isEmpty != isSent)
        }
    }

    @Test func oneRejectionOfAFixedTokenLosesNothing() async throws {
        let rig = try Rig.playing([.success(.json("no", status: 401)), .success(.json("{}"))])
        let account = try await rig.client.signIn(.basic(user: "pat", password: "p"))
        #expect(await Rig.failure(.signInNeeded) { try await account.send(call) }?.body == Data("no".utf8))
        #expect(account.needsSignIn && rig.sent.count == 1)
        try await account.send(call)
        #expect(!account.needsSignIn)
    }

    @Test func aTokenReplyHasItsOwnLimit() async throws {
        let auth = Authentication.token(named: "t") { _, context in Token(try await context.send(.post("token"))) }
        let rig = try Rig(
            auth: auth, answer: { _ in HTTPResponse(status: 200, body: HTTPBody(Data(count: (1 << 20) + 1))) })
        await Rig.failure(.limitExceeded) { try await rig.client.send(call) }
    }

    @Test func aBare401ThatTheUsersTokenDoesNotExplainRenewsTheApps() async throws {
        let rig = try Rig(
            auth: appToken(Locked(0)), answer: { HTTPResponse(status: $0.headers["X-App"] == "app1" ? 401 : 200) })
        let account = try await rig.client.signIn(.token(Token("u")))
        await Rig.failure(.signInNeeded) { try await account.send(call) }
        try await account.send(call)
        #expect(!account.needsSignIn)
    }

    @Test func aFirstTokenThatIsExpiredOnArrivalIsTried() async throws {
        let rig = try Rig()
        try await rig.client.signIn(.token(Token("u", expiresAt: rig.clock.now - 1))).send(call)
        #expect(rig.sent.count == 1)
    }

    @Test func aSchemeWithNoSuccessorIsAskedOnceAndItsOwnErrorsSpareAValidToken() async throws {
        let asked = Locked(0)
        let auth = Authentication.token(named: "u", for: .user) { _, _ in
            asked.withLock { $0 += 1 }
            if asked.current == 1 { throw URLError(.timedOut) }
            return nil
        }
        let rig = try Rig(auth: auth)
        try await rig.client.signIn(.token(Token("u", expiresAt: rig.clock.now + 100)))
        rig.clock.advance(by: .seconds(95))
        try await rig.client.send(call)
        rig.clock.advance(by: .seconds(10))
        for _ in 0..<3 { await Rig.failure(.signInNeeded) { try await rig.client.send(call) } }
        #expect(asked.current == 2)
    }
}
