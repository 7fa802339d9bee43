"""Runs one task's calls at the site. It travels with the job, and imports nothing of ours."""

import os
import pickle
import sys
import traceback
from pathlib import Path
from typing import Any


def outcome_of(folder: Path, task: str) -> bytes:
    import cloudpickle  # The sender's own copy, which lies beside this file.

    function: Any = pickle.loads((folder / "function").read_bytes())
    calls = pickle.loads((folder / "calls" / task).read_bytes())
    return bytes(cloudpickle.dumps([function(*args, **keywords) for args, keywords in calls]))


def pickled(error: BaseException) -> bytes:
    import cloudpickle

    try:
        return bytes(cloudpickle.dumps(error))
    except Exception:
        return b""


def main(senders_version: str) -> int:
    version = "{}.{}".format(*sys.version_info)
    if version != senders_version:
        sys.exit(
            f"the function is for Python {senders_version}, and {sys.executable} is {version};"
            " give the Executor python=, setup= or image="
        )
    folder = Path(__file__).resolve().parent
    task = os.environ.get("SLURM_ARRAY_TASK_ID", "0")
    sys.path.insert(1, str(folder.parent))  # For modules that were sent.
    try:
        trace, content = "", outcome_of(folder, task)
    except BaseException as error:
        trace, content = traceback.format_exc(), pickled(error)
        print(trace, file=sys.stderr)
    # The sender can read the trace even if it cannot load the exception.
    draft = folder / f"result.{task}"
    draft.write_bytes(pickle.dumps((trace, content)))
    draft.replace(folder / "results" / task)
    return 1 if trace else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
