// A view's side of MCP Apps 2026-01-26: JSON-RPC with the host, over `postMessage`.
//
// This file is pasted into a script element, so it has no import, and no `<` before a `/` or a `!`.

/** @import { McpApp } from "./app.d.ts" */

/**
 * Connects to the host, defines the global `app`, and runs the view's script.
 *
 * @param {{ name: string, version: string, displayModes: string[], script: string }} settings
 */
export function start({ name, version, displayModes, script }) {
  /** @type {Map<unknown, { resolve: (result: any) => void, reject: (error: Error) => void }>} */
  const pending = new Map();
  let lastId = 0;
  /** @type {McpApp.Context} */
  let context = {};
  /** @type {(() => unknown)[]} */
  const teardowns = [];
  const [input, partialInput, result, failure, contexts] =
    [createTopic(), createTopic(), createTopic(), createTopic(), createTopic()];
  const fonts = document.head.appendChild(document.createElement("style"));

  // The host's origin is not known to a sandboxed page.
  const send = (/** @type {object} */ message) => parent.postMessage({ jsonrpc: "2.0", ...message }, "*");

  /** @type {(method: string, params: object) => Promise<any>} */
  const sendRequest = (method, params) =>
    new Promise((resolve, reject) => {
      send({ id: ++lastId, method, params });
      pending.set(lastId, { resolve, reject });
    });

  /** @param {McpApp.Context} change */
  function changeContext(change) {
    context = { ...context, ...change };
    applyStyle(context, fonts);
    contexts.publish(context);
  }

  /** @type {{ [method: string]: (params: any) => unknown }} */
  const handlers = {
    ping: () => {},
    "ui/notifications/host-context-changed": changeContext,
    "ui/notifications/tool-input": (params) => {
      partialInput.clearLastValue();
      input.publish(params.arguments ?? {});
    },
    "ui/notifications/tool-input-partial": (params) => partialInput.publish(params.arguments ?? {}),
    "ui/notifications/tool-result": (params) =>
      params.isError ? failure.publish(getFailureReason(params)) : result.publish(toOutput(params)),
    "ui/notifications/tool-cancelled": (params) => failure.publish(params.reason ?? "the call was cancelled"),
    "ui/resource-teardown": () => Promise.all(teardowns.map(async (listener) => listener())),
  };

  addEventListener("message", async ({ source, data }) => {
    if (source !== parent || data?.jsonrpc !== "2.0") return;
    const { id, method, params, error } = data;
    if (method === undefined) {
      if (error) pending.get(id)?.reject(new Error(error.message, { cause: error }));
      else pending.get(id)?.resolve(data.result);
      pending.delete(id);
      return;
    }
    const handler = Object.hasOwn(handlers, method) ? handlers[method] : undefined;
    if (id === undefined) return void handler?.(params ?? {});
    if (!handler) return send({ id, error: { code: -32601, message: `the view has no method ${method}` } });
    try {
      await handler(params ?? {});
      send({ id, result: {} });
    } catch (cause) {
      send({ id, error: { code: -32000, message: String(cause) } });
    }
  });

  const initialization = sendRequest("ui/initialize", {
    protocolVersion: "2026-01-26",
    appInfo: { name, version },
    appCapabilities: { availableDisplayModes: displayModes },
  }).then(({ hostContext }) => {
    send({ method: "ui/notifications/initialized", params: {} });
    changeContext(hostContext ?? {});
    watchSize((params) => send({ method: "ui/notifications/size-changed", params }));
  });

  /** @type {typeof sendRequest} */
  const request = (method, params) => initialization.then(() => sendRequest(method, params));

  /** @type {(method: string, params: object) => Promise<void>} */
  const requestAction = async (method, params) => {
    if ((await request(method, params))?.isError) throw new Error(`the host declined ${method}`);
  };

  /** A notification does not name its tool. Only the context does, if the host provides it. */
  const subscribeForTool = (/** @type {Topic} */ events) => (/** @type {unknown} */ tool, /** @type {Listener} */ listener) =>
    events.subscribe((value) => (context.toolInfo?.tool.name ?? tool) === tool && listener(value));

  /** @type {McpApp<McpApp.Tools, string>} */
  const app = {
    async call(tool, args) {
      const response = await request("tools/call", { name: tool, arguments: args });
      if (response.isError) throw new Error(getFailureReason(response), { cause: response });
      return toOutput(response);
    },
    readResource: async (uri) => (await request("resources/read", { uri })).contents,
    onInput: subscribeForTool(input),
    onPartialInput: subscribeForTool(partialInput),
    onResult: subscribeForTool(result),
    onFailure: failure.subscribe,
    onContext: contexts.subscribe,
    onTeardown: (listener) => void teardowns.push(listener),
    openLink: (url) => requestAction("ui/open-link", { url }),
    // The specification shows one block here, but its schema and the official bridge take a list.
    sendMessage: (text) => requestAction("ui/message", { role: "user", content: [{ type: "text", text }] }),
    updateModelContext: (text, structuredContent) =>
      requestAction("ui/update-model-context", { content: [{ type: "text", text }], structuredContent }),
    async requestDisplayMode(mode) {
      await initialization;
      const isShared = displayModes.includes(mode) && context.availableDisplayModes?.includes(mode);
      if (!isShared) return context.displayMode ?? "inline";
      return (await request("ui/request-display-mode", { mode })).mode;
    },
    log: (level, data) => void initialization.then(() => send({ method: "notifications/message", params: { level, data } })),
  };
  Object.assign(globalThis, { app });
  document.body.append(Object.assign(document.createElement("script"), { type: "module", textContent: script }));
}

/** @typedef {(value: any) => unknown} Listener */
/** @typedef {ReturnType<typeof createTopic>} Topic */

/** Publishes values to listeners. A late listener, as after a slow import, receives the last value. */
function createTopic() {
  /** @type {Listener[]} */
  const listeners = [];
  /** @type {unknown[]} */
  let last = [];
  // Each in a microtask of its own, so that one that throws does not stop the others.
  const deliver = (/** @type {Listener} */ listener) => last.forEach((value) => queueMicrotask(() => listener(value)));
  return {
    publish(/** @type {unknown} */ value) {
      last = [value];
      listeners.forEach(deliver);
    },
    subscribe(/** @type {Listener} */ listener) {
      listeners.push(listener);
      deliver(listener);
    },
    clearLastValue() {
      last = [];
    },
  };
}

/** @type {(result: McpApp.Result) => McpApp.Output<any>} */
function toOutput(result) {
  const texts = (result.content ?? []).flatMap((block) => (block.type === "text" ? [block.text] : []));
  const text = texts.join("\n");
  /** @type {any} */
  const structured = result.structuredContent;
  // Before 2026-07-28, a value that is not an object is wrapped in one.
  const data = result._meta?.["rs.mcp-sdk/wrapped"] === true ? structured.result : structured;
  // Before 2025-06-18 it is sent only as text.
  return { data: data === undefined ? parseJson(text) : data, text, result };
}

/** @type {(text: string) => unknown} */
function parseJson(text) {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** @type {(result: McpApp.Result) => string} */
function getFailureReason(result) {
  return toOutput(result).text || "the tool failed and gave no reason";
}

/** @type {(context: McpApp.Context, fonts: HTMLStyleElement) => void} */
function applyStyle({ theme, styles, containerDimensions }, fonts) {
  const root = document.documentElement;
  if (theme) root.dataset.theme = root.style.colorScheme = theme;
  for (const [variable, value] of Object.entries(styles?.variables ?? {})) {
    root.style.setProperty(variable, value ?? null);
  }
  fonts.textContent = styles?.css?.fonts ?? "";
  root.style.height = containerDimensions?.height === undefined ? "" : "100vh";
}

/** @type {(report: (size: { width: number, height: number }) => void) => void} */
function watchSize(report) {
  const root = document.documentElement;
  let last = "";
  new ResizeObserver(() => {
    const box = root.getBoundingClientRect();
    // The frame's width and not the content's, or a scroll bar would narrow it at each report.
    const size = { width: innerWidth, height: Math.ceil(box.height) };
    if (JSON.stringify(size) !== last) report(size);
    last = JSON.stringify(size);
  }).observe(root);
}
