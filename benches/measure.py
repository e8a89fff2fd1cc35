"""Runs a command and says what it cost."""

import os
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Run:
    cpu: float
    """Seconds, in user and system mode."""
    wall: float
    output: bytes


def measure(*command: str | Path) -> Run:
    """An exit status of 1 is an answer, from crashtail and ripgrep alike."""
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as complaints:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=complaints)
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        complaints.seek(0)
        if process.returncode not in (0, 1):
            raise SystemExit(f"{command[0]} ended with {process.returncode}: {complaints.read()[-500:]!r}")
        return Run(usage.ru_utime + usage.ru_stime, wall, output.read())


def peak_mib(*command: str | Path) -> float:
    """Asks GNU time, because a child of Python inherits Python's own peak."""
    with tempfile.NamedTemporaryFile("r") as report:
        measure("time", "--quiet", "--format=%M", f"--output={report.name}", *command)
        return int(report.read()) / 1024
