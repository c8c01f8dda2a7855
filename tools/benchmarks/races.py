"""Runs a command of uc in turn with the commands that a user would type without uc."""

from collections.abc import Callable
from dataclasses import dataclass

from benchmarks import processes
from benchmarks.figures import Result, Series, ratio
from benchmarks.lab import Lab


@dataclass(frozen=True)
class Runner:
    """One side of a race. Its scripts run on the client, and only `script` is timed."""

    name: str
    script: str
    before: str = "true"
    # This script must fail unless the work was done.
    check: str = "true"


def shell(lab: Lab, script: str) -> processes.Run:
    return lab.client.run("bash", "-euo", "pipefail", "-c", script)


def lab_cpu_seconds(lab: Lab) -> float:
    hosts = [lab.client, *lab.machines]
    return sum(host.call(processes.host_cpu_seconds).result() for host in hosts)


def race(
    lab: Lab,
    work: str,
    runners: tuple[Runner, Runner],
    repeats: int,
    target: float,
    after_ours: Callable[[], None] = lambda: None,
) -> Result:
    """Times uc, which is the first runner, and its peer. `target` bounds the ratio of the two."""
    times = [Series(runner.name) for runner in runners]
    costs = [Series(f"{runner.name}, CPU time") for runner in runners]
    for _ in range(repeats):
        for runner, time, cost in zip(runners, times, costs, strict=True):
            shell(lab, f"{runner.before}; sync")
            cpu_before = lab_cpu_seconds(lab)
            run = shell(lab, runner.script)
            cost.samples.append(lab_cpu_seconds(lab) - cpu_before)
            time.samples.append(run["end"] - run["start"])
            shell(lab, runner.check)
            if runner is runners[0]:
                after_ours()
    figures = [
        ratio("uc / its peer", times[0], times[1], "at most", target),
        ratio("uc / its peer, in CPU time", costs[0], costs[1], "at most", target),
    ]
    return Result(work, times + costs, figures)
