"""`pre_start`, and `uc job run` of a service whose profile is off."""

import json

import pytest
from cluster import containers, in_replica, replicas
from lab import Lab

pytestmark = pytest.mark.slow

BUSYBOX = "${REGISTRY}/busybox"
ECHO = "${REGISTRY}/echo:v1"


@pytest.fixture(scope="module")
def lab():
    with Lab.started("--machines", "2") as started:
        yield started


def write(lab, project, services, files=None):
    compose = {"services": services, "volumes": {"data": {}}}
    return lab.project(project, json.dumps(compose), files)


def step(script, **more):
    return {"command": ["sh", "-ec", script]} | more


def test_steps_prepare_the_services_volumes_in_order(lab):
    dockerfile = """
        ARG REGISTRY
        FROM ${REGISTRY}/echo:v1
        RUN mkdir /data /own && echo image >/own/seed
        VOLUME /own
    """
    app = {
        "build": {"context": ".", "args": ["REGISTRY"]},
        "user": "1000",
        "environment": {"A": "service", "B": "service"},
        "volumes": ["data:/data"],
        "depends_on": ["db"],
        "pre_start": [
            step(
                "chown 1000 /data /own; touch /data/used; ! command -v echo-server", image=BUSYBOX
            ),
            step(
                "wget -qO- db:8080; echo $$(id -u) $$A $$B $$(cat /own/seed) >>/own/log",
                environment={"B": "step"},
            ),
        ],
    }
    services = {"app": app, "db": {"image": ECHO}}

    def deploy(check=True):
        folder = write(lab, "shop", services, {"Dockerfile": dockerfile})
        return lab.uc("deploy", "-y", cwd=folder, check=check)

    def log():
        return lab.uc("exec", "-T", "app", "sh", "-ec", "test -w /data; cat /own/log").stdout

    deploy()
    assert log() == "1000 service step image\n"
    assert len(containers(lab, project="shop")) == 2
    assert "Nothing to do" in deploy().stdout
    app["environment"]["A"] = "changed"
    deploy()
    assert log().splitlines()[1:] == ["1000 changed step image"]

    app["pre_start"].insert(0, step("echo no luck; exit 7"))
    failed = deploy(check=False)
    assert failed.returncode == 3 and "pre_start step 1 of app" in failed.stderr
    assert "no luck" in lab.uc("logs", "app/hook", "--revision", "3").stdout
    assert len(log().splitlines()) == 2


def test_a_step_with_per_replica_runs_for_each_new_container(lab):
    steps = [step("echo shared >>/own/log"), step("echo own >>/own/log", per_replica=True)]
    web = {"image": ECHO, "volumes": ["/own"], "pre_start": steps, "scale": 2}
    lab.uc("deploy", "-y", cwd=write(lab, "many", {"web": web}))
    lab.uc("scale", "-y", "web.many", "3")
    logs = [in_replica(lab, one, "cat", "/own/log").stdout for one in replicas(lab, "many")]
    assert logs == ["shared\nown\n", "own\n", "own\n"]


def test_job_run_builds_and_runs_a_service_whose_profile_is_off(lab):
    tool = {
        "build": {"context": ".", "args": ["REGISTRY"]},
        "profiles": ["tools"],
        "volumes": ["data:/data", "./scripts:/scripts:ro"],
        "depends_on": ["api"],
        "command": ["sh", "/scripts/run"],
    }
    services = {"api": {"image": ECHO}, "tool": tool}
    files = {
        "Dockerfile": "ARG REGISTRY\nFROM ${REGISTRY}/busybox\nRUN touch /built\n",
        "scripts/run": "wget -qO/dev/null api:8080 && ls /built | tee /data/kept",
    }
    folder = write(lab, "tools", services, files)
    lab.uc("deploy", "-y", cwd=folder)
    running = containers(lab)
    assert lab.uc("job", "run", "tool", cwd=folder).stdout == "/built\n"
    write(lab, "tools", services, files | {"scripts/run": "cat /data/kept; exit 5"})
    again = lab.uc("job", "run", "tool", cwd=folder, check=False)
    assert (again.returncode, again.stdout) == (5, "/built\n")
    assert "Nothing to do" in lab.uc("deploy", "-y", cwd=folder).stdout
    assert containers(lab) == running
