extension Task where Failure == any Error {
    /// Starts work on this thread where the system can. That saves waking another.
    static func eager(_ work: @escaping @Sendable () async throws -> Success) -> Self {
        #if compiler(>=6.2) && os(Linux)
        Task.immediate(operation: work)
        #else
        Task(operation: work)
        #endif
    }
}
