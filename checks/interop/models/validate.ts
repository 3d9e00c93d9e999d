// Validates each schema in the output of `interop-models`, whose path is the argument, as 2020-12.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { Ajv2020 } from "ajv/dist/2020.js";

type Definition = {
  name: string;
  function?: Definition;
  functionDeclarations?: Definition[];
  parameters?: object;
  input_schema?: object;
  parametersJsonSchema?: object;
};

const formats: Record<string, { toolCount: number; tools: Definition[] }> = JSON.parse(readFileSync(process.argv[2], "utf8"));
const ajv = new Ajv2020({ strict: false, validateFormats: false });

for (const [format, { toolCount, tools }] of Object.entries(formats)) {
  const definitions = tools.flatMap((tool) => tool.functionDeclarations ?? [tool.function ?? tool]);
  assert.equal(definitions.length, toolCount, format);
  const schemas = new Map<string, object>();
  for (const definition of definitions) {
    const schema = definition.parameters ?? definition.input_schema ?? definition.parametersJsonSchema;
    assert.ok(schema && ajv.validateSchema(schema), `${format}: ${definition.name}: ${ajv.errorsText()}`);
    schemas.set(definition.name, schema);
  }
  // The converted draft-07 schemas accept and reject the same arguments as the originals.
  for (const [name, valid, invalid] of [
    ["zod3", { point: [1, 2], row: ["a", 3] }, { point: [1, 2], row: ["a", -3] }],
    ["zod4", { point: [1, 2, "a"], tree: { children: [] }, note: null }, { point: [1, 2], tree: { children: [1] }, note: null }],
  ] as const) {
    const validate = ajv.compile(schemas.get(name) ?? false);
    assert.deepEqual([validate(valid), validate(invalid)], [true, false], `${format}: ${name}`);
  }
  console.log(`${format}: ${toolCount} valid schemas`);
}
