import Foundation

extension Roster {
    /// Asks a server that has not yet said so what its base URL is, and moves the new account there if that works.
    ///
    /// Only cancellation is thrown: after any other failure, what has just worked is kept.
    func settled(_ record: AccountRecord, in trial: Session) async throws -> AccountRecord {
        guard let question = environment.configuration.probe?.baseURLAfterSignIn,
            record.home.attributes[Home.reportedKey] == nil
        else { return record }
        let answer = try? await Account(record, roster: self, session: trial).send(question.withoutPrompts())
        try Task.checkCancellation()
        guard let named = Address(named: answer) else { return record }
        var staying = record
        staying.home = try record.home.adding(aliases: [named], attributes: [Home.reportedKey: named.text])
        guard !record.home.goes(by: named), let token = try trial.renewal?.slot.current()?.token else { return staying }
        do {
            let moved = try await moved(record, to: named, with: token, asking: question)
            environment.diagnostics.report(.discovery, "Moved to \(moved.home.base), which the server calls itself.")
            return moved
        } catch {
            try Task.checkCancellation()
            let reason = (error as? APIError)?.message ?? "Signing in there failed."
            environment.diagnostics.report(.discovery, ServerSearch.aliased(named, because: reason).description)
            return staying
        }
    }

    /// Credentials go to the new address only once it has answered the probe without them, and the app has agreed.
    private func moved(_ record: AccountRecord, to named: Address, with token: Token, asking question: Endpoint<URL?>)
        async throws -> AccountRecord
    {
        let (search, configuration) = (environment.search, environment.configuration)
        let found = try await search.visit(named, from: record.home.base)
        guard found.base == named else { throw APIError(.signInFailed, "It redirects to \(found.base).") }
        guard await configuration.allowsMove(record.home.base.url, named.url) else {
            throw APIError(.signInFailed, "The app did not allow the move.")
        }
        var moved = record
        moved.home = try search.home(of: found, alias: named).adding(aliases: record.home.aliases)
        moved.formerBases.append(record.home.canonicalBase)
        let trial = makeSession(accountID: moved.id, trial: moved, vault: try ClientStorage.memory.open().vault)
        // With no refresh token and no scheme, a refusal there cannot spend what the account will need.
        let bare = Token(token.value, placement: token.placement)
        try trial.renewal?.slot.overwrite(with: TokenRecord(bare, scheme: nil, receivedAt: configuration.clock.now))
        let account = Account(moved, roster: self, session: trial)
        guard let identity = try await configuration.identify?(account) else {
            _ = try await account.send(question.withoutPrompts())
            return moved
        }
        guard identity.id == record.identity?.id else { throw APIError(.signInFailed, "It knows another user.") }
        return moved
    }
}
