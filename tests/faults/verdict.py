"""Holds what the ledger says against what the scripts wrote down and what sacct has."""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from harness import bills
from harness.lab import Run
from harness.market import FINAL
from harness.stack import Stack
from mayhem import Kills
from workload import Order, Trace

Document = dict[str, Any]
TaskKey = tuple[str, int]

# The controller saves at most every 5 s, and later when it is busy or was frozen.
UNSAVED_SECONDS = 20
# A node tells the controller of a run's end again after this long, and only then does it count.
RESEND_SECONDS = 16


def met_a_kill(order: Order, trace: Trace, kills: Kills) -> bool:
    end = trace.end or trace.start + order.seconds
    return any(trace.start <= back and end >= killed - UNSAVED_SECONDS for killed, back in kills)


def judge_state(order: Order, job: Document, kills: Kills) -> str:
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


def is_ghost(run: Run, killed: float) -> bool:
    spans_kill = run.start and run.start <= killed <= (run.end or killed) + 1
    return bool(spans_kill) and run.state not in ("COMPLETED", "FAILED", "NODE_FAIL")


def flaw_in_sacct(trace: Trace | None, runs: list[Run], kills: Kills) -> tuple[str | None, float]:
    """What a killed controller did to sacct's account of a task, and the last second to bill."""
    for killed, back in kills:
        if any(is_ghost(run, killed) for run in runs):
            return "sacct has the run lasting until the controller found it gone", killed + 1
        if trace and trace.start <= back:
            own = [run for run in runs if run.id == trace.slurm_id and run.start]
            if any(run.start <= trace.start <= (run.end or trace.start) for run in own):
                continue
            outlived = trace.end is None or trace.end + 2 > killed
            last = max(back, trace.end or 0) + RESEND_SECONDS if outlived else killed + 1
            return "sacct lacks the run", last
    return None, 0


def by_task(records: list[Document]) -> dict[TaskKey, list[Document]]:
    tasks = defaultdict(list)
    for record in records:
        tasks[record["job"], record["task"] or 0].append(record)
    return tasks


def billed_twice(records: list[Document]) -> Iterator[TaskKey]:
    """Tasks with a run closed twice, with two runs paid for, or with a second billed again."""
    for key, each in by_task(records).items():
        closings, seconds = Counter[int](), Counter[int]()
        for record in each:
            closings[record["run"]] += record["last"]
            seconds[record["run"]] += record["seconds"]
        starts, ends = ([bills.unix_time(one[edge]) for one in each] for edge in ("start", "end"))
        if max(closings.values()) > 1 or len(+seconds) > 1:
            yield key
        elif seconds.total() > max(ends) - min(starts):
            yield key


def report(claim: str, offenders: Iterable[object]) -> bool:
    offenders = list(offenders)
    print(f"{'FAILED' if offenders else 'ok'}: {claim}")
    for offender in offenders:
        print("   ", offender)
    return not offenders


def pays_for_own_time(trace: Trace | None, records: list[Document]) -> bool:
    if not trace or trace.end is None or not records or records[-1]["relief"] != "process_gone":
        return False
    seconds: int = sum(record["seconds"] for record in records)
    # A file's time can lag the clock by a tick, and so fall in the second before the script's end.
    return -1 <= seconds - (trace.end - trace.start) <= 3


def compare_charges(
    stack: Stack, orders: list[Order], records: list[Document], kills: Kills
) -> list[str]:
    """The tasks whose charge is neither sacct's nor ends where the run or its record did."""
    runs, billed, every_run = defaultdict(list), by_task(records), stack.lab.runs()
    for run in every_run:
        runs[bills.job_of(run), run.task].append(run)
    expected = bills.task_charges(every_run, stack.config["partitions"])
    equal, wrong = 0, []
    flaws, ours_total, sacct_total = Counter[str](), Counter[str](), Counter[str]()
    for order in orders:
        for task in range(len(order.codes)):
            key, trace = (order.job.id, task), order.traces().get(task)
            ours = sum(bills.micros(record["amount"]) for record in billed[key])
            if ours == expected[key]:
                equal += 1
                continue
            flaw, last = flaw_in_sacct(trace, runs[key], kills)
            if not flaw and pays_for_own_time(trace, billed[key]) and ours < expected[key]:
                flaw, last = "sacct dates the end by when the controller heard", sys.maxsize
            until = max((bills.unix_time(record["end"]) for record in billed[key]), default=0)
            # A launch that the kill lost can outlast, in sacct, the attempt that then really ran.
            real = [run for run in runs[key] if not any(is_ghost(run, at) for at, _ in kills)]
            paid_for_real = ours == bills.task_charges(real, stack.config["partitions"])[key]
            if flaw and (until <= last or paid_for_real):
                flaws[flaw] += 1
                ours_total[flaw] += ours
                sacct_total[flaw] += expected[key]
            else:
                wrong.append(
                    f"{key}: {ours} until {until}, not {expected[key]}: {trace} {runs[key]}"
                )
    print(f"{equal} tasks' charges equal sacct's to the millionth")
    for flaw, count in flaws.items():
        print(f"{count} differ after a fault, where {flaw}:", end=" ")
        print(f"{ours_total[flaw]} millionths in all, for sacct's {sacct_total[flaw]}")
    return wrong


def judge(stack: Stack, orders: list[Order], kills: Kills) -> bool:
    jobs, records = stack.jobs(), stack.verified_records()
    verdicts = {order: judge_state(order, jobs[order.job.id], kills) for order in orders}
    starts = {order: order.job.starts for order in orders}
    states, kinds = Counter(job["state"] for job in jobs.values()), Counter(verdicts.values())
    print(", ".join(f"{count} {state}" for state, count in states.most_common()))
    codes = Counter(job["reason_code"] for job in jobs.values())
    print("reasons:", ", ".join(f"{count} {code}" for code, count in codes.most_common()))
    print(f"{sum(each.total() for each in starts.values())} scripts started")
    print(
        f"{len(kills)} controller kills: {kinds['lost']} jobs lost, {kinds['cut short']} cut short"
    )
    wrong_charges = compare_charges(stack, orders, records, kills)

    def described(order: Order) -> str:
        job = jobs[order.job.id]
        facts = (
            job["state"],
            job["exit_code"],
            job["reason_code"],
            job["reason"],
            order.codes,
            order.traces(),
        )
        return f"job {job['id']}: {facts}"

    checks: dict[str, Iterable[object]] = {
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
