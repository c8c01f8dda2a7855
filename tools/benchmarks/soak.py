"""Checks that memory, descriptors and the store stop growing under repeated deploys."""

import time
from collections.abc import Iterator

from benchmarks import engine, processes
from benchmarks.figures import Result, Series, ratio
from benchmarks.lab import Lab, print_progress
from benchmarks.ours import LOCAL, PROJECT

EARLY = 100
# The store grows until it holds the events of the last 1,000 deploys. etcd's file grows until it
# holds 20 minutes of history, because every ten minutes etcd drops what is older than ten.
FILLED_DEPLOYS = 1000
FILLED_SECONDS = 20 * 60
# Samples are taken over this many deploys before a stage's end.
WINDOW = 20
MAX_GROWTH = 1.1
STORED = (
    "import sqlite3; print(*sqlite3.connect('file:/var/lib/uc/mirror.db?mode=ro', uri=True)"
    ".execute('SELECT sum(length(key) + length(value)) FROM entries').fetchone())"
)


def deploy(lab: Lab, number: int) -> None:
    service = {
        "image": lab.image("v1"),
        "environment": {"NUMBER": str(number)},
        "x-ports": [f"{engine.PORT}/http"],
        "deploy": {"update_config": {"monitor": "0s"}},
    }
    file = lab.write("soak.yaml", {"name": PROJECT, "services": {"web": service}})
    lab.machines[0].run(*LOCAL, "deploy", "-y", "-f", file)


def resource_usage(lab: Lab) -> Iterator[tuple[str, str, float]]:
    host = lab.machines[0]
    pid = int(host.output("pgrep", "-f", "^[^ ]*ucd serve$"))
    yield "ucd's memory", "MB", host.call(processes.cost, pid).result()["resident_mb"]
    yield "ucd's descriptors", "", len(host.output("ls", f"/proc/{pid}/fd").split())
    yield (
        "the store's keys and values",
        "kB",
        int(host.output("/usr/bin/python3", "-c", STORED)) / 1000,
    )
    file = host.output("find", "/var/lib/uc", "-path", "*/snap/db", "-printf", "%s")
    yield "etcd's file", "MB", int(file) / 1e6


def measure(lab: Lab) -> Result:
    series: dict[str, dict[int, Series]] = {}
    started = time.monotonic()
    # The deploy counts of the two stages that are compared. They are chosen once the store and
    # etcd's file have filled.
    late: tuple[int, ...] = ()
    number = 0
    while not late or number < late[-1]:
        number += 1
        deploy(lab, number)
        stage = next((stage for stage in (EARLY, *late) if stage >= number), None)
        if stage and number > stage - WINDOW:
            for name, unit, sample in resource_usage(lab):
                fresh = Series(f"{name} after {stage:,}", unit)
                series.setdefault(name, {}).setdefault(stage, fresh).samples.append(sample)
        if number % 100 == 0:
            print_progress(f"{number} deploys")
            filled = number >= FILLED_DEPLOYS and time.monotonic() - started >= FILLED_SECONDS
            if filled and not late:
                late = (number + 100, (number + 100) * 3 // 2)
    before, after = late
    return Result(
        f"from {before:,} to {after:,} deploys on one machine",
        [one for stages in series.values() for one in stages.values()],
        [ratio(name, at[after], at[before], "at most", MAX_GROWTH) for name, at in series.items()],
    )
