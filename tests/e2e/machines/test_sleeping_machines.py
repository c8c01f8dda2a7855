"""Machines that do not vote sleep through the deploys that do not concern them."""

import itertools
import json

import pytest
from cluster import deploy, in_replica, mesh_address, replicas, voters, web
from lab import Lab, wait_until
from load import calls_from, http_load

pytestmark = pytest.mark.slow

IMAGES = ("${REGISTRY}/echo:v1", "${REGISTRY}/echo:v2")
SHOP_IMAGES = itertools.cycle(IMAGES)


@pytest.fixture(scope="module")
def lab():
    with Lab.started("--machines", "5") as started:
        wait_until(lambda: len(voters(started)) == 3, "three voters")
        assert voters(started) == {"m1", "m2", "m3"}
        deploy(started, "blog", web=web(replicas=1, ports=(), x_machines="m4"))
        deploy(started, "wiki", web=web(replicas=1, ports=(), x_machines="m5"))
        yield started


def update_shop(lab, **more):
    service = web(next(SHOP_IMAGES), 1, **{"ports": (), "x_machines": "m1", **more})
    deploy(lab, "shop", on="m1", api=service)
    (replica,) = replicas(lab, "shop", on="m1")
    return replica


def has_heard_of(lab, machine, replica):
    search = f"cat /var/lib/uc/mirror.db* | grep -aq replicas/{replica['name']}"
    return lab.shell(machine, search, check=False).returncode == 0


def update_unheard(lab, machine):
    """Updates shop until the machine has slept through it. A refresh may come at any moment."""

    def update():
        replica = update_shop(lab)
        return not has_heard_of(lab, machine, replica) and replica

    return wait_until(update, f"{machine} to sleep through a deploy")


def reaches(lab, replica, other):
    ask = ("timeout", 2, "wget", "-qO-", f"http://{other['address']}:8080/")
    return in_replica(lab, replica, *ask, check=False).returncode == 0


def test_a_sleeping_machine_answers_clients_with_the_latest_and_refreshes_its_copy(lab):
    replica = update_unheard(lab, "m4")
    assert [one["name"] for one in replicas(lab, "shop", on="m4")] == [replica["name"]]
    replica = update_unheard(lab, "m5")
    wait_until(lambda: has_heard_of(lab, "m5", replica), "the copy to be refreshed", timeout=45)


def test_a_container_cannot_call_a_stranger_that_its_machine_has_not_heard_of(lab):
    (blog,) = replicas(lab, "blog", on="m1")
    stranger = update_unheard(lab, "m4")
    # This replica's own machine must not be what stops the call.
    lab.shell("m1", "nft flush chain ip uc-routes walls")
    assert not reaches(lab, blog, stranger)
    machine = ("timeout", 2, "wget", "-qO-", f"http://{mesh_address(lab, 'm1')}/")
    assert "HTTP/" in in_replica(lab, blog, *machine, check=False).stderr


def test_no_call_or_request_through_a_sleeping_machine_fails(lab):
    def deploy_on_edge(project, **services):
        compose = {"services": services, "networks": {"default": {"name": "edge"}}}
        lab.uc("deploy", "-y", cwd=lab.project(project, json.dumps(compose)), on="m1")

    versions = itertools.cycle(IMAGES)

    def update():
        api = web(next(versions), 2, ["api.lab.test:8080/http"], x_machines="m2")
        deploy_on_edge("mail", api=api)

    update()
    deploy_on_edge("front", caller=web(replicas=1, ports=(), x_machines="m4"))
    (caller,) = replicas(lab, "front", on="m1")
    answer = in_replica(lab, caller, "nslookup", "-type=a", "api", check=False).stdout
    address = answer.split("Address: ")[-1].split()[0]
    with calls_from(lab, caller, address) as calls, http_load(lab, "api.lab.test", ["m5"]) as load:
        for machine in ("m4", "m5"):
            update_unheard(lab, machine)
            update()
    assert calls.failures + load.failures == []
    assert set(calls.versions) == set(load.versions) == {"v1", "v2"}


def test_a_machine_follows_every_service_once_a_program_on_it_has_looked_one_up(lab):
    def look_up():
        server = "@" + mesh_address(lab, "m5")
        return lab.run("m5", "dig", "+short", server, "api.shop.internal").stdout.split()

    replica = update_unheard(lab, "m5")
    wait_until(lambda: look_up() == [replica["address"]], "m5 to catch up", timeout=10)
    for _ in range(4):
        replica = update_shop(lab)
        assert look_up() == [replica["address"]]
