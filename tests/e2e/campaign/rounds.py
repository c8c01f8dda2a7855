"""Runs the campaign's rounds. A round makes one change and injects one fault at once, under load.
It then repairs the fault, and audits the cluster.
"""

import contextlib
import hashlib
import json
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from cluster import in_replica, voters
from lab import Lab, wait_until
from load import http_load

from campaign import audit
from campaign.changes import CHANGES, PROJECT, Shop
from campaign.faults import FAULTS

SETTLE_SECONDS = 120


def cycle(things, rng):
    """Yields the items in random order, each once before any comes again, so that a short campaign
    repeats none.
    """
    while True:
        yield from rng.sample(things, len(things))


class Campaign:
    def __init__(self, lab, seed, events):
        self.lab = lab
        self.rng = random.Random(seed)
        self.changes = cycle(CHANGES, self.rng)
        self.faults = cycle(FAULTS, self.rng)
        self.events = events
        self.shop = Shop()
        self.data = hashlib.sha256()

    @classmethod
    @contextlib.contextmanager
    def started(cls, seed):
        with (
            Lab.started("--machines", "4", "--disk-size", "600M") as lab,
            lab.background("client", "uc", "events", "-f", "-o", "json") as follower,
        ):
            campaign = cls(lab, seed, [])
            listen = lambda: campaign.events.extend(iter(follower.stdout.readline, ""))  # noqa: E731
            threading.Thread(target=listen, daemon=True).start()
            if seed % 2 == 0:
                lab.uc("cluster", "set", "--repair", "on", "--repair-grace", "3s")
            lab.uc(*campaign.shop.deploy(lab), "-y")
            campaign.audit([campaign.shop])
            yield campaign

    def run_round(self, number):
        """Runs one round, prints what it does, and returns the round's figures."""
        make, fault = next(self.changes), next(self.faults)
        change = make(self.lab, self.shop, number, self.rng)
        victims = self.lab.machines
        if fault.needs_voter:
            # A drain moves its machine's vote to another machine, and then that machine has no
            # etcd.
            victims = sorted(set(voters(self.lab)) - {change.drained})
        victim = victims[int(self.rng.random() * len(victims))]
        # Most faults end within the lease of 5 s or soon after it, and some outlast the time that a
        # rollout waits for a machine.
        delay, length = self.rng.uniform(0, 2), self.rng.choice([1, 1, 3, 3, 8, 8, 8, 24])
        print(f"{number}: {make.__name__}; {fault.name} ({victim}) at {delay:.1f}s for {length}s")

        others = [one for one in self.lab.machines if one != victim]
        began_at = time.time()
        with http_load(self.lab, "web.lab.test", others, rate=30) as load:
            with ThreadPoolExecutor() as pool:
                command = pool.submit(
                    self.lab.uc, *change.arguments, "-y", check=False, timeout=300
                )
                time.sleep(delay)
                with fault.inject(self.lab, victim):
                    time.sleep(length)
            repaired_at = time.monotonic()
            finished = command.result()
            print(f"  exit {finished.returncode}\n{finished.stderr if finished.returncode else ''}")
            wait_until(self.machines_are_healthy, "every machine to be well", SETTLE_SECONDS)
            paused = self.finish(change, finished.returncode)
            self.audit(self.possible_after(change, finished.returncode))
        calls = audit.calls_since(self.lab, others, began_at)
        failed_calls = [one for one in calls if one != "called"]
        assert not fault.harmless or (load.failures, failed_calls) == ([], [])
        return {
            "change": make.__name__,
            "fault": fault.name,
            "exit": finished.returncode,
            "paused": paused,
            "requests": load.sent,
            "failed": len(load.failures),
            "calls": len(calls),
            "failed_calls": len(failed_calls),
            "settled_seconds": round(time.monotonic() - repaired_at, 1),
        }

    def machines_are_healthy(self):
        for machine in self.lab.machines:
            status = self.lab.uc("status", "-o", "json", on=machine, check=False)
            assert status.stdout, status.stderr
            kinds = [problem["kind"] for problem in json.loads(status.stdout)["problems"]]
            assert [one for one in kinds if one.startswith(("machine_", "no_quorum"))] == []
        return True

    def possible_after(self, change, code):
        """Returns the states that may run after this exit code. An acknowledged change stands, a
        refused or undone change does not, and no change is applied in part.
        """
        assert code in ((0, 1, 3, 4) if change.result else (1, 3, 4))
        if code == 0:
            return [change.result]
        return [self.shop, change.result] if code == 4 and change.result else [self.shop]

    def finish(self, change, code):
        """Does what the manual says to do after a command that was cut short. Returns whether a
        rollout had paused.
        """
        rollouts = wait_until(lambda: audit.check_rollouts(self.lab), "an ending", SETTLE_SECONDS)
        paused = [one for one in rollouts if one["latest"] and one["state"] == "paused"]
        for rollout in paused:
            assert "uc rollout resume" in str(rollout["outcome"]["next"])
            resumed = self.lab.uc("rollout", "resume", PROJECT, "-y", check=False)
            assert resumed.returncode in (0, 3), resumed.stderr
        if change.drained:
            if code != 0:
                wait_until(lambda: self.lab.uc(*change.arguments, "-y"), "the drain to finish")
            wait_until(lambda: self.lab.uc("machine", "uncordon", change.drained), "the uncordon")
            volumes = {one["name"] for one in self.lab.uc_json("volume", "ls")} - {audit.VOLUME}
            assert all(one.startswith((f"{audit.VOLUME}.moved-", "uc-staging-")) for one in volumes)
            if volumes:
                wait_until(lambda: self.lab.uc("volume", "rm", "-y", *volumes), "old copies to go")
        return bool(paused)

    def audit(self, possible):
        def settled():
            self.lab.uc("status")
            snapshot = audit.ClusterSnapshot(self.lab)
            snapshot.check_daemons()
            shop = snapshot.find_running_state(possible)
            snapshot.check_records()
            snapshot.check_routes()
            audit.check_events(self.lab, list(self.events), snapshot)
            return shop, snapshot.check_volume()

        self.shop, database = wait_until(settled, "the cluster to settle", SETTLE_SECONDS)
        row = self.rng.randbytes(4096).hex()
        script = "touch /data/rows; sha256sum /data/rows; echo -n $0 >>/data/rows"
        found = in_replica(self.lab, database, "sh", "-ec", script, row).stdout
        assert found.split()[0] == self.data.hexdigest(), "the volume's data is not whole"
        self.data.update(row.encode())
