import Foundation
import SafeConduct

extension ClientStorage {
    /// As `persistent(_:appGroup:)`, with secrets in the desktop's keyring on Linux (the Secret Service, through
    /// libsecret). On Apple's systems they go to the Keychain.
    ///
    /// It never asks to unlock the keyring and never falls back to files. While the keyring is locked or out of reach,
    /// whatever needs it throws `storeUnavailable`, which names the cause.
    ///
    /// - Parameters:
    ///   - name: A name such as the app's identifier.
    ///   - timeout: How long each use of the Secret Service may take.
    public static func keyring(_ name: String, timeout: Duration = .seconds(10)) -> ClientStorage {
        ClientStorage {
            let folders = try folders(named: name)
            let store = Keyring.store(named: name, timeout: timeout)
            return try folder(folders.data, cache: folders.cache, store: store).open()
        }
    }
}

/// The user's keyring: the Secret Service on Linux, and the Keychain elsewhere.
package enum Keyring {
    /// The items kept under a name. Nothing is loaded or reached until the store is used.
    package static func store(named name: String, timeout: Duration = .seconds(10)) -> any CredentialStore {
        #if os(Linux)
        SecretServiceStore(name: name, timeout: timeout)
        #else
        KeychainStore(service: name, accessGroup: nil)
        #endif
    }

    /// Throws `storeUnavailable` unless secrets can be kept now. Its `cause` is a `KeyringFault`, unless the Keychain
    /// refused.
    package static func check(timeout: Duration = .seconds(5)) throws {
        #if os(Linux)
        try SecretService.use(within: timeout) { _ = try $0.unlockedCollection() }
        #else
        // A locked login keychain shows only when something is written.
        try blocking(atMost: timeout) {
            let store = store(named: "SafeConduct check")
            try store.write(Data([0]), for: "check")
            try store.remove("check")
        }
        #endif
    }

    /// Runs work on a thread of its own, and stops waiting for it after `timeout`.
    static func blocking<Value: Sendable>(
        atMost timeout: Duration, _ work: @escaping @Sendable () throws -> Value
    ) throws -> Value {
        let outcome = Locked<Result<Value, any Error>>(.failure(KeyringFault.noAnswer.error))
        let done = DispatchSemaphore(value: 0)
        Thread.detachNewThread {
            let result = Result(catching: work)
            outcome.withLock { $0 = result }
            done.signal()
        }
        _ = done.wait(timeout: .now() + Duration(clampingSeconds: timeout.timeInterval).timeInterval)
        return try outcome.current.get()
    }
}

/// Why the keyring cannot be used.
package enum KeyringFault: Error, Equatable, CustomStringConvertible {
    case noLibrary, noSessionBus, noService, noCollection, locked, noAnswer
    /// With the name of the D-Bus error, if there was one.
    case refused(String?)

    package var description: String {
        switch self {
        case .noLibrary: "libsecret is not installed"
        case .noSessionBus: "there is no D-Bus session bus, as is usual over SSH and in containers"
        case .noService: "no Secret Service, such as gnome-keyring, is on the session bus"
        case .noCollection: "the Secret Service has no default collection to keep secrets in"
        case .locked: "it is locked, and must be unlocked first"
        case .noAnswer: "it did not answer in time"
        case .refused(let name): "the Secret Service failed" + (name.map { " with \($0)" } ?? "")
        }
    }

    var error: APIError { APIError(.storeUnavailable, "The keyring is unavailable: \(self).", cause: self) }
}
