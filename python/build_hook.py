"""Puts the portable program into the wheel, as its command `spillway`."""

from __future__ import annotations

import os
import platform
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class PortableProgram(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        # These two hide Debian's own modules from the scripts.
        env = {k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "PYTHONNOUSERSITE")}
        if not os.access(self.root, os.W_OK):
            self.scratch = TemporaryDirectory()
            env.setdefault("SPILLWAY_BUILD", f"{self.scratch.name}/build")
        command = [str(Path(self.root, "deploy/portable")), "client"]
        program = Path(subprocess.check_output(command, env=env, text=True).strip())
        build_data["shared_scripts"] = {str(program): "spillway"}
        build_data["extra_metadata"] = {str(program.with_name("THIRD-PARTY")): "THIRD-PARTY"}
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-manylinux_2_28_{platform.machine()}"
