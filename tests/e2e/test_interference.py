"""What an operator, a job's owner or the site's submit plugin does behind the daemon's back."""

import pytest

from harness.bills import micros
from harness.lab import slurm_release
from harness.stack import USERS
from harness.system import eventually, run, stays, wait_for

OWNER = USERS["acme"]


def pending_job(stack, *options):
    stack.lab.update("NodeName=c[1-2],g[1-2]", "State=DRAIN", "Reason=test")
    job = stack.acme.submit("sleep 1; linger", *options)
    job.reaches("pending")
    return job


def with_association(fresh):
    """Without one, 24.11 mostly fails to move a job to another partition."""
    fresh.start_slurm(accounting=True).lab.add_account("market", [OWNER])
    return fresh.start_market().start_site()


def resume_nodes(stack):
    stack.lab.update("NodeName=c[1-2],g[1-2]", "State=RESUME")


def test_an_operators_cancel_ends_the_job_and_nothing_is_submitted_again(stack):
    running = stack.acme.submit().running()
    pending = pending_job(stack)
    stack.lab("scancel", running.slurm_id, pending.slurm_id)
    running.ends("cancelled", "cancelled_in_slurm")
    pending.never_ran("cancelled", "cancelled_in_slurm")
    assert len(stack.lab.jobs()) == 2
    stack.audit()


def test_an_operators_cancel_of_a_pending_task_stands(stack):
    job = pending_job(stack, "--array=1-3")
    job.until("seen in Slurm's queue", lambda job: job.get("slurm_says"))
    stack.lab("scancel", f"{job.slurm_id}_2")
    job.release()
    resume_nodes(stack)
    job.ends("cancelled", "cancelled_in_slurm", "task 2")
    assert job.starts == {1: 1, 3: 1}
    stack.audit()


@pytest.mark.slow
def test_an_operators_cancel_stands_with_no_daemon_and_no_accounting_to_see_it(fresh):
    stack = fresh.up("MinJobAge=2")
    array, single = pending_job(stack, "--array=1-3"), stack.acme.submit()
    numbers = f"{array.slurm_id}_2", single.slurm_id
    stack.daemon.stop()
    stack.lab("scancel", *numbers)
    wait_for("the purge", lambda: not stack.lab.job(numbers[1]), 200)
    stack.daemon.start()
    array.release()
    resume_nodes(stack)
    single.never_ran("cancelled", "cancelled_in_slurm")
    array.ends("cancelled", "cancelled_in_slurm", "task 2")
    assert array.starts == {1: 1, 3: 1}
    stack.check_books()


def test_a_started_job_that_is_requeued_and_held_ends_at_its_expiry(stack):
    job = stack.acme.submit("linger", "--requeue", "--expires=15s").running()
    stack.lab("scontrol", "requeuehold", job.slurm_id)
    job.ends("cancelled", "expired")
    stack.check_books()


def test_an_operators_hold_shows_as_the_reason_until_the_release(stack):
    job = pending_job(stack)
    stack.lab("scontrol", "hold", job.slurm_id)
    resume_nodes(stack)
    job.waits_for("operator_hold", "JobHeldAdmin")
    stack.lab("scontrol", "release", job.slurm_id)
    job.completes()
    stack.audit()


def test_a_job_that_can_never_start_shows_slurms_reason_and_is_rejected_in_time(fresh):
    fresh.config["limits"]["unstartable_after"] = "5s"
    stack = fresh.start_slurm("AccountingStorageEnforce=limits", accounting=True)
    stack.lab.add_account("market", [OWNER], "MaxWall=5")
    job = stack.start_market().start_site().acme.submit("true", "--time=10")
    job.never_ran("rejected", "unstartable", "AssocMaxWallDurationPerJobLimit")
    stack.audit()


def test_a_renamed_job_is_still_followed_and_billed_under_its_signed_name(stack):
    job = stack.acme.submit("sleep 1; linger", "--job-name=signed").running()
    stack.lab.update(f"JobId={job.slurm_id}", "Name=other", "Comment=other", user=OWNER)
    job.completes()
    assert [record["name"] for record in job.records()] == ["signed"]
    stack.audit()


@pytest.mark.parametrize(
    "options, change",
    [
        ("-p batch", "TimeLimit=600"),
        ("-p batch", "Partition=gpu"),
        ("-p batch", "NumNodes=2-2"),
        ("-p batch", "MinCPUsNode=8"),
        ("-p batch --mem=100M", "MinMemoryNode=8000"),
        ("-p gpu --gres=gpu:t4:1", "Gres=gpu:t4:4"),
        ("-p batch", "Licenses=x"),
    ],
)
def test_a_job_that_its_owner_enlarges_is_cancelled(fresh, options, change):
    stack = with_association(fresh) if change.startswith("Partition") else fresh.up("Licenses=x:1")
    job = pending_job(stack, *options.split())
    stack.lab.update(f"JobId={job.slurm_id}", change, user=OWNER)
    job.never_ran("cancelled", "changed_in_slurm")
    stack.audit()


def test_a_job_that_a_submit_plugin_gives_a_share_of_a_gpu_is_cancelled(fresh):
    fresh.config["partitions"]["shared"] = {"cpu_hour": "1"}
    stack = fresh.start_slurm(
        "GresTypes=gpu,shard",
        "NodeName=s1 NodeAddr=127.0.0.1 Port=1 RealMemory=1000 Gres=gpu:1,shard:4 State=DOWN",
        "PartitionName=shared Nodes=s1",
        job_submit='job.tres_per_node = "gres%sshard:1"'
        % (":" if slurm_release() < (23, 11) else "/"),
    )
    job = stack.start_market().start_site().acme.submit("true", "-pshared")
    job.never_ran("cancelled", "changed_in_slurm", "shard")


def test_a_job_in_a_federation_stays_at_the_site_or_is_cancelled(fresh):
    lab = fresh.start_slurm(accounting=True).lab
    lab.start("slurmctld-sibling")
    eventually(lambda: lab("sacctmgr", "-i", "add", "federation", "both", "clusters=lab,sibling"))
    wait_for("the federation", lambda: "Sibling:" in lab("scontrol", "show", "federation"))
    stack = fresh.start_market().start_site()
    stays_here, moved = pending_job(stack), stack.acme.submit()
    assert lab.job(moved.slurm_id)["FedViableSiblings"] == "lab"
    lab.update(f"JobId={moved.slurm_id}", "Clusters=lab,sibling", user=OWNER)
    moved.never_ran("cancelled", "changed_in_slurm", "sibling")
    resume_nodes(stack)
    stays_here.completes()
    stack.check_books()


def test_a_default_for_each_gpu_neither_enlarges_a_job_nor_hides_its_growth(fresh):
    stack = fresh.up("DefMemPerGPU=3000")
    options = ("--partition=gpu", "--gres=gpu:t4:4", "--mem=100M")
    first = stack.acme.submit("linger", *options).running()
    second = stack.acme.submit("linger", *options)
    second.waits_for("resources")
    stack.lab.update(f"JobId={second.slurm_id}", "MinMemoryNode=8000", user=OWNER)
    second.ends("cancelled", "changed_in_slurm", "8000 MiB")
    first.release()
    first.reaches("completed")
    stack.audit()


def test_a_job_enlarged_while_the_daemon_was_away_is_stopped_within_its_ceiling(fresh):
    stack = with_association(fresh)
    job = pending_job(stack, "--time=1")
    number = job.slurm_id
    stack.daemon.stop()
    stack.lab.update(f"JobId={number}", "Partition=gpu", "Gres=gpu:a100:2", user=OWNER)
    resume_nodes(stack)
    wait_for("the job to start", lambda: job.starts)
    stack.daemon.start()
    ended = job.reaches("cancelled")
    assert micros(ended["cost"]) <= micros(ended["ceiling"])
    stack.check_books()
    stack.check_starts()


def test_a_running_job_that_its_owner_requeues_pays_for_each_run(fresh):
    stack = fresh.up(accounting=True)
    job = stack.acme.submit("sleep 1; echo ran; linger").running()
    wait_for("a second of work", job.logs)
    stack.lab.update(f"JobId={job.slurm_id}", "Requeue=1", user=OWNER)
    stack.lab("scontrol", "requeue", job.slurm_id, user=OWNER)
    job.runs_again()
    job.completes()
    assert [record["run"] for record in job.records()] == [0, 1]
    stack.audit()


def test_a_finished_job_that_its_owner_requeues_is_cancelled_and_stays_finished(stack):
    job = stack.acme.submit().running()
    stack.lab.update(f"JobId={job.slurm_id}", "Requeue=1", user=OWNER)
    done = job.completes()
    stack.lab("scontrol", "requeue", job.slurm_id, user=OWNER)
    wait_for("the cancel", lambda: stack.lab.job(job.slurm_id)["JobState"] == "CANCELLED")
    assert job.show() == done and job.starts == {0: 1}
    stack.check_books()


@pytest.mark.parametrize(
    "tampering",
    [
        "rm -r ../${PWD##*/}",
        "rm run.*",
        "ln -sfn nonsense owner; ln -sfn nonsense run.0.0",
        "chmod 0 .",
    ],
)
def test_tampering_with_claims_changes_no_charge_and_causes_no_second_run(stack, tampering):
    job = stack.acme.submit("sleep 1; linger; exit 4").running()
    run("sh", "-ec", tampering, user=OWNER, cwd=job.control)
    stack.daemon.kill()
    stack.daemon.start()
    job.release()
    assert job.reaches("failed")["exit_code"] == 4
    stack.audit()


@pytest.mark.parametrize("code", [213, 214])
def test_a_script_that_exits_with_a_reserved_code_has_just_failed(stack, code):
    job = stack.acme.submit(f"sleep 1; exit {code}")
    assert job.reaches("failed")["exit_code"] == code
    stays("nothing is submitted again", lambda: len(stack.lab.jobs()) == 1, 2)
    stack.audit()


@pytest.mark.parametrize("code", [213, 214])
def test_a_script_that_erases_its_claim_and_exits_as_a_wrapper_would_runs_once(stack, code):
    erase = 'rm "$SPILLWAY_JOB_DIR"/../../control/"${SPILLWAY_JOB_DIR##*/}"/run.*'
    job = stack.acme.submit(f"{erase} && sleep 2 && exit {code}")
    assert micros(job.reaches("failed")["cost"]) > 0
    assert job.starts == {0: 1} and len(stack.lab.jobs()) == 1
    stack.audit()


def test_a_run_that_cannot_write_its_claim_is_tried_again(stack):
    job = pending_job(stack)
    run("chmod", "a-w", job.control, user=OWNER)
    resume_nodes(stack)
    wait_for("the run to give up", lambda: any(run.state == "FAILED" for run in job.runs()))
    run("chmod", "u+w", job.control, user=OWNER)
    job.completes()
    stack.audit()


def test_a_submit_plugins_refusal_is_passed_on_and_its_rewrite_is_followed(fresh):
    stack = fresh.up(
        job_submit="""
        if job.name == "mining" then
            slurm.log_user("no mining on this cluster")
            return slurm.ERROR
        end
        job.name = "renamed"
        job.comment = "rewritten"
        job.time_limit = 5
        """
    )
    refused, rewritten = stack.acme.submit("true", "-J", "mining"), stack.acme.submit()
    refused.never_ran("rejected", "slurm_refused", "no mining on this cluster")
    assert stack.lab.job(rewritten.slurm_id)["JobName"] == "renamed"
    rewritten.completes()
    stack.audit()


def test_a_job_that_a_submit_plugin_enlarges_costs_no_more_than_was_signed(fresh):
    stack = fresh.up(job_submit="job.time_limit = 600; job.min_cpus = 8; job.pn_min_cpus = 8")
    job = stack.acme.submit("sleep 1")
    ended = stack.final_jobs()[job.id]
    assert ended["state"] in ("completed", "cancelled", "rejected")
    assert micros(ended["cost"]) <= micros(ended["ceiling"])
    stack.audit()
