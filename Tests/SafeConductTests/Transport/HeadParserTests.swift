#if os(Linux)
import Testing

@testable import SafeConduct

struct HeadParserTests {
    @Test(arguments: [([0xe9], "/caf%E9"), ([0xc3, 0xa9], "/café")] as [([UInt8], String)])
    func aLocationKeepsItsBytes(ending: [UInt8], location: String) {
        var parser = HeadParser()
        let lines = [
            Array("HTTP/1.1 302 Found\r\n".utf8), Array("location: /caf".utf8) + ending + [13, 10], [13, 10],
        ]
        let heads = lines.compactMap { line in line.withUnsafeBytes { parser.read($0) } }
        #expect(heads.map { $0.headers["Location"] } == [location])
    }
}
#endif
