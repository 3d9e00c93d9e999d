// A provider on 127.0.0.1:$PORT with the one client `proxy`, whose user `ada` approves everything.
// $PROVIDER is `openid` for `oidc-provider` with registration off, and otherwise it is shaped like GitHub.

import { generateKeyPairSync, randomUUID } from "node:crypto";
import { createServer, type RequestListener } from "node:http";
import { text } from "node:stream/consumers";

import Provider from "oidc-provider";

const origin = `http://127.0.0.1:${process.env.PORT}`;

function createOpenIdProvider(): RequestListener {
  const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  const client = { client_id: "proxy", client_secret: "secret", redirect_uris: [process.env.REDIRECT_URI ?? ""] };
  const provider = new Provider(origin, {
    clients: [{ ...client, grant_types: ["authorization_code", "refresh_token"] }],
    cookies: { keys: [randomUUID()] },
    jwks: { keys: [privateKey.export({ format: "jwk" })] },
    findAccount: (_, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
    features: { devInteractions: { enabled: false }, registration: { enabled: false } },
    rotateRefreshToken: true,
    // The proxy refreshes a token that expires within a minute, so each call refreshes this one.
    ttl: { AccessToken: 50, Grant: 600, IdToken: 600, Interaction: 600, RefreshToken: 600, Session: 600 },
  });
  const serve = provider.callback();
  return async (request, response) => {
    if (!request.url?.startsWith("/interaction/")) return serve(request, response);
    const { params } = await provider.interactionDetails(request, response);
    const grant = new provider.Grant({ accountId: "ada", clientId: "proxy" });
    grant.addOIDCScope(String(params.scope));
    const result = { login: { accountId: "ada" }, consent: { grantId: await grant.save() } };
    await provider.interactionFinished(request, response, result);
  };
}

const serveGitHub: RequestListener = async (request, response) => {
  const { pathname, searchParams } = new URL(request.url ?? "", origin);
  const sendJson = (status: number, body: object): void =>
    void response.writeHead(status, { "content-type": "application/json; charset=utf-8" }).end(JSON.stringify(body));
  if (pathname === "/login/oauth/authorize") {
    const location = `${searchParams.get("redirect_uri")}?code=code&state=${searchParams.get("state")}`;
    response.writeHead(302, { location }).end();
  } else if (pathname === "/login/oauth/access_token") {
    const isValid = new URLSearchParams(await text(request)).get("client_secret") === "secret";
    sendJson(200, isValid ? { access_token: "gho_token", token_type: "bearer", scope: "" } : { error: "incorrect_client_credentials" });
  } else if (request.headers.authorization === "Bearer gho_token" && request.headers["user-agent"]) {
    sendJson(200, { id: 7, login: "ada" });
  } else {
    sendJson(401, { message: "Bad credentials" });
  }
};

const listener = process.env.PROVIDER === "openid" ? createOpenIdProvider() : serveGitHub;
createServer(listener).listen(Number(process.env.PORT), "127.0.0.1");
