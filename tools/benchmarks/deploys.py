"""Times first deploys, rolling updates and undos, for each contender in turn."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence

from benchmarks import engine
from benchmarks.figures import Figure, Result, Series, ratio
from benchmarks.floor import Floor
from benchmarks.lab import Lab, print_progress, wait_until
from benchmarks.workload import Contender, Workload, running_containers

LISTEN, DONE = ": all listen", ": done"
FIRST, UPDATE, UNDO = "first deploy", "rolling update", "undo"
UNDOERS = ("uc", "Swarm")

# The times in seconds, by stage and then by the name of the series.
Samples = dict[str, dict[str, list[float]]]


def time_deploy(
    lab: Lab, contender: Contender, workload: Workload, version: str
) -> tuple[float, float]:
    """Returns the seconds until the last new replica listens, and until the tool is done."""
    start, end = contender.deploy(workload, version)
    count = workload.services * workload.replicas
    wait_until(lambda: running_containers(lab) == count, f"{count} containers")
    times = [t for host in lab.machines for t in host.call(engine.listening_times, start).result()]
    if len(times) != count:
        raise RuntimeError(f"{contender.name} left {len(times)} new replicas, not {count}")
    return max(times) - start, end - start


def time_undo(lab: Lab, contender: Contender, workload: Workload) -> float:
    """Returns the seconds from the first exit of a broken container until the deploy is undone."""
    start, end = contender.deploy(workload, "broken")
    failures = [t for host in lab.machines for t in host.call(engine.failure_times, start).result()]
    if not failures:
        raise RuntimeError(f"{contender.name} started no broken container")
    wait_until(lambda: running_containers(lab) == workload.replicas, "the old replicas")
    return end - min(failures)


def clear(lab: Lab, contender: Contender, workload: Workload) -> None:
    contender.remove(workload)
    wait_until(lambda: running_containers(lab) == 0, f"{contender.name}'s containers to go")
    time.sleep(1)


def time_contenders(lab: Lab, sequence: Sequence[Contender], workload: Workload) -> Samples:
    samples: Samples = defaultdict(lambda: defaultdict(list))
    for contender in sequence:
        print_progress(f"{contender.name}: {workload}")
        for stage, version in ((FIRST, "v1"), (UPDATE, "v2")):
            listen, done = time_deploy(lab, contender, workload, version)
            samples[stage][contender.name + LISTEN].append(listen)
            samples[stage][contender.name + DONE].append(done)
            time.sleep(0.5)
        if contender.name in UNDOERS and workload.services == 1:
            samples[UNDO][contender.name + DONE].append(time_undo(lab, contender, workload))
        clear(lab, contender, workload)
    return samples


def series_of(samples: dict[str, list[float]]) -> dict[str, Series]:
    ordered = sorted(samples, key=lambda name: name.endswith(DONE))
    return {name: Series(name, samples=samples[name]) for name in ordered}


def against(peer: str, series: dict[str, Series], times: float) -> Iterator[Figure]:
    for moment in (LISTEN, DONE):
        if peer + moment in series:
            pair = series[peer + moment], series["uc" + moment]
            yield ratio(f"{peer} / uc{moment}", *pair, "over" if times == 1 else "at least", times)


def undo_result(samples: Samples, settings: str) -> Result:
    series = series_of(samples[UNDO])
    work = f"undo of 12 replicas from the failure, {settings}"
    return Result(work, list(series.values()), list(against("Swarm", series, 3)))


def at_equal_settings(lab: Lab, tools: Sequence[Contender], repeats: int) -> Iterator[Result]:
    contenders = [*tools, Floor(lab, waits=True), Floor(lab, waits=False)]
    for what, workload in (("12 replicas", Workload(1, 12)), ("10 services", Workload(10, 1))):
        samples = time_contenders(lab, contenders * repeats, workload)
        for stage in (FIRST, UPDATE):
            series = series_of(samples[stage])
            figures = [
                ratio(f"uc / floor{at}", series["uc" + at], series["floor" + at], "at most", 1.08)
                for at in (LISTEN, DONE)
            ]
            for peer in ("Swarm", "Nomad"):
                figures += against(peer, series, 1)
            yield Result(f"{stage} of {what}, equal settings", list(series.values()), figures)
        if UNDO in samples:
            yield undo_result(samples, "equal settings")


def at_defaults(lab: Lab, tools: Sequence[Contender], repeats: int) -> Iterator[Result]:
    # Fixed waits make up most of these times, and two minutes of Nomad's, so there are fewer
    # repeats, and none for Nomad.
    again = [tool for tool in tools if tool.name != "Nomad"] * (repeats // 2)
    samples = time_contenders(lab, [*tools, *again], Workload(1, 12, equal=False))
    series = series_of(samples[UPDATE])
    work = f"{UPDATE} of 12 replicas with a health check, defaults"
    yield Result(work, list(series.values()), list(against("Swarm", series, 20)))
    yield undo_result(samples, "defaults")
