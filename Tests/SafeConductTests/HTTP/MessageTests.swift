import Foundation
import SafeConduct
import TestSupport
import Testing

struct MessageTests {
    @Test(arguments: [
        ("HTTPS://Notes.EXAMPLE:443/a", "https://notes.example"), ("http://a.example:8080", "http://a.example:8080"),
        ("https://[2001:DB8:0::5]:8447/", "https://[2001:db8::5]:8447"),
        ("https://grünwald.example", "https://xn--grnwald-o2a.example"),
        ("https://user:pass@a.example/", "https://a.example"), ("https://a.example:70000", nil),
        ("ftp://a.example", nil), ("https:///a", nil),
    ])
    func anOriginHasOneSpelling(url: String, origin: String?) {
        #expect(URL(string: url).flatMap(Origin.init)?.description == origin)
    }

    @Test(arguments: [
        ("127.0.0.1", true), ("127.9.9.9", true), ("[::1]", true), ("localhost", true), ("127.0.0.1.example", false),
        ("localhost.example", false),
    ])
    func loopbackIsToldByAddress(host: String, isLoopback: Bool) {
        #expect(Origin(URL(string: "http://\(host)")!)?.isLoopback == isLoopback)
    }

    @Test(arguments: [
        ("next", "https://a.example/b/next"), ("../x?t=%2B0&a[]=1", "https://a.example/x?t=%2B0&a%5B%5D=1"),
        ("?p=2", "https://a.example/b/c?p=2"),
        ("//[::1]:8/é f", "https://[::1]:8/%C3%A9%20f"), ("app.notes:/done?code=1#f", "app.notes:/done?code=1#f"),
        ("/r?to=https://b.example/a b", "https://a.example/r?to=https://b.example/a%20b"),
        ("http://b.example/a/../b?c=/../#/..", "http://b.example/b?c=/../#/.."),
        ("//b.example/a/./b", "https://b.example/a/b"),
        ("https://b.example/.well-known/a", "https://b.example/.well-known/a"),
        ("/100%", "https://a.example/100%25"), ("", "https://a.example/b/c?q=1"),
    ])
    func referencesResolveWithoutEncodingTwice(reference: String, url: String) throws {
        #expect(try Address(URL(string: "https://a.example/b/c?q=1")!).resolving(reference)?.absoluteString == url)
    }

    @Test(arguments: [
        ("Sun, 06 Nov 1994 08:49:37 GMT", 784_111_777), ("Sunday, 06-Nov-94 08:49:37 GMT", 784_111_777),
        ("Sun Nov  6 08:49:37 1994", 784_111_777),
        ("Thu, 29 Feb 2024 00:00:00 GMT", 1_709_164_800), ("Wed, 29 Feb 2023 00:00:00 GMT", nil), ("0", nil),
        ("Sun, 06 Nov 1994 08:49:37 PST", nil),
    ])
    func httpDatesAreRead(text: String, seconds: Int?) {
        #expect(Date(httpDate: text).map { Int($0.timeIntervalSince1970) } == seconds)
    }

    @Test func listsAreWrittenInEachStyle() {
        let styles: [Parameters.ListStyle] = [.repeated, .brackets, .indexed, .commas]
        let written = styles.map {
            Parameters(["tag": ["x", "y,z"], "one": ["a"], "none": [String](), "n": 1], lists: $0).encoded
        }
        #expect(
            written == [
                "tag=x&tag=y%2Cz&one=a&n=1", "tag%5B%5D=x&tag%5B%5D=y%2Cz&one%5B%5D=a&n=1",
                "tag%5B0%5D=x&tag%5B1%5D=y%2Cz&one%5B0%5D=a&n=1", "tag=x,y%2Cz&one=a&n=1",
            ])
    }

    @Test func aFormIsRead() {
        let form = Parameters(encoded: "a=at%2B1&b=read+write&c&=&d=%zz")
        #expect([form["a"], form["b"], form["c"], form["d"], form["e"]] == ["at+1", "read write", "", "%zz", nil])
    }

    @Test func aStreamIsNeverReadEmptyASecondTime() async throws {
        let body = HTTPBody(
            AsyncStream<Data> {
                $0.yield(Data([1]))
                $0.finish()
            })
        #expect(try await body.collect(upTo: 1) == Data([1]))
        await Rig.failure(.bodyNotReplayable) { try await body.collect(upTo: 1) }
    }

    @Test func nothingThatHoldsASecretPrintsIt() throws {
        let token = Token("CANARY", refreshToken: "CANARY", attributes: ["k": "CANARY"])
        let request = try HTTPRequest(url: URL(string: "https://a.example/p?k=CANARY")!, headers: ["K": "CANARY"])
        let error = APIError(
            .refused, "No.", cause: URLError(.badURL, userInfo: ["k": "CANARY"]), response: .json("CANARY"))
        let endpoint = Endpoint<Void>.get("p?k=CANARY", query: ["k": "CANARY"])
        for value in [token, request, request.headers, request.query, error, endpoint, Authentication.fixed(token)]
            as [Any]
        {
            var text = "\(value) \(String(reflecting: value))"
            dump(value, to: &text)
            #expect(!text.contains("CANARY"), "\(type(of: value))")
        }
    }

    @Test func aBodyThatIsNoFormSurvivesAChangeToTheForm() throws {
        var request = try HTTPRequest(.post, url: Rig.base, body: HTTPBody(Data("{}".utf8)))
        request.form = request.form
        #expect(request.body.data == Data("{}".utf8) && request.headers["Content-Type"] == nil)
    }

    @Test(.timeLimit(.minutes(1))) func aNamedPipeIsRefusedAsABody() async throws {
        let folder = try TemporaryFolder()
        #expect(mkfifo(folder.file("pipe").path, 0o600) == 0)
        await Rig.failure(.file) { try HTTPBody(file: folder.file("pipe")) }
        withExtendedLifetime(folder) {}
    }
}
