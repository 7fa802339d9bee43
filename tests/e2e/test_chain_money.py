"""What keeps a site paid on the chain, and a customer's escrow its own."""

import base64
import re

import pytest

from harness.bills import from_base64url, unix_time
from harness.chain import Account, Chain, coins
from harness.system import stays, wait_for

# As docs/operator/chain-money.md has them from a real node. The simulated one must charge the same.
GAS = {
    ("MsgSubmitJob",): 100_000,
    ("MsgCreateEscrow", "MsgActivateEscrow", "MsgReleaseEscrow")
    + ("MsgCreateEscrow", "MsgActivateEscrow"): 310_000,
    ("MsgReportJobStatus",): 90_000,
    ("MsgRecordUsage", "MsgSettleOrder", "MsgReportJobStatus", "MsgRefundEscrow"): 1_000_000,
}


@pytest.fixture
def chain(fresh):
    return Chain(fresh)


def test_a_cheap_job_pays_for_all_its_records_at_its_end_with_the_measured_gas(chain):
    chain.stack.config["metering"]["interval"] = "2s"
    job = chain.up().acme.submit().running()
    wait_for("three records", lambda: len(chain.verified_records()) >= 3)
    chain.blocks(5)
    assert not job.payments
    job.completes()
    chain.audit()

    records = list(chain.verified_records().items())
    (payment,) = (tx["messages"][0] for tx in chain.sent("MsgRecordUsage"))
    assert payment["period_start"] == unix_time(records[0][1]["start"])
    assert payment["period_end"] == unix_time(records[-1][1]["end"])
    assert base64.b64decode(payment["signature"]) == from_base64url(records[-1][0].split(".")[2])
    used = {
        tuple(each["name"] for each in tx["messages"]): tx["gas"]
        for tx in chain.all("transactions")
    }
    assert {names: used[names] for names in GAS} == pytest.approx(GAS, rel=0.2)


def test_a_site_claims_its_rewards_before_they_weigh_on_its_payments(chain):
    job = chain.sell_dear().up().acme.submit().running()
    wait_for("a claim", lambda: chain.sent("MsgClaimRewards", code=0))
    job.completes()
    chain.audit()
    (rewards,) = chain.all("rewards", address=chain.site.address)
    assert len(rewards["reward_entries"]) < 8 <= len(job.payments)


@pytest.mark.parametrize("bait", ["pending", "to the customer"])
def test_no_escrow_lies_open_though_a_strangers_takes_its_id(chain, bait):
    acme, stranger = chain.up().acme, Account(chain, "stranger")
    terms = {"sender": stranger.address, "order_id": "bait", "amount": coins(1), "expires_in": 3600}
    first = [{"kind": "MsgCreateEscrow"} | terms]
    if bait == "to the customer":  # Who may then refund it, as if it were its own.
        terms |= {"escrow_id": "escrow-1", "lease_id": "bait", "recipient": acme.address}
        first.append({"kind": "MsgActivateEscrow"} | terms)
    chain.inject(acme, "outrun", message="MsgCreateEscrow", first=first)
    job = acme.submit().running()
    assert [tx["code"] != 0 for tx in chain.sent("MsgCreateEscrow")] == [True, False]
    assert [
        (each["state"], each["recipient"]) for each in chain.all("escrows", depositor=acme.address)
    ] == [
        ("released", acme.address),
        ("active", chain.site.address),
    ]
    job.completes()
    chain.audit()


def test_a_site_whose_payment_is_refused_takes_and_starts_no_job_until_it_lands(chain):
    chain.stack.config["limits"] = {"max_jobs": 2}
    daemon, acme = chain.sell_dear().up().stack.daemon, chain.acme
    unpaid, other = (acme.submit().running() for _ in range(2))
    taken = acme.submit("sleep 1")
    wait_for("its turn to wait", lambda: f"job {taken.id}: waiting" in daemon.log)
    late = acme.plant(escrow=None, max_price=coins(900_000 * chain.rate))
    chain.control("rules", refused=[{"name": "MsgSettleOrder", "job": unpaid.id}])
    daemon.complains("takes no new job from the chain: a payment is refused")
    wait_for("the offers to go", lambda: not chain.offers())
    acme("fund", late.id)
    other.completes()
    stays("both wait", lambda: not taken.starts and late.stored["state"] == "pending", 3)

    chain.control("rules", refused=[])
    taken.reaches("completed")
    late.reaches("completed")
    unpaid.completes()
    chain.listed().audit()
    daemon.healthy()


def test_a_withdrawal_that_outruns_the_last_payment_leaves_the_site_open(chain):
    daemon, acme = chain.up().stack.daemon, chain.acme
    job = acme.submit().running()
    listings = len(chain.sent("MsgUpdateCluster"))
    chain.inject(chain.site, "stall", message="MsgRecordUsage")
    job.release()
    wait_for("the payment to be in the mempool", lambda: not chain.all("faults"))
    acme("cancel", job.id, "--withdraw")
    chain.blocks(3)
    chain.control("rules", stalled="")
    wait_for("its end", lambda: "cannot settle the difference" in daemon.log)
    daemon.healthy()
    acme.submit("sleep 1").reaches("completed")
    assert len(chain.sent("MsgUpdateCluster")) == listings


def test_a_site_that_could_not_afford_a_payment_takes_no_job(chain):
    daemon = chain.up().stack.daemon
    chain.site.fund(50_000 - chain.site.balance)
    daemon.complains("for the fees of its payments")
    assert "10000uve or more" in daemon.site("doctor", "--wait=0s", check=False).stdout
    wait_for("the offers to go", lambda: not chain.offers())
    chain.site.fund(100_000)
    chain.listed().acme.submit("sleep 1").reaches("completed")
    chain.audit()


def test_a_site_whose_gas_nears_its_bound_closes_while_its_jobs_can_still_pay(chain):
    daemon, acme = chain.up().stack.daemon, chain.acme
    order = (*acme.order(), "--", "true")
    running = acme.submit().running()
    daemon.stop()
    late = acme.submit()
    chain.stack.config["chain"] |= {"max_gas": 1_600_000, "escrow_wait": "5s"}
    daemon.start()
    daemon.complains("over 65% of max_gas, 1600000")
    assert "raise [chain] max_gas" in daemon.site("doctor", "--wait=0s", check=False).stdout
    late.never_ran("not_offered")
    wait_for("the offers to go", lambda: not chain.offers())
    assert "cluster is not active" in acme.refusal(*order)
    running.completes()
    chain.audit()
    assert running.payments


def test_a_refusal_for_gas_gives_the_figure(chain):
    refusal = chain.up().acme.refusal(*chain.acme.order(), "--max-gas=1000", "--", "true")
    needed = int(re.search(r"it needs (\d+) gas", refusal)[1])
    assert needed == pytest.approx(GAS["MsgSubmitJob",], rel=0.2) and not chain.all("jobs")


def test_no_more_time_is_offered_than_the_chain_allows(fresh):
    chain = Chain(fresh, max_job_duration_seconds=659)
    acme = chain.up().acme
    assert {offer["max_runtime_seconds"] for offer in chain.all("offerings")} == {600}
    acme.submit("sleep 1").reaches("completed")
    assert "600 seconds at most" in acme.refusal(*acme.order()[:5], "--time=11m", "--max-price=9")

    # Another provider may promise what the chain will not keep, up to the wire's last number.
    rival = Account(chain, "rival")
    fields = {"provider_address": rival.address, "region": "r", "total_nodes": 2**31 - 1}
    fields |= chain.apply("MsgRegisterCluster", name="rival", **fields)
    chain.apply("MsgUpdateCluster", state=2, **fields)
    terms = {"queue_options": [{"partition_name": "p"}], "max_runtime_seconds": str(2**63 - 1)}
    chain.apply("MsgCreateOffering", name="rival", **fields, **terms)
    assert wait_for("its offer", lambda: chain.offers().get("rival"))["max_runtime_seconds"] == 659
    assert "659 seconds at most" in acme.refusal(
        *acme.order("rival")[:5], "--time=11m", "--max-price=9"
    )
    acme.submit("sleep 1").reaches("completed")
    chain.audit()


def test_a_newer_release_is_refused_by_name_before_money_moves(chain):
    daemon, acme = chain.up().stack.daemon, chain.acme
    order = (*acme.order(), "--", "true")
    unfunded = acme.plant(escrow=None, max_price=coins(900_000))
    for name in ("first", "customers"):
        chain.control("endpoint", name=name, versions={"hpc": 3, "settlement": 4})
    daemon.complains("runs virtengine v1.8.0 or later")
    doctor = daemon.site("doctor", "--wait=0s", check=False)
    assert doctor.returncode == 1 and "runs VirtEngine v1.8.0 or later" in doctor.stdout
    balance = acme.balance
    for words in (order, ("fund", unfunded.id), ("offers",)):
        assert "runs VirtEngine v1.8.0 or later" in acme.refusal(*words)
    assert acme.balance == balance and len(chain.all("jobs")) == 1

    # What was bought before the upgrade can still be taken back.
    job = acme.plant()
    chain.blocks(5)
    assert acme.json("cancel", job.id)["held"] == "0" and not job.starts
