"""A rollout needs neither its client nor the machine that leads it."""

import json

import pytest
from cluster import await_ready, containers, deploy, remove_services, replicas, web, write
from lab import wait_until
from load import http_load

V2 = "${REGISTRY}/echo:v2"


@pytest.fixture(autouse=True)
def clean(lab):
    yield
    await_ready(lab)
    remove_services(lab)


def start_on_m1(lab, until, **services):
    """Starts a deploy on m1, and kills its client once the client has printed `until`."""
    folder = write(lab, "shop", **services)
    with lab.background("m1", "uc", "deploy", "-y", cwd=folder) as client:
        assert any(until in line for line in client.stderr)


def paced(image, **more):
    """Returns a service whose update is still under way when the test injects a fault."""
    service = web(image, **more)
    service["deploy"]["update_config"] = {"delay": "2s"}
    return service


def status(lab, on="m2"):
    return json.loads(lab.uc("rollout", "status", "shop", "-o", "json", on=on, check=False).stdout)


def await_commit(lab):
    lab.uc("rollout", "attach", "shop", on="m2")
    assert status(lab)["state"] == "committed"


def versions(lab):
    return {lab.get(one, "web.lab.test").json()["version"] for one in lab.machines * 3}


def test_a_rollout_commits_without_its_client_and_its_leaders_daemon_and_no_request_fails(lab):
    deploy(lab, "shop", web=web())
    with http_load(lab, "web.lab.test", lab.machines) as load:
        start_on_m1(lab, "routed", web=paced(V2))
        assert (status(lab)["state"], status(lab)["leader"]) == ("running", "m1")
        lab.control("kill", "m1", "--only", "ucd")
        await_commit(lab)
    assert (load.failures, versions(lab), len(containers(lab))) == ([], {"v2"}, 3)


@pytest.mark.slow
def test_another_machine_finishes_a_rollout_when_the_leading_machine_dies(lab):
    deploy(lab, "shop", web=web())
    start_on_m1(lab, "starting on m1", web=paced(V2))
    lab.control("kill", "m1")
    await_commit(lab)
    placed = [(one["machine"], one["state"]) for one in replicas(lab, "shop", on="m2")]
    assert len(placed) == 3
    assert set(placed) == {("m2", "running"), ("m3", "running")}
    lab.control("start", "m1")
    wait_until(lambda: containers(lab, ["m1"]) == {}, "m1 to remove what was replaced")
    wait_until(lambda: versions(lab) == {"v2"}, "m1's ingress")


@pytest.mark.slow
def test_a_leader_that_is_cut_off_changes_nothing_when_it_returns(lab):
    elsewhere = {"x_machines": ["m2", "m3"]}
    deploy(lab, "shop", web=web(**elsewhere))
    with http_load(lab, "web.lab.test", ["m2", "m3"]) as load:
        start_on_m1(lab, "routed", web=paced(V2, **elsewhere))
        lab.control("partition", "m1")
        await_commit(lab)
        # After this deploy, the old leader's remaining steps would stop or restart the wrong
        # containers.
        deploy(lab, "shop", web=web(**elsewhere), on="m2")
        before = (containers(lab), replicas(lab, "shop", on="m2"), status(lab))
        lab.control("heal")
        log = "/var/log/uc/ucd.log"
        wait_until(
            lambda: lab.run("m1", "grep", "leading the rollout of shop:", log), "it to yield"
        )
        await_ready(lab)
        assert (containers(lab), replicas(lab, "shop", on="m2"), status(lab)) == before
    assert (load.failures, versions(lab)) == ([], {"v1"})


def migration(machine):
    script = "echo ran >> /marks/runs; echo migrating; until [ -e /marks/go ]; do sleep 0.1; done"
    return {
        "migrate": {
            "image": "${REGISTRY}/busybox",
            "command": ["sh", "-c", script],
            "volumes": [f"/srv/{machine}:/marks"],
            "x-machines": machine,
        },
        "web": web(
            replicas=1,
            x_machines="m3",
            depends_on={"migrate": {"condition": "service_completed_successfully"}},
        ),
    }


def test_a_migration_runs_once_although_its_leader_dies(lab):
    start_on_m1(lab, "migrating", **migration("m2"))
    lab.control("kill", "m1")
    wait_until(lambda: status(lab)["leader"] in ("m2", "m3"), "another leader")
    lab.run("m2", "touch", "/srv/m2/go")
    await_commit(lab)
    assert lab.run("m2", "cat", "/srv/m2/runs").stdout == "ran\n"
    lab.control("start", "m1")


def test_a_migration_that_a_reboot_cuts_short_pauses_and_is_not_run_again(lab):
    start_on_m1(lab, "migrating", **migration("m3"))
    lab.control("kill", "m3")
    lab.control("start", "m3")
    paused = lab.uc("rollout", "attach", "shop", check=False)
    assert (paused.returncode, "--skip-job" in paused.stderr) == (4, True), paused.stderr
    await_ready(lab)
    assert lab.uc("rollout", "resume", "shop", check=False).returncode == 4
    lab.uc("rollout", "resume", "shop", "--skip-job")
    assert lab.run("m3", "cat", "/srv/m3/runs").stdout == "ran\n"
    assert lab.get("m1", "web.lab.test").json()["version"] == "v1"


@pytest.mark.slow
def test_a_singleton_does_not_start_elsewhere_while_its_machine_is_cut_off(lab):
    def cron(machine, **more):
        service = web(replicas=1, ports=[], x_machines=machine, **more)
        service["deploy"]["update_config"] = {"order": "stop-first"}
        return service

    def running():
        return [one[0] for one in containers(lab, project="shop").values() if one[2] == "true"]

    await_ready(lab)
    stubborn = {"command": ["sleep", "3600"], "healthcheck": {"test": ["CMD", "true"]}}
    deploy(lab, "shop", cron=cron("m3", stop_grace_period="2m", **stubborn))
    start_on_m1(lab, "drained", cron=cron("m2"))
    lab.control("partition", "m3")
    paused = lab.uc("rollout", "attach", "shop", on="m2", check=False)
    assert paused.returncode == 4 and "must not run twice" in paused.stderr, paused.stderr
    lab.uc("rm", "-y", "cron.shop", on="m2")
    refused = lab.uc("deploy", "-y", on="m2", cwd=lab.folder / "shop", check=False)
    assert refused.returncode == 1 and "must not run twice" in refused.stderr, refused.stderr
    assert running() == ["m3"]

    lab.shell("m3", "docker kill $(docker ps -q --filter label=uc.project=shop)")
    lab.control("heal")
    await_ready(lab)
    lab.uc("deploy", "-y", on="m2", cwd=lab.folder / "shop")
    assert [one["machine"] for one in replicas(lab, "shop", on="m2")] == ["m2"]
