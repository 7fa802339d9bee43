"""What leaves a tenant's working copy, and what comes back over it."""

import os
import re

from harness.system import run


def git(folder, *words):
    run("git", "-c", "user.name=Test", "-c", "user.email=test@example.org", *words, cwd=folder)


def repository(folder):
    git(folder, "init", "-q")
    git(folder, "add", ".")
    git(folder, "commit", "-qm", "Start")


def sent(tenant, *options):
    """The files that a job finds in its folder, and what `submit` said."""
    job = tenant.prepare("find . -type f ! -name 'slurm-*' | cut -c3-")
    done = tenant.attempt("submit", "--wait", *options, job.script, check=True)
    return set(tenant("logs", done.stdout.strip()).split("\n")) - {""}, done.stderr


def test_what_is_ignored_stays_home_unless_it_is_named(stack):
    acme = stack.acme
    kept = {"train.py", "old.log", ".gitignore", ".spillwayignore", "lib/a.py", ":odd *"}
    ignored = {".env", ".venv/bin/python", "new.log", "data/big", "notes/x", "lib/b.tmp", "own"}
    desk = acme.work_in(dict.fromkeys(kept | ignored, "x"))
    (desk / ".gitignore").write_text(".env\n.venv/\n*.log\ndata/*\n")
    (desk / ".spillwayignore").write_bytes(b"\xef\xbb\xbfnotes/\r\n\r\n# why\r\n*.tmp\r\n")
    git(desk / "lib", "init", "-q")
    git(desk, "init", "-q")
    git(desk, "add", "-f", "old.log")
    (desk / ".git/info/exclude").write_text("own\n")

    files, said = sent(acme, "--send=.")
    assert files == kept
    assert len(re.findall(r"\d+ ignored file\(s\) of .* stay home", said)) == 1
    named = {".env", "data/big", ".venv/bin/python"}
    assert sent(acme, "--send=.", "--send=.env", "--send=data", "--send=.venv")[0] == kept | named
    assert sent(acme, "--send=lib")[0] == {"lib/a.py"}
    assert sent(acme, "--send=.", "--no-ignore")[0] >= kept | ignored | {".git/HEAD"}

    without_git = acme.refusal("submit", "--send=.", "--wrap=true", env={"PATH": "/nowhere"})
    assert "--no-ignore" in without_git
    for saved in ("notes/\n".encode("utf-16"), b"notes/\r*.tmp\r"):
        (desk / ".spillwayignore").write_bytes(saved)
        assert "save it as UTF-8" in acme.refusal("submit", "--send=.", "--wrap=true")


def test_ignore_files_count_outside_a_repository_too(stack):
    rules = {".gitignore": ".env\n", "sub/.spillwayignore": "*\n!*/\n!*.py\n"}
    desk = stack.acme.work_in(rules | dict.fromkeys([".env", "sub/x", "sub/deep/a.py"], ""))
    (desk / "logs").mkdir()
    assert sent(stack.acme, "--send=.")[0] == {".gitignore", "sub/deep/a.py"}
    stack.acme.submit("test -d logs", "--send=.").completes()


def test_get_brings_what_the_job_changed_and_loses_no_edit(stack):
    acme = stack.acme
    names = ("mine", "jobs", "both", "touched", "untouched", "removed")
    desk = acme.work_in({f"code/{name}": "sent" for name in names})
    repository(desk / "code")
    job = acme.submit(
        "cd code; echo job | tee jobs both made clash .git/HEAD; touch touched",
        "--send=code",
        "--no-ignore",
    )
    job.completes()
    code = desk / "code"
    for name in ("mine", "both", "touched", "clash"):
        (code / name).write_text("edit")
    os.utime(code / "mine", (1, 1))
    (code / "removed").unlink()
    head = (code / ".git/HEAD").read_text()

    def contents():
        return {each.name: each.read_text() for each in code.iterdir() if each.is_file()}

    said = acme.attempt("get", job.id, ".", check=True).stderr
    expected = dict.fromkeys(["mine", "both", "touched", "clash~"], "edit") | {"untouched": "sent"}
    expected |= dict.fromkeys(["jobs", "made", "clash", f"both.job-{job.id}"], "job\n")
    assert contents() == expected and (code / ".git/HEAD").read_text() == head
    assert "both you and the job have changed code/both" in said and "code/clash~" in said

    (code / "made").write_text("annotated")
    acme("get", "--all", job.id, ".")
    assert contents() == expected | {"made": "annotated", "removed": "sent"}
    acme("files", "get", "--job", job.id, "code/mine", "code/")
    assert (code / "mine").read_text() == "edit"


def test_a_newer_result_replaces_its_fetched_copy(stack):
    desk = stack.acme.work_in({})
    job = stack.acme.submit("echo one >out; linger; echo later >out").running()
    stack.acme("get", job.id, ".")
    job.completes()
    stack.acme("get", job.id, ".")
    assert {each.name for each in desk.iterdir()} == {"out", f"slurm-{job.slurm_id}.out"}
    assert (desk / "out").read_text() == "later\n"


def test_an_absolute_link_within_the_jobs_folder_comes(stack):
    desk = stack.acme.work_in({"data/in": "sent"})
    job = stack.acme.submit(
        "mkdir run best; echo model >run/9.pt; ln -s $PWD/run/9.pt $PWD/data/in $PWD/run best\n"
        "ln -s $PWD/../x $HOME best",
        "--send=data",
    )
    job.completes()
    said = stack.acme.attempt("get", job.id, "out", check=True).stderr
    assert set(re.findall(r"(\S+) is left out", said)) == {"best/x", "best/home"}
    assert os.readlink(desk / "out/best/9.pt") == "../run/9.pt"
    found = [(desk / "out/best" / name).read_text() for name in ("9.pt", "in", "run/9.pt")]
    assert found == ["model\n", "sent", "model\n"]
    stack.acme("files", "get", "--job", job.id, "best/9.pt")
    stack.acme("files", "get", "--job", job.id, "best", "part")
    assert [(desk / name).read_text() for name in ("9.pt", "part/9.pt")] == ["model\n"] * 2


def test_a_jobs_own_backup_does_not_overwrite_the_tenants(stack):
    desk = stack.acme.work_in({"out": "mine"})
    job = stack.acme.submit("echo one >out; sed -i~ s/one/two/ out")
    job.completes()
    stack.acme("get", job.id, ".")
    assert [(desk / name).read_text() for name in ("out", "out~", "out~~")] == [
        "two\n",
        "one\n",
        "mine",
    ]


def test_this_machines_settings_stay_and_no_copy_of_them_travels(stack):
    own = {".env": "hush", "venv/pyvenv.cfg": "here", "key.pem": "hush"}
    desk = stack.acme.work_in(own | {".gitignore": ".env\nvenv\n*.pem\nscratch/\n"})
    repository(desk)
    job = stack.acme.submit("mkdir venv; echo there | tee .env key.pem venv/pyvenv.cfg venv/more")
    job.completes()
    stack.acme("get", job.id, ".")
    assert [(desk / name).read_text() for name in (".env", "key.pem~")] == ["hush"] * 2
    assert os.listdir(desk / "venv") == ["pyvenv.cfg"]
    assert sent(stack.acme, "--send=.")[0] == {".gitignore"}

    stack.acme.cwd = desk / "scratch/trial"
    stack.acme.cwd.mkdir(parents=True)
    for name in (".env", "a.pem", "train.py"):
        (stack.acme.cwd / name).touch()
    assert sent(stack.acme, "--send=.")[0] == {"train.py"}


def test_a_fetched_repository_is_the_tenants_for_any_other_job(stack):
    desk = stack.acme.work_in({})
    jobs = [stack.acme.submit(f"mkdir -p lib/.git; echo {n} >lib/.git/HEAD") for n in (1, 2)]
    for job in jobs:
        job.completes()
        stack.acme("get", job.id, ".")
    assert (
        os.listdir(desk / "lib/.git") == ["HEAD"] and (desk / "lib/.git/HEAD").read_text() == "1\n"
    )
