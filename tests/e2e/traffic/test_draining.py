"""What open streams cost a rollout."""

import contextlib

import pytest
from cluster import deploy, replicas, web, write
from lab import Lab, wait_until
from load import http_load

pytestmark = pytest.mark.slow

V2 = "${REGISTRY}/echo:v2"
ENDLESS = "/slow?ms=600000"


@pytest.fixture(scope="module")
def lab():
    with Lab.started("--machines", "1") as started:
        yield started


def open_streams(lab, replica):
    table = lab.docker("m1", "exec", replica["name"], "netstat", "-tn")
    return [line for line in table.splitlines() if ":8080 " in line and "ESTABLISHED" in line]


@contextlib.contextmanager
def streams_to_every_replica(lab, project, hostname):
    found = replicas(lab, project)
    url = f"http://{lab.addresses['m1']}{ENDLESS}"
    curl = ("curl", "-s", "--noproxy", "*", "-H", f"Host: {hostname}", url)
    with contextlib.ExitStack() as streams:

        def all_have_one():
            streams.enter_context(lab.background("client", *curl))
            return all(open_streams(lab, one) for one in found)

        wait_until(all_have_one, "a stream to every replica")
        yield


def position(lines, *words):
    return next(n for n, line in enumerate(lines) if all(word in line for word in words))


def test_the_replicas_of_one_machine_drain_side_by_side(lab):
    service = {"stop_grace_period": "1s", "x_http": {"drain": "25s"}}
    deploy(lab, "chat", chat=web(**service))
    folder = write(lab, "chat", chat=web(V2, **service))
    with streams_to_every_replica(lab, "chat", "chat.lab.test"):
        done = lab.uc("deploy", "-y", cwd=folder)
    lines = (done.stdout + done.stderr).splitlines()
    assert sum("open requests and streams get up to 25s" in line for line in lines) == 3
    assert sum("requests were still open after 25s" in line for line in lines) == 3
    assert position(lines, "chat/3", "routed") < position(lines, "chat/1", "drained")


def test_a_stream_does_not_use_up_the_hold_of_a_replica_that_stops_first(lab):
    service = {"replicas": 1, "stop_grace_period": "1s", "volumes": ["/data"]}
    deploy(lab, "wiki", wiki=web(**service))
    folder = write(lab, "wiki", wiki=web(V2, **service))
    with (
        streams_to_every_replica(lab, "wiki", "wiki.lab.test"),
        http_load(lab, "wiki.lab.test", ["m1"], rate=20) as load,
    ):
        done = lab.uc("deploy", "-y", cwd=folder)
    assert "requests were still open after 5s" in done.stdout + done.stderr
    assert load.failures == []
