// Prints the tool list of a server of the official 1.x SDK, which publishes draft-07 schemas.

import assert from "node:assert/strict";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { InMemoryTransport } from "@modelcontextprotocol/sdk/inMemory.js";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { z as zod3 } from "zod/v3";
import { z as zod4 } from "zod/v4";

const server = new McpServer({ name: "draft-07", version: "1.0.0" });
const handler = (): { content: [] } => ({ content: [] });

// For zod 3, the SDK writes the second use of a schema as a `$ref` to the first, here into a tuple.
const coordinate = zod3.number().positive();
server.registerTool(
  "zod3",
  { inputSchema: { point: zod3.tuple([coordinate, coordinate]), row: zod3.tuple([zod3.string()]).rest(coordinate) } },
  handler,
);

// For zod 4, a recursive type is in `definitions`.
const tree: zod4.ZodType = zod4.lazy(() => zod4.object({ children: zod4.array(tree) }));
server.registerTool(
  "zod4",
  { inputSchema: { point: zod4.tuple([zod4.number(), zod4.number()], zod4.string()), tree, note: zod4.string().nullable() } },
  handler,
);

const [clientTransport, serverTransport] = InMemoryTransport.createLinkedPair();
const client = new Client({ name: "lister", version: "1.0.0" });
await Promise.all([server.connect(serverTransport), client.connect(clientTransport)]);
const list = JSON.stringify(await client.listTools());
for (const feature of ["draft-07", '"items":[', "additionalItems", "#/definitions/", "/items/0"]) {
  assert.ok(list.includes(feature), `the list no longer has ${feature}: ${list}`);
}
console.log(list);
await client.close();
