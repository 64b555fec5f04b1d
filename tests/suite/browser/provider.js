// A real OpenID provider for the tests, with a new signing key at each start.
// Usage: node provider.js PORT CONSOLE_URL [CERTIFICATE KEY RELAY_URL]
// With a certificate it speaks TLS, and puts TLS in front of the relay too.

import { createHash, generateKeyPairSync, randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import Provider from "oidc-provider";

const [port, redirect, certificate, certificateKey, relay] = process.argv.slice(2);
const key = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" });
const ROLES = { admin: ["outbox:admin"], helper: ["outbox:read", "outbox:replay"], visitor: ["outbox:admin team"] };

/** Tokens as other providers shape them. */
function customize(_context, token, jwt) {
  const { payload } = jwt;
  if (token.clientId === "foreign") payload.iss = "urn:other";
  if (token.clientId === "prefixed") {
    jwt.header = { chain: ["a", "list"] };
    Object.assign(payload, { aud: "urn:other", scope: `api://outbox/${payload.scope}` });
  }
  if (token.clientId === "confidential") {
    const sub = createHash("sha256").update(payload.sub).digest("base64url");
    Object.assign(payload, { sub, email: `${payload.sub}@example.org`, realm_access: { roles: ROLES[payload.sub] } });
    payload.scope = "outbox:admin";
  }
}

const provider = new Provider(certificate ? `https://localhost:${port}` : `http://127.0.0.1:${port}`, {
  jwks: { keys: [{ ...key, kid: randomUUID() }] },
  cookies: { keys: [randomUUID()] },
  clients: [
    { client_id: "console", token_endpoint_auth_method: "none", redirect_uris: [redirect] },
    { client_id: "confidential", client_secret: "secret", token_endpoint_auth_method: "client_secret_post", redirect_uris: [redirect] },
    ...["script", "short-lived", "foreign", "prefixed", "posting"].map((client_id) => ({
      client_id,
      token_endpoint_auth_method: client_id === "posting" ? "client_secret_post" : "client_secret_basic",
      client_secret: "secret",
      grant_types: ["client_credentials"],
      response_types: [],
    })),
  ],
  ttl: { ClientCredentials: (_context, _token, client) => (client.clientId === "short-lived" ? 1 : 600) },
  formats: { customizers: { jwt: customize } },
  features: {
    clientCredentials: { enabled: true },
    resourceIndicators: {
      defaultResource: () => "urn:outbox",
      getResourceServerInfo: (_context, audience) => ({
        audience,
        scope: "outbox:read outbox:payloads outbox:replay outbox:admin",
        accessTokenFormat: "jwt",
      }),
    },
  },
});

// This provider takes a secret from either place. Others do not.
provider.use((context, next) => (atob(context.get("authorization").slice(6)).startsWith("posting:") ? context.throw(401) : next()));

function forward(request, response) {
  const { method, headers } = request;
  const onward = http.request(relay + request.url, { method, headers }, (answer) => answer.pipe(response.writeHead(answer.statusCode, answer.headers)));
  request.pipe(onward).on("error", () => response.destroy());
}

if (certificate) {
  const tls = { cert: readFileSync(certificate), key: readFileSync(certificateKey) };
  https.createServer(tls, forward).listen(Number(new URL(redirect).port), "127.0.0.1");
  https.createServer(tls, provider.callback()).listen(Number(port), "127.0.0.1");
} else {
  provider.listen(Number(port), "127.0.0.1");
}
