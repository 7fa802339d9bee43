"""Whatever goes wrong between the site and the chain, each job is reported and paid for once."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.chain import Account, Chain
from harness.system import stays, wait_for

FAULTS = ("wrong_sequence", "full_mempool", "never_lands", "lost_reply")


@pytest.fixture
def chain(fresh):
    return Chain(fresh)


@pytest.mark.slow
def test_faults_of_each_kind_strike_every_kind_of_transaction(chain):
    for message in ("MsgRegisterCluster", "MsgRecordUsage"):
        chain.inject(chain.site, *FAULTS, message=message)
    chain.inject(chain.site, "wrong_sequence", "lost_reply", message="MsgReportJobStatus")
    chain.inject(chain.acme, *FAULTS, message="MsgSubmitJob")
    chain.inject(chain.acme, "lost_reply", message="MsgCreateEscrow")
    job = chain.up().acme.submit().running()
    chain.control("rules", minGasPrice=0.09)
    job.completes()
    chain.audit()
    assert chain.all("faults") == []
    assert len(chain.all("jobs")) == len(chain.all("clusters")) == len(job.payments) == 1
    assert all(tx["code"] == 0 for tx in chain.all("transactions"))


@pytest.mark.parametrize("lost", [None, "journal", "book"])
def test_a_payment_that_lands_after_a_kill_is_not_sent_again(chain, lost):
    stack = chain.up().stack
    stack.daemon.site("backup", stack.dir / "backup.db")
    job = chain.acme.submit().running()
    chain.inject(chain.site, "stall", message="MsgRecordUsage")
    job.release()
    wait_for("the payment to be in the mempool", lambda: not chain.all("faults"))
    stack.daemon.kill()
    if lost == "journal":
        stack.daemon.site("restore", stack.dir / "backup.db")
    for file in stack.state.glob("chain.db*") if lost == "book" else ():
        file.unlink()
    stack.daemon.start()
    chain.blocks(5)
    chain.control("rules", stalled="")
    wait_for("the payment", lambda: job.payments)
    chain.blocks(10)
    assert job.payments == [chain.signed()[job.id]] and job.starts == 1
    chain.acme.submit("sleep 1").reaches("completed")
    assert len(chain.all("clusters")) == 1 and len(chain.all("usage")) == 2


@pytest.mark.parametrize("lost", ["chain.db*", "*"])
def test_a_site_that_lost_its_files_takes_its_jobs_back_on_their_own_terms(chain, lost):
    chain.stack.config["limits"] = {"max_jobs": 2}
    stack = chain.sell_dear().up().stack
    running, ending = (chain.acme.submit().running() for _ in range(2))
    waiting = chain.acme.submit("sleep 1")
    wait_for("its turn to wait", lambda: f"job {waiting.id}: waiting" in stack.daemon.log)
    wait_for("a first payment", lambda: running.payments)
    assert [(job["reason"], job["reason_code"]) for job in chain.acme.json("jobs")] == [
        ("", None)
    ] * 3
    stack.daemon.kill()
    ending.release()
    for file in stack.state.glob(lost):
        file.unlink()
    sold_at = dict(stack.config["partitions"]["batch"])
    stack.config["partitions"]["batch"]["cpu_hour"] = "0.024"
    stack.daemon.start()
    ending.reaches("completed")
    running.completes()
    if lost == "*":  # The offer that it was sold under went with the journal.
        waiting.never_ran("not_offered")
    else:
        waiting.reaches("completed")
    stack.config["partitions"]["batch"] = sold_at
    chain.audit()
    assert running.starts == ending.starts == 1 and len(chain.all("offerings")) == 2
    stack.daemon.healthy()


@pytest.mark.parametrize("copy", ["whole", "torn", "purged", "damaged", "closed"])
def test_signed_records_outlive_the_state_folder(chain, copy):
    stack = chain.up().stack
    chain.acme.submit("sleep 1").reaches("completed")
    file = wait_for("the copy", lambda: next(stack.workspace.glob(".records/*.records.jws"), None))
    if copy == "purged":
        file.unlink()
    if copy == "damaged":
        wait_for("its line", lambda: file.read_text().endswith("\n"))
        file.write_text("rubbish\n")
    chain.acme.submit("sleep 1").reaches("completed")
    before = list(chain.verified_records())
    wait_for("a whole copy", lambda: file.exists() and file.read_text().split() == before)
    stack.daemon.kill()
    if copy == "torn":
        file.write_text(file.read_text() + before[-1][:40])
    for each in stack.state.glob("*"):
        each.unlink()
    if copy == "closed":
        file.chmod(0)
    stack.daemon.start()
    job = chain.acme.submit("sleep 1")
    if copy == "closed":
        stack.daemon.complains("no second copy")
        stays("the job to wait for the records", lambda: not job.starts)
        file.chmod(0o600)
    job.reaches("completed")
    after = list(chain.verified_records())
    assert len(before) == 2 and after[:-1] == before
    wait_for("the copy to follow", lambda: file.read_text().split() == after)
    chain.audit()
    stack.daemon.healthy()


def test_a_site_says_when_its_records_have_no_second_copy(chain):
    stack = chain.up().stack
    (stack.workspace / ".records").chmod(0o777)
    chain.acme.submit("sleep 1").reaches("completed")
    stack.daemon.complains("no second copy")
    (stack.workspace / ".records").chmod(0o700)
    stack.daemon.healthy()
    assert [*stack.workspace.glob(".records/*.records.jws")]


def test_a_report_that_the_chain_refuses_blocks_no_other(chain):
    daemon = chain.up().stack.daemon
    jobs = [chain.acme.plant("sleep 1; linger") for _ in range(3)]
    unreported, unpaid, sound = (job.running() for job in jobs)
    refused = [
        {"name": "MsgReportJobStatus", "job": unreported.id},
        {"name": "MsgSettleOrder", "job": unpaid.id, "unforeseen": True},
    ]
    chain.control("rules", refused=refused)
    for job in jobs:
        job.release()
    sound.reaches("completed")
    unpaid.reaches("completed")
    wait_for("the payments", lambda: sound.payments and unreported.payments)
    daemon.complains("refuses the state of job-1")
    daemon.complains("refuses the payment for job-2")
    assert unpaid.escrow["state"] == "active" and not unpaid.payments
    chain.control("rules", refused=[])
    chain.audit()
    daemon.healthy()


def test_nodes_that_are_down_behind_or_on_another_chain_are_passed_over(chain):
    quirks = {
        "other": {"chainId": "other-1"},
        "syncing": {"catchingUp": True},
        "garbled": {"garbled": True},
        "stuck": {"frozen": True},
        "first": {},
        "spare": {},
    }
    for name, quirk in quirks.items():
        chain.control("endpoint", name=name, **quirk)
    chain.stack.config["chain"]["rpc"] = [f"{chain.url}/{name}" for name in quirks]
    daemon = chain.up().stack.daemon
    job = chain.acme.submit().running()
    chain.control("endpoint", name="first", down=True)
    job.completes()
    for words in ("on the chain 'other-1'", "catching up", "not CometBFT's", "behind"):
        assert words in daemon.log

    chain.control("endpoint", name="spare", down=True)
    daemon.complains("no node of the chain serves")
    waiting = chain.acme.submit("sleep 1")
    stays("the job waits", lambda: not waiting.starts)
    chain.control("endpoint", name="first")
    waiting.reaches("completed")
    chain.audit()
    daemon.healthy()


def test_a_site_without_coins_for_fees_says_so_and_starts_nothing(chain):
    daemon = chain.up().stack.daemon
    coins = chain.site.balance
    chain.site.fund(-coins)
    job = chain.acme.plant()
    daemon.complains("insufficient funds")
    assert not job.starts
    chain.site.fund(coins)
    job.reaches("completed")
    chain.audit()


def test_a_flood_of_jobs_that_cannot_run_holds_up_no_other(chain):
    daemon, stranger = chain.up().stack.daemon, Account(chain, "stranger")
    daemon.stop()
    huge = chain.acme.plant(workload={"arguments": ["x" * 300_000]})
    large = chain.acme.plant(workload={"arguments": ["x" * 140_000]})
    stranger.plant(escrow=None, times=299)
    job = chain.acme.plant()
    daemon.start()
    job.reaches("completed")
    wait_for("the flood to be failed", lambda: len(chain.all("jobs", state="failed")) == 300)
    large.never_ran("invalid_request")
    assert huge.stored["state"] == "pending" and huge.escrow["state"] == "refunded"
    assert "max_gas" in daemon.log
    assert len(chain.all("transactions")) < 60
    daemon.healthy()


def test_no_job_starts_while_its_escrow_cannot_be_seen(chain):
    chain.stack.config["limits"] = {"max_jobs": 1}
    daemon = chain.up().stack.daemon
    first = chain.acme.submit().running()
    second = chain.acme.submit("sleep 1")
    wait_for("its turn to wait", lambda: f"job {second.id}: waiting" in daemon.log)
    chain.control("endpoint", name="first", down=True)
    daemon.complains("no node of the chain serves")
    chain.acme("cancel", second.id, "--withdraw")
    first.release()
    wait_for("the first to end", lambda: f"job {first.id}: completed" in daemon.log)
    stays("the second stays out", lambda: len(chain.stack.lab.runs()) == 1 and not second.starts, 4)
    chain.control("endpoint", name="first")
    chain.audit()
    assert not second.starts


def test_reports_that_together_need_too_much_gas_go_one_at_a_time(chain):
    chain.stack.config["chain"]["max_gas"] = 7_000_000
    chain.stack.config["limits"] = {"max_jobs": 1}
    daemon = chain.up().stack.daemon
    first = chain.acme.submit().running()
    job = chain.acme.plant(workload={"arguments": ["-c", "sleep 1", *["x" * 3000] * 30]})
    job.reaches("queued")
    chain.control("rules", refused=[{"name": "MsgReportJobStatus", "job": job.id}])
    first.release()
    wait_for("its end", lambda: f"job {job.id}: completed" in daemon.log)
    chain.control("rules", refused=[])
    job.reaches("completed")
    chain.audit()


def test_like_submits_at_one_moment_are_each_a_job(chain):
    order = (*chain.up().acme.order(), "--", "sleep", "1")
    chain.control("rules", halted=True)
    with ThreadPoolExecutor() as pool:
        calls = [pool.submit(chain.acme, *order) for _ in range(2)]
        stays("both wait for a block", lambda: not any(call.done() for call in calls), 3)
        chain.control("rules", halted=False)
    ids = {call.result() for call in calls}
    assert len(ids) == len(chain.all("jobs")) == 2
    chain.audit()
