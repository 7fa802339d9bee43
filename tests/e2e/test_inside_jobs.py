"""Slurm's commands inside a job: its ids, what it asks about itself, and its own requeue."""

import pytest

from harness.bills import micros
from harness.system import wait_for
from harness.workflows import HEAD, answers


def up(site, **how):
    """The site's ids start at 2, so each of the market's is another job's there."""
    return site.up("FirstJobId=2", **how)


IDS = r"""#!/bin/bash -l
first() { sed -n "s/^.*\b$1=\([^ ]*\).*/\1/p" | head -n 1; }
echo "environment: $SLURM_JOB_ID $SLURM_JOBID $SLURM_ARRAY_JOB_ID"
echo "scontrol: $(scontrol show job $SLURM_JOB_ID | first JobId)" \
    "$(scontrol -o show jobid=$SLURM_JOB_ID | first JobName)"
echo "squeue: $(squeue -hj $SLURM_JOB_ID -o '%i|%.5A|%j')" \
    "$(squeue -h --job=$SLURM_JOB_ID -O JobID:4,Name:.6)"
echo "usual: $(squeue -h -j$SLURM_JOB_ID | awk '{ print $1, $3 }')"
until sacct -nXj $SLURM_JOB_ID | grep -q RUNNING; do sleep 0.2; done
echo "sacct: $(sacct -nXPj $SLURM_JOB_ID -o jobname,jobid,jobidraw)" \
    "$(sacct -X -j $SLURM_JOB_ID | awk 'NR > 2 { print $1 }')"
srun -n 1 -o step-%j.log --task-prolog=$PWD/prolog \
    sh -c 'echo $SLURM_JOB_ID $OWN $0; squeue -hj $SLURM_JOB_ID -o %j' %j
echo "task: $(xargs <step-$SLURM_JOB_ID.log)"
echo "path: $(PATH=/usr/bin:/bin; srun -n1 printenv SLURM_JOB_ID)"
echo "by path: $(/usr/bin/srun -n1 bash -c '/usr/bin/squeue -hj $SLURM_JOB_ID -o %j')"
refused() { env "$@" 2>&1 | grep -c 'by name and not by path'; }
echo "refused: $(refused /usr/bin/srun true) $(refused /usr/bin/scancel $SLURM_JOB_ID)" \
    "$(srun -n1 /usr/bin/srun true 2>&1 | grep -c 'by name and not by path')"
echo "sum: $((SLURM_JOB_ID + 1))"
echo "head: $(squeue -hj $HEAD -o '%i %j')"
echo "listed: $(squeue -h -o '%F %j' | sort -u | xargs)"
echo "unknown: $(scancel 4 2>&1)"
echo "some: $(timeout 60 squeue -hj 99,$HEAD -o %j 2>/dev/null)"
echo "steps: $(squeue -h --steps --jobs=$SLURM_JOB_ID -o %i | grep batch)"
echo "variable: $(export SQUEUE_FORMAT='%j %i'; squeue -hj $HEAD; squeue -hj $HEAD -O JobID:0)" |
    xargs
"""


def test_an_id_means_one_job_to_every_command_in_a_head_and_its_children(site):
    up(site, accounting=True)
    site.acme.work_in({"ids.sh": IDS, "prolog": "#!/bin/sh\necho export OWN=prolog\n"})
    (site.acme.cwd / "prolog").chmod(0o755)
    head = site.acme.submit(
        """
        export HEAD=$SLURM_JOB_ID
        echo "own: $SLURM_JOB_ID $(scontrol -o show job $SLURM_JOB_ID | cut -d' ' -f1,2)"
        echo "printed: $(sbatch --parsable -W -J one -o one-%j.log ids.sh)"
        sbatch -QW -J many --array=3,5%1 -o many-%j.log ids.sh
        echo "child: $(scontrol -o show job 2 | cut -d' ' -f1,2)"
        sbatch -Q -d afterany:$SLURM_JOB_ID --wrap='scancel $SLURM_JOB_ID; sleep 100'""",
        *(*HEAD, "-Jhead", "--send=ids.sh", "--send=prolog"),
    )
    head.completes()
    expected = {"own": "1 JobId=1 JobName=head", "printed": "2", "child": "JobId=2 JobName=one"}
    assert answers(head.logs()).items() >= expected.items()
    assert (head.folder / "slurm-1.out").read_text() == head.logs()
    for name, id, array in (("one", "2", ""), ("many", "3_3", "3"), ("many", "3_5", "3")):
        number = id.replace("_", "0" * 9)
        seen = answers((head.folder / f"{name}-{number}.log").read_text())
        assert "no job 4" in seen.pop("unknown")
        assert seen == {
            "environment": f"{number} {number} {array}".strip(),
            "scontrol": f"{number} {name}",
            "squeue": f"{id}|{number:>5.5}|{name} {number:4.4}{name:>6}",
            "usual": f"{id} {name}",
            "sacct": f"{name}|{id}|{number} {id}",
            "task": f"{number} prolog %j {name}",
            "path": number,
            "by path": name,
            "refused": "1 1 1",
            "sum": str(int(number) + 1),
            "head": "1 head",
            "some": "head",
            "steps": f"{id}.batch",
            "variable": "head 1 1",
            "listed": f"1 head {id[0]} {name}",
        }
    assert site.acme("logs", "30000000005") == (head.folder / "many-30000000005.log").read_text()
    assert site.final_jobs()["4"]["reason_code"] == "cancelled_in_slurm"
    site.audit()


ITSELF = r"""#!/bin/bash -l
PATH=/usr/bin:$PATH
field() { scontrol show job $SLURM_JOB_ID | awk -F= "/^ *$1=/ { print \$2 }"; }
echo "beside: $(cat "$(dirname "$(realpath "$(field Command)")")/beside")"
cmp "$(field Command)" <(scontrol write batch_script $SLURM_JOB_ID -) &&
    cmp "$0" "$(field Command)" && echo "script: same"
[ "$(squeue -hj $SLURM_JOB_ID -o '%o %Z')" = "$(field Command) $PWD" ] && echo "squeue: same"
[ "$(field WorkDir)" = "$PWD" ] && echo "folder: same"
grep -q '^script: same' "$(field StdOut)" && echo "log: same"
echo "hosts: $(scontrol show hostnames | xargs)" \
    "$(scontrol show hostname "$(squeue -hj $SLURM_JOB_ID -o %N)" | xargs)"
echo "list: $(scontrol show hostlist c1,c2)" \
    "$(scontrol -o show node $SLURMD_NODENAME | cut -d' ' -f1)"
echo "config: $(scontrol show config | awk '/^MaxArraySize/ { print $3 }')"
echo "partition: $(scontrol show partition $SLURM_JOB_PARTITION | grep -o 'TotalNodes=[0-9]*')"
"""


@pytest.mark.parametrize("kind", ["plain", "sent", "head", "child"])
def test_a_script_asks_slurm_about_its_own_paths_and_nodes(site, kind):
    up(site)
    files = {"beside": "top", "bin/beside": "bin", "bin/job.sh": ITSELF}
    site.acme.work_in(files | {"head.sh": "#!/bin/sh\ncd bin; sbatch -W -o 'logs/%j/out' job.sh\n"})
    words = {
        "plain": ("-N2", "--send=beside", "bin/job.sh"),
        "sent": ("-N2", "--send=bin", "-o", "logs/%j/out", "bin/job.sh"),
        "head": (*HEAD, "--send=bin", "bin/job.sh"),
        "child": (*HEAD, "--send=bin", "head.sh"),
    }[kind]
    site.acme("submit", "-W", *words)
    hosts = "c1 c2" if "-N2" in words else "c1"
    assert answers(site.acme("logs", "2" if kind == "child" else "1")) == {
        "beside": "top" if kind == "plain" else "bin",
        **dict.fromkeys(("script", "squeue", "folder", "log"), "same"),
        "hosts": f"{hosts} {hosts}",
        "list": "c[1-2] NodeName=c1",
        "config": "1001",
        "partition": "TotalNodes=2",
    }


CHECKPOINT = """
echo >>runs; [ $(wc -l <runs) -lt 3 ] || exit 0
sleep 1; scontrol requeue $SLURM_JOB_ID || exit 7; sleep 300"""


@pytest.mark.parametrize("prolog", [False, True])
def test_a_job_requeues_itself_as_often_as_its_tenant_has_paid_for(site, prolog):
    site.up(*["PrologSlurmctld=/bin/true"] * prolog)
    unpaid = site.acme.prepare(CHECKPOINT)
    done = site.acme.attempt("submit", "-W", unpaid.script)
    assert done.returncode == 7 and "--runs pays for more" in done.stderr
    assert "ceiling covers 1; submit it with --runs=N" in site.acme("logs", "1")

    one_run = micros(site.acme.json("show", "1")["ceiling"])
    short, enough = (site.acme.submit(CHECKPOINT, f"--runs={runs}") for runs in (2, 3))
    for job in (short, enough, enough):
        wait_for("a run", lambda: job.starts)
        job.runs_again()
    assert short.ends("failed", "exit_code")["exit_code"] == 7 and "covers 2" in short.logs()
    assert micros(enough.completes()["ceiling"]) == 3 * one_run
    # Nothing but the script may start it again.
    assert site.lab.job(enough.slurm_id)["Requeue"] == "0"
    assert len([each for each in enough.records() if each["last"]]) == 3
    site.check_books()


def test_a_workflows_budget_pays_for_further_runs_while_it_has_room(site):
    up(site)
    one_run = micros(site.acme.json("submit", "--dry-run", "-t10", "--wrap=true")["ceiling"])
    ways = ["--signal=USR1", "", "--signal=USR1 --no-requeue", "--runs=2", "--requeue", "--requeue"]
    script = "\n".join(f"sbatch -Q -t10 --hold {options} --wrap=true" for options in ways)
    budget = f"--budget={20 * one_run / 1e6:.6f}"
    head = site.acme.submit(script + "\n" + CHECKPOINT, "--workflow", budget, "--runs=2")
    wait_for("the head", lambda: head.starts)
    wait_for("its jobs", lambda: len(site.jobs()) == 7)
    children = site.acme.json("jobs", "--parent", head.id)
    runs = {int(job["id"]): micros(job["ceiling"]) / one_run for job in children}
    assert [runs[id] for id in sorted(runs)] == [4, 1, 1, 2, 2, 1]
    head.runs_again()


def test_paid_runs_count_against_a_budget_of_service_units(fresh):
    fresh.config["tenants"]["acme"]["budget_units"] = "1"
    stack = fresh.up()
    # A run could take a third of a unit.
    stack.acme.submit("true", "-c2", "--runs=4").never_ran("rejected", "exceeds_limit")
    stack.acme.submit("true", "-c2", "--runs=2").completes()
    # A ceiling that only guards against a rise in prices is one run, however round it is.
    run = micros(stack.acme.json("show", "2")["ceiling"]) // 2
    stack.acme.submit("true", "-c2", f"--ceiling={100 * run / 1e6:.6f}").completes()
