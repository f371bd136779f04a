import Foundation
import SafeConduct

/// A store in memory that fails when a test says so.
package final class FaultyStore: CredentialStore {
    package struct Fault: Error {}

    package let failsReads = Locked(false)
    package let failsWrites = Locked(false)
    /// Told what stays stored when a write is refused.
    package let onRefusedWrite = Locked<@Sendable (Data?) -> Void>({ _ in })
    /// Told the key of each item that is about to be written or removed.
    package let onChange = Locked<@Sendable (String) -> Void>({ _ in })
    package let items = Locked<[String: Data]>([:])

    package init() {}

    package func read(_ key: String) throws -> Data? {
        if failsReads.current { throw Fault() }
        return items.withLock { $0[key] }
    }

    package func write(_ data: Data, for key: String) throws { try change(key) { $0[key] = data } }
    package func remove(_ key: String) throws { try change(key) { $0[key] = nil } }
    package func removeAll() throws { try change("") { $0 = [:] } }

    private func change(_ key: String, _ body: (inout [String: Data]) -> Void) throws {
        onChange.current(key)
        guard failsWrites.current else { return items.withLock(body) }
        onRefusedWrite.current(items.current[key])
        throw Fault()
    }
}
