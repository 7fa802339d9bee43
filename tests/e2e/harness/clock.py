"""A wall clock that a test can step, through libfaketime."""

import time
from pathlib import Path


class Clock:
    def __init__(self, stack):
        self.file = stack.dir / "clock"
        self.env = {
            "LD_PRELOAD": str(next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"))),
            "FAKETIME_TIMESTAMP_FILE": str(self.file),
            "FAKETIME_NO_CACHE": "1",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
        }
        self.offset_by(0)

    def offset_by(self, seconds):
        self.offset = seconds
        self.file.with_suffix(".new").write_text(f"{seconds:+d}\n")
        self.file.with_suffix(".new").replace(self.file)

    def set(self, unix_time):
        self.offset_by(int(unix_time - time.time()))
