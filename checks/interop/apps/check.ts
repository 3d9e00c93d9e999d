// Shows the chart of `examples/app` in Chromium, inside the official `AppBridge`, and uses it.
//
// Usage: check.ts SERVER_URL CHROMIUM [FLAG..]

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";

import { Client, StreamableHTTPClientTransport, type Tool } from "@modelcontextprotocol/client";
import * as apps from "@modelcontextprotocol/ext-apps/app-bridge";
import { buildSync } from "esbuild";
import { chromium, type Frame, type Page } from "playwright-core";

/** The view's global, as far as this check needs its type. */
declare const app: Record<
  "call" | "log" | "onInput" | "onPartialInput" | "onResult" | "onTeardown" | "openLink" | "requestDisplayMode" | "sendMessage" | "updateModelContext",
  (...args: unknown[]) => Promise<unknown>
> & { readResource(uri: string): Promise<{ uri: string }[]> };

const [url, executablePath, ...args] = process.argv.slice(2);
const TITLE = `</script><img src=x onerror="document.title='run'"> & <!-- größe`;
/** The specification's policy for a view that declares no domain. */
const POLICY =
  "default-src 'none'; script-src 'self' 'unsafe-inline'; style-src 'self' 'unsafe-inline'; " +
  "img-src 'self' data:; media-src 'self' data:; connect-src 'none'";

/** Serves a page that runs `script`, on an origin of its own. */
async function site(script: string, headers: Record<string, string>): Promise<string> {
  const entryPoints = [`${import.meta.dirname}/${script}`];
  const [bundle] = buildSync({ entryPoints, bundle: true, format: "esm", write: false }).outputFiles;
  const server = createServer((request, response) => {
    const isScript = request.url === "/page.js";
    response.writeHead(200, { ...headers, "content-type": isScript ? "text/javascript" : "text/html" });
    response.end(isScript ? bundle.text : `<!doctype html><script type="module" src="/page.js"></script>`);
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}/`;
}

async function connect(mode: "auto" | "legacy", showsViews: boolean): Promise<Client> {
  const extensions = { "io.modelcontextprotocol/ui": { mimeTypes: [apps.RESOURCE_MIME_TYPE] } };
  const capabilities = showsViews ? { extensions } : {};
  const client = new Client({ name: "host", version: "1.0.0" }, { capabilities, versionNegotiation: { mode } });
  await client.connect(new StreamableHTTPClientTransport(new URL(url)));
  return client;
}

async function plainHost(client: Client): Promise<void> {
  assert.deepEqual((await client.listTools()).tools.map((tool) => tool.name), ["sales"]);
  const result = await client.callTool({ name: "sales", arguments: { title: "Q1" } });
  assert.match(JSON.stringify(result.content), /North.*600/);
}

/** Reads the view of `tool`, whose metadata must fit the official schemas. */
async function readView(client: Client, tool: Tool): Promise<string> {
  assert.deepEqual(apps.McpUiToolMetaSchema.parse(tool._meta?.ui), tool._meta?.ui);
  const [contents] = (await client.readResource({ uri: apps.getToolUiResourceUri(tool) ?? "" })).contents;
  assert.equal(contents.mimeType, apps.RESOURCE_MIME_TYPE);
  assert.deepEqual(apps.McpUiResourceMetaSchema.parse(contents._meta?.ui), {
    prefersBorder: true,
    availableDisplayModes: ["inline", "fullscreen"],
  });
  assert.ok("text" in contents);
  return contents.text;
}

/** Opens the view of `sales`. `asked` gets what the view asks of the host itself. */
async function open(page: Page, client: Client, asked: unknown[]): Promise<Frame> {
  const { tools } = await client.listTools();
  await page.exposeFunction("relay", (kind: string, params: { name: string; uri: string; url: string }) => {
    if (kind === "read") return client.readResource(params);
    if (kind === "call") {
      const tool = tools.find(({ name }) => name === params.name);
      assert.ok(tool && !apps.isToolVisibilityModelOnly(tool), "not for views");
      return client.callTool(params);
    }
    asked.push({ [kind]: params });
    return kind === "mode" ? params : { isError: params.url?.startsWith("http:") };
  });
  await page.goto(host);
  const [sales, ...others] = tools.filter((tool) => !apps.isToolVisibilityAppOnly(tool));
  assert.deepEqual([sales.name, others], ["sales", []]);
  const html = await readView(client, sales);
  await page.evaluate((json) => show(...(JSON.parse(json) as Parameters<typeof show>)), JSON.stringify([sandbox, sales, html]));
  return page.mainFrame().childFrames()[0].childFrames()[0];
}

async function clickTheChart(page: Page, view: Frame, client: Client): Promise<void> {
  const call = { name: "sales", arguments: { title: TITLE } };
  await page.evaluate((input) => bridge.sendToolInput(input), { arguments: call.arguments });
  await page.evaluate((json) => bridge.sendToolResult(JSON.parse(json)), JSON.stringify(await client.callTool(call)));
  await view.getByRole("button", { name: "North: 600" }).click();
  await view.locator("li").first().waitFor();
  assert.deepEqual(await view.locator("li").allTextContents(), ["Fjord & Fell: 420", "<b>Bold</b> Type: 180"]);
  assert.equal(await view.locator("h1").textContent(), TITLE);
  assert.deepEqual([await view.locator("img, b").count(), await view.title()], [0, "Sales"]);
}

async function useTheRest(page: Page, view: Frame, asked: unknown[]): Promise<void> {
  const late = await view.evaluate(() => {
    const wrong = new Promise((resolve) => app.onResult("orders", () => resolve("the result of another tool")));
    return Promise.race([wrong, new Promise((resolve) => app.onInput("sales", resolve))]);
  });
  assert.deepEqual(late, { title: TITLE });
  await assert.rejects(view.evaluate(() => app.call("orders", { region: "East" })), /no region "East"/);
  await assert.rejects(view.evaluate(() => app.call("sales", { title: "" })), /not for views/);
  assert.equal(await view.evaluate(async () => (await app.readResource("ui://sales/chart"))[0].uri), "ui://sales/chart");
  await assert.rejects(view.evaluate(() => app.openLink("http://example.com/")), /declined/);
  const modes = await view.evaluate(async () => {
    await app.sendMessage("Why North?");
    await app.updateModelContext("North is open.", { region: "North" });
    app.onTeardown(() => app.log("info", "bye"));
    return [await app.requestDisplayMode("pip"), await app.requestDisplayMode("fullscreen")];
  });
  assert.deepEqual(modes, ["inline", "fullscreen"]);

  const styles = { variables: { "--color-text-primary": "rgb(1, 2, 3)" } as apps.McpUiStyles };
  await page.evaluate((styles) => bridge.sendHostContextChange({ theme: "dark", styles }), styles);
  await view.waitForFunction(() => getComputedStyle(document.body).color === "rgb(1, 2, 3)");
  assert.equal(await view.locator("html").getAttribute("data-theme"), "dark");
  await page.evaluate(() => bridge.sendToolCancelled({ reason: "The user stopped it." }));
  await view.getByText("The user stopped it.").waitFor();
  await view.waitForFunction(() => innerHeight === Math.ceil(document.documentElement.getBoundingClientRect().height));

  await page.evaluate(() => bridge.teardownResource({}));
  assert.deepEqual(asked, [
    { link: { url: "http://example.com/" } },
    { message: { role: "user", content: [{ type: "text", text: "Why North?" }] } },
    { context: { content: [{ type: "text", text: "North is open." }], structuredContent: { region: "North" } } },
    { mode: { mode: "fullscreen" } },
    { log: { level: "info", data: "bye" } },
  ]);
}

const host = await site("host.ts", {});
const sandbox = await site("sandbox.ts", { "content-security-policy": POLICY });
const browser = await chromium.launch({ executablePath, args });
try {
  for (const mode of ["auto", "legacy"] as const) {
    const [plain, client, page] = await Promise.all([connect(mode, false), connect(mode, true), browser.newPage()]);
    const [asked, faults]: unknown[][] = [[], []];
    page.setDefaultTimeout(120_000);
    page.on("pageerror", (fault) => faults.push(fault));
    await plainHost(plain);
    const view = await open(page, client, asked);
    await clickTheChart(page, view, client);
    await useTheRest(page, view, asked);
    assert.deepEqual(faults, []);
    await Promise.all([plain.close(), client.close(), page.close()]);
    console.log(`  ok    ${mode === "auto" ? "2026-07-28" : "2025-11-25"}: the chart calls its tool, and text stays text`);
  }
} finally {
  await browser.close();
}
