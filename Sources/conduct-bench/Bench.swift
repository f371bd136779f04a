#if os(Linux)
import Foundation

/// One line of the table of targets, and how to measure it.
struct Row: Sendable {
    let name: String
    let work: String
    let measure: @Sendable (Bench) async throws -> Outcome
}

/// The run is not measuring what it says, so it has no figure to give.
struct Fault: Error, CustomStringConvertible {
    let description: String

    init(_ description: String) { self.description = description }
}

/// The server, the size of the run, and the ways to take samples.
struct Bench: Sendable {
    /// Takes one sample.
    typealias Contender = () async throws -> Double
    /// Makes one call, with a number that no other call has.
    typealias Call = @Sendable (Int) async throws -> Void

    let site: Site
    let rounds: Int
    let isQuick: Bool

    /// A count at its full size, or a tenth of it in a quick run.
    func scaled(_ count: Int) -> Int { isQuick ? count / 10 : count }

    /// Samples the contenders in turns, after one round to warm up. Each round starts with another of them.
    ///
    /// A machine's speed drifts, so work that can be cut short takes `turns` samples for each of the run's rounds.
    func inTurns(_ unit: String, turns: Int = 1, _ contenders: KeyValuePairs<String, Contender>) async throws
        -> [Series]
    {
        var samples = contenders.map { _ in [Double]() }
        for round in 0...rounds * turns {
            for turn in contenders.indices {
                let index = (round + turn) % contenders.count
                let sample = try await contenders[index].value()
                if round > 0 { samples[index].append(sample) }
            }
        }
        return zip(contenders, samples).map { Series($0.key, unit: unit, samples: $1) }
    }

    /// The calls a second that `width` tasks make, each one after another, for a fifth of a second.
    func rate(width: Int, _ call: @escaping Call) async throws -> Double {
        let start = ContinuousClock.now
        let end = start + .milliseconds(isQuick ? 40 : 200)
        let count = try await Self.repeatedly(width: width, while: { _ in .now < end }, call)
        return Double(count) / start.secondsAgo
    }

    /// Has `width` tasks make calls while `goesOn`, which is given the call's place in line, and returns their count.
    @discardableResult
    static func repeatedly(width: Int, while goesOn: @escaping @Sendable (Int) -> Bool, _ call: @escaping Call)
        async throws -> Int
    {
        let first = Int.random(in: 1 << 20..<1 << 21) << 24
        return try await withThrowingTaskGroup(of: Int.self) { group in
            for lane in 0..<width {
                group.addTask {
                    var count = 0
                    while goesOn(count * width + lane) {
                        try await call(first + count * width + lane)
                        count += 1
                    }
                    return count
                }
            }
            return try await group.reduce(0, +)
        }
    }

    /// The mean time of `work` in microseconds, over the numbers below `count`. It runs off the main thread.
    static func microseconds(each count: Int, _ work: @escaping Call) async throws -> Double {
        try await Task.detached {
            let start = ContinuousClock.now
            for number in 0..<count { try await work(number) }
            return start.secondsAgo * 1e6 / Double(count)
        }.value
    }
}

extension ContinuousClock.Instant {
    var secondsAgo: Double { duration(to: .now) / .seconds(1) }
}
#endif
