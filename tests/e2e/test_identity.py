"""Who a job is to Slurm: its tenant's user, as it is submitted and as it runs."""

import base64
import json
import pwd
import re
import time
from pathlib import Path

import pytest

from harness.lab import slurm_release
from harness.stack import USERS
from harness.system import CHECKOUT, run, wait_for

AUTHS = ["munge", "jwt"] + ["client-ids"] * (slurm_release() >= (23, 11))

# As Slurm's own example does, this lets root through unchecked.
RULE_FOR_USERS = """
    if uid == 0 then return slurm.SUCCESS end
    if job.name == "mining" then slurm.log_user("no mining, user " .. uid); return slurm.ERROR end
"""


def findings(stack):
    found = json.loads(stack.daemon.site("doctor", "--json", "--wait=120s", check=False).stdout)
    return "\n".join(f"{each['grade']} {each['check']}: {each['finding']}" for each in found)


@pytest.mark.parametrize("auth", AUTHS)
def test_a_job_is_submitted_and_run_as_its_tenant_in_one_call(fresh, auth):
    fresh.lab.options = ["--client-ids"] * (auth == "client-ids")
    stack = fresh.start_slurm(job_submit=RULE_FOR_USERS)
    if auth == "jwt":
        stack.use_token(stack.lab.token(3600))
    stack.start_market().start_site()
    for tenant in (stack.acme, stack.zenith, stack.acme):
        user = pwd.getpwnam(USERS[tenant.name])
        job = tenant.submit("id -u; id -G; srun id -u")
        job.completes()
        assert job.logs().split() == [str(user.pw_uid), str(user.pw_gid), str(user.pw_uid)]
    calls = stack.lab.calls()
    assert calls["REQUEST_SUBMIT_BATCH_JOB"] == 3 and "REQUEST_UPDATE_JOB" not in calls
    refused = tenant.submit("true", "-Jmining")
    refused.never_ran("rejected", "slurm_refused", f"no mining, user {user.pw_uid}")

    # The daemon takes neither its own jobs nor the doctor's for intruders.
    assert "ok workspace: a job of user games" in findings(stack)
    stack.daemon.stop()
    stack.daemon.start()
    stack.acme.submit("true").completes()
    assert not stack.daemon.audit("intrusion")
    stack.check_books()


def test_the_manuals_rule_shuts_out_a_jobs_own_sbatch_but_not_the_daemon(fresh):
    manual = (CHECKOUT / "docs/operator/slurm.md").read_text()
    rule = re.search(
        r"```lua\nfunction.*?\n(.*?)^    return slurm.SUCCESS", manual, re.DOTALL | re.MULTILINE
    )[1]
    uid = str(pwd.getpwnam(USERS["acme"]).pw_uid)
    stack = fresh.up(job_submit=rule.replace("5001", uid).replace("bridge", "localhost"))
    job = stack.acme.submit("/usr/bin/sbatch --wrap=true || echo refused")
    job.completes()
    assert job.logs().endswith("refused\n") and len(stack.lab.jobs()) == 1


def test_a_partition_for_root_alone_is_not_offered_and_sbatchs_own_rules_are_named(fresh):
    fresh.config["partitions"]["staff"] = {"cpu_hour": "1"}
    stack = fresh.start_slurm(
        "PartitionName=staff Nodes=c1 RootOnly=YES", "CliFilterPlugins=syslog"
    )
    stack.lab.conf.with_name("plugstack.conf").write_text("optional /no/such/plugin.so\n")
    stack.start_market().start_site().daemon.complains("rootonly")
    stack.acme.refusal("submit", "-pstaff", "--wrap=true")
    found = findings(stack)
    assert re.search("failure partitions: .*RootOnly", found)
    assert re.search("warning site rules: .*CliFilterPlugins", found)
    assert re.search("warning site rules: .*SPANK", found)


def test_a_class_gets_a_nice_value_that_its_user_could_not_set(fresh):
    fresh.config["site"]["local_jobs"] = "equal"
    fresh.config["classes"] = {"urgent": {"nice": -500, "default": True}}
    stack = fresh.up()
    single, array = stack.acme.submit(), stack.acme.submit("true", "--array=1-3")
    held = stack.acme.submit("true", "--hold")
    single.completes(), array.completes()
    assert not held.starts
    stack.acme("release", held.id)
    held.completes()
    assert {job["Nice"] for job in stack.lab.jobs()} == {"-500"}
    stack.audit()


def base64url(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


class Issuer:
    """An identity provider, of whose key Slurm has only the public half."""

    def __init__(self, folder):
        self.folder, self.key, self.jwks = folder, folder / "issuer.pem", folder / "jwks.json"
        run("openssl", "genrsa", "-out", self.key, "2048")
        modulus = run("openssl", "rsa", "-in", self.key, "-noout", "-modulus").stdout.split("=")[1]
        key = {"kty": "RSA", "alg": "RS256", "kid": "a", "e": "AQAB"}
        self.jwks.write_text(json.dumps({"keys": [key | {"n": base64url(bytes.fromhex(modulus))}]}))
        self.jwks.chmod(0o600)

    def token(self, user):
        claims = {"sun": user, "iat": int(time.time()), "exp": int(time.time()) + 3600}
        parts = ({"alg": "RS256", "typ": "JWT", "kid": "a"}, claims)
        text, signature = self.folder / "text", self.folder / "signature"
        text.write_text(".".join(base64url(json.dumps(part).encode()) for part in parts))
        run("openssl", "dgst", "-sha256", "-sign", self.key, "-out", signature, text)
        return f"{text.read_text()}.{base64url(signature.read_bytes())}"


def test_a_slurm_that_makes_no_tokens_sells_nothing_until_the_site_supplies_them(fresh):
    issuer = Issuer(fresh.dir)
    stack = fresh.start_slurm(f"AuthAltParameters=jwks={issuer.jwks}", job_submit=RULE_FOR_USERS)
    stack.use_token(issuer.token("root"))
    stack.start_market().start_site().daemon.complains("tenant_tokens")
    assert stack.acme.json("offers")[0]["partitions"] == []

    tokens = stack.config["slurm"]["tenant_tokens"] = stack.dir / "tokens"
    tokens.mkdir(0o700)
    (tokens / USERS["acme"]).write_text(issuer.token(USERS["acme"]))
    stack.daemon.reload()
    wait_for("the offer", lambda: stack.acme.json("offers")[0]["partitions"])
    stack.acme.submit("true").completes()
    stack.acme.submit("true", "-Jmining").never_ran("rejected", "slurm_refused", "no mining")
    stack.zenith.submit("true").waits_for("slurm_deferred")


def test_workers_are_told_where_a_configless_site_keeps_its_settings(fresh):
    server = fresh.daemon.env["SLURM_CONF_SERVER"] = f"127.0.0.1:{fresh.lab.port}"
    stack = fresh.up("SlurmctldParameters=enable_configless")
    worker = stack.daemon.workers()[0]
    assert f"SLURM_CONF_SERVER={server}\0" in Path(f"/proc/{worker.pid}/environ").read_text()


def test_a_daemon_without_a_user_of_its_own_does_not_start(fresh):
    fresh.config["ledger"]["url"] = fresh.ledger.url
    del fresh.config["site"]["user"]
    passwd = fresh.dir / "passwd"
    passwd.write_text(re.sub(r"(?m)^spillway:.*\n", "", Path("/etc/passwd").read_text()))
    own_view = (
        "unshare",
        "--mount",
        "sh",
        "-c",
        'mount --bind "$0" /etc/passwd && exec "$@"',
        passwd,
    )
    done = run(*own_view, *fresh.daemon.command(), env=fresh.daemon.env, check=False, timeout=30)
    assert done.returncode > 0 and "useradd --system spillway" in done.stderr
    assert not fresh.state.exists()
