import Foundation
import SafeConduct
import SafeConductOAuth
import SafeConductTesting
import Testing

struct MetadataTests {
    let fake: FakeProvider

    init() throws { fake = try FakeProvider() }

    @Test(arguments: [
        ("issuer", "http://backend.example:8080"), ("issuer", "https://id.example/other"),
        ("token_endpoint", "http://backend.example:8080/token"), ("authorization_endpoint", "http://id.example/a"),
        ("jwks_uri", "http://127.0.0.1:1/keys"), ("authorization_endpoint", "file:///a"),
    ])
    func anotherIssuerOrAPlainEndpointIsNotContacted(name: String, value: String) async throws {
        fake.publishMetadata([name: value])
        let error = try await failure { try await fake.signIn() }
        for part in ["https://id.example/", value, "proxy"] { #expect(error.message.contains(part)) }
        #expect(fake.transport.requests.map(\.path) == [FakeProvider.metadataPath])
    }

    @Test func anEndpointThatIsSetOverridesTheMetadata() async throws {
        fake.publishMetadata(["token_endpoint": "http://backend.example:8080/token"])
        _ = try await fake.signIn { $0.endpoints.token = address("https://front.example/token") }
        #expect(fake.requests("/token").map(\.origin.host) == ["front.example"])
    }

    @Test func anotherIssuerIsAcceptedOnceItIsNamed() async throws {
        fake.publishMetadata(["issuer": "http://backend.example:8080"])
        _ = try await fake.signIn {
            $0.issuer = address("http://backend.example:8080")
            $0.endpoints.metadata = address("https://id.example" + FakeProvider.metadataPath)
        }
        #expect(Set(fake.transport.requests.map(\.origin.host)) == ["id.example"])
    }

    @Test(
        arguments: [
            "/t/.well-known/openid-configuration", "/.well-known/oauth-authorization-server/t",
            "/t/.well-known/oauth-authorization-server",
        ], ["https://id.example/t", "HTTPS://ID.example:443/t/"])
    func metadataIsFoundInEachPlace(path: String, issuer: String) async throws {
        fake.publishMetadata(["issuer": "https://id.example/t"], at: path)
        #expect(try await fake.signIn { $0.issuer = address(issuer) }.token().value == "at1")
    }

    @Test(arguments: [(404, APIError.Code.configuration), (503, .refused), (200, .invalidResponse)])
    func missingMetadataIsNamed(status: Int, code: APIError.Code) async throws {
        fake.on(FakeProvider.metadataPath, .text("<p>No", status: status))
        #expect(try await failure { try await fake.signIn() }.code == code)
    }

    @Test func aMissingEndpointNamesItsSetting() async throws {
        fake.publishMetadata(["device_authorization_endpoint": NSNull()])
        let error = try await failure { try await fake.client().signIn(.deviceCode { _ in }) }
        #expect(error.code == .configuration && error.message.contains("`endpoints.device`"))
    }

    @Test func aSignInWithNoProviderSaysWhatToAdd() async throws {
        let error = try await failure { try await fake.client(auth: .oauthPerServer).signIn(.approving) }
        #expect(error.code == .configuration && error.message.contains(".openID"))
    }

    @Test func whatTheMetadataDemandsIsDone() async throws {
        fake.publishMetadata([
            "require_pushed_authorization_requests": true,
            "pushed_authorization_request_endpoint": "https://id.example/push",
            "token_endpoint_auth_methods_supported": ["client_secret_post"],
        ])
        fake.on("/push", .json(#"{"request_uri":"urn:r:1","expires_in":60}"#, status: 201))
        try await fake.client { $0.clientSecret = "s3" }.signIn(
            .authorizationCode { request in
                #expect(request.url.query() == "client_id=app&request_uri=urn%3Ar%3A1")
                let state = try #require(fake.requests("/push").first?.form?["state"])
                return address("\(request.redirectURI)?code=c1&state=\(state)")
            })
        #expect(fake.sent("client_secret") == ["s3"])
    }
}
