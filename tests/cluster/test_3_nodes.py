"""Nodes lose power or freeze."""

import time

from harness import bills
from machines import MARKS_ON_SERVER, Job, check_books, head, machines, powered_off, tenant
from machines import until_released


def test_a_power_cut_is_free_and_a_requeued_job_tells_of_it():
    head("scontrol update NodeName=n2 State=DRAIN Reason=test")
    body = f"echo run $SLURM_RESTART_COUNT; sync /dev/stdout; {until_released('powered')}"
    again, once = Job(body, "--requeue").running(), Job(body).running()
    time.sleep(5)
    with powered_off("n1"):
        assert bills.micros(once.ends("failed", "node_failure")["cost"]) == 0
        shown = again.until(
            "told", lambda job: "node_failure" in [each["reason_code"] for each in job["timeline"]]
        )
        assert shown["state"] == "pending"
        (record,) = again.records()
        assert record["last"] and record["relief"] == "node_failure" and record["seconds"] == 0
        assert tenant(f"logs {again.id}") == "run\n"
        head(f"touch {MARKS_ON_SERVER}/powered; scontrol update NodeName=n2 State=RESUME")
        head(f"scontrol update JobId={shown['slurm_job_id']} StartTime=now")
        timeline = again.completes()["timeline"]
    assert any(each["reason"] and "run 1 ended" in each["reason"] for each in timeline)
    assert again.starts == ["n1", "n2"] and once.starts == ["n1"]
    assert tenant(f"logs {again.id}") == "run\nrun 1\n"
    check_books()


def test_jobs_outlast_a_frozen_node_and_a_frozen_head():
    job = Job(until_released("thawed")).running()
    for guest in (*job.starts, "head"):
        machines("freeze", guest)
        time.sleep(20)
        machines("thaw", guest)
    head(f"touch {MARKS_ON_SERVER}/thawed")
    job.completes()
    assert len(job.starts) == 1
    check_books()
