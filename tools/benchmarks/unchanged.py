"""Times a deploy that has nothing to change."""

from collections.abc import Iterator

from benchmarks import relay
from benchmarks.deploys import clear
from benchmarks.figures import Figure, Result, Series, ratio
from benchmarks.lab import Lab
from benchmarks.ours import LOCAL, Uc
from benchmarks.swarm import Swarm
from benchmarks.workload import Workload

ROUND_TRIP = 0.1


def against_swarm(lab: Lab, uc: Uc, swarm: Swarm, repeats: int) -> Result:
    workload = Workload(10, 1)
    ours, theirs = Series("uc deploy"), Series("docker stack deploy")
    uc.deploy(workload, "v1")
    swarm.deploy(workload, "v1")
    host = lab.machines[0]
    for _ in range(repeats):
        ours.samples.append(host.seconds(*LOCAL, "deploy", "-f", uc.file(workload, "v1")))
        theirs.samples.append(host.seconds(*swarm.command(workload, "v1")))
    uc.remove(workload)
    clear(lab, swarm, workload)
    figure = ratio("Swarm / uc", theirs, ours, "over", 1)
    return Result("unchanged deploy of 10 services", [ours, theirs], [figure])


def round_trips(lab: Lab, uc: Uc, repeats: int) -> Iterator[Result]:
    host = lab.machines[0]
    links = {"no delay": 0, "a 100 ms link": ROUND_TRIP}
    for delay in links.values():
        host.call(relay.relay, f"/run/link-{delay}.sock", "/run/uc/uc.sock", delay).result()
    for services in (1, 500):
        # What the client sends does not depend on the number of replicas.
        workload = Workload(services, 0)
        uc.deploy(workload, "v1")
        # Without -y, the deploy fails if there is anything to change.
        command = ("uc", "deploy", "-f", uc.file(workload, "v1"), "--connect")
        near, far = series = [Series(name) for name in links]
        for _ in range(repeats):
            for one, delay in zip(series, links.values(), strict=True):
                one.samples.append(host.seconds(*command, f"unix:///run/link-{delay}.sock"))
        uc.remove(workload)
        trips = Figure("round trips", (far.median - near.median) / ROUND_TRIP, "at most", 4)
        yield Result(
            f"unchanged deploy of {services} service{'s'[: services - 1]}", series, [trips]
        )
