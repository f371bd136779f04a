#if os(iOS) || os(macOS)
import AuthenticationServices
import Foundation
import SafeConduct
import SafeConductOAuth

#if os(iOS)
import UIKit
#else
import AppKit
#endif

/// Shows a sign-in in the system's browser sheet, `ASWebAuthenticationSession`. The redirect URI needs a scheme of the
/// app's own.
@MainActor
public final class WebSessionPresenter {
    private let anchor: AnchorProvider
    private let isEphemeral: Bool

    /// Creates a presenter.
    ///
    /// - Parameters:
    ///   - window: The window to present from, in place of the key window.
    ///   - isEphemeral: Whether the browser's cookies are never used. They never are while an account is added beside
    ///     others, or the page would answer for the user who is already there.
    public init(window: ASPresentationAnchor? = nil, isEphemeral: Bool = false) {
        anchor = AnchorProvider(window: window)
        self.isEphemeral = isEphemeral
    }

    /// Shows the request and returns its callback. It throws `CancellationError` if the user closes the sheet.
    public func present(_ request: AuthorizationRequest) async throws -> URL {
        try await open(
            request.url, until: request.redirectURI.scheme ?? "", ephemeral: isEphemeral || request.isAddingAccount)
    }

    func open(_ url: URL, until scheme: String, ephemeral: Bool) async throws -> URL {
        guard !["", "http", "https"].contains(scheme.lowercased()) else {
            throw APIError(
                .configuration, "The browser sheet needs a redirect URI such as com.example.notes:/callback.")
        }
        try Task.checkCancellation()
        let arrival = Promise<URL>()
        // macOS calls back on another queue, where a closure that inherited the main actor would trap.
        let session = ASWebAuthenticationSession(url: url, callbackURLScheme: scheme) { @Sendable callback, error in
            if let callback {
                arrival.resolve(.success(callback))
            } else if (error as? ASWebAuthenticationSessionError)?.code == .canceledLogin {
                arrival.resolve(.failure(CancellationError()))
            } else {
                arrival.resolve(.failure(APIError.sheetNotShown(cause: error)))
            }
        }
        session.presentationContextProvider = anchor
        session.prefersEphemeralWebBrowserSession = ephemeral
        guard session.start() else { throw APIError.sheetNotShown(cause: nil) }
        defer { session.cancel() }
        return try await arrival.value
    }
}

@MainActor
private final class AnchorProvider: NSObject, ASWebAuthenticationPresentationContextProviding {
    private weak var window: ASPresentationAnchor?

    init(window: ASPresentationAnchor?) {
        self.window = window
        super.init()
    }

    func presentationAnchor(for session: ASWebAuthenticationSession) -> ASPresentationAnchor {
        if let window { return window }
        // The system may refuse a window that is in no foreground scene, as a new one is.
        #if os(iOS)
        let scenes = UIApplication.shared.connectedScenes.filter { $0.activationState == .foregroundActive }
        let front = scenes.compactMap { ($0 as? UIWindowScene)?.keyWindow }.first
        #else
        let front = NSApplication.shared.keyWindow
        #endif
        return front ?? ASPresentationAnchor()
    }
}

extension APIError {
    fileprivate static func sheetNotShown(cause: (any Error)?) -> APIError {
        APIError(.signInFailed, "The browser sheet could not be shown. Try again with the app in front.", cause: cause)
    }
}
#endif
