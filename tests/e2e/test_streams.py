"""exec, forward and top: a tenant works inside a running job."""

import hashlib
import json
import os
import pwd
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.images import IMAGE, offer_containers
from harness.relay import Relay
from harness.stack import USERS
from harness.streams import ECHO_SERVER, Forward, Running, interactive, shell_in
from harness.system import DEADLINE, PATH, Process, wait_for

UID = pwd.getpwnam(USERS["acme"]).pw_uid


def echo_job(stack, *options):
    job = stack.acme.submit(f"{ECHO_SERVER} >port & linger", *options).running()
    port = job.folder / "port"
    return job, wait_for("its port", lambda: port.exists() and port.read_text().strip())


def gets_in(job):
    return job.tenant.attempt("exec", job.id, "--", "true").returncode == 0


def test_a_command_has_the_jobs_user_folder_variables_and_nodes(site):
    stack = interactive(site).up()
    acme = stack.acme
    assert "Interactive: exec" in acme("offers") and acme.json("offers")[0]["interactive"]
    job = acme.prepare("echo made >made; sleep 1; linger")
    options = ("-N2", "--export=PLAIN", "--secret=TOKEN")
    job.id = acme("submit", *options, job.script, env={"PLAIN": "a b", "TOKEN": "s3cret"}).strip()
    job.running()
    probe = 'id -u; pwd; echo "$PLAIN|$TOKEN|$SPILLWAY_JOB_ID|$SLURMD_NODENAME|$SLURM_NNODES|$1"'
    odd = "$(id) 'a' \"b\" \udcff\n*"
    for node in (0, 1):
        said = acme("exec", job.id, f"--node={node}", "--", "sh", "-c", probe, "sh", odd)
        assert said == f"{UID}\n{job.folder}\na b|s3cret|{job.id}|c{node + 1}|2|{odd}\n"
    assert acme("exec", job.id, "--", "cat", "made") == "made\n"

    done = acme.attempt("exec", job.id, "--", "sh", "-c", "echo out; echo err >&2; exit 7")
    assert (done.returncode, done.stdout, done.stderr) == (7, "out\n", "err\n")
    assert acme.attempt("exec", job.id, "--", "sh", "-c", "kill $$").returncode == 143
    missing = acme.attempt("exec", job.id, "--", "nonesuch")
    assert missing.returncode == 127 and "nonesuch" in missing.stderr
    beyond = acme.attempt("exec", job.id, "--node=2", "--", "true")
    assert beyond.returncode == 255 and "no node 2" in beyond.stderr

    redirected = f"{stack.bin}/spillway exec {job.id} -- cat made - <&- >/dev/full"
    assert "cannot write" in Running(acme, "-c", redirected, program="/bin/sh").ends(255)

    data = os.urandom(20 << 20)
    command = [stack.bin / "spillway", "exec", job.id, "--", "cat"]
    back = subprocess.run(command, input=data, stdout=subprocess.PIPE, env=PATH | acme.env())
    assert hashlib.sha256(back.stdout).digest() == hashlib.sha256(data).digest()
    Running(acme, "exec", job.id).type("echo $((6 * 7)); exit 3\n").ends(3)

    bare = acme.submit("exec env -i sleep 600", "-N2").running()
    assert acme("exec", bare.id, "--node=1", "--", "printenv", "SPILLWAY_JOB_ID") == f"{bare.id}\n"
    bare.cancel()

    assert job.logs() == ""
    job.completes()
    assert "not running" in acme.refusal("exec", job.id, "--", "true")
    opened = stack.daemon.audit("stream_opened")
    assert [(each["tenant"], each["job"]) for each in opened[:-1]] == [("acme", job.id)] * 9
    wait_for("the ends", lambda: len(stack.daemon.audit("stream_closed")) == 10)
    assert "nonesuch" not in stack.daemon.site("audit").stdout + stack.daemon.log + stack.ledger.log
    stack.audit()


def test_a_terminal_gets_a_terminal_with_its_size_and_ctrl_c(site):
    stack = interactive(site).up()
    job = stack.acme.submit("linger", "--array=4-5")
    job.task_reaches(5, "running")
    assert "is an array" in stack.acme.refusal("exec", job.id, "--", "true")
    shell = Running(stack.acme, "exec", f"{job.id}_5", on_terminal=True)
    shell.says(r"\$ ")
    shell.type("echo $SLURM_ARRAY_TASK_ID $TERM $(stty size)\n").says("5 xterm 24 80")
    shell.resize(40, 132)
    shell.type("until [ \"$(stty size)\" = '40 132' ]; do sleep 0.1; done; echo $((6 * 7))\n")
    shell.says("42\r")
    shell.type("sh -c 'echo $((6 * 8)); exec sleep 600'\n").says("48\r")
    shell.type("\x03").says(r"\$ ")
    shell.type("echo status $?\n").says("status 130")
    shell.type("exit 9\n").ends(9)

    plain = Running(stack.acme, "exec", f"{job.id}_4", "--", "sh", "-c", "echo in; exec sleep 600")
    plain.says("in\n")
    plain.process.send_signal(signal.SIGINT)
    plain.ends(130)
    job.completes()


def test_a_command_runs_in_the_jobs_container(site):
    stack = interactive(offer_containers(site)).up()
    jobs = [
        stack.acme.submit("linger", "--image", IMAGE, "--array=1-2", f"--export=PLAIN={name}")
        for name in "ab"
    ]
    jobs[1].task_reaches(2, "running")
    task = f"{jobs[1].id}_2"
    probe = 'cat /etc/image; id -u; pwd; echo "$FROM_IMAGE $PLAIN $SLURM_ARRAY_TASK_ID"'
    said = stack.acme("exec", task, "--", "sh", "-c", probe)
    assert said == f"the test's image\n{UID}\n{jobs[1].folder}\nyes b 2\n"
    shell = Running(stack.acme, "exec", task, on_terminal=True)
    shell.type("cat /etc/image; exit 4\n").says("the test's image")
    shell.ends(4)


def test_a_port_is_forwarded_only_from_the_jobs_own_user(site):
    stack = interactive(site).up()
    job, port = echo_job(stack)
    forward = Forward(job, port)
    with ThreadPoolExecutor(80) as pool:  # More than one stream carries at a time.
        messages = [os.urandom(20_000) for _ in range(80)]
        assert list(pool.map(forward.exchange, messages)) == messages
    assert "take a free one" in stack.acme.refusal("forward", job.id, f"{forward.port}:{port}")
    assert "not [LOCAL:]PORT" in stack.acme.refusal("forward", job.id, "80:other-host:80")

    with socket.create_server(("127.0.0.1", 0)) as foreign:
        wrong = Forward(job, foreign.getsockname()[1])
        assert wrong.connect().recv(1) == b""
        wrong.says("is another user's")
        foreign.setblocking(False)
        with pytest.raises(BlockingIOError):
            foreign.accept()
    assert wrong.connect().recv(1) == b""
    wrong.says("nothing listens")

    job.cancel()
    assert "has ended" in forward.ends(1)


def test_a_stalled_reader_slows_only_its_own_stream(site):
    stack = interactive(site).up()
    job, port = echo_job(stack)
    programs = (stack.ledger.process.pid, stack.daemon.process.pid)

    def resident_mib():
        return [int(Process(pid).status["VmRSS"][0]) >> 10 for pid in programs]

    before = resident_mib()
    flood = Running(stack.acme, "exec", job.id, "--", "cat", "/dev/zero")
    flood.says("\0")
    forward = Forward(job, port)
    with forward.connect() as deaf:
        deaf.settimeout(3)
        with pytest.raises(TimeoutError):
            for _ in range(1024):
                deaf.sendall(bytes(1 << 20))
        assert forward.exchange(b"still there") == b"still there"
    shell_in(job)
    assert all(now - was < 32 for now, was in zip(resident_mib(), before))

    shells = [shell_in(job) for _ in range(13)]
    assert "16 streams" in stack.acme.refusal("exec", job.id, "--", "true")
    shell_in(stack.zenith.submit().running())
    shells[0].type("exit\n").ends(0)
    wait_for("room", lambda: gets_in(job))


def test_a_break_ends_the_stream_and_never_the_job(site):
    stack = interactive(site).up()
    job = stack.acme.submit().running()
    for program in (stack.daemon, stack.ledger):
        for end in (program.kill, program.stop):
            shell = shell_in(job)
            end()
            assert f"does not end job {job.id}" in shell.ends(255)
            program.start()
            wait_for("the site", lambda: gets_in(job))
    wait_for("its steps to end", lambda: stack.lab("squeue", "-hs", "-o%j").split() == ["batch"])
    shell = shell_in(job)
    job.completes()
    assert "has ended" in shell.ends(255)
    stack.audit()


def test_streams_pass_through_tls_and_a_proxy(site, secure):
    of_daemon, of_client = Relay(secure), Relay(secure)
    secure.daemon.env["https_proxy"] = of_daemon.url
    secure.client_env["https_proxy"] = of_client.url
    job = interactive(secure).start_site().acme.submit().running()
    assert len(secure.acme("exec", job.id, "--", "head", "-c", 30 << 20, "/dev/zero")) == 30 << 20
    shell = shell_in(job)
    of_client.cut()
    assert "has broken off" in shell.ends(255)
    assert set(of_daemon.tunnels) == {f"localhost:{secure.ledger.port}"}


def test_under_jwt_a_job_is_changed_signalled_and_entered(site):
    stack = interactive(site).start_slurm()
    stack.use_token(stack.lab.token(3600))
    job = stack.start_market().start_site().acme.submit("trap 'echo heard' USR1; linger").running()
    stack.acme("update", job.id, "-t20")
    assert stack.lab.job(job.slurm_id)["TimeLimit"] == "00:20:00"
    assert stack.acme("exec", job.id, "--", "id", "-u") == f"{UID}\n"
    stack.acme("signal", job.id, "USR1")
    wait_for("the signal", lambda: job.logs() == "heard\n")


def test_top_shows_use_as_it_goes(site):
    stack = interactive(site).up("JobAcctGatherType=jobacct_gather/linux")
    burn = "python3 -c 'held = b\"x\" * (200 << 20)\nwhile True: pass' & linger"
    job = stack.acme.submit(burn, "-c2", "--mem=1G").running()

    def sample():
        return json.loads(stack.acme("top", job.id, "-n1", "--json"))[0]

    wait_for("its use", lambda: (one := sample())["memory_mib"] >= 200 and one["cpu_percent"] > 0)
    watcher = stack.acme.in_background("top", job.id)
    assert watcher.stdout.readline().split()[:2] == ["JOB", "CPU"]
    assert "2 CPU(s)" in watcher.stdout.readline()
    job.release()
    assert "has ended" in watcher.communicate(timeout=DEADLINE)[1] and watcher.returncode == 0
