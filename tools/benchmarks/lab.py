"""Starts a lab for the benchmarks, with an agent on each host."""

import contextlib
import itertools
import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from benchmarks import processes

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")

CONDA_FOLDER = Path("/var/cache/uc-lab")


@dataclass(frozen=True)
class Settings:
    programs: Path
    repeats: int


def print_progress(text: str) -> None:
    print(f"{time.strftime('%T')} {text}", file=sys.stderr, flush=True)


def wait_until(condition: Callable[[], object], what: str, pause: float = 0.2) -> None:
    deadline = time.monotonic() + 600
    while not condition():
        if time.monotonic() > deadline:
            raise RuntimeError(f"waited ten minutes for {what}")
        time.sleep(pause)


def from_conda(program: str, version: str) -> str:
    """Installs a program that Debian lacks, and returns its path. Call this before the lab starts,
    because a lab sees only the files that were there by then.
    """
    folder = CONDA_FOLDER / f"{program}-{version}"
    if not (folder / "bin" / program).exists():
        if not shutil.which("micromamba"):
            raise RuntimeError(f"{program} comes from conda-forge, which needs micromamba")
        install = ["micromamba", "create", "-qy", "-p", str(folder), "-c", "conda-forge"]
        processes.run([*install, f"{program}={version}"])
    return str(folder / "bin" / program)


class Host:
    """One host of the lab, reached through its agent. Calls may come from any thread."""

    def __init__(self, name: str, address: str, agent: "subprocess.Popen[str]") -> None:
        self.name = name
        self.address = address
        self._agent = agent
        self._writing = threading.Lock()
        self._numbers = itertools.count()
        self._pending: dict[int, Future[Any]] = {}
        threading.Thread(target=self._listen, daemon=True).start()

    def call(
        self,
        function: Callable[Arguments, Returned],
        *arguments: Arguments.args,
        **_: Arguments.kwargs,
    ) -> Future[Returned]:
        """Makes the host call a function of engine, processes or relay. Keyword arguments are not
        passed on.
        """
        assert self._agent.stdin
        number = next(self._numbers)
        future = self._pending[number] = Future()
        name = f"{function.__module__.split('.')[-1]}.{function.__name__}"
        with self._writing:
            print(json.dumps([number, name, arguments]), file=self._agent.stdin, flush=True)
        return future

    def run(self, *command: str, code: int = 0) -> processes.Run:
        return self.call(processes.run, list(command), code).result()

    def seconds(self, *command: str) -> float:
        run = self.run(*command)
        return run["end"] - run["start"]

    def output(self, *command: str) -> str:
        return self.run(*command)["output"].strip()

    def spawn(self, *command: str, log: str) -> int:
        return self.call(processes.spawn, list(command), f"/var/log/{log}.log").result()

    def _listen(self) -> None:
        assert self._agent.stdout
        for number, value, error in map(json.loads, self._agent.stdout):
            if error is None:
                self._pending.pop(number).set_result(value)
            else:
                self._pending.pop(number).set_exception(RuntimeError(f"{self.name}: {error}"))
        for future in self._pending.values():
            future.set_exception(RuntimeError(f"the agent on {self.name} has ended"))


@dataclass
class Lab:
    name: str
    # Every host sees this folder, and runs its commands in it.
    folder: Path
    registry: str
    client: Host
    machines: list[Host]

    def image(self, version: str) -> str:
        return f"{self.registry}/echo:{version}"

    def write(self, name: str, content: object) -> str:
        """Writes a file of JSON, which is YAML too, and returns its path."""
        (self.folder / name).write_text(json.dumps(content, indent=1))
        return str(self.folder / name)


@contextlib.contextmanager
def started(settings: Settings, *flags: str) -> Iterator[Lab]:
    name = f"bench-{os.getpid()}"
    control = ["env", f"UC_LAB={name}", str(settings.programs / "uc-lab")]
    with tempfile.TemporaryDirectory(prefix="uc-bench-") as folder, contextlib.ExitStack() as stack:
        shutil.copytree(Path(__file__).parent, Path(folder, "benchmarks"))

        def enter(host: str, address: str) -> Host:
            agent = subprocess.Popen(
                [*control, "run", host, "--", "/usr/bin/python3", "-m", "benchmarks.agent"],
                cwd=folder,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
            )
            stack.callback(agent.kill)
            return Host(host, address, agent)

        print_progress(f"starting the lab {name}")
        stack.callback(processes.run, [*control, "down"])
        processes.run([*control, "up", *flags])
        status = json.loads(processes.run([*control, "status", "--format", "json"])["output"])
        machines = [enter(one["name"], one["address"]) for one in status["machines"]]
        yield Lab(name, Path(folder), status["registry"], enter("client", ""), machines)
