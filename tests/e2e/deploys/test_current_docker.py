"""Where Docker with containerd's image store differs. m2 has the classic store."""

import base64
import json
import os

import pytest
from cluster import deploy, idle, in_replica, remove_services, replicas, web, write
from lab import Lab, wait_until

# A registry that sends all requests on to the lab's, but refuses layers while `refuse` exists.
LIMITER = """
import http.server, pathlib, sys, urllib.request

class Handler(http.server.BaseHTTPRequestHandler):
    def handle(self):
        # Docker tries TLS first, and falls back to HTTP only if the answer is HTTP's.
        if self.rfile.peek(1)[:1] == bytes([0x16]):
            self.rfile.read1()
            self.wfile.write(b"HTTP/1.1 400 Bad Request" + bytes([13, 10]) * 2)
        else:
            super().handle()

    def do_GET(self):
        address = f"http://{sys.argv[1]}{self.path}"
        accept = {"Accept": ", ".join(self.headers.get_all("Accept", ["*/*"]))}
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        answer = opener.open(urllib.request.Request(address, headers=accept))
        body = answer.read()
        if "/manifests/" in self.path and pathlib.Path("refuse-lookups").exists():
            with open("lookups", "a") as refusals:
                refusals.write(".")
            return self.send_error(429)
        if body.startswith(bytes([0x1F, 0x8B])) and pathlib.Path("refuse").exists():
            with open("refusals", "a") as refusals:
                refusals.write(".")
            return self.send_error(429)
        self.send_response(200)
        for name, value in answer.headers.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass

http.server.ThreadingHTTPServer(("", 5002), Handler).serve_forever()
"""


@pytest.fixture(scope="module")
def lab():
    with Lab.started("--docker", "mixed") as started:
        yield started


@pytest.fixture(autouse=True)
def empty_cluster(lab):
    yield
    remove_services(lab)


def build(lab, host, name, recipe):
    lab.run(host, "docker", "build", "--quiet", "--tag", name, "-", input=recipe)


def test_a_build_runs_on_both_kinds_of_store_and_is_rolled_back(lab):
    def deploy_from_source(version):
        recipe = f"FROM {lab.image('echo:v1')}\nRUN echo {version} >/etc/echo-version\n"
        service = {key: value for key, value in web(build=".").items() if key != "image"}
        compose = json.dumps({"services": {"web": service}})
        return lab.uc("deploy", "-y", cwd=lab.project("shop", compose, {"Dockerfile": recipe}))

    def versions():
        found = replicas(lab, "shop")
        return {
            one["machine"]: in_replica(lab, one, "cat", "/etc/echo-version").stdout for one in found
        }

    stores = [lab.docker(one, "info", "--format", "{{.DriverStatus}}") for one in lab.machines]
    assert ["containerd" in store for store in stores] == [True, False, True]
    deploy_from_source("one")
    deploy_from_source("two")
    assert versions() == dict.fromkeys(lab.machines, "two\n")
    assert "Nothing to do" in deploy_from_source("two").stdout
    lab.uc("rollback", "-y", "--project-name", "shop")
    assert versions() == dict.fromkeys(lab.machines, "one\n")


def test_the_mesh_reaches_containers_on_a_network_that_an_older_docker_made(lab):
    deploy(lab, "shop", web=web(replicas=1, x_machines=["m1"]))
    # On such a network, Docker guards each container and makes no exception for the mesh.
    rules = lab.run("m1", "iptables", "-t", "raw", "-S", "PREROUTING").stdout.splitlines()
    assert any(rule.endswith("-j DROP") for rule in rules)
    for rule in (rule for rule in rules if "-i uc-mesh" in rule):
        lab.shell("m1", "iptables -t raw " + rule.replace("-A", "-D", 1))
    address = replicas(lab, "shop")[0]["address"]
    wait_until(lambda: lab.get(address, port=8080, source="m2", timeout=1).json(), "the replica")


@pytest.mark.slow
def test_a_cut_push_does_not_spoil_the_next(lab):
    def project(size):
        files = {"Dockerfile": f"FROM {lab.image('busybox')}\nCOPY weight /\n"}
        folder = lab.project("cut", "services: {app: {build: ., image: 'cut:1'}}", files)
        (folder / "weight").write_bytes(os.urandom(size))
        return folder

    push = ("build", "--push", "--connect", f"root@{lab.addresses['m1']}", "-m", "m1")
    stall = "table ip cut { chain out { type filter hook output priority 0; tcp dport 22 %s; }; }"
    lab.run("client", "nft", stall % "quota over 20 mbytes drop")
    try:
        with lab.background("client", "uc", *push, cwd=project(40 << 20)):
            partial = "find /var/lib/docker/containerd -path '*/ingest/*' -name data -size +8M"
            wait_until(lambda: lab.shell("m1", partial).stdout, "a part of the layer to arrive")
    finally:
        lab.run("client", "nft", "delete table ip cut")
    lab.uc(*push, cwd=project(1 << 20))
    assert lab.docker("m1", "run", "--rm", "cut:1", "stat", "-c", "%s", "/weight") == str(1 << 20)


def test_an_image_that_lacks_a_layers_file_keeps_its_volume_and_is_no_source(lab):
    # A pull skips the packed file of a layer that was loaded unpacked.
    base, image = lab.image("base:1"), lab.image("lacking:1")
    build(lab, "m2", base, f"FROM {lab.image('busybox')}\nRUN touch /base\n")
    lab.docker("m2", "save", "--output", "base.tar", base)
    lab.docker("m1", "load", "--input", "base.tar")
    build(lab, "m2", image, f"FROM {base}\nRUN touch /more\nVOLUME /data\n")
    lab.shell("m2", f"docker push {image}; docker rmi {image}")

    def app(machines, release):
        return idle(image=image, x_machines=machines, environment={"RELEASE": release})

    deploy(lab, "data", app=app(["m1"], "1"))
    (first,) = replicas(lab, "data")
    shown = lab.docker("m1", "inspect", "--format", "{{.Image}}", first["name"])
    assert json.loads(lab.docker("m1", "inspect", shown))[0]["RootFS"] == {}
    in_replica(lab, first, "sh", "-c", "echo rows >/data/rows")
    deploy(lab, "data", app=app(["m1"], "2"))
    assert in_replica(lab, replicas(lab, "data")[0], "cat", "/data/rows").stdout == "rows\n"

    deploy(lab, "whole", app=app(["m3"], "1"))
    lab.control("registry", "stop")
    try:
        pinned = lab.uc_json("ls", "--project-name", "whole")[0]["image"]
        folder = write(lab, "copied", app=app(["m2"], "1") | {"image": pinned})
        assert "copied from m3" in lab.uc("deploy", "-y", cwd=folder).stderr
    finally:
        lab.control("registry", "start")


@pytest.mark.slow
def test_an_image_built_on_a_machine_is_not_taken_for_a_registrys(lab):
    for version in ("one", "two"):
        recipe = f"FROM {lab.image('echo:v1')}\nRUN echo {version} >/etc/echo-version\n"
        build(lab, "m1", "own/web:1", recipe)
        result = lab.uc("deploy", "-y", "--pull", cwd=write(lab, "own", web=web("own/web:1")))
        assert version == "two" or "which came from no registry" in result.stdout
        assert result.stderr.count("copied from") == 2
        assert lab.get("m2", "web.lab.test").json()["version"] == version


@pytest.mark.slow
def test_a_pull_has_the_users_login_and_waits_out_a_rate_limit(lab):
    address = "198.18.0.2:5002"
    auth = base64.b64encode(b"deployer:hunter2").decode()
    files = {"limiter.py": LIMITER, "config.json": json.dumps({"auths": {address: {"auth": auth}}})}
    home = lab.project("limiter", "", files)
    build(lab, "client", lab.image("limited:1"), f"FROM {lab.image('busybox')}\nRUN touch /new\n")
    lab.docker("client", "push", lab.image("limited:1"))
    folder = write(lab, "limited", app=idle(image=f"{address}/limited:1", x_machines=["m1"]))
    with lab.background("client", "/usr/bin/python3", "limiter.py", lab.registry, cwd=home):
        wait_until(lambda: lab.get("client", path="/v2/", port=5002).status, "the limiter")
        refusals = home / "refusals"
        refusals.touch()
        (home / "refuse").touch()
        lookups = home / "lookups"
        lookups.touch()
        (home / "refuse-lookups").touch()
        env = {"DOCKER_CONFIG": str(home)}
        with lab.background("client", "uc", "deploy", "-y", cwd=folder, env=env) as deploying:
            # Three machines and the login each ask at most twice in one round.
            wait_until(lambda: len(lookups.read_text()) > 8 or deploying.poll(), "several lookups")
            (home / "refuse-lookups").unlink()
            # Docker itself tries a few times in one pull.
            wait_until(lambda: len(refusals.read_text()) > 12 or deploying.poll(), "several pulls")
            (home / "refuse").unlink()
            printed, progress = deploying.communicate(timeout=120)
        assert (deploying.returncode, ": pulled" in progress) == (0, True), progress
    assert "will keep your Docker login" in printed
    assert [one["repository"] for one in lab.uc_json("registry", "ls")] == [f"{address}/limited"]
