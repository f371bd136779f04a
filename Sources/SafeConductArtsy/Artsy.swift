import Foundation
import SafeConduct
import SafeConductOAuth

/// Artsy's API. The app's token is fetched unseen before the first call, and a user's is sent beside it.
public struct Artsy: Sendable {
    /// The API's host.
    public let baseURL: URL
    /// The app's registration, as users' sign-ins use it. The scope `offline_access` makes their tokens last.
    public var oauth: OAuth

    /// Creates the service. Either host may be replaced, and the one for sign-in is by default the API's.
    public init(clientID: String, clientSecret: String, baseURL: URL? = nil, signInURL: URL? = nil) {
        self.baseURL = baseURL ?? URL(string: "https://api.artsy.net")!
        let host = signInURL ?? self.baseURL
        oauth = OAuth(clientID: clientID, clientSecret: clientSecret) {
            $0.endpoints.authorization = host.appendingPathComponent("oauth2/authorize")
            $0.endpoints.token = host.appendingPathComponent("oauth2/access_token")
            $0.clientAuthentication = .body
            $0.newAccountParameters = [:]
            $0.placement = .header("X-Access-Token")
            $0.readTokenReply = { reply, token in token.expiresAt = Self.date(reply["expires_in"]) ?? token.expiresAt }
            $0.revoke = { token, context in
                var request = try HTTPRequest(
                    .delete, url: context.baseURL.appendingPathComponent("api/tokens/access_token"))
                request.add(token)
                request.add(Token(token.value, placement: .query("access_token")))
                let status = try await context.send(request).status
                guard (200..<300).contains(status) else {
                    throw APIError(.refused, "Artsy did not end the token: it answered HTTP \(status).")
                }
            }
        }
    }

    /// The app's token, and how users sign in.
    public var auth: Authentication {
        .scheme(AppToken(clientID: oauth.clientID, secret: oauth.clientSecret ?? ""), for: .app) + .oauth(oauth)
    }

    /// Adds Artsy's ways to a configuration: its errors, its five requests a second, and who signed in.
    public func configure(_ configuration: inout APIClient.Configuration) {
        configuration.rateLimit = RateLimit(5, per: .seconds(1), scope: .client)
        configuration.verdict = Self.verdict
        configuration.identify = { account in
            let user = try await account.send(Self.currentUser)
            return Identity(id: user.id, name: user.name)
        }
    }

    /// A client. `change` has the last word on its configuration.
    public func client(storage: ClientStorage, change: (inout APIClient.Configuration) -> Void = { _ in }) throws
        -> APIClient
    {
        var configuration = APIClient.Configuration(configure)
        change(&configuration)
        return try APIClient(baseURL: baseURL, auth: auth, storage: storage, configuration: configuration)
    }

    /// The models must not depend on the coder that the app gives its client.
    static let coder = JSONCoder()

    /// Artsy's `expires_in` is a date.
    static func date(_ text: String?) -> Date? { try? coder.decode(Date.self, from: coder.encode(text)) }

    @Sendable private static func verdict(on response: HTTPResponse) -> Verdict? {
        guard response.status >= 400, let failure = Failure(response) else { return nil }
        // Two tokens may have been sent, and only the message can say that the app's is at fault.
        let blamesApp = response.status == 401 && failure.message?.lowercased().contains("xapp") == true
        return blamesApp ? .credentialRejected(failure, role: .app) : Verdict(status: response.status, failure)
    }
}

extension SignInMethod {
    /// Signs in to Artsy with an email address and a password, which is not stored.
    public static func artsy(email: String, password: String) -> Self {
        grant(
            "credentials",
            fields: ["email": email.trimmingCharacters(in: .whitespacesAndNewlines), "password": password])
    }
}

extension Artsy {
    /// Why Artsy refused a call, whichever of its shapes that came in. It is the `cause` of the `APIError`.
    public struct Failure: Error, Equatable, Sendable, CustomStringConvertible {
        private struct Body: Decodable {
            let type, message, error, errorDescription: String?
        }

        /// A word such as `auth_error`, `param_error` or `invalid_client`.
        public let type: String?
        /// The server's explanation.
        public let message: String?
        /// What is wrong with each parameter.
        public let detail: [String: [String]]
        public let description: String

        init?(_ response: HTTPResponse) {
            guard let data = response.body.data, let body = try? JSONCoder.snakeCase.decode(Body.self, from: data)
            else { return nil }
            // Alone, `error` is a sentence. Beside a description, which may quote a secret, it is a code.
            type = body.type ?? (body.errorDescription == nil ? nil : body.error)
            message = body.message ?? body.errorDescription ?? body.error
            detail = (try? coder.decode([String: [String]].self, from: data, at: "detail")) ?? [:]
            guard let shown = body.message ?? body.error ?? body.type else { return nil }
            description = shown
        }
    }
}
