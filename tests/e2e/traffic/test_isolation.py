"""Names inside the cluster, and who can reach what."""

import pytest
from cluster import deploy, in_replica, replicas, web
from lab import wait_until

CONTROL_PORTS = {"daemon": 51000, "etcd": 51001, "etcd's peers": 51002}


@pytest.fixture(scope="module")
def projects(lab):
    """Deploys two projects, each with an `app` on m1 and a `db`. The shop's `db` is on every
    machine.
    """
    app = web(replicas=1, ports=[], x_machines="m1")
    deploy(lab, "shop", app=app, db=web(ports=[]), **{"Mail_Worker.v2": app})
    deploy(lab, "blog", app=app, db=web("${REGISTRY}/echo:v2", 1, [], x_machines="m3"))
    return {name: replicas(lab, name) for name in ("shop", "blog")}


def of(projects, project, service):
    return [one for one in projects[project] if one["service"] == service]


def addresses(some):
    return sorted(one["address"] for one in some)


def lookup(lab, replica, name):
    """Returns the name's addresses, in the order of the DNS answer."""
    out = in_replica(lab, replica, "nslookup", "-type=a", name, check=False).stdout
    starts = ("Address: 10.", "Address: 240.")
    return [line.split()[1] for line in out.splitlines() if line.startswith(starts)]


def fetch(lab, replica, name):
    return in_replica(lab, replica, "wget", "-qO-", f"http://{name}:8080/", check=False).stdout


def mesh_addresses(lab):
    machines = lab.uc_json("machine", "ls")
    return {one["name"]: one["subnet"].replace(".0/24", ".1") for one in machines}


def connects(lab, host, *prefix, address, port):
    probe = ("busybox", "timeout", 1, "busybox", "nc", address, port, "-e", "true")
    return lab.run(host, *prefix, *probe, check=False).returncode == 0


def test_each_project_sees_only_its_own_db(lab, projects):
    for project, version in (("shop", "v1"), ("blog", "v2")):
        (app,) = of(projects, project, "app")
        for name in ("tasks.db", "db.internal"):
            assert sorted(lookup(lab, app, name)) == addresses(of(projects, project, "db"))
        for name in ("db", "db.internal"):
            assert f'"version": "{version}"' in fetch(lab, app, name)


def test_dns_handles_other_projects_prefixes_and_names_that_are_not_dns_labels(lab, projects):
    (app,) = of(projects, "shop", "app")
    by_machine = {one["machine"]: one for one in of(projects, "shop", "db")}
    assert lookup(lab, app, "db.blog.internal") == []
    assert sorted(lookup(lab, app, "db.shop.internal")) == addresses(by_machine.values())
    assert lookup(lab, app, "nearest.db.internal")[0] == by_machine["m1"]["address"]
    assert len({lookup(lab, app, "rr.db.internal")[0] for _ in range(6)}) == 3
    m3 = by_machine["m3"]
    assert m3["machine_id"] in fetch(lab, app, f"{m3['machine_id']}.m.db.internal")
    assert '"version": "v1"' in fetch(lab, app, "Mail_Worker.v2")


def test_a_container_and_an_unprivileged_user_reach_no_control_port_or_socket(lab, projects):
    (app,) = of(projects, "shop", "app")
    mesh = mesh_addresses(lab)
    for machine in ("m1", "m2"):
        for name, port in CONTROL_PORTS.items():
            target = {"address": mesh[machine], "port": port}
            reached = [
                connects(lab, "m1", *prefix, **target)
                for prefix in (
                    (),
                    ("docker", "exec", app["name"]),
                    ("runuser", "-u", "guest", "--"),
                )
            ]
            assert (machine, name, reached) == (machine, name, [True, False, False])
    assert not connects(lab, "client", address=lab.addresses["m1"], port=CONTROL_PORTS["daemon"])

    sockets = lab.run("m1", "find", "/run/uc", "/run/wireguard", "-type", "s").stdout.split()
    assert any("haproxy" in path for path in sockets)
    assert "/run/uc/uc.sock" in sockets
    connect = "import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1])"
    for path in sockets:
        as_guest = ("runuser", "-u", "guest", "--", "/usr/bin/python3", "-c", connect, path)
        assert "PermissionError" in lab.run("m1", *as_guest, check=False).stderr, path
    assert lab.run(
        "m1", "runuser", "-u", "guest", "--", "ls", "/var/lib/uc", check=False
    ).returncode


def test_without_a_certificate_even_root_gets_nothing_from_the_store(lab):
    store = f"https://{mesh_addresses(lab)['m1']}:{CONTROL_PORTS['etcd']}/version"
    curl = ("curl", "--silent", "--noproxy", "*", "--cacert", "/var/lib/uc/tls/ca.pem", store)
    assert "etcdserver" in lab.run("m1", *curl, "--cert", "/var/lib/uc/tls/machine.pem").stdout
    assert lab.run("m1", *curl, check=False).stdout == ""


def test_a_removed_service_resolves_to_nothing_rather_than_to_another_projects(lab, projects):
    (app,) = of(projects, "blog", "app")
    lab.uc("rm", "-y", "db.blog")
    assert lookup(lab, app, "db") == lookup(lab, app, "db.internal") == []


def test_a_removed_machines_keys_give_no_access(lab, projects):
    mesh = mesh_addresses(lab)
    db = next(one for one in of(projects, "shop", "db") if one["machine"] == "m1")
    targets = [{"address": mesh[one], "port": 51000} for one in ("m1", "m2")]
    targets += [{"address": mesh["m1"], "port": 51001}, {"address": db["address"], "port": 8080}]
    assert all(connects(lab, "m3", **target) for target in targets)

    # Because m3 is not reset, it keeps its WireGuard key, its certificate and its daemon.
    lab.uc("machine", "rm", "m3", "--no-reset", "-y")
    wait_until(lambda: not any(connects(lab, "m3", **one) for one in targets), "the mesh to close")
    assert lab.uc("dns", "set", "evil.test", "-y", on="m3", check=False).returncode == 1
    assert lab.uc_json("dns", "show")["domain"] == "lab.test"
