"""A throw-away copy of this machine, with systemd as its first process and no network."""

import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from .system import BUILD, CHECKOUT, DEADLINE, PATH, descendants, run, wait_for

# Its systemd gets a cgroup of its own, and none of the units that set up a real machine.
BOOT = """
mount -t cgroup2 cgroup2 /sys/fs/cgroup
rm -rf /usr/sbin/policy-rc.d /etc/systemd/system/* /lib/systemd/system/*.target.wants
mount --make-rshared /
ip address add 192.0.2.1/32 dev lo  # Slurm resolves no name on a host that has only 127.0.0.1.
exec env container=bwrap /lib/systemd/systemd --unit=systemd-journald.service
"""
JOIN = ("sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"')


class Machine:
    def __init__(self, pid, cgroup):
        self.pid = pid
        self.cgroup = cgroup

    def __call__(self, script, user=None, check=True):
        """Runs a shell command inside, and returns its output."""
        inside = (
            *JOIN,
            self.cgroup / "init.scope",
            "nsenter",
            f"--target={self.pid}",
            "--all",
            "--root",
            "--wd",
        )
        become = ("runuser", "-u", user, "--") if user else ()
        return run(*inside, *become, "bash", "-ec", script, check=check, timeout=300).stdout


@contextmanager
def booted():
    root = run("findmnt", "--first-only", "-no", "TARGET", "-t", "cgroup2").stdout.strip()
    cgroup = Path(tempfile.mkdtemp(prefix="spillway-test.", dir=root))
    cgroup.chmod(0o755)
    command = [*JOIN, cgroup, "bwrap"]
    command += "--overlay-src / --tmp-overlay / --proc /proc --dev /dev --tmpfs /run".split()
    command += "--ro-bind /sys /sys --ro-bind /proc/sys /proc/sys --tmpfs /sys/fs/cgroup".split()
    command += "--perms 1777 --tmpfs /tmp --cap-add ALL --die-with-parent --as-pid-1".split()
    for folder in (CHECKOUT, BUILD):  # They may lie in /tmp, or on another file system.
        command += ["--ro-bind", folder, folder]
    command += [f"--unshare-{each}" for each in ("pid", "net", "ipc", "uts", "cgroup")]
    with subprocess.Popen([*command, "sh", "-ec", BOOT], env=PATH, cwd="/") as outer:
        first = wait_for("its first process", lambda: descendants(outer.pid))[0]
        try:
            machine = Machine(first.pid, cgroup)
            state = "systemctl is-active systemd-journald"
            wait_for("systemd", lambda: machine(state, check=False) == "active\n")
            yield machine
        finally:
            first.signal(signal.SIGKILL)
            outer.wait(DEADLINE)
            run("find", cgroup, "-depth", "-type", "d", "-delete")
