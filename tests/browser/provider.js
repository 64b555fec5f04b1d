// A real OpenID provider for the tests, with a new signing key at each start. Usage: node provider.js PORT REDIRECT_URI

import { generateKeyPairSync, randomUUID } from "node:crypto";
import Provider from "oidc-provider";

const [port, redirect] = process.argv.slice(2);
const key = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" });

new Provider(`http://127.0.0.1:${port}`, {
  jwks: { keys: [{ ...key, kid: randomUUID() }] },
  cookies: { keys: [randomUUID()] },
  clients: [
    { client_id: "console", token_endpoint_auth_method: "none", redirect_uris: [redirect] },
    ...["script", "short-lived", "foreign"].map((client_id) => ({
      client_id,
      client_secret: "secret",
      grant_types: ["client_credentials"],
      response_types: [],
    })),
  ],
  ttl: { ClientCredentials: (_context, _token, client) => (client.clientId === "short-lived" ? 1 : 600) },
  formats: {
    customizers: { jwt: (_context, token, { payload }) => token.clientId === "foreign" && (payload.iss = "urn:other") },
  },
  features: {
    clientCredentials: { enabled: true },
    resourceIndicators: {
      getResourceServerInfo: (_context, audience) => ({
        audience,
        scope: "outbox:read outbox:payloads outbox:replay outbox:admin",
        accessTokenFormat: "jwt",
      }),
    },
  },
}).listen(Number(port), "127.0.0.1");
