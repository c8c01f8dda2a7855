"""Services that assume one host: shared namespaces and volumes, Docker's socket, and host ports."""

import json

import pytest
from cluster import await_ready, deploy, idle, remove_services, replicas, web, write
from lab import Lab, wait_until
from load import http_load

SOCKET = "/var/run/docker.sock:/var/run/docker.sock:ro"
BROKEN = {"command": ["sh", "-c", "exit 1"], "image": "${REGISTRY}/busybox"}


@pytest.fixture(scope="module")
def two_machines():
    with Lab.started("--machines", 2) as lab:
        yield lab


@pytest.fixture
def lab(two_machines):
    yield two_machines
    remove_services(two_machines)


def tunnel(**more):
    """Returns a service that publishes a site, but opens no port itself."""
    return {
        "image": "${REGISTRY}/busybox",
        "init": True,
        "command": ["sleep", "3600"],
        "x-ports": ["vpn.lab.test:8080/http"],
        "deploy": {"update_config": {"monitor": "1s"}},
    } | more


def app(version="v1", **more):
    return (
        web(f"${{REGISTRY}}/echo:{version}", replicas=1, ports=(), network_mode="service:tunnel")
        | more
    )


def running(lab, project):
    """Returns the project's running replicas by service."""
    return {one["service"]: one for one in replicas(lab, project) if one["state"] == "running"}


def await_version(lab, version):
    wait_until(lambda: lab.get("m1", "vpn.lab.test").json()["version"] == version, version)


def run_in(lab, project, service, script, **options):
    words = ("exec", "-T", f"{service}.{project}", "sh", "-c", script)
    return lab.uc(*words, **options).stdout.strip()


def test_a_sidecar_answers_on_its_owners_port_and_restarts_with_it(lab):
    deploy(lab, "side", tunnel=tunnel(), app=app())
    assert lab.get("m2", "vpn.lab.test").json()["version"] == "v1"
    before = running(lab, "side")
    assert before["app"]["address"] == before["tunnel"]["address"]
    lab.docker(before["tunnel"]["machine"], "kill", before["tunnel"]["name"])
    wait_until(lambda: running(lab, "side").get("app", {}).get("restarts"), "the joiner's restart")
    await_version(lab, "v1")


@pytest.mark.slow
def test_a_pair_is_updated_undone_and_drained_without_a_failed_request(lab):
    deploy(lab, "pair", tunnel=tunnel(), app=app())
    first = running(lab, "pair")
    with http_load(lab, "vpn.lab.test", lab.machines, rate=30) as load:
        lab.uc("service", "update", "-y", "tunnel.pair", "--env", "A=1")
        second = running(lab, "pair")
        assert second["app"]["name"] != first["app"]["name"]
        folder = write(lab, "pair", tunnel=tunnel(environment={"A": "2"}), app=app() | BROKEN)
        assert lab.uc("deploy", "-y", cwd=folder, check=False).returncode == 3
        assert running(lab, "pair")["app"]["name"] == second["app"]["name"]
    assert load.sent > 0 and not load.failures

    source = second["app"]["machine"]
    try:
        lab.uc("machine", "drain", "-y", source)
    finally:
        lab.uc("machine", "uncordon", source)
    moved = running(lab, "pair")
    assert moved["app"]["machine"] == moved["tunnel"]["machine"] != source
    await_version(lab, "v1")


@pytest.mark.slow
def test_a_joiner_alone_stops_first_and_is_undone(lab):
    hook = {"x-pre_deploy": {"command": ["true"], "timeout": "1m"}}
    side = idle(network_mode="service:tunnel", **hook)
    deploy(lab, "alone", tunnel=tunnel(), app=app(), side=side, caller=idle())
    owner = running(lab, "alone")["tunnel"]
    deploy(lab, "alone", tunnel=tunnel(), app=app("v2"), side=side, caller=idle())
    await_version(lab, "v2")
    folder = write(lab, "alone", tunnel=tunnel(), app=app() | BROKEN, side=side, caller=idle())
    assert lab.uc("deploy", "-y", cwd=folder, check=False).returncode == 3
    await_version(lab, "v2")
    assert running(lab, "alone")["tunnel"]["name"] == owner["name"]

    for service, host in (("caller", "app"), ("caller", "tunnel"), ("side", "app")):
        assert '"v2"' in run_in(lab, "alone", service, f"wget -qO- http://{host}:8080/")
    one_off = lab.uc("job", "run", "side.alone", "wget", "-qO-", "http://127.0.0.1:8080/")
    assert '"v2"' in one_off.stdout


@pytest.mark.slow
def test_a_pair_comes_back_after_stop_restart_and_reboot(lab):
    deploy(lab, "back", tunnel=tunnel(), app=app())
    machine = running(lab, "back")["app"]["machine"]
    lab.uc("stop", "tunnel.back")
    assert {one["state"] for one in replicas(lab, "back")} == {"stopped"}
    lab.uc("start", "tunnel.back")
    assert set(running(lab, "back")) == {"app", "tunnel"}
    lab.uc("restart", "tunnel.back")
    assert set(running(lab, "back")) == {"app", "tunnel"}
    await_version(lab, "v1")

    lab.control("kill", machine)
    lab.control("start", machine)
    await_ready(lab)
    await_version(lab, "v1")


@pytest.mark.slow
def test_a_joiner_is_as_isolated_as_its_owner(lab):
    services = {
        "tunnel": idle(networks=["back"]),
        "app": app(),
        "friend": idle(networks=["back"]),
        "stranger": idle(),
    }
    folder = lab.project("apart", json.dumps({"services": services, "networks": {"back": {}}}))
    lab.uc("deploy", "-y", cwd=folder)
    assert '"v1"' in run_in(lab, "apart", "friend", "wget -qO- http://app:8080/")
    address = running(lab, "apart")["app"]["address"]
    for host in ("app", address):
        script = f"timeout 2 wget -qO- http://{host}:8080/ || echo refused"
        assert run_in(lab, "apart", "stranger", script) == "refused"


@pytest.mark.slow
def test_processes_and_anonymous_volumes_are_shared_and_move_together(lab):
    def deploy_version(version):
        services = {
            "owner": idle(
                "/anon", ipc="shareable", container_name="own", environment={"V": version}
            ),
            "peer": idle(pid="service:owner", ipc="container:own", volumes_from=["owner:ro"]),
        }
        services["peer"]["volumes"] = ["data:/data"]
        compose = json.dumps({"services": services, "volumes": {"data": {}}})
        lab.uc("deploy", "-y", cwd=lab.project("share", compose))

    def check(version):
        assert run_in(lab, "share", "peer", "cat /anon/file") == "kept"
        assert f"V={version}" in run_in(lab, "share", "peer", "cat /proc/1/environ")
        ipc = "readlink /proc/self/ns/ipc"
        assert run_in(lab, "share", "peer", ipc) == run_in(lab, "share", "owner", ipc)

    deploy_version("1")
    run_in(lab, "share", "owner", "echo kept > /anon/file")
    assert run_in(lab, "share", "peer", "touch /anon/new || echo read-only") == "read-only"
    deploy_version("2")
    check("2")
    (target,) = set(lab.machines) - {running(lab, "share")["owner"]["machine"]}
    lab.uc("volume", "move", "-y", "share_data", target)
    assert {one["machine"] for one in running(lab, "share").values()} == {target}
    check("2")


@pytest.mark.slow
def test_a_container_name_follows_updates_and_undos_and_is_never_taken(lab):
    def named(version, **more):
        service = web(f"${{REGISTRY}}/echo:{version}", replicas=1, container_name="ledger") | more
        return write(lab, "tools", app=service, tool=idle(SOCKET, **{"x-machines": "m1"}))

    def holder():
        labels = json.loads(lab.docker("m1", "container", "inspect", "ledger"))[0]["Config"][
            "Labels"
        ]
        return " ".join(
            labels.get(key, "") for key in ("com.docker.compose.service", "uc.revision")
        )

    lab.docker("m1", "run", "-d", "--name", "ledger", lab.image("busybox"), "sleep", "600")
    result = lab.uc("deploy", "-y", cwd=named("v1"))
    assert "belongs to another container on m1" in result.stdout + result.stderr
    assert holder() == " "
    lab.docker("m1", "rm", "-f", "ledger")
    wait_until(lambda: holder() == "app 1", "the name to pass")

    lab.uc("deploy", "-y", cwd=named("v2"))
    assert holder() == "app 2"
    broken = named("v1", deploy={"update_config": {"order": "stop-first"}}, **BROKEN)
    assert lab.uc("deploy", "-y", cwd=broken, check=False).returncode == 3
    assert holder() == "app 2"

    # A new daemon finds the renamed container, and so does not make a second one.
    before = lab.docker("m1", "ps", "-aq")
    lab.control("kill", "m1")
    lab.control("start", "m1")
    await_ready(lab)
    wait_until(lambda: "app" in running(lab, "tools"), "app")
    assert lab.docker("m1", "ps", "-aq") == before
    assert lab.uc("logs", "app.tools").returncode == 0

    lab.docker("m1", "rm", "-f", "ledger")
    wait_until(lambda: holder() == "app 2", "a new container")
    remove_services(lab)
    assert "ledger" not in lab.docker("m1", "ps", "-a")


@pytest.mark.slow
def test_ports_on_the_host_are_reached_also_after_a_drain(lab):
    services = {
        "db": web(replicas=1, ports=()) | {"ports": ["127.0.0.1:5432:8080"], "volumes": ["d:/d"]},
        "api": web(replicas=1, ports=())
        | {"ports": [{"target": 8080, "published": "5433", "mode": "host"}]},
        "spread": web(replicas=1, ports=()) | {"ports": ["5434:8080"]},
        "local": idle(network_mode="host"),
        "bridged": idle(extra_hosts=["gateway:host-gateway"]),
    }
    folder = lab.project("ports", json.dumps({"services": services, "volumes": {"d": {}}}))
    lab.uc("deploy", "-y", cwd=folder)

    def check():
        for service, address in (
            ("local", "127.0.0.1:5432"),
            ("local", "127.0.0.1:5434"),
            ("bridged", "gateway:5433"),
            ("bridged", "gateway:5434"),
        ):
            assert '"v1"' in run_in(lab, "ports", service, f"timeout 5 wget -qO- http://{address}/")

    check()
    source = running(lab, "ports")["db"]["machine"]
    try:
        lab.uc("machine", "drain", "-y", "--move-volumes", source)
    finally:
        lab.uc("machine", "uncordon", source)
    assert source not in {one["machine"] for one in running(lab, "ports").values()}
    check()
