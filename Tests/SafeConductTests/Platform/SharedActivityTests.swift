import Foundation
import Testing

@testable import SafeConduct

@Suite(.timeLimit(.minutes(3)))
struct SharedActivityTests {
    private let blocks = Locked<[@Sendable (Bool) -> Void]>([])
    private let activity: SharedActivity

    init() { activity = SharedActivity { [blocks] block in blocks.withLock { $0.append(block) } } }

    /// Gives the newest activity its time, as the system would. The promise is kept when the activity ends.
    private func grant() throws -> Promise<Void> {
        let (block, ended) = (try #require(blocks.current.last), Promise<Void>())
        Thread.detachNewThread {
            block(false)
            ended.resolve(.success(()))
        }
        return ended
    }

    @Test func holdersShareOneActivityUntilTheLastLeaves() async throws {
        let (first, second) = (activity.join {}, activity.join {})
        let ended = try grant()
        #expect(try await second.granted.value)
        activity.leave(first)
        let third = activity.join {}
        #expect(blocks.current.count == 1)
        for share in [second, third] { activity.leave(share) }
        try await ended.value
    }

    @Test func expiryTellsThoseWhoStillHoldAndNobodyLater() async throws {
        let told = Locked<[Int]>([])
        func join(_ number: Int) -> SharedActivity.Share {
            activity.join { [told] in told.withLock { $0.append(number) } }
        }
        let shares = (1...3).map(join)
        let ended = try grant()
        #expect(try await shares[0].granted.value)
        activity.leave(shares[1])
        blocks.current[0](true)
        try await ended.value
        let later = join(4)
        activity.leave(shares[0])
        blocks.current[0](true)
        #expect(told.current.sorted() == [1, 3])
        try #require(blocks.current.count == 2)
        blocks.current[1](true)
        #expect(try await !later.granted.value)
        #expect(told.current.last == 4)
    }
}
