/// The last checks on a request, after everyone has had their say.
struct DepartureStage: Middleware {
    let allowsPlainHTTP: Bool
    let trust: (@Sendable (Origin) throws -> Trust?)?

    @inline(__always)
    func send(_ request: HTTPRequest, next: any Transport) async throws -> HTTPResponse {
        try check(request)
        var response = try await next.send(trusting(request))
        Self.note(addressOf: request, in: &response)
        return response
    }

    @inline(never)
    private func trusting(_ request: HTTPRequest) throws -> HTTPRequest {
        var request = request
        if let rule = try trust?(request.origin) { request.options.trust = rule }
        return request
    }

    @inline(never)
    private static func note(addressOf request: HTTPRequest, in response: inout HTTPResponse) {
        response.address = request.address
        if !request.options.secretNames.isEmpty {
            response.address?.removeQuery(where: request.options.secretNames.contains)
        }
    }

    @inline(never)
    private func check(_ request: HTTPRequest) throws {
        try request.validate()
        let origin = request.origin
        guard !origin.isSecure, !allowsPlainHTTP, !origin.isLoopback else { return }
        let options = request.options
        if options.isTokenCall || !options.secretNames.isEmpty
            || StraySecrets.credentialFields(of: request).contains(where: {
                !$0.name.equalsIgnoringCase("Idempotency-Key")
            })
        {
            throw APIError(
                .insecureConnection,
                "Credentials are not sent to \(origin) over plain HTTP. Use HTTPS, or allow plain HTTP.")
        }
    }
}
