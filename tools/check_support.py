"""What the checks outside CI share: commands that must succeed, and a lab."""

import contextlib
import json
import os
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path


class Failure(Exception):
    """A step did not go as the docs say."""


def run(*command: str | Path, cwd: Path | None = None, code: int = 0) -> str:
    """Runs the command, and returns its stdout and stderr together."""
    result = subprocess.run(
        command,
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    if result.returncode != code:
        what = f"{command[0]} ... {command[-1]}"
        raise Failure(f"{what}\nexited {result.returncode}, not {code}:\n{result.stdout[-6000:]}")
    return result.stdout


def expect(text: str, wanted: str) -> None:
    if wanted not in text:
        raise Failure(f"expected {wanted!r} in:\n{text}")


def step(title: str) -> None:
    print(f"== {title}", flush=True)


@dataclass
class Lab:
    """A lab of two machines with only Docker and sshd. Its hosts see the folder `work`."""

    command: list[str]
    work: Path
    registry: str
    addresses: list[str]

    def shell(self, host: str, script: str) -> str:
        return run(*self.command, "run", host, "--", "sh", "-ec", script, cwd=self.work)

    def expect_version(self, version: str) -> None:
        page = self.shell("client", "curl -fsS --noproxy '*' -H 'Host: web.lab.test' http://m1/")
        expect(json.loads(page)["version"], version)
        print(f"   the ingress serves {version}", flush=True)


@contextlib.contextmanager
def started_lab(build: Path, work: Path) -> Iterator[Lab]:
    command = ["env", f"UC_LAB=check-{os.getpid()}", str(build / "bin/uc-lab")]
    try:
        run(*command, "up", "--bare", "--machines", "2")
        status = json.loads(run(*command, "status", "--format", "json"))
        addresses = [machine["address"] for machine in status["machines"]]
        yield Lab(command, work, status["registry"], addresses)
    finally:
        subprocess.run([*command, "down"], stdout=subprocess.DEVNULL)


def debian_mirror() -> str:
    """Returns the Debian mirror that this system's apt uses."""
    wanted = ["Origin: Debian", "Codename: bookworm", "Identifier: Packages"]
    mirrors = run("apt-get", "indextargets", "--format", "$(REPO_URI)", *wanted).split()
    if not mirrors:
        raise Failure("apt knows no mirror of Debian 12; run apt-get update, or pass --mirror")
    return mirrors[0]
