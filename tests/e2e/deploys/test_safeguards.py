"""Data stays safe through a prune, a broken copy, a move that cannot work and a dead machine."""

import json
import shlex

import pytest
from cluster import LOOP, idle, in_replica, remove_services, replicas, web, write
from lab import wait_until

HOLD_PORT = """
import socket, sys
port = socket.socket(type=socket.SOCK_DGRAM)
port.bind(("", 9100))
print("bound", flush=True)
sys.stdin.read()
"""


@pytest.fixture(autouse=True)
def tidy(lab):
    yield
    remove_services(lab)


def deploy_with_volumes(lab, project, volumes, **services):
    compose = {"services": services, "volumes": {name: {} for name in volumes}}
    folder = lab.project(project, json.dumps(compose))
    lab.uc("deploy", "-y", cwd=folder)
    return folder


def of(lab, project, service):
    (replica,) = (one for one in replicas(lab, project) if one["service"] == service)
    return replica


def volumes_on(lab, machine):
    return set(lab.docker(machine, "volume", "ls", "-q").split())


def anchored(lab, machine):
    script = "docker ps --no-trunc --filter label=uc.anchor --format '{{.Mounts}}'"
    return set(lab.shell(machine, script).stdout.replace(",", " ").split())


@pytest.mark.slow
def test_a_prune_takes_no_volume_of_a_deployed_service(lab):
    deploy_with_volumes(
        lab,
        "kept",
        ["looping", "stopped", "done"],
        looping=idle(
            "looping:/data", script=f"[ -e /data/crash ] && exit 1; {LOOP}", x_machines="m2"
        ),
        stopped=idle(
            "stopped:/data",
            "/anonymous",
            x_machines="m2",
            depends_on={"job": {"condition": "service_completed_successfully"}},
        ),
        job=idle("done:/data", script="echo result >/data/file", x_machines="m2"),
    )
    ours = volumes_on(lab, "m2")
    assert len(ours) == 4
    in_replica(lab, of(lab, "kept", "stopped"), "sh", "-c", "echo rows >/anonymous/file")
    crash = "touch /data/crash; kill -USR1 1"
    in_replica(lab, of(lab, "kept", "looping"), "sh", "-c", crash, check=False)
    lab.uc("stop", "stopped.kept")
    # The anchor, the container that keeps the volumes in use, comes back by itself.
    lab.shell("m2", "docker ps -q --filter label=uc.anchor | xargs -r docker rm -f")
    wait_until(lambda: anchored(lab, "m2") >= ours, "the anchor", timeout=20)
    lab.docker("m2", "volume", "create", "unused")

    lab.docker("m2", "system", "prune", "-f", "--volumes")
    assert volumes_on(lab, "m2") == ours
    lab.uc("start", "stopped.kept")
    stopped = of(lab, "kept", "stopped")
    assert in_replica(lab, stopped, "cat", "/anonymous/file").stdout == "rows\n"

    # uc's own commands ignore and hide the anchor, and the anchor releases a removed service's
    # volumes.
    lab.uc("volume", "rm", "-y", "kept_done")
    assert "anchor" not in lab.uc("volume", "ls").stdout + lab.uc("image", "ls").stdout
    remove_services(lab)
    wait_until(lambda: not anchored(lab, "m2"), "the anchor to go", timeout=20)


@pytest.mark.slow
def test_a_pruned_network_is_made_again_and_its_stopped_containers_start(lab):
    lab.uc("deploy", "-y", cwd=write(lab, "net", web=web(replicas=1, x_machines="m3")))
    before = of(lab, "net", "web")["container_id"]
    lab.uc("stop", "web.net")
    assert "uc" in lab.docker("m3", "network", "prune", "-f").split()
    wait_until(lambda: lab.docker("m3", "network", "inspect", "uc"), "the network", timeout=10)
    lab.uc("start", "web.net")
    assert of(lab, "net", "web")["container_id"] == before
    assert lab.get("m1", "web.lab.test").status == 200
    started = of(lab, "net", "web")
    assert started["address"] in in_replica(lab, started, "nslookup", "web.internal").stdout


def test_a_broken_copy_leaves_the_old_file(lab):
    deploy_with_volumes(lab, "copy", [], app=idle())
    app = of(lab, "copy", "app")
    in_replica(lab, app, "sh", "-c", "echo old >/file; head -c 200000000 /dev/zero >/large")
    lab.shell("client", "head -c 9000000 /dev/zero >file; tar -cf file.tar file; echo old >local")
    for script in (
        "head -c 5000000 file.tar | uc cp - app.copy:/",
        "(head -c 5000000 file.tar; sleep 2) | timeout -s KILL 1 uc cp - app.copy:/",
        "trap '' XFSZ; ulimit -f 1000; uc cp app.copy:/large local",
    ):
        assert lab.shell("client", script, check=False).returncode != 0, script
    assert in_replica(lab, app, "head", "-c", "9", "/file").stdout == "old\n"
    assert lab.shell("client", "head -c 9 local; ls -A | grep -c '^.uc-' || :").stdout == "old\n0\n"


def test_a_move_stops_nothing_if_the_target_could_not_run_the_service(lab):
    lab.uc("volume", "create", "move_data", "-m", "m1")
    lab.docker(
        "m1", "build", "-t", "only-here:1", "-", input=f"FROM {lab.image('busybox')}\nENV A=1"
    )
    ports = ["9100:80/udp@host"]
    deploy_with_volumes(
        lab, "move", ["data"], db=idle("data:/data", image="only-here:1", x_ports=ports)
    )
    before = lab.docker(
        "m1", "inspect", "-f", "{{.State.StartedAt}}", of(lab, "move", "db")["name"]
    )
    move = ("volume", "move", "-y", "move_data", "m2")
    with lab.background("m2", "python3", "-c", HOLD_PORT) as other:
        assert other.stdout.readline() == "bound\n"
        refused = lab.uc(*move, check=False)
    assert refused.returncode == 1 and "UDP port 9100 is taken" in refused.stderr
    after = lab.docker("m1", "inspect", "-f", "{{.State.StartedAt}}", of(lab, "move", "db")["name"])
    assert after == before

    wait_until(lambda: not lab.shell("m2", "ss -Hlun sport = 9100").stdout, "the port")
    lab.uc(*move)
    assert of(lab, "move", "db")["machine"] == "m2"


@pytest.mark.slow
def test_the_advice_for_a_dead_machine_with_a_volume_leads_back_to_health(lab):
    lab.uc("volume", "create", "dead_data", "-m", "m3")
    lab.uc("machine", "cordon", "m1")
    lab.uc("machine", "cordon", "m2")
    folder = deploy_with_volumes(lab, "dead", ["data"], db=idle("data:/data"), app=idle())
    lab.uc("machine", "uncordon", "m1")
    lab.uc("machine", "uncordon", "m2")
    lab.control("kill", "m3")

    def problems():
        status = json.loads(lab.uc("status", "--format", "json", check=False).stdout)
        return {one["subject"]: one["command"] for one in status["problems"]}

    def follow(service, start):
        wait_until(lambda: problems().get(service, "").startswith(start), f"the advice {start}")
        lab.run("client", *shlex.split(problems()[service]), "-y", cwd=folder)

    follow("app.dead", "uc machine drain m3")
    assert "app.dead" not in problems()
    follow("db.dead", "uc machine rm m3")
    follow("db.dead", "uc volume rm dead_data")
    follow("db.dead", "uc deploy")
    assert problems() == {}
