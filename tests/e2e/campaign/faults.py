"""The faults to inject. Each lasts for a `with` block, and is repaired at the block's end."""

import contextlib
import functools
from collections.abc import Callable
from dataclasses import dataclass

from lab import wait_until

PROGRAMS = {
    "ucd": "^[^ ]*ucd serve$",
    "etcd": "^[^ ]*etcd ",
    "haproxy": "^[^ ]*haproxy ",
    "dns": "^/proc/self/exe dns ",
    "dockerd": "^[^ ]*dockerd",
}


def freeze(lab, machine, program):
    """Stops the program's processes on the machine, and returns their pids."""
    pids = lab.run(machine, "pgrep", "-f", PROGRAMS[program]).stdout.split()
    lab.run(machine, "kill", "-STOP", *pids)
    return pids


@contextlib.contextmanager
def killed(lab, machine, program=None):
    lab.control("kill", machine, *(("--only", program) if program else ()))
    yield
    lab.control("start", machine)


@contextlib.contextmanager
def frozen(lab, machine, program):
    pids = freeze(lab, machine, program)
    yield
    lab.run(machine, "kill", "-CONT", *pids, check=False)


@contextlib.contextmanager
def hung(lab, machine, program):
    """Freezes the program for good, so that uc has to replace it."""
    pids = ",".join(freeze(lab, machine, program))
    yield
    states = functools.partial(lab.run, machine, "ps", "-o", "state=", "-p", pids, check=False)
    wait_until(lambda: "T" not in states().stdout, f"the hung {program} to be replaced")


@contextlib.contextmanager
def partitioned(lab, machine):
    lab.control("partition", machine)
    yield
    lab.control("heal")


@contextlib.contextmanager
def lossy(lab, machine):
    """Drops a fifth of the packets that reach the machine."""
    rules = """table inet loss { chain in { type filter hook prerouting priority -400
                                            iifname eth0 numgen random mod 5 0 drop; }; }"""
    lab.run(machine, "nft", "-f", "-", input=rules + "\n")
    yield
    lab.run(machine, "nft", "delete table inet loss")


@contextlib.contextmanager
def no_registry(lab, _machine):
    lab.control("registry", "stop")
    yield
    lab.control("registry", "start")


@contextlib.contextmanager
def full_disk(lab, machine):
    """Fills the machine's data disk to the last block, including the blocks reserved for root."""
    filler = "/var/lib/docker/filler"
    script = f"fallocate -l 1G {filler} || true; sync; cat /dev/zero >{filler}2 || true"
    lab.shell(machine, script)
    try:
        yield
    finally:
        lab.run(machine, "rm", "-f", filler, filler + "2")


@dataclass(frozen=True)
class Fault:
    name: str
    inject: Callable
    # Whether the machine's replicas go on answering, so that no request through another machine,
    # and no call from a container there, may fail.
    harmless: bool = True
    # Whether the fault needs a machine that runs etcd, which only voters do.
    needs_voter: bool = False


def _each_program(verb, inject, programs=tuple(PROGRAMS)):
    for program in programs:
        stops_containers = (verb, program) == ("kill", "dockerd")
        on_it = functools.partial(inject, program=program)
        yield Fault(f"{verb} {program}", on_it, not stops_containers, program == "etcd")


FAULTS = [
    Fault("kill the machine", killed, harmless=False),
    *_each_program("kill", killed),
    *_each_program("freeze", frozen),
    *_each_program("hang", hung, ("ucd", "etcd", "haproxy", "dns")),
    Fault("partition", partitioned, harmless=False),
    Fault("drop packets", lossy, harmless=False),
    Fault("stop the registry", no_registry),
    Fault("fill the disk", full_disk),
]
