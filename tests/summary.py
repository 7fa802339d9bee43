"""Prints the counts from the results of tests/run. A suite that left none has failed.

    summary.py RESULTS SUITE...
"""

import re
import sys
from pathlib import Path
from xml.etree import ElementTree


def count_cases(path: Path) -> tuple[int, int]:
    cases = list(ElementTree.parse(path).iter("testcase"))
    failed = sum(
        any(part.tag in ("failure", "error", "skipped") for part in case) for case in cases
    )
    return len(cases) - failed, failed


def count_node(path: Path) -> tuple[int, int]:
    counts = dict(re.findall(r"^\S (tests|pass) (\d+)$", path.read_text(), re.MULTILINE))
    return int(counts["pass"]), int(counts["tests"]) - int(counts["pass"])


def count_exit_status(path: Path) -> tuple[int, int]:
    return (1, 0) if path.read_text().strip() == "0" else (0, 1)


SUITES = {
    "ctest": ("ctest suites", count_cases, "ctest.xml"),
    "simulator": ("simulator runs", count_exit_status, "simulator.txt"),
    "node": ("Node tests", count_node, "node.txt"),
    "pytest": ("end-to-end tests", count_cases, "pytest.xml"),
}


def has_finding(report: Path) -> bool:
    """A program that is killed during its leak check leaves an empty file, or just this line."""
    text = report.read_text(errors="replace")
    return bool(re.sub(r"==\d+==Unable to get registers from thread \d+\.", "", text).strip())


def main(results: Path, suites: list[str]) -> bool:
    reports = sorted(filter(has_finding, (results / "sanitizers").iterdir()))
    for report in reports:
        print(report.read_text(errors="replace"))
    if reports:
        print(f"{len(reports)} sanitizer reports")

    all_passed, all_failed = 0, len(reports)
    for name, count, file in (SUITES[suite] for suite in suites):
        try:
            passed, failed = count(results / file)
        except (OSError, KeyError, ElementTree.ParseError):
            passed, failed = 0, 1
        print(f"{name}: {passed} passed, {failed} failed")
        all_passed, all_failed = all_passed + passed, all_failed + failed
    print(f"{all_passed} passed, {all_failed} failed")
    return all_failed > 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2:]))
