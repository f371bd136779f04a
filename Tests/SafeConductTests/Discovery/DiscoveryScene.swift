import Foundation
import SafeConduct
import SafeConductTesting

extension ServerProbe {
    /// The probe of a small service, whose `about` is public and whose `home` is for users.
    static var notes: ServerProbe {
        struct About: Decodable {
            let notes: String
            let url: URL?
        }
        var probe = ServerProbe(
            service: "Notes",
            endpoint: Endpoint<About>.get("about").map { Report(baseURL: $0.url, attributes: ["version": $0.notes]) })
        probe.baseURLAfterSignIn = Endpoint<URL?>.get("home").unwrapping("url")
        return probe
    }
}

/// Servers of that service at made-up URLs. Any other host refuses the connection.
struct DiscoveryScene {
    typealias Answer = @Sendable (HTTPRequest) async throws -> HTTPResponse

    let stub: StubTransport

    /// Each key is a whole URL, or an origin for all its paths. Other paths of a known origin are not found.
    init(_ answers: [String: Answer]) {
        stub = StubTransport { request in
            let origin = request.origin.description
            if let answer = answers[origin + request.path] ?? answers[origin] { return try await answer(request) }
            if answers.keys.contains(where: { $0.hasPrefix(origin + "/") }) { return HTTPResponse(status: 404) }
            throw APIError(.cannotConnect, "\(origin) refused the connection.")
        }
    }

    static func about(_ url: String? = nil) -> Answer {
        json(#"{"notes": "1", "url": \#(url.map { "\"\($0)\"" } ?? "null")}"#)
    }

    static func json(_ text: String, status: Int = 200) -> Answer { { _ in .json(text, status: status) } }

    static func redirect(_ url: String) -> Answer { { _ in HTTPResponse(status: 301, headers: ["Location": url]) } }

    static func fault(_ code: APIError.Code) -> Answer { { _ in throw APIError(code, "A fault.") } }

    var urls: [String] { stub.requests.map(\.url.absoluteString) }

    func client(
        auth: Authentication = .none, storage: ClientStorage = .memory,
        _ change: (inout APIClient.Configuration) -> Void = { _ in }
    ) throws -> APIClient {
        var configuration = APIClient.Configuration { ($0.transport, $0.probe, $0.retries) = (stub, .notes, .never) }
        change(&configuration)
        return try APIClient(baseURL: nil, auth: auth, storage: storage, configuration: configuration)
    }
}

extension Server {
    /// The base URL and then the aliases.
    var names: [String] { ([baseURL] + aliases).map(\.absoluteString) }
}

extension APIClient {
    /// Why an address leads nowhere, or nil if it does.
    func failure(ofDiscovering address: String) async throws -> APIError? {
        do { _ = try await discover(address) } catch let error as APIError { return error }
        return nil
    }
}
