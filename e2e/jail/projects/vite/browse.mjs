// Starts Vite, edits the page, and loads it in Chromium at the last address that Vite prints.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import fs from "node:fs";
import { createInterface } from "node:readline";
import { setTimeout } from "node:timers/promises";

const vite = spawn("tools/node_modules/.bin/vite", ["--host"], {
  env: { ...process.env, NO_COLOR: "1" },
  stdio: ["pipe", "pipe", "inherit"],
});
process.on("exit", () => vite.kill());
const urls = [];
const lines = createInterface(vite.stdout);
lines.on("line", (line) => urls.push(...(line.match(/http:\S+/) ?? [])));
vite.on("exit", () => assert.fail("Vite has ended"));
while (urls.length === 0) await setTimeout(10);

const source = async (url) => (await fetch(`${url}page.js`)).text();
for (const url of urls) assert.match(await source(url), /first/);
// Vite serves what it has kept until its watcher, which may still be starting, notices a change.
const edited = fs.readFileSync("page.js", "utf8").replace("first", "second");
while (!(await source(urls[0])).includes("second")) {
  fs.writeFileSync("page.js", edited);
  await setTimeout(100);
}

// Chromium's own sandbox needs namespaces, which the container does not give.
const flags = `--headless --no-sandbox --disable-gpu --disable-quic --no-first-run --disable-sync
  --disable-background-networking --disable-component-update --dump-dom`.split(/\s+/);
assert.match(execFileSync("chromium", [...flags, urls.at(-1)], { encoding: "utf8" }), /hello, second/);
process.exit();
