"""A tenant changes a job that the site already has, and pays under the terms that held."""

import json
import signal
import time

import pytest

from harness.bills import micros, payload_of
from harness.market import Party
from harness.shims import Commands
from harness.stack import USERS
from harness.system import CHECKOUT, run, stays, wait_for

WHOLE = ("-N2", "--exclusive")


def update(job, *options):
    return job.tenant.json("update", job.id, *options)


def refused(job, *options):
    """Why, once the job is seen to have kept its terms and its escrow."""
    before, balance = job.show(), job.tenant.balance()
    message = job.tenant.refusal("update", job.id, *options)
    after = job.show()
    assert [after[key] == before[key] for key in ("resources", "partition", "ceiling")] == [1] * 3
    assert job.tenant.balance() == balance
    return message


def in_slurm(job, field):
    return job.stack.lab.job(job.slurm_id)[field]


def local(stack, *options):
    usual = ("--parsable", "-t10", "-o/dev/null", "--chdir=/", "--wrap=sleep 600")
    return stack.lab("sbatch", *usual, *options).strip()


def test_more_time_holds_more_and_the_records_name_the_amendment(stack):
    acme = stack.acme
    job = acme.submit("sleep 1; linger", "-t2").running()
    _, held = acme.balance()
    assert "--time=00:10:00" in acme("update", job.id, "-t10", "--dry-run")
    assert acme.balance()[1] == held
    shown = update(job, "--time=10")
    assert (shown["id"], shown["amendment"]["number"]) == (job.id, 1)
    assert abs(acme.balance()[1] - 5 * held) <= 5 and in_slurm(job, "TimeLimit") == "00:10:00"
    assert update(job, "--time=-4")["resources"]["minutes"] == 6
    assert abs(acme.balance()[1] - 3 * held) <= 5 and in_slurm(job, "TimeLimit") == "00:06:00"

    for options in (["-c2"], ["-pgpu"], ["-Jother"]):
        assert "has started" in refused(job, *options)
    for option in ("--output=elsewhere", "--comment=x", "--runs=3"):
        assert "only a job's resources" in refused(job, option)
    assert "no array" in refused(job, "--throttle=2")
    assert "nothing is to change" in refused(job)
    assert "no job" in stack.zenith.refusal("update", job.id, "-t9")

    ceiling = job.completes()["ceiling"]
    record = job.records()[-1]
    amendment = payload_of(record["amendment"])
    assert (amendment["number"], amendment["request"]) == (2, record["request"])
    assert record["ceiling"] == amendment["ceiling"] == ceiling
    assert "already completed" in acme.refusal("update", job.id, "-t9")
    assert len(stack.daemon.audit("amended")) == 2
    stack.audit()
    jose = ("node", CHECKOUT / "tests/node/verify-usage.mjs", stack.dir / "usage.jws")
    run(*jose, stack.site.public_key)


@pytest.mark.slow
def test_a_job_outlives_its_first_limit_and_is_warned_before_its_new_one(stack):
    body = "trap 'echo warned >>$SPILLWAY_JOB_DIR/warnings' USR1; linger"
    job = stack.acme.submit(body, "-t1", "--signal=B:USR1@5").running()
    update(job, "--time=+30")
    wait_for("the first limit to pass", lambda: job.runs()[0].seconds > 95, 150)
    assert not (job.folder / "warnings").exists()
    assert "has already run" in refused(job, "-t1")
    job.completes()
    assert sum(record["seconds"] for record in job.records()) > 95
    stack.audit()


@pytest.mark.slow
def test_a_shortened_job_pays_for_no_more_than_its_new_time(fresh):
    stack = fresh.up("OverTimeLimit=10")
    job = stack.acme.submit("linger", "--runs=2").running()
    update(job, "-t1")
    with stack.daemon.stopped():
        wait_for("its limit to pass", lambda: job.runs()[0].seconds > 65)
    job.reaches("timeout")
    assert sum(record["seconds"] for record in job.records()) == 60


def test_a_queued_job_keeps_its_id_its_files_and_where_it_can_its_place(fresh):
    fresh.config["classes"] = {"usual": {"default": True}, "cheap": {"price_factor": "1"}}
    stack = fresh.up(accounting=True)
    acme, lab = stack.acme, stack.lab
    acme.work_in({"input": "kept\n"})
    lab.hold_batch()
    lab.update("NodeName=g[1-2]", "State=DRAIN", "Reason=test")
    body = (
        'cat input; echo "$SLURM_JOB_PARTITION $SLURM_CPUS_PER_TASK $SLURM_MEM_PER_NODE"; sleep 1'
    )
    stays_put, moves = (acme.submit(body, "--send=input", "-c1") for _ in range(2))
    first = {job: job.slurm_id for job in (stays_put, moves)}
    priority = in_slurm(stays_put, "Priority")

    assert update(stays_put, "-Jrenamed", "-t5")["name"] == "renamed"
    other = acme.in_background("update", moves.id, "-c3", "--mem=200M", "--class=cheap")
    assert update(stays_put, "-pgpu", "--mem=300M")["partition"] == "gpu"
    assert other.wait() == 0, other.stderr.read()
    assert stays_put.slurm_id == first[stays_put]
    assert (in_slurm(stays_put, "Priority"), in_slurm(stays_put, "Partition")) == (priority, "gpu")
    wait_for("its new place", lambda: moves.slurm_id != first[moves])

    assert "CPU" in refused(moves, "-c999")
    assert "available credit" in refused(moves, "-t20", "--ceiling=5000")
    lab.update("NodeName=c[1-2],g[1-2]", "State=RESUME")
    for job, log in ((stays_put, "kept\ngpu 1 300\n"), (moves, "kept\nbatch 3 200\n")):
        job.completes()
        assert job.logs() == log
    stack.audit()


def test_a_job_without_an_association_gets_another_partition(stack):
    stack.lab.hold_batch()
    job = stack.acme.submit("echo $SLURM_JOB_PARTITION")
    job.reaches("pending")
    assert update(job, "-pgpu")["partition"] == "gpu"
    job.completes()
    assert job.logs() == "gpu\n"
    stack.check_starts()


def test_changes_in_quick_succession_cancel_nothing_and_multiply_no_escrow(stack):
    job = stack.acme.submit("sleep 1; linger", "--array=0-2%1", "-t100")
    job.task_reaches(0, "running")
    _, held = stack.acme.balance()
    for minutes in (10, 100, 30, 20, 100, 10, 100):
        update(job, f"-t{minutes}")
        time.sleep(0.7)
    assert stack.acme.balance()[1] <= held
    job.completes()
    stack.audit()


def test_a_change_undoes_nothing_of_the_operators_and_says_what_is_preemptible(fresh):
    fresh.config["partitions"]["gpu"]["local_jobs"] = "yield"
    stack = fresh.up("PriorityType=priority/basic")  # Under multifactor our nice is higher still.
    stack.lab.hold_batch()
    for setting in ("StartTime=now+1hour", "Nice=2000000000"):
        job = stack.acme.submit("true")
        stack.lab.update(f"JobId={job.slurm_id}", setting)
        assert "set it back" in refused(job, "--mem=120M")
    assert "preempted run" in stack.acme.attempt("update", job.id, "-pgpu", "--dry-run").stderr


def test_an_arrays_throttle_changes_as_it_runs(stack):
    job = stack.acme.submit("linger", "--array=0-3%1")
    wait_for("the first task", lambda: job.starts)
    stays("one task runs", lambda: len(job.starts) == 1, 2)
    assert "whole array" in stack.acme.refusal("update", f"{job.id}_0", "-t5")
    update(job, "--array=%3", "-t20")
    wait_for("two more", lambda: len(job.starts) == 3)
    stays("three tasks run", lambda: len(job.starts) == 3, 2)
    assert {each["TimeLimit"] for each in stack.our_queue()} == {"00:20:00"}
    job.completes()
    stack.audit()


def test_what_the_site_or_slurm_refuses_leaves_the_job_as_it_was(fresh):
    fresh.config["tenants"]["acme"]["account"] = "acme"
    stack = fresh.start_slurm("AccountingStorageEnforce=limits", accounting=True)
    lab = stack.lab
    lab("sacctmgr", "-i", "modify", "qos", "normal", "set", "MaxWall=30", "Flags=DenyOnLimit")
    lab.add_account("acme", [USERS["acme"], USERS["zenith"]])
    stack.start_market().start_site()
    job = stack.acme.submit("sleep 1; linger", *WHOLE).running()
    assert "Slurm refused it" in refused(job, "-t60")
    assert job.show()["amendment"]["outcome"] == "refused"
    assert "Slurm refused it" in stack.acme("show", job.id)

    window = ("StartTime=now+15minutes", "Duration=60", "Nodes=c1", "Users=root")
    lab("scontrol", "create", "reservation", "Reservation=course", *window)
    assert "reservation" in refused(job, "-t25")
    lab("scontrol", "delete", "Reservation=course")

    waiting = local(stack, *WHOLE)
    assert "site's own" in refused(job, "-t20")
    assert in_slurm(job, "TimeLimit") == "00:10:00"
    update(job, "-t8")
    lab("scancel", waiting)
    assert update(job, "-t20")["amendment"]["number"] == 5
    job.completes()
    assert len(stack.daemon.audit("amendment_refused")) == 3
    stack.audit()


def test_a_member_changes_its_own_jobs_within_its_budget(stack):
    ana = Party(stack, "ana")
    stack.acme("member", "add", "ana", ana.public_key, "--budget=0.02", "--expires=1h")
    own, tenants = ana.submit().running(), stack.acme.submit().running()
    update(own, "-t15")
    assert "budget" in refused(own, "-t600")
    assert ana.refusal("update", tenants.id, "-t15")
    assert stack.acme.json("update", own.id, "-t12")["amendment"]["number"] == 2
    for job in (own, tenants):
        job.completes()
    stack.audit()


@pytest.mark.parametrize("victim", ["daemon", "ledger", "slurmctld"])
def test_a_crash_in_the_middle_applies_it_once(stack, victim):
    lab = stack.lab
    lab.hold_batch()
    job = stack.acme.submit("echo $SLURM_MEM_PER_NODE; sleep 1", "--mem=100M")
    number = job.slurm_id
    lab.save_state()
    change = stack.acme.in_background("update", job.id, "--mem=700M", "--json")
    wait_for("Slurm to have it", lambda: lab.job(number)["MinMemoryNode"] == "700M")
    if victim == "slurmctld":
        lab.kill(victim)
        lab.start(victim)
    else:
        getattr(stack, victim).kill()
        getattr(stack, victim).start()
    shown, errors = change.communicate()
    assert json.loads(shown)["amendment"]["outcome"] == "applied", errors
    assert stack.acme.balance()[1] == micros(job.show()["ceiling"])
    lab.open_batch()
    job.completes()
    assert job.logs() == "700\n"
    stack.audit()


def test_one_that_loses_the_race_to_the_start_or_the_end_gives_its_escrow_back(stack):
    acme, lab = stack.acme, stack.lab
    ending = acme.submit().running()
    lab.hold_batch()
    starting = acme.submit("echo $SLURM_MEM_PER_NODE; sleep 1; linger", "--mem=100M")
    starting.waits_for("nodes_unavailable")
    held = acme.balance()[1]
    stack.daemon.signal(signal.SIGSTOP)
    changes = [
        acme.in_background("update", job.id, option)
        for job, option in ((starting, "--mem=700M"), (ending, "-t100"))
    ]
    for job in (starting, ending):
        job.until("amended", lambda shown: "amendment" in shown)
    assert acme.balance()[1] > held
    assert "yet to answer" in acme.refusal("update", ending.id, "-t50")
    ending.release()
    lab.open_batch()
    wait_for("the start", lambda: starting.starts)
    wait_for("the end", lambda: ending.runs()[0].state == "COMPLETED")
    time.sleep(1)
    stack.daemon.signal(signal.SIGCONT)
    for change, why in zip(changes, ("start", "ended")):
        message = change.communicate()[1]
        assert change.returncode and "goes on unchanged" in message and why in message
    ending.completes()
    assert acme.balance()[1] == micros(starting.show()["ceiling"])
    starting.completes()
    assert starting.logs() == "100\n" and "amendment" not in starting.records()[-1]
    stack.audit()


def test_scontrol_update_does_what_slurms_does(site):
    stack = site.up()
    commands = Commands(stack)
    stack.lab.hold_batch()
    job = commands.sbatch("sleep 1", reaches="pending")
    for words in (["TimeLimit=1:00:00", "JobName=later"], ["timelimit+=30"], ["TimeLimit=-15"]):
        done = commands.shim("scontrol", "update", f"JobId={job.id}", *words)
        assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert commands.agree("squeue", "-h", "-o%j %l") == "later 1:15:00\n"
    commands.shim("scontrol", "update", "job", job.id, "NumCPUs=4", check=True)
    for word in ("Priority=9", "NodeName=c1"):
        done = commands.shim("scontrol", "update", f"JobId={job.id}", word)
        assert done.returncode == 1 and f"not supported: {word}" in done.stderr
    stack.lab.open_batch()
    assert job.completes()["allocation"]["cpus"] == 4
    stack.audit()
