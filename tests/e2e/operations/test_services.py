"""Daily work on a deployed project: inspect, restart, stop, start, job run and down."""

import json
import re

import pytest
from cluster import await_ready, containers, deploy, replicas, web
from lab import Lab, wait_until
from load import http_load
from terminal import in_terminal

PASSWORD = "correct-horse"


@pytest.fixture(scope="module")
def lab():
    """m1 has the only vote. web runs on both machines, and db on m2, in a network of its own."""
    with Lab.started("--machines", "2") as started:
        services = {
            "web": web(replicas=2, environment={"PASSWORD": PASSWORD}, networks=["default", "back"])
            | {"secrets": ["key"]},
            "db": web(replicas=1, ports=[], volumes=["data:/data"], networks=["back"])
            | {"x-machines": "m2"},
        }
        project = {
            "services": services,
            "volumes": {"data": {}},
            "networks": {"back": {}},
            "secrets": {"key": {"file": "key"}},
        }
        folder = started.project("shop", json.dumps(project), {"key": "open sesame"})
        started.uc("deploy", "-y", cwd=folder)
        yield started


def running(lab, machines=None):
    return {id: one for id, one in containers(lab, machines).items() if one[2] == "true"}


def states(lab, service, **options):
    mine = [one for one in replicas(lab, "shop", **options) if one["service"] == service]
    return [(one["state"], one["suspended"]) for one in mine]


def one_offs(lab):
    return "".join(lab.docker(m, "ps", "-aq", "--filter", "name=.run-") for m in lab.machines)


def test_inspect_shows_no_value_that_may_be_secret(lab):
    found = lab.uc_json("inspect", "web")
    assert (found["revision"], found["urls"]) == (1, ["http://web.lab.test"])
    assert found["settings"]["environment.PASSWORD"] == "(hidden)"
    assert sorted(one["machine"] for one in found["replicas"]) == ["m1", "m2"]
    shown = json.dumps(found) + lab.uc("service", "inspect", "web").stdout
    assert PASSWORD not in shown
    assert "sesame" not in shown


def test_a_restart_fails_no_request(lab):
    before = running(lab)
    with http_load(lab, "web.lab.test", lab.machines, rate=100) as load:
        restart = lab.uc("restart", "web")
    assert re.search(r"^Waiting for web/2 on m\d to become ready$", restart.stderr, re.MULTILINE)
    assert "Waiting" not in restart.stdout
    assert (load.failures, load.sent > 0) == ([], True)
    after = running(lab)
    assert after.keys() == before.keys()
    assert sum(after[id] != before[id] for id in after) == 2


def test_a_job_has_its_services_settings_and_its_own_streams(lab):
    script = 'echo $PASSWORD; cat /run/secrets/key; wget -qO- db:8080 >&2; echo " $(cat)"; exit 7'
    job = lab.uc("job", "run", "web", "sh", "-c", script, input="typed", check=False)
    assert (job.returncode, job.stdout) == (7, f"{PASSWORD}\nopen sesame typed\n"), job.stderr
    assert json.loads(job.stderr)["version"] == "v1"

    lab.uc("job", "run", "-e", "ROW=kept", "db", "sh", "-c", "echo $ROW >/data/table")
    assert lab.shell("m2", "cat /var/lib/docker/volumes/shop_data/_data/table").stdout == "kept\n"
    assert lab.uc("job", "run", "db", "no-such-program", check=False).returncode == 127
    with in_terminal(lab, "uc", "job", "run", "db", "sh", cwd=lab.folder) as terminal:
        terminal.expect("/ #")
        terminal.press("stty size; exit 3", "Enter")
        assert "30 100" in terminal.expect("exit 3", times=2)
    assert one_offs(lab) == ""
    assert [one["revision"] for one in lab.uc_json("rollout", "ls")] == [1]


@pytest.mark.parametrize("victim", ["uc", "ucd"])
def test_a_job_is_removed_when_either_end_dies(lab, victim):
    script = "trap exit TERM; echo begun; sleep 600 & wait"
    with lab.background("client", "uc", "job", "run", "db", "sh", "-c", script) as job:
        assert job.stdout.readline() == "begun\n"
        assert "one_off" in {one["role"] for one in replicas(lab, "shop")}
        if victim == "ucd":
            assert lab.uc_json("deploy", "-y", cwd=lab.folder / "shop")["steps"] == []
            lab.control("kill", "m2", "--only", "ucd")
            assert job.wait(60) != 0
    wait_until(lambda: one_offs(lab) == "", "the container to go")
    await_ready(lab)


def test_a_stop_outlasts_a_reboot_and_needs_no_quorum(lab):
    lab.uc("stop", "web", "-s", "SIGKILL")
    assert [lab.get(machine, "web.lab.test").status for machine in lab.machines] == [503, 503]
    assert [one["service"] for one in lab.uc_json("ls") if one["stopped"]] == ["web"]
    events = lab.uc("events", "--since", "1h", "--service", "web", "-o", "json").stdout
    ends = [one for one in map(json.loads, events.splitlines()) if one["kind"] == "replica"]
    assert [one["exit_code"] for one in ends if one.get("reason") == "stopped by uc stop"] == [
        137,
        137,
    ]

    lab.control("kill", "m1")
    started = lab.uc("start", "web", on="m2", check=False)
    assert (started.returncode, "m1 does not answer" in started.stderr) == (4, True), started
    assert lab.get("m2", "web.lab.test").status == 200
    assert lab.uc("stop", "web", on="m2", check=False).returncode == 4
    assert len(running(lab, ["m2"])) == 1

    lab.control("start", "m1")
    await_ready(lab)
    wait_until(lambda: states(lab, "web") == [("stopped", True)] * 2, "both machines to answer")
    assert len(running(lab)) == 1
    assert "starts it again" in lab.uc("deploy", "-y", cwd=lab.folder / "shop").stdout
    assert states(lab, "web") == [("running", False)] * 2


def test_a_stop_changes_nothing_where_docker_is_down(lab):
    lab.control("kill", "m2", "--only", "dockerd")
    wait_until(lambda: states(lab, "db") == [("unknown", False)], "m2 to miss Docker")
    stop = lab.uc("stop", "db", "-o", "json", check=False)
    lab.control("start", "m2")
    assert (stop.returncode, json.loads(stop.stdout)[0]["result"]) == (1, "unreachable"), stop
    wait_until(lambda: states(lab, "db") == [("running", False)], "db to run again")


def test_the_ingress_runs_where_it_is_deployed(lab):
    lab.uc("caddy", "deploy", "-y", "-m", "m1")
    assert [lab.get(machine, "web.lab.test").status for machine in lab.machines] == [200, 0]
    lab.uc("caddy", "deploy", "-y", "-m", "m1,m2")
    wait_until(lambda: lab.get("m2", "web.lab.test").status == 200, "m2 to serve")
    await_ready(lab)


def test_down_keeps_the_volumes_unless_told(lab):
    assert "shop_data on m2 stays" in lab.uc("down", "-y", cwd=lab.folder / "shop").stdout
    assert (lab.uc_json("ls"), containers(lab)) == ([], {})
    assert lab.uc("volume", "ls", "-q").stdout == "shop_data\n"
    lab.uc("down", "shop", "--volumes", "-y")
    assert lab.uc("volume", "ls", "-q").stdout == ""


def test_down_and_ingress_deploy_say_what_waits_for_a_machine_that_is_away(lab):
    deploy(lab, "blog", app=web(replicas=1, ports=[], volumes=["/cache"], x_machines="m2"))
    lab.control("kill", "m2")
    for _ in range(2):
        down = lab.uc("down", "blog", "--volumes", "-y", check=False)
        assert (down.returncode, "the volume blog.app.1.cache" in down.stderr) == (4, True), down

    moved = lab.uc("caddy", "deploy", "-y", "-m", "m1")
    assert "m2 does not answer; its ingress stops when it is back" in moved.stderr
    assert "ingress stops" not in lab.uc("caddy", "deploy", "--dry-run", "-m", "m1").stdout
