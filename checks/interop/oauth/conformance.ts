// Runs the conformance suite's authorization-server scenarios, and acts as its user.
//
// Usage: conformance.ts ISSUER CALLBACK_PORT

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";

import { followSignIn } from "../typescript/browser.ts";

const [issuer, port] = process.argv.slice(2);
const metadata = { redirect_uris: [`http://127.0.0.1:${port}/callback`], token_endpoint_auth_method: "none" };
const registration = await fetch(`${issuer}/register`, { method: "POST", body: JSON.stringify(metadata) });
const { client_id: clientId } = (await registration.json()) as { client_id: string };

const options = ["--url", issuer, "--client-id", clientId, "--port", port, "--resource", `${issuer}/mcp`];
const suite = spawn(process.execPath, ["node_modules/.bin/conformance", "authorization", ...options], {
  stdio: ["ignore", "pipe", "inherit"],
  timeout: 120_000,
});
let log = "";
for await (const line of createInterface(suite.stdout)) {
  log += `${line}\n`;
  if (line.startsWith(`${issuer}/authorize`)) await followSignIn(new URL(line));
}
for (const scenario of ["authorization-server-metadata-endpoint", "authorization-code-grant"]) {
  assert.match(log, new RegExp(`✓ ${scenario}: [1-9]\\d* passed, 0 failed`), log);
}
console.log("  ok    the conformance scenarios for metadata and the code grant");
