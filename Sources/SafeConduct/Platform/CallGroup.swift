import Foundation

/// The calls in flight for one account, so that they can be cancelled together.
package final class CallGroup: Sendable {
    private struct State {
        var running: [Int: @Sendable () -> Void] = [:]
        var lastTicket = 0
        /// Counts `cancelAll`s, and `reason` is the latest one's.
        var epoch = 0
        var reason: any Error = CancellationError()
        var observers: [@Sendable () -> Void] = []
    }

    private let state = Locked(State())

    /// Take this when work of several steps begins, so that a `cancelAll` between two of them is not missed.
    package var epoch: Int { state.withLock { $0.epoch } }

    /// Throws the reason of any `cancelAll` since that epoch.
    func check(since epoch: Int) throws { try state.withLock { if $0.epoch != epoch { throw $0.reason } } }

    /// Has every `cancelAll` also end work that someone else keeps track of.
    func onCancelAll(_ cancel: @escaping @Sendable () -> Void) { state.withLock { $0.observers.append(cancel) } }

    /// Runs work in a task that `cancelAll` reaches, as does the cancellation of the calling task.
    package func run<Value: Sendable>(since epoch: Int? = nil, _ work: @escaping @Sendable () async throws -> Value)
        async throws -> Value
    {
        try Task.checkCancellation()
        let start = try state.withLock { state in
            if let epoch, epoch != state.epoch { throw state.reason }
            return state.epoch
        }
        let task = Task.eager(work)
        let ticket = state.withLock { state -> Int? in
            guard state.epoch == start else { return nil }
            state.lastTicket += 1
            state.running[state.lastTicket] = { task.cancel() }
            return state.lastTicket
        }
        if ticket == nil { task.cancel() }
        let result = await withTaskCancellationHandler {
            await task.result
        } onCancel: {
            task.cancel()
        }
        let reason = state.withLock { state -> (any Error)? in
            if let ticket { state.running[ticket] = nil }
            return state.epoch == start ? nil : state.reason
        }
        if case .failure(let error) = result, error is CancellationError, !Task.isCancelled, let reason { throw reason }
        return try result.get()
    }

    /// Ends the work in flight, which throws `reason`. Later work is not affected.
    package func cancelAll(reason: any Error = CancellationError()) {
        let running = state.withLock { state in
            state.epoch += 1
            state.reason = reason
            return state.running.values + state.observers
        }
        for cancel in running { cancel() }
    }
}
