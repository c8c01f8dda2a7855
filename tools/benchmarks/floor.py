"""Measures the floor, a lower bound for a deploy: the container operations that uc makes, in the
same batches, but sent straight to the engines.
"""

import time
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

from benchmarks import engine
from benchmarks.lab import Host, Lab
from benchmarks.workload import MONITOR_MS, PARALLELISM, Workload

SUBNET = "172.30.0"


class Replica(NamedTuple):
    host: Host
    name: str
    address: str


def make_networks(lab: Lab) -> None:
    for host in lab.machines:
        host.run("docker", "network", "create", "--subnet", f"{SUBNET}.0/24", engine.NETWORK)


def wait_for_all(calls: Iterable[Future[None]]) -> None:
    for call in list(calls):
        call.result()


class Floor:
    """A contender with no orchestrator. With `waits`, it pauses to monitor new replicas."""

    def __init__(self, lab: Lab, waits: bool) -> None:
        self.name = "floor" if waits else "floor without waits"
        self.lab = lab
        self.monitor = MONITOR_MS / 1000 if waits else 0
        self.running: list[list[Replica]] = []

    def deploy(self, workload: Workload, version: str) -> tuple[float, float]:
        services = self.place(workload, version)
        start = time.time()
        if self.running:
            with ThreadPoolExecutor(workload.services) as pool:
                wait_for_all(
                    pool.submit(self.replace, old, new, version)
                    for old, new in zip(self.running, services, strict=True)
                )
            self.remove(workload)
        else:
            self.launch([replica for service in services for replica in service], version)
            time.sleep(self.monitor)
        self.running = services
        return start, time.time()

    def remove(self, workload: Workload) -> None:
        wait_for_all(
            one.host.call(engine.remove, one.name) for each in self.running for one in each
        )
        self.running = []

    def place(self, workload: Workload, version: str) -> list[list[Replica]]:
        hosts, first = self.lab.machines, 100 if self.running else 2
        replicas = [
            Replica(
                hosts[index % len(hosts)], f"floor-{version}-{index}", f"{SUBNET}.{first + index}"
            )
            for index in range(workload.services * workload.replicas)
        ]
        size = workload.replicas
        return [replicas[at : at + size] for at in range(0, len(replicas), size)]

    def launch(self, replicas: list[Replica], version: str) -> None:
        image = self.lab.image(version)
        wait_for_all(one.host.call(engine.launch, one.name, image, one.address) for one in replicas)

    def replace(self, old: list[Replica], new: list[Replica], version: str) -> None:
        def replace_one(index: int) -> None:
            self.launch([new[index]], version)
            last = index // PARALLELISM == (len(new) - 1) // PARALLELISM
            time.sleep(self.monitor if last else 0)
            old[index].host.call(engine.stop, old[index].name).result()

        with ThreadPoolExecutor(PARALLELISM) as pool:
            for first in range(0, len(new), PARALLELISM):
                wave = range(first, min(first + PARALLELISM, len(new)))
                wait_for_all(pool.submit(replace_one, index) for index in wave)
