"""Times programs, and measures the memory and CPU time of processes."""

import contextlib
import os
import subprocess
import tempfile
import time
from pathlib import Path
from typing import TypedDict


class Run(TypedDict):
    start: float
    end: float
    output: str


class Cost(TypedDict):
    resident_mb: float
    cpu_seconds: float


def run(command: list[str], code: int = 0) -> Run:
    """Runs and times the command. Fails unless it exits with `code`."""
    # The output goes to files, so that no reader competes with the command for a core.
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.time()
        ended = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=output, stderr=errors)
        end = time.time()
        output.seek(0)
        errors.seek(0)
        if ended.returncode != code:
            tail = output.read()[-2000:] + errors.read()[-2000:]
            raise RuntimeError(f"{' '.join(command)} exited {ended.returncode}:\n{tail}")
        return {"start": start, "end": end, "output": output.read()}


def spawn(command: list[str], log: str) -> int:
    """Starts a program that ends with its lab, and returns its id."""
    # The program gets no session of its own. With a session each, hundreds of daemons would starve
    # the etcd that they depend on.
    with open(log, "a") as file:
        return subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=file, stderr=file).pid


def host_cpu_seconds() -> float:
    """Returns the CPU time of all the host's processes, those that have ended included."""
    ticks = 0
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            ticks += sum(map(int, stat.read_text().rpartition(")")[2].split()[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


def cost(pid: int) -> Cost:
    pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    # This is the id that clock_getcpuclockid gives the process's CPU clock. /proc counts only in
    # ticks.
    clock = (~pid << 3) | 2
    return {
        "resident_mb": pages * os.sysconf("SC_PAGE_SIZE") / 1e6,
        "cpu_seconds": time.clock_gettime(clock),
    }


def memory_mb(pids: list[int]) -> float:
    """Returns the proportional set size that the processes would have if they were alone on their
    host. The lab's machines share their libraries, so the kernel's own figure would be too low.
    """
    anonymous = 0
    # The most that any of the processes has resident of each mapped part of a file, in KiB.
    files: dict[tuple[str, ...], int] = {}
    for pid in pids:
        rollup = Path(f"/proc/{pid}/smaps_rollup").read_text()
        anonymous += int(rollup.partition("Pss_Anon:")[2].split()[0])
        mapping: tuple[str, ...] = ()
        resident = 0
        for words in map(str.split, Path(f"/proc/{pid}/smaps").read_text().splitlines()):
            if not words[0].endswith(":"):
                mapping = tuple(words[2:])
            elif words[0] == "Rss:":
                resident = int(words[1])
            elif words[0] == "Anonymous:":
                files[mapping] = max(files.get(mapping, 0), resident - int(words[1]))
    return (anonymous + sum(files.values())) * 1024 / 1e6
