"""Services that share no network, and services on the host's network."""

import json

import pytest
from cluster import containers, deploy, in_replica, replicas, web
from lab import Lab, wait_until

V2 = "${REGISTRY}/echo:v2"


@pytest.fixture(scope="module")
def lab():
    with Lab.started("--machines", "2") as started:
        yield started


def deploy_shop(lab, **services):
    networks = {"front": {"name": "edge"}, "back": {"internal": True}}
    compose = {"services": services, "networks": networks}
    lab.uc("deploy", "-y", cwd=lab.project("shop", json.dumps(compose)))


def of(lab, project, service):
    return [one for one in replicas(lab, project) if one["service"] == service]


def resolves(lab, replica, name):
    answer = in_replica(lab, replica, "nslookup", name, check=False).stdout
    return "Address: 10." in answer or "Address: 240." in answer


def reaches(lab, replica, host, port=8080, timeout=20):
    ask = ("timeout", timeout, "wget", "-qO-", f"http://{host}:{port}/")
    return '"version"' in in_replica(lab, replica, *ask, check=False).stdout


def gets_out(lab, replica):
    ask = ("timeout", 5, "wget", "-qO-", f"http://{lab.registry}/v2/")
    return in_replica(lab, replica, *ask, check=False).returncode == 0


def test_services_reach_only_those_that_they_share_a_network_with(lab):
    # This command needs the database as soon as it starts, and does not retry.
    eager = ["sh", "-ec", "wget -qO- db:8080; exec echo-server"]
    services = {
        "web": web(replicas=1, x_machines="m1", networks=["front"]),
        "api": web(replicas=2, ports=[], networks=["front", "back", "default"])
        | {"command": eager, "depends_on": ["db"]},
        "db": web(replicas=2, ports=["db.lab.test:8080/http", "7000:8080"], networks=["back"]),
    }
    deploy_shop(lab, **services)
    app = web(replicas=1, ports=[], x_machines="m2")
    deploy(lab, "blog", app=app)
    (front,), api, dbs = (of(lab, "shop", name) for name in services)
    (blog,) = of(lab, "blog", "app")
    assert {db["machine"] for db in dbs} == {"m1", "m2"}

    for db in dbs:
        assert reaches(lab, api[0], db["address"])
        assert not reaches(lab, front, db["address"], timeout=1)
        assert not reaches(lab, blog, db["address"], timeout=1)
        assert not reaches(lab, db, front["address"], timeout=1)
    assert reaches(lab, front, "api")
    assert not resolves(lab, blog, "api.shop.internal")
    assert not any(reaches(lab, blog, one["address"], timeout=1) for one in api)
    shared = {"services": {"app": app | {"networks": ["edge"]}}}
    shared["networks"] = {"edge": {"external": True}}
    lab.uc("deploy", "-y", cwd=lab.project("blog", json.dumps(shared)))
    assert reaches(lab, blog, "api.shop.internal") and reaches(lab, blog, "api.shop.svc.internal")
    assert gets_out(lab, api[0]) and not gets_out(lab, dbs[0])
    assert resolves(lab, api[0], "db.shop.internal")
    assert not resolves(lab, front, "db") and not resolves(lab, blog, "db.shop.internal")
    for machine, address in lab.addresses.items():
        for _ in dbs:
            assert lab.get(machine, "db.lab.test").status == 200
            assert reaches(lab, front, address, port=7000)

    running = containers(lab)
    services["web"]["networks"] = ["back"]
    deploy_shop(lab, **services)
    assert all(reaches(lab, front, db["address"]) for db in dbs) and resolves(lab, front, "db")
    assert containers(lab) == running
    wait_until(lambda: not gets_out(lab, front), "the internal network to close")
    services["web"]["networks"] = ["front"]
    deploy_shop(lab, **services)
    wait_until(lambda: not reaches(lab, front, dbs[0]["address"], timeout=1), "the isolation rule")


def test_a_service_on_the_hosts_network_is_routed_and_finds_its_own_projects_names(lab):
    agent = web(V2, 1, ["agent.lab.test:8080/http"], x_machines="m1", network_mode="host")
    deploy(lab, "ops", agent=agent, cache=web(replicas=1, ports=[], x_machines="m2"))
    (on_host,), (cache,) = of(lab, "ops", "agent"), of(lab, "ops", "cache")
    assert [lab.get(one, "agent.lab.test").json()["version"] for one in lab.machines] == ["v2"] * 2
    assert reaches(lab, on_host, "cache") and reaches(lab, cache, "agent")

    # With its own project's `cache` stopped, the name leads to no replica, although another project
    # has a `cache` too.
    deploy(lab, "trial", cache=web(replicas=1, ports=[], x_machines="m1"))
    deploy(lab, "ops", agent=agent, cache=web(replicas=0, ports=[]))
    assert resolves(lab, on_host, "cache.trial.internal") and not reaches(lab, on_host, "cache")
    assert not resolves(lab, on_host, "cache.internal")
