"""Describes what is deployed, and the interface that every contender implements."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Protocol

from benchmarks import engine
from benchmarks.lab import Lab

# The equal settings: each tool replaces this many replicas at a time, and monitors them this long.
PARALLELISM = 3
MONITOR_MS = 100
# Swarm waits one interval before its first check, so Docker's default of 30 s would be unfair to
# it.
CHECK_INTERVAL_S = 2
CHECK = ["echo-server", "--check"]


@dataclass(frozen=True)
class Workload:
    services: int
    replicas: int
    # Whether to use the equal settings. Otherwise each tool has its defaults, and there is a health
    # check.
    equal: bool = True

    def names(self) -> Iterator[str]:
        return (f"web{number}" for number in range(self.services))


class Contender(Protocol):
    name: str

    def deploy(self, workload: Workload, version: str) -> tuple[float, float]:
        """Returns the deploy's start and end times. A deploy of "broken" must be undone."""

    def remove(self, workload: Workload) -> None: ...


def compose_service(lab: Lab, workload: Workload, version: str) -> dict[str, Any]:
    """Returns the Compose service that both uc and Swarm are given."""
    deploy: dict[str, Any] = {"replicas": workload.replicas, "update_config": {}}
    service: dict[str, Any] = {"image": lab.image(version), "deploy": deploy}
    if workload.equal:
        pace = {"order": "start-first", "parallelism": PARALLELISM, "monitor": f"{MONITOR_MS}ms"}
        deploy["rollback_config"] = pace
        # With so short a monitor period, Swarm might not notice the failure.
        deploy["update_config"] = pace | ({"monitor": "5s"} if version == "broken" else {})
    else:
        service["healthcheck"] = {"test": ["CMD", *CHECK], "interval": f"{CHECK_INTERVAL_S}s"}
    return service


def running_containers(lab: Lab) -> int:
    return sum(len(host.call(engine.get, "/containers/json").result()) for host in lab.machines)
