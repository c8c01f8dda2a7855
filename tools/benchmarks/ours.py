"""Runs uc as a contender."""

from benchmarks import engine
from benchmarks.lab import Lab
from benchmarks.workload import Workload, compose_service

PROJECT = "bench"
LOCAL = ("uc", "--connect", "unix:///run/uc/uc.sock")
ROLLED_BACK = 3


class Uc:
    name = "uc"

    def __init__(self, lab: Lab) -> None:
        self.lab = lab

    def file(self, workload: Workload, version: str, project: str = PROJECT) -> str:
        service = compose_service(self.lab, workload, version)
        services = dict.fromkeys(workload.names(), service | {"x-ports": [f"{engine.PORT}/http"]})
        return self.lab.write(f"uc-{project}.yaml", {"name": project, "services": services})

    def deploy(self, workload: Workload, version: str) -> tuple[float, float]:
        command = (*LOCAL, "deploy", "-y", "-f", self.file(workload, version))
        run = self.lab.machines[0].run(*command, code=ROLLED_BACK if version == "broken" else 0)
        return run["start"], run["end"]

    def remove(self, workload: Workload) -> None:
        self.lab.machines[0].run(*LOCAL, "down", "-y", PROJECT)
