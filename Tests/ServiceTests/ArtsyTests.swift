import Foundation
import SafeConduct
import SafeConductArtsy
import SafeConductOAuth
import SafeConductTesting
import TestSupport
import Testing

struct ArtsyTests {
    private let clock = ManualClock.skipping
    private let artsy: StandIn<ArtsyService>
    private static let password = SignInMethod.artsy(email: " \(Known.user)\n", password: Known.password)

    init() throws { artsy = try StandIn(ArtsyService()) }

    private func client(secret: String = Known.clientSecret, storage: ClientStorage = .memory) throws -> APIClient {
        try Artsy(clientID: Known.clientID, clientSecret: secret, baseURL: artsy.url).client(storage: storage) {
            $0.clock = clock
        }
    }

    @Test(arguments: [false, true])
    func fetchesTheAppTokenUnseenAndKeepsItAcrossRuns(fromVersion1: Bool) async throws {
        (artsy.hasRetiredVersion2Tokens, artsy.expiry) = (fromVersion1, "2031-05-06T07:08:09.500+00:00")
        let folder = try TemporaryFolder()
        for _ in 1...2 {
            let client = try client(storage: .folder(folder.url))
            let log = try await log(of: client) { _ = try await client.send(Artsy.artist("1")) }
            #expect(log.contains("/api/artists/1") && !log.contains("CANARY"))
            #expect(try await client.token().expiresAt == Date(rfc3339: artsy.expiry))
        }
        #expect(artsy.appTokens.count == 1)
    }

    @Test func replacesAnAppTokenThatHasExpiredOrIsRejected() async throws {
        artsy.expiry = (clock.now + 600).rfc3339
        let client = try client()
        _ = try await client.send(Artsy.artwork("1"))
        clock.advance(by: .seconds(601))
        artsy.expiry = (clock.now + 600).rfc3339
        _ = try await client.send(Artsy.artwork("1"))
        #expect(artsy.appTokens.count == 2 && artsy.requests(to: "/artworks/1").count == 2)

        let account = try await client.signIn(Self.password)
        artsy.appTokens = []
        #expect(try await account.send(Artsy.currentUser).id == "u1")
    }

    @Test(arguments: [false, true])
    func signsAUserInBesideTheAppThenPagesAndSignsOut(inBrowser: Bool) async throws {
        let account = try await client().signIn(inBrowser ? .direct() : Self.password)
        #expect(account.name == "Ada Example")
        #expect(try await account.token().expiresAt == Date(rfc3339: artsy.expiry))
        #expect(try await account.items(of: Artsy.artists()).all.map(\.id) == (1...7).map(String.init))
        #expect(
            try await account.items(of: Artsy.artworks(["size": 2, "offset": 3])).all.map(\.id) == ["4", "5", "6", "7"])
        #expect(
            try await account.items(of: Artsy.search("exmaple")).all.map(\.title) == (1...7).map { "example \($0)" })
        #expect(try await account.signOut().isRevoked)
        #expect(artsy.tokens.accessTokens.isEmpty)
    }

    @Test func keepsTheCatalogueOpenWhenTheUsersTokenIsDead() async throws {
        let client = try client()
        try await failure(.signInNeeded) { try await client.send(Artsy.currentUser) }
        let account = try await client.signIn(Self.password)
        artsy.tokens.accessTokens = []
        try await failure(.signInNeeded) { try await account.send(Artsy.currentUser) }
        #expect(try await account.send(Artsy.artist("1")).id == "1")
    }

    @Test(arguments: [false, true])
    func refusesWrongSecretsWithoutQuotingThem(fromVersion1: Bool) async throws {
        artsy.hasRetiredVersion2Tokens = fromVersion1
        let error = try await failure(.signInFailed) {
            try await client(secret: "CANARY-wrong").send(Artsy.artist("1"))
        }
        #expect(error.body?.isEmpty != false)
        try await failure(.signInFailed) {
            try await client().signIn(.artsy(email: Known.user, password: "CANARY-wrong"))
        }
    }

    @Test func staysUnderFiveRequestsASecond() async throws {
        artsy.rate.clock = clock
        let client = try client()
        for _ in 1...14 { _ = try await client.send(Artsy.artist("1").retries(.never)) }
        #expect(artsy.requests.count == 15 && clock.sleeps.count == 2)
    }

    @Test(
        arguments: [
            (
                #"{"type": "param_error", "message": "Too big.", "detail": {"size": ["is too big"]}}"#, "param_error",
                "Too big.", 1
            ),
            (#"{"error": "invalid_client", "error_description": "CANARY"}"#, "invalid_client", "CANARY", 0),
            (#"{"error": "That content type is not accepted."}"#, nil, "That content type is not accepted.", 0),
        ] as [(String, String?, String, Int)])
    func readsEachShapeOfError(body: String, type: String?, message: String, details: Int) async throws {
        let client = try Artsy(clientID: "a", clientSecret: "b", baseURL: artsy.url).client(storage: .memory) {
            $0.transport = StubTransport { _ in .json(body, status: 400) }
        }
        let error = try await failure(.refused) { try await client.send(Artsy.artist("1").credentials(.none)) }
        let cause = try #require(error.cause as? Artsy.Failure)
        #expect(cause.type == type && cause.message == message && cause.detail.count == details)
    }

    @Test func servesItsSamples() async throws {
        let client = try Artsy(clientID: "a", clientSecret: "b", baseURL: artsy.url).client(storage: .memory) {
            ($0.transport, $0.clock) = (StubTransport.samples(), clock)
        }
        let artist = try await client.send(Artsy.artist("any"))
        #expect(artist.links?["image"] == nil)
        #expect(
            artist.links?["image", values: ["image_version": "a/b"]]?.absoluteString
                == "https://images.example/a1/a%2Fb.jpg")
        #expect(try await client.items(of: Artsy.artists()).all == [artist])
        #expect(try await client.items(of: Artsy.artworks()).all == [client.send(Artsy.artwork("any"))])
        #expect(try await client.items(of: Artsy.search("eva")).all.map(\.title) == ["Eva Example"])
        #expect(try await client.signIn(.token(Token("any"))).name == "Sam Example")
    }
}
