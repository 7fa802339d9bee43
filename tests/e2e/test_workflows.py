"""Members' keys, and workflows whose head submits through the shims."""

import pytest
from harness import bills
from harness.market import Party
from harness.system import stays, wait_for
from harness.workflows import HEAD, check_bill, children_of


def add_member(stack, name, budget="5", expires="1h"):
    member = Party(stack, name)
    stack.acme("member", "add", name, member.public_key, "--budget", budget, "--expires", expires)
    member.name = stack.acme.name  # Its jobs' folders are the tenant's.
    return member


def test_a_member_spends_within_its_budget_and_time_until_it_is_revoked(stack):
    ana, ben = add_member(stack, "ana", "0.01"), add_member(stack, "ben")
    ana.work_in({"data": "sent by ana"})
    job = ana.submit("cat data; sleep 1; linger", "--send", "data").running()
    assert "member ana has" in ana.refusal("submit", job.script)
    assert ben.json("jobs") == [] and "no job" in ben.refusal("cancel", job.id)
    assert "tenant's own key" in ben.refusal("usage", "export")
    assert "tenant's own key" in ben.refusal("member", "revoke", "ana")
    job.completes()
    assert job.logs() == "sent by ana"
    ben.submit("sleep 2").completes()
    stack.acme.submit("sleep 1").completes()

    costs = stack.check_books()
    expected = {"ana": costs["1"], "ben": costs["2"], "": costs["3"]}
    report = stack.acme.json("usage", "report", "--by", "member")
    assert {row["member"]: bills.micros(row["amount"]) for row in report} == expected
    for member in stack.acme.json("member", "list"):
        assert bills.micros(member["spent"]) == expected[member["name"]]
    assert "acme/ana" in stack.acme("jobs")

    stack.acme("member", "revoke", "ben")
    assert "was revoked" in ben.refusal("submit", job.script)
    brief = add_member(stack, "brief", expires="2s")
    wait_for("its end", lambda: "expired" in brief.attempt("balance").stderr)


def test_a_heads_children_share_its_folder_and_variables_but_not_its_key(site):
    site.up()
    ana = add_member(site, "ana")
    head = ana.submit(
        """
        export FROM_HEAD='a  b'
        mkdir sub
        which sbatch srun
        first=$(sbatch --parsable -N2 --wrap='srun printenv SLURMD_NODENAME | sort >nodes; env')
        sbatch -W -D sub -o "$PWD/%x.log" -Jsecond -d afterok:$first --wrap='cat ../nodes; pwd'
        srun sh -c 'echo "$FROM_HEAD" >from-srun'
        sbatch --workflow --budget=1 --wrap=true || echo refused a head
        sbatch --time=1-0 --exclusive --wrap=true || echo refused the dear one
        sacct -nXPo jobname,state
        grep -rl 'PRIVATE K[E]Y' ../.. || echo no key in the workspace
        env | grep -q 'PRIVATE K[E]Y' || echo no key in the environment
        sbatch -W -o child.log -Jsecond --wrap='sbatch --wrap=true' || echo refused a grandchild
        cp "$SPILLWAY_KEY" key""",
        *HEAD,
    )
    head.completes()
    log = head.logs()
    assert log.startswith(f"{head.control}/bin/sbatch\n{head.control}/bin/srun\n")
    assert "refused a head" in log and "the workflow has" in log and "refused the dear one" in log
    assert "second|COMPLETED\nsh|COMPLETED\n" in log
    assert (head.folder / "second.log").read_text() == f"c1\nc2\n{head.folder}/sub\n"
    assert "no key in the workspace\nno key in the environment\n" in log
    assert "refused a grandchild" in log and "--workflow" in (head.folder / "child.log").read_text()
    assert (head.folder / "from-srun").read_text() == "a  b\n"
    inherited = ana("logs", "2")
    assert inherited == (head.folder / "slurm-2.out").read_text()
    assert "FROM_HEAD=a  b" in inherited
    assert "SPILLWAY_KEY" not in inherited and f"{head.control}/bin" not in inherited

    assert [job["member"] for job in children_of(site, head.id)] == ["ana"] * 4
    assert "\\_ second" in site.acme("jobs")
    assert "ended with its head" in ana.refusal("jobs", "--key", head.folder / "key")
    check_bill(site, head.id)


@pytest.mark.parametrize("ending", ["cancelled", "failed"])
def test_children_end_with_a_head_that_does_not_complete(site, ending):
    site.up()
    head = site.acme.submit(
        "sbatch --wrap='sleep 600'; sbatch --hold --wrap=true; linger; exit 1", *HEAD
    )
    wait_for(
        "both children",
        lambda: [job["state"] for job in children_of(site, head.id)] == ["running", "waiting"],
    )
    site.daemon.kill()
    head.cancel() if ending == "cancelled" else head.release()
    site.daemon.start()
    head.reaches(ending)
    site.audit()
    for child in children_of(site, head.id):
        assert (child["state"], child["reason_code"]) == ("cancelled", "head_ended")


def test_heads_leave_room_for_their_children(site):
    site.config["limits"] = {"max_jobs": 2, "max_cpus": 8}
    site.up()
    heads = [site.acme.submit("linger; sbatch --wait --wrap=true", *HEAD) for _ in range(3)]
    heads[0].running()
    heads[1].waits_for("workflow_heads")
    stays("the others wait", lambda: not heads[1].starts and not heads[2].starts, 2)
    for head in heads:
        head.completes()

    site.acme.submit("true", "-c6", *HEAD).never_ran(
        "rejected", "exceeds_limit", "6 CPUs", "4 CPUs"
    )
    greedy = site.acme.submit("sbatch --wait -c8 --wrap=true", *HEAD)
    greedy.reaches("failed")
    assert "heads of workflows leave only 6 CPUs" in greedy.logs()
    site.audit()


def test_a_job_that_needs_a_heads_node_neither_pends_nor_blocks_the_children(site):
    site.config["limits"] = {"max_jobs": 4}
    site.up()
    body = "linger; sbatch -W -N2 --mem=15500 --wrap=true; sbatch -W --exclusive --wrap=true"
    head = site.acme.submit(body, "--mem=1000", *HEAD).running()
    large = [site.acme.submit("true", "-N2", "--exclusive") for _ in range(3)]
    for job in large:
        job.waits_for("workflow_heads")
    later = site.acme.submit("true", *HEAD)
    later.waits_for("workflow_heads")
    site.acme.submit("true").reaches("completed")
    head.completes()
    assert "does not fit the nodes beside the running heads" in head.logs()
    assert [job["state"] for job in children_of(site, head.id)] == ["rejected", "completed"]
    for job in (*large, later):
        job.reaches("completed")
    site.audit()


@pytest.mark.parametrize("key", ["ledger_url", "program"])
def test_a_node_that_cannot_run_a_head_says_what_it_lacks_and_whom_to_tell(site, key):
    unused_port = site.lab.port + 2  # Reserved for a slurmrestd that is not started.
    wrong = {"ledger_url": f"http://127.0.0.1:{unused_port}", "program": site.dir / "absent"}
    site.config["workflows"] = {key: wrong[key]}
    head = site.up().acme.submit("true", *HEAD)
    head.reaches("failed")
    assert not head.starts
    log = head.logs()
    assert {"ledger_url": "cannot reach the ledger", "program": "lacks the spillway"}[key] in log
    assert "operator" in log and "[workflows]" not in log and str(site.dir) not in log
