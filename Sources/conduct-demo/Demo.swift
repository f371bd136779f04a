import EmbeddedServer
import Foundation
import SafeConduct
import SafeConductOAuth

// An app declares its models and endpoints once.

struct Note: Codable, Sendable {
    let id: Int
    let text: String
}

extension Endpoint<[Note]> {
    static var notes: Self { .get("notes").cache(.oneHour).tagged("notes") }
}

extension Endpoint<Note> {
    static func note(_ id: Int) -> Self { .get("notes/\(id)") }
    static func add(_ text: String) -> Self { .post("notes", body: .form(["text": text])).invalidating("notes") }
}

@main
struct Demo {
    struct Surprise: Error { let what: String }

    static func main() async throws {
        let service = NotesService()
        let server = try HTTPServer { try await service.answer($0) }
        print("A notes service is listening at \(server.url)")

        let provider = OAuth(clientID: "notes") {
            $0.endpoints.authorization = URL(string: "authorize")
            $0.endpoints.token = URL(string: "token")
            $0.endpoints.revocation = URL(string: "revoke")
            $0.userIDField = "user"
        }
        // A real app would keep its accounts with `.persistent("com.example.notes")`.
        let client = try APIClient(baseURL: server.url, auth: .oauth(provider), storage: .memory)

        print("\n1. Sign in, and make typed calls")
        let alice = try await client.signIn(.direct(fields: ["user": "alice"]))
        let note = try await alice.send(.add("Call the plumber"))
        print("   \(alice.name) added note \(note.id): \(note.text)")

        print("\n2. Let the token expire under 100 concurrent calls")
        await service.expireAccessTokens()
        let calls = (1...100).map { number in Task { try await alice.send(.note(1).query(["call": number])) } }
        for call in calls { _ = try await call.value }
        let refreshes = await service.refreshCount
        print("   \(calls.count) calls succeeded, and the server counted \(refreshes) refresh")
        guard refreshes == 1 else { throw Surprise(what: "one refresh should have served them all") }

        print("\n3. Add a second account: each has its own token and cache")
        let bob = try await client.signIn(.direct(fields: ["user": "bob"]))
        for account in [alice, bob, alice] { try await showNotes(of: account) }

        print("\n4. Sign one out")
        let revocation = try await bob.signOut()
        print(
            "   \(bob.name)'s token was \(revocation.isRevoked ? "revoked" : "erased"); still signed in: \(try client.accounts.map(\.name))"
        )

        print("\n5. Stop the server, and read offline")
        server.stop()
        try await showNotes(of: alice, cache: .offline)
    }

    static func showNotes(of account: Account, cache: CachePolicy? = nil) async throws {
        let reply = try await account.response(for: .notes, cache: cache)
        print("   \(account.name): \(reply.value.map(\.text)), from the \(reply.source)")
    }
}
