"""What can stand between a client and the ledger: a proxy, a network that loses things, a liar."""

import http.client
import http.server
import select
import socket
import socketserver
import threading
from contextlib import closing, suppress


class Relay(socketserver.ThreadingTCPServer):
    """Passes connections on to one port of this machine, after a CONNECT if one comes first.

    `fate` sees the start of each plain HTTP request and returns None, "lose request", "lose reply",
    "stall reply", or the bytes of a reply to give in the ledger's place. `forge` gets what the
    ledger sends on a WebSocket, and returns what to pass on. `watch` does so for any other reply.
    """

    daemon_threads = True

    def __init__(self, stack, port=None):
        super().__init__(("127.0.0.1", 0), Connection)
        self.target = port or stack.ledger.port
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.fate = lambda request: None
        self.undelivered = lambda: None  # A reply of `fate` has met a connection that was cut.
        self.forge = self.watch = lambda data: data
        self.tunnels = []
        self.requests = []
        self.mishaps = []
        self.sent = None  # A bytearray here gathers all that clients send.
        self.clients = set()
        self.unstalled = threading.Event()
        threading.Thread(target=self.serve_forever, daemon=True).start()
        for end in (self.server_close, self.cut, self.shutdown, self.unstalled.set):
            stack.cleanup.callback(end)

    def cut(self):
        for client in list(self.clients):
            with suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)

    def count(self, start):
        return sum(request.startswith(start) for request in self.requests)


class Connection(socketserver.BaseRequestHandler):
    def handle(self):
        relay, client = self.server, self.request
        relay.clients.add(client)
        with suppress(OSError), socket.create_connection(("127.0.0.1", relay.target)) as ledger:
            self.pump(relay, client, ledger)
        relay.clients.discard(client)

    @staticmethod
    def pump(relay, client, ledger):
        fate, is_websocket = None, False
        while True:
            source = select.select([client, ledger], [], [])[0][0]
            data = source.recv(1 << 16)
            if not data:
                return
            if source is ledger:
                if fate == "lose reply":
                    return
                if fate == "stall reply":
                    relay.unstalled.wait()
                if data.startswith(b"HTTP/1.1 101 "):
                    head, gap, data = data.partition(b"\r\n\r\n")
                    client.sendall(head + gap)
                    is_websocket = True
                client.sendall(relay.forge(data) if is_websocket and data else relay.watch(data))
            elif data.startswith(b"CONNECT "):
                relay.tunnels.append(data.split()[1].decode())
                client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            else:
                if data.startswith((b"GET /", b"PUT /", b"POST /")):
                    line = data.partition(b"\r\n")[0].decode()
                    fate = relay.fate(line)
                    relay.requests.append(line)
                    relay.mishaps += [line] * (fate is not None)
                if fate == "lose request":
                    return
                if isinstance(fate, bytes):
                    try:
                        client.sendall(fate)
                    except OSError:
                        relay.undelivered()
                    return
                if relay.sent is not None:
                    relay.sent += data
                ledger.sendall(data)


class Liar(http.server.ThreadingHTTPServer):
    """Answers as the ledger does, but for what `lie` makes of each reply.

    `lie` gets the path and the ledger's reply, and returns None or a reply to give with success.
    """

    def __init__(self, stack):
        super().__init__(("127.0.0.1", 0), Lie)
        self.target = stack.ledger.port
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.lie = lambda path, reply: None
        threading.Thread(target=self.serve_forever, daemon=True).start()
        for end in (self.server_close, self.shutdown):
            stack.cleanup.callback(end)


class Lie(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        del self.headers["Expect"], self.headers["Accept-Encoding"]
        with closing(http.client.HTTPConnection("127.0.0.1", self.server.target)) as ledger:
            ledger.request(self.command, self.path, body, dict(self.headers))
            truth = ledger.getresponse()
            reply = truth.read()
        lie = self.server.lie(self.path.partition("?")[0], reply)
        self.send_response(truth.status if lie is None else 200)
        self.send_header("Content-Length", str(len(reply if lie is None else lie)))
        self.end_headers()
        self.wfile.write(reply if lie is None else lie)

    do_POST = do_PUT = do_GET

    def log_message(self, *_):
        pass
