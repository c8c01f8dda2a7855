"""The ingress: ports and domains."""

import pytest
from cluster import containers, deploy, in_replica, remove_services, replicas, web, write
from lab import wait_until

# Visitors get an address of their own. On the client's usual address, their port might be taken by
# one of its other connections.
VISITOR = "198.18.0.3"
CURL = ("curl", "--silent", "--show-error", "--noproxy", "*", "--max-time", "10")
VISIT = f"""
import socket, sys
with socket.socket() as visitor:
    visitor.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    visitor.settimeout(20)
    visitor.bind(("{VISITOR}", int(sys.argv[1])))
    visitor.connect((sys.argv[2], 7000))
    visitor.sendall(b"GET / HTTP/1.1\\r\\nHost: any\\r\\n\\r\\n")
    print(visitor.recv(2000))
"""


@pytest.fixture(autouse=True)
def empty_cluster(lab):
    yield
    remove_services(lab)
    wait_until(lambda: not containers(lab), "every container to be gone")


def versions(lab, hostname, **options):
    return {lab.get(machine, hostname, **options).json()["version"] for machine in lab.machines}


def refusal(lab, project, **services):
    result = lab.uc("deploy", "-y", cwd=write(lab, project, **services), check=False)
    assert result.returncode == 1, result
    return result.stderr


def notices(plan):
    return "\n".join(notice["message"] for notice in plan["notices"])


@pytest.mark.slow
def test_a_port_is_private_then_public_then_private_and_port_80_is_the_default_route(lab):
    def publish(*ports):
        return deploy(
            lab, "shop", web=web(replicas=1, ports=[], x_machines="m1") | {"ports": ports}
        )

    def reached_on_loopback():
        ask = (*CURL, "127.0.0.1:7000")
        return [one for one in lab.machines if lab.run(one, *ask, check=False).returncode == 0]

    def assert_private():
        assert [lab.get(one, port=7000).status for one in lab.machines] == [0] * 3
        assert reached_on_loopback() == ["m1"]

    assert "public" not in notices(publish("127.0.0.1:7000:8080"))
    assert_private()

    assert "TCP port 7000 on every machine" in notices(publish("7000:8080", "80:8080"))
    assert versions(lab, None, port=7000) == versions(lab, "unclaimed.example.org") == {"v1"}
    assert reached_on_loopback() == lab.machines
    lab.run("client", "ip", "address", "replace", f"{VISITOR}/24", "dev", "eth0")
    for address in lab.addresses.values():
        # A visitor may use any source port, even one that the firewall guards.
        for port in (53, 1019, 51000, 51001, 51002):
            visit = ("/usr/bin/python3", "-c", VISIT, port, address)
            assert " 200 " in lab.run("client", *visit).stdout
        ask = ("timeout", "10", "wget", "-qO-", f"http://{address}:7000")
        assert '"v1"' in in_replica(lab, replicas(lab, "shop")[0], *ask).stdout

    publish("127.0.0.1:7000:8080")
    assert_private()
    assert "left to the machines' sshd" in refusal(
        lab, "blog", app=web(ports=[]) | {"ports": ["22:8080"]}
    )


@pytest.mark.slow
def test_a_port_that_sshd_has_on_one_machine_is_left_to_it(lab):
    with lab.background("m2", "/usr/sbin/sshd", "-D", "-p", 2222, "-o", "PidFile=none"):
        greeting = ("ssh-keyscan", "-p", 2222, lab.addresses["m2"])
        wait_until(lambda: lab.run("client", *greeting).stdout, "sshd")
        folder = write(lab, "git", app=web(replicas=1, ports=["2222:8080"]))
        result = lab.uc("deploy", "-y", cwd=folder, check=False)
        assert result.returncode == 3
        assert "TCP port 2222 is taken by another program" in result.stdout + result.stderr
        assert lab.run("client", *greeting).stdout


def test_a_reserved_domain_spells_a_public_address(lab):
    assert "--public-ip" in lab.uc("dns", "reserve", "-y", check=False).stderr
    assert "was not reserved" in lab.uc("dns", "release", "-y", check=False).stderr
    lab.uc("machine", "update", "m2", "--public-ip", lab.addresses["m2"], "-y")
    lab.uc("dns", "reserve", "-y")
    assert lab.uc_json("dns", "show")["domain"] == "198-18-0-12.sslip.io"
    lab.uc("dns", "release", "-y")
    assert not lab.uc_json("dns", "show")["domain"]
    lab.uc("dns", "set", "lab.test", "-y")
