#if os(Linux)
import Testing

@testable import SafeConduct

struct HeadParserTests {
    @Test func aLocationThatIsNotUTF8KeepsItsBytes() {
        var parser = HeadParser()
        let lines = [Array("HTTP/1.1 302 Found\r\n".utf8), Array("location: /caf".utf8) + [0xe9, 13, 10], [13, 10]]
        let heads = lines.compactMap { line in line.withUnsafeBytes { parser.read($0) } }
        #expect(heads.map { $0.headers["Location"] } == ["/caf%E9"])
    }
}
#endif
