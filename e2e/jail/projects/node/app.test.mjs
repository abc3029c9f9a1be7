import assert from "node:assert/strict";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import os from "node:os";
import test from "node:test";

import greeting from "greeting";

const get = async (url) => (await fetch(url)).text();

test("fetch gets through", async () => {
  assert.equal(await get("https://registry.example.test/hello"), greeting);
});

test("the machine is described", () => {
  assert(os.cpus().length >= os.availableParallelism() && os.freemem() > 1 << 20);
});

test("a server is reached at each of its addresses", async (context) => {
  const server = http.createServer((_, response) => response.end("mine")).listen();
  context.after(() => server.close());
  await once(server, "listening");
  const { address, family, port } = server.address();
  const listed = Object.values(os.networkInterfaces()).flat().filter((entry) => !entry.scopeid);
  const hosts = [{ address, family }, ...listed].map((entry) =>
    entry.family === "IPv6" ? `[${entry.address}]` : entry.address,
  );
  for (const host of ["localhost", "0.0.0.0", ...hosts]) {
    assert.equal(await get(`http://${host}:${port}/`), "mine", host);
  }
});

test("a new file is noticed", async () => {
  const watcher = fs.watch(".");
  fs.writeFileSync("new", "");
  assert.deepEqual(await once(watcher, "change"), ["rename", "new"]);
  watcher.close();
});
