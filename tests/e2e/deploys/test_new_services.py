"""A new service gets the patience of Docker Compose, and an update does not."""

import json
import shlex
import time

import pytest
from cluster import await_ready, deploy, in_replica, remove_services, replicas, write
from lab import wait_until

SERVE = "exec httpd -f -p 8000 -h /www"


@pytest.fixture(autouse=True)
def clean(lab):
    yield
    remove_services(lab)


def shell(script, **more):
    return {"image": "${REGISTRY}/busybox", "command": ["sh", "-c", script], "init": True, **more}


def attempt(lab, project, *flags, **services):
    return lab.uc("deploy", "-y", *flags, cwd=write(lab, project, **services), check=False)


def of(lab, project, service):
    (found,) = [one for one in replicas(lab, project) if one["service"] == service]
    return found


def test_a_task_that_crashes_at_first_makes_its_dependency_healthy(lab):
    unseal = "printf 'HTTP/1.0 200 OK\\r\\n\\r\\n' | nc -l -p 8000; touch /open; sleep 1000"
    vault = shell(unseal, healthcheck={"test": "test -e /open", "interval": "10s"})
    script = "[ -e /tried ] || { touch /tried; exit 1; }; timeout 2 wget -O- http://vault:8000/"
    deploy(lab, "safe", vault=vault, setup=shell(script, depends_on=["vault"]))
    wait_until(lambda: of(lab, "safe", "setup")["state"] == "completed", "the task to complete")
    assert of(lab, "safe", "setup")["restarts"] >= 1


@pytest.mark.slow
def test_an_app_crashes_until_its_database_has_set_itself_up(lab):
    db = shell(f"sleep 15; mkdir /www; touch /www/rows; {SERVE}")
    script = "sleep 1; wget -qO- http://db:8000/rows && exec sleep 1000"
    done = attempt(lab, "shop", db=db, app=shell(script, restart="always", depends_on=["db"]))
    assert done.returncode == 0, done.stderr
    assert "exited with code 1; waiting for it to stay up, for up to 1m50s" in done.stderr
    assert of(lab, "shop", "app")["state"] == "running"


@pytest.mark.slow
def test_a_first_start_outlasts_its_health_check_and_an_update_does_not(lab):
    def app(version):
        check = {"test": "test -e /up", "interval": "1s", "retries": 1}
        return shell(f"sleep 20; touch /up; sleep {version}000", healthcheck=check)

    first = attempt(lab, "slow", app=app(1))
    assert first.returncode == 0, first.stderr
    assert "waiting for its health check to pass" in first.stderr
    update = attempt(lab, "slow", app=app(2))
    assert update.returncode == 3
    assert "did not become ready in 10s" in update.stderr
    assert "The check is the healthcheck.test of app" in update.stderr


@pytest.mark.slow
def test_a_broken_first_deploy_ends_soon_and_says_what_it_left(lab):
    services = {
        "db": shell("touch /db/begun; sleep 1000", volumes=["db:/db"]),
        "app": shell("exit 1", restart="no", depends_on=["db"]),
    }
    folder = lab.project("half", json.dumps({"services": services, "volumes": {"db": {}}}))
    first, second = (lab.uc("deploy", "-y", cwd=folder, check=False) for _ in range(2))
    assert first.returncode == 3
    assert "write in its place: restart: on-failure" in first.stderr
    for failed in (first, second):
        assert "db has left the volume half_db on m" in failed.stderr
    assert "volume rm" not in second.stderr, "the second deploy did not make the volume"
    (advice,) = [line for line in first.stderr.splitlines() if "uc volume rm" in line]
    lab.uc(*shlex.split(advice.split(": uc ")[1]), "-y")

    for script, said in (("exit 4", "and was started"), ("no-such-program", "is missing")):
        began = time.monotonic()
        failed = attempt(lab, "alone", app=shell(script))
        assert failed.returncode == 3 and said in failed.stderr, failed.stderr
        assert time.monotonic() - began < 60


@pytest.mark.slow
def test_a_task_stays_completed_and_a_server_is_restarted(lab):
    def project(word):
        return {
            "quick": shell(f"echo {word}", **{"x-machines": "m2"}),
            "long": shell("sleep 8; echo ran", **{"x-machines": "m2"}),
            "server": {"image": "${REGISTRY}/echo:v1"},
        }

    def states():
        return {one["service"]: (one["state"], one["restarts"]) for one in replicas(lab, "once")}

    deploy(lab, "once", **project("ran"))
    server = of(lab, "once", "server")
    lab.docker(server["machine"], "kill", "-s", "TERM", server["name"])
    settled = {"quick": ("completed", 0), "long": ("completed", 0), "server": ("running", 1)}
    wait_until(lambda: states() == settled, "the tasks to complete")
    assert deploy(lab, "once", **project("ran"))["steps"] == []
    assert lab.uc_json("status")["problems"] == []

    lab.control("kill", "m2")
    lab.control("start", "m2")
    await_ready(lab)
    wait_until(lambda: states()["long"][0] == states()["quick"][0] == "completed", "the reboot")
    assert lab.uc("logs", "quick.once", "long.once").stdout.count("ran") == 2

    assert deploy(lab, "once", **project("again"))["outcome"]["result"] == "committed"
    assert "again" in lab.uc("logs", "quick.once").stdout
    ended = attempt(lab, "once", **project("again") | {"server": shell("true")})
    assert ended.returncode == 3 and 'write: restart: "no"' in ended.stderr


@pytest.mark.slow
def test_a_published_port_must_listen_only_once_it_has(lab):
    def panel(script):
        return shell(f"mkdir /www; {script}", ports=["18000:8000", "18443:8443"])

    first = attempt(lab, "panel", app=panel(SERVE))
    assert first.returncode == 0, first.stderr
    assert "nothing listens yet on its port 8443" in first.stderr
    slow = attempt(lab, "panel", app=panel(f"sleep 8; touch /late; {SERVE}"))
    assert slow.returncode == 0, slow.stderr
    in_replica(lab, of(lab, "panel", "app"), "test", "-e", "/late")
    closed = attempt(lab, "panel", app=panel("sleep 1000"))
    assert closed.returncode == 3
    assert "Port 8000 must be open, because it is in ports" in closed.stderr
