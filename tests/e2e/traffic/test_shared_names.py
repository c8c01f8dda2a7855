"""Short names across shared networks, and `ipv4_address`."""

import json

import pytest
from cluster import in_replica, replicas
from lab import Lab, wait_until
from load import calls_from

pytestmark = pytest.mark.slow

FIXED = "10.77.5.53"
# Every run uses the same port, so that conntrack takes all of them for one flow.
ASK_UDP = f"""
import socket
asker = socket.socket(type=socket.SOCK_DGRAM)
asker.bind(("", 40000))
asker.settimeout(1)
asker.connect(("{FIXED}", 8080))
asker.send(b"?")
print(asker.recv(1000).decode())
"""
# Answers every question with 10.1.2.3.
NAME_SERVER = """
import socket
server = socket.socket(type=socket.SOCK_DGRAM)
server.bind(("", 53))
print("listening", flush=True)
while True:
    query, asker = server.recvfrom(512)
    question = query[12 : query.index(0, 12) + 5]
    head = query[:2] + bytes.fromhex("8180 0001 0001 0000 0000")
    server.sendto(head + question + bytes.fromhex("c00c 0001 0001 00000000 0004 0a010203"), asker)
"""


@pytest.fixture(scope="module")
def lab():
    with Lab.started("--machines", "2") as started:
        yield started


def echo(machine, version="v1", **more):
    return {"image": "${REGISTRY}/echo:" + version, "x-machines": machine, "init": True} | more


def deploy_on(lab, project, services, check=True):
    networks = {"edge": {"name": "edge"}, "inner": {}}
    folder = lab.project(project, json.dumps({"services": services, "networks": networks}))
    return lab.uc("deploy", "-y", cwd=folder, check=check)


def one(lab, project, service):
    (replica,) = (each for each in replicas(lab, project) if each["service"] == service)
    return replica


def python_in(lab, replica, program):
    """Returns the command that runs the program in the replica's network, on its machine."""
    pid = lab.docker(replica["machine"], "inspect", "--format", "{{.State.Pid}}", replica["name"])
    return ("nsenter", "--target", pid, "--net", "/usr/bin/python3", "-c", program)


def version_at(lab, caller, host):
    ask = ("timeout", 5, "wget", "-qO-", f"http://{host}:8080/")
    answer = in_replica(lab, caller, *ask, check=False).stdout
    return json.loads(answer)["version"] if answer else None


def test_short_names_cross_a_shared_network_and_nothing_else(lab):
    networks = {"edge": {"aliases": ["outer"]}, "inner": {"aliases": ["private"]}}
    wiki = {
        "web": echo("m1", container_name="my-wiki", networks=networks),
        "db": echo("m1", networks=["edge"]),
    }
    deploy_on(lab, "wiki", wiki)
    # The job asks for db before its project's db has a container.
    early = ["sh", "-c", "! timeout 2 wget -qO- db:8080"]
    awaits = {"early": {"condition": "service_completed_successfully"}}
    front = {
        "proxy": echo(
            "m2",
            networks=["edge"],
            external_links=["wiki_web_1:site"],
            environment={"UPSTREAM": "http://web:8080"},
        ),
        "early": echo("m2", networks=["edge"], command=early),
        "db": echo("m2", "v2", networks=["edge"], depends_on=awaits),
    }
    deploy_on(lab, "front", front)
    deploy_on(lab, "apart", {"app": echo("m1")})
    proxy, stranger = one(lab, "front", "proxy"), one(lab, "apart", "app")
    for name in ("web", "my-wiki", "outer", "site", "wiki-web-1"):
        assert version_at(lab, proxy, name) == "v1", name
        assert version_at(lab, stranger, name) is None, name
    assert version_at(lab, proxy, "private") is None
    assert version_at(lab, proxy, "db") == "v2"
    lab.uc("stop", "db.front")
    assert version_at(lab, proxy, "db") is None

    staging = {"web": echo("m1", "v2", networks=["edge"])}
    refused = deploy_on(lab, "staging", staging, check=False)
    assert refused.returncode == 1 and "web.wiki.svc.internal" in refused.stderr
    front["proxy"]["environment"] = {"UPSTREAM": "http://web.wiki.svc.internal:8080"}
    deploy_on(lab, "front", front)
    assert "no longer resolve" in deploy_on(lab, "staging", staging).stdout
    proxy = one(lab, "front", "proxy")
    assert version_at(lab, proxy, "web") is None
    assert version_at(lab, proxy, "web.wiki.svc.internal") == "v1"


def test_a_fixed_address_leads_to_its_own_projects_service_through_updates(lab):
    def project(version, address=FIXED):
        return {
            "server": echo("m1", version, networks={"inner": {"ipv4_address": address}}),
            "near": echo("m1", networks=["inner"]),
            "far": echo("m2", networks=["inner"]),
        }

    deploy_on(lab, "one", project("v1"))
    deploy_on(lab, "two", project("v2"))
    for name, version in (("one", "v1"), ("two", "v2")):
        for service in ("near", "far", "server"):
            assert version_at(lab, one(lab, name, service), FIXED) == version, (name, service)

    far = one(lab, "one", "far")

    def answers_udp(version):
        return f'"{version}"' in lab.run("m2", *python_in(lab, far, ASK_UDP), check=False).stdout

    assert answers_udp("v1")
    with calls_from(lab, far, FIXED, rate=50) as load:
        deploy_on(lab, "one", project("v2"))
    assert load.sent > 0 and not load.failures
    wait_until(lambda: answers_udp("v2"), "the flow to move to the new replica")

    lab.shell("m2", "nft delete table ip uc-services")
    wait_until(lambda: version_at(lab, far, FIXED) == "v2", "the rules to be repaired")
    refused = deploy_on(lab, "one", project("v2", "10.210.9.53"), check=False)
    assert "`ipv4_address: 172.30.0.53`" in refused.stderr
    deploy_on(lab, "one", project("v2", "10.77.5.54"))
    assert version_at(lab, far, "10.77.5.54") == "v2"
    wait_until(lambda: version_at(lab, far, FIXED) is None, "the old address to go")


def test_a_fixed_address_is_another_services_name_server(lab):
    services = {
        "resolver": echo("m1", networks={"inner": {"ipv4_address": FIXED}}),
        "app": echo("m2", networks=["inner"], dns=FIXED),
    }
    deploy_on(lab, "names", services)
    with lab.background(
        "m1", *python_in(lab, one(lab, "names", "resolver"), NAME_SERVER)
    ) as server:
        server.stdout.readline()
        lookup = ("nslookup", "-type=a", "only.example.")
        assert "10.1.2.3" in in_replica(lab, one(lab, "names", "app"), *lookup).stdout
