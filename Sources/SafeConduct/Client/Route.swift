import Foundation

/// One account, or none, and its server: the steps from an endpoint to its output.
package struct Route: Sendable {
    package let roster: Roster
    package let session: Session
    package let home: Home

    package var environment: Environment { roster.environment }

    /// The request for an endpoint, with the client's defaults filled in and no credentials yet.
    @inline(never)
    package func request(for template: RequestTemplate, cache: CachePolicy? = nil) throws -> HTTPRequest {
        let environment = environment
        var request = try template.request(at: home, defaultCoder: environment.configuration.coder)
        request.options.home = home
        if let cache { request.options.cache = cache.over(request.options.cache) }
        request.options.limits = environment.configuration.limits
        request.options.deadline = request.options.deadline ?? environment.configuration.deadline
        if request.isAtHome { request.headers.fill(from: environment.configuration.headers) }
        request.headers.fill(from: template.expectsJSON ? Self.jsonHeaders : .identifying)
        try request.validate()
        return request
    }

    private static let jsonHeaders = HTTPHeaders.identifying.reduce(into: ["Accept": "application/json"] as HTTPHeaders)
    {
        $0.append($1.name, $1.value)
    }

    /// Sends a request through the pipeline as one call, and returns its response whatever that says.
    @inline(__always)
    package func send(_ request: consuming HTTPRequest) async throws -> HTTPResponse {
        try Task.checkCancellation()
        let request = numbered(request)
        var response = try await session.pipeline.send(request)
        if !response.body.isInMemory { response.body = tracked(response.body, of: request) }
        return response
    }

    @inline(never)
    private func numbered(_ request: consuming HTTPRequest) -> HTTPRequest {
        request.options.callID = environment.lastCallID.withLock { id in
            id += 1
            return id
        }
        request.options.epoch = session.calls.epoch
        request.options.timeLeft = request.options.deadline.map(Locked.init)
        return request
    }

    /// Throws unless the response is one that the endpoint accepts.
    package func accept(_ response: HTTPResponse, for template: RequestTemplate) throws {
        try template.accept(
            response, defaultCoder: environment.configuration.coder, now: environment.configuration.clock.now)
    }

    /// Reads an endpoint's output from a response in memory, or throws its refusal.
    @inline(never)
    package func reply<Output>(to endpoint: Endpoint<Output>, from response: HTTPResponse) throws -> Reply<Output> {
        try accept(response, for: endpoint.template)
        return Reply(value: try endpoint.decode(reader(of: response, for: endpoint.template)), response: response)
    }

    package func reader(of response: HTTPResponse, for template: RequestTemplate) -> ResponseReader {
        ResponseReader(
            response: response, coder: template.coder ?? environment.configuration.coder, keyPath: template.keyPath,
            depthLimit: environment.configuration.limits.jsonDepth)
    }

    /// A streamed body is still part of its call: cancelling the account's calls, or the deadline, ends it.
    @inline(never)
    private func tracked(_ body: HTTPBody, of request: HTTPRequest) -> HTTPBody {
        let (calls, epoch, clock) = (session.calls, request.options.epoch, environment.configuration.clock)
        let end = request.options.timeLeft.map { clock.now + $0.current.timeInterval }
        return HTTPBody(length: body.length, isReplayable: false) {
            let reader = SharedReader(body)
            return {
                try await calls.run(since: epoch) {
                    guard let end else { return try await reader.next() }
                    let left = Duration(clampingSeconds: end.timeIntervalSince(clock.now))
                    return try await clock.limiting(to: left, orThrow: .pastDeadline(request)) {
                        try await reader.next()
                    }
                }
            }
        }
    }
}
