"""The rows for exec and forward, beside OpenSSH on loopback."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from rig import Figure, Rig, median_seconds, mib, ms, rig, seconds_for
from harness.streams import Forward, Running, interactive  # rig has put it on the path.
from harness.system import CHECKOUT, Program, descendants, run

# It reads each connection to its end, and then closes it.
SINK = """python3 -c '
import socket
server, room = socket.create_server(("127.0.0.1", 0)), bytearray(1 << 20)
print(server.getsockname()[1], flush=True)
while True:
    with server.accept()[0] as peer:
        while peer.recv_into(room):
            pass
' >port"""


@contextmanager
def openssh(site: Rig) -> Iterator[list[str]]:
    """The words that log in to a server of our own, with its default ciphers."""
    run(CHECKOUT / "deploy/install-packages", "bench")
    key, port = site.dir / "ssh-key", str(site.free_port())
    run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
    Path("/run/sshd").mkdir(exist_ok=True)
    server = Program(site.dir / "sshd.log")
    server.launch(
        *("/usr/sbin/sshd", "-De", "-f/dev/null", "-h", key, f"-oListenAddress=127.0.0.1:{port}"),
        *(f"-oAuthorizedKeysFile={key}.pub", "-oStrictModes=no", "-oPasswordAuthentication=no"),
        "-oPidFile=none",
    )
    server.await_ready(lambda: "listening" in server.log)
    trusting = ["-oStrictHostKeyChecking=no", "-oUserKnownHostsFile=/dev/null", "-oLogLevel=error"]
    try:
        yield ["-F/dev/null", "-i", str(key), "-p", port, *trusting, "127.0.0.1"]
    finally:
        server.close()


def echo_seconds(shell: Running) -> float:
    shell.says("ready")
    return median_seconds(lambda: shell.type("x").says("x"), 501)


def sending_seconds(port: int, size_mib: int) -> float:
    block = os.urandom(1 << 20)

    def send() -> None:
        with socket.create_connection(("127.0.0.1", port)) as peer:
            for _ in range(size_mib):
                peer.sendall(block)
            peer.shutdown(socket.SHUT_WR)
            assert peer.recv(1) == b""

    return seconds_for(send)


def streams(part: float) -> Iterator[Figure]:
    size = int(1024 * part)
    with rig() as site, openssh(site) as login:
        job = interactive(site).with_own_programs().up().acme.submit(SINK, "-t60").running()
        ours = median_seconds(lambda: site.acme("exec", job.id, "--", "true"), 21)
        theirs = median_seconds(lambda: run("ssh", *login, "true"), 21)
        yield Figure("`exec ID -- true`", ours / theirs, 2, f"{ms(ours)}; `ssh true` {ms(theirs)}")

        script = "echo ready; exec cat"
        ours, theirs = (
            echo_seconds(Running(site.acme, *words, program=program, on_terminal=True))
            for program, words in (
                ("spillway", ["exec", job.id, "--", "sh", "-c", script]),
                ("/usr/bin/ssh", ["-t", *login, script]),
            )
        )
        basis = f"{1e6 * ours:.0f} µs; `ssh` {1e6 * theirs:.0f} µs"
        yield Figure("A keystroke's echo, median", ours / theirs, 5, basis)

        port, local = (job.folder / "port").read_text().strip(), site.free_port()
        forward = Forward(job, port)
        ssh = Running(
            site.acme,
            f"-L127.0.0.1:{local}:127.0.0.1:{port}",
            *login,
            script,
            program="/usr/bin/ssh",
        )
        ssh.says("ready")
        node = [each.pid for each in descendants(site.lab.pid("slurmd-c1"))]
        pids = [forward.process.pid, site.ledger.process.pid, site.daemon.process.pid, *node]
        sending_seconds(forward.port, size // 10)
        small = sum(mib(pid, "VmHWM") for pid in pids)
        rounds = [[sending_seconds(each, size) for each in (forward.port, local)] for _ in range(3)]
        ours, theirs = (size / median(each[side] for each in rounds) for side in (0, 1))
        basis = f"{ours:.0f} MiB a second; `ssh -L` {theirs:.0f}"
        yield Figure(f"{size:,} MiB through `forward`", ours / theirs, 0.5, basis, at_least=True)
        large = sum(mib(pid, "VmHWM") for pid in pids)
        basis = f"{large:.0f} MiB in all of its programs; {small:.0f} MiB for a tenth"
        yield Figure("The same: memory", large / small, 1.1, basis)
