import Foundation
import SafeConduct

/// Renews and revokes users' tokens, each at the provider that issued it.
final class UserScheme: TokenScheme {
    let name = "oauth"
    /// The provider of new sign-ins.
    let settings: OAuth?
    let memory = ProviderMemory()

    init(settings: OAuth?) { self.settings = settings }

    func renew(_ token: Token?, context: TokenContext) async throws -> Token? {
        guard let token, var provider = try Provider(of: token, context: context, scheme: self) else { return nil }
        return try await postponingPassingFaults {
            if let refreshToken = token.refreshToken, !refreshToken.isEmpty {
                try await provider.discover()
                return try await provider.refresh(token, with: refreshToken)
            }
            switch provider.grant.flow {
            case .clientCredentials: return try await provider.clientToken()
            case .code, .implicit: return try await provider.authorizeSilently()
            case nil: return nil
            }
        }
    }

    func revoke(_ token: Token, context: TokenContext) async throws -> Bool {
        try await Provider(of: token, context: context, scheme: self)?.revoke(token) ?? false
    }

    func send(_ request: HTTPRequest, with token: Token, next: any Transport) async throws -> HTTPResponse {
        try await memory.send(request, with: token, next: next)
    }

    /// Sends nothing, so that an app can import its tokens offline. The metadata is read at the first renewal.
    func adopt(_ token: Token, context: TokenContext) async throws -> Token {
        guard let settings, token.attributes[Attribute.grant] == nil else { return token }
        var token = token
        if token.placement == .bearer { token.placement = settings.placement }
        try Grant(settings).store(in: &token)
        return token
    }
}

/// Fetches the app's own token.
final class AppScheme: TokenScheme {
    let settings: OAuth
    let memory = ProviderMemory()

    init(settings: OAuth) { self.settings = settings }

    /// Holds all that decides what the token is good for, so that a stored one is never used with other settings.
    var name: String {
        let parts: Parameters = [
            "issuer": settings.issuer, "token": settings.endpoints.token, "client": settings.clientID,
            "scope": settings.scopes, "dpop": settings.usesDPoP,
        ]
        return "oauth-client \(parts.encoded) \(Parameters().filled(from: settings.tokenParameters).encoded.hashed)"
    }

    func renew(_ token: Token?, context: TokenContext) async throws -> Token? {
        try await postponingPassingFaults {
            var provider = try Provider(settings, context: context, memory: memory)
            try await provider.discover(wanted: [.token])
            var token = try await provider.clientToken()
            // The settings are always at hand, so the client's secret need not be stored.
            token.attributes[Attribute.grant] = nil
            return token
        }
    }

    func send(_ request: HTTPRequest, with token: Token, next: any Transport) async throws -> HTTPResponse {
        try await memory.send(request, with: token, next: next)
    }
}

/// Marks as passing an answer that was not the provider's last word, such as a captive portal's page.
private func postponingPassingFaults(_ renew: () async throws -> Token?) async throws -> Token? {
    do {
        return try await renew()
    } catch var error as APIError where error.code == .invalidResponse || error.code == .refused {
        error.code = .renewalPostponed
        throw error
    }
}
