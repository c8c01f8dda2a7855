"""Drives a lab through uc-lab's command line, as a user would. See docs/development/lab.md."""

import contextlib
import json
import os
import re
import secrets
import shlex
import shutil
import subprocess
import tempfile
import textwrap
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
UC_LAB = Path(os.environ.get("UC_BIN", ROOT / "build/bin")).resolve() / "uc-lab"
SANITIZED = "UC_SANITIZED" in os.environ


def slow(*values):
    """Marks one case of a parametrized test as slow, so that it runs only with --all."""
    return pytest.param(*values, marks=pytest.mark.slow)


def give_up(reason):
    """Skips a test that cannot run here, or fails it in CI."""
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def wait_until(condition, what, timeout=60):
    """Returns the first true value of `condition()`. A failed assertion in it means "not yet"."""
    start = time.monotonic()
    while True:
        try:
            if last := condition():
                return last
        except AssertionError as error:
            last = error
        waited = time.monotonic() - start
        assert waited < timeout, f"waited {timeout}s for {what}; last saw: {last}"
        # Poll less and less often, because each try starts programs and the labs share the cores.
        time.sleep(min(max(0.2, waited / 8), 1))


def check_sanitizers(output):
    """Raises an error if `output` holds a sanitizer's report. The error is not an assertion,
    because `wait_until` would take that for "not yet".
    """
    if found := re.search(r"(ERROR|WARNING): \w+Sanitizer|:\d+: runtime error: ", output):
        raise RuntimeError(output[max(found.start() - 200, 0) :][:100_000])


@dataclass
class Response:
    # The status is 0 if no answer came, and the body then says why.
    status: int
    body: str

    def json(self):
        assert self.status == 200, self
        return json.loads(self.body)


class Lab:
    """One lab, with a unique name. Its commands return a subprocess.CompletedProcess with text
    streams, and fail the test on a non-zero exit unless they are given `check=False`.
    """

    running = []

    def __init__(self, program=UC_LAB):
        self.program = program  # The lab runs the `uc` and `ucd` that lie beside it.
        self.name = f"test-{os.getpid()}-{secrets.token_hex(3)}"
        self.folder = None  # Where commands run by default.
        self.registry = None
        self.addresses = {}

    def up(self, *flags):
        self.folder = Path(tempfile.mkdtemp(prefix="uc-e2e-"))
        Lab.running.append(self)
        self.control("up", "--keep-on-failure", *flags, timeout=600)
        status = self.status()
        self.registry = status["registry"]
        self.addresses = {machine["name"]: machine["address"] for machine in status["machines"]}
        # Turn repair off, or what a test sees after killing a machine would depend on its timing.
        if "--bare" not in flags:
            self.uc("cluster", "set", "--repair", "off")

    def down(self):
        Lab.running.remove(self)
        try:
            if SANITIZED:
                check_sanitizers(self.logs(lines=1_000_000))
        finally:
            self.control("down")
            shutil.rmtree(self.folder)

    @classmethod
    @contextlib.contextmanager
    def started(cls, *flags, program=UC_LAB):
        """Starts a lab for a block: `with Lab.started("--bare") as lab:`. An exception that leaves
        the block gets the machines' logs as a note.
        """
        lab = cls(program)
        try:
            lab.up(*flags)
            yield lab
        except Exception as error:
            error.add_note(lab.logs())
            raise
        finally:
            lab.down()

    @property
    def machines(self):
        return list(self.addresses)

    def image(self, name):
        return f"{self.registry}/{name}"

    def status(self):
        return json.loads(self.control("status", "--format", "json").stdout)

    def control(self, *arguments, check=True, cwd=None, env=None, input="", timeout=180):
        """Runs uc-lab itself: `lab.control("kill", "m2")`."""
        words = [str(word) for word in arguments]
        result = subprocess.run(
            [self.program, *words],
            cwd=cwd or self.folder,
            env=self._environment(env),
            input=input,
            timeout=timeout,
            capture_output=True,
            text=True,
            errors="replace",
        )
        check_sanitizers(result.stderr)
        assert not check or result.returncode == 0, (
            f"uc-lab {shlex.join(words)} exited {result.returncode}\n{result.stdout}{result.stderr}"
        )
        return result

    def run(self, host, *command, **options):
        return self.control("run", host, "--", *command, **options)

    def shell(self, host, script, **options):
        return self.run(host, "sh", "-ec", script, **options)

    @contextlib.contextmanager
    def background(self, host, *command, cwd=None, env=None):
        """Yields the running command as a Popen with piped streams, and kills it afterwards."""
        with subprocess.Popen(
            [self.program, "run", host, "--", *map(str, command)],
            cwd=cwd or self.folder,
            env=self._environment(env),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        ) as process:
            try:
                yield process
            finally:
                process.kill()
                if SANITIZED:
                    check_sanitizers(process.stderr.read())

    def uc(self, *arguments, on="client", **options):
        return self.run(on, "uc", *arguments, **options)

    def uc_json(self, *arguments, **options):
        return json.loads(self.uc(*arguments, "--format", "json", **options).stdout)

    def docker(self, host, *arguments, **options):
        """Runs docker on the host, and returns its output, stripped."""
        return self.run(host, "docker", *arguments, **options).stdout.strip()

    def get(self, machine, hostname=None, path="/", *, port=80, source="client", timeout=10):
        """Asks a machine's ingress, or another of its ports, for a page."""
        result = self.run(
            source,
            *("curl", "--silent", "--show-error", "--noproxy", "*", "--max-time", timeout),
            *("--write-out", "%{http_code}"),
            *(("--header", f"Host: {hostname}") if hostname else ()),
            f"http://{self.addresses.get(machine, machine)}:{port}{path}",
            check=False,
        )
        if result.returncode != 0:
            return Response(0, result.stderr)
        return Response(int(result.stdout[-3:]), result.stdout[:-3])

    def project(self, name, compose, files=None):
        """Writes a project's folder, or changes it, and returns it for `cwd=`. Texts are dedented.
        Every command has REGISTRY set, so `image: ${REGISTRY}/echo:v1` works."""
        folder = self.folder / name
        for relative, text in {"compose.yaml": compose, **(files or {})}.items():
            (folder / relative).parent.mkdir(parents=True, exist_ok=True)
            (folder / relative).write_text(textwrap.dedent(text))
        return folder

    def logs(self, lines=40):
        """Returns the last lines of the logs of every machine that runs."""
        listing = self.control("status", "--format", "json", check=False)
        machines = json.loads(listing.stdout)["machines"] if listing.returncode == 0 else []
        script = f"tail -v -n {lines} /var/log/uc/*.log* 2>/dev/null"
        return "\n".join(
            f"--- {machine['name']} ({machine['state']})\n"
            + self.shell(machine["name"], script, check=False).stdout
            for machine in machines
        )

    def _environment(self, additions):
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("UC_", "UNCLOUD_", "COMPOSE_"))
        }
        # dockerd executes itself again for each container, and spends a third of that time
        # collecting garbage. GOGC reduces that.
        ours = {"UC_LAB": self.name, "REGISTRY": self.registry or "", "GOGC": "400"}
        ours["UC_LAB_DOCKER"] = os.environ.get("UC_LAB_DOCKER", "system")
        return inherited | ours | (additions or {})
