import EmbeddedServer
import Foundation
import SafeConduct
import TestSupport
import Testing

@Suite(.serialized, .enabled(if: RealServers.areSupported)) struct TransferCommandTests {
    @Test func resumesADownloadAfterAnInterrupt() async throws {
        let files = try TemporaryFolder()
        let data = Data((0..<400_000).flatMap { Array("\($0) ".utf8) })
        try files.write(data, to: "big")
        let nginx = try await Nginx.start(
            "server { listen 127.0.0.1:@PORT0@; root \(files.path); location / { if ($http_range = '') { limit_rate 20k; } } }"
        )
        let conduct = try await Conduct(api: nginx.url())
        let download = try conduct.start("call", "api", "big", "-o", "out")
        try await eventually { conduct.work.allFiles()["out.partial"]?.isEmpty == false }
        download.signal(SIGINT)
        let stopped = try await download.wait()
        #expect(stopped.status == 130 && stopped.stderr.isEmpty && conduct.work.allFiles()["out"] == nil, "\(stopped)")
        #expect(try await conduct.output("call", "api", "big", "-o", "out", "-i").hasPrefix("HTTP 206\n"))
        #expect(conduct.work.allFiles() == ["out": data])

        let refused = try await conduct("call", "api", "missing", "-o", "out")
        #expect(refused.status == 1 && refused.stdout.contains("404") && conduct.work.allFiles() == ["out": data])
        try await nginx.stop()
    }

    @Test func sendsABodyTooLargeToHoldElsewhere() async throws {
        let (web, name) = (try await WebServers.shared, UUID().uuidString)
        try File(web.files.appendingPathComponent(name).path, .replace, permissions: 0o644).truncate(to: 70 << 20)
        let conduct = try await Conduct(api: web.http)
        try await conduct("call", "api", "files/" + name).expect(1, saying: "-o FILE")
        #expect(
            try await conduct.shell("conduct call api files/\(name) --stream | wc -c").stdout.trimmed == "\(70 << 20)")
    }

    @Test(arguments: ["bytes/100000", "bytes/100000 --stream"]) func endsQuietlyAtAClosedPipe(words: String)
        async throws
    {
        let result = try await Conduct(api: WebServers.shared.http).shell(
            "set -o pipefail; conduct call api \(words) | true")
        #expect(result.status == 0 && result.stderr.isEmpty, "\(result)")
    }

    @Test func tellsOfOutputThatCannotBeWritten() async throws {
        try await Conduct(api: WebServers.shared.http).shell("conduct call api get > /dev/full").expect(
            2, saying: "No space")
    }

    @Test(arguments: [["--stream"], ["-o", "-"], ["-o", "out"], ["-o", "/dev/null"]])
    func keepsToItsOptionsWhileStreaming(options: [String]) async throws {
        let hits = Locked(0)
        let server = try HTTPServer { request in
            hits.withLock { $0 += 1 }
            if request.path == "/refused" { return .text("no", status: 503) }
            return .stream(AsyncStream<Data> { (try? await Task.sleep(for: .milliseconds(50))).map { Data("x".utf8) } })
        }
        defer { server.stop() }
        let conduct = try await Conduct(api: server.url)
        try await conduct.run(["call", "api", "a", "--offline"] + options).expect(4)
        #expect(hits.current == 0)
        try await conduct.run(["call", "api", "a", "--timeout", "500ms"] + options).expect(4)
        let refused = try await conduct.run(["call", "api", "refused", "--retries", "0"] + options)
        #expect(refused.status == 1 && refused.stdout == "no", "\(refused)")
    }

    @Test func printsEventsAsTheyArrive() async throws {
        let (events, feed) = AsyncStream.makeStream(of: Data.self)
        let server = try HTTPServer { _ in .stream(events, headers: ["Content-Type": "text/event-stream"]) }
        defer { server.stop() }
        let conduct = try await Conduct(api: server.url)
        let call = try conduct.start("call", "api", "events", "--har", "a.har")
        feed.yield(Data("data: 1\n\n".utf8))
        try await eventually { call.stdout == "data: 1\n\n" }
        call.signal(SIGINT)
        #expect(try await call.wait().status == 130)
        #expect(try String(contentsOf: conduct.work.file("a.har"), encoding: .utf8).contains("text/event-stream"))
    }
}
