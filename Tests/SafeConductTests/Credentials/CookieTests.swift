import Foundation
import SafeConductTesting
import TestSupport
import Testing

@testable import SafeConduct

struct CookieTests {
    @Test(arguments: [
        ("a=1", "https://www.a.example/docs/x", true), ("a=1", "https://www.a.example/other", false),
        ("a=1", "https://sub.www.a.example/docs", false),
        ("a=1; Path=/do", "https://www.a.example/docs", false), ("a=1; PATH=/", "https://www.a.example/other", true),
        ("a=1; Domain=.A.example", "https://api.a.example/docs", true),
        ("a=1; Domain=example", "https://b.example/docs", false),
        ("a=1; Domain=b.example", "https://b.example/docs", false),
        ("a=1; Domain=a.example", "https://nota.example/docs", false),
        ("a=1; Secure", "http://www.a.example/docs", false), ("a=1; Max-Age=0", "https://www.a.example/docs", false),
        ("a=1; Max-Age=9; Expires=Thu, 01 Jan 1970 00:00:00 GMT", "https://www.a.example/docs", true),
        ("a=1; expires=Thursday, 01-Jan-70 00:00:01 UTC", "https://www.a.example/docs", false),
        ("a=1; Expires=soon; Max-Age=1e-9", "https://www.a.example/docs", true),
        ("a=1; Max-Age=99999999999999999999", "https://www.a.example/docs", true),
        ("__Secure-a=1", "https://www.a.example/docs", false),
        ("__secure-a=1; Secure", "https://www.a.example/docs", true),
        ("__Host-a=1; Path=/", "https://www.a.example/", false),
        ("__HOST-a=1; Secure", "https://www.a.example/docs", false),
        ("__Host-a=1; Secure; Path=/; Domain=a.example", "https://www.a.example/", false),
        ("__Host-a=1; Secure; Path=/", "https://www.a.example/", true),
        ("novalue", "https://www.a.example/docs", false), ("=1", "https://www.a.example/docs", false),
        ("a=1\u{1}", "https://www.a.example/docs", false),
    ])
    func aCookieGoesWhereTheStandardSays(field: String, url: String, isSent: Bool) throws {
        let now = Date(timeIntervalSince1970: 1_800_000_000)
        let cookie = Cookie(
            field: field, from: try Address(URL(string: "https://www.a.example/docs/set?x=/y")!), now: now)
        #expect((try cookie?.isSent(to: Address(URL(string: url)!), now: now) ?? false) == isSent)
    }

    @Test(.enabled(if: RealServers.areSupported))
    func eachAccountHasItsOwnJarWhichSurvivesARestart() async throws {
        let (base, folder) = (try await WebServers.shared.http, try TemporaryFolder())
        let client = try APIClient(baseURL: base, storage: .folder(folder.url))
        for name in ["a", "b"] {
            try await client.signIn(.token(Token(name))).send(Endpoint<Void>.get("cookies/set?who=\(name)&gone=1"))
        }
        let cookies = Endpoint<[String: String]>.get("cookies/delete?gone").unwrapping("cookies")
        let accounts = try APIClient(baseURL: base, storage: .folder(folder.url)).accounts
        #expect(try await [accounts[0].send(cookies), accounts[1].send(cookies)] == [["who": "a"], ["who": "b"]])
        #expect(try await accounts[0].send(cookies.credentials(.none)) == [:])
        withExtendedLifetime(folder) {}
    }

    @Test func theJarKeepsToItsLimits() async throws {
        let rig = try Rig(
            configure: { ($0.limits.cookieCount, $0.limits.cookieSize) = (2, 10) },
            answer: { _ in
                HTTPResponse(
                    status: 200,
                    headers: [
                        "Set-Cookie": "a=1", "Set-Cookie": "b=2", "Set-Cookie": "c=3", "Set-Cookie": "d=123456789",
                    ])
            })
        try await rig.client.signIn(.token(Token("t")))
        for _ in 0..<2 { try await rig.client.send(Endpoint<Void>.get("a")) }
        #expect(rig.sent[1].headers["Cookie"] == "b=2; c=3")
    }

    @Test func aCombiningMarkDoesNotHideASeparator() throws {
        let cookie = Cookie(field: "a=\u{301}1;\u{61a}b=2", from: try Address(Rig.base), now: Date())
        #expect(cookie?.name == "a" && cookie?.value == "\u{301}1")
    }

    @Test func plainHTTPCannotSetASecureCookie() throws {
        #expect(Cookie(field: "a=1; Secure", from: try Address(URL(string: "http://a.example")!), now: Date()) == nil)
    }

    @Test(arguments: [
        (["sid=1; Path=/", "sid=; Domain=api.example; Path=/; Max-Age=0"]),
        (["sid=1; Path=/", "a=1; Path=/a", "b=1; Path=/b", "c=1; Path=/c"]),
    ])
    func aSessionCookieOutlivesItsNamesakeAndAFullJar(fields: [String]) async throws {
        let rest = Locked(fields[...])
        let rig = try Rig(
            configure: { $0.limits.cookieCount = 2 },
            answer: { _ in
                HTTPResponse(status: 200, headers: rest.withLock { $0.popFirst() }.map { ["Set-Cookie": $0] } ?? [:])
            })
        try await rig.client.signIn(.token(Token("t")))
        for _ in 0...fields.count { try await rig.client.send(Endpoint<Void>.get("me")) }
        #expect(rig.sent.last?.headers["Cookie"] == "sid=1")
    }
}
