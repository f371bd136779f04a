import Foundation

/// One account's token, cookies, calls and pipeline; or those of the calls that have no account.
package final class Session: Sendable {
    /// Nil for calls with no account.
    package let accountID: String?
    package let calls = CallGroup()
    /// For an account that is still being identified, its record. It is in no list, and has no cache.
    let trial: AccountRecord?
    let renewal: TokenRenewal?
    let jar: CookieJar?
    let pace: RateLimitStage?
    let credentialStages: [any Middleware]
    let pipeline: any Transport

    init(
        accountID: String?, trial: AccountRecord? = nil, vault: Vault, environment: Environment,
        app: [CredentialStage.AppCredential], ask: (@Sendable (Challenge) async throws -> String?)?
    ) {
        let (configuration, isTrial) = (environment.configuration, trial != nil)
        let pace =
            accountID == nil || configuration.rateLimit?.scope == .client ? environment.pace : configuration.makePace()
        let jar = accountID.map { id in
            CookieJar(key: "cookies." + id, vault: vault, clock: configuration.clock, limits: configuration.limits) {
                try isTrial || environment.index.reload()?[id] != nil
            }
        }
        var renewal: TokenRenewal?
        if let accountID, let jar {
            let around = environment.surroundings(jar: jar, pace: pace) { kind in
                if !isTrial { environment.events.send(AccountEvent(kind: kind, accountID: accountID)) }
            }
            renewal = TokenRenewal(key: "token." + accountID, vault: vault, appScheme: nil, surroundings: around)
        }
        (self.accountID, self.trial, self.jar, self.pace, self.renewal) = (accountID, trial, jar, pace, renewal)

        let tokens = CredentialStage(
            user: renewal, app: app, appHome: environment.home, expectsUser: !environment.auth.userSchemes.isEmpty)
        credentialStages =
            [tokens]
            + (jar.map { [CookieStage(jar: $0, isBrowsing: false, diagnostics: environment.diagnostics)] } ?? [])
        let challenges = ChallengeStage(ask: ask) { [renewal] in try await renewal?.replaceAccessToken(with: $0) }
        let cache = isTrial ? [] : environment.caching.stages(for: accountID, calls: calls)
        pipeline = configuration.transport.behind(
            environment.stages(
                calls: calls, cache: cache, challenges: challenges, credentials: credentialStages, pace: pace))
    }
}
