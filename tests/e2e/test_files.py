"""Files on their way to a site and back, homes, quotas and retention."""

import os
import pwd
import random
import re
import shutil

import pytest

from harness.stack import USERS
from harness.system import wait_for

MIB = 1024 * 1024


def noise(size, seed=1):
    return random.Random(seed).randbytes(size)


def tree(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and not path.is_symlink())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def test_files_go_in_and_results_come_back_unchanged(stack):
    files = {
        "data/big.bin": noise(5 * MIB + 1),
        "data/deep/er/empty": b"",
        "data/odd $(name) 'ü'\n.txt": b"odd",
        "tool.sh": b"#!/bin/sh\ncat >copy.txt\n",
        "in.txt": b"line\r\n",
    }
    desk = stack.acme.work_in(files | {"unsent": "x"})
    (desk / "tool.sh").chmod(0o755)
    (desk / "data/link").symlink_to("deep/er/empty")
    sent = ("--send=data/", "--send", "tool.sh", "--send=./in.txt")
    job = stack.acme.submit(
        "./tool.sh; touch \"$(printf 'bad\\377')\"", *sent, "-iin.txt", "-ologs/%j/out"
    )
    job.completes()
    stack.acme("get", job.id, "new/results")
    made = {"copy.txt": b"line\r\n", "bad\udcff": b"", f"logs/{job.slurm_id}/out": b""}
    assert tree(desk / "new/results") == made
    stack.acme("get", "--all", job.id, "new/results")
    assert tree(desk / "new/results") == files | made
    assert os.readlink(desk / "new/results/data/link") == "deep/er/empty"
    assert os.access(desk / "new/results/tool.sh", os.X_OK)
    assert "Fetched 0 file(s)" in stack.acme("get", job.id, "new/results")
    assert "no job" in stack.zenith.refusal("get", job.id, stack.dir / "stolen")

    again = stack.acme.attempt("submit", *sent, job.script, check=True)
    assert "0 B of that was new" in again.stderr
    job.starts_allowed = 2


def test_a_request_id_binds_the_files_content_but_not_their_times(stack):
    desk = stack.acme.work_in({"in.txt": "one"})
    options = ("--send=in.txt", "--request-id=once")
    job = stack.acme.submit("true", *options)
    os.utime(desk / "in.txt", (1, 1))
    assert stack.acme("submit", *options, job.script).strip() == job.id
    (desk / "in.txt").write_text("two")
    assert "differ" in stack.acme.refusal("submit", *options, job.script)


def test_an_upload_that_is_altered_at_the_site_does_not_run(fresh):
    stack = fresh.up()
    stack.acme.work_in({"in.txt": "signed"})
    stack.acme.submit("true", "--send=in.txt").completes()
    (chunk,) = (
        path
        for path in (stack.workspace / "acme/uploads").iterdir()
        if path.read_text() == "signed"
    )
    chunk.write_text("forged")
    stack.acme.submit("true", "--send=in.txt").never_ran("rejected", "inputs_failed")
    job = stack.acme.submit("cat in.txt", "--send=in.txt")
    job.completes()
    assert job.logs() == "signed"


def test_links_special_files_and_keys_stay_where_they_are(stack):
    desk = stack.acme.work_in({"in/plain": "x"})
    (desk / "in/absolute").symlink_to(stack.site.key)
    (desk / "in/climbing").symlink_to("../../..")
    os.mkfifo(desk / "in/pipe")
    stack.acme.key = shutil.move(stack.acme.key, desk / "in/my.key")
    job = stack.acme.prepare(
        "ls in; ln -s /etc/passwd file; ln -s /etc folder; ln -s .. up; mkfifo pipe\n"
        "ln -s /etc $HOME/etc"
    )
    done = stack.acme.attempt("submit", "--send=in", job.script, check=True)
    assert set(re.findall(r"in/(\S+) is not sent", done.stderr)) == {
        "absolute",
        "climbing",
        "pipe",
        "my.key",
    }
    job.id = done.stdout.strip()
    job.completes()
    assert job.logs() == "plain\n"

    done = stack.acme.attempt("get", "--all", job.id, "out", check=True)
    assert set(re.findall(r"(\S+) is left out", done.stderr)) == {"file", "folder", "up", "pipe"}
    assert {path.name for path in (desk / "out").iterdir()} == {"in", f"slurm-{job.slurm_id}.out"}
    for words in (
        ("get", "--job", job.id, "folder/passwd"),
        ("ls", "--job", job.id, "up/jobs"),
        ("get", "etc/passwd"),
        ("put", "in/plain", "etc/plain"),
        ("put", "in/plain", "../plain"),
        ("rm", "etc/passwd"),
        ("ls", "/etc"),
        ("rm", "-r", "."),
    ):
        stack.acme.refusal("files", *words)


def test_a_link_yields_to_what_is_sent_through_it_and_a_dangling_one_is_named(stack):
    desk = stack.acme.work_in({"data/x": "1", "data/y": "2", "sub/z": "3"})
    (desk / "current").symlink_to("data")
    (desk / "sub/peer").symlink_to("../data/x")
    job = stack.acme.submit("cat current/y sub/peer; ls current", "--send=.", "--send=current/y")
    job.completes()
    assert job.logs() == "21y\n"
    done = stack.acme.attempt("submit", "--dry-run", "--send=sub", job.script, check=True)
    assert "sub/peer leads to data/x, which is not among the files sent" in done.stderr


def test_a_log_that_came_with_the_inputs_starts_empty_unless_it_is_to_be_appended_to(stack):
    stack.acme.work_in({"result.csv": "old\n"})
    for options, expected in (((), "new\n"), (("--open-mode=append",), "old\nnew\n")):
        job = stack.acme.submit("echo new", "--send=.", "-oresult.csv", *options)
        job.completes()
        assert job.logs() == expected


def test_a_log_that_the_script_moves_is_still_its_log(stack):
    job = stack.acme.submit("echo important; mkdir done; mv slurm-*.out done/")
    job.completes()
    assert job.logs() == "important\n"


def test_a_stream_that_cannot_be_opened_is_refused_at_submit(stack):
    stack.acme.work_in({"sub/in.txt": "x"})
    script = stack.acme.prepare().script
    assert "add it with --send" in stack.acme.refusal("submit", "--send=.", "-iin.txt", script)
    assert "is a folder" in stack.acme.refusal("submit", "-ologs/", script)
    stack.acme("submit", "--dry-run", "--send=.", "-Dsub", "-iin.txt", script)


def test_a_growing_file_comes_as_far_as_it_was_and_a_private_one_stays_private(stack):
    desk = stack.acme.work_in({})
    job = stack.acme.submit(
        "(umask 077; echo x >key); head -c 20M /dev/zero >log\n"
        "while sleep 0.01; do echo more >>log; done & touch ready; linger; kill $!"
    )
    wait_for("the file", lambda: job.starts and (job.folder / "ready").exists())
    stack.acme("get", job.id, "out")
    job.completes()
    copy = (desk / "out/log").read_bytes()
    assert len(copy) >= 20 * MIB and (job.folder / "log").read_bytes().startswith(copy)
    assert (desk / "out/key").stat().st_mode & 0o777 == 0o600


def test_a_download_follows_no_link_here_and_keeps_an_edit(stack):
    desk = stack.acme.work_in({"edited": "old", "elsewhere/keep": "x"})
    job = stack.acme.submit("mkdir sub; echo new >sub/file", "--send=edited")
    job.completes()
    (desk / "edited").write_text("newer")
    (desk / "sub").symlink_to("elsewhere")
    assert stack.acme.attempt("get", job.id, ".").returncode == 1
    assert tree(desk / "elsewhere") == {"keep": b"x"}
    assert (desk / "edited").read_text() == "newer"


def test_the_home_lasts_across_jobs_and_may_lie_apart(fresh):
    fresh.config["storage"]["home_dir"] = fresh.dir / "homes"
    stack = fresh.up()
    acme = stack.acme
    desk = acme.work_in({"genome.fa": "ACGT", "set/a": "1", "set/b/c": "2"})
    assert acme.json("files", "ls") == []
    acme("files", "put", "genome.fa", "data/")
    acme("files", "put", "set")
    acme.submit("rev ~/data/genome.fa >~/data/reversed").completes()
    listed = [(each["path"], each["size"]) for each in acme.json("files", "ls", "data")]
    assert listed == [("data/genome.fa", 4), ("data/reversed", 4)]
    assert "set/b/c" in acme("files", "ls", "-r")
    assert stack.zenith.json("files", "ls") == []
    assert (stack.dir / "homes/acme/set/a").stat().st_uid == pwd.getpwnam(USERS["acme"]).pw_uid

    acme("files", "get", "data/reversed")
    acme("files", "get", "set", "copy")
    assert (desk / "reversed").read_text() == "TGCA" and tree(desk / "copy") == tree(desk / "set")
    assert "-r" in acme.refusal("files", "rm", "set")
    acme("files", "rm", "-r", "set", "data/reversed")
    assert [each["path"] for each in acme.json("files", "ls", "-r")] == ["data", "data/genome.fa"]
    assert "there is no 'set'" in acme.refusal("files", "get", "set")


def test_many_files_go_in_pages(stack):
    files = {f"many/{index % 7}/{index}": str(index).encode() for index in range(2300)}
    desk = stack.acme.work_in(files)
    stack.acme("files", "put", "many")
    stack.acme("files", "get", "many", "back/")
    assert tree(desk / "back") == files


def test_an_upload_over_the_quota_is_refused_before_it_is_read(fresh):
    fresh.config["storage"] |= {"home_quota": "1G", "scratch_quota": "1G"}
    acme = fresh.up().acme
    os.truncate(acme.work_in({"vast": ""}) / "vast", 499 << 30)  # Minutes of reading.
    assert "needs 499.0 GiB more" in acme.refusal("files", "put", "vast")
    assert "needs 499.0 GiB more" in acme.refusal("submit", "--send=vast", "--wrap=true")


def test_quotas_refuse_uploads_and_hold_jobs_until_there_is_room(fresh):
    fresh.config["storage"] |= {"home_quota": "1M", "scratch_quota": "8M", "check_interval": "1s"}
    fresh.config["tenants"]["zenith"]["home_quota"] = "3M"
    stack = fresh.up()
    acme = stack.acme
    stack.zenith.cwd = acme.work_in({"two": noise(2 * MIB), "nine": noise(9 * MIB)})
    assert "its quota is 1.0 MiB" in acme.refusal("files", "put", "two")
    for _ in range(2):  # The second only replaces the first.
        stack.zenith("files", "put", "two")
    assert "its quota is 8.0 MiB" in acme.refusal("submit", "--send=nine", "--wrap=true")
    assert acme.json("jobs") == []

    hog = acme.submit("head -c 9M /dev/zero >large")
    hog.completes()
    wait_for("the check", lambda: (stack.workspace / "acme/over-quota").is_symlink())
    assert acme.json("files", "quota")["scratch"]["used"] > 9 * MIB
    job = acme.submit("true")
    job.waits_for("over_quota", "8.0 MiB", "files rm --job")
    stack.zenith.submit("true").completes()
    stack.daemon.healthy()
    acme("files", "rm", "--job", hog.id, "-r", ".")
    job.completes()


def test_an_ended_jobs_folder_goes_after_its_retention_but_the_home_stays(fresh):
    fresh.config["storage"] |= {"retention": "3s", "check_interval": "1s"}
    stack = fresh.up()
    running = stack.acme.submit().running()
    job = stack.acme.submit("echo kept | tee ~/file; mkdir ro; touch ro/x; chmod 500 ro")
    job.completes()
    assert job.logs() == "kept\n"
    wait_for("the removal", lambda: len(list(stack.workspace.glob("acme/[jc]*/*-*"))) == 2)
    assert "retention" in stack.acme.refusal("get", job.id, stack.dir / "out")
    assert [each["path"] for each in stack.acme.json("files", "ls")] == ["file"]
    assert running.folder.exists() and running.completes()


@pytest.mark.parametrize("victim", ["ledger", "daemon"])
def test_a_transfer_outlives_a_crash_and_delays_no_job(stack, victim):
    desk = stack.acme.work_in({"large": noise(40 * MIB)})
    sending = stack.acme.in_background("files", "put", "large")
    wait_for("the first chunk", lambda: any(stack.workspace.glob("acme/uploads/[!.]*")))
    getattr(stack, victim).kill()
    getattr(stack, victim).start()
    stack.acme.submit("true").completes()
    assert sending.wait(120) == 0, sending.stderr.read()
    stack.acme("files", "get", "large", "copy")
    assert (desk / "copy").read_bytes() == (desk / "large").read_bytes()


def test_a_command_that_was_killed_goes_on_where_it_was(stack):
    desk = stack.acme.work_in({"large": noise(60 * MIB)})

    def kill_midway(command, has_begun):
        process = stack.acme.in_background("files", *command)
        while process.poll() is None and not has_begun():
            pass
        process.kill()
        assert process.wait() < 0

    kill_midway(("put", "large"), lambda: any(stack.workspace.glob("acme/uploads/[!.]*")))
    done = stack.acme.attempt("files", "put", "large", check=True)
    assert float(re.search(r"; ([\d.]+) MiB of that", done.stderr)[1]) < 60

    kill_midway(
        ("get", "large", "copy"), lambda: any(part.stat().st_size for part in desk.glob(".*.part"))
    )
    assert not (desk / "copy").exists()
    assert (
        float(re.search(r"with ([\d.]+) MiB", stack.acme("files", "get", "large", "copy"))[1]) < 60
    )
    assert tree(desk) == dict.fromkeys(("large", "copy"), noise(60 * MIB))


def test_a_site_that_is_offline_or_does_not_know_the_tenant_says_so(fresh):
    del fresh.config["tenants"]["zenith"]
    stack = fresh.up()
    assert "does not serve tenant 'zenith'" in stack.zenith.refusal("files", "ls")
    assert "takes no jobs from this key" in stack.zenith("offers")
    assert "takes no jobs" not in stack.acme("offers")
    assert "there is no site 'nowhere'" in stack.acme.refusal("files", "ls", "--site=nowhere")
    stack.daemon.stop()
    assert "site 'hilltop' is offline" in stack.acme.refusal("files", "ls")
