"""Runs clang-tidy on every file of a build, in parallel, and remembers the clean ones.

It takes the files in the batches in which they are compiled. A batch is known by all that its
verdict depends on: the tool, its settings, the compiler's flags and the text of each file and
header, comments and all.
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
from tempfile import NamedTemporaryFile

from private_names import files_of

TIDY = "clang-tidy-22"
ROOT = Path(__file__).resolve().parents[1]
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "spillway/clang-tidy"


def output_of(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


@cache
def digest_of(path: str) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def fingerprint(compiler: list[str], batch: str, config: str) -> str:
    inputs = shlex.split(output_of(*compiler, "-M", batch).replace("\\\n", " "))[1:]
    facts = [
        output_of(TIDY, "--version").partition("Host CPU")[0],
        config,
        *compiler,
        # CMake's list of a batch names the checkout's folder, and adds nothing else.
        *(f"{path} {digest_of(path)}" for path in inputs if "/Unity/" not in path),
    ]
    return hashlib.sha256("\n".join(facts).replace(str(ROOT), "").encode()).hexdigest()


def findings_in(file: str, flags: list[str]) -> str:
    command = [TIDY, "--quiet", file, "--", *flags]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    return f"{file} fails:\n{done.stdout}" if done.returncode != 0 else ""


def are_clean_together(files: list[str], flags: list[str]) -> bool:
    """As one text and not as includes, since some checks look only at the main file."""
    folder = Path(files[0]).parent  # It decides which settings apply.
    with NamedTemporaryFile("w", prefix=".joined-", suffix=".cpp", dir=folder) as joined:
        # An #undef makes the check for duplicate includes start afresh.
        joined.write("#undef NEXT_FILE\n".join(Path(file).read_text() for file in files))
        joined.flush()
        return not findings_in(joined.name, flags)


def judge(entry: dict[str, str]) -> str:
    batch, words = entry["file"], shlex.split(entry["command"])
    files = files_of(batch)
    compiler = words[: words.index("-o")]
    config = output_of(TIDY, "--dump-config", files[0], "--")
    verdict = CACHE / fingerprint(compiler, batch, config)
    if verdict.exists():
        return "cached"
    if not are_clean_together(files, compiler[1:]):
        # One by one, the findings have their true places.
        if findings := "".join(findings_in(file, compiler[1:]) for file in files):
            print(findings, flush=True)
            return "failed"
    verdict.touch()
    return "clean"


def main(build: str) -> bool:
    CACHE.mkdir(parents=True, exist_ok=True)
    entries = json.loads(Path(build, "compile_commands.json").read_text())
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        verdicts = list(pool.map(judge, entries))
    print(", ".join(f"{verdicts.count(word)} {word}" for word in ("clean", "cached", "failed")))
    return "failed" in verdicts


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
