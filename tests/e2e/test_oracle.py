"""The real sbatch is the oracle: each script goes both ways, and Slurm must see the same job."""

import json
import re

import pytest

from harness.stack import USERS
from harness.system import CHECKOUT, run, wait_for
from oracle_cases import CASES, ONLY_22_05

SHARDS = 8
BODY = """
exec >{marks}/$SLURM_JOB_ID.env
env | grep -E '^(SLURM|CUDA_VISIBLE|OMPI_|PRTE_)'
for each; do echo "ARGUMENT_$((i += 1))=$each"; done
"""

# They differ between any two runs of sbatch itself.
OF_THE_MOMENT = re.compile(
    r"(Array)?JobId|\w+Time|LastSchedEval|Priority|Scheduler|AllocNode:Sid"
    r"|SLURM_(ARRAY_)?JOB_?ID|SLURM_TASK_PID|SLURM_JOB_(START|END)_TIME"
)
# Which node a later task gets depends on which earlier ones have just ended.
OF_THE_NODE = re.compile(
    r"Nodes|NodeList|BatchHost|CPU_IDs|SLURMD_NODENAME|SLURM_((JOB_)?NODELIST|TOPOLOGY_ADDR)"
)


def listed_differences():
    """The names in the first column of the manual's table."""
    page = (CHECKOUT / "docs/tenant/scripts.md").read_text()
    text = page.partition("## Differences from sbatch")[2]
    cells = [line.split("|")[1] for line in text.splitlines() if line.startswith("|")]
    return {name for cell in cells for name in re.findall(r"`(\w+)`", cell)}


def tasks_of(stack, number):
    """What Slurm shows of each task and what its script saw, once all have ended."""
    wait_for("the job to end", lambda: not stack.lab.queue())
    tasks = {}
    for line in stack.lab("scontrol", "-do", "show", "job", number).splitlines():
        if not line.startswith("JobId="):
            continue
        fields = dict(re.findall(r"(\S+?)=(.*?)(?=\s+[A-Z][\w:/]*=|\s*$)", line))
        own_id = fields["JobId"]
        seen = (stack.marks / f"{own_id}.env").read_text().splitlines()
        fields |= dict(each.split("=", 1) for each in seen)
        for stream in ("StdOut", "StdErr"):
            path = fields[stream].replace(fields["WorkDir"], "")
            fields[stream] = re.sub(rf"(?<!\d)0*({own_id}|{number})(?!\d)", "ID", path)
        if re.fullmatch(r"gres[:/]gpu(:[a-z]\w*)?", fields.get("TresPerNode", "")):
            fields["TresPerNode"] += ":1"
        kept = {key: text for key, text in fields.items() if not OF_THE_MOMENT.fullmatch(key)}
        if "ArrayTaskId" in fields:
            kept = {key: text for key, text in kept.items() if not OF_THE_NODE.fullmatch(key)}
        tasks[fields.get("ArrayTaskId")] = kept
    return tasks


def differences(stack, case, script):
    script.write_text(
        f"#!{case.interpreter}\n#SBATCH --time=5\n{case.head}" + BODY.format(marks=stack.marks)
    )
    words = (*case.options, script, *case.arguments)
    env = {"SLURM_CONF": str(stack.lab.conf)} | case.env
    direct = run("sbatch", "--parsable", *words, env=env, user=USERS["acme"], cwd=stack.marks)
    theirs = tasks_of(stack, direct.stdout.strip())
    job = json.loads(stack.acme("submit", "--json", "--wait", *words, env=case.env))
    ours = tasks_of(stack, job["slurm_job_id"])
    assert ours.keys() == theirs.keys(), case
    return {
        key: (theirs[task].get(key), ours[task].get(key))
        for task in theirs
        for key in theirs[task].keys() | ours[task].keys()
        if theirs[task].get(key) != ours[task].get(key)
    }


@pytest.mark.slow
@pytest.mark.parametrize("shard", range(SHARDS))
def test_slurm_sees_the_same_job_as_from_sbatch(fresh, shard):
    assert len(CASES) >= 150
    # With this the default of --requeue is the same, and what a script says of it can be compared.
    stack = fresh.start_slurm("JobRequeue=0", "FirstJobId=5000")
    for node, features in (("c1", "slow"), ("c2", "fast,new")):
        stack.lab.update(f"NodeName={node}", f"AvailableFeatures={features}")
        stack.lab.update(f"NodeName={node}", f"ActiveFeatures={features}")
    stack.config["tenants"]["acme"]["allow_own_jobs"] = True
    stack.start_market().start_site()

    listed, unlisted = listed_differences(), []
    cases = CASES + ONLY_22_05 if stack.lab.is_22_05 else CASES
    for case in cases[shard::SHARDS]:
        found = differences(stack, case, stack.marks / "script.sh")
        if rest := {key: pair for key, pair in found.items() if key not in listed}:
            unlisted.append(f"{case}\n    (sbatch, ours): {rest}")
    assert not unlisted, "\n".join(unlisted)
