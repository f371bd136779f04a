import Foundation
import SafeConduct
import SafeConductOAuth
import SafeConductTesting
import Testing

struct TokenReplyTests {
    let fake: FakeProvider

    init() throws { fake = try FakeProvider() }

    @Test(
        arguments: [
            ("1800", 1800), (#""1800""#, 1800), (#"" 1800 ""#, 1800), ("1800.0", 1800), ("0", nil), ("-5", nil),
            ("null", nil), ("true", nil), (#""soon""#, nil), (#""nan""#, nil), ("[1]", nil), ("1e300", 3_153_600_000),
        ] as [(String, Double?)])
    func aLifetimeIsANumberOrElseUnknown(json: String, seconds: Double?) async throws {
        fake.on("/token", .token("at1", #""expires_in":\#(json)"#))
        #expect(try await fake.signIn().token().expiresAt == seconds.map { fake.clock.now + $0 })
    }

    @Test(arguments: [#""token_type":"Bearer""#, #""expires_in":0,"refresh_expires_in":0"#])
    func aTokenWithNoLifetimeIsUsedUntilItIsRejected(fields: String) async throws {
        let account = try await fake.signIn()
        fake.on("/token", .token("at2", fields), .token("at3", fields))
        fake.expire()
        for _ in 0..<5 { try await account.callAPI() }
        #expect(fake.sent("refresh_token") == [nil, "rt1"])
        fake.on("/me", HTTPResponse(status: 401), .json("{}"))
        try await account.callAPI()
        #expect(fake.sent("refresh_token") == [nil, "rt1", "rt1"])
        #expect(fake.requests("/me").last?.headers["Authorization"] == "Bearer at3")
    }

    @Test(arguments: [
        ("application/x-www-form-urlencoded", "access_token=at%2B1&token_type=bearer&scope=read+write"),
        ("text/plain; charset=utf-8", "access_token=at%2B1&scope=read+write\r\n"),
        ("application/json", "\u{FEFF}" + #"{"access_token":"at+1","token_type":"bearer","scope":"read write"}"#),
        ("text/html", #"{"access_token":"at+1","token_type":"BEARER","scope":["read","write"],"error":null}"#),
    ])
    func everyShapeOfReplyIsReadInEveryGrant(type: String, body: String) async throws {
        let refreshed = try await fake.signIn()
        fake.on("/token", .text(body, type: type))
        fake.expire()
        for account in [refreshed, try await fake.signIn()] {
            try await account.callAPI()
            #expect(fake.requests("/me").last?.headers["Authorization"] == "Bearer at+1")
            #expect(try account.grantedScopes == ["read", "write"])
        }
        #expect(fake.requests("/token").map { $0.headers["Accept"] } == Array(repeating: "application/json", count: 3))
    }

    @Test func noScopeMeansAsRequested() async throws {
        #expect(try await fake.signIn().grantedScopes == ["openid", "read"])
    }

    @Test(arguments: [200, 400, 401]) func anErrorCountsWhateverItsStatus(status: Int) async throws {
        fake.on("/token", .json(#"{"error":"invalid_client","error_description":"unknown app"}"#, status: status))
        let error = try await failure { try await fake.signIn() }
        #expect(error.code == .signInFailed && error.status == status)
        #expect(error.oauth?.code == "invalid_client" && error.oauth?.message == "unknown app")
        #expect(error.message.contains("invalid_client (unknown app)"))
        #expect(try fake.client().accounts.isEmpty)
    }

    @Test(arguments: [
        #"{"refresh_token":"CANARY"}"#, #"{"access_token":""}"#, #"{"access_token":"CANARY\r\nX: y"}"#, "[]",
        "<p>CANARY",
        String(repeating: #"{"a":"#, count: 400),
    ])
    func aReplyWithNoUsableTokenFailsAndIsNotKept(body: String) async throws {
        fake.on("/token", .json(body, headers: ["Set-Cookie": "s=CANARY"]))
        let error = try await failure { try await fake.signIn() }
        #expect(error.code == .invalidResponse && error.status == 200)
        #expect(
            error.body?.isEmpty == true && error.response?.headers.isEmpty == true && !error.message.contains("CANARY"))
    }

    @Test(arguments: ["", #","refresh_token":null"#, #","refresh_token":"""#])
    func aReplyWithNoRefreshTokenKeepsTheOldOne(field: String) async throws {
        let account = try await fake.signIn()
        fake.on("/token", .token("at2", #""expires_in":600"# + field))
        for _ in 0..<2 {
            fake.expire()
            try await account.callAPI()
        }
        #expect(fake.sent("refresh_token") == [nil, "rt1", "rt1"])
    }

    @Test(
        arguments: [(nil, "cli+app:p%2Bq%3Ar%25s"), (.rawBasic, "cli app:p+q:r%s"), (.body, nil)]
            as [(OAuth.ClientAuthentication?, String?)])
    func aClientSecretGoesOneWayOnly(style: OAuth.ClientAuthentication?, basic: String?) async throws {
        let account = try await fake.signIn {
            ($0.clientID, $0.clientSecret, $0.clientAuthentication) = ("cli app", "p+q:r%s", style)
        }
        fake.expire()
        try await account.callAPI()
        try await account.signOut()
        let requests = fake.requests("/token") + fake.requests("/revoke")
        #expect(requests.count == 4)
        for request in requests {
            #expect(request.headers["Authorization"] == basic.map { "Basic " + Data($0.utf8).base64EncodedString() })
            #expect(request.form?["client_secret"] == (basic == nil ? "p+q:r%s" : nil))
        }
    }

    @Test func aServerCannotEchoOurSecrets() async throws {
        fake.on("/token") { request in
            let body = String(decoding: request.body.data ?? Data(), as: UTF8.self)
            let echo = "\(body) \(request.headers["Authorization"] ?? "") CANARY-client-sec… CANARY p+w\u{1b}[2J\n"
            return .json(jsonText(["error": "bad CANARY p+w", "error_description": echo]), status: 400)
        }
        let client = try fake.client { $0.clientSecret = "CANARY-client-secret" }
        let error = try await failure { try await client.signIn(.password(user: "alice", password: "CANARY p+w")) }
        #expect(error.oauth?.code == "bad ***")
        #expect(
            error.oauth?.message
                == "grant_type=password&username=***&password=***&scope=openid%20read Basic *** ***… *** [2J ")
        #expect(!error.message.contains("CANARY"))
    }

    @Test func aShortPasswordLeavesAStandardCodeWhole() async throws {
        fake.on("/token", .json(#"{"error":"invalid_grant"}"#, status: 400))
        let error = try await failure { try await fake.client().signIn(.password(user: "a", password: "grant")) }
        #expect(error.oauth?.code == "invalid_grant")
    }

    @Test func descriptionsHoldNoSecret() throws {
        var text = ""
        dump(FakeProvider.settings { $0.clientSecret = "CANARY" }, to: &text)
        dump(try #require(Claims(json: Data(#"{"access_token":"CANARY"}"#.utf8))), to: &text)
        #expect(text.contains("id.example") && text.contains("access_token") && !text.contains("CANARY"))
    }
}
