"""The campaign's project, and the changes that its user makes to it."""

import json
from dataclasses import dataclass, replace

from cluster import idle, web

PROJECT = "shop"
CALLERS = 2
# Calls the web by its name without retries, and prints the result of each call.
CALL_LOOP = """trap 'exit 0' TERM
while :; do
  { timeout 40 wget -qO/dev/null 'http://web:8080/slow?ms=300' 2>&1 && echo called; } & wait $$!
  sleep 0.1
done"""


@dataclass(frozen=True)
class Shop:
    """One desired state of the project. Each service gets its number in the variable MARK."""

    web: int = 0
    worker: int = 0
    db: int = 0
    replicas: int = 4
    version: str = "v1"

    def containers(self):
        """Returns (service, mark, the image's tag) for each container, sorted."""
        return [
            *[("caller", 0, "latest")] * CALLERS,
            ("db", self.db, "v1"),
            *[("web", self.web, self.version)] * self.replicas,
            ("worker", self.worker, "v1"),
        ]

    def deploy(self, lab):
        """Writes the file, and returns the arguments that deploy it."""
        image = f"${{REGISTRY}}/echo:{self.version}"
        inner = {"replicas": 1, "ports": []}
        services = {
            "db": web(**inner, volumes=["data:/data"]),
            "worker": web(**inner, depends_on=["db"]),
            "web": web(image, self.replicas, ["8080/http", "7000:8080/tcp"], depends_on=["worker"]),
        }
        for name, service in services.items():
            service["environment"] = {"MARK": str(getattr(self, name))}
        caller = idle(script=CALL_LOOP, environment={"MARK": "0"}, depends_on=["web"])
        caller["image"] += ":latest"
        services["caller"] = caller | {"deploy": {"replicas": CALLERS, **caller["deploy"]}}
        folder = lab.project(PROJECT, json.dumps({"services": services, "volumes": {"data": {}}}))
        return ["deploy", "-f", folder / "compose.yaml"]


@dataclass(frozen=True)
class Change:
    arguments: list
    # The state that runs once the change has succeeded. None if the change must not succeed.
    result: Shop | None
    # The machine that the change drains, if any.
    drained: str = ""


def deploy(lab, shop, mark, random):
    after = replace(shop, web=mark, worker=mark, version=random.choice(["v1", "v2"]))
    return Change(after.deploy(lab), after)


def deploy_database(lab, shop, mark, _random):
    after = replace(shop, db=mark)
    return Change(after.deploy(lab), after)


def deploy_broken(lab, shop, mark, _random):
    """The worker is replaced before the web fails, so there is something to undo."""
    return Change(replace(shop, web=mark, worker=mark, version="broken").deploy(lab), None)


def update(_lab, shop, mark, _random):
    return Change(["service", "update", "web", "-e", f"MARK={mark}"], replace(shop, web=mark))


def scale(_lab, shop, _mark, random):
    count = random.choice([one for one in range(3, 7) if one != shop.replicas])
    return Change(["scale", "web", count], replace(shop, replicas=count))


def drain(lab, shop, _mark, random):
    machine = random.choice(lab.machines)
    return Change(["machine", "drain", machine, "--move-volumes"], shop, machine)


CHANGES = [deploy, deploy_database, deploy_broken, update, scale, drain]
