"""Runs clang-tidy on every file of a build, in parallel, and remembers the clean ones.

A file is known by all that its verdict depends on: the tool, its settings, the compiler's flags and
the text of each header that it includes, comments and all.
"""

import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

TIDY = "clang-tidy-22"
ROOT = Path(__file__).resolve().parents[1]
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "spillway/clang-tidy"


def output_of(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


@cache
def digest_of(path: str) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def fingerprint(entry: dict[str, str], build: str) -> str:
    words = shlex.split(entry["command"])
    compiler = words[: words.index("-o")]
    inputs = shlex.split(output_of(*compiler, "-M", entry["file"]).replace("\\\n", " "))[1:]
    facts = [
        output_of(TIDY, "--version").partition("Host CPU")[0],
        output_of(TIDY, "-p", build, "--dump-config", entry["file"]),
        *compiler,
        *(f"{path} {digest_of(path)}" for path in inputs),
    ]
    return hashlib.sha256("\n".join(facts).replace(str(ROOT), "").encode()).hexdigest()


def judge(entry: dict[str, str], build: str) -> str:
    verdict = CACHE / fingerprint(entry, build)
    if verdict.exists():
        return "cached"
    command = [TIDY, "-p", build, "--quiet", entry["file"]]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode != 0:
        print(done.stdout, flush=True)
        return "failed"
    verdict.touch()
    return "clean"


def main(build: str) -> bool:
    CACHE.mkdir(parents=True, exist_ok=True)
    entries = json.loads(Path(build, "compile_commands.json").read_text())
    files = {entry["file"]: entry for entry in entries}
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        verdicts = list(pool.map(lambda entry: judge(entry, build), files.values()))
    print(", ".join(f"{verdicts.count(word)} {word}" for word in ("clean", "cached", "failed")))
    return "failed" in verdicts


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
