"""The operator handles one job, or one tenant, with one command."""

import json
import shutil

from harness.bills import micros, reconciles
from harness.stack import USERS
from harness.system import run, wait_for


def listed(stack, *options):
    return json.loads(stack.daemon.site("jobs", "--json", *options).stdout)


def refusal(stack, *words):
    done = stack.daemon.site(*words, check=False)
    assert done.returncode == 1, done.stdout
    return done.stderr


def test_a_slurm_id_leads_to_the_tenant_and_its_script(stack):
    done = stack.zenith.submit("sleep 1")
    cost = done.completes()["cost"]
    array = stack.acme.submit("linger # \x1b[2J\rtrue", "--array=1-2")
    wait_for("both tasks", lambda: len(array.starts) == 2 and array.task(1)["started_at"])

    (job,) = listed(stack, "--tenant=zenith")
    assert (job["id"], job["user"], job["slurm_job_id"]) == (done.id, "man", done.slurm_id)
    assert (job["state"], job["reason_code"], job["earned"]) == ("completed", "succeeded", cost)
    array.task_reaches(2, "running")
    for slurm_id in [each.id for each in array.runs()] + [f"{array.slurm_id}_1"]:
        assert [each["tenant"] for each in listed(stack, f"--slurm={slurm_id}")] == ["acme"]
    assert listed(stack, "--slurm=999") == [] and len(listed(stack)) == 2
    assert "Slurm job" in refusal(stack, "jobs", "--slurm=c1")

    stack.daemon.stop()
    text = stack.daemon.site("show", array.id).stdout
    assert str(array.folder) in text and "admitted" in text and "linger #" in text
    assert "\x1b" not in text and r"\rtrue" in text
    shown = json.loads(stack.daemon.site("show", done.id, "--json").stdout)
    assert shown["script"] == done.script.read_text()
    assert [len(attempt["runs"]) for attempt in shown["attempts"]] == [1]
    assert "--slurm" in refusal(stack, "show", "999")


def test_the_operator_ends_one_job_and_its_tenant_reads_why(stack):
    running, other = stack.acme.submit().running(), stack.acme.submit().running()
    waiting = stack.acme.submit("true", "--hold")
    array = stack.acme.submit("linger", "--array=1-2")
    waiting.waits_for("held"), array.task_reaches(2, "running")
    for name in (running.id, waiting.id, f"{array.id}_2"):
        stack.daemon.site("cancel", name, "--reason=it scans <our> network")
    stack.daemon.kill()
    stack.daemon.start()
    running.ends("cancelled", "cancelled_by_operator", "it scans <our> network")
    waiting.never_ran("cancelled", "cancelled_by_operator", "it scans <our> network")
    array.task_reaches(2, "cancelled")
    array.release(), other.completes()
    array.task_reaches(1, "completed")
    assert [entry["by"] for entry in stack.daemon.audit("cancel_job")] == ["root"] * 3
    assert "already ended" in refusal(stack, "cancel", running.id, "--reason=again")
    assert "cannot be a reason" in refusal(stack, "cancel", running.id, "--reason= ")
    stack.audit()


def test_a_tenant_is_added_with_one_command(fresh):
    stack = fresh.up(accounting=True)
    cleo, file = stack.add_tenant("cleo"), stack.daemon.file
    before = "# Prices agreed with finance.\n" + file.read_text() + "# The end."
    file.write_text(before)
    add = ("tenant", "add", "cleo", cleo.public_key)
    assert "also that of" in refusal(stack, *add, "--user=games")
    assert "root" in refusal(stack, *add, "--user=root")
    assert file.read_text() == before

    for _ in range(2):
        said = stack.daemon.site(*add, "--user=lp", "--account=cleo", "--credit=5").stdout
        assert "sacctmgr -i add user lp account=cleo" in said and "5.000000 USD" in said
    assert file.read_text().startswith(before) and file.read_text().count("[tenants.cleo]") == 1
    job = cleo.submit("id -un")
    assert job.completes() and job.logs() == "lp\n"
    assert "another key, user or account" in refusal(stack, *add, "--user=mail")

    stack.admin.key.rename(stack.dir / "elsewhere")
    dora = stack.add_tenant("dora")
    said = stack.daemon.site("tenant", "add", "dora", dora.public_key, "--user=no-such").stdout
    assert "useradd" in said and "spillway ledger add-tenant dora" in said


def test_a_tenant_that_is_removed_drains_and_keeps_its_files(fresh):
    fresh.config["pool"] = {"users": ["mail"]}
    stack = fresh.up(accounting=True)
    running, waiting = stack.acme.submit().running(), stack.acme.submit("true", "--hold")
    waiting.waits_for("held")
    assert "1 job(s) in Slurm" in stack.daemon.site("tenant", "remove", "acme").stdout
    waiting.never_ran("cancelled", "cancelled_by_operator")
    stack.acme.submit().never_ran("rejected", "tenant_not_served")
    stack.daemon.kill()
    stack.daemon.start()
    running.completes()
    wait_for("the removal", lambda: stack.daemon.audit("removed"))
    assert "is removed" in stack.daemon.site("tenant", "remove", "acme").stdout
    assert "acme" not in stack.daemon.file.read_text() and running.folder.exists()
    reconciles(stack)

    stack.acme.work_in({"data": "sent"})
    assert "does not serve" in stack.acme.refusal("files", "put", "data")
    stack.acme.submit().never_ran("rejected", "tenant_not_served")
    assert "leases" not in stack.daemon.status()

    stack.daemon.site("tenant", "add", "acme", stack.acme.public_key, "--user", USERS["acme"])
    stack.acme.submit("true").completes()
    stack.audit()


def test_erasing_deletes_files_and_scripts_and_frees_the_pools_user(fresh):
    first, second = fresh.add_tenant("first"), fresh.add_tenant("second")
    fresh.config["pool"] = {"users": ["mail"]}
    fresh.config["storage"]["home_dir"] = fresh.dir / "homes"
    stack = fresh.up()
    deep = "for _ in $(seq 600); do mkdir a; cd a; done; mkdir z; touch z/file; chmod 0 z"
    job = first.submit(f"mkdir -m 0 ~/locked; ln -s /etc ~/link; {deep}; echo dug; sleep 1; linger")
    wait_for("its folders", job.running().logs)
    stack.daemon.site("tenant", "remove", "first", "--cancel")
    cost = job.ends("cancelled", "cancelled_by_operator")["cost"]
    second.submit().never_ran("rejected", "tenant_not_served")
    signed = run("sqlite3", stack.state / "journal.db", "SELECT signed FROM requests").stdout

    stack.daemon.site("tenant", "remove", "first", "--erase")
    assert not (stack.workspace / "first").exists() and not (stack.dir / "homes/first").exists()
    assert json.loads(stack.daemon.site("show", job.id, "--json").stdout)["script"] == ""
    on_disk = b"".join(file.read_bytes() for file in stack.state.glob("journal.db*"))
    assert signed[300:400] and signed[300:400].encode() not in on_disk
    assert listed(stack, "--tenant=first")[0]["earned"] == cost and job.records()

    second.submit("true").completes()
    assert stack.daemon.status()["leases"] == {"second": "mail"}
    first.submit().never_ran("rejected", "tenant_not_served")
    assert "no tenant" in refusal(stack, "tenant", "remove", "nobody")
    stack.check_books()


def test_a_user_passes_to_no_other_tenant_while_it_owns_files(fresh):
    cleo = fresh.add_tenant("cleo")
    fresh.config["tenants"].pop("cleo")
    stack = fresh.up()
    stack.acme.submit("echo secret >~/notes").completes()
    stack.config["tenants"]["cleo"] = stack.config["tenants"].pop("acme") | {"key": cleo.public_key}
    assert "already owns" in stack.daemon.reload(check=False).stderr

    stack.daemon.stop()
    stack.daemon.start()
    job = cleo.submit(f"cat {stack.workspace}/acme/home/notes || true")
    job.waits_for("workspace_unavailable")
    stack.daemon.complains("tenant remove acme --erase")
    assert "already owns" in stack.daemon.site("doctor", "--wait=0s", check=False).stdout
    stack.daemon.site("tenant", "remove", "acme", "--erase")
    assert job.completes() and "secret" not in job.logs()


def test_a_tenant_without_credit_takes_no_user_from_the_pool(fresh):
    fresh.config["pool"] = {"users": ["mail"]}
    fresh.config["partitions"]["batch"] = {"cpu_hour": "0"}
    stack = fresh.up()
    poor = stack.add_tenant("poor")
    stack.admin("ledger", "add-tenant", "poor", poor.public_key)
    shutil.copy(poor.public_key, poor.work_in({}) / "data")
    assert "with credit" in poor.refusal("files", "put", "data")
    poor.submit().never_ran("rejected", "tenant_not_served", "with credit")
    assert "leases" not in stack.daemon.status()
    stack.admin("ledger", "credit", "poor", "1")
    poor("files", "put", "data")
    assert stack.daemon.status()["leases"] == {"poor": "mail"} and poor.balance()[0] == micros(1)
