"""A ledger that lies gains no secret and alters no file, and a site keeps members apart itself."""

import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.bills import payload_of
from harness.market import Party
from harness.relay import Liar

MIB = 1024 * 1024
SECRET = {"TOKEN": "hunter2"}
HEAD = ("--workflow", "--budget=1")


@pytest.fixture
def liar(fresh):
    liar = Liar(fresh)
    liar.stack = fresh
    fresh.config["workflows"] = {"ledger_url": liar.url}
    fresh.client_env["HOME"] = str(fresh.dir / "home")
    return liar


def up(liar):
    """From now on clients reach the ledger only through the liar."""
    stack = liar.stack.up()
    stack.client_env["SPILLWAY_LEDGER"] = liar.url
    return stack


def rewrite(liar, **changes):
    """Lays fields over the offer, and over what the ledger says of itself."""

    def lie(path, reply):
        if path == "/v1/offers":
            page = json.loads(reply)
            page["items"] = [each | changes.get("offer", {}) for each in page["items"]]
            return json.dumps(page).encode()
        if path == "/v1/info":
            return json.dumps(json.loads(reply) | changes.get("info", {})).encode()

    liar.lie = lie


def key_of(party):
    return party.json("trust", "list")[0]["key"]


def false_key(stack):
    return stack.acme.json("member", "list")[0]["key"]


def add_member(stack, name):
    member = Party(stack, name)
    stack.acme("member", "add", name, member.public_key, "--budget=5", "--expires=1h")
    member.name = stack.acme.name  # Its jobs' folders are the tenant's.
    return member


def check_secret_arrives(party):
    job = party.prepare('echo "$TOKEN"')
    job.id = party("submit", "--secret=TOKEN", job.script, env=SECRET).strip()
    job.completes()
    assert job.logs() == "hunter2\n"
    return job


def test_a_swapped_key_gets_no_secret_and_no_file(liar):
    stack = up(liar)
    acme = stack.acme
    add_member(stack, "mallory")
    acme.work_in({"data": "x"})
    with ThreadPoolExecutor(6) as pool:
        for done in pool.map(lambda _: acme.attempt("files", "ls"), range(6)):
            assert (done.returncode, done.stderr) == (0, "")
    (known,) = acme.json("trust", "list")
    assert known["first_key_file"].startswith(f"{stack.dir}/home/.local/state/spillway/")
    assert open(known["first_key_file"]).read() == stack.site.public_key.read_text()
    assert sorted(os.listdir(os.path.dirname(known["first_key_file"]))) == ["1.pub", "signs"]

    stack.zenith("key", "rotate", stack.zenith.key)
    handover = stack.zenith.key.with_suffix(".key.handovers").read_text().strip()
    swapped = {"key": false_key(stack)}
    for lies in (
        {"offer": swapped},
        {"offer": swapped, "info": {"id": "another"}},
        {"offer": {"key": payload_of(handover)["to"], "handovers": [handover]}},
    ):
        rewrite(liar, **lies)
        for command in (("submit", "--secret=TOKEN", "--wrap=true"), ("files", "put", "data")):
            said = acme.refusal(*command, env=SECRET)
            assert "has changed" in said and "spillway trust accept hilltop" in said
    assert acme.json("jobs") == [] and acme.json("trust", "list") == [known]

    # Who has the key from the operator needs no first use.
    elsewhere = {"XDG_STATE_HOME": str(stack.dir / "elsewhere")}
    accept = ("trust", "accept", "hilltop", stack.site.public_key)
    assert "has changed" in acme.refusal(*accept, env=elsewhere)
    assert "has changed" in acme.refusal("files", "ls", env=elsewhere)
    rewrite(liar)
    acme("files", "ls", env=elsewhere)
    check_secret_arrives(acme)


def test_a_handover_is_followed_and_any_other_change_must_be_accepted(liar):
    stack = up(liar)
    acme, site = stack.acme, stack.site
    check_secret_arrives(acme)
    first = key_of(acme)
    for _ in range(2):
        site("key", "rotate", site.key)
    stack.daemon.stop()
    stack.daemon.start()
    acme("get", check_secret_arrives(acme).id, stack.dir / "results")
    assert key_of(acme) != first
    rewrite(liar, offer={"key": first, "handovers": []})
    assert "has changed" in acme.refusal("files", "ls")
    rewrite(liar)

    stack.daemon.stop()
    for file in stack.dir.glob("hilltop.key*"):
        file.unlink()
    site("key", "new", site.key)
    stack.admin("ledger", "replace-key", "hilltop", site.public_key)
    stack.daemon.start()
    stack.daemon.healthy()
    assert "has changed" in acme.refusal("files", "ls")
    assert "has changed" in acme.refusal("trust", "accept", "hilltop", acme.public_key)
    acme("trust", "accept", "hilltop", site.public_key)
    acme("get", check_secret_arrives(acme).id, stack.dir / "results")


def test_a_download_that_is_altered_stripped_or_replayed_is_refused(liar):
    stack = up(liar)
    acme = stack.acme
    desk = acme.work_in({"result": "true result"})
    acme("files", "put", "result")
    earlier = []
    liar.lie = lambda path, reply: earlier.append(reply) if path.endswith("/errands") else None
    acme("files", "get", "result", "copy")
    (desk / "copy").unlink()

    def altered(reply):
        return reply.replace(b"true result", b"fake result")

    def unlisted(reply):
        page = json.loads(reply)
        del page["items"][0]["features"]
        return json.dumps(page).encode()

    for change, words in (
        (altered, "changed on the way"),
        (lambda reply: altered(reply).partition(b"\n")[2], "no signature"),
        (lambda reply: earlier.pop(0), "answers another call"),
    ):
        lies = {"/v1/sites/hilltop/errands": change, "/v1/offers": unlisted}
        liar.lie = lambda path, reply: lies[path](reply) if path in lies else None
        said = acme.refusal("files", "get", "result", "copy")
        assert "not from site 'hilltop'" in said and words in said
        assert not (desk / "copy").exists()

    # A key that was accepted needs no offer to say that its site signs.
    lies["/v1/sites/hilltop/errands"] = lambda reply: b"{}"
    elsewhere = {"XDG_STATE_HOME": str(stack.dir / "elsewhere")}
    accept = ("trust", "accept", "hilltop", stack.site.public_key)
    acme(*accept, env=elsewhere)
    assert "no signature" in acme.refusal("files", "ls", env=elsewhere)
    acme(*accept, "--unsigned", env=elsewhere)
    assert "empty" in acme("files", "ls", env=elsewhere)


def test_one_jobs_results_do_not_pass_for_anothers(liar):
    stack = up(liar)
    acme, desk = stack.acme, stack.acme.work_in({})
    wanted, other = (acme.submit(f"echo {word} >result") for word in ("wanted", "other"))
    wanted.completes()
    shown = other.completes()
    for lie, words in (
        (shown, "has job 2"),
        (shown | {"id": wanted.id}, "not the one that you posted"),
        (wanted.show() | {"site": "its-own"}, "not the one that you posted"),
    ):
        liar.lie = lambda path, _: json.dumps(lie).encode() if path == "/v1/jobs/1" else None
        assert words in acme.refusal("get", wanted.id, "out")
    rewrite(liar)
    assert "at site 'hilltop'" in acme.refusal("get", wanted.id, "out", "--site=other")
    acme("get", wanted.id, "out")
    assert (desk / "out/result").read_text() == "wanted\n"


def test_a_file_that_is_written_anew_during_its_download_is_not_spliced(liar):
    stack = up(liar)
    desk = stack.acme.work_in({"model": b"a" * 3 * MIB})
    stack.acme("files", "put", "model")

    def rewrite_after_the_first_piece(path, reply):
        if reply.endswith(b"a" * MIB):
            (stack.workspace / "acme/home/model").write_bytes(b"b" * 4 * MIB)

    liar.lie = rewrite_after_the_first_piece
    done = stack.acme.attempt("files", "get", "model", "copy")
    assert done.returncode == 1 and "changed while it was read" in done.stderr
    assert os.listdir(desk) == ["model"]


def test_a_download_outlasts_a_handover_of_the_sites_key(liar):
    stack = up(liar)
    desk = stack.acme.work_in({"model": b"a" * (2 * MIB + 1)})
    stack.acme("files", "put", "model")
    first = key_of(stack.acme)

    def rotate_after_the_first_piece(path, reply):
        if reply.endswith(b"a" * MIB):
            stack.site("key", "rotate", stack.site.key)
            stack.daemon.stop()
            stack.daemon.start()

    liar.lie = rotate_after_the_first_piece
    stack.acme("files", "get", "model", "copy")
    assert (desk / "copy").read_bytes() == (desk / "model").read_bytes()
    assert key_of(stack.acme) != first


def test_a_head_trusts_the_key_that_its_tenant_did_and_writes_nothing_home(liar, prefix):
    liar.stack.bin = prefix / "bin"
    stack = up(liar)
    add_member(stack, "mallory")
    head = stack.acme.submit("linger; sbatch --wrap=true", *HEAD).running()
    rewrite(liar, offer={"key": false_key(stack)})
    head.release()
    head.reaches("failed")
    assert "has changed" in head.logs() and len(stack.acme.json("jobs")) == 1
    rewrite(liar)
    stack.acme.submit("sbatch --wait --wrap=true && spillway files ls", *HEAD).completes()
    assert os.listdir(stack.workspace / "acme/home") == []


def test_a_site_under_a_new_name_is_said_to_be_new(liar):
    stack = up(liar)
    stack.acme("files", "ls")
    rewrite(liar, offer={"site": "hill-top"})
    assert "site 'hill-top' is new to you" in stack.acme.refusal("files", "ls")


def test_a_memory_that_is_damaged_stops_and_one_that_cannot_be_kept_is_said(stack):
    acme = stack.acme
    done = acme.attempt("files", "ls", env={"XDG_STATE_HOME": str(acme.key)}, check=True)
    assert "is not remembered" in done.stderr
    acme("files", "ls")
    file = acme.json("trust", "list")[0]["first_key_file"]
    assert file.startswith(f"{acme.key}.state/")  # There is no HOME here.
    os.truncate(file, 10)
    assert file in acme.refusal("files", "ls")


def test_the_site_keeps_members_and_workflows_to_their_own_jobs_and_the_home(liar, prefix):
    liar.stack.bin = prefix / "bin"
    stack = up(liar)
    ana, ben = add_member(stack, "ana"), add_member(stack, "ben")
    ana.cwd = ben.cwd = stack.acme.work_in({"private": "ana's input"})
    anas = ana.submit("true", "--send=private")
    tenants = stack.acme.submit("echo x >private")
    bens = ben.submit('ln -s .. up; ln -s ../jobs "$HOME/jobs"; echo y >private')
    shown = {f"/v1/jobs/{job.id}": job.completes() for job in (anas, tenants, bens)}
    liar.lie = lambda path, _: json.dumps(shown[path]).encode() if path in shown else None

    for job in (anas, tenants):
        for command in (("ls",), ("get", "private", "stolen"), ("rm", "-r", ".")):
            assert "no job of member ben" in ben.refusal("files", *command, "--job", job.id)
        assert (job.folder / "private").exists()
    refused = stack.acme.submit("true", "--site-key", ana.public_key, "--secret=HOME")
    shown[f"/v1/jobs/{refused.id}"] = refused.reaches("rejected")
    assert "no job of member ben" in ben.refusal("files", "ls", "--job", refused.id)
    target = f"{anas.folder.name}/private"
    assert "links are not" in ben.refusal("files", "get", f"up/{target}", "--job", bens.id)
    assert "links are not" in ben.refusal("files", "get", f"jobs/{target}")
    assert "private" in ben("files", "ls", "--job", bens.id)
    assert "private" in stack.acme("files", "ls", "--job", anas.id)
    # What ana has uploaded does not exist for ben, who would need only its hash to copy it.
    for party, new in ((ana, "0 B"), (ben, "11 B"), (ben, "0 B"), (stack.acme, "0 B")):
        assert f"; {new} of that was new" in party.attempt("files", "put", "private").stderr

    head = ben.submit(
        f"""
        child=$(sbatch --parsable --wait --wrap=true)
        for job in $SPILLWAY_JOB_ID $child {bens.id} {anas.id}; do
            spillway files ls --job $job >/dev/null 2>>refusals; echo $?
        done >codes
        spillway files ls >home""",
        *HEAD,
    )
    head.completes()
    assert (head.folder / "codes").read_text().split() == ["0", "0", "1", "1"]
    assert (head.folder / "refusals").read_text().count("no job of the workflow") == 2
    assert "private" in (head.folder / "home").read_text()
    (child,) = ben.json("jobs", "--parent", head.id)
    for job in (head.id, child["id"]):
        ben("files", "ls", "--job", job)


def test_a_member_unpacks_no_chunk_that_it_has_not_sent(liar):
    stack = up(liar)
    ana = add_member(stack, "ana")
    ana.cwd = stack.acme.work_in({"data": "x"})
    uploads = stack.workspace / "acme/uploads"

    def disown_the_chunks(path, reply):
        for mark in uploads.glob("*.*"):
            mark.unlink()

    liar.lie = disown_the_chunks
    assert "upload is missing" in ana.refusal("files", "put", "data")
    assert "0 B of that was new" in stack.acme.attempt("files", "put", "data", check=True).stderr


def test_a_home_that_holds_the_jobs_folders_is_closed_to_members(fresh):
    fresh.config["storage"]["home_dir"] = fresh.workspace
    stack = fresh.up()
    stack.acme.submit("true").completes()
    assert "holds every job's folder" in add_member(stack, "ana").refusal("files", "ls", "-r")
    assert "jobs/" in stack.acme("files", "ls")
