"""Jobs from the chain run on a real Slurm, and are paid for."""

import base64
import json
import re
import shutil

import pytest

from harness import bills
from harness.chain import FUNDS, LINGER, STAND_IN, Account, Chain, coins
from harness.images import IMAGE
from harness.system import BUILD, CHECKOUT, eventually, run, stays, wait_for


@pytest.fixture
def chain(fresh):
    return Chain(fresh)


def test_a_job_runs_and_pays_once_through_a_kill_and_a_restart_of_the_node(chain):
    daemon = chain.up().stack.daemon
    assert chain.offers()["batch"]["pricing"]["cpu_core_hour_price"] == "23000uve"
    job = chain.acme.submit("sleep 2; linger", "--cpus=2").running()
    daemon.kill()
    daemon.start()
    chain.control("stop")
    job.release()
    daemon.complains("no node of the chain serves")
    chain.control("start", seconds=0)
    job.reaches("completed")
    chain.audit()

    ((compact, record),) = chain.verified_records().items()
    cost = bills.micros(record["amount"])
    assert job.starts == 1 and job.payments == [cost] and cost > 0 and record["tenant"] == "acme"
    signature = compact.split(".")[2]
    assert base64.b64decode(chain.all("usage")[0]["provider_signature"]) == bills.from_base64url(
        signature
    )
    sent = [each for tx in chain.all("transactions") for each in tx["messages"]]
    reports = [each for each in sent if each["name"] == "MsgReportJobStatus"]
    assert [each["state"] for each in reports] == [2, 3, 4]
    assert reports[-1]["signature"] == signature
    assert reports[-1]["usage_metrics"]["cpu_core_seconds"] == record["cpu_seconds"]

    fees = sum(tx["fee"] for tx in chain.all("transactions", signer=chain.acme.address))
    assert chain.acme.balance == FUNDS - fees - cost
    fees = sum(tx["fee"] for tx in chain.all("transactions", signer=chain.site.address))
    assert chain.site.balance == FUNDS - fees + cost - cost * 5 // 100 - cost // 100
    takings = {"coin": "uve", "earned": cost, "fees": fees}
    wait_for("the fees", lambda: daemon.status()["markets"][0]["takings"] == takings)
    shown = re.search(
        rf"{fees}uve on earnings of {cost}uve, or (.*)%", daemon.site("status").stdout
    )
    assert float(shown[1]) == pytest.approx(100 * fees / cost, abs=0.051)
    (line,) = chain.acme.json("jobs")
    assert (line["state"], line["paid"], line["held"]) == ("completed", str(cost), "0")
    assert chain.site.json("jobs") == []
    assert "0 difference(s) in 1 record(s)" in chain.finance("usage", "reconcile").stdout
    assert job.id in chain.finance("usage", "export", "--format", "csv").stdout
    assert len(chain.all("clusters")) == 1 and len(chain.all("offerings")) == 2
    daemon.healthy()
    assert (
        "knows" not in (report := daemon.site("doctor", "--wait=0s").stdout)
        and chain.site.address in report
    )


def test_a_command_and_its_arguments_stay_data(chain):
    stack = chain.up().stack
    odd = ["$(touch pwned) `id`; \"a\" 'b' <&>", "[a,b]", "", "--wait", "--", "two\nlines"]

    def output_of(job):
        (file,) = (stack.workspace / "acme/jobs").glob(f"{job}-*/slurm-*.out")
        return file.read_text()

    job = chain.acme(*chain.acme.order(), "--wait", "--entrypoint", "--", *odd).strip()
    assert output_of(job) == "".join(f"[{each}]\n" for each in odd)
    workload = {
        "command": "sh",
        "arguments": ["-c", 'echo "$0"; pwd', odd[0]],
        "working_directory": "/app",
    }
    job = chain.acme.plant(workload=workload)
    job.reaches("completed")
    assert output_of(job.id) == odd[0] + "\n/app\n"
    assert (
        chain.acme.attempt(*chain.acme.order(), "--wait", "--", "sh", "-c", "exit 3").returncode
        == 3
    )
    assert chain.acme.plant(workload={"command": "echo a; touch pwned", "arguments": []}).reaches(
        "failed"
    )["exit_code"]
    assert not list(stack.workspace.rglob("pwned"))
    with pytest.raises(AssertionError, match="tx parse error"):
        chain.acme.plant(workload={"environment": {"ODD": odd[0]}})
    chain.audit()


def test_what_cannot_run_or_pay_is_failed_with_the_reason(chain):
    chain.stack.config["chain"]["escrow_wait"] = "8s"
    chain.stack.config["tenants"]["acme"]["max_cpus"] = 1
    acme, stranger = chain.up().acme, Account(chain, "stranger")
    underpriced = acme.plant(max_price=coins(1))
    # Each with its code, and what its sentence must quote.
    refused = [
        (stranger.plant(), "tenant_not_served", stranger.address),
        (
            acme.plant(workload={"container_image": "registry.test/other"}),
            "not_offered",
            "registry.test/other",
        ),
        (acme.plant(resources={"nodes": 1, "cpu_cores_per_node": 5000}), "not_offered"),
        (acme.plant(resources={"nodes": 1, "cpu_cores_per_node": 2}), "exceeds_limit", "1 CPU"),
        (acme.plant(data_references=[{"uri": "blob://in"}]), "not_offered"),
        (underpriced, "bad_escrow", "max_price"),
        (acme.plant(escrow=None), "bad_escrow"),
        (acme.plant(escrow={"sender": stranger.address}), "bad_escrow"),
        (acme.plant(escrow={"recipient": stranger.address}), "bad_escrow"),
        (acme.plant(escrow={"amount": coins(1)}), "bad_escrow", " 1uve"),
        (acme.plant(max_runtime_seconds=3500, escrow={"expires_in": 3600}), "bad_escrow"),
    ]
    for job, *reason in refused:
        job.never_ran(*reason)
    shown = acme.json("jobs", underpriced.id)
    assert underpriced.stored["status_message"] == "[bad_escrow] " + shown["reason"]
    chain.audit()
    assert chain.stack.lab.runs() == []

    assert "OFF-9 is not on offer" in acme.refusal(
        "submit", "--offer=9", "--image", IMAGE, "--time=1m", "--max-price=5"
    )
    assert "not a price" in acme.refusal(*acme.order(price="1.5"))
    assert "has no job" in stranger.refusal("cancel", underpriced.id)
    assert "is on the chain 'stand-in-1'" in acme.refusal("jobs", "--chain-id=other")


def test_an_outage_loses_no_job_and_no_cancel(chain):
    daemon, acme = chain.up().stack.daemon, chain.acme
    running = acme.submit().running()
    daemon.kill()
    early, late, unfunded = (
        acme.submit(),
        acme.submit("sleep 1"),
        acme.plant(escrow=None, max_price=coins(900_000)),
    )
    assert acme.json("cancel", early.id)["held"] == "0"
    assert acme.json("cancel", running.id.lower())["held"] == "900000"
    assert acme.json("fund", unfunded.id)["escrow"] == "active"
    daemon.start()
    late.reaches("completed")
    unfunded.reaches("completed")
    chain.audit()
    assert not early.starts and running.payments
    running.ends("cancelled", "cancelled_by_tenant")
    late.ends("completed", "succeeded")


def test_a_long_job_pays_as_it_goes_and_stops_when_its_escrow_is_withdrawn(chain):
    job = chain.sell_dear().up().acme.submit().running()
    wait_for("two payments", lambda: len(job.payments) >= 2)
    escrow = job.escrow["escrow_id"]
    chain.apply("MsgRefundEscrow", sender=chain.acme.address, escrow_id=escrow, reason="mine")
    job.ends("cancelled", "escrow_ended")
    assert not chain.stack.our_queue()
    unpaid = chain.signed()[job.id] * chain.rate - sum(job.payments)
    assert unpaid >= 0
    assert chain.finance("usage", "reconcile", check=False).returncode == (unpaid > 0)


def test_a_job_that_the_chain_times_out_is_stopped_and_a_halt_is_survived(fresh):
    chain = Chain(fresh, cluster_heartbeat_timeout=60)
    job = chain.up().acme.plant(LINGER, max_runtime_seconds=60).running()
    chain.control("stop")
    chain.control("start", seconds=61)
    job.reaches("timeout")
    chain.audit()
    # So long a gap between two blocks has also set the cluster offline.
    wait_for("the cluster to be active again", lambda: chain.all("clusters", state="active"))


def test_one_daemon_serves_a_ledger_and_a_chain_under_the_same_limits(chain):
    chain.stack.config["limits"]["max_jobs"] = 1
    stack = chain.up_beside_a_ledger(rate=3, accounting=True).stack
    first = stack.zenith.submit().running()
    second = chain.acme.submit()
    second.reaches("queued")
    stays("the chain's job waits", lambda: len(stack.our_queue()) == 1)
    first.completes()
    second.running()
    third = stack.acme.submit("sleep 1")
    third.reaches("waiting")
    second.completes()
    third.completes()
    chain.audit()
    assert set(stack.check_books()) == {first.id, third.id}
    for market in ("ledger", "chain"):
        eventually(
            lambda: stack.site(
                "usage",
                "reconcile",
                "--config",
                stack.daemon.file,
                "--market",
                market,
                env=stack.daemon.env,
            )
        )

    assert second.id in chain.finance("usage", "export", "--format", "focus").stdout

    # The chain cannot give a credit back, so it shows as a difference.
    stack.daemon.site("credit", second.id, "--reason=slow", "--market=chain")
    assert chain.signed()[second.id] == 0
    assert "but the chain has paid" in chain.finance("usage", "reconcile", check=False).stdout
    stack.daemon.site("close", "2020-01", "--market=chain")
    assert "hilltop.chain-2020-01" in chain.finance("statements").stdout


def test_the_listing_follows_the_config_and_a_pool_serves_new_addresses(chain):
    stack = chain.stack
    stack.config["pool"] = {"users": ["mail"]}
    chain.up()
    newcomer, latecomer = Account(chain, "newcomer"), Account(chain, "latecomer")
    newcomer.plant().reaches("completed")
    assert stack.daemon.status()["leases"] == {newcomer.address: "mail"}
    latecomer.plant().never_ran("tenant_not_served")
    chain.audit()

    stack.config["partitions"] = {"batch": {"cpu_hour": "0.5"}}
    stack.daemon.reload()
    wait_for("one offer to go", lambda: list(chain.offers()) == ["batch"])
    assert chain.offers()["batch"]["pricing"]["cpu_core_hour_price"] == "500000uve"
    stack.daemon.site("drain")
    wait_for("the cluster to drain", lambda: not chain.offers())
    stack.config["chain"]["currency"] = "EUR"
    assert "cannot apply" in stack.daemon.reload(check=False).stderr
    stack.daemon.stop()
    assert "belongs to chain:stand-in-1" in stack.daemon.refusal()


def test_a_wallets_key_is_imported(chain):
    wallet = json.loads(run("node", STAND_IN / "wallet.mjs", "open sesame").stdout)
    folder, account = chain.stack.dir, chain.acme
    export, passphrase = folder / "export", folder / "passphrase"
    passphrase.write_text("open sesame\r\n")
    texts = (wallet["armor"], "\ufeff" + wallet["armor"].replace("\n", "\r\n"), wallet["hex"])
    for number, text in enumerate(texts):
        export.write_text(text)
        key = folder / f"{number}.key"
        assert (
            account("import-key", export, key, "--passphrase-file", passphrase).strip()
            == wallet["address"]
        )
        assert account("address", "--key", key).strip() == wallet["address"]
        assert key.stat().st_mode & 0o777 == 0o600
    assert "exists" in account.refusal("import-key", export, key)
    export.write_text(wallet["armor"])
    passphrase.write_text("open barley")
    assert "passphrase is wrong" in account.refusal(
        "import-key", export, folder / "no.key", "--passphrase-file", passphrase
    )


def test_the_vector_check_notices_a_difference(tmp_path):
    file = shutil.copy(CHECKOUT / "tests/unit/chain/vectors.json", tmp_path / "vectors.json")
    sound = file.read_text()
    for section, change in {
        "keys": lambda entry: entry.update(label="another"),
        "messages": lambda entry: entry["value"].update(total_nodes=65),
        "transactions": lambda entry: entry.update(chain_id="another"),
        "stored_jobs": lambda entry: entry["expected"]["resources"].update(nodes=3),
        "tx_results": lambda entry: entry.pop("expected"),
    }.items():
        vectors = json.loads(sound)
        change(vectors[section][0])
        file.write_text(json.dumps(vectors))
        done = run(BUILD / "tests/chain-vectors", file, check=False)
        assert done.returncode == 1 and f"{section}[0]" in done.stderr
