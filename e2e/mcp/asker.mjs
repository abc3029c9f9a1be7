// Asks a service, gives up, and asks again for the kept reply, through the official TypeScript SDK.
// Usage: asker.mjs legacy|modern URL. asker.py takes the same steps.

import assert from "node:assert/strict";

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

const MODERN = "2026-07-28";
const QUESTION = {
  privateRepo: "acme/billing",
  schema: { type: "integer", minimum: 0, maximum: 3 },
};
// The sleep puts the reply at the mark of 10 s.
const SCRIPT = "import json, time; time.sleep(2); print(json.load(open('repo/numbers.json'))[2])";

const [era, url] = process.argv.slice(2);
const client = new Client(
  { name: "pinhole-e2e", version: "0" },
  { versionNegotiation: { mode: era === "modern" ? "auto" : "legacy" } },
);

async function ask(options) {
  const request = { name: "enclave_run_script", arguments: { ...QUESTION, script: SCRIPT } };
  return (await client.callTool(request, options)).structuredContent;
}

const headers = { Authorization: `Bearer ${process.env.PINHOLE_TOKEN}` };
await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } }));
assert.equal(client.getNegotiatedProtocolVersion() >= MODERN, era === "modern");
assert.ok((await client.listTools()).tools.some(({ name }) => name === "enclave_run_script"));

const controller = new AbortController();
const giveUp = ({ progress }) => progress === 2 && controller.abort();
await assert.rejects(ask({ signal: controller.signal, onprogress: giveUp }));

const reports = [];
const onprogress = ({ progress }) => reports.push(progress);
assert.deepEqual(await ask({ onprogress }), { status: "ok", result: 3 });
assert.equal(reports[0], 1, "the second request waits for the same release");
assert.deepEqual(await ask(), { status: "ok", result: 3 });

const quote = await client.callTool({ name: "enclave_quote", arguments: QUESTION });
assert.equal(quote.structuredContent.remainingBits, 64 - 7);
await client.close();
