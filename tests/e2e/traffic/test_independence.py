"""Serving does not depend on managing, and a program that hangs is restarted."""

import contextlib
import functools
import os
import time

import pytest
from cluster import await_ready, deploy, in_replica, mesh_address, replicas, web
from lab import wait_until
from visitors import lookup, page, visiting

pytestmark = pytest.mark.slow

# How long the daemons stay stopped. UC_OUTAGE_SECONDS=600 tries the ten minutes that the docs name.
OUTAGE_SECONDS = int(os.environ.get("UC_OUTAGE_SECONDS", "60"))
SNIPPET = "http://snippet.internal {\n  reverse_proxy {{upstreams 8080}}\n}"

# The service manager is stopped first, or it would start the daemon again.
STOP = """
/etc/init.d/ucd stop
kill -KILL $(head -n 1 /run/uc/etcd.pid)
"""


@pytest.fixture(scope="module", autouse=True)
def services(lab):
    site = web(replicas=2, ports=["8080/http", "secure.internal:8080/https"])
    docs = web(replicas=1, ports=[], x_caddy=SNIPPET)
    deploy(lab, "shop", web=site, docs=docs, api=web(replicas=1, ports=["9000:8080/tcp"]))


def pid(lab, machine, program):
    return lab.run(machine, "head", "-n", "1", f"/run/uc/{program}.pid").stdout.strip()


def assert_serves(lab, machine):
    for hostname, port in (("web.lab.test", 80), ("snippet.internal", 80), (None, 9000)):
        assert lab.get(machine, hostname, port=port).status == 200, (hostname, port)
    lab.run(machine, "dig", "+short", f"@{mesh_address(lab, machine)}", "web.shop.internal")
    return True


@pytest.mark.parametrize(
    "program", ["ucd", "etcd", "dns", "wireguard-go", "haproxy", "caddy-snippets"]
)
def test_a_frozen_program_is_restarted(lab, program):
    if lab.run("m2", "test", "-e", f"/run/uc/{program}.pid", check=False).returncode != 0:
        assert program == "wireguard-go"
        pytest.skip("this kernel has WireGuard")
    others = {name: pid(lab, "m2", name) for name in {"ucd", "etcd", "dns"} - {program}}
    frozen = pid(lab, "m2", program)
    start = time.monotonic()
    lab.run("m2", "pkill", "-STOP", "--session", frozen)
    wait_until(lambda: pid(lab, "m2", program) not in ("", frozen), "a new process")
    print(f"{program} was restarted after {time.monotonic() - start:.0f}s")
    assert f"{program} hung, and was killed" in lab.run("m2", "cat", "/var/log/uc/ucd.log").stdout
    await_ready(lab)
    wait_until(lambda: assert_serves(lab, "m2"), "m2 to serve")
    assert {name: pid(lab, "m2", name) for name in others} == others


def test_an_etcd_without_quorum_is_left_running(lab):
    lab.control("partition", "m1", "m2")
    lab.control("kill", "m2")
    # One etcd loses its leader, and the other starts without one.
    lab.control("kill", "m3", "--only", "etcd")
    wait_until(lambda: lab.run("m3", "pgrep", "-x", "etcd"), "etcd to start")
    before = [pid(lab, machine, name) for machine in ("m1", "m3") for name in ("etcd", "ucd")]
    time.sleep(35)
    assert [
        pid(lab, machine, name) for machine in ("m1", "m3") for name in ("etcd", "ucd")
    ] == before
    lab.control("heal")
    lab.control("start", "m2")
    await_ready(lab)


def test_sites_names_and_ports_work_while_every_daemon_and_etcd_is_stopped(lab):
    urls = ["http://web.lab.test/", "https://secure.internal/", "http://snippet.internal/"]
    urls += ["http://any:9000/", "http://any/.well-known/uc/health"]
    for machine in lab.machines:
        wait_until(functools.partial(assert_serves, lab, machine), f"{machine} to serve")
    (docs,) = (one for one in replicas(lab, "shop") if one["service"] == "docs")
    for machine in lab.machines:
        lab.shell(machine, STOP)

    with contextlib.ExitStack() as stack:
        pages = [
            page(address, url, kept=False) for address in lab.addresses.values() for url in urls
        ]
        stack.enter_context(visiting(lab, "client", pages))
        for machine in lab.machines:
            name = lookup(mesh_address(lab, machine), "web.shop.internal")
            stack.enter_context(visiting(lab, machine, [name]))
        end = time.monotonic() + OUTAGE_SECONDS
        while time.monotonic() < end:
            in_replica(lab, docs, "wget", "-qO-", "http://api:8080/")
            time.sleep(5)
    for machine in lab.machines:
        assert lab.run(machine, "pgrep", "-x", "ucd|etcd", check=False).stdout == ""
        lab.run(machine, "/etc/init.d/ucd", "start")
    await_ready(lab)
