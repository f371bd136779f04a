import Foundation

/// What travels with a request for the stages to read, and is never sent. Nil means the client's default.
package struct CallOptions: Sendable {
    package var effect: HTTPRequest.Effect?
    package var credentials = CredentialRequirement.available
    package var redirects = RedirectPolicy.follow
    package var retries: RetryPolicy?
    /// The time for the whole call, retries included.
    package var deadline: Duration?
    /// What is left of the deadline, shared by the hops and replays of one call.
    package var timeLeft: Locked<Duration>?
    package var allowsPrompts = true
    /// How long the tokens must stay valid. Nil takes them as they are, and renews none.
    package var tokenLife: Duration? = .zero
    /// The server that the call belongs to.
    package var home: Home?
    /// What `SafeConductTesting` answers in place of the server.
    package var sample: (@Sendable () -> HTTPResponse)?

    package var cache: CachePolicy?
    /// Tags that a stored response carries, and tags whose responses a successful write removes.
    package var cacheTags: [String] = []
    package var invalidatedTags: [String] = []

    /// Whether the transport returns once the headers are in, with the body as a stream.
    package var streamsResponse = false
    /// Called with the number of bytes of the request's body that have left, from zero again for each attempt.
    package var onBytesSent: (@Sendable (Int64) -> Void)?
    package var limits = Limits()
    /// Set for each attempt, by its origin.
    package var trust: Trust? {
        get { boxedTrust?.value }
        set { boxedTrust = newValue.map(CopyOnWrite.init) }
    }
    private var boxedTrust: CopyOnWrite<Trust>?
    /// Whether the transport should fill in the response's `metrics`.
    package var wantsMetrics = false

    /// The names of headers and parameters in which we put a credential, so that diagnostics can mask them.
    package var secretNames: [String] = []
    /// Whether this is a token or sign-in call, whose bodies are secret both ways.
    package var isTokenCall = false
    /// Whether a server, by a redirect or a link, sent this request to an origin that the caller did not choose.
    package var leftItsOrigin = false
    /// Ties the diagnostic events of one call together.
    package var callID = 0
    /// The epoch of the account's `CallGroup` when the call began. With nil, only a `cancelAll` during an exchange ends it.
    package var epoch: Int?

    package init() {}
}

/// Which credentials an endpoint needs.
public struct CredentialRequirement: Hashable, Sendable {
    private let rank: Int

    /// The default: the user's and the app's, whichever there are.
    public static let available = CredentialRequirement(rank: 0)
    /// No token and no cookie.
    public static let none = CredentialRequirement(rank: 1)
    /// Only the app's, even when a user is signed in.
    public static let app = CredentialRequirement(rank: 2)
    /// The user's, beside the app's if there is one. With nobody signed in, nothing is sent.
    public static let user = CredentialRequirement(rank: 3)
}

/// What to do with a redirect. One that is not followed is returned, and its `location` says where it leads.
public struct RedirectPolicy: Sendable {
    /// Nil to follow every redirect.
    package let stops: (@Sendable (URL) -> Bool)?

    /// Follows redirects, up to the limit. The default.
    public static let follow = RedirectPolicy(stops: nil)
    /// Returns the first redirect.
    public static let doNotFollow = RedirectPolicy { _ in true }

    /// Follows redirects until one leads to a URL that matches, which is not loaded and may have any scheme.
    public static func stop(at matches: @escaping @Sendable (URL) -> Bool) -> RedirectPolicy {
        RedirectPolicy(stops: matches)
    }
}

/// How often, and how soon, a call is tried again after a passing fault.
public struct RetryPolicy: Sendable {
    /// The number of tries after the first. The replay after a renewal is not one.
    public var count: Int
    /// The longest wait before the first retry. It doubles each time, and jitter takes off up to half.
    public var firstDelay: Duration
    /// The longest wait of all. If `Retry-After` asks for more, the call fails at once and its error says how long.
    public var longestDelay: Duration

    /// Creates a policy.
    public init(count: Int = 2, firstDelay: Duration = .milliseconds(500), longestDelay: Duration = .seconds(60)) {
        (self.count, self.firstDelay, self.longestDelay) = (count, firstDelay, longestDelay)
    }

    /// No retries.
    public static let never = RetryPolicy(count: 0)

    /// The wait before retry number `retry`, from zero.
    package func delay(beforeRetry retry: Int) -> Duration {
        let ceiling = min(firstDelay.timeInterval * pow(2, Double(min(retry, 32))), longestDelay.timeInterval)
        return Duration(clampingSeconds: ceiling * .random(in: 0.5...1))
    }
}
