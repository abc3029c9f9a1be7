// Checks the GraphQL documents in the given Rust and TOML files against GitHub's schema. A document is a
// string literal that starts with `query` or `mutation`, and then its variables or its fields.
import { readFileSync } from "node:fs";
import { validate } from "@octokit/graphql-schema";

const literal = /(?<=r#")(?:query|mutation)\s*\w*\s*[({].*?(?="#)|(?<=(?<!#)")(?:query|mutation)\s*\w*\s*[({](?:[^"\\]|\\.)*/gs;

let count = 0;
for (const file of process.argv.slice(2)) {
  for (const [text] of readFileSync(file, "utf8").matchAll(literal)) {
    count += 1;
    for (const error of validate(text.replace(/\\\n\s*/g, "").replaceAll('\\"', '"'))) {
      console.error(`${file}: ${error.message}`);
      process.exitCode = 1;
    }
  }
}
console.log(`Checked ${count} GraphQL documents`);
if (count === 0) process.exitCode = 1;
