"""Mail about jobs and credit, through a real mail server on loopback."""

import ssl

import pytest
from aiosmtpd.smtp import AuthResult

from conftest import make_certificate
from harness.mail import MailServer
from harness.market import Party
from harness.system import run, wait_for

ANA = "ana@example.org"


@pytest.fixture
def server(fresh):
    return MailServer(fresh)


def test_only_a_confirmed_address_hears_of_a_job(fresh, server):
    acme = fresh.up().acme
    acme("mail", "add", "stranger@example.org")
    early = acme.prepare("true")
    options = ("--wait", "--mail-type=END", "--mail-user=stranger@example.org")
    assert "until you confirm it" in acme.attempt("submit", *options, early.script).stderr
    assert "no code" in acme.refusal("mail", "confirm", "0123")

    server.confirm(acme, ANA)
    assert [each.get("confirmed") for each in acme.json("mail", "list")] == [True, None]
    job = acme.submit(
        "#SBATCH --mail-type=BEGIN\nexit 3", "--mail-type=all", "--mail-user=Ana@Example.org"
    )
    end = server.receives(f"job {job.id} ended as failed")
    assert "exited with code 3" in end.get_content()
    assert len(server.about(f"job {job.id} began")) == 1
    assert {each["To"] for each in server.about("Spillway job")} == {ANA}

    acme("mail", "remove", ANA)
    acme("submit", "--wait", "--mail-type=END", "--wrap=true")
    server.confirm(acme, "later@example.org")
    assert len(server.about("Spillway job")) == 2


def test_an_array_sends_one_message_and_its_name_stays_text(fresh, server):
    acme = fresh.up().acme
    server.confirm(acme, ANA)
    name = "Größe =?utf-8?q?x?= Bcc: eve@example.org"
    job = acme.submit("[ $SLURM_ARRAY_TASK_ID != 2 ]", "-a1-4", "--mail-type=END,FAIL", "-J", name)
    message = server.receives(f"job {job.id} ended")
    assert message["Subject"].endswith(name) and "Bcc" not in message
    assert "3 completed, 1 failed" in message.get_content()
    server.confirm(acme, "later@example.org")
    assert len(server.about("Spillway job")) == 1


def test_a_member_has_addresses_of_its_own_until_it_is_revoked(fresh, server):
    acme, ana = fresh.up().acme, Party(fresh, "ana")
    acme("member", "add", "ana", ana.public_key, "--budget=1", "--expires=1d")
    server.confirm(ana, ANA)
    options = ("submit", "--wait", "--mail-type=END", "--wrap=true")
    assert "until you confirm" in acme.attempt(*options).stderr
    server.receives(f"job {ana(*options).strip()} ended")
    assert len(server.about("Spillway job")) == 1
    acme("member", "revoke", "ana")
    assert acme.json("mail", "list") == []


def test_an_outage_loses_no_message_and_delays_no_job(fresh, server):
    acme = fresh.up().acme
    server.confirm(acme, ANA)
    server.confirm(acme, "slow@example.org")
    server.stop()
    jobs = [acme.submit("true", "--mail-type=END") for _ in range(2)]
    for job in jobs:
        job.completes()
    fresh.ledger.kill()
    fresh.ledger.start()
    server.refused.add("slow@example.org")
    server.start()
    wait_for("Ana's mail", lambda: len(server.about("ended as completed")) == 2)
    server.refused.clear()
    wait_for("the rest", lambda: len(server.about("ended as completed")) == 4)
    assert len({each["Message-ID"] for each in server.about("ended")}) == 4


@pytest.mark.slow
def test_a_tenant_hears_that_its_credit_is_low(fresh, server):
    fresh.config["partitions"] = {"batch": {"cpu_hour": "1800"}}
    fresh.credit[fresh.acme] = 60
    acme = fresh.up().acme
    server.confirm(acme, ANA)
    acme.submit("sleep 55", "-t1")
    assert "the credit of acme is low" in server.receives("is low")["Subject"]


def test_a_login_travels_under_tls_and_is_in_no_log(fresh):
    certificate = fresh.dir / "mail.pem"
    key = make_certificate(certificate, "localhost", "-addext", "subjectAltName=DNS:localhost")
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(certificate, key)

    def check(server, session, envelope, mechanism, given):
        return AuthResult(success=(given.login, given.password) == (b"market", b"s3 cret"))

    rules = {"require_starttls": True, "auth_required": True, "authenticator": check}
    server = MailServer(fresh, tls_context=tls, **rules)
    (fresh.dir / "login").write_text("\ufeffmarket\r\n\r\ns3 cret\r\n")
    fresh.ledger.options += ["--smtp-login", fresh.dir / "login", "--smtp-ca", certificate]
    fresh.start_market()
    server.confirm(fresh.acme, ANA)
    assert "s3 cret" not in fresh.ledger.log

    in_url = ("--listen", "127.0.0.1:0", "--smtp", "smtp://market:s3@localhost", "--mail-from", ANA)
    done = run(*fresh.ledger.command("--admin-key", fresh.admin.public_key, *in_url), check=False)
    assert "--smtp-login" in done.stderr and ":s3" not in done.stderr


def test_a_ledger_without_a_mail_server_says_so_and_runs_the_job(stack):
    done = stack.acme.attempt("submit", "--wait", "--mail-type=END", "--wrap=true", check=True)
    assert "this ledger sends no mail" in done.stderr
    assert "sends no mail" in stack.acme.refusal("mail", "add", ANA)
