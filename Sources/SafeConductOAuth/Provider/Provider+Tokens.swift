import Foundation
import SafeConduct

extension Provider {
    /// Runs a grant at the token endpoint, and returns the fields of its reply.
    func redeem(_ form: Parameters) async throws -> Claims {
        try tokenFields(of: await post(form, to: .token), state: form["state"])
    }

    func tokenFields(of reply: ProviderReply, state: String? = nil) throws -> Claims {
        let fields = try reply.accepted()
        guard fields.accessToken != nil else { throw reply.lacking("access_token") }
        if let state, let echo = fields.text("state"), echo != state { throw reply.lacking("state") }
        return fields
    }

    /// Makes a token of a reply to any grant. What the reply leaves out is kept from `old`, but for the expiry.
    func token(from fields: Claims, over old: Token? = nil) throws -> Token {
        guard let value = fields.accessToken else {
            throw APIError(.invalidResponse, "The provider's answer has no usable access_token.")
        }
        let isBound = key != nil && fields["token_type"]?.equalsIgnoringCase("DPoP") == true
        var token = Token(
            value, placement: isBound ? DPoP.placement : placement,
            expiresAt: fields.span("expires_in").map { context.clock.now + $0.timeInterval },
            refreshToken: fields.text("refresh_token") ?? old?.refreshToken, attributes: old?.attributes ?? [:])
        let granted = fields.values("scope").joined(separator: " ")
            .replacingOccurrences(of: grant.scopeSeparator, with: " ").trimmed
        token.attributes[Attribute.scope] =
            granted.isEmpty ? old?.attributes[Attribute.scope] ?? grant.scopes.joined(separator: " ") : granted
        token.attributes[Attribute.key] = key?.bytes.base64URL
        try grant.store(in: &token)
        settings?.readTokenReply?(fields, &token)
        return token
    }

    func clientToken() async throws -> Token {
        var token = try token(from: await redeem(["grant_type": "client_credentials", "scope": grant.scope]))
        // The grant can simply be run again.
        token.refreshToken = nil
        return token
    }

    /// Spends the refresh token. Nothing is fetched between the reply and the return, so that it is saved at once.
    func refresh(_ old: Token, with refreshToken: String) async throws -> Token {
        var form: Parameters = ["grant_type": "refresh_token", "refresh_token": refreshToken]
        for name in grant.keptParameters { form[name] = old.attributes[name] }
        if grant.sendsState { form["state"] = .unguessable() }
        let reply = try await post(form, to: .token)
        if endsSignIn(reply) {
            var error = reply.failure
            error.code = .signInNeeded
            throw error
        }
        let fields = try tokenFields(of: reply, state: form["state"])
        var token = try token(from: fields, over: old)
        if old.attributes[Attribute.idToken] != nil, let text = fields.text("id_token"), let newer = IDToken(text) {
            // OpenID Connect Core §12.2. Calls must never go out as someone else.
            guard newer.claims["sub"] ?? grant.subject == grant.subject else {
                throw APIError(.signInNeeded, "The provider renewed the token for another user. Sign in again.")
            }
            token.attributes[Attribute.refreshedIDToken] = text
        }
        return token
    }

    private func endsSignIn(_ reply: ProviderReply) -> Bool {
        if reply.isPassingFault { return false }
        // Glewlwyd answers a dead refresh token with a bare 400.
        guard let error = reply.error else { return reply.status == 400 && reply.isEmpty }
        return error.code == "invalid_grant" || settings?.isRefreshTokenDead?(error) == true
    }

    /// Revokes by RFC 7009: both tokens, since some providers let an access token outlive its refresh token.
    func revoke(_ token: Token) async throws -> Bool {
        if let revoke = settings?.revoke {
            try await revoke(token, context)
            return true
        }
        var provider = self
        try await provider.discover()
        guard provider.grant.endpoints[.revocation] != nil else { return false }
        let secrets = [("refresh_token", token.refreshToken ?? ""), ("access_token", token.value)].filter {
            !$1.isEmpty
        }
        for (index, (hint, secret)) in secrets.enumerated() {
            let reply = try await provider.post(["token": secret, "token_type_hint": hint], to: .revocation)
            // Once the refresh token is gone, a provider may not know the access token, or not revoke that kind.
            if reply.isSuccess || index > 0 && reply.status == 400 { continue }
            var error = reply.failure
            error.code = .refused
            throw error
        }
        return true
    }
}

extension Claims {
    /// Nil if it could not stand in a header.
    fileprivate var accessToken: String? {
        self["access_token"].map(\.trimmed).flatMap { $0.isEmpty || $0.utf8.contains { $0 < 0x20 } ? nil : $0 }
    }
}
