"""The ingress: protocols, certificates and ports. ACME is a pebble on `client`."""

import contextlib
import json

import pytest
from cluster import containers, deploy, in_replica, remove_services, replicas, web, write
from lab import wait_until
from protocols import mixed_load

CLIENT = "198.18.0.2"
# Visitors get an address of their own. On the client's usual address, their port might be taken by
# one of its other connections.
VISITOR = "198.18.0.3"
V2 = "${REGISTRY}/echo:v2"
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


@contextlib.contextmanager
def pebble(lab, addresses):
    """Runs an ACME authority that resolves hostnames as `addresses` says. The authority's own
    certificate is in api.pem, and the root of the certificates that it issues is in issuer.pem.
    """
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=pebble"
    names = f"-addext subjectAltName=IP:{CLIENT}"
    lab.shell("client", f"openssl {request} {names} -keyout api.key -out api.pem")
    settings = {"listenAddress": f"{CLIENT}:14000", "managementListenAddress": f"{CLIENT}:15000"}
    settings |= {"certificate": "api.pem", "privateKey": "api.key", "httpPort": 80}
    (lab.folder / "pebble.json").write_text(json.dumps({"pebble": settings}))
    resolver = "-http01 '' -https01 '' -tlsalpn01 '' -defaultIPv4 '' -defaultIPv6 ''"
    authority = "-config pebble.json -dnsserver 127.0.0.1:8053"
    with (
        lab.background("client", "sh", "-c", f"exec pebble-challtestsrv {resolver} >dns.log 2>&1"),
        lab.background(
            "client",
            *("sh", "-c", f"exec pebble {authority} >pebble.log 2>&1"),
            env={"PEBBLE_VA_NOSLEEP": "1"},
        ),
    ):
        root = ("--cacert", "api.pem", "-o", "issuer.pem", f"https://{CLIENT}:15000/roots/0")
        wait_until(lambda: lab.run("client", *CURL, *root), "pebble")
        for hostname, address in addresses.items():
            record = json.dumps({"host": hostname, "addresses": [address]})
            add = (*CURL, "--retry-connrefused", "--retry", 5, "-d", record, "127.0.0.1:8055/add-a")
            lab.run("client", *add)
        yield


def certificates(lab, *flags):
    return {one["hostname"]: one for one in lab.uc_json("caddy", "certs", *flags)}


def fingerprint(lab, machine, hostname, root):
    """Returns the fingerprint of the certificate that the machine serves, which must verify."""
    connect = f"-connect {lab.addresses[machine]}:443 -servername {hostname}"
    verify = f"-CAfile {root} -verify_return_error -verify_hostname {hostname}"
    script = (
        f"openssl s_client {connect} {verify} >seen.pem; openssl x509 -in seen.pem -outform der"
    )
    return lab.shell("client", f"{script} | sha256sum").stdout.split()[0]


def loads(lab):
    """Returns a value that changes whenever a machine's Caddy is reloaded."""
    stamp = "stat -c %i.%y /run/uc/caddy/config.json"
    return [lab.shell(machine, stamp).stdout for machine in lab.machines]


def versions(lab, hostname, **options):
    return {lab.get(machine, hostname, **options).json()["version"] for machine in lab.machines}


def refusal(lab, project, **services):
    result = lab.uc("deploy", "-y", cwd=write(lab, project, **services), check=False)
    assert result.returncode == 1, result
    return result.stderr


def notices(plan):
    return "\n".join(notice["message"] for notice in plan["notices"])


def test_an_update_refuses_no_protocol_and_all_machines_serve_pebbles_one_certificate(lab):
    # Each hostname is validated through one machine, whichever machine orders its certificate.
    hostnames = {f"{machine}.example.org": address for machine, address in lab.addresses.items()}
    service = web(
        ports=[f"{name}:8080/https" for name in hostnames] + ["plain.example.org:8080/http"]
    ) | {"ports": ["7000:8080", "7000:8080/udp"]}
    before = loads(lab)
    shown_notices = notices(deploy(lab, "shop", web=service))
    for words in ("https://m1.example.org", "UDP port 7000 on every machine", "--acme-ca"):
        assert words in shown_notices
    (lab.folder / "root.pem").write_text(lab.uc("caddy", "root").stdout)
    for machine in lab.machines:
        listed = certificates(lab, "-m", machine)["web.lab.test"]
        assert (listed["state"], listed["internal"]) == ("valid", True)
        assert fingerprint(lab, machine, "web.lab.test", "root.pem") == listed["fingerprint"]

    with pebble(lab, hostnames):
        options = f"email ops@example.org\nacme_ca https://{CLIENT}:14000/dir\nacme_ca_root api.pem"
        (lab.folder / "Caddyfile").write_text(f"{{\n{options}\n}}\n")
        lab.uc("caddy", "deploy", "-y", "--caddyfile", "Caddyfile")
        # Nothing tells pebble where web.lab.test is.
        expected = dict.fromkeys(hostnames, "valid") | {"web.lab.test": "failed"}

        def settled():
            listed = certificates(lab)
            assert {name: one["state"] for name, one in listed.items()} == expected, listed
            return listed

        listed = wait_until(settled, "the certificates")
        assert "web.lab.test" in listed["web.lab.test"]["problem"]
    assert (lab.folder / "pebble.log").read_text().count("Issued certificate") == len(hostnames)

    with mixed_load(lab, "m1.example.org", "plain.example.org", "issuer.pem") as answers:
        deploy(lab, "shop", web=service | {"image": V2})
    assert len(answers) == 7 * len(lab.machines)
    for client, counts in answers.items():
        # An answer that is on its way when a flow moves is lost, and a flow moves at most once for
        # each replica.
        assert not client.startswith("udp-flow") or counts.pop("lost", 0) <= 3
        assert set(counts) == {"v1", "v2"}, client
    for name in hostnames:
        served = {fingerprint(lab, machine, name, "issuer.pem") for machine in lab.machines}
        assert served == {listed[name]["fingerprint"]}

    lab.uc("caddy", "deploy", "-y", "--caddyfile", "")
    wait_until(lambda: fingerprint(lab, "m2", "m1.example.org", "root.pem"), "the own authority")
    assert loads(lab) == before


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
