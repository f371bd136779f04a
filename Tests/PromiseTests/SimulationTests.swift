import Foundation
import SafeConduct
import SafeConductTesting
import TestSupport
import Testing

/// Tasks of several clients share one store while the network, the store and the clock misbehave.
///
/// A seed fixes each task's steps and each fault. The threads' own timing varies the order further.
struct SimulationTests {
    @Test(.timeLimit(.minutes(120)))
    func thePromisesHoldInEverySchedule() async throws {
        let count = ProcessInfo.processInfo.environment["SCHEDULES"].flatMap(UInt64.init) ?? 1000
        var (refreshes, excused, answers) = (0, 0, 0)
        // A deadlock cannot be cancelled, so a thread of its own watches for one.
        let running = Locked<(seed: UInt64, since: ContinuousClock.Instant)?>((0, .now))
        Thread.detachNewThread {
            while let (seed, since) = running.current {
                precondition(since.duration(to: .now) < .seconds(300), "schedule \(seed) hangs")
                Thread.sleep(forTimeInterval: 1)
            }
        }
        defer { running.withLock { $0 = nil } }
        for seed in 0..<count {
            let world = try World(seed: seed)
            running.withLock { $0 = (seed, .now) }
            try await world.run()
            let faults = world.faults.current
            try #require(faults.isEmpty, "schedule \(seed): \(faults)")
            refreshes += world.service.spent.count
            excused += world.service.spent.count - Set(world.service.spent).count
            answers += world.answers.current
        }
        // The schedules must reach what they are about.
        #expect(refreshes > count && excused > 0 && answers > 5 * count, "\(refreshes) \(excused) \(answers)")
    }
}

private final class World: Sendable {
    private static let users = ["alice", "bob", "carol"]

    let service: RotatingService
    let faults = Locked<[String]>([])
    let answers = Locked(0)
    private let seed: UInt64
    private let clock = ManualClock()
    private let store = FaultyStore()
    private let clients: [APIClient]
    /// Refresh tokens whose reply was lost, or whose successor could not be saved.
    private let excused = Locked<Set<String>>([])
    /// Accounts that some task tried to sign out.
    private let leaving = Locked<Set<String>>([])

    /// Users whose sign-in threw. If the store failed halfway, their account is listed and never had a token.
    private let turnedAway = Locked<Set<String>>([])

    init(seed: UInt64) throws {
        let (service, storage) = (RotatingService(clock: clock), ClientStorage.memory(store: store))
        let configuration = APIClient.Configuration { [clock] in
            ($0.transport, $0.clock, $0.retries.firstDelay) = (service, clock, .zero)
        }
        (self.seed, self.service) = (seed, service)
        clients = try (0..<3).map { _ in
            try APIClient(
                baseURL: URL(string: "https://api.example")!, auth: .scheme(RotatingService.Scheme(), for: .user),
                storage: storage, configuration: configuration)
        }
    }

    func run() async throws {
        for user in Self.users { try await clients[0].signIn(service.grant(user)) }
        misbehave()
        await withTaskGroup(of: Void.self) { group in
            for number in 0..<6 {
                group.addTask {
                    var random = SeededGenerator(seed: self.seed << 8 | UInt64(number))
                    for _ in 0..<8 { await self.step(on: self.clients[number % 3], &random) }
                }
            }
        }
        try await settleAndCheck()
    }

    private func misbehave() {
        let random = Locked(SeededGenerator(seed: ~seed))
        store.onRefusedWrite.withLock {
            $0 = { [excused] old in
                let words = String(decoding: old ?? Data(), as: UTF8.self).split(separator: "\"")
                excused.withLock { $0.formUnion(words.filter { $0.hasPrefix("rt-") }.map(String.init)) }
            }
        }
        service.network.withLock {
            $0 = { [excused] request, serve in
                let (roll, before, after) = random.withLock {
                    (
                        Int.random(in: 0..<30, using: &$0), Int.random(in: 0..<8, using: &$0),
                        Int.random(in: 0..<8, using: &$0)
                    )
                }
                for _ in 0..<before { await Task.yield() }
                try Task.checkCancellation()
                if roll == 0 { throw APIError(.cannotConnect, "dropped") }
                if roll == 1 { return HTTPResponse(status: 503) }
                if roll == 2, let token = request.form?["token"] { excused.withLock { _ = $0.insert(token) } }
                let response = serve()
                for _ in 0..<after { await Task.yield() }
                try Task.checkCancellation()
                guard roll == 2 else { return response }
                var lost = APIError(.connectionLost, "lost")
                lost.mayHaveArrived = true
                throw lost
            }
        }
    }

    private func step(on client: APIClient, _ random: inout SeededGenerator) async {
        let (roll, user) = (Int.random(in: 0..<40, using: &random), Self.users.randomElement(using: &random)!)
        let account = (try? client.accounts)?.first { $0.name == user }
        switch roll {
        case 0..<3: clock.advance(by: .seconds(601))
        case 3: clock.now -= 5000
        case 4..<7: service.expireAccessTokens()
        case 7:
            store.failsWrites.withLock { $0 = true }
            clock.advance(by: .seconds(601))
            await call(account)
            store.failsWrites.withLock { $0 = false }
        case 8:
            leaving.withLock { _ = $0.insert(account?.id ?? "") }
            _ = try? await account?.signOut()
        case 9:
            if (try? await client.signIn(service.grant(user))) == nil { turnedAway.withLock { _ = $0.insert(user) } }
        case 10: try? account?.activate()
        case 11: account?.cancelAllCalls()
        case 12..<17:
            let task = Task { await call(account) }
            for _ in 0..<Int.random(in: 0..<10, using: &random) { await Task.yield() }
            task.cancel()
            _ = await task.value
        default: await call(account, query: roll < 21 ? "cache=max-age%3D60" : "")
        }
    }

    @discardableResult
    private func call(_ account: Account?, query: String = "") async -> (any Error)? {
        guard let account else { return nil }
        do {
            let name: String = try await account.send(.get(EndpointPath(encoded: "me?" + query)))
            if name != account.name { faults.withLock { $0.append("\(account.name) saw \(name)'s data") } }
            answers.withLock { $0 += 1 }
            return nil
        } catch {
            return error
        }
    }

    private func settleAndCheck() async throws {
        service.network.withLock { $0 = { $1() } }
        store.failsWrites.withLock { $0 = false }
        clock.advance(by: .seconds(20_000))
        var failed: [Account] = []
        for account in try clients.flatMap({ try $0.accounts }) {
            // A renewal that a cancelled call left behind may still end in a fault, and its pause must pass.
            if await call(account) == nil { continue }
            clock.advance(by: .seconds(600))
            if await call(account) != nil { failed.append(account) }
        }
        failed.removeAll { turnedAway.current.contains($0.name) && store.items.current["token." + $0.id] == nil }
        let (spent, excused) = (service.spent, excused.current)
        let twice = Set(spent.filter { token in spent.count { $0 == token } > 1 })
        // Reuse ends a grant, and with it any later token of that grant.
        let ended = Set(twice.compactMap(service.user(ofToken:)))
        let listed = try clients[0].accounts.map(\.id)
        faults.withLock { faults in
            faults += twice.subtracting(excused).map { "\($0) was spent twice" }
            faults += failed.filter { !ended.contains($0.name) && !leaving.current.contains($0.id) }.map {
                "\($0.name) was signed out"
            }
            faults += store.items.current.keys.filter { key in
                key != "accounts" && !listed.contains { key.hasSuffix($0) }
            }.map { "\($0) was left behind" }
        }
    }
}
