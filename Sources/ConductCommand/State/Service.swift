import Foundation
import SafeConduct

/// A service as `add` remembered it. It holds no secret.
struct Service: Codable, Sendable {
    /// What the user said.
    struct Settings: Codable, Equatable, Sendable {
        var kind: String
        var issuer: URL?
        var authorizeURL: URL?
        var tokenURL: URL?
        var deviceURL: URL?
        var revokeURL: URL?
        var clientID: String?
        var scopes: [String]?
        var redirectURI: URL?
        var dpop = false
        var allowsHTTP = false
        var caFile: String?

        /// The part of a client's configuration that says how servers are reached. A CA file that has gone stops
        /// only what would need it.
        func configuration() -> APIClient.Configuration {
            var configuration = APIClient.Configuration { $0.allowsPlainHTTP = allowsHTTP }
            do {
                if let trust = try trust() { configuration.trust = { _ in trust } }
            } catch {
                // The system's certificates must never stand in for those that the user chose.
                configuration.trust = { if $0.isSecure { throw error } else { nil } }
            }
            return configuration
        }

        /// What the CA file holds, if there is one.
        func trust() throws -> Trust? {
            guard let caFile else { return nil }
            guard let anchors = try? File.contents(of: caFile), !anchors.isEmpty else {
                throw APIError(
                    .configuration, "The CA file \(caFile) cannot be read. Put it back, or remove its service.")
            }
            return Trust(anchors: anchors)
        }
    }

    /// Names its folders and its items in the keyring.
    var id = UUID()
    var name: String
    var settings: Settings
    var baseURL: URL
    /// What discovery learned.
    var aliases: [URL] = []
    var attributes: [String: String] = [:]
    /// The stores that have held its secrets, starting with its own. With none, no store need be reached.
    var stores: [SecretStore] = []

    var server: Server { Server(baseURL: baseURL, aliases: aliases, attributes: attributes) }
}
