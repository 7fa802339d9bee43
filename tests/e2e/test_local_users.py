"""The site's own users come first: the order of starts, making way, and opening hours."""

import json
import time
from datetime import datetime, timedelta, timezone

import pytest

from harness.bills import micros
from harness.stack import USERS
from harness.system import stays, wait_for

BASIC, MULTIFACTOR = "PriorityType=priority/basic", "PriorityType=priority/multifactor"
QUICK_BACKFILL = "SchedulerParameters=batch_sched_delay=0,sched_interval=1,bf_interval=1"
WHOLE = ("-N2", "--exclusive")


def utc(seconds):
    return (datetime.now(timezone.utc) + timedelta(seconds=seconds)).strftime("%Y-%m-%dT%H:%M:%SZ")


def local(stack, *options):
    usual = ("--parsable", "-t10", "-o/dev/null", "--chdir=/", "--wrap=sleep 600")
    return stack.lab("sbatch", *usual, *options).strip()


def state(stack, number):
    return stack.lab.job(number)["JobState"]


def starts(stack, number):
    wait_for(f"the local job {number} to start", lambda: state(stack, number) == "RUNNING")
    return number


def held_back(job, code="local_jobs_waiting"):
    job.waits_for(code)
    wait_for("the hold", lambda: job.stack.lab.job(job.slurm_id)["Priority"] == "0")


@pytest.fixture
def yielding(fresh):
    fresh.config["site"] |= {"local_jobs": "yield", "grace": "600s"}
    return fresh


@pytest.mark.parametrize("priority", [BASIC, MULTIFACTOR])
@pytest.mark.parametrize("policy", [None, "equal"])
def test_an_earlier_market_job_starts_after_a_local_one(fresh, priority, policy):
    if policy:
        fresh.config["partitions"]["batch"]["local_jobs"] = policy
    stack = fresh.up(priority)
    busy = starts(stack, local(stack, *WHOLE))
    job = stack.acme.submit("linger", *WHOLE)
    job.waits_for("resources")
    later = local(stack, *WHOLE)
    if not policy:
        held_back(job)
    stack.lab("scancel", busy)
    if not policy:
        starts(stack, later)
        assert not job.starts
        stack.lab("scancel", later)
    job.running()
    assert (state(stack, later) == "PENDING") == bool(policy)
    job.completes()


def test_slurm_keeps_the_order_while_the_daemon_is_away(fresh):
    stack = fresh.up(BASIC)
    busy = starts(stack, local(stack, *WHOLE))
    job = stack.acme.submit("true", *WHOLE)
    job.waits_for("resources")
    stack.daemon.kill()
    later = local(stack, *WHOLE)
    stack.lab("scancel", busy)
    starts(stack, later)
    assert not job.starts


def test_no_market_job_is_backfilled_or_comes_through_a_higher_partition(fresh):
    fresh.config["partitions"]["high"] = {"cpu_hour": "1"}
    stack = fresh.up(QUICK_BACKFILL, "PartitionName=high Nodes=c1,c2 PriorityTier=9")
    starts(stack, local(stack, "--exclusive", "-wc1", "-t600"))
    wide = local(stack, *WHOLE)
    wait_for("the offer", lambda: "closed just now" in stack.acme("offers"))
    jobs = [stack.acme.submit("true", "-t1", f"-p{name}") for name in ("batch", "high")]
    for job in jobs:
        job.waits_for("local_jobs_waiting")
    stack.acme.submit("true", "-pgpu").completes()
    assert not any(job.starts for job in jobs)
    stack.lab("scancel", wide)
    for job in jobs:
        job.completes()


@pytest.mark.parametrize("priority", [BASIC, MULTIFACTOR])
def test_classes_order_the_markets_jobs_and_none_lifts_itself(fresh, priority):
    fresh.config["classes"] = {"slow": {"nice": 100}, "quick": {"nice": -100}}
    stack = fresh.up(priority)
    busy = starts(stack, local(stack, *WHOLE))
    slow, cheat = (stack.acme.submit("linger", "--class=slow", *WHOLE) for _ in range(2))
    slow.waits_for("resources")
    stack.lab.update(f"JobId={cheat.slurm_id}", "Nice=0", user=USERS["acme"])
    cheat.never_ran("cancelled", "changed_in_slurm")
    quick = stack.acme.submit("linger", "--class=quick", *WHOLE)
    held_back(slow, "priority")
    stack.lab("scancel", busy)
    quick.running()
    assert not slow.starts
    quick.completes(), slow.completes()


def test_as_few_jobs_as_will_do_make_way_and_those_that_lose_least(yielding):
    stack = yielding.up()
    old = stack.acme.submit("linger", "-c8").running()
    small = stack.acme.submit("linger", "-c4").running()
    time.sleep(3)
    young = stack.zenith.submit("linger", "-c4").running()

    first = starts(stack, local(stack, "-c4"))
    ended = young.ends("failed", "preempted")
    assert micros(ended["cost"]) == 0 and young.records()[-1]["relief"] == "preemption"
    assert old.state == small.state == "running"
    (entry,) = stack.daemon.audit("yielded")
    assert entry["job"] == young.id and entry["detail"].endswith(f"local job {first}")

    stack.lab("scancel", first)
    young = stack.zenith.submit("linger", "-c4").running()
    starts(stack, local(stack, "--exclusive"))
    old.ends("failed", "preempted")
    small.completes(), young.completes()
    stack.check_books()


def test_the_job_that_holds_the_gpu_or_the_memory_makes_way(yielding):
    stack = yielding.up()
    a100, t4 = (
        stack.acme.submit("linger", "-pgpu", f"--gres=gpu:{ask}").running()
        for ask in ("a100:2", "t4:3")
    )
    hog = stack.acme.submit("linger", "--mem=15G").running()
    starts(stack, local(stack, "--mem=15G"))
    bystanders = [stack.acme.submit("linger", f"-p{name}").running() for name in ("gpu", "batch")]
    starts(stack, local(stack, "-pgpu", "--gres=gpu:t4:2"))
    t4.ends("failed", "preempted")
    starts(stack, local(stack, "--mem=8G"))
    hog.ends("failed", "preempted")
    for job in (a100, *bystanders):
        job.completes()


@pytest.mark.parametrize(
    "option, script",
    [
        ("--no-requeue", "trap 'echo TERM; exit 0' TERM; echo ready; linger"),
        ("--signal=B:USR1@1", "trap 'echo USR1; exit 0' USR1; echo ready; linger"),
        (
            "--signal=USR2@1",
            """srun -n1 -N1 sh -c 'trap "echo USR2; exit" USR2; echo ready
            while :; do sleep 0.2; done'""",
        ),
    ],
)
def test_a_job_that_yields_gets_its_signal_once(yielding, option, script):
    stack = yielding.up()
    job = stack.acme.submit(script, option, *WHOLE).running()
    wait_for("the trap", lambda: "ready" in job.logs())
    starts(stack, local(stack))
    job.ends("failed", "preempted")
    assert job.logs().split().count(script.split("echo ")[1][:4]) == 1


@pytest.mark.parametrize("accounting", [True, False])
def test_a_job_that_yields_runs_again_if_it_may(yielding, accounting):
    stack = yielding.up(accounting=accounting)
    job = stack.acme.submit("linger", "--requeue", *WHOLE).running()
    time.sleep(6)
    stack.lab("scancel", starts(stack, local(stack)))
    job.runs_again()
    time.sleep(1)
    ended = job.completes()
    assert [each["relief"] for each in job.records() if each["last"]] == ["preemption", None]
    assert "preempted" in [event["reason_code"] for event in ended["timeline"]]
    stack.check_books()

    def recent():
        (batch, _) = stack.acme.json("offers")[0]["partitions"]
        return batch.get("recent_runs"), batch.get("preempted_runs")

    wait_for("the offer to count the runs", lambda: recent() == (2, 1))
    assert "600 s of grace (50% of 2 recent run(s) were preempted)" in stack.acme("offers")


def test_of_an_array_only_the_tasks_in_the_way_yield(yielding):
    stack = yielding.up()
    array = stack.acme.submit("linger", "--array=0-1", "-c8")
    wait_for("both tasks", lambda: len(array.starts) == 2)
    starts(stack, local(stack))
    array.release()
    array.reaches("failed")
    assert {array.task(index)["reason_code"] for index in (0, 1)} == {"preempted", "succeeded"}


@pytest.mark.parametrize("ender", ["wrapper", "daemon"])
def test_a_job_that_does_not_listen_is_ended_after_its_grace(yielding, ender):
    yielding.config["partitions"]["batch"]["grace"] = "6s"
    stack = yielding.up()
    # The second kills its wrapper's timer.
    cheat = "pkill -9 -s 0 -f 'spillway-[g]race'" if ender == "daemon" else ":"
    job = stack.acme.submit(
        f"trap 'date +%s' TERM; echo ready; while :; do sleep 0.5; {cheat}; done", *WHOLE
    ).running()
    wait_for("the trap", job.logs)
    waiting = local(stack)
    job.shows("yielding")
    warned = wait_for("the warning", lambda: [x for x in job.logs().split() if x.isdigit()])[0]
    if ender == "wrapper":
        stack.daemon.kill()
    starts(stack, waiting)
    assert int(stack.lab.job(waiting)["StartTime"]) >= int(warned) + 4
    if ender == "wrapper":
        stack.daemon.start()
    assert micros(job.ends("failed", "preempted")["cost"]) == 0
    stack.check_books()


def test_nothing_yields_to_a_job_that_could_not_start_anyway(yielding):
    stack = yielding.start_slurm("AccountingStorageEnforce=limits", accounting=True)
    stack.lab.add_account("market", [USERS["acme"]])
    stack.lab.add_account("small", ["root"], "MaxTRESPerJob=cpu=2")
    stack.start_market().start_site()
    own = starts(stack, local(stack, "--exclusive", "-wc1"))
    job = stack.acme.submit("linger", "--exclusive").running()
    local(stack, "--hold")
    local(stack, f"--dependency=afterok:{own}")
    local(stack, "--begin=now+1hour")
    local(stack, "--account=small", "-c4")
    behind_local = [local(stack, *WHOLE), local(stack, "-wc1")]
    stays("the market's job", lambda: job.show()["reason_code"] is None, 8)
    stack.lab("scancel", *behind_local)
    starts(stack, local(stack))
    job.ends("failed", "preempted")


def test_jobs_that_can_never_start_hide_no_job_behind_them(yielding):
    stack = yielding.up()
    stack.lab.update("NodeName=c1", "State=DRAIN", "Reason=test")
    job = stack.acme.submit("linger", "-pbatch", "--exclusive").running()
    for _ in range(130):
        local(stack, "-wc1")
    starts(stack, local(stack))
    job.ends("failed", "preempted")


def test_a_tenants_reserved_nodes_work_while_local_jobs_wait_for_others(fresh):
    fresh.config["tenants"]["acme"]["reservation"] = "market"
    stack = fresh.start_slurm()
    terms = ("StartTime=now", "Duration=60", "Nodes=c2", f"Users={USERS['acme']},root")
    stack.lab("scontrol", "create", "reservation", "ReservationName=market", *terms)
    stack.start_market().start_site()
    starts(stack, local(stack, "--exclusive"))
    local(stack)
    stack.zenith.submit("true").waits_for("local_jobs_waiting")
    stack.acme.submit("true").completes()

    starts(stack, local(stack, "--reservation=market", "--exclusive"))
    local(stack, "--reservation=market")
    stack.acme.submit("true").waits_for("local_jobs_waiting")


def test_a_workflow_goes_on_while_a_local_job_waits_for_its_head(prefix, fresh):
    fresh.bin = prefix / "bin"
    stack = fresh.up(QUICK_BACKFILL)
    script = "linger; sbatch --wait --time=1 --wrap=true"
    head = stack.acme.submit(script, "--workflow", "--budget=1").running()
    waiting = local(stack, *WHOLE)
    wait_for("the daemon to see it", lambda: "closed just now" in stack.zenith("offers"))
    other = stack.zenith.submit("true", "--time=1")
    other.waits_for("local_jobs_waiting")
    head.completes()
    starts(stack, waiting)
    assert not other.starts


def test_slurms_own_preemption_is_left_to_slurm(yielding):
    stack = yielding.up(
        "PreemptType=preempt/partition_prio",
        "PreemptMode=CANCEL",
        "PartitionName=urgent Nodes=c1,c2 PriorityTier=9 PreemptMode=OFF",
        "PreemptExemptTime=00:00:12",
    )
    job = stack.acme.submit("linger", *WHOLE).running()
    stack.lab("scancel", starts(stack, local(stack, "-purgent")))
    assert micros(job.ends("failed", "preempted")["cost"]) == 0
    assert not stack.daemon.audit("yielded")

    # Slurm preempts nothing for a job of the same partition.
    job = stack.acme.submit("linger", *WHOLE).running()
    starts(stack, local(stack))
    job.ends("failed", "preempted")
    assert stack.daemon.audit("yielded")


def test_submit_says_that_a_partition_yields_and_prefers_another(yielding):
    yielding.config["partitions"]["gpu"]["local_jobs"] = "first"
    acme = yielding.up().acme

    def dry_run(*options):
        run = acme.json("submit", "--dry-run", "-t60", "--wrap=true", *options)
        return run["spec"]["partition"], " ".join(run["notices"])

    partition, notices = dry_run()
    assert partition == "gpu" and "'batch' is preemptible and the job cannot be requeued" in notices
    partition, notices = dry_run("-pbatch")
    assert partition == "batch" and "600 s of grace" in notices and "unless it has" in notices
    partition, notices = dry_run("--requeue")
    assert partition == "batch" and "covers 1 full run(s)" in notices
    assert "covers 3 full run(s)" in dry_run("--requeue", "--ceiling=0.15")[1]


def test_the_report_and_the_metrics_show_what_the_market_cost_local_users(stack):
    job = stack.acme.submit("sleep 1; linger", *WHOLE).running()
    waiting = local(stack, "-c4")
    time.sleep(8)
    cost = job.completes()["cost"]
    starts(stack, waiting)

    def batch():
        days = json.loads(stack.daemon.site("report", "--json").stdout)["days"]
        days = [day for day in days if day["partition"] == "batch"]
        figures = ("local_cpu_seconds", "market_cpu_seconds", "local_waits", "local_wait_seconds")
        return {key: sum(day[key] for day in days) for key in figures}

    wait_for("the report", lambda: batch()["local_waits"])
    shown, run = stack.lab.job(waiting), job.runs()[0]
    waited = int(shown["StartTime"]) - int(shown["SubmitTime"])
    assert batch()["local_waits"] == 1 and waited - 3 <= batch()["local_wait_seconds"] <= waited
    wait_for("the use", lambda: batch()["market_cpu_seconds"] >= 16 * (run.seconds - 4))
    text = stack.daemon.site("report").stdout
    assert f"The market earned {cost} USD. Its jobs kept 1 local job(s) waiting" in text
    assert "nothing" in stack.daemon.site("report", "--to=2020-01-01").stdout
    assert "2026-03-01" in stack.daemon.site("report", "--from=May", check=False).stderr


def test_a_job_is_admitted_only_if_it_can_end_before_maintenance(fresh):
    fresh.config["maintenance"] = [{"start": utc(1800), "end": utc(3600)}]
    stack = fresh.up()
    said = stack.acme.attempt("submit", "--dry-run", "-t60", "--wrap=true").stderr
    assert "could not end before the maintenance" in said
    long = stack.acme.submit("true", "-t60")
    long.waits_for("maintenance", stack.config["maintenance"][0]["end"])
    stack.acme.submit("true", "-t10").completes()
    assert long.show()["slurm_job_id"] is None
    del stack.config["maintenance"]
    stack.daemon.reload()
    long.completes()


@pytest.mark.parametrize("daemon", ["up", "away"])
def test_a_pending_job_does_not_start_too_late_and_runs_afterwards(fresh, daemon):
    stack = fresh.up()
    busy = starts(stack, local(stack, *WHOLE))
    job = stack.acme.submit("true", "-t1")
    job.waits_for("resources")
    latest_start = time.time() + 25
    stack.config["maintenance"] = [{"start": utc(85), "end": utc(7200)}]
    stack.daemon.reload()
    wait_for("the deadline", lambda: stack.lab.job(job.slurm_id)["Deadline"].isdigit())
    if daemon == "away":
        stack.daemon.kill()
    time.sleep(max(latest_start + 1 - time.time(), 0))
    stack.lab("scancel", busy)
    stays("the job waits", lambda: not job.starts, 5)
    if daemon == "away":
        stack.daemon.start()
    job.waits_for("maintenance")
    del stack.config["maintenance"]
    stack.daemon.reload()
    job.completes()
    stack.check_books()


def test_a_job_must_fit_the_partitions_hours(fresh):
    hour = datetime.now(timezone.utc).hour
    hours = f"{(hour - 2) % 24}:00-{(hour + 2) % 24}:00"
    fresh.config["partitions"] = {"batch": {"cpu_hour": "0.01", "hours": [hours]}}
    stack = fresh.up()
    assert "--time=03:59:00" in stack.acme.refusal("submit", "-t240", "--wrap=true")
    stack.acme.submit("true", "-t180").waits_for("outside_hours", "could not end")
    stack.acme.submit("true", "-t30").completes()
