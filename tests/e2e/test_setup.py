"""A tenant's settings: setup, profiles, whoami, and errors as JSON."""

import json
import stat
import urllib.request

import pytest

from harness.system import CHECKOUT, run


@pytest.fixture
def user(stack):
    """The command line of someone who has set no variable."""

    def spillway(*words, check=True, **variables):
        env = {"HOME": str(stack.dir / "home")} | variables
        return run(stack.bin / "spillway", *words, env=env, check=check, cwd=stack.dir)

    spillway.config = stack.dir / "home/.config/spillway/config.toml"
    spillway.whoami = lambda *words, **variables: json.loads(
        spillway("whoami", "--json", *words, **variables).stdout
    )
    return spillway


def test_setup_makes_a_key_that_the_admin_can_enrol_and_never_replaces_it(stack, user):
    assert "spillway setup" in user("balance", check=False).stderr
    assert user("setup", f"http://127.0.0.1:{stack.ledger.port - 1}", check=False).returncode == 1
    assert not user.config.parent.exists()

    told = user("setup", stack.ledger.url).stdout
    key = user.config.with_name("default.key")
    assert [stat.S_IMODE(each.stat().st_mode) for each in (key, key.parent)] == [0o600, 0o700]
    assert "PRIVATE" not in told
    unknown = user("whoami", check=False)
    assert unknown.returncode == 1 and str(key) in unknown.stdout

    sent = stack.dir / "sent.pub"
    sent.write_text(told[told.index("-----BEGIN") : told.index("\nThe admin")])
    stack.admin("ledger", "add-tenant", "newcomer", sent)
    before = key.read_bytes()
    assert "tenant newcomer" in user("setup", stack.ledger.url + "/").stdout
    assert key.read_bytes() == before
    assert user.whoami()["sites"] == [{"site": "hilltop", "online": True, "serves_you": False}]
    assert "--profile" in user("setup", "https://elsewhere.invalid", check=False).stderr


def test_options_beat_variables_which_beat_the_profile(stack, user):
    user("setup", stack.ledger.url, "--key", "acme.key", "--project", 'the "file\\s"')
    user("setup", stack.ledger.url, "--key", "zenith.key", "--profile", "z", "--site", "nowhere")
    assert user.whoami()["name"] == "acme" and user.whoami()["sites"][0]["serves_you"]
    assert user.whoami(SPILLWAY_PROFILE="z")["name"] == "zenith"
    assert user.whoami("--profile", "default", SPILLWAY_PROFILE="z")["name"] == "acme"
    by_variable = user.whoami(SPILLWAY_KEY="zenith.key")["settings"]
    assert by_variable["key"] == {"value": "zenith.key", "source": "SPILLWAY_KEY"}
    assert by_variable["ledger"] == {"value": stack.ledger.url, "source": str(user.config)}
    assert user.whoami("--key", "acme.key", SPILLWAY_KEY="zenith.key")["name"] == "acme"
    user("setup", stack.ledger.url, SPILLWAY_KEY="admin.key")
    assert user.whoami()["name"] == "acme"
    sent = user("submit", "--dry-run", "--send=acme.key", "--send=zenith.key", "--wrap=true")
    assert sent.stderr.count("it is your private key") == 2
    assert "default, z" in user("balance", "--profile", "y", check=False).stderr

    def submitted(*words, **variables):
        return json.loads(user("submit", "--json", *words, "--wrap=true", **variables).stdout)

    assert submitted()["project"] == 'the "file\\s"'
    assert submitted(SPILLWAY_PROJECT="variable")["project"] == "variable"
    assert submitted("--project=", SPILLWAY_PROJECT="variable")["project"] == ""
    refused = user("submit", "--profile=z", "--wrap=true", check=False).stderr
    assert "nowhere" in refused and str(user.config) in refused
    assert "nowhere" in user("files", "ls", "--profile=z", check=False).stderr
    first = submitted("--profile=z", SPILLWAY_SITE="hilltop")
    assert submitted("--site=hilltop", SPILLWAY_SITE="nowhere")["site"] == "hilltop"
    # A dependency can be met only at its own site.
    assert submitted("--profile=z", f"--dependency=afterany:{first['id']}")["site"] == "hilltop"
    stack.audit()


def test_the_file_is_read_and_changed_as_people_save_it(stack, user):
    user.config.parent.mkdir(parents=True)
    lines = ["\ufeff# mine", "", "[profiles.default]", f'ledger = "{stack.ledger.url}" # here']
    user.config.write_text("\r\n".join([*lines, 'key = "~/../acme.key"', "site = 'old'"]))
    assert user.whoami()["name"] == "acme"
    user("setup", stack.ledger.url, "--site", "hilltop", "--project", "ice")
    settings = user.whoami()["settings"]
    assert (settings["site"]["value"], settings["project"]["value"]) == ("hilltop", "ice")
    text = user.config.read_bytes().decode()
    assert all(line + "\r\n" in text for line in lines) and text.count("\n") == text.count("\r")

    user.config.write_text('[profiles.default]\nLedger = "x"\n')
    refusal = user("balance", check=False).stderr
    assert f"{user.config}:2" in refusal and "'ledger'" in refusal
    assert user("setup", stack.ledger.url, check=False).returncode == 1
    assert user.config.read_text() == '[profiles.default]\nLedger = "x"\n'


def test_with_json_an_error_is_json_too(stack):
    def reason_of(*words, **variables):
        return json.loads(stack.acme.refusal(*words, env=variables))["reason"]

    assert reason_of("show", "999", "--json") == "not_found"
    assert reason_of("show", "--json") == "invalid"
    assert reason_of("jobs", "--json", "--\udcff\x1b") == "invalid"
    assert reason_of("submit", "--json", "--cpus-per-task=9999", "--wrap=true") == "not_offered"
    assert reason_of("ledger", "balances", "--json") == "forbidden"
    assert reason_of("site", "jobs", "--json", "--config", "/nowhere.toml")
    assert reason_of("cancel", "999", SPILLWAY_JSON_ERRORS="1") == "not_found"


def test_the_ledger_serves_its_openapi_file_to_anyone(fresh):
    fresh.ledger.start()
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(fresh.ledger.url + "/openapi.json") as answer:
        assert answer.headers["Content-Type"] == "application/json"
        assert answer.read() == (CHECKOUT / "ledger/openapi.json").read_bytes()
