"""What cannot run is refused with its cause, costs nothing and holds up nothing else."""

import csv
import io

import pytest

from harness.bills import micros
from harness.market import Party
from harness.stack import CREDIT, USERS
from harness.system import run, wait_for


def test_submit_refuses_what_is_not_on_offer_and_says_what_is(stack):
    script = stack.acme.prepare().script
    for options, words in (
        ("-p bigmem", ["bigmem", "batch", "gpu"]),
        ("--time=2-0", ["time limit", "--time="]),
        ("-c 64", ["64", "8 CPUs"]),
        ("-N 3", ["3 node", "2 node"]),
        ("--mem=1T", ["16000 MiB"]),
        ("-p gpu --gres=gpu:h100:1", ["h100", "a100", "t4"]),
        ("-p batch --gres=gpu:t4:1", ["-p gpu"]),
        ("--site elsewhere", ["elsewhere", "hilltop"]),
        ("--time=soon", ["soon"]),
        ("-p gpu --gres=gpu:a100:2 --time=1-0 --array=0-99", ["credit", "1000.0"]),
    ):
        message = stack.acme.refusal("submit", *options.split(), script)
        assert [word for word in words if word not in message] == [], message
    assert "missing.sh" in stack.acme.refusal("submit", stack.dir / "missing.sh")
    assert stack.jobs() == {} and stack.lab.jobs() == []
    assert stack.acme.balance() == (micros(CREDIT), 0)


def test_a_dry_run_shows_the_highest_cost_and_posts_nothing(stack):
    job = stack.acme.prepare()
    shown = stack.acme("submit", "--dry-run", "-c4", "--mem=1G", "--time=60", job.script)
    assert "0.099100" in shown  # 4 x 0.023 + 0.0071
    assert stack.jobs() == {}
    assert job.submit("-c4", "--mem=1G", "--time=60").show()["ceiling"] == "0.099100"


def test_what_only_slurm_refuses_is_rejected_once_and_the_next_job_runs(fresh):
    fresh.config["tenants"]["acme"]["account"] = "closed"
    fresh.config["tenants"]["zenith"]["account"] = "market"
    stack = fresh.start_slurm("AccountingStorageEnforce=associations", accounting=True)
    stack.lab.add_account("market", USERS.values())
    stack.start_market().start_site()
    refused, following = stack.acme.submit(), stack.zenith.submit()
    refused.never_ran("rejected", "slurm_refused", "Invalid account")
    assert stack.acme.attempt("wait", refused.id).returncode == 1
    assert stack.lab.job(following.slurm_id)["Account"] == "market"
    following.completes()
    assert stack.lab.calls()["REQUEST_SUBMIT_BATCH_JOB"] == 2
    stack.audit()


def test_the_site_admits_only_tenants_and_keys_that_it_has_pinned(fresh):
    stranger = Party(fresh, "stranger")
    fresh.credit[stranger] = 10
    fresh.config["tenants"]["acme"]["key"] = Party(fresh, "former").public_key
    stack = fresh.up()
    unknown, unpinned, accepted = (each.submit() for each in (stranger, stack.acme, stack.zenith))
    unknown.never_ran("rejected", "tenant_not_served", "stranger")
    unpinned.never_ran("rejected", "bad_signature")
    accepted.completes()
    assert len(stack.lab.jobs()) == 1
    stack.audit()


def test_a_job_keeps_the_prices_at_which_it_was_posted(stack):
    running = stack.acme.submit().running()
    stack.daemon.stop()
    posted = stack.acme.submit()
    stack.config["partitions"]["batch"]["cpu_hour"] = "9"
    stack.daemon.start()
    wait_for("the new offer", lambda: "9.000000" in stack.acme("offers", "--json"))
    later = stack.acme.submit()
    for job, price in ((running, "0.023000"), (posted, "0.023000"), (later, "9.000000")):
        job.completes()
        assert {record["prices"]["cpu_hour"] for record in job.records()} == {price}
    stack.check_books()


def test_a_job_whose_ceiling_is_beyond_the_remaining_credit_is_refused(fresh):
    fresh.credit[fresh.acme] = "0.015"  # Each of these jobs holds 0.0079.
    stack = fresh.up()
    first, second = stack.acme.submit().running(), stack.acme.prepare()
    assert "credit" in stack.acme.refusal("submit", second.script)
    first.completes()
    second.submit().completes()
    stack.audit()


def test_a_tenants_text_stays_text(stack):
    witness = stack.marks / "interpreted"
    texts = [
        f"$(touch {witness})",
        f"`touch {witness}`; touch {witness}",
        "'); DROP TABLE jobs; --",
        '=1+1,"quoted"',
        "../../up %j %s {} \\ * é",
    ]
    body = 'sleep 1; printf \'%s\\n\' "$SLURM_JOB_NAME" "$@"'
    jobs = [
        stack.acme.submit(
            *(body, f"--job-name={text}", f"--project={text}", f"--request-id={text}"),
            arguments=(text, "", "-n"),
        )
        for text in texts
    ]
    for text, job in zip(texts, jobs):
        shown = job.completes()
        assert shown["name"] == shown["project"] == shown["request_id"] == text
        assert job.logs().split("\n") == [text, text, "", "-n", ""]
        assert [record["project"] for record in job.records()] == [text]
    assert not witness.exists()

    rows = list(csv.DictReader(io.StringIO(stack.acme("usage", "export", "--format", "csv"))))
    assert sorted(row["project"].lstrip("'") for row in rows) == sorted(
        t.lstrip("'") for t in texts
    )
    assert not [cell for row in rows for cell in row.values() if cell.startswith("=")]
    stack.audit()


def test_control_characters_reach_neither_a_terminal_nor_the_log(stack):
    name = "red\x1b[31m\nforged line"
    script = stack.acme.prepare("true").script
    done = stack.acme.attempt("submit", "--wait", f"--job-name={name}", script)
    shown = done.stdout + done.stderr + stack.acme("jobs") + stack.daemon.log + stack.ledger.log
    assert "forged line" in shown
    assert "\x1b" not in shown and "\nforged" not in shown


@pytest.mark.parametrize(
    "table, key, value, words",
    [
        ("limits", "max_job", 3, "max_jobs"),
        ("limits", "max_jobs", "many", "max_jobs"),
        ("slurm", "auth", "kerberos", "munge"),
    ],
)
def test_a_bad_setting_is_reported_with_its_file_line_and_fix(fresh, table, key, value, words):
    fresh.config["ledger"]["url"] = fresh.ledger.url
    fresh.config[table][key] = value
    message = fresh.daemon.refusal()
    lines = fresh.daemon.file.read_text().splitlines()
    line = 1 + next(index for index, text in enumerate(lines) if text.startswith(f"{key} ="))
    assert f"{fresh.daemon.file}:{line}:" in message and words in message


def test_a_tenant_mapped_to_root_is_refused(fresh):
    fresh.config["tenants"]["acme"]["user"] = "root"
    assert "root" in fresh.start_slurm().start_market().daemon.refusal()


def test_each_program_has_help_with_an_example(fresh):
    for command in ("spillway", "spillway submit", "spillwayd", "spillway-ledger"):
        program, *words = command.split()
        assert "example" in run(fresh.bin / program, *words, "--help").stdout.lower(), command
