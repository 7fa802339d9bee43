"""Finds private functions of one name in two files that are compiled in one batch.

The compiler takes them for overloads, so a call could reach the neighbour's without a word.
"""

import json
import re
import sys
from pathlib import Path

PRIVATE_PART = re.compile(r"^namespace \{$(.*?)^\}  // namespace$", re.M | re.S)
FUNCTION = re.compile(r"^[\w\[][^\n(={]*[ &*]([a-z_0-9]+)\(", re.M)


def files_of(batch: str) -> list[str]:
    """A file that is compiled alone is its own batch."""
    return re.findall(r'#include "(/.*\.cpp)"', Path(batch).read_text()) or [batch]


def main(build: str) -> bool:
    clashes = []
    for entry in json.loads(Path(build, "compile_commands.json").read_text()):
        owners: dict[str, str] = {}
        for file in files_of(entry["file"]):
            private = "".join(PRIVATE_PART.findall(Path(file).read_text()))
            for name in set(FUNCTION.findall(private)) - {"describe"}:
                if owners.setdefault(name, file) != file:
                    clashes.append(f"{file}: rename {name}, which {owners[name]} has too\n")
    sys.stdout.writelines(clashes)
    return bool(clashes)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
