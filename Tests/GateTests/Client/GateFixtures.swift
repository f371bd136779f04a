import Foundation
import SafeConduct
import SafeConductTesting
import Testing

@testable import SafeConductGate

/// A tester who answers from closures, and counts the prompts.
final class ScriptedTester: GatePresenter {
    let prompts = Locked(0)
    private let typed: GateCredentials
    private let visit: @Sendable (GatePage) async throws -> URL?

    init(
        email: String = GateHarness.email, password: String = GateHarness.password,
        visit: @escaping @Sendable (GatePage) async throws -> URL? = { _ in nil }
    ) {
        (typed, self.visit) = (GateCredentials(email: email, password: password), visit)
    }

    func credentials(needsPassword: Bool) -> GateCredentials {
        prompts.withLock { $0 += 1 }
        return needsPassword ? typed : GateCredentials(email: typed.email)
    }

    func open(_ page: GatePage) async throws -> URL? {
        prompts.withLock { $0 += 1 }
        return try await visit(page)
    }
}

extension TesterGate.Configuration {
    /// Restricted, and validating at each check.
    static func strict(_ type: IdentificationType, _ change: (inout Self) -> Void = { _ in }) -> Self {
        Self {
            ($0.type, $0.restrictsUse, $0.frequency, $0.environment) = (type, true, .whenActive, .other)
            $0.network.deadline = .seconds(120)
            change(&$0)
        }
    }
}

/// One device, with a stub for a server. Each `launch` is a new run of the app.
@MainActor final class StubbedDevice {
    let clock = ManualClock()
    let store = MemoryStore()
    let tester = ScriptedTester()
    let uptime = Locked(1000.0)
    /// The answer to a validation. Nil is no network.
    let verdict = Locked<HTTPResponse?>(.json(#"{"status": "validated"}"#))
    let transport: StubTransport
    let storage: ClientStorage

    init() {
        storage = .memory(store: store)
        transport = StubTransport { [verdict] request in
            guard let verdict = verdict.current else { throw APIError(.cannotConnect, "There is no network.") }
            if request.method == .get { return verdict }
            let status = request.path.hasSuffix("check") ? "identified" : "authorized"
            return .json(#"{"status": "\#(status)", "iuid": "iuid-1", "auid": "auid-1"}"#)
        }
    }

    var validations: Int { transport.requests.count { $0.path.hasSuffix("/validate") } }

    func answer(_ response: HTTPResponse?) { verdict.withLock { $0 = response } }

    func launch(
        _ type: IdentificationType = .email, server: String = "https://gate.example.com",
        secret: String? = "example-secret", _ change: (inout TesterGate.Configuration) -> Void = { _ in }
    ) throws -> TesterGate {
        let backend = try HockeyAppBackend(baseURL: #require(URL(string: server)), appID: "app1", secret: secret)
        let configuration = TesterGate.Configuration.strict(type) {
            ($0.network.transport, $0.network.clock, $0.build) = (transport, clock, "build 1")
            $0.uptime = { [uptime] in uptime.current }
            change(&$0)
        }
        return try TesterGate(backend: backend, storage: storage, configuration: configuration)
    }
}

extension TesterGate {
    /// Checks, and returns the state with the code of any error, as in "notAllowed notAllowed".
    func outcome(with presenter: (any GatePresenter)? = nil) async -> String {
        guard let code = await failure(of: { try await check(with: presenter) }) else { return "\(state)" }
        return "\(state) \(code)"
    }
}

@MainActor func failure(of work: @MainActor () async throws -> Void) async -> String? {
    do {
        try await work()
        return nil
    } catch {
        return (error as? APIError)?.code.description ?? "\(type(of: error))"
    }
}
