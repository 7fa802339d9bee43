"""The daemon knows its workspace by a mark, and sees when the workspace hangs."""

import os
import signal

from harness.system import run, stays, wait_for


def trouble_on_offer(stack):
    return stack.acme.json("offers")[0].get("trouble", "")


def test_nothing_is_admitted_or_made_while_the_workspace_is_missing(stack):
    running = stack.acme.submit().running()
    stack.daemon.stop()
    away = stack.workspace.rename(stack.dir / "away")
    stack.daemon.start()
    stack.daemon.complains(".spillway-workspace")
    wait_for("the offer to say so", lambda: "missing" in trouble_on_offer(stack))
    job = stack.acme.submit("true")
    assert str(stack.dir) not in job.waits_for("workspace_unavailable")["reason"]
    assert "FAILURE" in stack.daemon.site("doctor", check=False).stdout.upper()
    stays("no workspace is made", lambda: not stack.workspace.exists(), 2)

    away.rename(stack.workspace)
    job.completes()
    running.completes()
    stack.daemon.healthy()
    stack.audit()


def test_a_hang_closes_the_site_and_no_tenant_can_fake_one(stack):
    def lookers():
        return [
            each for each in stack.daemon.children() if len(each.uids) > 1 and 0 not in each.uids
        ]

    job = stack.acme.submit().running()
    (looker,) = wait_for("the child that looks at the workspace", lookers)
    assert run("kill", "-STOP", looker.pid, user="games", check=False).returncode != 0

    os.kill(looker.pid, signal.SIGSTOP)
    stack.daemon.complains("hangs")
    wait_for("the offer to say so", lambda: "does not answer" in trouble_on_offer(stack))
    waiting = stack.zenith.submit("true")
    waiting.waits_for("workspace_unavailable")
    looker.signal(signal.SIGCONT)
    waiting.completes()
    job.completes()
    stack.daemon.healthy()
    stack.check_books()
