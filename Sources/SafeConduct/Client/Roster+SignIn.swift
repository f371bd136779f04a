import Foundation

extension Roster {
    /// Runs a sign-in, finds out who signed in, and stores the result.
    ///
    /// - Parameter again: The account that is signing in again, whose cookies the sign-in may use.
    func signIn(_ method: SignInMethod, at server: Server?, label: String?, again: AccountRecord?) async throws
        -> Account
    {
        let home = try server?.home ?? again?.home ?? environment.home
        try home.requireServer()
        let ownAuth = server.flatMap { $0.auth.isInherited ? nil : $0.auth }
        // Nobody should go through a sign-in whose result cannot be kept.
        let others = try index.accounts
        let candidate = AccountRecord(
            id: UUID().uuidString.lowercased(), home: home, label: label, hasOwnAuth: ownAuth != nil)
        let trial = makeSession(accountID: candidate.id, trial: candidate, vault: try ClientStorage.memory.open().vault)
        guard let jar = trial.jar, let renewal = trial.renewal else { throw APIError.signedOut }
        let lent = try again.flatMap { try session(for: $0.id).jar?.cookies() } ?? []
        try jar.add(lent)
        renewal.ownAuth.withLock { $0 = ownAuth }
        var context = environment.tokenContext(
            at: home, schemes: (ownAuth ?? environment.auth).userSchemes, jar: jar, pace: trial.pace)
        context.areSchemesBorrowed = ownAuth == nil && home.base.origin != environment.home.base.origin
        context.isAddingAccount = again == nil && others.contains { $0.isOn(home) }

        let outcome = try await run(method, in: context, for: again?.id)
        let now = environment.configuration.clock.now
        // An imported token may well have expired, and its refresh token then does better than a try.
        let token = outcome.token.refreshToken == nil ? outcome.token.arriving(at: now) : outcome.token
        let first = TokenRecord(token, scheme: outcome.scheme?.name, receivedAt: now)
        try renewal.slot.overwrite(with: first)
        var record = candidate
        record.identity = outcome.identity
        do {
            record.identity =
                try await environment.configuration.identify?(Account(record, roster: self, session: trial))
                ?? outcome.identity
        } catch let error as APIError where error.code == .signInNeeded {
            throw APIError(
                .signInFailed, "\(home.base.origin) did not accept the credentials. Check them and try again.",
                cause: error, response: error.response)
        }
        record = try await settled(record, in: trial)
        // Identifying may have renewed the token.
        let newest = try renewal.slot.current() ?? first
        var cookies = try jar.cookies()
        if again?.isSameUser(as: record) == false {
            cookies.removeAll { cookie in lent.contains { cookie.replaces($0) && cookie.value == $0.value } }
        }
        let (stored, displaced) = try commit(record, token: newest, cookies: cookies, again: again?.id)
        session(for: stored.id).renewal?.ownAuth.withLock { $0 = ownAuth }
        if let displaced { _ = try? await signOut(displaced) }
        return Account(stored, roster: self)
    }

    private func run(_ method: SignInMethod, in context: TokenContext, for accountID: String?) async throws
        -> SignInMethod.Outcome
    {
        guard method.isInteractive else { return try await method.run(context) }
        environment.events.send(AccountEvent(kind: .signInShown, accountID: accountID))
        defer { environment.events.send(AccountEvent(kind: .signInHidden, accountID: accountID)) }
        return try await method.run(context)
    }

    /// The list is written before the secrets, so that a crash in between leaves no secret that sign-out cannot find.
    private func commit(_ candidate: AccountRecord, token: TokenRecord, cookies: [Cookie], again: String?) throws
        -> (record: AccountRecord, displaced: String?)
    {
        try update { index, save in
            let before = index
            var (record, known) = (candidate, Self.match(for: candidate, in: index, again: again))
            // A name may pass to another user, who must not inherit a cache or cookies.
            let displaced = known?.isSameUser(as: candidate) == false ? known?.id : nil
            if displaced != nil { known = nil }
            if let known {
                record = known
                record.hasOwnAuth = candidate.hasOwnAuth
                record.identity = candidate.identity ?? known.identity
                let bases = Set(known.formerBases + candidate.formerBases + [known.home.canonicalBase])
                record.formerBases = bases.subtracting([candidate.home.canonicalBase]).sorted()
                record.home = try candidate.home.adding(aliases: known.home.aliases)
            }
            record.signIns += 1
            index[record.id] = record
            index.activeID = record.id
            let session = session(for: record.id)
            _ = try session.renewal?.slot.stored.reloadIgnoringDamage()
            try save(index)
            do {
                try session.renewal?.slot.overwrite(with: token)
            } catch {
                try? save(before)
                throw error
            }
            if !cookies.isEmpty { try? session.jar?.merge(cookies) }
            return (record, displaced)
        }
    }

    /// The account that a sign-in continues: the one with its label, else the same user's on the same server.
    private static func match(for candidate: AccountRecord, in index: AccountIndex, again: String?) -> AccountRecord? {
        if let known = again.flatMap({ index[$0] }), known.isSameUser(as: candidate) != false { return known }
        let neighbours = index.accounts.filter { known in
            // A known account's server may have named the address that answers only now.
            known.isOn(candidate.home) || candidate.isOn(known.home)
                || known.home.attributes[Home.reportedKey] == candidate.home.base.asBase.text
        }
        if let label = candidate.label { return neighbours.last { ($0.label ?? $0.identity?.name) == label } }
        let same = neighbours.filter { $0.isSameUser(as: candidate) == true }
        return same.first { $0.label == nil } ?? same.first
    }
}
