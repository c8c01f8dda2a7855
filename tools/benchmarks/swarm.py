"""Runs Docker Swarm as a contender, with three managers because uc has three voters."""

import time
from typing import Any

from benchmarks import engine
from benchmarks.lab import Lab, wait_until
from benchmarks.workload import Workload, compose_service

STACK = "bench"


class Swarm:
    name = "Swarm"

    def __init__(self, lab: Lab) -> None:
        self.lab = lab
        self.manager, *others = lab.machines
        self.manager.run("docker", "swarm", "init", "--advertise-addr", self.manager.address)
        token = self.manager.output("docker", "swarm", "join-token", "-q", "manager")
        for host in others:
            host.run("docker", "swarm", "join", "--token", token, self.manager.address)

    def command(self, workload: Workload, version: str) -> list[str]:
        service = compose_service(self.lab, workload, version)
        service["deploy"]["update_config"] = service["deploy"]["update_config"] | {
            "failure_action": "rollback"
        }
        # Swarm's replicas share an overlay network, as uc's share the mesh. A virtual address and
        # the routing mesh would need IPVS, so Swarm runs without them.
        service["deploy"]["endpoint_mode"] = "dnsrr"
        stack = {"version": "3.8", "services": dict.fromkeys(workload.names(), service)}
        file = self.lab.write("swarm.yaml", stack)
        # With this flag Swarm, like uc, does not ask the registry about an image that it has
        # pinned.
        return ["docker", "stack", "deploy", "--resolve-image", "changed", "-c", file, STACK]

    def deploy(self, workload: Workload, version: str) -> tuple[float, float]:
        """Polls Swarm's API for the deploy's end, because `docker stack deploy` does not wait."""
        earlier = {one.get("UpdateStatus", {}).get("StartedAt") for one in self.get("/services")}
        ending = "rollback_completed" if version == "broken" else "completed"

        def updated() -> bool:
            updates = [one.get("UpdateStatus", {}) for one in self.get("/services")]
            return all(u.get("State") == ending and u["StartedAt"] not in earlier for u in updates)

        def running() -> bool:
            states = [task["Status"]["State"] for task in self.get("/tasks")]
            return states.count("running") == workload.services * workload.replicas

        start = self.manager.run(*self.command(workload, version))["start"]
        wait_until(updated if earlier else running, "Swarm's deploy", pause=0.05)
        return start, time.time()

    def remove(self, workload: Workload) -> None:
        self.manager.run("docker", "stack", "rm", STACK)
        wait_until(lambda: not self.get("/tasks"), "Swarm's tasks to go")
        wait_until(
            lambda: f"{STACK}_default" not in str(self.get("/networks")), "its network to go"
        )

    def get(self, path: str) -> Any:
        return self.manager.call(engine.get, path).result()
