import Foundation
import SafeConduct
import SafeConductOAuth
import SafeConductTesting
import Testing

struct CallbackTests {
    let fake: FakeProvider

    init() throws { fake = try FakeProvider() }

    private func client() throws -> APIClient {
        try fake.client { $0.redirectURI = address("example.notes.app:/done") }
    }

    @Test(arguments: [
        ("app:/done", "APP:///done?code=1", true), ("app://Host/done", "app://host/done#a", true),
        ("http://127.0.0.1:80", "http://127.0.0.1/?a", true), ("app:/done", "app:/done/more", false),
        ("app:/done", "other:/done", false), ("app:/done", "app://evil/done", false),
        ("http://127.0.0.1:1/cb", "http://127.0.0.1:2/cb", false),
        ("https://a.example/cb", "http://a.example/cb", false),
        ("https://a.example/cb", "https://a.example@evil.example/cb", false),
    ])
    func aCallbackIsKnownByItsPlace(redirect: String, url: String, matches: Bool) {
        #expect(Callback.isAt(address(redirect), address(url)) == matches)
    }

    @Test(arguments: [
        ("?code=c&state=wrong&iss=ISS", "state"), ("?code=c&iss=ISS", "state"), ("?code=c&state=&iss=ISS", "state"),
        ("?code=c&state=STATE&iss=https://evil.example", "issuer"), ("?code=c&state=STATE", "no issuer"),
        ("?code=c&code=d&state=STATE&iss=ISS", "more than one"), ("?state=STATE&iss=ISS", "no code"),
        ("?error=access_denied&state=STATE", "access_denied"), ("#error=access_denied", "access_denied"),
        ("/x?code=c&state=STATE&iss=ISS", "redirect URI"),
    ])
    func aWrongCallbackSignsNobodyIn(rest: String, reason: String) async throws {
        fake.publishMetadata(["authorization_response_iss_parameter_supported": true])
        let method = SignInMethod.authorizationCode { request in
            let rest = rest.replacing("ISS", with: "https://id.example")
            return address(
                "\(request.redirectURI)" + rest.replacing("STATE", with: request.url.parameters["state"] ?? ""))
        }
        let error = try await failure { try await client().signIn(method) }
        #expect(error.code == .signInFailed && error.message.contains(reason), "\(error)")
        #expect(try client().accounts.isEmpty && fake.requests("/token").isEmpty)
    }

    @Test func anIDTokenThatIsNotCheckedDoesNotStandInForTheIssuer() async throws {
        fake.publishMetadata(["authorization_response_iss_parameter_supported": true, "jwks_uri": NSNull()])
        let client = try fake.client { $0.scopes = ["read"] }
        let error = try await failure { try await client.signIn(.implicit { $0.answer("#access_token=a&id_token=x") }) }
        #expect(error.code == .signInFailed && error.message.contains("no issuer"))
    }

    @Test func aRedirectToTheAppsSchemeIsCaughtAndNotLoaded() async throws {
        fake.on("/authorize") { .redirect("/next?state=\($0.query["state"] ?? "")", cookie: "s=1") }
        fake.on("/next") { .redirect("example.notes.app:/done?code=c%2B1&state=\($0.query["state"] ?? "")") }
        try await client().signIn(.direct(fields: ["user": "a b"]))
        #expect(
            fake.transport.requests.dropFirst().map { "\($0.method) \($0.path)" } == [
                "POST /authorize", "GET /next", "POST /token",
            ])
        #expect(fake.requests("/authorize").first?.form?["user"] == "a b")
        #expect(fake.requests("/next").first?.headers["Cookie"] == "s=1")
        #expect(fake.sent("code") == ["c+1"])
    }

    @Test func aLoginPageThatKeepsComingEndsTheSignIn() async throws {
        fake.on("/authorize", .text("<form>"))
        #expect(try await failure { try await client().signIn(.direct()) }.message.contains("browser"))
        let again = SignInMethod.direct { page, _ in try page.url.map { try HTTPRequest(url: $0) } }
        #expect(try await failure { try await client().signIn(again) }.code == .signInFailed)
        #expect(fake.requests("/authorize").count == 11)
    }

    @Test(arguments: ["  URL\r\n", "\u{A0}URL\u{200B}", "\"URL\"", "<URL>\n"])
    func aPastedCallbackIsCleaned(pattern: String) async throws {
        try await client().signIn(
            .authorizationCode { request in
                #expect(throws: APIError.self) { try request.callback(fromPasted: "c1") }
                let wrapped = request.answer().absoluteString.replacing("&", with: "\n&")
                return try request.callback(fromPasted: pattern.replacing("URL", with: wrapped))
            })
        #expect(fake.sent("code") == ["c1"])
    }

    @Test func anInboxTakesOnlyTheAwaitedCallbackAndOnlyOnce() async throws {
        let (inbox, results) = (CallbackInbox(), Promise<[Bool]>())
        try await client().signIn(
            .browser(inbox: inbox) { url in
                let states = ["wrong", url.parameters["state"] ?? "", url.parameters["state"] ?? ""]
                results.resolve(
                    .success(states.map { inbox.deliver(address("example.notes.app:/done?code=c&state=\($0)")) }))
            })
        #expect(try await results.value == [false, true, false])
    }

    @Test(arguments: [("consent", "login consent"), ("select_account consent", "login consent"), ("none", "login")])
    func anAddedAccountIsStillAskedForConsent(usual: String, added: String) async throws {
        let (client, prompts) = (
            try fake.client { $0.authorizationParameters["prompt"] = usual }, Locked<[String?]>([])
        )
        for _ in 0..<2 {
            try await client.signIn(
                .authorizationCode { request in
                    prompts.withLock { $0.append(request.url.parameters["prompt"]) }
                    return request.answer()
                })
        }
        #expect(prompts.current == [usual, added])
    }

    @Test func onlyAnAddedAccountAsksForALogin() async throws {
        let (client, prompts) = (try client(), Locked<[String?]>([]))
        let method = SignInMethod.authorizationCode { request in
            #expect(request.isAddingAccount == (request.url.parameters["prompt"] != nil))
            prompts.withLock { $0.append(request.url.parameters["prompt"]) }
            return request.answer()
        }
        let first = try await client.signIn(method)
        try await client.signIn(method)
        try await first.signIn(method)
        #expect(prompts.current == [nil, "login", nil])
    }

    @Test func theImplicitFlowReadsTheFragment() async throws {
        let account = try await fake.client { ($0.scopes, $0.userIDField) = (["wall"], "user_id") }.signIn(
            .implicit { request in
                #expect(request.url.parameters["response_type"] == "token")
                return request.answer("#access_token=tok&expires_in=0&user_id=101")
            })
        #expect(try await account.token() == Token("tok") && account.identity?.id == "101")
    }
}
