"""The checks of what must hold once a round is over. Each check fails with an assertion."""

import collections
import json
from pathlib import Path

from campaign.changes import PROJECT

PROBE = Path(__file__).with_name("probe.py").read_text()
VOLUME = f"{PROJECT}_data"
ENDINGS = {"committed", "rolled_back", "paused", "abandoned"}


class ClusterSnapshot:
    """The cluster as uc reports it, and as each machine really is."""

    def __init__(self, lab):
        self.lab = lab
        self.replicas = lab.uc_json("ps", "--all")
        command = ("/usr/bin/python3", "-IS", "-", f"web.{PROJECT}.internal")
        self.machines = {
            name: json.loads(lab.run(name, *command, input=PROBE).stdout) for name in lab.machines
        }
        self.running = [
            one for seen in self.machines.values() for one in seen["containers"] if one["running"]
        ]

    def find_running_state(self, shops):
        """Returns the element of `shops` whose containers are exactly those that run."""
        running = sorted((one["service"], one["mark"], one["tag"]) for one in self.running)
        matches = [shop for shop in shops if shop.containers() == running]
        assert matches, f"{running} runs, and none of {shops}"
        return matches[0]

    def check_daemons(self):
        assert [line for seen in self.machines.values() for line in seen["crashes"]] == []

    def check_records(self):
        """Checks that what runs is what is recorded, with no container or address left over."""
        for name, seen in self.machines.items():
            reported = [one for one in self.replicas if one["machine"] == name]
            # A replica whose start failed stays listed, even if it never got a container.
            unmade = {
                one["name"] for one in reported if one["leftover"] and not one["container_id"]
            }
            reported = [one for one in reported if one["name"] not in unmade]
            real = {one["id"]: one["running"] for one in seen["containers"]}
            assert {one["container_id"]: one["state"] == "running" for one in reported} == real, (
                name
            )
            assert {one["name"] for one in reported} == set(seen["recorded"]) - unmade, name
            assert seen["bridge_ports"] == sum(real.values()), name
        serving = {one["container_id"]: one["address"] for one in self.replicas}
        assert all(serving[one["id"]] == one["address"] for one in self.running)

    def check_routes(self):
        web = [one for one in self.running if one["service"] == "web"]
        for name, seen in self.machines.items():
            addresses = sorted(one["address"] for one in web)
            assert (seen["answers"], seen["forwarded"]) == (addresses, addresses), name
            urls = [f"http://{self.lab.addresses[name]}/"] * (2 * len(web))
            curl = ("curl", "-sSf", "--noproxy", "*", "-m", 5, "-H", "Host: web.lab.test")
            pages = self.lab.run("client", *curl, *urls).stdout.splitlines()
            answered = {json.loads(page)["replica"] for page in pages}
            assert answered == {one["hostname"] for one in web}, name

    def check_volume(self):
        """Checks that only the database's machine has the volume, and returns the database."""
        (database,) = (
            one for one in self.replicas if one["service"] == "db" and not one["leftover"]
        )
        holders = [name for name, seen in self.machines.items() if VOLUME in seen["volumes"]]
        assert holders == [database["machine"]]
        return database


def calls_since(lab, machines, since):
    """Returns the result of each call that a caller on these machines has made to the web."""
    callers = "docker ps -aq --filter label=uc.service=caller"
    script = f"{callers} | xargs -rn1 docker logs --since {since:.3f}"
    return [line for machine in machines for line in lab.shell(machine, script).stdout.splitlines()]


def check_rollouts(lab):
    rollouts = lab.uc_json("rollout", "ls")
    assert [one for one in rollouts if one["state"] not in ENDINGS] == []
    return rollouts


def check_events(lab, followed, snapshot):
    """Checks the events. `followed` holds the lines of a reader that ran through every fault."""
    streamed = [json.loads(line) for line in followed]
    journalled = [json.loads(line) for line in lab.uc("events", "-o", "json").stdout.splitlines()]
    assert [one for one in streamed if one["kind"] == "gap" and one["status"] != "ABSENT"] == []
    streamed = [one for one in streamed if one["kind"] != "gap"]
    assert repeats(one["id"] for one in streamed) == []
    assert {one["id"] for one in streamed} ^ {one["id"] for one in journalled} == set()

    # A start that was refused may have had no container.
    runs = [
        (one["machine"], one["replica"], one.get("container_id"), one["run"], one["status"])
        for one in streamed
        if one["kind"] == "container"
    ]
    assert repeats(runs) == []
    ended = {run[:-1] for run in runs if run[-1] == "STOPPED"}
    still_running = {run[2] for run in runs if run[-1] == "RUNNING" and run[:-1] not in ended}
    assert still_running == {one["id"] for one in snapshot.running}

    steps = [(one["revision"], one["status"]) for one in streamed if one["kind"] == "rollout"]
    assert repeats(step for step in steps if step[1] in ("STARTED", "COMMITTED")) == []
    for rollout in check_rollouts(lab):
        reported = {
            (rollout["revision"], status) for status in ("STARTED", rollout["state"].upper())
        }
        assert reported <= set(steps)


def repeats(things):
    return [thing for thing, count in collections.Counter(things).items() if count > 1]
