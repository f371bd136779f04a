import Foundation

/// What sends endpoints: an ``Account``, or an ``APIClient``, which calls as whoever is active.
///
/// Unchecked only because it has subclasses: all its properties, and theirs, are constant and `Sendable`.
public class Caller: @unchecked Sendable {
    package let roster: Roster
    /// Nil for a client, which looks up the active account at each call.
    private let session: Session?

    init(roster: Roster, session: Session?) { (self.roster, self.session) = (roster, session) }

    /// Sends an endpoint and returns its output. Tokens are fetched, renewed and replayed as needed.
    ///
    /// - Parameters:
    ///   - endpoint: What to send.
    ///   - cache: A policy for this call, in place of the endpoint's or the default.
    /// - Returns: The endpoint's output.
    /// - Throws: ``APIError``, or `CancellationError`.
    public func send<Output>(_ endpoint: Endpoint<Output>, cache: CachePolicy? = nil) async throws -> Output {
        try await response(for: endpoint, cache: cache).value
    }

    /// Sends an endpoint and returns its output with the response that it came in.
    public func response<Output>(for endpoint: Endpoint<Output>, cache: CachePolicy? = nil) async throws -> Reply<
        Output
    > {
        let route = try route()
        return try route.reply(
            to: endpoint, from: await route.send(route.request(for: endpoint.template, cache: cache)))
    }

    /// Cancels the calls in flight, streams and transfers included: an account's own, or all of a client's.
    public func cancelAllCalls() {
        if let session { return session.calls.cancelAll() }
        roster.cancelAllCalls()
    }

    /// Whom a call made now belongs to. Work of several requests takes it once, so that a switch cannot split it.
    @inline(never)
    package func route() throws -> Route {
        if let trial = session?.trial, let session { return Route(roster: roster, session: session, home: trial.home) }
        let index = try roster.index
        guard let id = session.map(\.accountID) ?? index.activeID else {
            return Route(roster: roster, session: roster.session(for: nil), home: roster.environment.home)
        }
        guard let home = index.home(of: id) else {
            // Another process may have signed it out, unnoticed until now.
            session?.calls.cancelAll(reason: APIError.signedOut)
            roster.forget(id)
            throw APIError.signedOut
        }
        return Route(roster: roster, session: session ?? roster.session(for: id), home: home)
    }
}
