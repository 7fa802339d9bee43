"""The guards between one tenant and another, and between a tenant and the site."""

import shutil
import subprocess

import pytest

from harness.stack import DAEMON_USER, USERS
from harness.system import run, stays, wait_for

POOL = ["mail", "news"]


def test_a_job_reads_nothing_of_the_site_or_another_tenant(fresh):
    stack = fresh.start_slurm()
    stack.use_token(stack.lab.token(3600))
    stack.start_market().start_site()
    other = stack.zenith.submit("echo private >file; echo private >$HOME/file; linger").running()
    wait_for("its file", lambda: (stack.workspace / "zenith/home/file").exists())
    processes = [stack.daemon.process.pid] + [child.pid for child in stack.daemon.children()]
    secrets = [
        stack.site.key,
        stack.dir / "slurm.jwt",
        stack.state / "journal.db",
        other.folder / "file",
        stack.workspace / "zenith/home/file",
    ]
    assert all(path.exists() for path in secrets)
    secrets += [f"/proc/{pid}/{part}" for pid in processes for part in ("environ", "mem")]
    script = 'for path; do head -c1 "$path" >/dev/null 2>&1 && echo "read $path"; done; env'
    job = stack.acme.submit(script, arguments=["/etc/passwd", *secrets])
    job.completes()
    lines = job.logs().splitlines()
    assert [line for line in lines if line.startswith("read ")] == ["read /etc/passwd"]
    assert not [line for line in lines if "JWT" in line]


@pytest.mark.parametrize("link", ["ln -sf", "ln -f"])
def test_a_job_cannot_make_us_follow_a_link(stack, link):
    victim = stack.dir / "victim"
    victim.mkdir()
    (victim / "file").write_text("PRIVATE")
    (victim / "file").chmod(0o600)
    job = stack.acme.submit(
        f"rm out; {link} {stack.site.key} out; {link} {victim}/file taken; "
        f"ln -s {victim} $HOME/up; true",
        "--output=out",
    )
    job.completes()
    desk = stack.acme.work_in({"file": "overwritten"})
    stack.acme.attempt("fetch", job.id)
    stack.acme.attempt("files", "put", "file", "up/file")
    stack.acme.attempt("files", "rm", "-r", "up/")
    fetched = [
        path.read_text() for path in desk.rglob("*") if path.is_file() and not path.is_symlink()
    ]
    assert "PRIVATE" not in job.logs() + "".join(fetched)
    assert (victim / "file").read_text() == "PRIVATE"


def test_sbatch_fails_in_an_ordinary_job_and_names_the_way_to_do_it(stack):
    bash = stack.acme.prepare('PATH=/usr/bin; sbatch --wrap=true; echo "bash $?"')
    job = stack.acme.submit('sbatch --wrap=true; echo "sh $?"')
    bash.script.write_text(bash.script.read_text().replace("#!/bin/sh", "#!/bin/bash"))
    for each in (job, bash.submit()):
        each.completes()
        assert "--workflow" in each.logs() and each.logs().endswith("sh 1\n")
    assert len(stack.lab.jobs()) == 2


@pytest.mark.slow
@pytest.mark.parametrize("accounting", [True, False])
def test_a_smuggled_job_that_ends_while_the_daemon_is_away_is_audited_once(fresh, accounting):
    stack = fresh.up(*["MinJobAge=2"] * accounting, accounting=accounting)
    job = stack.acme.submit("linger; /usr/bin/sbatch --parsable -o/dev/null --wrap=true >child")
    job.running()
    stack.daemon.stop()
    job.release()
    wait_for(
        "both to end", lambda: not (stack.lab.jobs() if accounting else stack.lab.queue()), 200
    )
    child = (job.folder / "child").read_text().strip()
    stack.daemon.start()
    (entry,) = wait_for("the audit", lambda: stack.daemon.audit("intrusion"))
    assert entry["tenant"] == "acme" and f"Slurm job {child} of user games" in entry["detail"]
    job.completes()
    stack.daemon.stop()
    stack.daemon.start()
    stack.acme.submit("true").completes()
    stays("it is audited once", lambda: stack.daemon.audit("intrusion") == [entry])


def test_a_job_that_calls_the_real_sbatch_is_found_cancelled_and_logged(fresh):
    fresh.config["tenants"]["zenith"]["allow_own_jobs"] = True
    stack = fresh.up()
    smuggle = f"""export SLURM_CONF={stack.lab.conf}
        /usr/bin/sbatch --parsable -o/dev/null --wrap 'sleep 600'
        /usr/bin/sbatch --parsable -o/dev/null --array=1-3 --hold --wrap true
        linger"""
    job, allowed = stack.acme.submit(smuggle), stack.zenith.submit(smuggle)
    wait_for("both submits", lambda: len(job.logs().split()) == len(allowed.logs().split()) == 2)
    for number in job.logs().split():
        wait_for("the cancel", lambda: stack.lab.job(number)["JobState"] == "CANCELLED")
        assert f"Slurm job {number} of user games did not come through" in stack.daemon.log
    assert [entry["tenant"] for entry in stack.daemon.audit("intrusion")] == ["acme", "acme"]
    assert all(
        stack.lab.job(number)["JobState"] != "CANCELLED" for number in allowed.logs().split()
    )
    job.completes()


def test_a_job_that_copies_our_token_is_still_not_ours(stack):
    job = stack.acme.submit().running()
    token = stack.lab.job(job.slurm_id)["Command"].split("/")[-1]
    stack.lab.hold_batch()
    # sbatch gives a script by its whole path, so this takes the part of a client of libslurm.
    poser = stack.dir / "poser.c"
    poser.write_text(
        """#include <slurm/slurm.h>
        #include <unistd.h>
        int main(int, char** argv) {
          job_desc_msg_t job; submit_response_msg_t* answer;
          slurm_init(nullptr); slurm_init_job_desc_msg(&job);
          job.script = (char*)"#!/bin/sh\\nsleep 600\\n"; job.work_dir = (char*)"/tmp";
          job.argc = job.env_size = 1; job.argv = job.environment = argv + 1;
          job.user_id = getuid(); job.group_id = getgid(); job.time_limit = 1;
          return slurm_submit_batch_job(&job, &answer) || printf("%u", answer->job_id) < 0;
        }"""
    )
    run("g++", "-x", "c++", poser, "-lslurm", "-o", stack.dir / "poser")
    # The same, and what would be the next attempt's.
    for posed in (token, token.replace(".1.", ".2.")):
        number = stack.lab(stack.dir / "poser", posed, user=USERS["acme"])
        wait_for("the cancel", lambda: stack.lab.job(number)["JobState"] == "CANCELLED")
    assert job.completes()["slurm_job_id"] == 1 and len(stack.daemon.audit("intrusion")) == 2


@pytest.mark.parametrize(
    "user, words",
    [("root", "may not be root"), ("games", "is a system user"), ("nobody", "is a system user")],
)
def test_root_and_system_users_are_refused(fresh, user, words):
    fresh.config["ledger"]["url"] = fresh.ledger.url
    del fresh.config["site"]["min_tenant_uid"], fresh.config["tenants"]["zenith"]
    fresh.config["tenants"]["acme"]["user"] = user
    assert words in fresh.daemon.refusal()


def test_a_pool_leases_each_user_to_one_tenant_for_good(fresh):
    first, second, third = (fresh.add_tenant(name) for name in ("first", "second", "third"))
    fresh.config["pool"] = {"users": POOL}
    stack = fresh.up()
    with stack.daemon.stopped():
        too_large = third.submit("true", "-c4")
        stack.config["pool"]["max_cpus"] = 2
    too_large.never_ran("rejected", "exceeds_limit", "2 CPUs")
    assert "2 CPUs" in third.learns_of_limit("-c4")
    first.work_in({"input": "sent"})
    jobs = [first.submit("id -un; cat input", "--send=input"), second.submit("id -un")]
    assert [job.completes() and job.logs().split() for job in jobs] == [["mail", "sent"], ["news"]]
    stack.daemon.kill()
    stack.daemon.start()
    third.submit().never_ran("rejected", "tenant_not_served")
    assert stack.daemon.status()["leases"] == {"first": "mail", "second": "news"}

    # A daemon that has lost its journal finds the leases again by who owns the folders.
    running = second.submit().running()
    stack.daemon.stop()
    stack.state.rename(stack.dir / "lost")
    stack.daemon.start()
    running.completes()
    third.submit().never_ran("rejected", "tenant_not_served")
    assert stack.daemon.status()["leases"] == {"second": "news"}
    stack.audit()


def test_a_directory_outage_delays_a_job_but_never_rejects_it(fresh):
    known = open("/etc/passwd").read()
    passwd = fresh.dir / "passwd"
    passwd.write_text("".join(x for x in known.splitlines(True) if not x.startswith("games:")))
    stack = fresh.start_slurm().start_market()
    own_view = 'mount --bind "$0" /etc/passwd && exec "$@"'
    stack.daemon.launch("unshare", "--mount", "sh", "-c", own_view, passwd, *stack.daemon.command())
    wait_for("the site's offer", lambda: stack.acme.json("offers"))
    job = stack.acme.submit("true")
    stack.daemon.complains("was not found")
    stack.zenith.submit("true").completes()
    assert job.state == "waiting"
    passwd.write_text(known)
    job.completes()
    stack.audit()


def test_it_works_where_root_has_no_rights_on_the_workspace(fresh):
    stack = fresh.start_slurm().start_market()
    for folder, owner in ((stack.workspace, "nobody"), (stack.state, DAEMON_USER)):
        folder.mkdir()
        shutil.chown(folder, owner)
    (stack.state / "kept-by-its-owner").touch()
    for tenant in ("acme", "zenith"):
        (stack.workspace / tenant).mkdir(0o700)
        shutil.chown(stack.workspace / tenant, USERS[tenant])
    squashed = ("setpriv", "--bounding-set=-dac_override,-dac_read_search,-chown,-fowner")
    assert run(*squashed, "ls", stack.workspace / "acme", check=False).returncode > 0
    stack.daemon.launch(*squashed, *stack.daemon.command())
    wait_for("the site's offer", lambda: stack.acme.json("offers"))
    stack.acme.work_in({"input": "sent"})
    job = stack.acme.submit("cat input", "--send=input")
    assert job.completes() and job.logs() == "sent"
    stack.audit()


def test_nothing_in_the_workspace_is_locked(stack):
    traced = stack.dir / "locks"
    pids = [stack.daemon.process.pid, *(child.pid for child in stack.daemon.children())]
    pids += [stack.lab.pid("slurmd-c1"), stack.lab.pid("slurmd-c2")]
    command = [
        "strace",
        "-fy",
        "-o",
        traced,
        "-e",
        "trace=flock,fcntl,mkdirat",
        *(f"-p{pid}" for pid in pids),
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as tracer:
        for _ in pids:
            assert "attached" in tracer.stderr.readline()
        stack.acme.work_in({"input": "sent"})
        stack.acme.submit("cat input", "--send=input").completes()
        tracer.terminate()
        tracer.communicate()
    calls = [line for line in traced.read_text().splitlines() if str(stack.workspace) in line]
    assert calls and not [line for line in calls if "flock(" in line or "SETLK" in line]


def test_a_state_folder_on_a_network_file_system_is_refused(fresh):
    fresh.state.mkdir()
    run("bindfs", "-o", "subtype=sshfs", fresh.marks, fresh.state)
    fresh.cleanup.callback(run, "umount", "--lazy", fresh.state)
    fresh.config["ledger"]["url"] = fresh.ledger.url
    assert "network file system (sshfs)" in fresh.daemon.refusal()
