"""The operator's limits, held against what Slurm itself recorded."""

import time
from collections import Counter
from datetime import datetime, timedelta, timezone

import pytest

from harness import bills
from harness.stack import USERS
from harness.system import stays, wait_for

WEIGHTS = {"acme": 1, "zenith": 2, "cleo": 3}


def utc(seconds):
    return (datetime.now(timezone.utc) + timedelta(seconds=seconds)).strftime("%Y-%m-%dT%H:%M:%SZ")


def peak(spans):
    """The most that was held at once. What ends in a second is gone before what starts in it."""
    changes = sorted([(a, n) for a, _, n in spans] + [(b, -n) for _, b, n in spans])
    return max(sum(n for _, n in changes[: count + 1]) for count in range(len(changes)))


def tenant_of(run):
    return run.work_dir.split("/")[-3]


@pytest.mark.slow
def test_three_competing_tenants_keep_every_limit_and_get_their_weights(fresh):
    fresh.add_tenant("cleo")
    fresh.config["limits"] = {"max_cpus": 22, "max_tasks": 10, "max_nodes": 10, "max_memory": "3G"}
    fresh.config["limits"] |= {"max_gpus": {"t4": 2}, "max_submits_per_minute": 150}
    fresh.config["partitions"]["batch"]["max_cpus"] = 14
    fresh.config["partitions"]["gpu"]["max_jobs"] = 3
    for name, weight in WEIGHTS.items():
        fresh.config["tenants"][name] |= {"weight": weight, "max_cpus": 14}
    stack = fresh.up("MinJobAge=3600")
    stack.daemon.site("drain")
    for tenant in stack.credit:
        sizes = {"acme": ("-c2",), "zenith": ("-c2", "-c4"), "cleo": ("-c2",)}[tenant.name]
        for number in range(35 * WEIGHTS[tenant.name]):
            tenant.submit("sleep 4", sizes[number % len(sizes)])
        tenant.submit("sleep 4", "-pgpu", "--gres=gpu:t4:1", "-c2", "--array=1-3")
    stack.daemon.site("resume")

    def done():
        return sum(sum(job.starts.values()) for job in stack.scripts)

    wait_for("a third of the jobs", lambda: done() >= 50, 300)
    stack.daemon.kill()
    stack.daemon.start()
    wait_for("the rest", lambda: done() >= 130, 400)
    stack.daemon.site("cancel-all")
    stack.audit()

    runs = [run for run in stack.lab.runs() if run.seconds > 0]
    submitted = {int(job["JobId"]): int(job["SubmitTime"]) for job in stack.lab.jobs()}

    def held(amount, among=lambda run: True):
        """A single job counts from its submit, and an array's task from its start."""
        return peak(
            [(r.start if r.task else submitted[r.id], r.end, amount(r)) for r in runs if among(r)]
        )

    assert held(lambda run: run.cpus) <= 22 and held(lambda run: 1) <= 10
    assert held(lambda run: run.memory_mib) <= 3072
    assert held(lambda run: run.gpus.get("t4", 0)) <= 2
    assert held(lambda run: run.cpus, lambda run: run.partition == "batch") == 14
    assert (
        peak([(at, at + 60, 1) for at in {r.attempt: submitted[r.id] for r in runs}.values()])
        <= 150
    )
    for name in WEIGHTS:
        assert held(lambda run: run.cpus, lambda run: tenant_of(run) == name) <= 14

    # What they compete for is the batch partition's CPUs.
    used = Counter()
    for run in runs:
        if run.partition == "batch":
            used[tenant_of(run)] += run.cpus * (run.end - submitted[run.id])
    shares = {name: used[name] / used.total() * sum(WEIGHTS.values()) for name in WEIGHTS}
    print("shares:", shares)
    assert shares == pytest.approx(WEIGHTS, rel=0.1)


def test_an_array_counts_through_a_throttle_that_follows_the_limit(fresh):
    fresh.config["tenants"]["acme"]["max_cpus"] = 4
    stack = fresh.up()
    job = stack.acme.submit("linger", "-c2", "--array=0-5").running()
    wait_for("two tasks", lambda: len(job.starts) == 2)
    stays("two tasks", lambda: len(job.starts) == 2)
    assert stack.daemon.limits()["tenants.acme.max_cpus"]["used"] == 4

    stack.daemon.site("limits", "tenants.acme.max_cpus", "8")
    wait_for("four tasks", lambda: len(job.starts) == 4)
    stack.daemon.kill()
    stack.daemon.start()
    stays("four tasks", lambda: len(job.starts) == 4)
    assert "set to 8" in stack.daemon.site("limits").stdout

    stack.daemon.site("limits", "--reset", "tenants.acme.max_cpus")
    wait_for("the lower throttle", lambda: stack.lab.job(job.slurm_id)["ArrayTaskThrottle"] == "2")
    job.completes()
    stack.audit()


def test_what_could_never_fit_is_refused_and_what_no_longer_fits_waits(fresh):
    fresh.config["partitions"]["gpu"]["tenants"] = ["zenith"]
    stack = fresh.up()
    too_much = {"-c6": "4 CPUs", "-a1-3": "3 tasks", "-t61": "--time"}
    with stack.daemon.stopped():
        unaware = {words: stack.acme.submit("true", option) for option, words in too_much.items()}
        stack.config["tenants"]["acme"] |= {
            "max_cpus": 4,
            "max_array_size": 2,
            "max_walltime": "1h",
        }
    for option, words in too_much.items():
        unaware[words].never_ran("rejected", "exceeds_limit", words)
        assert words in stack.acme.learns_of_limit(option)
    stack.zenith("submit", "--dry-run", *too_much, "--wrap=true")
    assert len(stack.daemon.audit("refused")) == 3
    assert "gpu" not in stack.acme("offers") and "gpu" in stack.zenith("offers")
    assert "no partition 'gpu'" in stack.acme.refusal("submit", "-pgpu", "--wrap=true")

    first = stack.acme.submit("linger", "-c2").running()
    second = stack.acme.submit("true", "-c4")
    second.waits_for("limit_reached", "acme", "4 CPUs")
    stack.daemon.site("limits", "tenants.acme.max_cpus=2")
    second.waits_for("exceeds_limit", "2 CPUs")
    stack.acme.submit("true")
    first.completes()
    stack.scripts[-1].completes()
    stack.daemon.site("limits", "tenants.acme.max_cpus", "none")
    second.completes()
    stack.audit()


def test_a_budget_counts_what_is_committed_and_what_is_spent(fresh):
    fresh.config["partitions"]["batch"] = {"cpu_hour": "3"}
    fresh.config["tenants"]["acme"]["budget"] = "1.5"
    stack = fresh.up()
    first = stack.acme.submit().running()
    second = stack.acme.submit()
    second.waits_for("budget_reached", "1.5")
    assert stack.daemon.limits()["tenants.acme.budget"]["used"] == bills.micros("1")
    costs = [bills.micros(job.completes()["cost"]) for job in (first, second)]
    stack.daemon.stop()
    stack.daemon.start()
    assert stack.daemon.limits()["tenants.acme.budget"]["used"] == sum(costs) > 0


def test_a_job_leaves_slurms_queue_when_its_time_there_is_up(fresh):
    fresh.config["partitions"]["batch"]["max_queue_time"] = "3s"
    stack = fresh.up()
    stack.lab.hold_batch()
    stack.acme.submit().never_ran("cancelled", "queue_time_limit")
    stack.audit()


def test_a_partition_opens_by_its_hours_and_yields_to_local_jobs(fresh):
    closed_today = (datetime.now(timezone.utc) + timedelta(days=3)).strftime("%a")
    fresh.config["partitions"]["batch"] |= {"hours": [closed_today], "max_local_pending": 0}
    fresh.config["site"]["local_jobs"] = "equal"
    stack = fresh.up()
    job = stack.acme.submit("true")
    job.waits_for("outside_hours", closed_today)
    assert f"open {closed_today} (UTC); closed just now" in stack.acme("offers")

    local = ("sbatch", "--parsable", "-o/dev/null", "--wrap=sleep 600")
    stack.lab(*local, "--exclusive", "-wc1")
    stack.lab(*local, "--hold")
    waiting = stack.lab(*local, "-wc1").strip()
    stack.daemon.stop()
    del stack.config["partitions"]["batch"]["hours"]
    stack.daemon.start()
    job.waits_for("local_jobs_waiting")
    stack.lab("scancel", waiting)
    job.completes()


def test_maintenance_shows_in_the_offer_and_stops_the_clock(fresh):
    stack = fresh.up()
    stack.config["maintenance"] = [{"start": utc(-60), "end": utc(3600), "reason": "new disks"}]
    stack.daemon.reload()
    wait_for("the notice", lambda: "new disks" in stack.acme("offers"))
    job = stack.acme.submit("true", "--expires=20s")
    job.waits_for("maintenance", "new disks")
    time.sleep(21)
    stack.daemon.kill()
    del stack.config["maintenance"]
    stack.daemon.start()
    job.completes()


def test_a_class_sets_qos_nice_and_price_and_slurm_preempts_it(fresh):
    fresh.config["partitions"]["batch"] = {"cpu_hour": "3.6"}
    fresh.config["site"]["local_jobs"] = "equal"
    spot = {"qos": "scavenger", "nice": 500, "price_factor": "0.5", "preemptible": True}
    fresh.config["classes"] = {"spot": spot, "usual": {"default": True}}
    fresh.config["tenants"]["acme"]["reservation"] = "market"
    stack = fresh.start_slurm("PreemptType=preempt/qos", "PreemptMode=CANCEL", accounting=True)
    lab = stack.lab
    lab("sacctmgr", "-i", "add", "qos", "scavenger")
    lab("sacctmgr", "-i", "modify", "qos", "normal", "set", "preempt=scavenger")
    lab.add_account("acme", [USERS["acme"]], "qos=normal,scavenger", "defaultqos=normal")
    where = ("ReservationName=market", "StartTime=now", "Duration=60", "Nodes=c2")
    lab("scontrol", "create", "reservation", *where, f"Users={USERS['acme']},root")
    stack.start_market().start_site()
    assert "spot (prices x 0.50, preemptible)" in stack.acme("offers")
    assert "it has spot, usual" in stack.acme.refusal("submit", "--class=gold", "--wrap=true")

    job = stack.acme.submit("linger", "--qos=spot", "-c8").running()
    shown = lab.job(job.slurm_id)
    assert (shown["QOS"], shown["Nice"], shown["Reservation"]) == ("scavenger", "500", "market")
    time.sleep(2)
    lab("sbatch", "--reservation=market", "--exclusive", "-t1", "-o/dev/null", "--wrap=true")
    ended = job.ends("failed", "preempted")
    (accounted,) = wait_for("accounting", lambda: [each for each in job.runs() if each.end])
    assert bills.micros(ended["cost"]) == accounted.seconds * 8 * 500 > 0
    assert {record["class"] for record in job.records()} == {"spot"}

    for options, change in ((["--class=spot"], "Nice=0"), ([], "QOS=scavenger")):
        changed = stack.acme.submit("true", "--hold", *options)
        blocker = lab(
            "sbatch",
            "--parsable",
            "--reservation=market",
            "--exclusive",
            "-t1",
            "-o/dev/null",
            "--wrap=sleep 60",
        ).strip()
        wait_for("the node to be taken", lambda: lab.job(blocker)["JobState"] == "RUNNING")
        stack.acme("release", changed.id)
        changed.until("seen in Slurm's queue", lambda job: job.get("slurm_says"))
        lab.update(f"JobId={changed.slurm_id}", change, user=USERS["acme"])
        changed.never_ran("cancelled", "changed_in_slurm")
        lab("scancel", blocker)
    stack.check_books()


@pytest.mark.parametrize("change", ["ArrayTaskThrottle=3", "Gres=gpu:a100:1"])
def test_a_job_cannot_take_back_what_a_limit_denies_it(stack, change):
    stack.lab.update("NodeName=g[1-2]", "State=DRAIN", "Reason=test")
    job = stack.acme.submit("true", "-pgpu", "--gres=gpu:t4:1", "--array=1-3")
    number = job.slurm_id
    stack.daemon.site("limits", "max_gpus.t4", "1")
    wait_for("the narrowing", lambda: stack.daemon.limits()["limits.max_gpus.t4"]["used"] == 1)
    stack.lab.update(f"JobId={number}", change, user=USERS["acme"])
    job.never_ran("cancelled", "changed_in_slurm")


def test_a_restored_journal_admits_nothing_past_the_jobs_that_it_lacks(fresh):
    fresh.config["limits"]["max_jobs"] = 2
    stack = fresh.up()
    stack.zenith.submit("true").completes()
    stack.daemon.site("backup", stack.dir / "backup.db")
    running = [stack.acme.submit().running() for _ in range(2)]
    waiting = stack.zenith.submit("true")
    stack.daemon.stop()
    stack.daemon.site("restore", stack.dir / "backup.db")
    stack.daemon.start()
    stack.daemon.healthy()
    stays("the third job out", lambda: len(stack.lab.jobs()) == 3)
    for job in (*running, waiting):
        job.completes()
    stack.audit()


@pytest.mark.slow
def test_an_idle_job_is_warned_and_ended_and_a_busy_one_is_not(fresh):
    probe = fresh.dir / "gpu-use"
    probe.write_text(f"#!/bin/sh\necho 0\ncat {fresh.marks}/use.$1 2>/dev/null || echo 1\n")
    probe.chmod(0o755)
    fresh.config["idle"] = {
        "after": "15s",
        "grace": "10s",
        "gpu_command": [str(probe)],
        "cpu_percent": 1,
    }
    stack = fresh.up("JobAcctGatherType=jobacct_gather/linux")
    gpu = ("-pgpu", "--gres=gpu:t4:1")
    busy_gpu = stack.acme.submit(f"echo 80 >{stack.marks}/use.$SLURM_JOB_ID; linger", *gpu)
    spin = "while [ ! -e {}/enough ]; do :; done".format(stack.marks)
    busy = stack.acme.submit(spin)
    idle = [stack.acme.submit("sleep 600"), stack.acme.submit("sleep 600", *gpu)]
    for job in idle:
        assert job.shows("idle_warning")["state"] == "running"
    for job in idle:
        job.ends("cancelled", "idle")
    (stack.marks / "enough").touch()
    busy.completes()
    assert busy_gpu.completes()["used"]["gpu_percent"] == 80
    assert "80% at the peak" in stack.acme("show", busy_gpu.id)
    assert {entry["job"] for entry in stack.daemon.audit("warned")} == {job.id for job in idle}
    stack.audit()
