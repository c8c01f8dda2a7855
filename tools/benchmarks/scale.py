"""Measures a growing cluster: real daemons, gRPC and etcd, with a simulated engine and mesh."""

import json
import shutil
import time
from collections.abc import Iterable, Iterator

from benchmarks import engine, processes
from benchmarks.figures import Figure, Result, Series, ratio
from benchmarks.lab import Lab, Settings, print_progress, wait_until

# Ten times the size may cost twelve times as much.
SLACK = 1.2
FEW_MACHINES = 20
# The number of replicas of each service.
REPLICAS = 20
FEW_REPLICAS, MANY_REPLICAS = 1000, 10_000
# The most containers that a machine holds, and the fewest machines that hold MANY_REPLICAS.
CONTAINERS_PER_MACHINE = 253
ENOUGH_MACHINES = 40
# Every daemon follows every change, and here all daemons share the host's cores. A larger deploy
# would keep them from renewing their leases.
SERVICES_AT_ONCE = 10
# A cluster that has outgrown the host's cores never finishes a deploy.
DEPLOY_TIMEOUT_SECONDS = 300
IMAGES = 5
# This must equal kImageListTime in tools/uc-lab/simulated/engine.h.
LIST_SECONDS = 1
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
            *("uc", "machine", "add" if number else "init", target(number), "-n", f"s{number}"),
            *("--no-install", "--no-ingress", "--wg-endpoint", f"192.0.2.{number + 1}", "-y"),
        )
        if number == 0:
            self.host.run("uc", "dns", "set", "lab.test", "-y")

    def grow(self, machines: int, replicas: int) -> None:
        while len(self.daemons) < machines:
            self.add_machine()
        while missing := replicas // REPLICAS - len(self.versions):
            self.versions += [1] * min(missing, SERVICES_AT_ONCE)
            deploy = self.uc("deploy", "-y", "--skip-health", "-f", self.file())
            self.host.run("timeout", str(DEPLOY_TIMEOUT_SECONDS), *deploy)
            print_progress(self.size())

    def size(self) -> str:
        return f"{REPLICAS * len(self.versions):,} on {len(self.daemons)}"

    def uc(self, *arguments: str) -> list[str]:
        return ["uc", "--connect", target(0), *arguments]

    def file(self, step: int = 0) -> str:
        services = {
            f"web{number}": {
                "image": f"shop/app{number % IMAGES}:{version + step}",
                "x-ports": [f"{engine.PORT}/http"],
                "deploy": {"replicas": REPLICAS, "update_config": {"monitor": "100ms"}},
            }
            for number, version in enumerate(self.versions)
        }
        return self.lab.write("scale.yaml", {"name": "shop", "services": services})

    def commands(self) -> Iterator[tuple[str, list[str]]]:
        # Old containers are kept until the commit, so replacing every replica needs room for both
        # old and new.
        if 2 * REPLICAS * len(self.versions) <= CONTAINERS_PER_MACHINE * len(self.daemons):
            anew = self.uc("deploy", "--dry-run", "-f", self.file(1000))
            yield "resolve and plan all anew", anew
        yield "plan with nothing changed", self.uc("deploy", "-f", self.file())
        yield "ps", self.uc("ps")
        self.versions[0] += 1
        yield "deploy one service", self.uc("deploy", "-y", "-f", self.file(), "web0")

    def check(self) -> None:
        replicas = json.loads(self.host.output(*self.uc("ps", "--format", "json")))
        running = [one["machine"] for one in replicas if one["state"] == "running"]
        if (len(running), len(set(running))) != (REPLICAS * len(self.versions), len(self.daemons)):
            raise RuntimeError(f"{len(running)} replicas run, on {len(set(running))} machines")

    def measure(self, repeats: int) -> dict[str, Series]:
        self.check()
        series: dict[str, Series] = {}

        def record(name: str, unit: str, sample: float) -> None:
            series.setdefault(name, Series(f"{name}, {self.size()}", unit)).samples.append(sample)

        peak = self.lab.folder / "peak"
        for _ in range(repeats):
            for name, command in self.commands():
                time.sleep(1)
                record(name, "s", self.host.seconds("/usr/bin/time", "-f%M", f"-o{peak}", *command))
                record(f"uc's memory to {name}", "MB", int(peak.read_text()) / 1000)
            run = self.host.run("sh", "-c", '"$@" 2>&1', "-", *self.uc("images"))
            if "Warning" in run["output"]:
                raise RuntimeError(f"not every machine answered:\n{run['output']}")
            record("broadcast", "s", run["end"] - run["start"])
        etcd = int(self.host.output("pgrep", "-of", f"^[^ ]*etcd .*{FOLDER}/0/"))
        roles = {"the asked ucd": self.daemons[0], "another ucd": self.daemons[-1], "etcd": etcd}
        for role, pid in roles.items():
            record(
                f"memory of {role}",
                "MB",
                self.host.call(processes.cost, pid).result()["resident_mb"],
            )
        self.check()
        return series


def compare(work: str, small: dict[str, Series], large: dict[str, Series], times: float) -> Result:
    costs = [name for name in large if name != "broadcast"]
    return Result(
        f"{work}; simulated engine and mesh, no ingress",
        [one for name in costs for one in (small[name], large[name])],
        [ratio(name, large[name], small[name], "at most", SLACK * times) for name in costs],
    )


def more_machines(lab: Lab, settings: Settings, sizes: Iterable[int]) -> Iterator[Result]:
    cluster = Cluster(lab, settings)
    cluster.grow(FEW_MACHINES, FEW_MACHINES)
    small = cluster.measure(settings.repeats)
    for size in sorted(sizes):
        for step in range(len(cluster.daemons), size, FEW_MACHINES):
            cluster.grow(step + FEW_MACHINES, step + FEW_MACHINES)
        large = cluster.measure(settings.repeats)
        work = f"from {FEW_MACHINES} to {size} machines, with a replica each"
        yield compare(work, small, large, size / FEW_MACHINES)
        broadcasts = [small["broadcast"], large["broadcast"]]
        slowest = Figure("time / the slowest", broadcasts[1].median / LIST_SECONDS, "under", 2)
        yield Result(f"a broadcast that takes each of {size} machines 1 s", broadcasts, [slowest])


def more_replicas(lab: Lab, settings: Settings) -> Result:
    cluster = Cluster(lab, settings)
    cluster.grow(ENOUGH_MACHINES, FEW_REPLICAS)
    small = cluster.measure(settings.repeats)
    cluster.grow(ENOUGH_MACHINES, MANY_REPLICAS)
    work = f"from {FEW_REPLICAS:,} to {MANY_REPLICAS:,} replicas on {ENOUGH_MACHINES} machines"
    return compare(work, small, cluster.measure(settings.repeats), MANY_REPLICAS / FEW_REPLICAS)
