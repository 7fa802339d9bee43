"""Holds what the ledger says against what the scripts wrote down and what sacct has."""

from collections import Counter, defaultdict

from harness import bills
from harness.market import FINAL

# The controller saves at most every 5 s, and later when it is busy or was frozen.
UNSAVED_SECONDS = 20
# Between Slurm's start of a run and the script's first line, and likewise at the end.
SLACK_SECONDS = 3


def met_a_kill(order, trace, kills):
    end = trace.end or trace.start + order.seconds
    return any(trace.start <= back and end >= killed - UNSAVED_SECONDS for killed, back in kills)


def judge_state(order, job, kills):
    """Returns "true", "false", "lost" or "cut short". The last two take a killed controller."""
    traces, state = order.traces(), job["state"]
    if state == "cancelled" and order.cancel_at is not None:
        return "true"
    for task, code in enumerate(order.codes):
        trace = traces.get(task)
        if trace is None:
            return "false"
        if state == "lost" and met_a_kill(order, trace, kills):
            return "lost"
        if trace.end is None:
            explained = state in ("failed", "cancelled") and met_a_kill(order, trace, kills)
            return "cut short" if explained else "false"
        if code != 0:
            return "true" if (state, job["exit_code"]) == ("failed", code) else "false"
    return "true" if (state, job["exit_code"]) == ("completed", 0) else "false"


def flaw_in_sacct(order, runs, kills):
    """How sacct's account of the job differs from the scripts' own, if a kill explains that."""
    for task, trace in order.traces().items():
        if not any(trace.start <= back for _, back in kills):
            continue
        own = [run for run in runs if (run.id, run.task) == (trace.slurm_id, task) and run.start]
        run = next((run for run in own if run.start <= trace.start), None)
        if run is None:
            return "sacct has only a later rerun" if own else "sacct has no record of the run"
        if run.end is None:
            return "sacct has no end of the run"
        end = trace.end or trace.start + order.seconds
        if met_a_kill(order, trace, kills) and not trace.start <= run.end <= end + SLACK_SECONDS:
            return "sacct has the run ending when the controller found it gone"
    return None


def billed_twice(records):
    """Tasks that were closed more than once, or of which a second was billed again."""
    tasks = defaultdict(list)
    for record in records:
        tasks[record["job"], record["task"]].append(record)
    for key, each in tasks.items():
        starts, ends = ([bills.unix_time(one[edge]) for one in each] for edge in ("start", "end"))
        seconds = sum(one["seconds"] for one in each)
        if sum(one["last"] for one in each) > 1 or seconds > max(ends) - min(starts):
            yield key


def report(claim, offenders):
    offenders = list(offenders)
    print(f"{'FAILED' if offenders else 'ok'}: {claim}")
    for offender in offenders:
        print("   ", offender)
    return not offenders


def compare_charges(stack, orders, jobs, kills):
    """Returns the jobs whose charge differs from sacct's for no fault of sacct's."""
    runs = defaultdict(list)
    for run in stack.lab.runs():
        runs[bills.job_of(run)].append(run)
    wrong, explained = [], []
    for order in orders:
        id = order.job.id
        ours = bills.micros(jobs[id]["cost"])
        sacct = bills.charges(runs[id], stack.config["partitions"])[id]
        if ours != sacct:
            line = f"job {id}: charged {ours} millionths, sacct gives {sacct}"
            if flaw := flaw_in_sacct(order, runs[id], kills):
                explained.append(f"{line}; {flaw}")
            else:
                wrong.append(f"{line}: {order.traces()} {runs[id]}")
    print(f"{len(orders) - len(wrong) - len(explained)} charges equal sacct's to the millionth")
    print(f"{len(explained)} differ where a killed controller left sacct without the true run")
    for line in explained:
        print("   ", line)
    return wrong


def judge(stack, orders, kills):
    jobs, records = stack.jobs(), stack.verified_records()
    verdicts = {order: judge_state(order, jobs[order.job.id], kills) for order in orders}
    starts = {order: order.job.starts for order in orders}
    states, kinds = Counter(job["state"] for job in jobs.values()), Counter(verdicts.values())
    print(", ".join(f"{count} {state}" for state, count in states.most_common()))
    print(f"{sum(each.total() for each in starts.values())} scripts started")
    print(
        f"{len(kills)} controller kills: {kinds['lost']} jobs lost, {kinds['cut short']} cut short"
    )
    wrong_charges = compare_charges(stack, orders, jobs, kills)

    def described(order):
        job = jobs[order.job.id]
        facts = (job["state"], job["exit_code"], job["reason"], order.codes, order.traces())
        return f"job {job['id']}: {facts}"

    checks = {
        "each request is one job": jobs.keys() ^ {order.job.id for order in orders},
        "none ran twice": [described(o) for o in orders if max(starts[o].values(), default=0) > 1],
        "none was billed twice": billed_twice(records),
        "all are final": [job for job in jobs.values() if job["state"] not in FINAL],
        "none has a false state, and lost ones met a killed controller": [
            described(order) for order in orders if verdicts[order] == "false"
        ],
        "every other charge equals the one from sacct": wrong_charges,
    }
    passed = [report(claim, offenders) for claim, offenders in checks.items()]
    stack.check_books()
    print(f"ok: the chain of {len(records)} records verifies, and the books balance")
    return all(passed)
