// The official clients 1.x and 2.x sign in through the OAuth proxy, refresh and call. The last sign-in
// goes through the consent page in Chromium.
//
// Usage: clients.ts SERVER_URL SCREENSHOT_PATH CHROMIUM [FLAG..]

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";

import * as current from "@modelcontextprotocol/client";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { chromium } from "playwright-core";

import { followSignIn } from "../typescript/browser.ts";

const [serverUrl, screenshotPath, executablePath, ...args] = process.argv.slice(2);
const callbackServer = createServer((_, response) => response.end("Signed in"));
await once(callbackServer.listen(0, "127.0.0.1").unref(), "listening");
const redirectUrl = `http://127.0.0.1:${(callbackServer.address() as AddressInfo).port}/callback`;

type SignIn = (url: URL) => Promise<URL>;
type Tokens = { access_token: string; token_type: string; refresh_token?: string };

class MemoryAuthProvider {
  readonly redirectUrl = redirectUrl;
  readonly clientMetadata = { client_name: "Editor <b>2</b>", redirect_uris: [redirectUrl], token_endpoint_auth_method: "none" };
  authorizationUrl?: URL;
  savedTokens?: Tokens;
  #client?: { client_id: string };
  #verifier = "";
  clientInformation = (): { client_id: string } | undefined => this.#client;
  saveClientInformation = (client: { client_id: string }): void => void (this.#client = client);
  tokens = (): Tokens | undefined => this.savedTokens;
  saveTokens = (tokens: Tokens): void => void (this.savedTokens = tokens);
  codeVerifier = (): string => this.#verifier;
  saveCodeVerifier = (verifier: string): void => void (this.#verifier = verifier);
  redirectToAuthorization = (url: URL): void => void (this.authorizationUrl = url);
}

interface Session {
  connect(): Promise<void>;
  finishAuth(result: URLSearchParams): Promise<void>;
  client: { callTool(params: { name: string }): Promise<unknown>; close(): Promise<void> };
}

function createPreviousSession(authProvider: MemoryAuthProvider): Session {
  const transport = new StreamableHTTPClientTransport(new URL(serverUrl), { authProvider });
  const client = new Client({ name: "editor", version: "1.0.0" });
  return { client, connect: () => client.connect(transport), finishAuth: (result) => transport.finishAuth(result.get("code") ?? "") };
}

function createCurrentSession(authProvider: MemoryAuthProvider): Session {
  const transport = new current.StreamableHTTPClientTransport(new URL(serverUrl), { authProvider });
  const client = new current.Client({ name: "editor", version: "1.0.0" }, { versionNegotiation: { mode: "auto" } });
  return { client, connect: () => client.connect(transport), finishAuth: (result) => transport.finishAuth(result) };
}

async function signInWithChromium(url: URL): Promise<URL> {
  const browser = await chromium.launch({ executablePath, args });
  try {
    const page = await browser.newPage({ viewport: { width: 800, height: 620 } });
    page.setDefaultTimeout(120_000);
    await page.goto(url.href);
    assert.match((await page.getByRole("heading").textContent()) ?? "", /Allow Editor <b>2<\/b> to use Example Notes/);
    await page.screenshot({ path: screenshotPath });
    await page.getByRole("button", { name: "Allow" }).click();
    await page.waitForURL((location) => location.href.startsWith(redirectUrl));
    return new URL(page.url());
  } finally {
    await browser.close();
  }
}

async function check(name: string, createSession: (auth: MemoryAuthProvider) => Session, signIn: SignIn): Promise<void> {
  const auth = new MemoryAuthProvider();
  const first = createSession(auth);
  await assert.rejects(first.connect());
  assert.ok(auth.authorizationUrl);
  await first.finishAuth((await signIn(auth.authorizationUrl)).searchParams);

  const { client, connect } = createSession(auth);
  await connect();
  assert.match(JSON.stringify(await client.callTool({ name: "whoami" })), /"text":"ada"/);
  const tokens = auth.tokens();
  assert.ok(tokens);
  auth.saveTokens({ ...tokens, access_token: "expired" });
  assert.match(JSON.stringify(await client.callTool({ name: "whoami" })), /"text":"ada"/);
  assert.notEqual(auth.tokens()?.refresh_token, tokens.refresh_token);
  await client.close();
  console.log(`  ok    ${name}`);
}

await check("TypeScript 1.x", createPreviousSession, (url) => followSignIn(url, redirectUrl));
await check("TypeScript 2.x, in Chromium", createCurrentSession, signInWithChromium);
