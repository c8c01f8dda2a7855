"""Paths, x-http, maintenance pages, trusted proxies and a project's own proxy, as visitors meet
them."""

import time

import pytest
from cluster import containers, deploy, remove_services, web, write
from lab import wait_until
from load import http_load

CLIENT = "198.18.0.2"
V2 = "${REGISTRY}/echo:v2"


@pytest.fixture(autouse=True)
def empty_cluster(lab):
    yield
    remove_services(lab)


def curl(lab, url, *flags, machine="m2"):
    """Returns the response with its head. Every hostname leads to `machine`."""
    connect = ("--noproxy", "*", "--connect-to", f"::{lab.addresses[machine]}:")
    return lab.run("client", "curl", "-ksSi", "-m", 40, *connect, *flags, url).stdout


def status(lab, url, *flags, **options):
    return int(curl(lab, url, *flags, **options).split()[1])


def test_two_services_share_a_hostname_and_each_has_its_own_options(lab):
    compose = """
        services:
          web:
            image: ${REGISTRY}/echo:v1
            healthcheck: &check {test: [CMD, echo-server, --check]}
            x-ports: [shop.example.org:8080/https]
            x-http:
              redirect_from: [www.example.org]
              headers: {Content-Security-Policy: "default-src 'self'; x %[src] $$HOME"}
          api:
            image: ${REGISTRY}/echo:v2
            healthcheck: *check
            x-ports: [shop.example.org/api:8080/https]
            x-http: {strip_prefix: true, basic_auth: staff, max_body: 1kb}
        secrets:
          staff: {file: staff.txt}
    """
    folder = lab.project("shop", compose, {"staff.txt": "ann:hunter2\n"})
    lab.uc("deploy", "-y", cwd=folder)
    site, login = "https://shop.example.org", ("-u", "ann:hunter2")
    for machine in lab.machines:
        page = curl(lab, f"{site}/apis", machine=machine)
        assert '"version": "v1"' in page
        assert "content-security-policy: default-src 'self'; x %[src] $HOME\n" in page
        assert status(lab, f"{site}/api/users", machine=machine) == 401
    answer = curl(lab, f"{site}/api/users", *login)
    assert ('"version": "v2"' in answer, '"path": "/users"' in answer) == (True, True)
    assert "content-security-policy" not in answer
    # Over HTTP/2, HAProxy may reset the stream of a body that it has refused before its end.
    assert status(lab, f"{site}/api", *login, "--http1.1", "-d", "x" * 1025) == 413
    assert status(lab, site, "-d", "x" * 1025) == 200
    assert f"location: {site}/a?b\n" in curl(lab, "https://www.example.org/a?b")
    assert "hunter2" not in lab.uc("ingress", "config").stdout

    lab.uc("maintenance", "on", "web")
    assert [status(lab, site, machine=machine) for machine in lab.machines] == [503] * 3
    assert status(lab, f"{site}/api", *login) == 200
    lab.uc("maintenance", "on", "web", "--allow", CLIENT)
    assert status(lab, site) == 200
    lab.uc("maintenance", "off", "web")


@pytest.mark.slow
def test_only_a_trusted_proxy_names_the_visitor_that_allow_and_rate_limit_see(lab):
    options = {"allow": ["203.0.113.0/24"], "rate_limit": "2/1h"}
    deploy(lab, "shop", web=web(replicas=1, x_http=options))

    def visit(address):
        return status(lab, "http://web.lab.test", "-H", f"X-Forwarded-For: {address}")

    assert visit("203.0.113.7") == 403
    lab.uc("ingress", "deploy", "-y", "--trusted-proxy", CLIENT)
    wait_until(lambda: visit("203.0.113.1") == 200, "the proxy to be trusted")
    assert [visit("203.0.113.7") for _ in range(3)] == [200, 200, 429]
    assert (visit("203.0.113.8"), visit("203.0.113.8, 192.0.2.1")) == (200, 403)
    lab.uc("ingress", "deploy", "-y", "--trusted-proxy", "")


@pytest.mark.slow
def test_a_projects_own_proxy_gets_what_no_site_claims_on_both_ports(lab):
    deploy(lab, "shop", web=web(V2, replicas=1, ports=["shop.example.org:8080/https"]))
    own = web(replicas=1, ports=[]) | {"ports": ["80:8080", "443:8080"]}
    deploy(lab, "edge", proxy=own)
    for machine in lab.machines:
        assert '"v2"' in curl(lab, "https://shop.example.org", machine=machine)
        assert '"v1"' in curl(lab, "http://other.example.org", machine=machine)
        assert '"v1"' in curl(lab, "http://other.example.org:443", machine=machine)


@pytest.mark.slow
def test_one_replica_with_a_volume_is_updated_restarted_and_moved_without_an_error(lab):
    service = web(replicas=1) | {"volumes": ["data:/data"]}

    def apply(**changes):
        folder = write(lab, "shop", web=service | changes)
        text = (folder / "compose.yaml").read_text()
        (folder / "compose.yaml").write_text(text[:-1] + ', "volumes": {"data": {}}}')
        return lab.uc("deploy", "-y", cwd=folder, check=False).returncode

    assert apply() == 0
    ((machine, *_),) = containers(lab, project="shop").values()
    target = next(one for one in lab.machines if one != machine)
    with http_load(lab, "web.lab.test", lab.machines) as load:
        assert apply(image=V2) == 0
        lab.uc("restart", "-y", "web")
        lab.uc("volume", "move", "-y", "shop_data", target)
        time.sleep(1)
    assert (load.failures, set(load.versions)) == ([], {"v1", "v2"})

    lab.uc("stop", "-y", "web")
    assert lab.get("m1", "web.lab.test", timeout=20).status == 503


@pytest.mark.slow
def test_a_machine_that_is_cut_off_from_the_replicas_fails_its_health_check(lab):
    def health(machine):
        return lab.get(machine, "any", "/.well-known/uc/health")

    deploy(lab, "shop", web=web(replicas=2, x_machines=["m1", "m2"]))
    lab.control("partition", "m3")
    try:
        wait_until(lambda: health("m3").body == "unreachable\n", "m3 to fail its check")
        assert [health(machine).status for machine in lab.machines] == [200, 200, 503]
    finally:
        lab.control("heal")
    wait_until(lambda: health("m3").status == 200, "m3 to pass its check")
    wait_until(lambda: lab.uc("status"), "the cluster to be whole")
