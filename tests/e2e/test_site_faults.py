"""A fault of the site's tells the tenant what it can do, and the operator the cause and the fix."""

import os
import pwd

import pytest

from harness.stack import USERS
from harness.system import wait_for

FILE_COMMANDS = (
    ("files", "put", "data"),
    ("files", "ls"),
    ("submit", "--send=data", "--wrap=true"),
)


def check_discreet(stack, text, *secrets):
    for secret in (str(stack.dir), "mounted", "[tenants", "[storage]", *secrets):
        assert secret not in text


def give_away(folder):
    os.chown(folder, 0, 0)


def replace_by_file(folder):
    folder.rename(folder.parent.with_name("moved"))
    folder.touch()


@pytest.mark.parametrize("damage", [give_away, replace_by_file])
def test_a_broken_tenant_folder_is_explained_to_the_operator_alone(stack, damage):
    acme, folder, user = stack.acme, stack.workspace / "acme", pwd.getpwnam(USERS["acme"])
    acme.work_in({"data": "sent\n"})
    acme("files", "put", "data")
    damage(folder)
    for command in FILE_COMMANDS:
        message = acme.refusal(*command)
        assert "operator" in message
        check_discreet(stack, message, user.pw_name)
    fix = f"{folder} is a folder of the user {user.pw_name}"
    assert stack.daemon.log.count(fix) == 1

    job = acme.submit("cat ~/data")
    check_discreet(stack, job.waits_for("workspace_unavailable")["reason"], user.pw_name)
    stack.daemon.complains(fix.lower())
    stack.zenith.submit("true").completes()

    if damage is replace_by_file:
        folder.unlink()
        folder.parent.with_name("moved").rename(folder)
    os.chown(folder, user.pw_uid, user.pw_gid)
    job.completes()
    assert job.logs() == "sent\n"
    assert [each["path"] for each in acme.json("files", "ls")] == ["data"]
    stack.audit()


def test_a_pools_user_that_owns_another_folder_is_explained_to_the_operator_alone(fresh):
    newcomer = fresh.add_tenant("newcomer")
    fresh.config["pool"] = {"users": ["mail"]}
    stack = fresh.up()
    newcomer.work_in({"data": "sent"})
    newcomer.submit("true").completes()
    (stack.workspace / "newcomer").rename(stack.workspace / "former")
    message = newcomer.refusal("files", "put", "data")
    assert "operator" in message
    check_discreet(stack, message, "mail", "former")
    wait_for("the fix in the log", lambda: "[tenants.newcomer]" in stack.daemon.log)


@pytest.mark.parametrize("home_apart", [False, True])
def test_what_the_tenant_broke_itself_is_named_without_the_sites_paths(fresh, home_apart):
    if home_apart:
        fresh.config["storage"]["home_dir"] = fresh.dir / "homes"
    stack = fresh.up()
    acme = stack.acme
    acme.work_in({"data": "sent"})
    acme.submit("mkdir -m 500 ~/locked; touch ../../uploads").completes()
    message = acme.refusal("submit", "--send=data", "--wrap=true")
    assert "scratch/uploads: Not a directory" in message
    check_discreet(stack, message)

    acme.submit("rm ../../uploads").completes()
    message = acme.refusal("files", "put", "data", "locked/")
    assert "home/locked/data: Permission denied" in message
    check_discreet(stack, message)
    stack.daemon.healthy()
