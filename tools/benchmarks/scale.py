"""Measures a growing cluster: real daemons, gRPC and etcd, with a simulated engine and mesh."""

import hashlib
import json
import shutil
import time
from collections.abc import Iterable, Iterator

from benchmarks import engine, processes
from benchmarks.figures import Figure, Result, Series, ratio
from benchmarks.lab import Lab, Settings, print_progress, wait_until

# Ten times the replicas may cost twelve times as much.
SLACK = 1.2
# What one service costs may grow this much, however many machines there are.
FLAT = 1.5
FEW_MACHINES = 20
# The number of replicas of each project, which has one service.
REPLICAS = 20
FEW_REPLICAS, MANY_REPLICAS = 1000, 10_000
# The fewest machines that hold MANY_REPLICAS.
ENOUGH_MACHINES = 40
# A cluster that has outgrown the host's cores never finishes a deploy.
DEPLOY_TIMEOUT_SECONDS = 300
OUTAGE_SECONDS = 60
METRICS = "http://10.210.0.1:7752/metrics"
# This must equal kImageListTime in tools/uc-lab/simulated/engine.h.
LIST_SECONDS = 1
PLAN, DEPLOY, LOGS = "plan one service", "deploy one service", "logs of one service"
BROADCAST = "plan with the resolver's broadcast"
FOLDER = "/var/lib/uc/simulated"

# This script makes the network namespace of one simulated machine, with the subnet that the cluster
# will give it. The lab's one machine routes between these namespaces.
NETWORK_SETUP = """
ip netns add s{n}
ip link add s{n} up type veth peer name uc-mesh netns s{n}
ip address add 10.211.0.1/32 dev s{n}
ip route add 10.210.{n}.0/24 dev s{n}
ip -n s{n} -batch - <<END
link set lo up
link set uc-mesh up
address add 10.210.{n}.1/32 dev uc-mesh
route add local 10.210.{n}.0/24 dev lo src 10.210.{n}.1
route add default via 10.211.0.1 dev uc-mesh onlink
END
"""


def target(number: int) -> str:
    return f"unix://{FOLDER}/{number}/run/uc.sock"


class Cluster:
    """A cluster of simulated machines that all run on the lab's one machine."""

    def __init__(self, lab: Lab, settings: Settings) -> None:
        self.lab = lab
        self.host = lab.machines[0]
        self.program = shutil.copy(settings.programs / "uc-lab-machine", lab.folder)
        self.daemons: list[int] = []
        self.versions: list[int] = []
        self.host.run("iptables", "-P", "FORWARD", "ACCEPT")

    def add_machine(self) -> None:
        number = len(self.daemons)
        self.host.run("sh", "-ec", NETWORK_SETUP.format(n=number))
        command = ("nsenter", f"--net=/run/netns/s{number}", self.program, f"{FOLDER}/{number}")
        self.daemons.append(self.host.spawn(*command, log=f"s{number}"))
        socket = target(number).removeprefix("unix://")
        wait_until(lambda: self.host.output("sh", "-c", 'ls "$0" || true', socket), socket, 0.02)
        self.host.run(
            # The daemon's log goes with the lab, so a failure shows its end.
            *("sh", "-c", '"$@" || { tail "$0" >&2; exit 1; }', f"/var/log/s{number}.log"),
            *("uc", "machine", "add" if number else "init", target(number), "-n", f"s{number}"),
            *("--no-install", "--no-ingress", "--wg-endpoint", f"192.0.2.{number + 1}", "-y"),
        )
        if number == 0:
            self.host.run("uc", "dns", "set", "lab.test", "-y")

    def grow(self, machines: int, replicas: int) -> None:
        while len(self.daemons) < machines:
            self.add_machine()
        while len(self.versions) < replicas // REPLICAS:
            self.versions.append(1)
            deploy = self.uc("deploy", "-y", "-f", self.file(len(self.versions) - 1))
            self.host.run("timeout", str(DEPLOY_TIMEOUT_SECONDS), *deploy)
        print_progress(self.size())

    def size(self) -> str:
        return f"{REPLICAS * len(self.versions):,} on {len(self.daemons)}"

    def uc(self, *arguments: str) -> list[str]:
        return ["uc", "--connect", target(0), *arguments]

    def file(self, project: int, pinned: bool = True) -> str:
        image = f"shop/app:{self.versions[project]}"
        pin = "@sha256:" + hashlib.sha256(image.encode()).hexdigest()
        service = {
            "image": image + (pin if pinned else ""),
            "x-ports": [f"{engine.PORT}/http"],
            "deploy": {"replicas": REPLICAS, "update_config": {"monitor": "100ms"}},
        }
        return self.lab.write("scale.yaml", {"name": f"p{project}", "services": {"web": service}})

    def commands(self) -> Iterator[tuple[str, list[str]]]:
        self.versions[0] += 1
        yield BROADCAST, self.uc("deploy", "--dry-run", "-f", self.file(0, pinned=False))
        yield PLAN, self.uc("deploy", "--dry-run", "-f", self.file(0))
        yield DEPLOY, self.uc("deploy", "-y", "-f", self.file(0))
        yield LOGS, self.uc("logs", "web.p0")
        yield "ps of all projects", self.uc("ps")

    def running(self) -> list[str]:
        """Returns the machine of each replica that runs."""
        replicas = json.loads(self.host.output(*self.uc("ps", "--format", "json")))
        return [one["machine"] for one in replicas if one["state"] == "running"]

    def check(self) -> None:
        running = self.running()
        if (len(running), len(set(running))) != (REPLICAS * len(self.versions), self.occupied()):
            raise RuntimeError(f"{len(running)} replicas run, on {len(set(running))} machines")
        if (lines := self.host.output(*self.uc("logs", "web.p0")).count("I am")) != REPLICAS:
            raise RuntimeError(f"the logs have {lines} lines")

    def occupied(self) -> int:
        return min(len(self.daemons), REPLICAS * len(self.versions))

    def etcd(self, machine: int) -> int:
        return int(self.host.output("pgrep", "-of", f"^[^ ]*etcd .*{FOLDER}/{machine}/"))

    def all_hold_leases(self) -> bool:
        fetch = ("nsenter", "--net=/run/netns/s0", "curl", "-sm5", METRICS)
        lines = self.host.output("sh", "-c", '"$@" || true', "-", *fetch).splitlines()
        up = [line for line in lines if line.startswith("uc_machine_up{") and line.endswith(" 1")]
        return len(up) == len(self.daemons)

    def seconds_to_recover(self, pids: list[int]) -> float:
        """Freezes the processes, and returns how long after their thaw the cluster is whole: it has
        committed a deploy, every machine holds its lease, and every replica is seen to run.
        """
        self.host.run("kill", "-STOP", *map(str, pids))
        time.sleep(OUTAGE_SECONDS)
        start = self.host.run("kill", "-CONT", *map(str, pids))["start"]
        self.versions[0] += 1
        deploy = ("sh", "-c", '"$@" >&2 && echo done; true', "-")
        command = self.uc("deploy", "-y", "-f", self.file(0))
        wait_until(self.all_hold_leases, "the leases", 1)
        wait_until(lambda: self.host.output(*deploy, *command), "a deploy", 1)
        wait_until(self.all_hold_leases, "the leases", 1)
        wait_until(lambda: len(self.running()) == REPLICAS * len(self.versions), "the replicas", 1)
        return time.time() - start

    def measure(self, repeats: int) -> dict[str, Series]:
        self.check()
        series: dict[str, Series] = {}

        def record(name: str, unit: str, sample: float) -> None:
            series.setdefault(name, Series(f"{name}, {self.size()}", unit)).samples.append(sample)

        for _ in range(repeats):
            for name, command in self.commands():
                time.sleep(1)
                record(name, "s", self.host.seconds(*command))
        run = self.host.run("sh", "-c", '"$@" 2>&1', "-", *self.uc("images"))
        if "Warning" in run["output"]:
            raise RuntimeError(f"not every machine answered:\n{run['output']}")
        record(f"a query that takes each machine {LIST_SECONDS} s", "s", run["end"] - run["start"])
        etcd = self.etcd(0)
        roles = {"the asked ucd": self.daemons[0], "another ucd": self.daemons[-1], "etcd": etcd}
        for role, pid in roles.items():
            record(
                f"memory of {role}",
                "MB",
                self.host.call(processes.cost, pid).result()["resident_mb"],
            )
        self.check()
        return series


def compare(work: str, small: dict[str, Series], large: dict[str, Series], most: float) -> Result:
    return Result(
        f"{work}; simulated engine and mesh, no ingress",
        [one for name in large for one in (small[name], large[name])],
        [ratio(name, large[name], small[name], "at most", most) for name in (PLAN, DEPLOY, LOGS)],
    )


def overload(cluster: Cluster) -> Result:
    # The first three machines vote. A voter's daemon would restart an etcd that is frozen alone.
    faults = {
        "all daemons frozen": cluster.daemons,
        "quorum lost": [*cluster.daemons[1:3], cluster.etcd(1), cluster.etcd(2)],
    }
    series = [Series(name, samples=[cluster.seconds_to_recover(faults[name])]) for name in faults]
    return Result(
        f"from the end of a fault of {OUTAGE_SECONDS} s until whole, {cluster.size()}",
        series,
        [Figure(one.name, one.median, "under", 60) for one in series],
    )


def more_machines(lab: Lab, settings: Settings, sizes: Iterable[int]) -> Iterator[Result]:
    cluster = Cluster(lab, settings)
    cluster.grow(FEW_MACHINES, FEW_MACHINES)
    small = cluster.measure(settings.repeats)
    for size in sorted(sizes):
        while (count := len(cluster.daemons)) < size:
            cluster.grow(min(count + FEW_MACHINES, size), min(count + FEW_MACHINES, size))
        work = f"from {FEW_MACHINES} to {size} machines, with a project on every {REPLICAS}"
        yield compare(work, small, cluster.measure(settings.repeats), FLAT)
    yield overload(cluster)


def more_replicas(lab: Lab, settings: Settings) -> Result:
    cluster = Cluster(lab, settings)
    cluster.grow(ENOUGH_MACHINES, FEW_REPLICAS)
    small = cluster.measure(settings.repeats)
    cluster.grow(ENOUGH_MACHINES, MANY_REPLICAS)
    work = f"from {FEW_REPLICAS:,} to {MANY_REPLICAS:,} replicas on {ENOUGH_MACHINES} machines"
    most = SLACK * MANY_REPLICAS / FEW_REPLICAS
    return compare(work, small, cluster.measure(settings.repeats), most)
