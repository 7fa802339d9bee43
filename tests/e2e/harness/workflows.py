"""A workflow's head, and what its jobs cost."""

import shutil

from . import bills

HEAD = ("--workflow", "--budget", "1", "--time=10")


def children_of(stack, head):
    return stack.acme.json("jobs", "--parent", head)


def work_as_outsider(stack, party, files):
    """As a user that can read nothing at the site."""
    desk = party.work_in(files)
    party.user = "nobody"
    for path in (desk, party.key):
        shutil.chown(path, party.user)
    return desk


def check_bill(stack, head):
    """The tenant paid for the head and its children, and for nothing else."""
    stack.audit()
    family = [stack.acme.json("show", head), *children_of(stack, head)]
    spent = bills.micros(stack.credit[stack.acme]) - stack.acme.balance()[0]
    assert spent == sum(bills.micros(job["cost"]) for job in family) > 0
    assert {each.get("parent") for each in stack.verified_records() if each["job"] != head} == {
        head
    }


def answers(text):
    """Of the lines that read "NAME: ANSWER"."""
    pairs = (line.partition(": ") for line in text.splitlines())
    return {name: rest.strip() for name, colon, rest in pairs if colon and name != "sbatch"}
