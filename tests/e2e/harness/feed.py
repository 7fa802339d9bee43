"""Feed entries that the real ledger would not send."""

import json
import time
from urllib.parse import parse_qs, urlsplit

from .system import wait_for


def serve_once(relay, entries):
    """Answers the daemon's next read of its feed with these entries, in the ledger's place."""
    served = []

    def fate(request):
        if not request.startswith("GET /v1/site/feed") or served:
            return None
        served.append(request)
        query = parse_qs(urlsplit(request.split()[1]).query, keep_blank_values=True)
        now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
        page = {"entries": entries, "cursor": query["after"][0], "more": False, "now": now}
        body = json.dumps(page).encode()
        head = b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: %d\r\n\r\n"
        return head % len(body) + body

    relay.fate, relay.undelivered = fate, served.clear
    relay.cut()
    wait_for("the daemon to read its feed", lambda: served)
