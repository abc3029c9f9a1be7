// Lists, quotes, calls in parallel and cancels, through the official TypeScript SDK.
// Usage: client.mjs legacy|modern (URL | COMMAND...). client.py takes the same steps.

import assert from "node:assert/strict";
import { randomInt } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const MODERN = "2026-07-28";
const QUESTION = {
  privateRepo: "acme/billing",
  schema: { type: "integer", minimum: 0, maximum: 3 },
};

const [era, target, ...args] = process.argv.slice(2);
const client = new Client(
  { name: "pinhole-e2e", version: "0" },
  { versionNegotiation: { mode: era === "modern" ? "auto" : "legacy" } },
);

async function call(name, more = {}, signal = undefined) {
  const request = { name, arguments: { ...QUESTION, ...more } };
  const result = await client.callTool(request, { signal, timeout: 200_000 });
  assert.ok(!result.isError, JSON.stringify(result));
  assert.deepEqual(
    result.content.map(({ text }) => JSON.parse(text)),
    [result.structuredContent],
  );
  return result.structuredContent;
}

function number(index) {
  const script = `import json; print(json.load(open('/query/repo/numbers.json'))[${index}])`;
  return call("enclave_run_script", { script });
}

function isRunning(argument) {
  return readdirSync("/proc").some((pid) => {
    try {
      return /^\d+$/.test(pid) && readFileSync(`/proc/${pid}/cmdline`, "utf8").includes(argument);
    } catch {
      return false;
    }
  });
}

async function cancelACall() {
  const seconds = `600.${randomInt(2 ** 47)}`;
  const script = `import os; os.execvp('sleep', ['sleep', '${seconds}'])`;
  const controller = new AbortController();
  const rejected = assert.rejects(call("enclave_run_script", { script }, controller.signal));
  while (!isRunning(seconds)) await sleep(50);
  controller.abort();
  await rejected;
  // Well short of the workflow's timeout, which would end the enclave too.
  const signal = AbortSignal.timeout(30_000);
  while (isRunning(seconds)) await sleep(50, null, { signal });
}

const headers = { Authorization: `Bearer ${process.env.PINHOLE_TOKEN}` };
await client.connect(
  target.startsWith("http://")
    ? new StreamableHTTPClientTransport(new URL(target), { requestInit: { headers } })
    : new StdioClientTransport({ command: target, args, env: process.env }),
);
assert.equal(client.getNegotiatedProtocolVersion() >= MODERN, era === "modern");

const { tools } = await client.listTools();
const free = ["enclave_quote", "enclave_rehearse", "enclave_repos"];
assert.deepEqual(tools.map(({ name }) => name).sort(), [...free, "enclave_run_script"]);
assert.match(tools.find(({ name }) => name === "enclave_run_script").description, /acme\/billing/);

const quote = await call("enclave_quote");
assert.deepEqual([quote.admitted, quote.bits, quote.remainingBits], [true, 7, 64]);

assert.deepEqual(
  await Promise.all([0, 1, 2, 3].map(number)),
  [2, 0, 3, 1].map((result) => ({ status: "ok", result })),
);

await cancelACall();
assert.deepEqual(await number(2), { status: "ok", result: 3 });
assert.equal((await call("enclave_quote")).remainingBits, 64 - 6 * 7);
await client.close();
