#if os(Linux)
import Foundation
import SafeConduct

/// A store in the Secret Service, with one item a key.
struct SecretServiceStore: CredentialStore {
    let name: String
    let timeout: Duration

    func read(_ key: String) throws -> Data? {
        try SecretService.use(within: timeout) { try $0.items(attributes(key)).first.map($0.secret) }
    }

    func write(_ data: Data, for key: String) throws {
        try SecretService.use(within: timeout) { service in
            // A change in place leaves no moment at which a reader finds nothing, or two items.
            if let item = try service.items(attributes(key)).first { return try service.setSecret(data, of: item) }
            let label = "\(PercentEncoding.component(key)) of \(name)"
            try service.createItem(data, label: label, attributes: attributes(key))
        }
    }

    func remove(_ key: String) throws { try delete(key) }

    func removeAll() throws { try delete(nil) }

    private func delete(_ key: String?) throws {
        // Each item has the whole timeout, as a store may hold many.
        for item in try SecretService.use(within: timeout, { try $0.items(attributes(key)) }) {
            try SecretService.use(within: timeout) { service in
                do {
                    try service.delete(item)
                } catch KeyringFault.refused(let name) {
                    // Services differ in what they call an item that is gone.
                    if try service.items(attributes(key)).contains(item) { throw KeyringFault.refused(name) }
                }
            }
        }
    }

    /// Encoded, because a D-Bus string ends at a zero byte.
    private func attributes(_ key: String?) -> [String: String] {
        var attributes = ["xdg:schema": "org.safeconduct.Item", "service": PercentEncoding.component(name)]
        attributes["key"] = key.map { PercentEncoding.component($0) }
        return attributes
    }
}
#endif
