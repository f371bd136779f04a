import Foundation
import SafeConduct
import TestSupport
import Testing

@Suite(.serialized, .enabled(if: RealServers.areSupported)) struct ProxyTests {
    /// Tunnels to one port on loopback for the user `me`. It prints its own port, and then each request's head.
    private static let script = #"""
        import base64, select, socket, socketserver, sys

        class Tunnel(socketserver.StreamRequestHandler):
            def handle(self) -> None:
                head = b""
                while (line := self.rfile.readline()).strip():
                    head += line
                print(head.decode(), flush=True)
                if base64.b64encode(b"me:right") not in head:
                    self.wfile.write(b"HTTP/1.1 407 No\r\nProxy-Authenticate: Basic\r\nContent-Length: 0\r\n\r\n")
                    return
                with socket.create_connection(("127.0.0.1", int(sys.argv[1]))) as far:
                    self.wfile.write(b"HTTP/1.1 200 Tunnelling\r\nX-Proxy: yes\r\n\r\n")
                    other = {far: self.connection, self.connection: far}
                    while True:
                        for end in select.select(list(other), [], [])[0]:
                            if not (data := end.recv(65536)):
                                return
                            other[end].sendall(data)

        server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel)
        print(server.server_address[1], flush=True)
        server.serve_forever()
        """#

    private let web: WebServers
    private let proxy: Subprocess
    private let address: String
    private let conduct: Conduct

    init() async throws {
        web = try await WebServers.shared
        proxy = try Subprocess("python3", ["-c", Self.script, "\(try #require(web.https.port))"])
        address = "127.0.0.1:" + (try await proxy.firstLine())
        conduct = try await Conduct(api: web.https, "--ca-file", web.caFile)
            .with("no_proxy", nil).with("NO_PROXY", nil).with("https_proxy", "http://me:right@\(address)")
        try await conduct.output("login", "api", input: "CANARY")
    }

    @Test func tunnelsAndKeepsEachSecretFromTheOtherParty() async throws {
        let reply = try await conduct.output("call", "api", "headers", "-i")
        #expect(reply.hasPrefix("HTTP 200\n") && reply.contains("Bearer CANARY") && !reply.contains("Proxy"))
        #expect(proxy.stdout.contains("CONNECT 127.0.0.1:\(try #require(web.https.port)) "))
        #expect(!proxy.stdout.contains("CANARY"))
    }

    @Test func checksTheCertificateThroughTheTunnel() async throws {
        try await conduct.output("add", "untrusted", "\(web.https)")
        try await conduct("call", "untrusted", "get").expect(4, saying: "--ca-file")
        #expect(proxy.stdout.contains("CONNECT"))
    }

    @Test func goesDirectForNoProxyAndForPlainLoopback() async throws {
        try await conduct.with("no_proxy", "127.0.0.1").output("call", "api", "get")
        try await conduct.output("add", "plain", "\(web.http)")
        try await conduct.with("http_proxy", "http://\(address)").output("call", "plain", "get")
        #expect(proxy.stdout.split(whereSeparator: \.isNewline).count == 1)
    }

    @Test func tellsOfARefusalWithoutTheProxysPassword() async throws {
        let refused = conduct.with("https_proxy", "http://me:mistyped@\(address)")
        let result = try await refused("call", "api", "get", "--retries", "0", "-v")
        #expect(result.status == 4 && result.stdout.isEmpty && !result.stderr.contains("mistyped"), "\(result)")
        #expect(proxy.stdout.contains("CONNECT"))
    }
}
