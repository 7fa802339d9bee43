"""The operator's commands, and what the daemon shows of itself."""

import json
import re
import signal
import subprocess
import urllib.error
import urllib.request

import pytest

from harness.stack import USERS
from harness.system import CHECKOUT, eventually, reserve_ports, run, stays, wait_for

MONITORING = CHECKOUT / "deploy/monitoring"


def test_a_drain_and_a_suspension_outlast_a_crash_and_are_audited(stack):
    running = stack.acme.submit().running()
    stack.daemon.site("drain")
    stack.daemon.site("suspend", "zenith")
    jobs = [tenant.submit("true") for tenant in (stack.acme, stack.zenith)]
    jobs[0].waits_for("draining")
    stack.daemon.kill()
    stack.daemon.start()
    running.completes()
    assert "draining" in stack.acme("offers") and not jobs[0].starts
    stack.daemon.site("resume")
    jobs[0].completes()
    jobs[1].waits_for("tenant_suspended", "zenith")
    assert "no tenant 'zeneth'" in stack.daemon.site("resume", "zeneth", check=False).stderr
    stack.daemon.site("resume", "zenith")
    jobs[1].completes()
    assert [each["tenant"] for each in stack.daemon.audit("admitted")] == ["acme", "acme", "zenith"]
    assert stack.daemon.audit("suspend")[0]["by"].endswith("root")
    stack.audit()


def test_one_command_cancels_every_market_job_and_no_other(fresh):
    fresh.config["limits"]["max_jobs"] = 2
    stack = fresh.up()
    local = stack.lab("sbatch", "--parsable", "-o/dev/null", "--wrap=sleep 600").strip()
    jobs = [tenant.submit().running() for tenant in (stack.acme, stack.zenith)]
    jobs += [stack.acme.submit(), stack.acme.submit("true", "--hold")]
    jobs[-1].reaches("waiting")
    assert stack.daemon.site("cancel-all", "", check=False).returncode == 1
    assert "4 job(s)" in stack.daemon.site("cancel-all").stdout
    stack.daemon.kill()
    stack.daemon.start()
    for job in jobs:
        job.ends("cancelled", "cancelled_by_operator")
    assert stack.lab.job(local)["JobState"] == "RUNNING" and stack.daemon.status()["draining"]
    stack.lab("scancel", local)
    stack.check_books()


def test_a_reload_adds_a_tenant_and_a_bad_file_changes_nothing(fresh):
    cleo = fresh.add_tenant("cleo")
    table = fresh.config["tenants"].pop("cleo")
    stack = fresh.up()
    stack.daemon.file.chmod(0o600)
    running = stack.acme.submit().running()
    stack.config["tenants"]["cleo"] = table
    stack.daemon.command()
    stack.daemon.signal(signal.SIGHUP)
    wait_for("the reload", lambda: stack.daemon.audit("reload"))
    cleo.submit("true").completes()

    for keys, key, value, words in (
        (stack.config["limits"], "max_cpu", 1, "did you mean 'max_cpus'"),
        (stack.config["site"], "state_dir", "/elsewhere", "restart spillwayd"),
        (stack.config["tenants"]["acme"], "user", "mail", "until its jobs have ended"),
        (stack.config["tenants"]["acme"], "user", USERS["zenith"], "a user of its own"),
    ):
        before = dict(keys)
        keys[key] = value
        stack.daemon.command()
        stack.daemon.signal(signal.SIGHUP)
        wait_for(words, lambda: words in stack.daemon.log)
        keys.clear()
        keys |= before
    stack.daemon.command()
    stack.daemon.complains("the old settings stay")
    cleo.submit("true").completes()
    stack.daemon.reload()
    stack.daemon.healthy()
    running.completes()
    stack.audit()


def test_a_restore_undoes_no_order_and_no_line_of_the_audit_log(stack):
    backup = stack.dir / "backup.db"
    stack.daemon.site("backup", backup)
    stack.acme.submit("true").completes()
    stack.daemon.site("suspend", "acme")
    stack.daemon.stop()
    stack.daemon.site("restore", backup)
    stack.daemon.start()
    assert stack.daemon.status()["suspended"] == ["acme"] and stack.daemon.audit("admitted")


def serve_metrics(stack):
    """Before the daemon starts. Returns a function that fetches a page."""
    port, lock = reserve_ports()
    stack.cleanup.enter_context(lock)
    address = f"127.0.0.1:{port}"
    stack.config["metrics"] = {"listen": address}
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    return lambda page: opener.open(f"http://{address}/{page}").read().decode()


def test_the_metrics_and_the_audit_log_carry_reason_codes(fresh):
    get = serve_metrics(fresh)
    del fresh.config["tenants"]["zenith"]
    stack = fresh.up()
    with stack.daemon.stopped():
        too_large, unserved = stack.acme.submit("true", "-c4"), stack.zenith.submit()
        stack.config["tenants"]["acme"]["max_cpus"] = 2
    too_large.never_ran("rejected", "exceeds_limit")
    unserved.never_ran("rejected", "tenant_not_served")
    held = stack.acme.submit("exit 3", "--hold")
    held.waits_for("held")
    stack.acme("release", held.id)
    for job in (held, stack.acme.submit("exit 4")):
        job.ends("failed", "exit_code")

    def check():
        rows = re.findall(r"^spillway_job_reasons_total\{(.*)\} (\d+)$", get("metrics"), re.M)
        counts = {}
        for text, count in rows:
            labels = dict(re.findall(r'(\w+)="(\w+)"', text))
            counts[labels["state"], labels["reason_code"]] = int(count)
        assert (
            counts.items()
            >= {
                ("rejected", "exceeds_limit"): 1,
                ("rejected", "tenant_not_served"): 1,
                ("waiting", "held"): 1,
                ("failed", "exit_code"): 2,
            }.items()
        )

    eventually(check)
    refusals = {entry["job"]: entry["reason_code"] for entry in stack.daemon.audit("refused")}
    assert refusals == {too_large.id: "exceeds_limit", unserved.id: "tenant_not_served"}
    stack.audit()


def test_metrics_and_json_logs_suit_their_readers(fresh):
    get = serve_metrics(fresh)
    fresh.config["site"]["log_format"] = "json"
    fresh.config["limits"]["max_memory"] = "1G"
    stack = fresh.up()
    stack.acme.submit("linger", "--mem=100", "--job-name", 'a"b\\').running()
    text = get("metrics")
    assert 'spillway_limit_used{scope="limits",resource="memory"} 104857600' in text
    assert 'spillway_events_total{event="admitted"} 1' in text
    subprocess.run(["promtool", "check", "metrics"], input=text, text=True, check=True)
    served = set(re.findall(r"^spillway_\w+", text, re.M))
    dashboard = json.loads((MONITORING / "dashboard.json").read_text())
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    asked = set(
        re.findall(r"spillway_\w+", " ".join(queries) + (MONITORING / "alerts.yml").read_text())
    )
    assert asked and asked <= served
    rules = stack.dir / "queries.yml"
    rules.write_text(
        json.dumps(
            {
                "groups": [
                    {
                        "name": "panels",
                        "rules": [
                            {
                                "record": f"panel:q{number}",
                                "expr": query.replace("$__rate_interval", "5m"),
                            }
                            for number, query in enumerate(queries)
                        ],
                    }
                ]
            }
        )
    )
    run("promtool", "check", "rules", rules)

    stack.daemon.healthy()
    assert get("healthz") == "ok\n"
    stack.ledger.stop()
    stack.daemon.complains("market")
    with pytest.raises(urllib.error.HTTPError, match="503"):
        get("healthz")
    lines = [json.loads(line) for line in stack.daemon.log.splitlines()]
    assert all(set(line) == {"time", "level", "message"} for line in lines) and len(lines) > 3


def test_each_alert_is_quiet_in_good_times_and_fires_on_its_trouble(tmp_path):
    series = {
        'up{job="spillway"}': "1x60 0x60",
        "spillway_healthy": "1x60 0x60",
        "spillway_admitting": "1x60 0x60",
        "spillway_reports_unsent": "0x55 3x65",
        'spillway_events_total{event="intruded"}': "0x60 1+1x60",
        'spillway_jobs_ended_total{state="lost"}': "0x60 1+1x60",
        "spillway_pool_users": "10x120",
        "spillway_pool_leases": "9x60 10x60",
    }
    rules = MONITORING / "alerts.yml"
    checks = [
        {"expr": f"count({rule})", "eval_time": at, "exp_samples": [{"value": 1}] * firing}
        for rule in re.findall(r"expr: (.*)", rules.read_text())
        for at, firing in (("60m", 0), ("90m", 1))
    ]
    inputs = [{"series": name, "values": values} for name, values in series.items()]
    test = {"interval": "1m", "input_series": inputs, "promql_expr_test": checks}
    (tmp_path / "test.yml").write_text(json.dumps({"rule_files": [str(rules)], "tests": [test]}))
    run("promtool", "test", "rules", tmp_path / "test.yml")
    assert checks


def findings(stack, *options):
    done = stack.daemon.site("doctor", "--json", *options, check=False)
    found = json.loads(done.stdout)
    assert done.returncode == any(each["grade"] == "failure" for each in found)
    assert all(each.get("fix") for each in found if each["grade"] != "ok")
    return [f"{each['grade']} {each['check']}: {each['finding']}" for each in found]


def assert_found(found, *patterns):
    for pattern in patterns:
        assert any(re.match(pattern, each) for each in found), (pattern, found)


def test_the_doctor_passes_a_sound_site_and_warns_of_what_slurm_leaves_open(stack):
    found = findings(stack, "--wait=120s")
    assert not [each for each in found if each.startswith("failure")]
    assert_found(
        found,
        "ok workspace: a job of user games on c",
        "ok ledger",
        "ok clock",
        "ok daemon",
        "warning purge age",
        "warning hard bounds: no cgroup",
        "warning hard bounds: .*association limits",
        "warning hard bounds: .*everyone's jobs",
    )
    assert not list((stack.workspace / "acme/jobs").iterdir()) and not stack.daemon.audit(
        "intrusion"
    )


def test_the_doctor_names_each_fault(fresh):
    enforced = "AccountingStorageEnforce=associations"
    stack = fresh.start_slurm("PrivateData=jobs", enforced, accounting=True)
    stack.lab.add_account("acme", [USERS["acme"]], "MaxJobs=5")
    stack.ledger.start()
    stack.config["ledger"]["url"] = stack.ledger.url
    stack.use_token(stack.lab.token(600))
    (stack.dir / "slurm.jwt").chmod(0o644)
    stack.config["partitions"] |= {"typo": {}, "gpu": {"gpu_hour": {"a100": "1"}}}
    stack.config["classes"] = {"fast": {"qos": "high"}}
    stack.config["tenants"]["zenith"] |= {"user": "no-such-user", "reservation": "gone"}
    stack.daemon.command()
    found = findings(stack, "--wait=120s")
    assert_found(
        found,
        "failure files: .*slurm.jwt has mode 644",
        "failure users: .*no-such-user",
        "failure ledger",
        "warning daemon",
        "warning token",
        "failure partitions: .*typo",
        "warning partitions: .*t4",
        "failure classes: .*QOS high",
        "failure reservations",
        "failure accounts: user no-such-user",
        "failure workspace: that job could read .*slurm.jwt",
    )
    assert not [each for each in found if "everyone's jobs" in each or "sets no limit" in each]


def test_the_doctor_sees_a_workspace_that_the_nodes_do_not_share(fresh):
    stack = fresh.start_slurm().start_market()
    stack.workspace.mkdir()
    stack.daemon.command()
    hidden = 'mount -t tmpfs tmpfs "$0" && exec "$@"'
    doctor = (
        stack.bin / "spillway",
        "site",
        "doctor",
        "--wait=120s",
        "--config",
        stack.daemon.file,
    )
    done = run(
        "unshare",
        "--mount",
        "sh",
        "-c",
        hidden,
        stack.workspace,
        *doctor,
        env=stack.daemon.env,
        check=False,
        timeout=200,
    )
    assert done.returncode == 1 and "under the same paths on every node" in done.stdout
    stays("the queue empty", lambda: not stack.lab.queue(), 1)


def test_the_completions_follow_the_commands(fresh):
    def complete(line):
        script = f"""{fresh.admin('completion')}
            COMP_WORDS=(spillway {line}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            _spillway; echo "${{COMPREPLY[@]}}" """
        return run("bash", "-c", script).stdout.split()

    assert complete("si") == ["signal", "site"] and complete("site d") == ["doctor", "drain"]
    assert complete("site limits --r") == ["--reset"] and complete("submit job") == []
