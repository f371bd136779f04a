import Foundation
import SafeConduct
import SafeConductOAuth

/// Jive communities, each at an address that its user types.
public struct Jive: Sendable {
    /// The add-on's registration, for sign-ins other than Basic. Its endpoints are relative to each account's server.
    public var oauth: OAuth?

    /// Creates the service for Basic sign-in alone.
    public init() {}

    /// Creates the service for an add-on, whose users can also sign in by OAuth: with a password, or in a browser.
    public init(clientID: String, clientSecret: String?) {
        oauth = OAuth(clientID: clientID, clientSecret: clientSecret) {
            $0.endpoints.authorization = URL(string: "oauth2/authorize")
            $0.endpoints.token = URL(string: "oauth2/token")
            $0.clientAuthentication = .rawBasic
            $0.tokenParameters = ["client_id": clientID.trimmingCharacters(in: .whitespacesAndNewlines)]
            $0.newAccountParameters = [:]
            $0.isRefreshTokenDead = { $0.code == "access_denied" }
            $0.revoke = { token, context in
                let bearer = try await context.liveToken(revoking: token).value
                try await context.send(
                    Endpoint<Void>.post("oauth2/revoke").headers(["Authorization": "Bearer " + bearer]))
            }
        }
    }

    /// How users sign in.
    public var auth: Authentication { oauth.map(Authentication.oauth) ?? .none }

    /// Adds Jive's ways to a configuration: its probe, its errors and terms, its prefix line, and who signed in.
    public func configure(_ configuration: inout APIClient.Configuration) {
        configuration.probe = Self.probe
        configuration.verdict = Self.verdict
        configuration.headers["X-JIVE-TC-SUPPORT"] = "true"
        configuration.callMiddleware.append(PrefixRemoval())
        configuration.identify = { account in
            let me = try await account.send(Self.me)
            return Identity(id: me.id, name: me.username ?? me.displayName)
        }
    }

    /// A client with no server of its own. `change` has the last word on its configuration.
    public func client(storage: ClientStorage, change: (inout APIClient.Configuration) -> Void = { _ in }) throws
        -> APIClient
    {
        var configuration = APIClient.Configuration(configure)
        change(&configuration)
        return try APIClient(baseURL: nil, auth: auth, storage: storage, configuration: configuration)
    }
}

/// Drops the line that Jive puts before its JSON, so that any endpoint can decode it.
private struct PrefixRemoval: Middleware {
    func send(_ request: HTTPRequest, next: any Transport) async throws -> HTTPResponse {
        do {
            return try await next.send(request).withoutPrefix
        } catch var error as APIError {
            error.response = error.response?.withoutPrefix
            throw error
        }
    }
}

extension HTTPResponse {
    private static let prefix = Data("throw 'allowIllegalResourceCall is false.';".utf8)
    private static let byteOrderMark: [UInt8] = [0xEF, 0xBB, 0xBF]

    var withoutPrefix: HTTPResponse {
        guard let data = body.data else { return self }
        let text = data.dropFirst(data.starts(with: Self.byteOrderMark) ? Self.byteOrderMark.count : 0)
        guard text.starts(with: Self.prefix) else { return self }
        let json = Data(text.dropFirst(Self.prefix.count).drop { $0 == UInt8(ascii: "\r") || $0 == UInt8(ascii: "\n") })
        var response = self
        response.body = HTTPBody(json)
        if headers["Content-Length"] == String(data.count) { response.headers["Content-Length"] = String(json.count) }
        return response
    }

    /// Decodes a response that has not passed the client's middleware.
    func decoded<Value: Decodable>(as type: Value.Type = Value.self) throws -> Value {
        try JSONCoder().decode(type, from: withoutPrefix.body.data ?? Data())
    }
}
