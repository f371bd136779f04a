import CommandSupport
import Foundation
import SafeConduct

extension Command {
    static let accounts = action(
        "accounts", summary: "List who is signed in", operands: [.anyService], options: [.json],
        examples: ["conduct accounts", "conduct accounts notes --json"]
    ) { arguments in
        struct Row: Encodable {
            let service: String, account: String, active: Bool, id: String, needsSignIn: Bool, server: URL
        }
        let rows = try ServiceList.read().services(named: arguments.operands.first).flatMap { service in
            let client = try OpenService(service).client()
            let active = try client.activeAccount
            return try client.accounts.map {
                Row(
                    service: service.name, account: $0.name, active: $0 == active, id: $0.id,
                    needsSignIn: $0.needsSignIn, server: $0.server.baseURL)
            }
        }
        if arguments.has(.json) { return try Terminal.print(json: rows) }
        if rows.isEmpty { Terminal.notice("Nobody is signed in.") }
        try Terminal.print(
            table: [["SERVICE", "ACCOUNT", "STATE"]]
                + rows.map { row in
                    let states = (row.active ? ["active"] : []) + (row.needsSignIn ? ["needs sign-in"] : [])
                    return [row.service, row.account, states.isEmpty ? "signed in" : states.joined(separator: ", ")]
                })
    }

    static let use = action(
        "use", summary: "Make an account the active one", operands: [.service, .account],
        examples: ["conduct use notes work"]
    ) { arguments in
        try OpenService(named: arguments.operands[0]).client().account(named: arguments.operands[1]).activate()
    }

    private static let everyAccount = Option("all", help: "Every account of the service")

    static let logout = action(
        "logout", summary: "Sign out, and revoke the token",
        details: "The account's tokens, cookies and cache are erased even if the server cannot be told.",
        operands: [.service], options: [.account, everyAccount],
        examples: ["conduct logout notes", "conduct logout notes --all"]
    ) { arguments in
        try arguments.allowOne(of: .account, everyAccount)
        let client = try OpenService(named: arguments.operands[0]).client()
        var leaving = try client.accounts
        if leaving.isEmpty, !arguments.has(.account) { return Terminal.notice("Nobody is signed in.") }
        if !arguments.has(everyAccount) {
            guard let account = try arguments[.account].map(client.account(named:)) ?? client.activeAccount else {
                throw UsageError("no account is active: name one with --account, or pass --all")
            }
            leaving = [account]
        }
        for account in leaving { try await account.signOutAndSaySo() }
    }

    static let token = action(
        "token", summary: "Print a live access token", operands: [.service], options: [.account],
        examples: [#"export SECRET_TOKEN="$(conduct token notes)""#]
    ) { arguments in
        let open = try OpenService(named: arguments.operands[0])
        try await Terminal.print(open.client().caller(for: arguments).token().value)
    }
}

extension Account {
    func signOutAndSaySo() async throws {
        let name = name
        let revocation = try await signOut()
        let outcome =
            if let error = revocation.error {
                "The token was erased, but not revoked, so it lives until it expires. \((error as? APIError)?.message ?? "")"
            } else if revocation.isRevoked { "The token was revoked." } else {
                "The token was erased; the service has no way to revoke it."
            }
        Terminal.notice("Signed \(name) out. \(outcome)")
    }
}
