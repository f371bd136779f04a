import Foundation
import SafeConduct
import SafeConductOAuth
import SafeConductTesting
import TestSupport
import Testing

extension IdentityServer {
    static let appRedirect = address("com.example.app:/callback")

    /// Glewlwyd sometimes fails one of two simultaneous sign-ins, so each test gets its own.
    static func ready(_ kind: Kind) async throws -> IdentityServer {
        try await kind == .dot ? shared(kind) : start(kind)
    }

    func settings(_ role: KeyPath<Clients, Client>, _ change: (inout OAuth) -> Void = { _ in }) -> OAuth {
        let registered = self.clients[keyPath: role]
        let scopes = role == \.confidential ? ["read"] : ["openid", "profile", "read"]
        return OAuth(
            issuer: self.issuer, clientID: registered.clientId, clientSecret: registered.clientSecret, scopes: scopes
        ) {
            $0.redirectURI = Self.appRedirect
            if role == \.device { $0.endpoints.device = self.deviceAuthorizationEndpoint }
            change(&$0)
        }
    }

    func client(
        _ auth: Authentication, clock: any WallClock = SystemClock(), storage: ClientStorage = .memory
    ) throws -> APIClient {
        try APIClient(baseURL: self.resource, auth: auth, storage: storage, configuration: .init { $0.clock = clock })
    }

    func consenting(as user: String = "alice") -> SignInMethod {
        .authorizationCode { try await signIn($0.url, user: user) }
    }

    /// Answers the login pages as their own forms and scripts would.
    func answeringPages(_ kind: Kind) -> SignInMethod {
        let password = self.users["alice"]
        return .direct { page, context in
            let url = try #require(page.url)
            guard kind == .dot else {
                let login = url.parameters
                let calls: [(HTTPMethod, String, [String: Any])] = [
                    (.post, "/api/auth/", ["username": "alice", "password": password ?? ""]),
                    (.put, "/api/auth/grant/\(login["client_id"] ?? "")", ["scope": login["scope"] ?? ""]),
                ]
                for (method, path, body) in calls {
                    let request = try HTTPRequest(
                        method, url: #require(URL(string: path, relativeTo: url)),
                        headers: ["Content-Type": "application/json"], body: HTTPBody(Data(jsonText(body).utf8)))
                    try #require(try await context.browse(request).status == 200)
                }
                return try HTTPRequest(url: address((login["callback_url"] ?? "") + "&g_continue"))
            }
            var form: Parameters = ["username": "alice", "password": password, "allow": "Authorize"]
            let html = String(decoding: page.body.data ?? Data(), as: UTF8.self)
            for field in html.matches(of: #/type="hidden" name="(\w+)" value="([^"]*)"/#) {
                form[String(field.1)] = field.2.replacingOccurrences(of: "&amp;", with: "&")
            }
            return try HTTPRequest(posting: form, to: url)
        }
    }

    /// The status that the protected resource gives a bare bearer token.
    func status(for token: Token) async throws -> Int {
        let endpoint = Endpoint<Data>.get("").accepting(statuses: 200...499)
        let reply = try await client(.bearer(token.value)).response(for: endpoint)
        return reply.response.status
    }
}

extension Caller {
    /// Calls a real server's protected resource, and returns the user that it saw.
    func whoAmI(_ query: Parameters = [:]) async throws -> String? {
        let claims = Claims(json: try await send(Endpoint<Data>.get("", query: query)))
        return claims?["username"] ?? claims?["preferred_username"]
    }
}
