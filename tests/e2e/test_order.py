"""Arrays, dependencies, holds and start times."""

import json
import time

import pytest

from harness.bills import micros, unix_time
from harness.reasons import check_reason
from harness.system import stays, wait_for


def test_each_task_has_its_own_state_code_log_and_charge(stack):
    body = 'echo "task $SLURM_ARRAY_TASK_ID"; sleep 1; [ $SLURM_ARRAY_TASK_ID != 7 ] || exit 3'
    job = stack.acme.submit(body, "--array=1,3-7:2")
    assert stack.acme.attempt("wait", f"{job.id}_7").returncode == 3
    assert stack.acme.attempt("wait", f"{job.id}_1").returncode == 0
    shown = job.reaches("failed")
    assert [(task["task"], task["exit_code"]) for task in shown["tasks"]] == [
        (1, 0),
        (3, 0),
        (5, 0),
        (7, 3),
    ]
    assert sum(micros(task["cost"]) for task in shown["tasks"]) == micros(shown["cost"]) > 0
    assert stack.acme("logs", f"{job.id}_5") == "task 5\n"
    assert "has no task 2" in stack.acme.refusal("cancel", f"{job.id}_2")
    assert len({each["ArrayJobId"] for each in stack.lab.jobs()}) == 1
    stack.audit()


@pytest.mark.parametrize("accounting", [False, True])
def test_a_throttle_holds_and_single_tasks_can_be_cancelled(fresh, accounting):
    stack = fresh.up(accounting=accounting)
    job = stack.acme.submit("linger", "--array=0-4%2")
    wait_for("two tasks", lambda: len(job.starts) == 2)
    stays("two tasks have started", lambda: job.starts.keys() == {0, 1}, seconds=2)
    shown = job.until(
        "throttled", lambda job: job.get("waiting_tasks", {}).get("reason_code") == "array_throttle"
    )
    check_reason(shown, "tasks_running", shown["waiting_tasks"]["reason"])
    check_reason(job.task(4), "array_throttle")
    stack.acme("cancel", f"{job.id}_3", f"{job.id}_0")
    for index in (0, 3):
        job.task_reaches(index, "cancelled")
        check_reason(job.task(index), "cancelled_by_tenant")
    job.release()
    states = [task["state"] for task in job.reaches("cancelled")["tasks"]]
    assert states == ["cancelled", "completed", "completed", "cancelled", "completed"]
    assert 3 not in job.starts
    stack.audit()


def test_an_array_beyond_the_sites_size_is_refused(stack):
    message = stack.acme.refusal("submit", "--array=0-1001", stack.acme.prepare().script)
    assert "MaxArraySize of 1001" in message


def test_each_kind_of_dependency_waits_for_its_event(stack):
    good, bad = stack.acme.submit("linger"), stack.acme.submit("linger; exit 1")

    def after(text):
        return stack.acme.submit("true", f"--dependency={text}")

    started = after(f"after:{good.id}:{bad.id}")
    will_run = [
        after(text)
        for text in (
            f"afterok:{good.id}",
            f"afternotok:{bad.id}",
            f"afterany:{good.id}:{bad.id}",
            f"afterok:{good.id},afternotok:{bad.id}",
            f"afterok:{bad.id}?afterok:{good.id}",
        )
    ]
    doomed = [after(f"afterok:{good.id}:{bad.id}"), after(f"afternotok:{good.id}")]
    doomed.append(after(f"afterok:{doomed[0].id}"))
    started.completes()
    for job in will_run + doomed:
        assert job.waits_for("dependency")["state"] == "waiting"
    assert len(stack.lab.jobs()) == 3

    stack.daemon.kill()
    good.release()
    bad.release()
    stack.daemon.start()
    for job in will_run:
        job.completes()
    for job in doomed:
        job.never_ran("cancelled", "dependency_failed")
    check_reason(doomed[0].show(), "dependency_failed", f"job {bad.id} ", "failed")
    stack.audit()


def test_many_dependencies_decide_a_job_as_soon_as_a_few_would(stack):
    jobs = [stack.acme.submit("true", "--hold") for _ in range(12)]

    def after(kind, join=",", among=jobs):
        text = join.join(f"{kind}:{job.id}" for job in among)
        return stack.acme.submit("true", f"--dependency={text}")

    all_end, all_succeed, most_succeed = (
        after("afterany"),
        after("afterok"),
        after("afterok", among=jobs[1:]),
    )
    one_succeeds, one_fails = after("afterok", "?"), after("afternotok", "?", jobs[1:])
    all_end.waits_for("dependency", "12 dependencies")
    jobs[0].cancel()
    all_succeed.never_ran("cancelled", "dependency_failed")
    assert one_succeeds.state == "waiting"
    stack.acme("release", jobs[5].id)
    one_succeeds.completes()

    stack.daemon.kill()
    stack.daemon.start()
    for job in jobs[1:5] + jobs[6:-1]:
        stack.acme("release", job.id)
    for job in jobs[1:-1]:
        job.completes()
    assert {job.state for job in (all_end, most_succeed, one_fails)} == {"waiting"}
    stack.acme("release", jobs[-1].id)
    all_end.completes()
    most_succeed.completes()
    one_fails.never_ran("cancelled", "dependency_failed")
    stack.audit()


def test_a_dependency_on_a_job_that_slurm_purged_or_never_saw_is_judged_rightly(fresh):
    stack = fresh.up("MinJobAge=2")
    failed = stack.acme.submit("exit 1")
    failed.reaches("failed")
    wait_for("the purge", lambda: not stack.lab.jobs())
    stack.daemon.stop()
    unseen = stack.acme.submit("true")
    unseen.cancel()
    assert unseen.state == "cancelled"
    doomed = [stack.acme.submit("true", f"-dafterok:{each.id}") for each in (failed, unseen)]
    cleanup = stack.acme.submit("true", f"-dafternotok:{failed.id}:{unseen.id}")
    stack.daemon.start()
    cleanup.completes()
    for job in doomed:
        job.never_ran("cancelled", "dependency_failed")


def test_a_dependency_names_only_the_tenants_own_jobs(stack):
    theirs, script = stack.zenith.submit("true"), stack.acme.prepare().script
    for number in (theirs.id, 999):
        assert f"there is no job '{number}'" in stack.acme.refusal(
            "submit", f"-dafterok:{number}", script
        )
    own = stack.acme.submit("true")
    assert "names no task" in stack.acme.refusal("submit", f"-dafterok:{own.id}_1", script)


def test_aftercorr_lets_each_task_follow_its_own(stack):
    gate = stack.marks / "gate"
    first = stack.acme.submit(
        f"task=$SLURM_ARRAY_TASK_ID; until [ -e {gate}$task ]; do sleep 0.5; done; [ $task != 2 ]",
        "--array=1-4",
    )
    second = stack.acme.submit("true", "--array=1-4%2", f"--dependency=aftercorr:{first.id}")
    second.waits_for("dependency")
    for index, state, started in (
        (3, "completed", {3}),
        (2, "cancelled", {3}),
        (1, "completed", {1, 3}),
    ):
        (stack.marks / f"gate{index}").touch()
        second.task_reaches(index, state)
        stays("no other task starts", lambda: second.starts.keys() == started, seconds=2)
    check_reason(second.task(2), "dependency_failed", f"job {first.id}_2 ", "failed")
    (stack.marks / "gate4").touch()
    second.reaches("cancelled")
    assert second.starts.keys() == {1, 3, 4}
    assert len({each["ArrayJobId"] for each in stack.lab.jobs()}) == 2
    stack.audit()


def test_singletons_of_one_name_and_tenant_run_in_turn(stack):
    options = ("--job-name=chain", "--dependency=singleton")
    first, second, third = (stack.acme.submit("linger", *options) for _ in range(3))
    stack.zenith.submit("true", *options).completes()
    first.running()
    third.waits_for("dependency", f"job {second.id}")
    second.cancel()
    third.waits_for("dependency", f"job {first.id}")
    assert not third.starts
    first.completes()
    third.completes()
    stack.audit()


def test_a_waiting_job_takes_no_place_in_slurm(fresh):
    fresh.config["limits"]["max_jobs"] = 1
    stack = fresh.up()
    held = stack.acme.submit("true", "--hold")
    follower = stack.acme.submit("true", f"-dafterok:{held.id}")
    stack.acme.submit("true").completes()
    assert held.waits_for("held")["on_hold"]
    stack.acme("release", held.id)
    follower.completes()
    assert "already completed" in stack.acme.refusal("hold", held.id)
    stack.audit()


def test_a_job_in_slurms_queue_can_be_held_and_released_but_not_from_an_operators_hold(stack):
    stack.lab.hold_batch()
    job, other = stack.acme.submit("true"), stack.acme.submit("true", "--array=0-2")
    numbers = job.slurm_id, other.slurm_id
    stack.acme("hold", job.id, other.id)
    for each in (job, other):
        each.waits_for("held", "spillway release")
    stack.lab.open_batch()
    stack.lab("scontrol", "hold", numbers[0])
    job.waits_for("operator_hold")
    stack.acme("release", job.id, other.id)
    other.completes()
    stays("the operator's hold lasts", lambda: not job.starts, seconds=2)
    stack.lab("scontrol", "release", numbers[0])
    job.completes()
    stack.audit()


def test_a_requeued_job_can_be_held_but_a_hold_that_came_with_the_requeue_stays(stack):
    job = stack.acme.submit("linger", "--requeue", "--ceiling=1").running()
    number = job.slurm_id
    stack.lab("scontrol", "requeue", number)
    job.reaches("pending")
    stack.acme("hold", job.id)
    job.waits_for("held", "spillway release")
    stack.acme("release", job.id)
    wait_for("the release", lambda: stack.lab.job(number)["Priority"] != "0")
    job.runs_again()
    stack.lab("scontrol", "requeuehold", number)
    job.until("held by the requeue", lambda job: "held" in job.get("slurm_says", "").lower())
    stays("the hold lasts", lambda: stack.lab.job(number)["Priority"] == "0", seconds=3)


def test_a_job_does_not_begin_early_and_says_when_it_will(stack):
    posted = int(time.time())
    job = stack.acme.submit("true", "--begin=now+8", "--request-id=later")
    expected = unix_time(job.waits_for("begin_time")["expected_start"])
    assert expected >= posted + 8 and "Expected start" in stack.acme("show", job.id)
    assert unix_time(job.completes()["started_at"]) >= expected
    assert stack.acme("submit", "--begin=now+8", "--request-id=later", job.script).strip() == job.id


def test_show_gives_slurms_reason_and_expected_start(fresh):
    stack = fresh.up("SchedulerParameters=batch_sched_delay=0,sched_interval=1,bf_interval=1")
    blocker = stack.zenith.submit("linger", "-N2", "--exclusive").running()
    job = stack.acme.submit("true")
    shown = job.until("expected", lambda job: "expected_start" in job)
    check_reason(shown, "resources", "Resources")
    assert unix_time(shown["expected_start"]) == unix_time(blocker.show()["started_at"]) + 600

    def free_cpus():
        (offer,) = json.loads(stack.acme("offers", "--json"))
        return [each.get("free", {}).get("cpus", 0) for each in offer["partitions"]]

    wait_for("the offer to show a full partition", lambda: free_cpus() == [0, 16])
