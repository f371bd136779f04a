import Foundation
import SafeConduct
import SafeConductGate
import SafeConductOAuth
import SafeConductTesting
import TestSupport
import Testing

/// The samples of what an OpenID sign-in stores: an ID token, a DPoP key and the gate's own items.
@MainActor struct OpenIDFormatTests {
    private let clock = ManualClock()
    private let provider = OAuth(issuer: URL(string: "https://id.example"), clientID: "app", scopes: ["openid"]) {
        ($0.clientSecret, $0.clientAuthentication, $0.usesDPoP) = ("sample-secret", .body, true)
    }
    private let list = Endpoint<String>.get("list").headers(["Accept-Language": "de"]).tagged("lists")

    private func stub(key: SigningKey? = nil, idToken: Locked<String?> = Locked(nil)) -> StubTransport {
        StubTransport { request in
            switch request.path {
            case "/.well-known/openid-configuration":
                let names = ["authorization_endpoint", "token_endpoint", "userinfo_endpoint", "jwks_uri"]
                let fields = names.map { #","\#($0)":"https://id.example/\#($0)""# }.joined()
                return .json(#"{"issuer":"https://id.example"\#(fields)}"#)
            case "/jwks_uri":
                let (x, y) = (key?.x.base64URL ?? "", key?.y.base64URL ?? "")
                return .json(#"{"keys":[{"kty":"EC","crv":"P-256","x":"\#(x)","y":"\#(y)"}]}"#)
            case "/token_endpoint":
                let first = idToken.current.map { #""at1","refresh_token":"rt1","id_token":"\#($0)""# }
                return .json(#"{"token_type":"DPoP","expires_in":600,"access_token":\#(first ?? "\"at2\"")}"#)
            case "/userinfo_endpoint": return .json(#"{"sub":"u1"}"#)
            default: return .json("Liste", headers: ["Vary": "Accept-Language", "Cache-Control": "max-age=60"])
            }
        }
    }

    private func client(in folder: URL, _ stub: StubTransport, auth: Authentication) throws -> APIClient {
        try APIClient(
            baseURL: URL(string: "https://api.example"), auth: auth,
            storage: .folder(folder.appendingPathComponent("openid")),
            configuration: .init { ($0.transport, $0.clock) = (stub, clock) })
    }

    private func gate(in folder: URL, _ stub: StubTransport, signIn: SignInMethod? = nil) throws -> TesterGate {
        var backend = try OpenIDBackend(provider) { $0["sub"] == "u1" }
        backend.signIn = signIn
        return try TesterGate(
            backend: backend, storage: .folder(folder.appendingPathComponent("openid-gate")),
            configuration: .init {
                ($0.type, $0.restrictsUse, $0.build) = (.web, true, "build")
                ($0.network.transport, $0.network.clock) = (stub, clock)
            })
    }

    @Test(arguments: FormatTests.versions) func anAccountKeepsItsIDTokenKeyAndGrant(version: Int) async throws {
        let (folder, stub) = (try FormatTests.sample(version), stub())
        let account = try #require(try client(in: folder.url, stub, auth: .oauth(provider)).activeAccount)
        #expect(try await account.idTokenClaims()?["email"] == "tester@example.com")
        clock.advance(by: .seconds(601))
        try await account.send(Endpoint<Void>.post("a"))
        let (renewal, call) = (try #require(stub.requests.first { $0.form != nil }), try #require(stub.requests.last))
        #expect(renewal.form?["refresh_token"] == "rt1" && renewal.form?["client_secret"] == "sample-secret")
        #expect(call.headers["Authorization"] == "DPoP at2" && call.headers["DPoP"] != nil)
        withExtendedLifetime(folder) {}
    }

    @Test(arguments: FormatTests.versions) func anEntryKeepsItsVariantAndItsTag(version: Int) async throws {
        let folder = try FormatTests.sample(version)
        let client = try client(in: folder.url, stub(), auth: .oauth(provider))
        #expect(try await client.send(list, cache: .offline) == "Liste")
        await #expect(throws: APIError.self) { try await client.send(Endpoint<String>.get("list"), cache: .offline) }
        try client.cache.remove(tagged: "lists")
        await #expect(throws: APIError.self) { try await client.send(list, cache: .offline) }
        withExtendedLifetime(folder) {}
    }

    @Test(arguments: FormatTests.versions) func theGateValidatesWithItsStoredAccount(version: Int) async throws {
        let (folder, stub) = (try FormatTests.sample(version), stub())
        try await gate(in: folder.url, stub).validate()
        #expect(stub.requests.last?.headers["Authorization"] == "DPoP at1")
        withExtendedLifetime(folder) {}
    }

    @Test(.enabled(if: FormatTests.destination != nil)) func writeSamples() async throws {
        struct Tester: GatePresenter {
            func credentials(needsPassword: Bool) async throws -> GateCredentials { throw CancellationError() }
            func open(_ page: GatePage) async throws -> URL? { nil }
        }
        let folder = URL(fileURLWithPath: try #require(FormatTests.destination))
        let (key, idToken, now) = (try #require(SigningKey()), Locked<String?>(nil), clock.now.timeIntervalSince1970)
        let approving = SignInMethod.authorizationCode { request in
            let asked = Parameters(encoded: request.url.query ?? "")
            let claims =
                #"{"iss":"https://id.example","aud":"app","sub":"u1","email":"tester@example.com","#
                + #""iat":\#(now),"exp":\#(now + 900),"nonce":"\#(asked["nonce"] ?? "")"}"#
            let text = [#"{"alg":"ES256"}"#, claims].map { Data($0.utf8).base64URL }.joined(separator: ".")
            let signature = try #require(key.signature(of: Data(text.utf8)))
            idToken.withLock { $0 = text + "." + signature.base64URL }
            return try #require(URL(string: "\(request.redirectURI)?code=c&state=\(asked["state"] ?? "")"))
        }
        let stub = stub(key: key, idToken: idToken)
        _ = try await client(in: folder, stub, auth: .oauth(provider)).signIn(approving).send(list)
        try await gate(in: folder, stub, signIn: approving).check(with: Tester())
    }
}
