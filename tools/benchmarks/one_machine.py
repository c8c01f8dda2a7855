"""Measures what a machine costs while it is idle."""

import time
from collections.abc import Iterator

from benchmarks import engine, processes
from benchmarks.figures import Figure, Result, Series
from benchmarks.lab import Lab
from benchmarks.ours import LOCAL, PROJECT

# The measurement lasts a minute, because the daemon observes every container once a minute.
IDLE_SECONDS = 60


def deploy_on_first(lab: Lab, replicas: int) -> None:
    service = {
        "image": lab.image("v1"),
        "x-ports": [f"{engine.PORT}/http"],
        "x-machines": [lab.machines[0].name],
        "deploy": {"replicas": replicas, "update_config": {"monitor": "100ms"}},
    }
    file = lab.write("first.yaml", {"name": PROJECT, "services": {"web": service}})
    lab.machines[0].run(*LOCAL, "deploy", "-y", "-f", file)


def idle(lab: Lab) -> Iterator[Result]:
    host = lab.machines[0]
    deploy_on_first(lab, 50)
    time.sleep(10)
    patterns = {"ucd": "^[^ ]*ucd serve$", "etcd": "^[^ ]*etcd "}
    pids = {name: int(host.output("pgrep", "-f", pattern)) for name, pattern in patterns.items()}
    pids["HAProxy's worker"] = int(host.output("pgrep", "-n", "-u", "haproxy"))
    pids["the DNS process"] = int(host.output("head", "-n1", "/run/uc/dns.pid"))

    def costs() -> dict[str, processes.Cost]:
        return {name: host.call(processes.cost, pid).result() for name, pid in pids.items()}

    before = costs()
    time.sleep(IDLE_SECONDS)
    series = []
    for name, after in costs().items():
        share = 100 * (after["cpu_seconds"] - before[name]["cpu_seconds"]) / IDLE_SECONDS
        series.append(Series(f"{name}, resident", "MB", [after["resident_mb"]]))
        series.append(Series(f"{name}, of a core", "%", [share]))
    host.run(*LOCAL, "down", "-y", PROJECT)
    figures = [
        Figure("ucd's resident MB", series[0].median, "under", 40),
        Figure("ucd's percent of a core", series[1].median, "under", 0.5),
    ]
    yield Result("an idle machine with 50 containers", series, figures)
