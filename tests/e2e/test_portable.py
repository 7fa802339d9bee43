"""The portable client, its wheel, and a site's tarball and .rpm."""

import json
import re
import shutil
from pathlib import Path

import pytest

from harness.chain import STAND_IN
from harness.manual import first_block_of
from harness.portable import TOOLCHAIN, built, venv_with, with_pip
from harness.postgres import Cluster
from harness.stack import USERS
from harness.system import CHECKOUT, run

GLIBC = {"libc.so.6", "libm.so.6", "libdl.so.2", "libpthread.so.0", "librt.so.1"}
ONLY_ON_LINUX = (
    "epoll|eventfd|inotify|signalfd|prctl|renameat2|sync_file_range|memfd|getmntent"
    "|program_invocation|statfs|sendfile|fallocate|strverscmp"
)


def assert_portable(program, *others):
    headers = run("objdump", "-p", program).stdout
    assert {each for each in re.findall(r"NEEDED +(?!ld-)(\S+)", headers)} <= GLIBC | set(others)
    assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", headers))) <= 28
    assert not re.search("RPATH|RUNPATH", headers)


def test_the_client_needs_only_an_old_glibc_and_finds_the_hosts_authorities(secure):
    assert_portable(built("spillway"))
    root = secure.start_site().dir / "root"
    glibc = next(TOOLCHAIN.glob("*/sysroot/lib64"))
    for folder in ("lib64", "etc/pki/tls/certs", "home"):
        (root / folder).mkdir(parents=True)
    for name in (*GLIBC, "libnss_files.so.2", next(glibc.glob("ld-linux*")).name):
        shutil.copy(glibc / name, root / "lib64")
    (root / "etc/hosts").write_text("127.0.0.1 localhost\n")
    (root / "etc/nsswitch.conf").write_text("hosts: files\n")
    for file in (built("spillway"), secure.acme.key):
        shutil.copy(file, root)

    def spillway(*words, check=True):
        return run("chroot", root, "/spillway", *words, env={"HOME": "/home"}, check=check)

    setup = ("setup", secure.ledger.url, "--key", "/acme.key")
    assert "certificate" in spillway(*setup, check=False).stderr
    shutil.copy(secure.dir / "ca.pem", root / "etc/pki/tls/certs/ca-bundle.crt")
    spillway(*setup)
    (root / "in.txt").write_text("there and back")
    job = spillway("submit", "--wait", "--send=in.txt", "--wrap=cp in.txt out.txt").stdout.strip()
    spillway("get", job, "results")
    assert (root / "results/out.txt").read_text() == "there and back"
    secure.audit()


def test_the_portable_client_opens_a_wallets_export(tmp_path):
    """Two of its libraries have an Argon2, and only one of them can do this."""
    wallet = json.loads(run("node", STAND_IN / "wallet.mjs", "open sesame").stdout)
    (tmp_path / "export").write_text(wallet["armor"])
    (tmp_path / "words").write_text("open sesame")
    command = ("chain", "import-key", "export", "key", "--passphrase-file", "words")
    assert run(built("spillway"), *command, cwd=tmp_path).stdout.strip() == wallet["address"]


def test_our_part_of_the_client_makes_no_call_that_only_linux_has(fresh):
    def linux_calls(program):
        return re.findall(ONLY_ON_LINUX, run("nm", "-Du", fresh.bin / program).stdout)

    # Asio's headers choose these on Linux, and others elsewhere. Our code must not name them.
    asios = {"epoll", "eventfd"}
    assert set(linux_calls("spillwayd")) > asios >= set(linux_calls("spillway"))
    folders = ("adapters", "chain", "cli", "core", "finance", "ledger")
    sources = [source for folder in folders for source in (CHECKOUT / folder).rglob("*.[ch]pp")]
    assert sources and not [
        source for source in sources if re.search("|".join(asios), source.read_text())
    ]


def test_auditwheel_accepts_the_wheel(fresh):
    wheel = built("*.whl")
    command = ("/usr/bin/python3", "-m", "auditwheel", "show", wheel)
    shown = " ".join(run(*command, env={"PYTHONPATH": "/opt/spillway-auditwheel"}).stdout.split())
    oldest = re.search(r'consistent with the following platform tag: "manylinux_2_(\d+)_', shown)
    assert "manylinux_2_28_" in wheel.name and int(oldest[1]) <= 28


@pytest.mark.slow
def test_pip_installs_from_a_clone_and_from_its_git_url(stack):
    clone = stack.dir / "clone"
    git = ("git", "-c", "user.name=Test", "-c", "user.email=test@example.org")
    listing = (*git, "-c", f"safe.directory={CHECKOUT}", "ls-files", "-co", "--exclude-standard")
    for name in run(*listing, cwd=CHECKOUT).stdout.splitlines():
        if (CHECKOUT / name).is_file():
            (clone / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, clone / name)
    for step in (("init",), ("add", "--all"), ("commit", "--message=All")):
        run(*git, *step, cwd=clone)

    sources = {"path": clone, "git": f"git+{clone.as_uri()}"}
    bins = [venv_with(stack.dir / name, source) for name, source in sources.items()]
    shutil.rmtree(clone)
    for bin in bins:
        assert_portable(bin / "spillway")
        code = "import spillway; spillway.submit(command='true').wait(check=True)"
        run(bin / "python", "-c", code, env=stack.acme.env())
    stack.audit()


@pytest.mark.slow
def test_three_commands_lead_a_user_without_root_to_a_settled_job_and_the_example_runs(prefix):
    user, home = USERS["zenith"], prefix / "home"
    shutil.copytree(CHECKOUT / "deploy", prefix / "deploy")
    home.mkdir()
    shutil.copy(built("*.whl"), home)
    shutil.chown(home, user)

    def shell(text, **variables):
        env = with_pip(HOME=str(home), PATH="/usr/bin:/bin", **variables)
        env = {name: value for name, value in env.items() if not name.startswith("XDG_")}
        return run("bash", "-ec", text, env=env, user=user, cwd=home, timeout=600).stdout

    advice = shell(f"{prefix}/deploy/demo --keep", SPILLWAY_BUILD=str(prefix))
    try:
        commands = first_block_of("docs/tenant/install.md", "sh").splitlines()
        assert len(commands) == 3
        commands[1] = re.search(r"spillway setup .*", advice)[0]  # With the demo's own address.
        shell("python3 -m venv venv; . venv/bin/activate\n" + "\n".join(commands))
        job = json.loads(shell("venv/bin/spillway show 5 --json"))
        assert (job["state"], job["held"]) == ("completed", "0.000000") and job["cost"]

        (home / "example.py").write_text(first_block_of("docs/tenant/python.md", "python"))
        printed = shell("venv/bin/python example.py")
        shown = first_block_of("docs/tenant/python.md", "text")
        assert re.sub(r"0\.\d{6}", "", printed) == re.sub(r"0\.\d{6}", "", shown)
    finally:
        shell(advice.splitlines()[-1])


@pytest.mark.slow
def test_a_job_runs_through_the_rpms_programs_with_a_worker_that_the_site_built(fresh):
    root, package = fresh.dir / "root", built("*.rpm")
    root.mkdir()
    rpm = ("rpm", "--root", root, "--dbpath", "/rpmdb")
    needs = run(*rpm, "--install", "--noscripts", package, check=False).stderr
    assert "libc.so.6" in needs and "libsystemd.so.0" in needs and "slurm" not in needs
    run(*rpm, "--install", "--noscripts", "--nodeps", package)
    run(*rpm, "--verify", "--noscripts", "--nodeps", "--nouser", "--nogroup", "spillway")
    run("bash", "-nc", run("rpm", "-qp", "--qf", "%{POSTIN}\n%{PREUN}", package).stdout)

    unpacked = fresh.dir / "unpacked"
    unpacked.mkdir()
    run("tar", "-xf", built("*.tar.gz"), "--strip-components=1", "-C", unpacked)
    run("diff", "--recursive", unpacked, root / "usr")
    fresh.bin = root / "usr/bin"
    for unit in ("spillwayd", "spillway-ledger"):
        text = (root / f"usr/lib/systemd/system/{unit}.service").read_text()
        assert_portable(root / re.search(r"ExecStart=/(\S+)", text)[1], "libsystemd.so.0")
    assert_portable(fresh.bin / "spillway-site")

    fresh.use_postgres(Cluster(fresh.cleanup))
    fresh.start_slurm().start_market().daemon.start()
    fresh.daemon.complains("spillway-build-worker")
    fresh.daemon.stop()
    build = fresh.bin / "spillway-build-worker"
    assert "slurm-devel" in run(build, fresh.dir, check=False).stderr
    assert "gcc-toolset-12" in run(build, env={"CXX": "/nowhere"}, check=False).stderr
    # This compiler sees glibc 2.28 and none of this machine's headers, like an old site's.
    run(build, env={"CXX": str(next(TOOLCHAIN.glob("bin/*-gnu-g++")))}, timeout=1800)
    job = fresh.start_site().acme.submit().running()
    workers = {Path(f"/proc/{worker.pid}/exe").resolve() for worker in fresh.daemon.workers()}
    assert workers == {fresh.bin / "spillway-worker"}
    job.completes()
    fresh.audit()
