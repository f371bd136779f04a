import Foundation
import SafeConduct
import SafeConductOAuth
import SafeConductTesting
import TestSupport
import Testing

struct IDTokenTests {
    let fake: FakeProvider

    init() throws { fake = try FakeProvider() }

    private func alice(_ changes: [String: String] = [:]) -> SignInMethod {
        fake.approving { try fake.idToken(changes.merging(["nonce": $0]) { own, _ in own }) }
    }

    private func expectRefusal(of method: SignInMethod, saying reason: String) async throws {
        let client = try fake.client()
        let error = try await failure { try await client.signIn(method) }
        #expect(error.code == .signInFailed && error.message.contains(reason), "\(error)")
        #expect(try client.accounts.isEmpty)
    }

    @Test(arguments: [
        ([:], "alice"), (["preferred_username": "", "name": "Al", "email": "a@b"], "Al"),
        (["preferred_username": "", "email": "a@b"], "a@b"), (["preferred_username": ""], "u1"),
    ])
    func aGoodTokenNamesTheAccount(claims: [String: String], name: String) async throws {
        let account = try await fake.client().signIn(alice(claims))
        #expect(account.identity == Identity(id: "u1", name: name, issuer: "https://id.example"))
    }

    @Test(arguments: [
        ("iss", "https://evil.example", "issuer"), ("iss", "https://id.example/", "issuer"),
        ("aud", "other", "audience"),
        ("azp", "other", "audience"), ("nonce", "old", "nonce"), ("sub", "", "no user"), ("exp", "1000", "expired"),
        ("exp", "never", "no expiry"), ("nbf", "1900000000", "not valid"), ("exp", "-1e308", "expired"),
    ])
    func aWrongClaimSignsNobodyIn(name: String, value: String, reason: String) async throws {
        try await expectRefusal(of: alice([name: value]), saying: reason)
    }

    @Test(
        arguments: [(["app"], nil, true), (["app", "api"], "app", true), (["app", "api"], nil, false)]
            as [([String], String?, Bool)])
    func aTokenForSeveralAudiencesMustNameThisClientAsItsHolder(audiences: [String], party: String?, isGood: Bool)
        async throws
    {
        let method = fake.approving { nonce in
            var claims: [String: Any] = ["nonce": nonce, "aud": audiences]
            claims["azp"] = party
            return try fake.idToken(claims)
        }
        guard isGood else { return try await expectRefusal(of: method, saying: "audience") }
        #expect(try await fake.client().signIn(method).name == "alice")
    }

    enum Forgery: CaseIterable { case wrongKey, ownKeyInHeader, changedClaims, noSignature, none, hmac, junk, critical }

    @Test(arguments: Forgery.allCases) func aForgerySignsNobodyIn(forgery: Forgery) async throws {
        let other = try #require(SigningKey())
        let method = fake.approving { nonce in
            let good = try fake.idToken(["nonce": nonce]).split(separator: ".").map(String.init)
            switch forgery {
            case .wrongKey: return try fake.idToken(["nonce": nonce], key: other)
            case .ownKeyInHeader:
                return try fake.idToken(["nonce": nonce], header: ["jwk": FakeProvider.publicKey(other)], key: other)
            case .changedClaims:
                return fake.unsignedIDToken(["nonce": nonce, "sub": "u2"], header: [:]).replacing(
                    #/^[^.]*/#, with: good[0], maxReplacements: 1) + "." + good[2]
            case .noSignature: return "\(good[0]).\(good[1])."
            case .none: return fake.unsignedIDToken(["nonce": nonce], header: ["alg": "none"]) + "."
            case .hmac:
                fake.publish(keys: [["kty": "oct", "k": Data("shared".utf8).base64URL]])
                let text = fake.unsignedIDToken(["nonce": nonce], header: ["alg": "HS256"])
                return text + "."
                    + (try await openssl(["dgst", "-sha256", "-binary", "-hmac", "shared"], text)).base64URL
            case .junk: return "a.b"
            case .critical: return try fake.idToken(["nonce": nonce], header: ["crit": ["x"]])
            }
        }
        let reasons: [Forgery: String] = [.none: "RS256", .hmac: "RS256", .junk: "JWT", .critical: "extension"]
        try await expectRefusal(of: method, saying: reasons[forgery] ?? "provider's keys")
    }

    @Test(arguments: [
        ("RS256", "pkcs1", 2048, true), ("PS256", "pss", 2048, true), ("RS256", "pss", 2048, false),
        ("PS256", "pkcs1", 2048, false), ("RS256", "pkcs1", 1024, false),
    ])
    func rsaSignaturesAreCheckedByTheirOwnPadding(algorithm: String, padding: String, bits: Int, isGood: Bool)
        async throws
    {
        let folder = try TemporaryFolder()
        let key = folder.file("key.pem").path
        _ = try await openssl(["genrsa", "-out", key, String(bits)])
        let hex = Array(try await openssl(["rsa", "-in", key, "-noout", "-modulus"]).dropFirst(8).dropLast())
        let modulus = stride(from: 0, to: hex.count, by: 2).compactMap {
            UInt8(String(decoding: hex[$0...$0 + 1], as: UTF8.self), radix: 16)
        }
        fake.publish(keys: [
            FakeProvider.publicKey(fake.key), ["kty": "RSA", "n": Data(modulus).base64URL, "e": "AQAB"],
        ])
        let options =
            ["-sigopt", "rsa_padding_mode:" + padding] + (padding == "pss" ? ["-sigopt", "rsa_pss_saltlen:32"] : [])
        let method = fake.approving { nonce in
            let text = fake.unsignedIDToken(["nonce": nonce], header: ["alg": algorithm])
            return text + "." + (try await openssl(["dgst", "-sha256", "-sign", key] + options, text)).base64URL
        }
        guard isGood else { return try await expectRefusal(of: method, saying: "provider's keys") }
        #expect(try await fake.client().signIn(method).name == "alice")
        withExtendedLifetime(folder) {}
    }

    /// One in 128 has a number with a leading zero, which must be padded or trimmed.
    @Test func everyKeyVerifiesItsOwnSignatureAndNoOther() throws {
        for _ in 0..<400 {
            let key = try #require(SigningKey())
            let (signature, verifier) = (
                try #require(key.signature(of: Data([1]))), VerifyingKey.es256(x: key.x, y: key.y)
            )
            #expect(verifier.verifies(signature, of: Data([1])) && !verifier.verifies(signature, of: Data([2])))
        }
        #expect(!VerifyingKey.es256(x: fake.key.x, y: fake.key.y).verifies(Data(count: 64), of: Data([1])))
        #expect(!VerifyingKey.es256(x: Data(count: 32), y: Data(count: 32)).verifies(Data(count: 64), of: Data([1])))
    }

    @Test(arguments: [25.0, -25.0]) func aWrongClockIsNamedAndCanBeAllowedFor(minutes: Double) async throws {
        let issued = fake.clock.now.timeIntervalSince1970
        fake.clock.now += minutes * 60
        let method = alice(["iat": "\(issued)", "exp": "\(issued + 900)"])
        try await expectRefusal(of: method, saying: "this device's clock")
        let account = try await fake.client { $0.clockSkew = .seconds(1800) }.signIn(method)
        #expect(try await account.token().expiresAt == fake.clock.now + 600)
    }

    @Test func keysAreKeptAndFetchedAgainForAnUnknownOne() async throws {
        let (client, next) = (try fake.client(), try #require(SigningKey()))
        for _ in 0..<2 { try await client.signIn(alice()) }
        #expect(fake.requests("/keys").count == 1)
        fake.publish(keys: [FakeProvider.publicKey(next, id: "k2")])
        try await client.signIn(fake.approving { try fake.idToken(["nonce": $0], header: ["kid": "k2"], key: next) })
        #expect(fake.requests("/keys").count == 2)
    }

    @Test(arguments: [true, false]) func aRefreshChangesTheClaimsOnlyByAGoodSignature(isGood: Bool) async throws {
        _ = try await fake.client().signIn(alice(["groups": "old"]))
        let newer = try fake.idToken(["groups": ["a", "b"]], key: isGood ? nil : SigningKey())
        fake.on("/token", .token("at2", #""id_token":"\#(newer)""#))
        fake.expire()
        let account = try #require(try fake.client().activeAccount)
        try await account.callAPI()
        #expect(fake.requests("/keys").count == 1)
        #expect(try await account.idTokenClaims()?.values("groups") == (isGood ? ["a", "b"] : ["old"]))
    }

    @Test func aRefreshForAnotherUserEndsTheSignIn() async throws {
        let account = try await fake.client().signIn(alice())
        fake.on("/token", .token("at2", #""id_token":"\#(try fake.idToken(["sub": "u2"]))""#))
        fake.expire()
        #expect(try await failure(of: account.callAPI).code == .signInNeeded)
    }

    @Test func userInfoRenewsARejectedTokenAndMustBeOfTheSameUser() async throws {
        fake.publishMetadata(["userinfo_endpoint": "https://id.example/user"])
        let account = try await fake.client().signIn(alice())
        fake.on("/token", .token("at2"))
        fake.on("/user", HTTPResponse(status: 401), .json(#"{"sub":"u1","admin":true}"#), .json(#"{"sub":"u2"}"#))
        #expect(try await account.userInfo()?["admin"] == "true")
        #expect(fake.requests("/user").map { $0.headers["Authorization"] } == ["Bearer at1", "Bearer at2"])
        #expect(try await failure(of: account.userInfo).code == .invalidResponse)
    }

    @Test func userInfoThatNamesNobodyIsNotUsed() async throws {
        fake.publishMetadata(["userinfo_endpoint": "https://id.example/user"])
        fake.on("/user", .json(#"{"admin":true}"#))
        let account = try await fake.client().signIn(alice())
        #expect(try await failure(of: account.userInfo).code == .invalidResponse)
    }

    @Test(arguments: [(false, "Authorization", "Bearer at1"), (true, "X-Token", "at1")])
    func onlyAUserInfoOfTheAppsChoosingTakesTheAPIsPlacement(isSet: Bool, header: String, value: String) async throws {
        fake.publishMetadata(["userinfo_endpoint": "https://id.example/user"])
        fake.on("/user", .json(#"{"sub":"u1"}"#))
        try await fake.signIn {
            ($0.placement, $0.endpoints.userInfo) = (
                .header("X-Token"), isSet ? address("https://id.example/user") : nil
            )
        }.callAPI()
        #expect(fake.requests("/user").map { $0.headers[header] } == [value])
        #expect(fake.requests("/me").map { $0.headers["X-Token"] } == ["at1"])
    }

    @Test(arguments: [(403, true), (200, true), (503, false)])
    func onlyAPassingFaultOfUserInfoFailsASignInWithNoIDToken(status: Int, signsIn: Bool) async throws {
        fake.publishMetadata(["userinfo_endpoint": "https://id.example/user"])
        fake.on("/user", .text("a.b.c", type: "application/jwt", status: status))
        #expect((try? await fake.signIn().name) == (signsIn ? "default" : nil))
    }

    @Test func anImplicitIDTokenMustBelongToItsAccessToken() async throws {
        let method = SignInMethod.implicit { request in
            let idToken = try fake.idToken(["nonce": request.url.parameters["nonce"] ?? "", "at_hash": "other"])
            return request.answer("#access_token=at1&id_token=\(idToken)")
        }
        try await expectRefusal(of: method, saying: "another access token")
    }

    @Test func anImplicitCallbackCannotLeaveItsIDTokenOut() async throws {
        try await expectRefusal(of: .implicit { $0.answer("#access_token=at1") }, saying: "no ID token")
    }
}

private func openssl(_ arguments: [String], _ input: String = "") async throws -> Data {
    try await Subprocess.run("/usr/bin/env", ["openssl"] + arguments, input: Data(input.utf8)).checked().outputData
}
