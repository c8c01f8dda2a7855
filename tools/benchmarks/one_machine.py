"""Measures what uc's processes cost a machine while it is idle."""

import time
from collections.abc import Iterator

from benchmarks import engine, processes
from benchmarks.figures import Figure, Result, Series
from benchmarks.lab import Host, Lab
from benchmarks.ours import LOCAL, PROJECT

# The measurement lasts a minute, because the daemon observes every container once a minute.
IDLE_SECONDS = 60
CONTAINERS = 50
PROGRAMS = {"ucd": "^[^ ]*(ucd|exe) ", "etcd": "^[^ ]*etcd ", "HAProxy": "^[^ ]*haproxy "}


def deploy_on(lab: Lab, hosts: list[Host], replicas: int) -> None:
    service = {
        "image": lab.image("v1"),
        "x-ports": [f"{engine.PORT}/http"],
        "x-machines": [host.name for host in hosts],
        "deploy": {"replicas": replicas, "update_config": {"monitor": "100ms"}},
    }
    file = lab.write("idle.yaml", {"name": PROJECT, "services": {"web": service}})
    lab.machines[0].run(*LOCAL, "deploy", "-y", "-f", file)


def find_processes(host: Host) -> dict[str, list[int]]:
    found = {
        name: host.output("sh", "-c", 'pgrep -f "$0" || true', pattern).split()
        for name, pattern in PROGRAMS.items()
    }
    return {name: [int(pid) for pid in pids] for name, pids in found.items() if pids}


def cpu_seconds(host: Host, pids: list[int]) -> float:
    return sum(host.call(processes.cost, pid).result()["cpu_seconds"] for pid in pids)


def idle(lab: Lab) -> Iterator[Result]:
    """Needs four machines, so that the last one does not vote."""
    machines = {"a voter": (lab.machines[0], 75), "another machine": (lab.machines[3], 45)}
    deploy_on(lab, [host for host, _ in machines.values()], 2 * CONTAINERS)
    time.sleep(10)
    pids = {role: find_processes(host) for role, (host, _) in machines.items()}
    before = {
        (role, name): cpu_seconds(machines[role][0], ids)
        for role in machines
        for name, ids in pids[role].items()
    }
    time.sleep(IDLE_SECONDS)
    for role, (host, most_mb) in machines.items():
        memory, cpu = [], []
        for name, ids in pids[role].items():
            share = 100 * (cpu_seconds(host, ids) - before[role, name]) / IDLE_SECONDS
            cpu.append(Series(f"{name}, of a core", "%", [share]))
            memory.append(Series(name, "MB", [host.call(processes.memory_mb, ids).result()]))
        everything = [pid for ids in pids[role].values() for pid in ids]
        figures = [
            Figure(
                "MB together",
                host.call(processes.memory_mb, everything).result(),
                "at most",
                most_mb,
            ),
            Figure("percent of a core together", sum(one.median for one in cpu), "at most", 1),
        ]
        yield Result(f"{role}, idle with {CONTAINERS} containers", memory + cpu, figures)
