"""What a tenant holds of a stream: a terminal, a forwarded port, or a command that goes on."""

import fcntl
import os
import pty
import re
import select
import signal
import socket
import struct
import subprocess
import termios
import time

from .system import DEADLINE, PATH

# It answers each connection with what it is sent, and notes its port once it listens.
ECHO_SERVER = """python3 -c '
import shutil, socket, sys, threading
server = socket.create_server(("127.0.0.1", 0), backlog=200)
print(server.getsockname()[1], flush=True)
def echo(peer):
    with peer:
        while data := peer.recv(65536):
            peer.sendall(data)
while True:
    threading.Thread(target=echo, args=server.accept()[:1], daemon=True).start()
'"""


def interactive(stack):
    """Before the site starts."""
    stack.config["site"]["interactive"] = True
    return stack


class Running:
    """A program that the test talks to. What it prints on either output is read as one."""

    def __init__(self, party, *words, program="spillway", on_terminal=False):
        self.said = b""
        if on_terminal:
            self.line, theirs = pty.openpty()
            self.resize(24, 80)
        else:
            ours, their_socket = socket.socketpair()
            self.line, theirs = ours.detach(), their_socket.detach()
        self.process = subprocess.Popen(
            ["setsid", *["--ctty"] * on_terminal, party.stack.bin / program, *map(str, words)],
            env=PATH | party.env() | {"TERM": "xterm"},
            cwd=party.cwd,
            **dict.fromkeys(("stdin", "stdout", "stderr"), theirs),
        )
        os.close(theirs)
        party.stack.cleanup.callback(self.close)

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self.line)

    def resize(self, rows, columns):
        fcntl.ioctl(self.line, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))

    def type(self, text):
        os.write(self.line, text.encode())
        return self

    def _read(self, deadline):
        waited = select.select([self.line], [], [], max(deadline - time.monotonic(), 0))
        assert waited[0], f"it fell silent after {self.said!r}"
        try:
            data = os.read(self.line, 1 << 16)
        except OSError:  # A terminal's way to end.
            data = b""
        self.said += data
        return data

    def says(self, pattern):
        """Waits for a match, and forgets all up to its end."""
        deadline = time.monotonic() + DEADLINE
        while not (match := re.search(pattern.encode(), self.said)):
            assert self._read(deadline), f"it ended without {pattern!r}: {self.said!r}"
        self.said = self.said[match.end() :]
        return match[match.re.groups].decode()

    def ends(self, status):
        """The rest of what it said."""
        deadline = time.monotonic() + DEADLINE
        while self._read(deadline):
            pass
        assert self.process.wait(DEADLINE) == status, self.said
        return self.said.decode(errors="replace")

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)


def shell_in(job, party=None):
    """A stream that has been seen to work."""
    shell = Running(party or job.tenant, "exec", job.id, "--", "sh")
    shell.type("echo $((6 * 7))\n").says("42\n")
    return shell


class Forward(Running):
    def __init__(self, job, port, *options):
        super().__init__(job.tenant, "forward", job.id, f"0:{port}", *options)
        self.port = int(self.says(r"127\.0\.0\.1:(\d+) now leads.*\n"))

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.port), DEADLINE)

    def exchange(self, data):
        with self.connect() as peer:
            peer.sendall(data)
            peer.shutdown(socket.SHUT_WR)
            return peer.makefile("rb").read()
