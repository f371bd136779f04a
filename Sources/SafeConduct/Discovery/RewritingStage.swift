import Foundation

/// Rewrites a server's other names to its base URL, in JSON that is in memory and in the fields that hold links.
final class RewritingStage: Middleware {
    let probe: ServerProbe?
    /// Stores an alias that a response has shown.
    let remember: @Sendable (_ alias: Address, Home) -> Void

    private static let linkFields = ["Location", "Content-Location", "Link"]

    init(probe: ServerProbe?, remember: @escaping @Sendable (_ alias: Address, Home) -> Void) {
        (self.probe, self.remember) = (probe, remember)
    }

    @inline(__always)
    func send(_ request: HTTPRequest, next: any Transport) async throws -> HTTPResponse {
        guard let home = homeToRewrite(of: request) else { return try await next.send(request) }
        return try await rewritten(next.send(request), from: home)
    }

    @inline(never)
    private func homeToRewrite(of request: HTTPRequest) -> Home? {
        guard let home = request.options.home, request.isAtHome else { return nil }
        return !home.aliases.isEmpty || probe?.baseURLInResponse != nil ? home : nil
    }

    @inline(never)
    private func rewritten(_ response: HTTPResponse, from home: Home) -> HTTPResponse {
        var response = response
        let json = Self.json(in: response)
        var aliases = home.aliases
        if json != nil, response.verdict.isSuccess,
            let name = Address(named: probe?.baseURLInResponse?(response, home.attributes)), !home.goes(by: name)
        {
            aliases.append(name)
            remember(name, home)
        }
        guard !aliases.isEmpty else { return response }
        let rewriter = URLRewriter(base: home.base, aliases: aliases)
        let body = json.map(rewriter.rewrite(json:))
        if let body { response.body = HTTPBody(body) }
        let isEncoded = response.headers["Content-Encoding"] != nil
        response.headers = response.headers.reduce(into: [:]) { headers, field in
            if Self.linkFields.contains(where: field.name.equalsIgnoringCase) {
                headers.append(field.name, rewriter.rewrite(text: field.value))
            } else if let body, !isEncoded, field.name.equalsIgnoringCase("Content-Length") {
                headers.append(field.name, String(body.count))
            } else {
                headers.append(field.name, field.value)
            }
        }
        return response
    }

    /// A file that someone stored on the server, or a range of one, must arrive as it is.
    private static func json(in response: HTTPResponse) -> Data? {
        guard let data = response.body.data, !data.isEmpty, response.status != 206,
            response.headers.mediaType?.contains("json") == true,
            response.headers["Content-Disposition"]?.lowercased().hasPrefix("attachment") != true
        else { return nil }
        return data
    }
}
