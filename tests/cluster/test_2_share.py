"""The shared file system is missing, or hangs."""

import json
import time

from machines import Job, await_health, check_books, complains, head, on, share_down, soon, tenant

HEALTH = "curl -s -o /dev/null -w '%{http_code}' http://127.0.0.1:9742/healthz"


def trouble_on_offer():
    return json.loads(tenant("offers --json"))[0].get("trouble", "")


def test_the_daemon_admits_nothing_while_its_machine_lacks_the_share():
    head("umount --lazy /shared; systemctl restart spillwayd")
    try:
        complains("not mounted")
        job = Job("true")
        job.until("waiting", lambda shown: shown["reason_code"] == "workspace_unavailable")
        assert head("ls -A /shared") == "" and head(HEALTH) == "503"
    finally:
        head("mount /shared")
    job.completes()
    assert len(job.starts) == 1


def test_a_node_without_the_share_is_avoided_and_named():
    on("n1", "umount --lazy /shared")
    try:
        job = Job("true")
        job.completes()
    finally:
        on("n1", "mount /shared")
    assert job.starts == ["n2"]
    entries = map(json.loads, head("spillway site audit --json").splitlines())
    (entry,) = (each for each in entries if each["event"] == "node_avoided")
    assert "n1" in entry["detail"]


def test_a_hang_shows_and_no_job_pays_for_it():
    ends = Job("sleep 45; exit 3")
    writes = Job("sleep 45; echo done")
    ends.running(), writes.running()
    soon(
        "the site to see both",
        lambda: {each.show()["state"] for each in (ends, writes)} == {"running"},
    )
    time.sleep(12)  # Any sooner, and the site gives them the benefit of a doubt about their start.
    with share_down():
        complains("hangs")
        assert head(HEALTH) == "503"
        soon("the offer to say so", lambda: "file system" in trouble_on_offer())
        assert ends.ends("failed", "exit_code")["exit_code"] == 3
        time.sleep(30)
    writes.completes()
    await_health()
    assert trouble_on_offer() == "" and tenant(f"logs {writes.id}") == "done\n"
    assert 43 <= ends.billed_seconds <= 55
    held = int(head(f"sacct -nXo ElapsedRaw -j {writes.show()['slurm_job_id']}"))
    assert writes.billed_seconds <= held - 50
    check_books()
