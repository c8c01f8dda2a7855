"""The command that an error or `uc status` suggests works in the state that caused it."""

import json

import pytest
from advice import follow, suggested
from cluster import await_ready, machine_states, remove_services, replicas, web, write
from lab import Lab, wait_until


@pytest.fixture(scope="module")
def lab():
    with Lab.started() as started:
        yield started


@pytest.fixture(autouse=True)
def no_services(lab):
    yield
    remove_services(lab)


def app(image="${REGISTRY}/echo:v1", **more):
    return web(image, 1, ports=[]) | more


def fails(lab, code, *arguments, **options):
    result = lab.uc(*arguments, check=False, **options)
    assert result.returncode == code, result
    return result


def advised_command(lab, kind):
    def matching():
        report = json.loads(lab.uc("status", "-o", "json", check=False).stdout)
        return [one for one in report["problems"] + report["notes"] if one["kind"] == kind]

    return wait_until(matching, kind)[0]["command"]


def test_after_a_failed_deploy(lab):
    crashing = app(command=["sh", "-c", "echo my last words; exit 1"])
    staging = ("deploy", "-y", "--project-name", "staging")
    folder = write(lab, "shop", app=crashing)
    new = fails(lab, 3, *staging, cwd=folder)
    # The container of a failed new service is removed, so the error quotes its output and suggests
    # no `uc logs`.
    assert "my last words" in new.stderr and "uc logs" not in new.stderr

    write(lab, "shop", app=app())
    follow(lab, new, "To try again", adding="-y", cwd=folder)
    assert [one["project"] for one in lab.uc_json("ls")] == ["staging"]

    write(lab, "shop", app=crashing)
    update = fails(lab, 3, *staging, cwd=folder)
    assert "my last words" in follow(lab, update, "See its output").stdout


@pytest.mark.slow
def test_after_a_pause(lab):
    pausing = {"deploy": {"update_config": {"failure_action": "pause"}}}
    folder = write(lab, "paused", app=app(**pausing))
    lab.uc("deploy", "-y", cwd=folder)
    write(lab, "paused", app=app(command=["false"], **pausing))
    paused = fails(lab, 4, "deploy", "-y", cwd=folder)
    follow(lab, paused, "See its output")
    assert follow(lab, paused, "To try again", check=False).returncode == 4
    assert advised_command(lab, "rollout_paused").startswith(suggested(paused, "To undo it"))
    lab.shell("client", advised_command(lab, "rollout_paused"))

    paused = fails(lab, 4, "deploy", "-y", cwd=folder)
    write(lab, "paused", app=app(environment={"MENDED": "1"}, **pausing))
    follow(lab, paused, "To deploy a fixed version", adding="-y", cwd=folder)
    lab.uc("status")


@pytest.mark.slow
def test_when_a_plan_stops(lab):
    def files(**settings):
        top = {"volumes": {"kept": {"external": True}}, "secrets": {"key": {"external": True}}}
        service = app(volumes=["kept:/data"], secrets=["key"]) | settings
        return lab.project("needs", json.dumps({"services": {"app": service}} | top), {"key": "k"})

    def stops(**settings):
        return fails(lab, 1, "deploy", "-y", cwd=files(**settings))

    follow(lab, stops(), "has no secret", fill={"FILE": "key"}, cwd=files())
    follow(lab, stops(), "no machine has the external volume", fill={"MACHINE": "m1"})
    lab.uc("deploy", "-y", cwd=files(**{"x-machines": "m1"}))

    elsewhere = {"x-machines": "m2"}
    follow(lab, stops(**elsewhere), "To take its data along", adding="-y")
    lab.uc("deploy", "-y", cwd=files(**elsewhere))
    assert [one["machine"] for one in replicas(lab, "needs")] == ["m2"]

    taken = ("run", "-y", "--project-name", "needs", "-n", "app", lab.image("echo:v1"))
    follow(lab, fails(lab, 1, *taken), "has a service app already", adding="-y")
    lab.uc(*taken)


@pytest.mark.slow
def test_from_status(lab):
    lab.uc("deploy", "-y", cwd=write(lab, "idle", app=app()))
    lab.uc("stop", "app.idle")
    lab.shell("client", advised_command(lab, "service_stopped"))
    lab.uc("machine", "cordon", "m2")
    lab.shell("client", advised_command(lab, "machine_cordoned"))
    assert "All is well" in lab.uc("status").stdout

    for machine in ("m2", "m3"):
        lab.control("kill", machine)
    lab.shell("client", advised_command(lab, "no_quorum") + " -y")
    lab.control("start", "m2")
    assert advised_command(lab, "machine_evicted") == "uc machine rejoin m2"
    wait_until(
        lambda: lab.shell("client", advised_command(lab, "machine_evicted") + " -y"), "the rejoin"
    )
    lab.uc("machine", "rm", "m3", "-y")
    await_ready(lab, ["m1", "m2"])

    lab.control("kill", "m2")
    lab.shell("client", advised_command(lab, "machine_down") + " -y")
    assert machine_states(lab) == {"m1": "up"}
