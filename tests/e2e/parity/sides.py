"""The two sides of a comparison, which take the same commands: Docker Compose and uc."""

import contextlib
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from conda import install_from_conda
from lab import Lab, wait_until

from parity.debian_images import archive_of, publish

PROJECTS = Path(__file__).parent / "projects"
COMPOSE = Path("/var/cache/uc-lab/docker-compose")
# A lab that shares its cores may take this long to set a database up.
TIMEOUT = 240


class Side:
    """One project in a folder of its own, because Compose lets containers write there."""

    name: str
    # The hosts that run the containers. Probes of published ports go to the first.
    hosts: list[str]

    def __init__(self, lab, project):
        self.lab = lab
        self.project = project
        self.folder = lab.folder / self.name / project
        shutil.copytree(PROJECTS / project, self.folder, ignore=shutil.ignore_patterns("update"))

    def update(self):
        """Lays the project's folder `update` over its files, and deploys them."""
        shutil.copytree(PROJECTS / self.project / "update", self.folder, dirs_exist_ok=True)
        self.up()

    def reboot(self):
        for action in ("kill", "start"):
            for host in self.hosts:
                self.lab.control(action, host)

    def down_and_up(self):
        self.down()
        assert self.containers() == []
        self.up()

    def set_search_domain(self, domain):
        for host in self.hosts:
            self.lab.shell(host, f"echo search {domain} >>/etc/resolv.conf")

    def get(self, port, path="/", hostname=None):
        """Asks for a page on a published port, from a host that runs none of the containers."""
        response = self.lab.get(self.hosts[0], hostname, path, port=port, source=self.visitor)
        assert response.status == 200, response
        return response.body

    def shell(self, service, script):
        """Runs a script in the first container of a service, and returns its output, stripped."""
        return self.command("exec", "-T", service, "sh", "-ec", script).stdout.strip()

    def containers(self, service=None):
        """Returns what `docker inspect` says of the running containers."""
        labels = [f"project={self.project}", *([f"service={service}"] if service else [])]
        filters = [f"--filter=label={self.label_prefix}.{label}" for label in labels]
        found = []
        for host in self.hosts:
            if ids := self.lab.docker(host, "ps", "--quiet", *filters).split():
                found += json.loads(self.lab.docker(host, "inspect", *ids))
        return found

    def command(self, *words, **options):
        command = (self.program, *words)
        return self.lab.run("client", *command, cwd=self.folder, timeout=TIMEOUT, **options)


class Compose(Side):
    name = "compose"
    hosts = ["client"]
    visitor = "m2"
    label_prefix = "com.docker.compose"
    program = COMPOSE / "bin/docker-compose"

    def up(self):
        self.command("--progress=quiet", "up", "--detach", "--build")

    def down(self):
        self.command("down")


class Uc(Side):
    name = "uc"
    hosts = ["m1", "m2"]
    visitor = "client"
    label_prefix = "uc"
    program = "uc"

    def up(self):
        self.command("deploy", "--yes")

    def down(self):
        self.command("down", "--yes")

    def reboot(self):
        super().reboot()
        wait_until(lambda: self.command("status"), "the cluster to be well", TIMEOUT)


class Pair:
    """Both sides of one project. They work at the same time."""

    def __init__(self, lab, project):
        self.sides = [Compose(lab, project), Uc(lab, project)]

    def each(self, action):
        """Returns the result of `action(side)` for Compose, and that for uc."""
        with ThreadPoolExecutor() as pool:
            results = {side.name: pool.submit(action, side) for side in self.sides}
        errors = {name: result.exception() for name, result in results.items()}
        if failures := [f"under {name}: {error!s}" for name, error in errors.items() if error]:
            raise AssertionError("\n".join(failures))
        return [result.result() for result in results.values()]

    def stages(self):
        """Takes the project through its life, and yields the name of each stage once it is done."""
        self.each(lambda side: side.up())
        yield "deploy"
        self.each(lambda side: side.update())
        yield "update"
        self.each(lambda side: side.reboot())
        yield "reboot"
        self.each(lambda side: side.down_and_up())
        yield "return"

    def expect(self, probe, expected):
        """Waits until `probe(side)` gives `expected` on both sides."""

        def agrees(side):
            assert probe(side) == expected
            return True

        self.each(lambda side: wait_until(lambda: agrees(side), f"{side.name} to agree", 120))

    def logs(self):
        def tail(side):
            result = side.command("logs", "--tail", "15", check=False)
            return f"--- the containers of {side.name}\n{result.stdout}{result.stderr}"

        return "\n".join(self.each(tail))


@contextlib.contextmanager
def started(project, images=()):
    """Yields the Pair of a project, in a new lab whose registry has the images."""
    install_from_conda(COMPOSE, "docker-compose=5.5.1")
    # The lab's hosts may not see files that are written after they have started.
    archives = {name: archive_of(name) for name in images}
    with Lab.started("--machines", "2") as lab:
        for name, archive in archives.items():
            publish(lab, name, archive)
        pair = Pair(lab, project)
        try:
            yield pair
        except Exception as error:
            error.add_note(pair.logs())
            raise
