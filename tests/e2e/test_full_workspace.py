"""One tenant's files must not fail another's jobs, and nobody pays for the site's full disk."""

import shutil

import pytest

from harness import bills
from harness.system import run, stays, wait_for

WRITER = "sleep 1; linger; head -c 100K /dev/zero >result"
HOG = "for i in $(seq 1000); do head -c {size} /dev/zero >{folder}/$i; sleep 0.5; done"


def on_a_small_disk(fresh, size):
    fresh.mount_small_disk(fresh.workspace)
    run("mount", "-o", f"remount,size={size}", fresh.workspace)
    return fresh.up()


@pytest.mark.parametrize("folder", [".", "$HOME", "../.."])
def test_a_tenant_over_its_quota_is_stopped_before_the_disk_is_full(fresh, folder):
    fresh.config["storage"] |= {"home_quota": "4M", "scratch_quota": "4M"}
    stack = on_a_small_disk(fresh, "128m")
    other = stack.zenith.submit("truncate -s 1G sparse; " + WRITER).running()
    hog = stack.acme.submit(HOG.format(size="1M", folder=folder))
    hog.ends("cancelled", "over_quota", "4.0 MiB")
    assert shutil.disk_usage(stack.workspace).free > 64 << 20
    assert [entry["job"] for entry in stack.daemon.audit("over_quota")] == [hog.id]
    other.completes()
    later = stack.acme.submit("true")
    later.waits_for("over_quota")
    later.cancel()
    stack.audit()


def test_a_tenant_that_fills_a_disk_within_its_quota_pays_and_those_that_it_breaks_do_not(fresh):
    fresh.config["metering"]["interval"] = "1s"
    stack = on_a_small_disk(fresh, "16m")
    broken, unharmed = stack.zenith.submit(WRITER).running(), stack.zenith.submit().running()
    hog = stack.acme.submit("linger; cat /dev/zero >all; exit 1").running()
    wait_for("charges", lambda: broken.records() and hog.records())
    hog.release()
    assert bills.micros(hog.until("ended", lambda job: job["ended_at"])["cost"]) > 0
    stack.daemon.complains("is full")
    broken.release()
    assert bills.micros(broken.ends("failed", "disk_full")["cost"]) == 0
    assert broken.records()[-1]["relief"] == "node_failure"
    assert bills.micros(unharmed.completes()["cost"]) > 0

    stack.acme("files", "rm", "--job", hog.id, "all")
    stack.daemon.healthy()
    assert bills.micros(stack.zenith.submit("sleep 2; exit 1").reaches("failed")["cost"]) > 0
    stack.check_books()


def test_a_run_that_fills_the_disk_out_of_sight_gets_nothing_for_free(fresh):
    stack = on_a_small_disk(fresh, "16m")
    closed = stack.zenith.submit("mkdir -m 0 closed; sleep 1; linger").running()
    hidden = stack.acme.submit("exec 9>all; rm all; cat /dev/zero >&9; linger; exit 1").running()
    stack.daemon.complains("is full")
    stays("nobody is stopped on a guess", lambda: closed.state == hidden.state == "running", 3)
    hidden.release()
    assert bills.micros(hidden.reaches("failed")["cost"]) > 0
    closed.completes()
    stack.audit()
