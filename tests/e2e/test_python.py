"""The Python package, as the wheel installs it. Each test's code runs in a program of its own."""

import shutil
import tempfile
import textwrap
from pathlib import Path

import pytest

from harness.portable import built, venv_with
from harness.system import run

PRELUDE = """
import os, time
from decimal import Decimal
from pathlib import Path
from unittest.mock import patch
import spillway
from pytest import raises
"""


@pytest.fixture(scope="module")
def interpreter():
    folder = Path(tempfile.mkdtemp(prefix="spillway-venv.", dir="/tmp"))
    yield venv_with(folder, built("*.whl")) / "python"
    shutil.rmtree(folder)


@pytest.fixture
def python(stack, interpreter):
    desk = stack.acme.work_in({})

    def run_code(code):
        (desk / "program.py").write_text(PRELUDE + textwrap.dedent(code))
        run(interpreter, "program.py", env=stack.acme.env(), cwd=desk, timeout=400)
        stack.audit()

    return run_code


def test_jobs_are_submitted_followed_fetched_and_cancelled(python):
    python(
        r"""
        from datetime import timedelta
        Path("-in.txt").write_text("a b c")
        Path("-count.sh").write_text('#!/bin/sh\nwc -w <"$1" >count\necho "$2"\nsleep 1; exit 3')
        job = spillway.submit(
            "-count.sh", ["-in.txt", "$(id) --json"], send=["-in.txt"], cpus_per_task=2,
            time=timedelta(minutes=3), mem="100M", job_name="--x", requeue=False,
        )
        assert list(job.follow()) == ["$(id) --json\n"]
        assert (job.wait().state, job.exit_code, job.done) == ("failed", 3, True) and job.cost > 0
        assert job.fields["name"] == "--x" and job.fields["resources"]["minutes"] == 3
        assert (job.fetch("out") / "count").read_text() == "3\n"
        assert job.fetch("one", "count").read_text() == "3\n"
        with raises(spillway.JobFailed) as failed:
            job.wait(check=True)
        assert failed.value.reason == "exit_code"

        like_an_error = '{"reason":"invalid","cause":"no"}'
        echo = spillway.submit(command=["printf", r"%s\n", "; $HOME", like_an_error]).wait()
        assert echo.output() == "".join(echo.follow()) == f"; $HOME\n{like_an_error}\n"
        array = spillway.submit(text="#!/bin/sh\nexit $SLURM_ARRAY_TASK_ID", array=range(0, 3, 2))
        assert [task.exit_code for task in array.wait().tasks()] == [0, 2]
        assert spillway.get_job(f"{array.id}_2").exit_code == 2

        slow = spillway.submit(command="sleep 300")
        with raises(TimeoutError):
            slow.wait(timeout=0.5)
        assert [each.id for each in spillway.jobs(open=True)] == [slow.id]
        assert slow.update(time=7).update(time="+2").fields["resources"]["minutes"] == 9
        with raises(spillway.SpillwayError, match="not running"):
            echo.signal("USR1")
        with patch.dict(os.environ, SPILLWAY_KEY="../zenith.key"):
            slow.cancel()
        assert slow.wait().state == "cancelled" and len(spillway.jobs()) == 4

        again = array.resubmit(failed=True, mem="200M").wait()
        assert [task.id for task in again.tasks()] == [f"{again.id}_2"]
        assert [each.id for each in spillway.jobs(state="cancelled", since="1h")] == [slow.id]
        assert echo.output(tail=1) == like_an_error + "\n"

        spillway.put_file("-in.txt", "kept/")
        spillway.get_file("kept/-in.txt", "again")
        assert Path("again").read_text() == "a b c"

        import pandas
        usage = pandas.DataFrame(spillway.usage())
        assert usage.amount.sum() == 1000 - spillway.balance()
        assert usage.amount_micros.sum() == usage.amount.sum() * 10**6
        assert usage.cpu_seconds.dtype == usage.gpu_seconds.dtype == "int64"
        """
    )


def test_each_error_is_an_exception_with_its_reason(python):
    python(
        """
        def reason_of(call, *args, **keywords):
            with raises(spillway.SpillwayError) as caught:
                call(*args, **keywords)
            return caught.value.reason

        assert spillway.offers()[0]["site"] == "hilltop"
        assert reason_of(spillway.get_job, 999) == "not_found"
        assert reason_of(spillway.submit, command="true", cpus_per_tsak=1) == "invalid"
        assert reason_of(spillway.submit, command="true", cpus_per_task=9999) == "not_offered"
        assert reason_of(spillway.submit, command="true", ceiling=5000) == "insufficient_credit"
        assert reason_of(spillway.Client("nameless").jobs) == "not_found"
        assert reason_of(spillway.get_file, "absent") == "not_found"
        other = spillway.Client(key="../zenith.key")
        job = other.submit(command="true").wait()
        unseen = spillway.Job(spillway.Client().program, job.fields)
        for call in (unseen.wait, unseen.cancel, unseen.output, lambda: list(unseen.follow())):
            assert reason_of(call) == "not_found"
        with raises(TypeError):
            spillway.submit("script", command="true")
        """
    )


def test_functions_run_as_jobs_and_a_map_as_one_array(python):
    python(
        r"""
        import traceback
        Path("helper.py").write_text("def double(x): return 2 * x")
        import helper

        class Odd(Exception):
            def __init__(self, first, second):
                super().__init__(f"{first} and {second}")

        def inverse(x):
            return 1 / x

        def throw():
            raise Odd(1, 2)

        with spillway.Executor(budget=1, time=2, send="helper.py") as pool:
            sums = pool.map(lambda x, y: helper.double(x) + y, range(5), range(5), chunksize=2)
            assert list(sums) == [0, 3, 6, 9, 12]
            assert [len(job.tasks()) for job in pool.jobs] == [3]
            assert list(pool.map(inverse, [])) == [] and len(pool.jobs) == 1
            where = pool.submit(lambda *, name: os.environ[name], name="SPILLWAY_JOB_ID")
            failing, odd = pool.submit(inverse, 0), pool.submit(throw)
            killed = pool.submit(os._exit, 7)
            partly = pool.map(inverse, [2, 0])
            assert next(partly) == 0.5
            with raises(ZeroDivisionError):
                next(partly)
        assert where.result(0) == pool.jobs[1].id
        assert isinstance(failing.exception(0), ZeroDivisionError)
        assert "in inverse" in "".join(traceback.format_exception(failing.exception()))
        assert isinstance(odd.exception(0), spillway.RemoteError)
        assert "1 and 2" in str(odd.exception())
        assert killed.exception(0).reason == "exit_code"
        assert pool.committed == 1000 - spillway.balance()
        with raises(RuntimeError):
            pool.submit(int)

        with spillway.Executor(budget=1000, time=1) as pool:
            with raises(spillway.SpillwayError, match="chunksize=2 "):
                pool.map(abs, range(1500))

        with spillway.Executor(budget=1, python="no such python") as pool:
            assert "no such python" in str(pool.submit(int).exception())
        """
    )


def test_an_executor_keeps_to_its_budget_and_leaves_no_job_behind(python):
    python(
        """
        from concurrent.futures import wait
        each = spillway.quote(command="true", time=10)["ceiling"]
        with spillway.Executor(budget=each * Decimal("2.5"), time=10, hold=True) as pool:
            with raises(spillway.OverBudget):
                pool.map(abs, range(3))
            first, second = pool.submit(abs, -1), pool.submit(abs, -2)
            with raises(spillway.OverBudget):
                pool.submit(abs, -3)
            assert len(spillway.jobs()) == 2 and pool.committed == 2 * each
            assert first.cancel() and first in wait([first], timeout=120).done
            assert pool.jobs[0].wait().state == "cancelled"
            pool.submit(abs, -3)
            pool.shutdown(cancel_futures=True)
        assert {job.state for job in spillway.jobs()} == {"cancelled"}

        post = spillway.Client.submit

        def lose_the_answer(*args, **keywords):
            post(*args, **keywords)
            raise spillway.SpillwayError("unavailable", "the answer was lost")

        with spillway.Executor(budget=each * Decimal("2.5"), time=10) as pool:
            with patch.object(spillway.Client, "submit", lose_the_answer):
                with raises(spillway.SpillwayError):
                    pool.submit(time.sleep, 500)
            assert pool.committed == each
            with patch.object(spillway.Client, "jobs", side_effect=[spillway.jobs(), OSError]):
                later = pool.submit(abs, -4)
                time.sleep(1)
            assert later.result() == 4
        assert [job.state for job in pool.jobs] == ["cancelled", "completed"]

        with raises(KeyboardInterrupt), spillway.Executor(budget=1, time=10) as pool:
            sleeper = pool.submit(time.sleep, 500)
            while not sleeper.running():
                time.sleep(0.2)
            raise KeyboardInterrupt
        assert sleeper.exception().reason == "cancelled_by_tenant"
        """
    )
