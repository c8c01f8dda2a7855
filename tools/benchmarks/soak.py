"""Whether a machine that is deployed to again and again holds on to anything."""

import time
from collections.abc import Iterator

from benchmarks import engine, processes
from benchmarks.figures import Result, Series, ratio
from benchmarks.lab import Lab, say
from benchmarks.ours import LOCAL, PROJECT

EARLY = 100
# The store grows until it has the events of the last 1,000 deploys, and etcd's file until it has 20
# minutes of history: every ten minutes etcd drops what is older than ten.
FILLED_DEPLOYS = 1000
FILLED_SECONDS = 20 * 60
# Samples are taken over this many deploys before a stage's end.
WINDOW = 20
FLAT = 1.1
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


def holdings(lab: Lab) -> Iterator[tuple[str, str, float]]:
    host = lab.machines[0]
    pid = int(host.output("pgrep", "-f", "^[^ ]*ucd serve$"))
    yield "ucd's memory", "MB", host.ask(processes.cost, pid).result()["resident_mb"]
    yield "ucd's descriptors", "", len(host.output("ls", f"/proc/{pid}/fd").split())
    yield (
        "the store's keys and values",
        "kB",
        int(host.output("/usr/bin/python3", "-c", STORED)) / 1000,
    )
    file = host.output("find", "/var/lib/uc", "-path", "*/snap/db", "-printf", "%s")
    yield "etcd's file", "MB", int(file) / 1e6


def measure(lab: Lab) -> Result:
    series: dict[str, list[Series]] = {}
    done = 0

    def deploy_once() -> None:
        nonlocal done
        done += 1
        deploy(lab, done)
        if done % 100 == 0:
            say(f"{done} deploys")

    def sample_up_to(stage: int) -> None:
        while done < stage - WINDOW:
            deploy_once()
        taken: dict[str, Series] = {}
        while done < stage:
            deploy_once()
            for name, unit, sample in holdings(lab):
                fresh = Series(f"{name} after {stage:,}", unit)
                taken.setdefault(name, fresh).samples.append(sample)
        for name, one in taken.items():
            series.setdefault(name, []).append(one)

    started = time.monotonic()
    sample_up_to(EARLY)
    while done < FILLED_DEPLOYS or time.monotonic() - started < FILLED_SECONDS or done % 100:
        deploy_once()
    before = done + 100
    after = before * 3 // 2
    sample_up_to(before)
    sample_up_to(after)
    return Result(
        f"from {before:,} to {after:,} deploys on one machine",
        [one for stages in series.values() for one in stages],
        [ratio(name, at[-1], at[-2], "at most", FLAT) for name, at in series.items()],
    )
