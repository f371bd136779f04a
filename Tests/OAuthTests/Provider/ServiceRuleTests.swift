import Foundation
import SafeConduct
import SafeConductOAuth
import SafeConductTesting
import Testing

struct ServiceRuleTests {
    let fake: FakeProvider

    init() throws { fake = try FakeProvider() }

    private func client(_ change: (inout OAuth) -> Void) throws -> APIClient {
        try fake.client {
            ($0.issuer, $0.scopes) = (nil, ["a", "b"])
            ($0.endpoints.authorization, $0.endpoints.token) = (address("authorize?v=5"), address("token"))
            change(&$0)
        }
    }

    @Test func keptParametersAndStateGoToTheExchangeAndEveryRefresh() async throws {
        fake.on("/token") {
            .token(
                "at",
                #""refresh_token":"rt","expires_in":60,"user_id":9007199254740993,"id_token":"x","state":"\#($0.form?["state"] ?? "")""#
            )
        }
        let account = try await client {
            ($0.keptCallbackParameters, $0.sendsStateWithTokenRequests) = (["device_id"], true)
            ($0.pkceMethod, $0.scopeSeparator, $0.userIDField) = ("s256", ",", "user_id")
            ($0.authorizationParameters, $0.tokenParameters) = (["display": "m", "state": "no"], ["type": "json"])
        }.signIn(
            .authorizationCode { request in
                let query = request.url.parameters
                #expect(
                    ["v", "scope", "code_challenge_method", "display"].map { query[$0] } == ["5", "a,b", "s256", "m"])
                #expect(query["state"]?.count == 43 && query["nonce"] == nil)
                return request.answer("?code=c1&device_id=d1")
            })
        #expect(account.identity?.id == "9007199254740993")
        #expect(try await account.idTokenClaims() == nil)
        for _ in 0..<2 {
            fake.expire()
            try await fake.client(auth: .oauthPerServer).callAPI()
        }
        #expect(fake.sent("device_id") == ["d1", "d1", "d1"] && fake.sent("type") == ["json", "json", "json"])
        #expect(Set(fake.sent("state").compactMap { $0 }).count == 3)
    }

    @Test func aReplyWithAnotherStateIsRefused() async throws {
        fake.on("/token", .token("at1", #""state":"other""#))
        let client = try client { $0.sendsStateWithTokenRequests = true }
        #expect(try await failure { try await client.signIn(.approving) }.message.contains("state"))
    }

    @Test func aServiceSaysWhichErrorsEndASignIn() async throws {
        let account = try await client { $0.isRefreshTokenDead = { $0.message == "rt1 is gone" } }.signIn(
            .approving)
        for (reason, isOver) in [("try later", false), ("rt1 is gone", true)] {
            fake.on("/token", .json(#"{"error":"invalid_request","error_description":"\#(reason)"}"#))
            fake.expire()
            _ = try await failure(of: account.callAPI)
            #expect(account.needsSignIn == isOver)
        }
    }

    @Test func aServiceHasItsOwnGrantRequestExpiryPlacementAndRevocation() async throws {
        fake.on("/token", .token("at1", #""expires_in":"2031-07-05T07:08:09Z""#))
        let account = try await client {
            $0.placement = .query("access_token")
            $0.prepareTokenRequest = { ($0.query, $0.body) = ($0.form ?? [:], .empty) }
            $0.readTokenReply = { $1.expiresAt = $0["expires_in"].flatMap(Date.init(rfc3339:)) }
            $0.revoke = { try await $1.send(Endpoint<Void>.delete("revoke").query(["token": $0.value])) }
        }.signIn(.grant("credentials", fields: ["email": "a@b.example"]))
        #expect(try await account.token().expiresAt == Date(rfc3339: "2031-07-05T07:08:09Z"))
        try await account.callAPI()
        #expect(try await account.signOut().isRevoked)
        #expect(
            fake.transport.requests.map(\.url.absoluteString) == [
                "https://api.example/token?grant_type=credentials&email=a%40b.example&scope=a%20b&client_id=app",
                "https://api.example/me?access_token=at1", "https://api.example/revoke?token=at1",
            ])
    }

    @Test func pkceCanBeLeftOut() async throws {
        try await client { $0.pkceMethod = nil }.signIn(
            .authorizationCode { request in
                #expect(!request.url.absoluteString.contains("code_challenge"))
                return request.answer()
            })
        #expect(fake.sent("code_verifier") == [nil])
    }
}
