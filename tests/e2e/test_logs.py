"""The end of a log can be read: past the ledger's limit, after a requeue, and without the site."""

import re

import pytest

from harness.system import wait_for

FLOOD = "yes 'a line of the middle' | head -c 30000000; echo; echo Traceback; echo Error"


def test_the_end_of_a_long_log_is_reached(stack):
    acme = stack.acme
    job = acme.submit(f"echo first; {FLOOD}; linger; echo last").running()
    wait_for("the traceback", lambda: acme("logs", "--tail=2", job.id) == "Traceback\nError\n")
    follower = acme.in_background("logs", "-f", "-n1", job.id)
    assert follower.stdout.readline() == "Error\n"
    job.completes()
    assert follower.communicate(timeout=60)[0] == "last\n"
    whole = acme.attempt("logs", "-f", job.id, check=True)
    assert whole.stdout.startswith("first\n") and whole.stdout.endswith("Error\nlast\n")
    assert "of the log are left out here" in whole.stderr
    assert "no more of" in acme.attempt("logs", "--tail=999999", job.id).stderr
    assert acme("logs", "--tail=0", job.id) == ""
    assert "number of lines" in acme.refusal("logs", "--tail=-1", job.id)


@pytest.mark.slow
def test_an_offline_site_shows_and_its_logs_give_what_came(stack):
    acme = stack.acme
    ended = acme.submit(FLOOD)
    running = acme.submit("echo so far; linger").running()
    ended.completes()
    assert acme("logs", "--tail=1", ended.id) == "Error\n"
    wait_for("the first line", lambda: running.logs() == "so far\n")
    stack.daemon.kill()
    waiter = acme.in_background("wait", running.id)
    assert "has been offline since" in waiter.stderr.readline()
    assert "has been offline since" in acme("jobs") and "offline" in acme("show", running.id)
    assert "site_trouble" not in ended.show()

    assert acme("logs", "--tail=2", ended.id) == "Traceback\nError\n"
    done = acme.attempt("logs", "--tail=5", running.id)
    assert (done.returncode, done.stdout) == (1, "so far\n")
    assert re.search(r"is offline.*sent by \d{4}-.*Z", done.stderr)
    stack.daemon.start()
    running.completes()
    assert waiter.wait(60) == 0


def test_a_requeued_jobs_log_can_be_read_while_it_waits(stack):
    job = stack.acme.submit("echo first run; linger", "--requeue").running()
    stack.lab("scontrol", "requeue", str(job.slurm_id))
    job.reaches("pending")
    assert job.logs().startswith("first run\n")
    assert stack.acme("logs", "--tail=9", job.id).startswith("first run\n")
