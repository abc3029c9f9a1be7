"""An MCP server with a secret, and tools that work, complain, crash and hang."""

import json
import os
import sys
import time

TOOLS = ["knows_secret", "complain", "crash", "hang", "forbidden", "enclave_quote"]

for line in sys.stdin:
    message = json.loads(line)
    if "id" not in message:
        continue
    if message["method"] == "initialize":
        version = message["params"]["protocolVersion"]
        info = {"name": "test", "version": "1"}
        result = {"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": info}
    elif message["method"] == "tools/list":
        result = {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in TOOLS]}
    elif message["params"]["name"] == "complain":
        key = os.environ["KEY"]
        content = [{"type": "text", "text": f"bad key {key}"}]
        result = {"content": content, "structuredContent": {"key": key}, "isError": True}
    elif message["params"]["name"] == "crash":
        sys.exit(1)
    elif message["params"]["name"] == "hang":
        time.sleep(600)
    else:
        known = os.environ["KEY"] == "key=server-secret" and "GH_TOKEN" not in os.environ
        result = {"content": [{"type": "text", "text": str(known)}]}
    print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
