"""Loading a workflow whose pattern matches many repositories, against a tenth as many.

An argument divides every size by that number, for a quick try.
"""

import json
import sys
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from harness import Scratch, medians, ratio, scratch

MANY = 1_000 // (int(sys.argv[1]) if len(sys.argv) > 1 else 1)
PAGE = 100


class Lists(BaseHTTPRequestHandler):
    """GitHub's list of an organisation's repositories. The one named `of-N` has N."""

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        owner = url.path.split("/")[2]
        count, page = int(owner.removeprefix("of-")), int(parse_qs(url.query).get("page", "1")[0])
        numbers = range(count)[(page - 1) * PAGE : page * PAGE]
        repos = [{"id": count + number, "full_name": f"{owner}/r{number}"} for number in numbers]
        self.send_response(200)
        if page * PAGE < count:
            self.send_header("Link", f'<{url.path}?page={page + 1}>; rel="next"')
        self.end_headers()
        self.wfile.write(json.dumps(repos).encode())

    def log_message(self, format: str, *args: object) -> None:
        pass


def check(bench: Scratch, count: int) -> None:
    entry = {"script": {}, "repos": [{"repo": f"of-{count}/*", "sensitivity": "internal"}]}
    bench.workflow.write_text(json.dumps({"enclaves": [entry]}))
    if len(json.loads(bench.pinhole("check", "--json"))["repos"]) != count:
        raise SystemExit("the pattern did not match every repository")


if __name__ == "__main__":
    with scratch() as place, ThreadingHTTPServer(("127.0.0.1", 0), Lists) as github:
        threading.Thread(target=github.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{github.server_port}"
        place.env |= {"GITHUB_SERVER_URL": address, "PINHOLE_GITHUB_URL": address}
        place.env |= {"GH_TOKEN": "unused", "GITHUB_APP_ID": "", "GITHUB_APP_PRIVATE_KEY_FILE": ""}
        checks = {str(count): partial(check, place, count) for count in (MANY, MANY // 10)}
        many, few = medians(checks, 9).values()
        what = f"`check` of a pattern with {MANY:,} matches, against a tenth as many"
        ratio(what, many, few, "at most 12")
        github.shutdown()
