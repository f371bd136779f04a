import Foundation
import SafeConduct
import SafeConductOAuth
import SafeConductTesting
import SafeConductVK
import TestSupport
import Testing

struct VKSignInTests {
    private let scene: VKScene
    private let fresh = VK.users(["1"]).cache(.never)

    init() async throws { scene = try await VKScene() }

    @Test func rotatesItsTokensOnExpiryAndOnEachRejection() async throws {
        #expect(scene.account.name == "Ivan Primer" && scene.account.identity?.id == "101")
        scene.clock.advance(by: .seconds(3600))
        _ = try await scene.account.send(fresh)
        scene.vk.signIn.tokens.accessTokens = []
        _ = try await scene.account.send(fresh)
        scene.vk.errors = [#""error_code": 1117"#]
        _ = try await scene.account.send(VK.post("Hello"))
        let spent = scene.vk.requests(to: "/oauth2/auth").compactMap { $0.form["refresh_token"] }
        #expect(spent.count == 3 && Set(spent).count == 3)
    }

    @Test func knowsItsOwnErrorForADeadRefreshToken() async throws {
        (scene.vk.signIn.tokens.accessTokens, scene.vk.signIn.tokens.refreshTokens) = ([], [])
        try await failure(.signInNeeded) { try await scene.account.send(fresh) }
        #expect(scene.account.needsSignIn)
    }

    @Test func keepsTheSignInAfterAnyOtherInvalidRequest() async throws {
        let client = try VK(clientID: Known.clientID, baseURL: scene.vk.url, signInURL: scene.vk.url).client(
            storage: .memory
        ) {
            $0.identify = nil
        }
        // With no device id, the refresh is refused for that.
        let account = try await client.signIn(.token(Token("old", refreshToken: "CANARY")))
        try await failure(.signInFailed) { try await account.send(fresh) }
        #expect(!account.needsSignIn)
    }

    @Test(arguments: [false, true])
    func logsOut(afterExpiry: Bool) async throws {
        if afterExpiry {
            scene.clock.advance(by: .seconds(7200))
            scene.vk.signIn.tokens.accessTokens = []
        }
        #expect(try await scene.account.signOut().isRevoked)
        #expect(scene.vk.signIn.tokens.refreshTokens.isEmpty)
    }

    @Test func reportsALogoutThatIsRefusedInsideA200() async throws {
        scene.vk.signIn.tokens.accessTokens = []
        #expect(try await scene.account.signOut().error != nil)
    }

    @Test(arguments: [(["wall", "friends"], true), (["wall", "offline"], false)])
    func signsInByTheLegacyFragment(permissions: [String], expires: Bool) async throws {
        let url = scene.vk.url
        let client = try VK.legacy(clientID: Known.clientID, permissions: permissions, baseURL: url, signInURL: url)
            .client(storage: .memory)
        let account = try await client.signIn(
            .implicit { request in
                let page = try await APIClient.Configuration().transport.send(HTTPRequest(url: request.url))
                return try #require(page.location)
            })
        #expect(account.identity?.id == "101")
        #expect(scene.vk.requests(to: "/authorize").last?.query["scope"] == permissions.joined(separator: ","))
        #expect(try await (account.token().expiresAt != nil) == expires)
        #expect(scene.vk.requests(to: "/authorize").last?.query["redirect_uri"] == "\(url)/blank.html")
        scene.vk.signIn.tokens.accessTokens = []
        try await failure(.signInNeeded) { try await account.send(fresh) }
    }
}
