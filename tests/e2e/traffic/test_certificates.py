"""Certificates: the cluster's own, added ones, and those from a pebble on `client`."""

import json
import re

import pytest
from acme_servers import BUSY, CLIENT, DNS_API, DNS_PASSWORD, PEBBLE, pebble
from advice import follow
from cluster import containers, deploy, remove_services, web
from lab import wait_until
from protocols import mixed_load

V2 = "${REGISTRY}/echo:v2"
ACME = ("--acme-ca", PEBBLE, "--acme-ca-root", "api.pem", "--email", "ops@example.org")
NEW = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256"


@pytest.fixture(autouse=True)
def empty_cluster(lab):
    yield
    lab.uc("ingress", "deploy", "-y", "--caddyfile", "", "--acme-ca", "", "--dns-provider", "")
    for name in {one["name"] for one in lab.uc_json("cert", "ls") if "name" in one}:
        lab.uc("cert", "rm", "-y", name)
    remove_services(lab)
    wait_until(lambda: not containers(lab), "every container to be gone")


def certificates(lab, *flags):
    return {one["hostname"]: one for one in lab.uc_json("cert", "ls", *flags)}


def await_states(lab, states):
    def settled():
        listed = certificates(lab)
        assert {name: listed[name]["state"] for name in states} == states, listed
        return listed

    return wait_until(settled, "the certificates")


def await_problem(lab, hostname, words):
    def has_it():
        assert words in certificates(lab)[hostname]["problem"]
        return True

    wait_until(has_it, "the problem")


def fingerprint(lab, machine, hostname, root):
    """Returns the fingerprint of the certificate that the machine serves, which must verify."""
    connect = f"-connect {lab.addresses[machine]}:443 -servername {hostname}"
    verify = f"-CAfile {root} -verify_return_error -verify_hostname {hostname}"
    script = (
        f"openssl s_client {connect} {verify} >seen.pem; openssl x509 -in seen.pem -outform der"
    )
    return lab.shell("client", f"{script} | sha256sum").stdout.split()[0]


def served(lab, hostname, root):
    return {fingerprint(lab, machine, hostname, root) for machine in lab.machines}


def issue(lab, stem, hostname, days=90):
    """Writes STEM.pem and STEM.key, which middle.pem and above it ca.pem have signed."""
    if not (lab.folder / "ca.pem").exists():
        lab.shell(
            "client",
            f"{NEW} -subj /CN=ca -keyout ca.key -out ca.pem\n"
            f"{NEW} -subj /CN=middle -keyout middle.key -out middle.pem -CA ca.pem -CAkey ca.key",
        )
    lab.shell(
        "client",
        f"{NEW} -subj /CN=site -days {days} -addext 'subjectAltName=DNS:{hostname}' "
        f"-keyout {stem}.key -out {stem}.pem -CA middle.pem -CAkey middle.key",
    )
    return f"{stem}.pem", "middle.pem", f"{stem}.key"


def issued_by_pebble(lab):
    return (lab.folder / "pebble.log").read_text().count("Issued certificate")


def haproxies(lab):
    """Returns HAProxy's processes, to which each reload adds one."""
    return {
        (one, pid)
        for one in lab.machines
        for pid in lab.run(one, "pgrep", "-x", "haproxy").stdout.split()
    }


def test_an_update_refuses_no_protocol_and_all_machines_serve_pebbles_one_certificate(lab):
    # Each hostname is validated through one machine, whichever machine orders its certificate.
    hostnames = {f"{machine}.example.org": address for machine, address in lab.addresses.items()}
    service = web(
        ports=[f"{name}:8080/https" for name in hostnames] + ["plain.example.org:8080/http"]
    ) | {"ports": ["7000:8080", "7000:8080/udp"]}
    shown_notices = json.dumps(deploy(lab, "shop", web=service)["notices"])
    before = haproxies(lab)
    for words in ("https://m1.example.org", "UDP port 7000 on every machine", "--acme-ca"):
        assert words in shown_notices
    (lab.folder / "root.pem").write_text(lab.uc("ingress", "root").stdout)
    for machine in lab.machines:
        listed = certificates(lab, "-m", machine)["web.lab.test"]
        assert (listed["state"], listed["internal"]) == ("valid", True)
        assert fingerprint(lab, machine, "web.lab.test", "root.pem") == listed["fingerprint"]

    with pebble(lab, hostnames):
        options = f"email ops@example.org\nacme_ca {PEBBLE}\nacme_ca_root api.pem"
        (lab.folder / "Caddyfile").write_text(f"{{\n{options}\n}}\n")
        lab.uc("ingress", "deploy", "-y", "--caddyfile", "Caddyfile")
        # Nothing tells pebble where web.lab.test is.
        expected = dict.fromkeys(hostnames, "valid") | {"web.lab.test": "failed"}
        listed = await_states(lab, expected)
        assert set(listed) == set(expected)
        assert "web.lab.test" in listed["web.lab.test"]["problem"]
    assert issued_by_pebble(lab) == len(hostnames)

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

    lab.uc("ingress", "deploy", "-y", "--caddyfile", "")
    wait_until(lambda: fingerprint(lab, "m2", "m1.example.org", "root.pem"), "the own authority")
    assert haproxies(lab) <= before


def test_a_file_that_is_not_pem_gets_a_command_that_converts_it(lab):
    issue(lab, "site", "unused.example.org")
    lab.shell(
        "client",
        """
        openssl x509 -in site.pem -outform der -out 'my site.der'
        openssl pkey -in site.key -outform der -out key.der
        openssl crl2pkcs7 -nocrl -certfile site.pem -out site.p7b
        openssl crl2pkcs7 -nocrl -certfile site.pem -outform der -out site.p7c
        openssl pkey -in site.key -aes128 -passout pass:word -out locked.key
        openssl pkcs12 -export -in site.pem -inkey site.key -passout pass:word -out site.pfx
        """,
    )
    for file, other, password in [
        ("my site.der", "site.key", ""),
        ("key.der", "site.pem", ""),
        ("site.p7b", "site.key", ""),
        ("site.p7c", "site.key", ""),
        ("locked.key", "site.pem", " -passin pass:word"),
        ("site.pfx", "middle.pem", " -passin pass:word"),
    ]:
        refusal = lab.uc("cert", "add", file, other, check=False).stderr
        lab.shell("client", re.search(r"openssl .*", refusal)[0] + password)
        assert "serves no site yet" in lab.uc("cert", "add", f"{file}.pem", other).stdout
    assert certificates(lab)["unused.example.org"]["state"] == "unused"


@pytest.mark.slow
def test_added_certificates_are_served_at_once_and_changing_them_fails_no_request(lab):
    sites = ["a.example.org:8080/https", "b.example.org:8080/https", "plain.example.org:8080/http"]
    deploy(
        lab, "shop", web=web(replicas=1, ports=sites) | {"ports": ["7000:8080", "7000:8080/udp"]}
    )
    wildcard = lab.uc_json("cert", "add", *issue(lab, "wild", "*.example.org"))
    assert wildcard["sites"] == ["a.example.org", "b.example.org"]
    assert served(lab, "a.example.org", "ca.pem") == {wildcard["fingerprint"]}

    with mixed_load(lab, "a.example.org", "plain.example.org", "ca.pem") as answers:
        exact = lab.uc_json("cert", "add", *issue(lab, "a", "a.example.org", days=5))
        assert served(lab, "a.example.org", "ca.pem") == {exact["fingerprint"]}
        assert served(lab, "b.example.org", "ca.pem") == {wildcard["fingerprint"]}

        status = lab.uc("status", check=False)
        assert "The added certificate of a.example.org ends on" in status.stdout
        # The renewed files come as Windows saves them, with the key first.
        pem = "".join(
            (lab.folder / name).read_text() for name in reversed(issue(lab, "a", "a.example.org"))
        )
        (lab.folder / "all.pem").write_bytes(pem.replace("\n", "\r\n").encode("utf-16"))
        follow(lab, status, "Add a new one", fill={"CHAIN KEY": "all.pem"})
        assert served(lab, "a.example.org", "ca.pem").isdisjoint(
            {exact["fingerprint"], wildcard["fingerprint"]}
        )
        assert lab.uc_json("status")["problems"] == []

        lab.uc("cert", "rm", "-y", "a.example.org")
        assert served(lab, "a.example.org", "ca.pem") == {wildcard["fingerprint"]}
    assert {outcome for counts in answers.values() for outcome in counts} == {"v1"}
    for command in ("cert ls", "ingress config", "ingress logs", "machine logs"):
        assert "PRIVATE KEY" not in lab.uc(*command.split()).stdout

    lab.uc("cert", "rm", "-y", "*.example.org")
    (lab.folder / "root.pem").write_text(lab.uc("ingress", "root").stdout)
    assert len(served(lab, "a.example.org", "root.pem")) == len(lab.machines)


@pytest.mark.slow
def test_one_wildcard_from_the_dns_challenge_serves_a_domains_sites(lab):
    names = ["apps.example.org", "a.apps.example.org", "b.apps.example.org"]
    deploy(lab, "shop", web=web(replicas=1, ports=[f"{name}:8080/https" for name in names]))
    for machine in lab.machines:
        lab.shell(machine, f"echo {CLIENT} ns.example.org >> /etc/hosts; chmod -x /usr/bin/lego")
    dns = ["--wildcard", names[0], "--dns-provider", "httpreq", "--dns-resolver", CLIENT]
    for setting in (f"ENDPOINT={DNS_API}", "USERNAME=uc", "PASSWORD=wrong-horse"):
        dns += ["--dns-env", f"HTTPREQ_{setting}"]
    with pebble(lab, {}):
        shown = lab.uc("ingress", "deploy", "-y", *ACME, *dns).stdout
        await_problem(lab, names[1], "apt-get install lego")
        lab.run("m3", "chmod", "+x", "/usr/bin/lego")
        await_problem(lab, names[1], "uc:$HTTPREQ_PASSWORD is wrong")
        status = lab.uc_json("status", check=False)
        assert [one["subject"] for one in status["problems"] if "apps" in one["subject"]] == [
            "*.apps.example.org"
        ]

        password = {"HTTPREQ_PASSWORD": DNS_PASSWORD}
        shown += lab.uc("ingress", "deploy", "-y", "--dns-env", *password, env=password).stdout
        listed = await_states(lab, dict.fromkeys(names, "valid"))
        assert issued_by_pebble(lab) == 1

        deploy(lab, "blog", web=web(replicas=1, ports=[], x_caddy="*.blog.example.org {\n}"))
        snippets = await_states(lab, {"*.blog.example.org": "valid"})["*.blog.example.org"]
    assert served(lab, "any.blog.example.org", "issuer.pem") == {snippets["fingerprint"]}
    # lego uses the cluster's account, and so does the order for web.lab.test.
    assert (lab.folder / "pebble.log").read_text().count("accounts in memory") == 1
    for name in names:
        assert served(lab, name, "issuer.pem") == {listed["*.apps.example.org"]["fingerprint"]}
    assert "horse" not in shown + json.dumps(status) + lab.uc("machine", "logs", "-n", 1000).stdout


@pytest.mark.slow
def test_a_busy_authority_is_left_alone(lab):
    deploy(lab, "shop", web=web(replicas=1, ports=["busy.example.org:8080/https"]))
    with pebble(lab, {}):
        lab.uc("ingress", "deploy", "-y", *ACME[2:], "--acme-ca", BUSY)
        log = lab.folder / "busy.log"
        await_problem(lab, "busy.example.org", "allow no try before")
        wait_until(lambda: "pending" not in json.dumps(certificates(lab)), "every hostname to wait")
        asked = log.read_text()
        lab.uc("ingress", "deploy", "-y")
        assert "come back later" in certificates(lab)["busy.example.org"]["problem"]
        assert log.read_text() == asked


@pytest.mark.slow
def test_the_http_challenge_passes_a_cdn_that_redirects_to_https(lab):
    names = ["cdn.example.org", "origin.example.org"]
    deploy(lab, "shop", web=web(replicas=1, ports=[f"{name}:8080/https" for name in names]))
    with pebble(lab, {names[0]: CLIENT, names[1]: lab.addresses["m2"]}):
        lab.uc("ingress", "deploy", "-y", *ACME)
        listed = await_states(lab, dict.fromkeys(names, "valid"))
    assert served(lab, names[0], "issuer.pem") == {listed[names[0]]["fingerprint"]}
