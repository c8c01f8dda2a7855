"""A running cluster of each release is upgraded to today's programs."""

import functools
import json
import subprocess
from pathlib import Path

import packages
import pytest
from advice import follow
from cluster import containers, in_replica, mesh_address, replicas, web, write
from lab import ROOT, UC_LAB, Lab, give_up, wait_until
from load import http_load
from visitors import lookup, page, visiting

pytestmark = pytest.mark.slow

RELEASES = {"0.1.0": "ce9cab3"}
BUILD = """
set -o pipefail
mkdir -p "$1"
cd "$1"
git -C "$2" archive "$3" | tar -x
tools/install-packages build
cmake --preset default
cmake --build --preset default --target uc ucd uc-lab
touch built
"""


def programs_of(commit):
    """Builds the commit once, and returns the folder of its programs."""
    folder = Path("/var/cache/uc-lab/releases") / commit
    if not (folder / "built").exists():
        known = subprocess.run(["git", "-C", ROOT, "cat-file", "-e", commit], capture_output=True)
        if known.returncode != 0:
            give_up(f"this checkout lacks the commit {commit}")
        subprocess.run(["bash", "-ec", BUILD, "build", folder, ROOT, commit], check=True)
    return folder / "build/bin"


@pytest.fixture(params=RELEASES)
def lab(request):
    with Lab.started(program=programs_of(RELEASES[request.param]) / "uc-lab") as started:
        yield started


def write_projects(lab, version="v1"):
    db = web(replicas=1, ports=[], volumes=["data:/data", "./state:/state"], secrets=["password"])
    shop = {
        "services": {"web": web(f"${{REGISTRY}}/echo:{version}", configs=["page"]), "db": db},
        "volumes": {"data": {}},
        "secrets": {"password": {"external": True}},
        "configs": {"page": {"content": "a page"}},
    }
    blog = {"services": {"app": web(replicas=1, ports=[])}}
    return (
        lab.project("shop", json.dumps(shop), {"state/seed": "seed\n"}),
        lab.project("blog", json.dumps(blog)),
    )


def test_an_upgrade_under_load_fails_no_request_and_replaces_no_container(lab):
    def new(*arguments, **options):
        return lab.run("client", UC_LAB.with_name("uc"), *arguments, **options)

    def blog_reaches_shop():
        ask = ("timeout", 3, "wget", "-qO-", f"http://{db['address']}:8080/")
        return in_replica(lab, app, *ask, check=False).returncode == 0

    lab.uc("secret", "set", "password", input="production")
    shop, blog = write_projects(lab)
    for folder in (shop, blog):
        lab.uc("deploy", "-y", cwd=folder)
    (app,) = replicas(lab, "blog")
    (db,) = (one for one in replicas(lab, "shop") if one["service"] == "db")
    in_replica(lab, db, "sh", "-c", "echo rows > /data/rows; echo written > /state/own")
    before = containers(lab)

    with http_load(lab, "web.lab.test", lab.machines) as load:
        new("machine", "upgrade", "m1", "-y")
        # While releases are mixed, each daemon follows the store, and a deploy names the machines
        # that must be upgraded first.
        assert [one["state"] for one in lab.uc_json("machine", "ls")] == ["up"] * 3
        early = new("deploy", "-y", cwd=blog, check=False)
        assert early.returncode == 1 and "m2, m3" in early.stderr, early
        follow(lab, early, "is too old", adding="-y", fill={"uc ": f"{UC_LAB.with_name('uc')} "})
        assert containers(lab) == before
        assert blog_reaches_shop()

        # The safer defaults arrive with the next deploy, which shows them and restarts nothing.
        assert "shares no network with shop" in new("deploy", "-y", cwd=blog).stdout
        assert not blog_reaches_shop()
        staging = new("deploy", "-y", "--project-name", "staging", cwd=shop, check=False)
        assert staging.returncode == 1 and "belongs to shop" in staging.stderr, staging
        new("deploy", "-y", cwd=shop)
        assert containers(lab) == before

        write_projects(lab, "v2")
        new("deploy", "-y", "--recreate", cwd=shop)
        new("rollback", "-y", "--to", "1", cwd=shop)
    assert load.sent > 0 and load.failures == []
    assert set(load.versions) == {"v1", "v2"}
    script = "cat /data/rows /state/seed /state/own /run/secrets/password"
    seen = new("exec", "-T", "db.shop", "sh", "-c", script).stdout
    assert seen == "rows\nseed\nwritten\nproduction"
    # The released client goes on working too.
    assert "All is well" in lab.uc("status").stdout


def etcd_versions(lab, machine):
    """Returns the series of the machine's etcd, and that of the whole store."""
    curl = "curl -fsS --noproxy '*' --cacert ca.pem --cert machine.pem"
    ask = f"cd /var/lib/uc/tls; {curl} https://{mesh_address(lab, machine)}:51001/version"
    found = json.loads(lab.shell(machine, ask).stdout)
    return found["etcdserver"][:3], found["etcdcluster"][:3]


def upgrade(lab, *machines):
    lab.run("client", UC_LAB.with_name("uc"), "machine", "upgrade", "-y", *machines)


def test_a_single_voter_moves_to_the_etcd_in_ucd_with_its_data():
    with Lab.started("--machines", "1", program=programs_of(RELEASES["0.1.0"]) / "uc-lab") as lab:
        lab.uc("deploy", "-y", cwd=write(lab, "shop", web=web(replicas=1)))
        upgrade(lab)
        lab.run("client", UC_LAB.with_name("uc"), "scale", "-y", "web", "2")
        wait_until(lambda: etcd_versions(lab, "m1") == ("3.5", "3.5"), "etcd 3.5")
        assert len(replicas(lab, "shop")) == 2


def test_a_rolling_upgrade_moves_the_voters_to_the_etcd_in_ucd_one_at_a_time(lab):
    if etcd_versions(lab, "m1") != ("3.4", "3.4"):
        give_up("needs Debian 12's etcd, for the release to run")
    lab.uc("deploy", "-y", cwd=write(lab, "shop", web=web()))
    before = containers(lab)

    # While one voter is down, the restart of another would cost the quorum.
    lab.control("kill", "m3")
    upgrade(lab, "m1")
    wait_until(lambda: lab.shell("m1", "grep 'waiting for the voter m3' /var/log/uc/ucd.log"), "m1")
    assert etcd_versions(lab, "m1") == ("3.4", "3.4")
    lab.control("start", "m3")
    wait_until(lambda: etcd_versions(lab, "m1") == ("3.5", "3.4"), "m1's new etcd")

    upgrade(lab)
    wait_until(
        lambda: {etcd_versions(lab, one) for one in lab.machines} == {("3.5", "3.5")}, "etcd 3.5"
    )
    for machine in lab.machines:
        assert "keeps failing" not in lab.run(machine, "cat", "/var/log/uc/ucd.log").stdout
    assert containers(lab).keys() == before.keys()
    lab.run("client", UC_LAB.with_name("uc"), "scale", "-y", "web", "1")


def test_haproxy_is_installed_and_takes_over_from_caddy_with_no_failed_request(lab):
    def visitors_of(machine):
        address = lab.addresses[machine]
        urls = ["http://web.lab.test/", "http://other.internal:8000/", "https://secure.internal/"]
        urls += ["http://snippet.internal/"]
        return [
            *(page(address, url, kept=kept) for url in urls for kept in (True, False)),
            page(address, "http://secure.internal/", kept=True, status=308),
            # These requests are longer than the time that Caddy gives them when it is stopped.
            page(address, "http://web.lab.test/slow?ms=9000", kept=True),
        ]

    def serves_https(machine):
        resolve = f"secure.internal:443:{lab.addresses[machine]}"
        return lab.run(
            "client",
            "curl",
            "-fsk",
            "--noproxy",
            "*",
            "--resolve",
            resolve,
            "https://secure.internal/",
        )

    if not packages.host_has_debians_packages():
        give_up(f"needs Debian's own {', '.join(packages.PACKAGES)}")
    packages.purge(lab, "m2", "haproxy")
    ports = ["8080/http", "other.internal:8000:8080/http", "secure.internal:8080/https"]
    snippet = "http://snippet.internal {\n  reverse_proxy {{upstreams 8080}}\n}"
    folder = write(
        lab,
        "shop",
        web=web(replicas=2, ports=ports),
        docs=web(replicas=1, ports=[], x_caddy=snippet),
    )
    lab.uc("deploy", "-y", cwd=folder)

    for machine in lab.machines:
        wait_until(functools.partial(serves_https, machine), "the certificate")
        local = [page("::1", "https://secure.internal/", kept=kept) for kept in (True, False)]
        local += [lookup(mesh_address(lab, machine), "web.shop.internal")]
        with (
            http_load(lab, "web.lab.test", [machine]) as load,
            visiting(lab, "client", visitors_of(machine)),
            visiting(lab, machine, local),
        ):
            lab.run("client", UC_LAB.with_name("uc"), "machine", "upgrade", machine, "-y")
            gone = "test ! -e /run/uc/caddy -a ! -e /var/lib/uc/caddy; ! pgrep -x ucd-sockets"
            wait_until(functools.partial(lab.shell, machine, gone), "the old Caddy to be removed")
        assert load.sent > 0 and load.failures == []
        listeners = lab.shell(
            machine, "ss -Hltnp '( sport = 80 or sport = 443 or sport = 8000 )'"
        ).stdout
        assert "haproxy" in listeners and "caddy" not in listeners
    packages.assert_no_haproxy_service(lab, "m2")


def test_the_released_caddy_goes_on_serving_while_haproxy_cannot_start(lab):
    lab.uc("deploy", "-y", cwd=write(lab, "shop", web=web(replicas=1)))
    lab.shell("m1", "echo UC_HAPROXY=/bin/false >/etc/default/ucd")
    with http_load(lab, "web.lab.test", ["m1"]) as load:
        lab.run("client", UC_LAB.with_name("uc"), "machine", "upgrade", "-y")
        lab.uc("scale", "-y", "web", "2")
    assert load.sent > 0 and load.failures == []
    assert "caddy" in lab.shell("m1", "ss -Hltnp sport = 80").stdout


def test_the_data_of_a_release_is_kept_and_its_local_paths_become_one_tree(lab):
    def new(*arguments, **options):
        return lab.run("client", UC_LAB.with_name("uc"), *arguments, **options)

    def sh(service, script):
        return new("exec", "-T", f"{service}.tree", "sh", "-ec", script).stdout

    def service(*volumes, **more):
        return web(replicas=1, ports=[], volumes=list(volumes), **more)

    services = {
        "issuer": service("./state:/state", "./site.conf:/site.conf", x_machines="m1"),
        "mail": service("./state/mail:/mail", x_machines="m1"),
        "reader": service("./state/keys:/keys:ro"),
    }
    files = {"state/keys/pem": "seed ", "state/mail/seed": "seed ", "site.conf": "red "}
    folder = lab.project("tree", json.dumps({"services": services}), files)
    lab.uc("deploy", "-y", cwd=folder)
    cache = {"services": {"app": service("/cache", "/srv/cache:/host", x_machines="m3")}}
    other = lab.project("cache", json.dumps(cache))
    lab.uc("deploy", "-y", cwd=other)
    sh("issuer", "printf 'renewed ' >/state/keys/pem; printf 'outer ' >/state/mail/outer")
    sh("mail", "printf 'inner ' >/mail/inner")

    new("machine", "upgrade", "-y")
    (folder / "site.conf").write_text("blue ")
    new("deploy", "-y", cwd=folder)
    assert sh("reader", "cat /keys/pem") == "renewed "
    assert sh("mail", "cat /mail/*") == sh("issuer", "cat /state/mail/*") == "inner outer seed "
    assert sh("issuer", "cat /site.conf") == "blue "
    assert "Nothing to do" in new("deploy", "-y", cwd=folder).stdout

    # The upgraded machine has recorded the location of the data, which the release did not record.
    new("machine", "rm", "-y", "m3")
    del cache["services"]["app"]["x-machines"]
    lab.project("cache", json.dumps(cache))
    refused = new("deploy", "-y", cwd=other, check=False).stderr
    assert "uc volume rm cache.app.1.cache-" in refused and " /srv/cache -m m3" in refused


@pytest.mark.parametrize("daemon", ["runs", "restarts"])
def test_a_machine_that_missed_the_upgrade_is_named_and_catches_up(lab, daemon):
    def new(*arguments, **options):
        return lab.run("client", UC_LAB.with_name("uc"), *arguments, **options)

    def named():
        problems = json.loads(new("status", "-o", "json", check=False).stdout)["problems"]
        return [one for one in problems if one["subject"] == "m3"]

    folder = write(lab, "shop", web=web(replicas=2, x_machines=["m1", "m2"]))
    lab.uc("deploy", "-y", cwd=folder)
    lab.control("partition", "m3")
    wait_until(lambda: new("machine", "upgrade", "m1", "m2", "-y"), "the upgrade")
    write(lab, "shop", web=web("${REGISTRY}/echo:v2", 2, x_machines=["m1", "m2"]))
    wait_until(lambda: new("deploy", "-y", cwd=folder), "m3's lease to end")
    lab.control("heal")
    wait_until(lambda: [one["command"] for one in named()] == ["uc machine upgrade m3"], "advice")
    if daemon == "restarts":
        lab.control("kill", "m3", "--only", "ucd")
    new("machine", "upgrade", "m3", "-y")
    wait_until(lambda: lab.get("m3", "web.lab.test").json()["version"] == "v2", "m3 to follow")
    wait_until(lambda: not named(), "m3 to be well")
