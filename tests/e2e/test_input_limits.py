"""Input at a limit works. Input past it is refused with its cause, in little memory and time."""

import base64
import hashlib
import http.client
import json
import os
import secrets

import pytest

from harness.caps import KIB, MIB, capped
from harness.relay import Relay
from harness.system import run, wait_for

SCRIPT = "#!/bin/sh\n#SBATCH --time=1\n"
POD = (
    "apiVersion: v1\nkind: Pod\nmetadata: {name: p}\nspec: {containers: [{name: c, image: box}]}\n"
)


def attempt(stack, *words, program="spillway", env=None):
    identity = {"SPILLWAY_LEDGER": stack.ledger.url, "SPILLWAY_KEY": str(stack.acme.key)}
    command = (*capped(), stack.bin / program, *words)
    return run(*command, env=identity | stack.daemon.env | (env or {}), check=False, cwd=stack.dir)


def accepted(stack, *words, **how):
    done = attempt(stack, *words, **how)
    assert done.returncode == 0, done.stderr
    return done.stdout


def refusal(stack, *words, **how):
    done = attempt(stack, *words, **how)
    assert done.returncode in (1, 2), f"exited {done.returncode}: {done.stderr[:1000]}"
    assert done.stdout == "" and 0 < len(done.stderr) < 4 * KIB and "alloc" not in done.stderr
    return done.stderr


def saved(stack, name, content):
    file = stack.dir / name
    file.write_text(content)
    return file


def padded(text, size):
    """With comment lines, up to exactly this many bytes."""
    lines, rest = divmod(size - len(text.encode()), 64)
    return text + ("#" * 63 + "\n") * lines + "\n" * rest


def exported(variables):
    return {"env": variables}, "--export=" + ",".join(variables)


def test_a_job_at_every_limit_at_once_runs(stack):
    variables = {f"V{index:03}": "v" for index in range(997)} | {"A": "a" * 120 * KIB}
    variables |= {"B": "b" * 120 * KIB, "C": ""}
    variables["C"] = "c" * (256 * KIB - sum(map(len, (*variables, *variables.values()))))
    arguments = ["x" * (KIB - 1)] * 128
    job = stack.acme.prepare('sleep 1; echo $# ${#1} ${#A} ${#C} "$V996" ${#SLURM_JOB_NAME}')
    job.script.write_text(padded(job.script.read_text(), 4 * MIB))
    how, export = exported(variables)
    job.id = accepted(
        stack, "submit", export, "-J", "n" * 256, job.script, *arguments, **how
    ).strip()
    job.completes()
    assert job.logs() == f"128 1023 {120 * KIB} {len(variables['C'])} v 256\n"
    stack.audit()


def test_a_job_past_any_limit_is_refused_before_the_ledger_is_called(fresh):
    script = saved(fresh, "job.sh", SCRIPT)
    for file, words in (
        (saved(fresh, "over.sh", padded(SCRIPT, 4 * MIB + 1)), "limit of 4096 KiB"),
        ("/dev/zero", "limit of 4096 KiB"),
        (saved(fresh, "options.sh", SCRIPT + "#SBATCH -c1\n" * 300_000), "10000 words"),
        (saved(fresh, "word.sh", SCRIPT + "#SBATCH --" + "x" * 3 * MIB), "word.sh:3"),
        (saved(fresh, "name.sh", SCRIPT + "#SBATCH -J " + "x" * 3 * MIB), "within 256"),
        (saved(fresh, "tasks.sh", SCRIPT + "#SBATCH -a 0" + ",0-99999" * 400_000), "100000 tasks"),
        (saved(fresh, "after.sh", SCRIPT + "#SBATCH -d afterok" + ":1" * 2_000_000), "1000 jobs"),
        (saved(fresh, "commas.sh", SCRIPT + "#SBATCH --gres=" + "," * 4_000_000), "--gres"),
        (saved(fresh, "pbs.sh", SCRIPT + "#PBS -l " + "mem=x,a," * 400_000), "pbs.sh:3"),
        (saved(fresh, "unset.sh", SCRIPT + "#SBATCH --export=" + "A," * 10**6), "1000 variables"),
    ):
        assert words in refusal(fresh, "submit", file)
    for options, words in (
        (["--array=0-100000"], "100000 tasks"),
        (["--array=4000001"], "indexes up to 4000000"),
        (["--array=0-9223372036854775807"], "100000 tasks"),
        (["--nodes=100001"], "1 to 100000"),
        (["--time=367-0"], "time limit"),
        (["--project", "p" * 257], "within 256"),
        (["--output", "o" * 1025], "within 1024"),
    ):
        assert words in refusal(fresh, "submit", *options, script)
    for variables, words in (
        ({f"V{index}": "v" for index in range(1001)}, "0 to 1000"),
        ({"A": "a" * (120 * KIB + 1)}, f"within {120 * KIB}"),
        ({name: "v" * 100 * KIB for name in "ABCDEFGH"}, f"within {256 * KIB}"),
    ):
        how, export = exported(variables)
        assert words in refusal(fresh, "submit", export, script, **how)
    assert f"within {128 * KIB}" in refusal(fresh, "submit", script, *["x" * KIB] * 800)


def test_the_largest_array_is_taken_and_can_be_cancelled(fresh):
    stack = fresh.up("MaxArraySize=100000", "MaxJobCount=200000")
    job = stack.acme.prepare()
    job.id = accepted(stack, "submit", "--hold", "--array=0-99999", job.script).strip()
    accepted(stack, "cancel", job.id)
    job.never_ran("cancelled", "cancelled_by_tenant")
    assert job.task(99999)["state"] == "cancelled"


def test_a_manifest_is_bounded_in_size_depth_and_expansion(fresh):
    clean = accepted(fresh, "translate", saved(fresh, "pod.yaml", POD))
    assert accepted(fresh, "translate", saved(fresh, "pod.yaml", padded(POD, 2 * MIB))) == clean
    doubling = "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
    for content, words in (
        (padded(POD, 2 * MIB + 1), "2048 KiB"),
        (POD + "status: " + "[" * 1000 + "]" * 1000, "64"),
        (POD + "status: " + "[" * MIB, "200000"),
        (POD + "status:\n" + "- " * 500_000, "64"),
        (POD + "status:\n" + "- a\n" * 500_000, "200000"),
        ("a0: &a0 x\n" + doubling, "alias"),
        (POD + "---\n" * 500_000, "1000"),
    ):
        assert words in refusal(fresh, "translate", saved(fresh, "pod.yaml", content))
    assert "2048 KiB" in refusal(fresh, "translate", "/dev/zero")


def test_an_upload_is_bounded_in_files_bytes_and_depth(stack):
    script = saved(stack, "job.sh", SCRIPT)
    disk = stack.dir / "disk"
    disk.mkdir()
    run("mount", "-t", "tmpfs", "-o", "size=16m,nr_inodes=300k", "tmpfs", disk)
    stack.cleanup.callback(run, "umount", "--lazy", disk)

    def send(folder):
        return stack, "submit", "--dry-run", "--send", folder, script

    many = disk / "many"
    many.mkdir()
    for index in range(199_999):  # The folder counts too.
        os.mknod(f"{many}/{index}")
    accepted(*send(many))
    os.mknod(many / "more")
    assert "at most 200000 files" in refusal(*send(many))

    with open(disk / "sparse", "wb") as file:
        file.truncate(1 << 50)
    assert "500.0 GiB" in refusal(*send(disk / "sparse"))
    assert "no plain file" in refusal(*send("/dev/zero"))

    (disk / ("d/" * 100)).mkdir(parents=True)
    accepted(*send(disk / "d"))
    (disk / ("d/" * 400)).mkdir(parents=True)
    assert "deep" in refusal(*send(disk / "d"))


def test_the_config_is_bounded_in_size_and_depth(stack):
    def daemon(file):
        return refusal(stack, "--config", file, program="spillwayd")

    clean = stack.daemon.file.read_text()
    largest = saved(stack, "largest.toml", padded(clean, 4 * MIB))
    assert json.loads(accepted(stack, "site", "status", "--json", "--config", largest))
    assert "limit of 4096 KiB" in daemon(saved(stack, "over.toml", padded(clean, 4 * MIB + 1)))
    assert "limit of 4096 KiB" in daemon("/dev/zero")
    for deep in (
        "a = " + "[" * MIB,
        "a = " + "{a=" * MIB,
        "a." * MIB + "a = 1",
        f"[{'a.' * MIB}a]",
    ):
        assert "deep.toml:1:" in daemon(saved(stack, "deep.toml", deep))


def test_keys_and_usage_files_are_bounded(stack):
    stack.acme.submit().completes()
    stack.audit()
    key = stack.acme.key.read_text()
    largest = saved(stack, "largest.key", key.ljust(16 * KIB, "\n"))
    assert accepted(stack, "balance", "--key", largest) == stack.acme("balance")
    for file in (saved(stack, "over.key", key.ljust(16 * KIB + 1, "\n")), "/dev/zero"):
        assert "limit of 16 KiB" in refusal(stack, "balance", "--key", file)
    secure = stack.ledger.url.replace("http", "https")
    assert "/dev/zero" in refusal(stack, "balance", "--ledger", secure, "--ca-file", "/dev/zero")

    def verify(file, *options, key=stack.site.public_key):
        return stack, "usage", "verify", file, "--key", key, *options

    (record,) = stack.acme.usage()
    usage = saved(stack, "usage.jws", record.ljust(64 * KIB) + "\n" * 10**6)
    accepted(*verify(usage))
    assert "limit of 16 KiB" in refusal(*verify(usage, key="/dev/zero"))
    assert "limit of 1024 KiB" in refusal(*verify(usage, "--statement", "/dev/zero"))
    assert "NUL" in refusal(*verify("/dev/zero"))
    message = refusal(*verify(saved(stack, "long.jws", record + "\n" + "A" * 8 * MIB)))
    assert "line 2" in message and str(64 * KIB) in message


def base64url(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def call(stack, method, target, body=b"", **headers):
    connection = http.client.HTTPConnection("127.0.0.1", stack.ledger.port)
    stack.cleanup.callback(connection.close)
    connection.request(method, target, body, headers)
    response = connection.getresponse()
    return response.status, json.load(response)


def post_as_acme(stack, body, **headers):
    info = call(stack, "GET", "/v1/info")[1]
    der = base64.b64decode(stack.acme.public_key.read_text().splitlines()[1])
    header = {"alg": "EdDSA", "typ": "spillway-call+jws", "kid": base64url(der[-32:])}
    payload = {"v": 1, "method": "POST", "target": "/v1/jobs", "nonce": secrets.token_hex(8)}
    payload |= {"epoch": info["epoch"], "uptime_ms": info["uptime_ms"]}
    payload["body_sha256"] = hashlib.sha256(body).hexdigest()
    signed = ".".join(base64url(json.dumps(part).encode()) for part in (header, payload))
    files = ("-in", saved(stack, "signed", signed), "-out", stack.dir / "signature")
    run("openssl", "pkeyutl", "-sign", "-rawin", "-inkey", stack.acme.key, *files)
    authorization = f"Spillway {signed}.{base64url(files[-1].read_bytes())}"
    status, problem = call(stack, "POST", "/v1/jobs", body, Authorization=authorization, **headers)
    return status, problem["detail"]


def test_the_ledger_bounds_a_calls_header_body_and_depth(fresh):
    fresh.ledger.launcher = capped(512, 60)
    stack = fresh.start_market()
    assert call(stack, "GET", "/v1/info", Padding="x" * 15 * KIB)[0] == 200
    assert call(stack, "GET", "/v1/info", Padding="x" * 32 * KIB)[0] == 431

    # Within the limits the body is read, and its fault is then that it holds no request.
    for body in (b"[" * 32 + b"]" * 32, b"[]".ljust(12 * MIB)):
        status, detail = post_as_acme(stack, body)
        assert status == 400 and "object" in detail
    for body in (b"[" * 33 + b"]" * 33, b"[" * 12 * MIB, b'{"a":' * 2 * MIB):
        status, detail = post_as_acme(stack, body)
        assert status == 400 and "32 deep" in detail
    assert post_as_acme(stack, b"[" + b"0," * 5 * MIB + b"0]")[0] == 400
    status, detail = post_as_acme(stack, b"", **{"Content-Length": str(1 << 40)})
    assert status == 413 and str(12 * MIB + 4 * KIB) in detail
    assert stack.jobs() == {}


def answer(body, status=200):
    head = f"HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Length: {len(body)}\r\n\r\n"
    return head.encode() + body


def bad_answers():
    """Each with the words that tell a user about it."""
    problem = {"status": 400, "reason": "invalid", "cause": "\x1b[2Jwiped\nforged", "fix": ""}
    return (
        (b"\x00\xff\x1b[2J" * 1000, "no answer from"),
        (b"HTTP/1.1 200 X\r\nPadding: " + b"x" * MIB, "no answer from"),
        (answer(b"{}" * 100)[:-100], "no answer from"),
        (answer(b"<html>\x1b[2J\xff"), "not JSON"),
        (answer(b"null"), "as a Spillway ledger does"),
        (answer(b"[" * 30 * MIB), "32 deep"),
        (answer(b"[" + b'"",' * 10 * MIB + b"0]"), "as a Spillway ledger does"),
        (answer(b" " * 64 * MIB), f"more than {32 * MIB} bytes"),
        (answer(json.dumps(problem).encode(), 400), "wiped"),
    )


def test_the_command_line_names_a_ledger_that_answers_nonsense(fresh):
    stack = fresh.start_market()
    relay = Relay(stack)
    for reply, words in bad_answers():
        relay.fate = lambda request: None if "/v1/info" in request else reply
        message = refusal(stack, "balance", "--ledger", relay.url)
        assert words in message and "\x1b" not in message and "\nforged" not in message


@pytest.mark.parametrize("command", ["offers", "jobs", "usage export"])
def test_a_list_that_never_ends_is_given_up(fresh, command):
    stack = fresh.start_market()
    relay = Relay(stack)

    def go_round(request):
        if any(f"/v1/{name}?" in request for name in ("offers", "jobs", "usage")):
            return answer(json.dumps({"items": [], "next": str(len(relay.requests) % 3)}).encode())

    relay.fate = go_round
    done = attempt(stack, *command.split(), "--ledger", relay.url)
    assert done.returncode == 1 and "pages" in done.stderr


def test_the_daemon_outlasts_a_ledger_that_answers_nonsense(fresh):
    relay = Relay(fresh)
    fresh.config["ledger"]["url"] = relay.url
    fresh.daemon.launcher = capped(1024, 120)
    stack = fresh.up()
    job = stack.acme.submit().running()
    for reply, _ in bad_answers():
        # Each line to the ledger gets it once, since failures in a row make the daemon pause.
        due = {"/v1/site/feed", "/v1/site/errands"}

        def spoil(request):
            path = request.split()[1].partition("?")[0]
            if path in due:
                due.remove(path)
                return reply

        relay.fate = spoil
        relay.cut()
        wait_for("the daemon to be given the answer", lambda: not due)
        stack.acme("files", "ls")
        stack.acme.submit("true").completes()
    job.completes()
    stack.daemon.healthy()
    assert "\x1b" not in stack.daemon.log and "\nforged" not in stack.daemon.log
    stack.audit()
