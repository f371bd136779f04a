import CommandSupport
import Foundation
import SafeConduct
import SafeConductKeyring

/// Where secrets are kept.
enum SecretStore: String, Codable, Sendable {
    case keyring, file

    /// What `CONDUCT_STORE` names.
    static var requested: SecretStore? {
        get throws {
            guard let text = Input.variable("CONDUCT_STORE") else { return nil }
            guard let store = SecretStore(rawValue: text.trimmed.lowercased()) else {
                throw APIError(.configuration, "CONDUCT_STORE must be keyring or file, not '\(text)'.")
            }
            return store
        }
    }

    /// The store that new secrets go to, once it is known to work. Only the very first use falls back to the file.
    static func forWriting(own: SecretStore? = nil) throws -> SecretStore {
        let chosen = try requested ?? own ?? ServiceList.read().store
        var store = chosen ?? .keyring
        do {
            if store == .keyring { try Keyring.check() }
        } catch var error as APIError {
            guard chosen == nil else {
                error.message += "\nTo sign in with secrets in a file that only you can read, set CONDUCT_STORE=file."
                throw error
            }
            Terminal.notice("\(error)\nFrom now on, secrets are kept in a file that only you can read.")
            store = .file
        }
        return try ServiceList.update { list in
            list.store = list.store ?? store
            // Of two first uses at once, the earlier decides.
            return chosen ?? list.store ?? store
        }
    }

    func storage(_ id: UUID) -> ClientStorage {
        let folders = Folders().storage(id)
        return .folder(
            folders.data, cache: folders.cache, store: self == .keyring ? Keyring.store(named: "conduct.\(id)") : nil)
    }
}
