"""Each way in which a run is allocated and ends, and what it then costs."""

import signal

import pytest

from harness import bills
from harness.bills import micros, reconciles, unix_time
from harness.market import LINGER
from harness.system import stays, wait_for

PREEMPTION = (
    "PreemptType=preempt/partition_prio",
    "PartitionName=urgent Nodes=c1,c2 PriorityTier=9 PreemptMode=OFF",
)


@pytest.fixture
def metered(fresh):
    """Long runs are reported every two seconds."""
    fresh.config["metering"]["interval"] = "2s"
    return fresh


def charged(job, run=0):
    """Waits until this run has cost something."""
    wait_for(
        "a charge", lambda: any(r["run"] == run and micros(r["amount"]) for r in job.records())
    )
    return job


def total(records, key):
    return sum(record[key] for record in records)


def preempt(stack):
    local = ("-purgent", "-N2", "--exclusive", "-t1", "--output=/dev/null", "--wrap=true")
    stack.lab("sbatch", *local)


@pytest.mark.parametrize("accounting", [True, False])
def test_what_slurm_allocated_is_billed(fresh, accounting):
    stack = fresh.up(accounting=accounting)
    # Options, then CPUs, MiB and GPUs.
    shapes = [
        ("-p batch -n1", 2, 200, {}),
        ("-p batch -n3 -c2 --mem-per-cpu=300M", 6, 1800, {}),
        ("-p batch -N2 --mem=1G", 4, 2048, {}),
        ("-p batch --mem=0", 2, 16000, {}),
        ("-p gpu --gres=gpu:t4:2", 2, 200, {"t4": 2}),
        ("-p gpu --gpus=t4:2", 2, 200, {"t4": 2}),
        ("-p gpu --gpus-per-node=t4:2", 2, 200, {"t4": 2}),
        ("-p gpu --gres=gpu:3", 2, 200, {"t4": 3}),
        ("-p gpu --gres=gpu:a100:1 --exclusive --mem=1G", 8, 1024, {"a100": 2}),
        ("-p gpu -N2 --gres=gpu:1", 4, 400, {"a100": 1, "t4": 1}),
    ]
    jobs = [stack.acme.submit("sleep 2", *options.split()) for options, *_ in shapes]
    stack.audit()
    for job, (options, cpus, memory, gpus) in zip(jobs, shapes):
        (record,) = job.records()
        seconds = record["seconds"]
        assert seconds >= 2 and job.state == "completed", options
        assert (record["cpu_seconds"], record["memory_mib_seconds"], record["gpu_seconds"]) == (
            cpus * seconds,
            memory * seconds,
            {kind: count * seconds for kind, count in gpus.items()},
        ), options


@pytest.mark.parametrize(
    "site",
    [
        "",
        "MaxMemPerCPU=2000",
        "SelectTypeParameters=CR_Socket_Memory",
        "DefCpuPerGPU=2\nDefMemPerGPU=3000",
    ],
)
def test_the_ceiling_covers_a_full_run_of_what_slurm_really_allocates(fresh, site):
    fresh.config["partitions"]["whole"] = {"cpu_hour": "0.03", "memory_gib_hour": "0.001"}
    stack = fresh.up("PartitionName=whole Nodes=c1,c2 OverSubscribe=EXCLUSIVE MaxTime=60", site)
    shapes = [
        "-n1",
        "-n3",
        "-n3 -c3",
        "-n9",
        "-N2 -n2",
        "-N1-2 -n3",
        "-N2 --ntasks-per-node=3",
        "-c5 --mem-per-cpu=1G",
        "--mem=9G",
        "--mem=0",
        "--exclusive",
        "--exclusive --mem-per-cpu=1G",
        "-p whole",
        "-p gpu --gres=gpu:1",
        "-p gpu --gpus=5",
        "-p gpu -n2 --gpus-per-task=1",
        "-p gpu --gres=gpu:t4:3 --cpus-per-gpu=1",
        "-p gpu --gres=gpu:2 --mem-per-gpu=1G",
        "-p gpu --gres=gpu:t4:3 --mem=1G",
        "-p gpu --gres=gpu:t4:1 --mem=0",
        "-p gpu --gres=gpu:t4:1 -c2 --mem-per-cpu=200M",
        "-p gpu -N2 -n5 --gpus=4",
        "-p gpu --exclusive",
        "-p gpu --gres=gpu:t4:1 --exclusive",
    ]
    jobs = [stack.acme.submit("true", *options.split()) for options in shapes]
    ended, runs = stack.final_jobs(), {bills.job_of(run): run for run in stack.lab.runs()}
    for options, job in zip(shapes, jobs):
        assert ended[job.id]["state"] == "completed", (options, ended[job.id]["reason"])
        run = runs[job.id]
        full = bills.cost_of(run, stack.config["partitions"][run.partition], run.limit_seconds)
        assert 0 < full <= micros(ended[job.id]["ceiling"]), (options, run)
    stack.audit()


def test_a_partitions_defaults_for_each_gpu_apply(fresh):
    prices = {"cpu_hour": "0.03", "memory_gib_hour": "0.001", "gpu_hour": {"a100": "0"}}
    fresh.config["partitions"]["fat"] = prices
    stack = fresh.up("PartitionName=fat Nodes=g1 DefCpuPerGPU=4 DefMemPerGPU=5000")
    job = stack.acme.submit("sleep 1", "-pfat", "--gres=gpu:2")
    ceiling = micros(job.completes()["ceiling"])
    (run,) = job.runs()
    assert (run.cpus, run.memory_mib) == (8, 10000)
    assert ceiling == bills.cost_of(run, stack.config["partitions"]["fat"], run.limit_seconds)


def test_a_long_run_is_reported_at_intervals_that_add_up_to_one_rounding(metered):
    stack = metered.up(accounting=True)
    job = stack.acme.submit(LINGER, "-c3", "--mem=777M").running()
    wait_for("interim records", lambda: len(job.records()) >= 3)
    so_far = job.show()
    assert so_far["state"] == "running" and micros(so_far["cost"]) > 0
    assert micros(so_far["cost"]) + micros(so_far["held"]) == micros(so_far["ceiling"])
    job.completes()
    stack.audit()

    records, (run,) = job.records(), job.runs()
    assert [record["last"] for record in records] == [False] * (len(records) - 1) + [True]
    assert [record["start"] for record in records[1:]] == [each["end"] for each in records[:-1]]
    assert (unix_time(records[0]["start"]), unix_time(records[-1]["end"])) == (run.start, run.end)
    assert total(records, "seconds") == run.seconds


def test_an_idle_job_pays_for_its_allocation_and_not_for_the_cpu_time_it_used(fresh):
    stack = fresh.up(accounting=True)
    job = stack.acme.submit("sleep 3", "-c8")
    stack.audit()
    (record,) = job.records()
    assert record["cpu_seconds"] >= 24 and record["cpu_used_seconds"] in (None, 0, 1)


def test_suspended_time_is_free_and_the_job_stays_alive(metered):
    stack = metered.up(accounting=True)
    job = charged(stack.acme.submit().running())
    stack.lab("scontrol", "suspend", job.slurm_id)
    job.shows("suspended")
    stays("the job is alive", lambda: job.state == "running", 5)
    stack.lab("scontrol", "resume", job.slurm_id)
    job.completes()
    stack.audit()
    (run,) = job.runs()
    assert total(job.records(), "seconds") <= run.end - run.start - 4


@pytest.mark.parametrize("watched", [True, False])
def test_a_job_requeued_twice_is_billed_for_its_three_runs(fresh, watched):
    stack = fresh.up(accounting=True)
    job = stack.acme.submit("sleep 1; echo ran >>runs; linger", "--requeue").running()
    if not watched:
        stack.daemon.stop()
    for number in (1, 2):
        runs = job.folder / "runs"
        wait_for("a second of work", lambda: runs.exists() and len(runs.read_text()) == 4 * number)
        stack.lab("scontrol", "requeue", job.slurm_id)
        job.runs_again()
    if not watched:
        stack.daemon.start()
    job.completes()
    stack.audit()
    assert sorted(record["run"] for record in job.records() if record["last"]) == [0, 1, 2]
    assert stack.lab.calls()["REQUEST_SUBMIT_BATCH_JOB"] == 1


@pytest.mark.slow
def test_a_job_that_overruns_its_limit_times_out_and_pays_only_for_its_walltime(fresh):
    stack = fresh.up("OverTimeLimit=60")  # Slurm itself would let it run for another hour.
    # The script ends with 0 when Slurm stops it, which must not pass for success.
    job = stack.acme.submit("trap 'exit 0' TERM; linger", "--time=1")
    ended = job.ends("timeout", "time_limit", seconds=240)
    assert ended["cost"] == ended["ceiling"]
    assert total(job.records(), "seconds") == 60 <= job.runs()[0].seconds
    assert stack.acme.attempt("wait", job.id).returncode != 0
    stack.audit()


@pytest.mark.slow
def test_a_job_that_overruns_its_limit_is_ended_while_the_daemon_is_away(fresh):
    stack = fresh.up("OverTimeLimit=60")
    job, paused = (stack.acme.submit("linger", "--time=1").running() for _ in range(2))
    stack.daemon.kill()
    stack.lab("scontrol", "suspend", paused.slurm_id)
    wait_for("half its time", lambda: job.runs()[0].seconds > 50)
    stack.lab("scontrol", "resume", paused.slurm_id)
    wait_for("its end", lambda: stack.lab.job(job.slurm_id)["JobState"] == "CANCELLED", 120)
    assert 60 < job.runs()[0].seconds <= 100
    assert stack.lab.job(paused.slurm_id)["JobState"] == "RUNNING"
    paused.release()
    stack.daemon.start()
    assert job.reaches("timeout")["cost"] == job.show()["ceiling"]
    stack.check_books()


def test_exit_codes_and_signals_are_reported_as_a_shell_has_them(stack):
    endings = {
        "exit 1": 1,
        "exit 255": 255,
        "no-such-command": 127,
        "kill -KILL $$": 128 + signal.SIGKILL,
        "kill -TERM $$": 128 + signal.SIGTERM,
        "kill -SEGV $$": 128 + signal.SIGSEGV,
    }
    jobs = {ending: stack.acme.submit(f"sleep 1; {ending}") for ending in endings}
    assert {ending: job.reaches("failed")["exit_code"] for ending, job in jobs.items()} == endings
    for ending, job in jobs.items():
        job.ends("failed", "signal" if ending.startswith("kill") else "exit_code")
    stack.audit()


def test_a_signal_for_the_batch_script_reaches_the_tenants_script(stack):
    job = stack.acme.submit("trap 'exit 42' USR1; echo ready; linger").running()
    wait_for("the trap", job.logs)
    stack.lab("scancel", "--batch", "--signal=USR1", job.slurm_id)
    assert job.reaches("failed")["exit_code"] == 42
    stack.audit()


def test_a_job_killed_for_its_memory_fails_and_is_billed(fresh):
    """With no cgroups Slurm never says OUT_OF_MEMORY: it calls this run a launch failure."""
    stack = fresh.up(
        "JobAcctGatherParams=OverMemoryKill", "JobAcctGatherFrequency=task=1", accounting=True
    )
    hog = "import time; kept = b'x' * 100_000_000; time.sleep(300)"
    job = stack.acme.submit(f'sleep 1; /usr/bin/python3 -c "{hog}"', "--mem=20M")
    ended = job.reaches("failed")
    assert micros(ended["cost"]) > 0 and "memory limit" in job.logs().lower()
    stack.audit()


@pytest.mark.slow
def test_a_reconfigure_changes_no_charge_of_a_job_that_times_out_unseen(stack):
    """From 23.11 on it starts a new controller, which the restart stands in for before that."""
    job = stack.acme.submit("linger", "--time=1").running()
    deaf = stack.acme.submit("trap '' TERM; linger", "--time=1").running()
    stack.daemon.stop()
    stack.lab.save_state() if stack.lab.is_22_05 else stack.lab("scontrol", "reconfigure")
    wait_for("the time limit", lambda: not stack.lab.queue(), 240)
    stack.daemon.start()
    for each in (job, deaf):
        ended = each.reaches("timeout")
        assert ended["cost"] == ended["ceiling"]
    stack.audit()


def fail_node(stack, job):
    node = stack.lab.job(job.slurm_id)["BatchHost"]
    stack.lab.update(f"NodeName={node}", "State=DOWN", "Reason=test")


def test_a_node_failure_gives_back_what_the_run_had_cost(metered):
    stack = metered.up(accounting=True)
    job = charged(stack.acme.submit().running())
    fail_node(stack, job)
    ended = job.ends("failed", "node_failure")
    assert micros(ended["cost"]) == 0
    refund = job.records()[-1]
    assert refund["relief"] == "node_failure" and micros(refund["amount"]) < 0
    stack.audit()


@pytest.mark.parametrize("accounting", [True, False])
def test_a_job_requeued_after_a_node_failure_pays_only_for_its_second_run(metered, accounting):
    stack = metered.up(accounting=accounting)
    job = charged(stack.acme.submit(LINGER, "--requeue").running())
    # The lab takes a node back into service as soon as it answers.
    stack.lab.kill("slurmd-" + stack.lab.job(job.slurm_id)["BatchHost"])
    fail_node(stack, job)
    job.runs_again()
    charged(job, run=1).completes()
    stack.audit()
    assert sum(micros(each["amount"]) for each in job.records() if each["run"] == 0) == 0
    assert stack.lab.calls()["REQUEST_SUBMIT_BATCH_JOB"] == 1


@pytest.mark.parametrize("preemptible", [False, True])
def test_a_preempted_run_is_free_unless_it_was_sold_as_preemptible(metered, preemptible):
    metered.config["partitions"]["batch"]["preemptible"] = preemptible
    stack = metered.up(*PREEMPTION, "PreemptMode=CANCEL", accounting=True)
    job = charged(stack.acme.submit(LINGER, "-pbatch").running())
    preempt(stack)
    ended = stack.final_jobs()[job.id]
    assert (ended["state"], ended["reason_code"]) == ("failed", "preempted")
    assert (micros(ended["cost"]) > 0) == preemptible
    stack.audit()


def test_a_job_requeued_by_preemption_is_followed_and_its_first_run_is_free(metered):
    metered.config["partitions"]["batch"]["preemptible"] = False
    stack = metered.up(*PREEMPTION, "PreemptMode=REQUEUE", accounting=True)
    job = charged(stack.acme.submit(LINGER, "--requeue").running())
    preempt(stack)
    job.runs_again()
    charged(job, run=1).completes()
    stack.audit()
    assert [each["relief"] for each in job.records() if each["last"]] == ["preemption", None]


@pytest.mark.parametrize("by", ["partition", "qos"])
def test_the_offer_says_what_slurm_may_preempt_and_that_time_is_charged(metered, by):
    stack, lab = metered, metered.lab
    if by == "partition":
        stack.start_slurm(*PREEMPTION, "PreemptMode=CANCEL")
    else:
        stack.config["classes"] = {"usual": {"default": True}, "safe": {"qos": "urgent"}}
        stack.start_slurm("PreemptType=preempt/qos", "PreemptMode=CANCEL", accounting=True)
        lab("sacctmgr", "-i", "add", "qos", "urgent", "preempt=normal")
        lab.add_account("market", ["root", "games"], "qos=normal,urgent", "defaultqos=normal")
    (offer,) = stack.start_market().start_site().acme.json("offers")
    parts = offer["partitions"] + offer.get("classes", [])
    preemptible = [each["name"] for each in parts if each.get("preemptible")]
    assert preemptible == ["batch" if by == "partition" else "usual"]

    job = charged(stack.acme.submit(LINGER, "-pbatch").running())
    rank = ["-purgent"] if by == "partition" else ["--qos=urgent", "--account=market"]
    lab("sbatch", *rank, "-N2", "--exclusive", "-t1", "--output=/dev/null", "--wrap=true")
    job.ends("failed", "preempted")
    assert job.records()[-1]["relief"] is None
    (run,) = wait_for("its record", lambda: [each for each in job.runs() if each.end])
    assert total(job.records(), "seconds") == run.seconds
    stack.check_books()


def test_a_job_that_ends_in_its_grace_time_has_finished_unless_it_was_told_to_stop(metered):
    metered.config["partitions"]["graced"] = {"cpu_hour": "1", "preemptible": False}
    graced = "PartitionName=graced Nodes=c1,c2 GraceTime=600"
    stack = metered.up(*PREEMPTION, "PreemptMode=CANCEL", graced)
    finishes = charged(stack.acme.submit(LINGER, "-pgraced").running())
    saves = stack.acme.submit(
        """srun sh -c 'trap "echo saved; exit 0" TERM; echo ready; while :; do sleep 0.2; done'
        linger""",
        "-pgraced",
    )
    wait_for("the step", charged(saves).logs)

    def looks_again(job):
        records = len(job.records())
        wait_for("the daemon to have looked again", lambda: len(job.records()) > records + 1)

    # The daemon sees the job in its grace time only after the step has gone.
    looks_again(saves)
    stack.daemon.process.send_signal(signal.SIGSTOP)
    preempt(stack)
    wait_for("the step's end", lambda: f"{saves.slurm_id}.0" not in stack.lab("squeue", "--steps"))
    stack.daemon.process.send_signal(signal.SIGCONT)
    looks_again(saves)
    saves.release()
    ended = saves.ends("failed", "preempted")
    assert micros(ended["cost"]) == 0
    assert "saved" in saves.logs()

    assert stack.lab.job(finishes.slurm_id)["PreemptTime"].isdigit()
    assert micros(finishes.completes()["cost"]) > 0
    stack.check_books()


@pytest.mark.parametrize("accounting", [True, False])
def test_a_run_that_shrinks_unseen_is_billed_at_each_of_its_sizes(fresh, accounting):
    stack = fresh.up(accounting=accounting)
    lab = stack.lab
    seen = stack.acme.submit("linger", "-N2").running()
    lab.hold_batch()
    unseen = stack.acme.submit("linger", "-N2")
    unseen.reaches("pending")
    stack.daemon.stop()
    lab.open_batch()
    wait_for("both to run", lambda: unseen.starts)
    jobs = {job: job.slurm_id for job in (seen, unseen)}
    stays("they run on two nodes", lambda: len(lab.queue()) == 2, 3)
    for number in jobs.values():
        lab.update(f"JobId={number}", "NumNodes=1", user="games", cwd=stack.marks)
    stays("they run on one", lambda: len(lab.queue()) == 2, 3)
    for job in jobs:
        job.release()
    wait_for("both to end", lambda: not lab.queue())
    stack.daemon.start()
    for job, number in jobs.items():
        job.completes()
        start, cut, end = (int(lab.job(number)[at + "Time"]) for at in ("Start", "Resize", "End"))
        assert total(job.records(), "cpu_seconds") == 4 * (cut - start) + 2 * (end - cut)
    if accounting:
        reconciles(stack)
    stack.check_books()


def test_a_gpu_without_a_price_is_not_on_offer(fresh):
    prices = fresh.config["partitions"]["gpu"]["gpu_hour"] = {"a100": "1.51"}
    stack = fresh.up()

    def types_on_offer():
        (offer,) = stack.acme.json("offers")
        shapes = [shape for each in offer["partitions"] for shape in each["shapes"]]
        return {kind for shape in shapes for kind in shape["gpus"]}

    assert types_on_offer() == {"a100"}
    assert "t4" in stack.acme.refusal("submit", "-pgpu", "--gres=gpu:t4:1", "--wrap=true")
    stack.acme.refusal("submit", "-pgpu", "--gres=gpu:3", "--wrap=true")
    # With the priced GPUs taken, Slurm would give these two the others.
    first = stack.acme.submit(LINGER, "-pgpu", "--gres=gpu:a100:2").running()
    others = [stack.acme.submit("sleep 1", "-pgpu", ask) for ask in ("--gpus=1", "--exclusive")]
    for job in others:
        job.reaches("pending")
    for job in (first, *others):
        job.completes()
        assert job.runs()[0].gpus.keys() == {"a100"}

    prices["t4"] = "0"
    del stack.config["partitions"]["batch"]["cpu_hour"]
    stack.daemon.reload()
    stack.daemon.complains("'batch' is not offered, since it has no cpu_hour")
    wait_for("the new offer", lambda: types_on_offer() == {"a100", "t4"})
    stack.acme.refusal("submit", "-pbatch", "--wrap=true")
    stack.acme.submit("sleep 1", "-pgpu", "--gres=gpu:t4:1").completes()
    stack.audit()


def test_free_gpus_without_a_type_are_counted(fresh):
    fresh.config["partitions"]["gpu"]["gpu_hour"]["gpu"] = "1"
    lab = fresh.start_slurm().lab
    gres = lab.dir / "etc/gres.conf"
    gres.write_text(gres.read_text().replace("Type=t4", "Cores=0-3"))
    lab.conf.write_text(lab.conf.read_text().replace("gpu:t4:4", "gpu:4"))
    lab.kill("slurmd-g2")
    with lab.without("slurmctld"):
        for saved in (lab.dir / "state").glob("node_state*"):
            saved.unlink()
    lab.start("slurmd-g2")
    lab("sbatch", "-pgpu", "-wg2", "--gres=gpu:3", "-t5", "-o/dev/null", "--wrap=sleep 300")
    wait_for(
        "the GPUs to be taken", lambda: "gpu:(null):3" in lab("sinfo", "-ng2", "-OGresUsed:80")
    )
    (offer,) = fresh.start_market().start_site().acme.json("offers")
    (gpu,) = [each for each in offer["partitions"] if each["name"] == "gpu"]
    assert gpu["free"]["gpus"]["gpu"] == 1


def test_times_are_utc_whatever_the_zones(fresh):
    fresh.daemon.env["TZ"], fresh.ledger.env["TZ"] = "EAST-14", "WEST+11"
    fresh.client_env["TZ"] = "HALF-5:45"
    stack = fresh.up(accounting=True)
    job = stack.acme.submit("sleep 1")
    stack.audit()
    shown, (record,), (run,) = job.show(), job.records(), job.runs()
    stamps = [record["start"], record["end"], shown["started_at"], shown["ended_at"]]
    assert [unix_time(stamp) for stamp in stamps] == [run.start, run.end] * 2
    assert all(stamp.endswith("Z") for stamp in stamps)
    assert 0 <= run.start - unix_time(shown["posted_at"]) < 600
