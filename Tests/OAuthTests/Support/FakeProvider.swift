import Foundation
import SafeConduct
import SafeConductOAuth
import SafeConductTesting
import TestSupport
import Testing

/// A provider at https://id.example and an API at https://api.example, behind a stub transport.
final class FakeProvider: Sendable {
    typealias Route = @Sendable (HTTPRequest) async throws -> HTTPResponse

    static let issuer = address("https://id.example")
    static let metadataPath = "/.well-known/openid-configuration"

    let clock: ManualClock
    let key: SigningKey
    let transport: StubTransport
    /// Outlives each client, as a device's store does.
    let storage = ClientStorage.memory(store: MemoryStore())
    private let routes = Locked<[String: Route]>([:])

    init(skipsSleeps: Bool = false) throws {
        (clock, key) = (ManualClock(skipsSleeps: skipsSleeps), try #require(SigningKey()))
        transport = StubTransport { [routes] in try await routes.current[$0.path]?($0) ?? HTTPResponse(status: 404) }
        publishMetadata()
        publish(keys: [Self.publicKey(key)])
        on("/token", .token("at1", #""refresh_token":"rt1","expires_in":600"#))
        on("/revoke", HTTPResponse(status: 200))
        on("/me", .json("{}"))
    }

    func on(_ path: String, answer: @escaping Route) { routes.withLock { $0[path] = answer } }

    /// Answers with each response in turn, and then with the last.
    func on(_ path: String, _ responses: HTTPResponse...) {
        let rest = Locked(responses)
        on(path) { _ in rest.withLock { $0.count > 1 ? $0.removeFirst() : $0[0] } }
    }

    func publishMetadata(_ changes: [String: Any] = [:], at path: String = metadataPath) {
        let usual: [String: Any] = [
            "issuer": "https://id.example", "authorization_endpoint": "https://id.example/authorize",
            "token_endpoint": "https://id.example/token", "revocation_endpoint": "https://id.example/revoke",
            "device_authorization_endpoint": "https://id.example/device", "jwks_uri": "https://id.example/keys",
        ]
        on(path, .json(jsonText(usual.merging(changes) { $1 })))
    }

    func publish(keys: [[String: String]]) { on("/keys", .json(jsonText(["keys": keys]))) }

    func requests(_ path: String) -> [HTTPRequest] { transport.requests.filter { $0.path == path } }

    /// One field of each form that was posted to the token endpoint.
    func sent(_ field: String) -> [String?] { requests("/token").map { $0.form?[field] } }

    static func settings(_ change: (inout OAuth) -> Void = { _ in }) -> OAuth {
        OAuth(issuer: issuer, clientID: "app", scopes: ["openid", "read"], change)
    }

    func client(_ change: (inout OAuth) -> Void = { _ in }) throws -> APIClient {
        try client(auth: .oauth(Self.settings(change)))
    }

    func client(auth: Authentication) throws -> APIClient {
        try APIClient(
            baseURL: address("https://api.example"), auth: auth, storage: storage,
            configuration: .init { ($0.transport, $0.clock, $0.retries) = (transport, clock, .never) })
    }

    func signIn(_ change: (inout OAuth) -> Void = { _ in }) async throws -> Account {
        try await client(change).signIn(.approving)
    }

    /// Lets any token expire, and any pause after a failure pass.
    func expire() { clock.advance(by: .seconds(3600)) }

    static func publicKey(_ key: SigningKey, id: String = "k1") -> [String: String] {
        ["kty": "EC", "crv": "P-256", "kid": id, "x": key.x.base64URL, "y": key.y.base64URL]
    }

    /// The header and claims of an ID token for alice that is good for 15 minutes, joined and ready to sign.
    func unsignedIDToken(_ changes: [String: Any] = [:], header: [String: Any]) -> String {
        let now = Int(clock.now.timeIntervalSince1970)
        let claims: [String: Any] = [
            "iss": "https://id.example", "aud": "app", "sub": "u1", "preferred_username": "alice", "iat": now,
            "exp": now + 900,
        ]
        return [header, claims.merging(changes) { $1 }].map { Data(jsonText($0).utf8).base64URL }.joined(separator: ".")
    }

    func idToken(_ changes: [String: Any] = [:], header: [String: Any] = [:], key: SigningKey? = nil) throws -> String {
        let text = unsignedIDToken(changes, header: ["alg": "ES256", "kid": "k1"].merging(header) { $1 })
        return text + "." + (try #require((key ?? self.key).signature(of: Data(text.utf8)))).base64URL
    }

    /// A code flow whose reply has the ID token that `make` returns for the request's nonce.
    func approving(idToken make: @escaping @Sendable (_ nonce: String) async throws -> String) -> SignInMethod {
        .authorizationCode { request in
            let idToken = try await make(try #require(request.url.parameters["nonce"]))
            self.on("/token", .token("at1", #""refresh_token":"rt1","expires_in":600,"id_token":"\#(idToken)""#))
            return request.answer()
        }
    }
}

func address(_ text: String) -> URL { URL(string: text) ?? URL(fileURLWithPath: "/not-a-url") }

func jsonText(_ object: [String: Any]) -> String {
    String(decoding: (try? JSONSerialization.data(withJSONObject: object)) ?? Data(), as: UTF8.self)
}

/// The error that `work` must throw.
func failure<Value>(line: Int = #line, of work: () async throws -> Value) async throws -> APIError {
    do { _ = try await work() } catch let error as APIError { return error }
    throw HarnessFailure("nothing was thrown at line \(line)")
}

extension APIError {
    var oauth: OAuthError? { cause as? OAuthError }
}

extension Caller {
    func callAPI() async throws { try await send(Endpoint<Void>.post("me")) }
}

extension HTTPResponse {
    static func token(_ value: String, _ more: String = #""token_type":"Bearer""#) -> Self {
        .json(#"{"access_token":"\#(value)",\#(more)}"#)
    }

    static func text(_ text: String, type: String = "text/html", status: Int = 200) -> Self {
        HTTPResponse(status: status, headers: ["Content-Type": type], body: HTTPBody(Data(text.utf8)))
    }

    static func redirect(_ location: String, cookie: String? = nil) -> Self {
        var response = HTTPResponse(status: 302, headers: ["Location": location])
        response.headers["Set-Cookie"] = cookie
        return response
    }
}

extension URL {
    var parameters: Parameters { Parameters(encoded: query(percentEncoded: true) ?? "") }
}

extension AuthorizationRequest {
    /// The callback with this request's state.
    func answer(_ rest: String = "?code=c1") -> URL {
        address("\(redirectURI.absoluteString)\(rest)&state=\(url.parameters["state"] ?? "")")
    }
}

extension SignInMethod {
    static let approving = authorizationCode { $0.answer() }
}
