"""A service's stable address, and the calls between services while replicas come and go."""

import json
import re

import pytest
from cluster import deploy, idle, in_replica, replicas, web, write
from lab import Lab, wait_until
from load import calls_from

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def lab():
    with Lab.started("--machines", "2") as started:
        # One machine is like a host whose Docker has not loaded br_netfilter.
        switch = "/proc/sys/net/bridge/bridge-nf-call-iptables"
        started.shell("m1", f"[ ! -e {switch} ] || echo 0 >{switch}")
        yield started


def api(version="v1", count=2, **more):
    """Returns a service that ends at once when it is stopped, whatever it is working on."""
    return web("${REGISTRY}/echo:" + version, count, [], stop_signal="SIGKILL", **more)


CALLERS = {"near": idle(x_machines="m1"), "far": idle(x_machines="m2")}


def of(lab, project, service):
    return [one for one in replicas(lab, project) if one["service"] == service]


def lookup(lab, replica, name):
    out = in_replica(lab, replica, "nslookup", "-type=a", name, check=False).stdout
    return re.findall(r"^Address: ([\d.]+)$", out, re.MULTILINE)


def call(lab, replica, host, timeout=20):
    return in_replica(lab, replica, "timeout", timeout, "wget", "-qO-", f"{host}:8080", check=False)


def test_a_service_keeps_its_address_and_its_replicas_take_turns(lab):
    own_name = {"test": ["CMD", "wget", "-qO-", "api:8080/health"], "interval": "10s"}
    services = {"near": CALLERS["near"], "api": api(healthcheck=own_name)}
    deploy(lab, "shop", **services)
    (near,), (first, second) = of(lab, "shop", "near"), of(lab, "shop", "api")
    (address,) = lookup(lab, near, "api")
    assert address.startswith("240.")
    assert set(lookup(lab, near, "tasks.api")) == {first["address"], second["address"]}
    assert lookup(lab, second, "api") == [second["address"], first["address"]]
    assert len({json.loads(call(lab, near, "api").stdout)["replica"] for _ in range(2)}) == 2
    assert all(call(lab, first, address).returncode == 0 for _ in range(2))
    in_replica(lab, near, "ping", "-c", "1", "api")
    for machine in lab.machines:
        assert "v1" in lab.run(machine, "curl", "-s", "--noproxy", "*", f"{address}:8080").stdout

    deploy(lab, "shop", **services | {"api": api("v2", healthcheck=own_name)})
    assert "v2" in call(lab, near, address).stdout
    deploy(lab, "blog", near=CALLERS["near"])
    (stranger,) = of(lab, "blog", "near")
    assert not any(call(lab, stranger, address, timeout=1).stdout for _ in range(2))

    lab.uc("stop", "api.shop")
    assert lookup(lab, near, "api") == [address]
    assert "refused" in call(lab, near, "api").stderr
    lab.uc("rm", "-y", "api.shop")
    wait_until(lambda: not lookup(lab, near, "api"), "the name to go")
    deploy(lab, "shop", **services)
    assert lookup(lab, near, "api") == [address]

    services["api"]["deploy"]["endpoint_mode"] = "dnsrr"
    deploy(lab, "shop", **services)
    assert set(lookup(lab, near, "api")) == {one["address"] for one in of(lab, "shop", "api")}


def test_no_call_fails_while_a_single_replica_with_a_volume_is_replaced_or_restarted(lab):
    def deploy_version(version):
        services = {"far": CALLERS["far"], "api": api(version, 1, volumes=["data:/data"])}
        compose = json.dumps({"services": services, "volumes": {"data": {}}})
        lab.uc("deploy", "-y", cwd=lab.project("single", compose))

    deploy_version("v1")
    (far,) = of(lab, "single", "far")
    with calls_from(lab, far, *lookup(lab, far, "api")) as load:
        deploy_version("v2")
        wait_until(lambda: "v2" in load.refresh().versions, "the new replica to answer")
        lab.uc("restart", "api.single")
    assert load.failures == []


def test_none_of_a_hundred_thousand_calls_fails_across_updates_and_an_undo(lab):
    deploy(lab, "busy", api=api(), **CALLERS)
    (near,), (far,) = of(lab, "busy", "near"), of(lab, "busy", "far")
    (address,) = lookup(lab, near, "api")
    failing = api("broken", 1, depends_on={"api": {"condition": "service_healthy"}}, restart="no")
    with (
        calls_from(lab, near, address, rate=1000) as one,
        calls_from(lab, far, address, rate=1000) as other,
    ):
        undone = write(lab, "busy", api=api("v2"), late=failing, **CALLERS)
        assert "Rolled back" in lab.uc("deploy", "-y", cwd=undone, check=False).stderr
        assert "v2" in one.refresh().versions
        updates = 0
        while updates < 2 or one.refresh().sent + other.refresh().sent < 100_000:
            updates += 1
            deploy(lab, "busy", api=api("v2" if updates % 2 else "v1"), **CALLERS)
    print(f"{one.sent + other.sent} calls across {updates} updates and an undo")
    assert one.failures + other.failures == []
