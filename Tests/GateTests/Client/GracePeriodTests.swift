import Foundation
import SafeConduct
import SafeConductTesting
import Testing

@testable import SafeConductGate

@MainActor struct GracePeriodTests {
    private let device = StubbedDevice()

    private func launch() throws -> TesterGate { try device.launch { $0.gracePeriod = .seconds(10 * 3600) } }

    private func wait(date: Double, uptime: Double) {
        device.clock.now += date * 3600
        device.uptime.withLock { $0 = max(0, $0 + uptime * 3600) }
    }

    /// Each step moves the date and the uptime by so many hours, and says whether a launch is then let in.
    @Test(
        arguments: [
            ("time passes", [(9, 9, true), (2, 2, false)]),
            ("the device is off", [(9, -1, true), (2, 0, false)]),
            ("wound back once it is over", [(11, 11, false), (-10, 0, false)]),
            ("wound back before it is over", [(9, 9, true), (-8, 0, false), (8.5, 0, false)]),
            ("wound back to before the validation", [(-100, 1, false)]),
            ("wound back before each launch", [(0.1, 6, true), (0.1, 6, false)]),
            ("wound back, with restarts", [(0.1, 6, true), (0.1, -1, false)]),
            ("the clock is set right", [(1, 1, true), (-0.02, 0, true)]),
        ] as [(String, [(Double, Double, Bool)])])
    func theClockCannotExtendIt(story: String, steps: [(Double, Double, Bool)]) async throws {
        try await launch().check(with: device.tester)
        device.answer(nil)
        for (date, uptime, isLetIn) in steps {
            wait(date: date, uptime: uptime)
            let gate = try launch()
            #expect(await gate.outcome() == (isLetIn ? "allowed" : "couldNotAsk cannotConnect"))
            #expect(!gate.isValidated && gate.problem?.code == .cannotConnect)
        }
    }

    @Test func aValidationStartsItAfresh() async throws {
        let gate = try launch()
        try await gate.check(with: device.tester)
        for _ in 0..<2 {
            device.answer(.json("<html>", status: 503))
            wait(date: 9, uptime: 9)
            #expect(await gate.outcome() == "allowed")
            wait(date: 2, uptime: 2)
            #expect(await gate.outcome() == "couldNotAsk invalidResponse")
            device.answer(.json(#"{"status": "validated"}"#))
            #expect(await gate.outcome() == "allowed")
        }
    }

    @Test func aValidationByHandThatGetsNoAnswerLeavesItRunning() async throws {
        let gate = try launch()
        try await gate.check(with: device.tester)
        device.answer(nil)
        #expect(await gate.outcome() == "allowed")
        for (hours, state) in [(9.0, TesterGate.State.allowed), (2, .couldNotAsk)] {
            wait(date: hours, uptime: hours)
            #expect(await failure(of: gate.validate) == "cannotConnect")
            #expect(gate.state == state && !gate.isValidated && gate.problem?.code == .cannotConnect)
        }
    }

    @Test(arguments: [true, false]) func thereIsNoneWithoutAStandingYes(wasRemoved: Bool) async throws {
        try await launch().identify(with: device.tester)
        if wasRemoved {
            try await launch().validate()
            device.answer(.json(#"{"status": "not authorized"}"#))
            #expect(try await launch().outcome() == "notAllowed notAllowed")
        }
        device.answer(nil)
        #expect(try await launch().outcome() == "couldNotAsk cannotConnect")
    }
}
