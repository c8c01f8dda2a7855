"""Images reach the machines from source or from the user's Docker without a registry, and from
private registries.
"""

import base64
import hashlib
import io
import json
import random
import re
import shutil
import tarfile

import pytest
from cluster import containers, deploy, in_replica, publish, remove_services, replicas, web, write
from lab import ROOT, wait_until
from terminal import in_terminal


@pytest.fixture(autouse=True)
def empty_cluster(lab):
    yield
    remove_services(lab)


def source(lab, project, version, **service):
    """Writes a project whose service is built from source and answers with `version`."""
    service = web(replicas=2, build=".", **service)
    service = {key: value for key, value in service.items() if value is not None}
    recipe = (
        f"FROM {lab.image('echo:v1')}\nARG NOTE\nLABEL note=$NOTE\nCOPY version /etc/echo-version\n"
    )
    files = {"Dockerfile": recipe, "version": version}
    return lab.project(project, json.dumps({"services": {"web": service}}), files)


def serving(lab):
    return lab.get("m3", "web.lab.test").json()["version"]


def traffic(lab, host, direction):
    """Returns the number of bytes that have crossed the host's link to the lab's network."""
    (route,) = json.loads(lab.run(host, "ip", "-json", "route", "show", "default").stdout)
    counter = f"/sys/class/net/{route['dev']}/statistics/{direction}_bytes"
    return int(lab.run(host, "cat", counter).stdout)


def test_a_project_deploys_from_source_and_an_unchanged_source_changes_nothing(lab):
    folder = source(lab, "shop", "one", image=None)
    assert lab.uc_json("deploy", "--dry-run", cwd=folder)["steps"]
    assert lab.uc_json("images", "shop/web") == []

    with in_terminal(lab, "uc", "deploy", "-y", cwd=folder) as terminal:
        assert "Pushing shop/web:" in terminal.expect("exit 0")
    assert serving(lab) == "one"
    (image,) = lab.uc_json("image", "ls", "shop/web")
    assert image["in_use_on"] == sorted(one["machine"] for one in replicas(lab, "shop"))

    # A commit gives the same image another tag.
    commit = "git -c user.name=test -c user.email=test@lab.test commit -qam change"
    lab.shell("client", f"git init -q; git add .; {commit}", cwd=folder)
    assert lab.uc_json("deploy", cwd=folder)["steps"] == []

    (folder / "version").write_text("two")
    sha = lab.shell("client", f"{commit}; git rev-parse HEAD", cwd=folder).stdout
    lab.uc("build", "--build-arg", "NOTE", cwd=folder, env={"NOTE": "a b"})
    shown = lab.uc("deploy", "-y", "--no-build", cwd=folder)
    assert ("Building" in shown.stderr, "1 of 2 layers" in shown.stderr) == (False, True)
    assert serving(lab) == "two"
    replica = replicas(lab, "shop")[0]
    assert re.match(rf"shop/web:\d{{4}}-\d\d-\d\d-\d{{6}}\.{sha[:7]}@sha256:", replica["image"])
    label = ("inspect", "--format", "{{.Config.Labels.note}}", replica["name"])
    assert lab.docker(replica["machine"], *label) == "a b"
    absent = lab.uc("service", "update", "web.shop", "--image", "shop/web:9", "-y", check=False)
    assert "no registry is asked" in absent.stdout + absent.stderr

    before = containers(lab)
    (folder / "Dockerfile").write_text("FROM scratch\nCOPY absent /\n")
    failed = lab.uc("deploy", "-y", cwd=folder, check=False)
    assert (failed.returncode, "service web: docker build exited" in failed.stderr) == (1, True)
    assert "COPY absent" in failed.stderr
    assert containers(lab) == before


def test_one_build_serves_two_services_and_takes_a_line(lab):
    folder = source(lab, "twins", "one")
    write(lab, "twins", a={"build": "."}, b={"build": ".", "image": "other:1"})
    folded = lab.uc("build", cwd=folder).stderr
    assert re.fullmatch(r"Building a \.\.\. [\d.]+s\nb has the same build as a\n", folded), folded
    assert lab.uc("build", "--show-builds", cwd=folder).stderr.count("COPY version") >= 1
    assert lab.docker("client", "image", "ls", "-q", "other:1")


def test_a_push_replaces_the_pin_of_its_tag(lab):
    lab.uc("build", "--push", cwd=source(lab, "source", "one", image="pushed:1"))
    service = web("pushed:1", replicas=1)
    deploy(lab, "shop", web=service)
    lab.uc("build", cwd=source(lab, "source", "two", image="pushed:1"))
    assert deploy(lab, "shop", web=service)["steps"] == []

    pushed = lab.uc_json("image", "push", "pushed:1", "-m", "m3")["push"]
    assert (pushed["machines"], pushed["services"]) == (["m3"], ["web.shop"])
    deploy(lab, "shop", web=service)
    assert serving(lab) == "two"
    assert deploy(lab, "shop", web=service)["steps"] == []


@pytest.mark.slow
def test_after_a_one_line_change_to_200_mb_a_second_push_sends_under_5_percent(lab):
    size = 200_000_000
    recipe = f"FROM {lab.image('echo:v1')}\nCOPY weight /\nCOPY version /etc/echo-version\n"
    folder = lab.project(
        "heavy", "services: {web: {build: ., image: 'heavy:1'}}", {"Dockerfile": recipe}
    )
    (folder / "weight").write_bytes(random.Random(1).randbytes(size))

    def push(version, through, *flags):
        """Returns what the client sent, and what m1 and m2 received."""
        (folder / "version").write_text(version)
        links = [("client", "tx"), ("m1", "rx"), ("m2", "rx")]
        before = [traffic(lab, *link) for link in links]
        connect = f"root@{lab.addresses[through]}"
        lab.uc("build", "--push", "--connect", connect, *flags, cwd=folder, timeout=400)
        return [traffic(lab, *link) - old for link, old in zip(links, before, strict=True)]

    assert all(size < one < 1.3 * size for one in push("one", "m1", "-m", "m1,m2"))
    assert all(one < 0.05 * size for one in push("two", "m1", "-m", "m1,m2"))
    # A machine that lacks the layers gets them from the others, and not from the client.
    assert push("three", "m3", "-m", "m3")[0] < 0.05 * size

    for machine, version in (("m2", "two"), ("m3", "three")):
        script = "cat /etc/echo-version; stat -c ' %s' /weight"
        assert (
            lab.docker(machine, "run", "--rm", "heavy:1", "sh", "-c", script) == f"{version} {size}"
        )


REGISTRY = """
    version: 0.1
    log: {level: error, accesslog: {disabled: true}}
    storage: {inmemory: {}}
    http: {addr: ":5001"}
    auth: {htpasswd: {realm: test, path: users}}
"""
# The password is hunter2.
USERS = "deployer:$2b$04$003f0QcQFkrJ6KKRDAlvXuvPKcguKpGr0n917JRT2ZljgIr1Cr6fi\n"
HELPER = """\
    #!/bin/sh
    echo '{"Username": "deployer", "Secret": "hunter2"}'
"""


def test_a_private_registry_takes_the_users_login_which_stays_secret(lab):
    address = "198.18.0.2:5001"
    image = f"{address}/private:1"

    def auths(password):
        auth = base64.b64encode(f"deployer:{password}".encode()).decode()
        return json.dumps({"auths": {address: {"auth": auth}}})

    files = {
        "registry.yml": REGISTRY,
        "users": USERS,
        "right/config.json": auths("hunter2"),
        "wrong/config.json": auths("hunter3"),
        "helped/config.json": json.dumps({"credHelpers": {address: "test"}}),
        "docker-credential-test": HELPER,
    }
    home = lab.project("logins", "", files)
    lab.run("client", "install", "docker-credential-test", "/usr/local/bin", cwd=home)

    def uc(config, *arguments, **service):
        folder = write(lab, "shop", web=web(image, **service))
        env = {"DOCKER_CONFIG": str(home / config)}
        result = lab.uc("deploy", *arguments, cwd=folder, env=env, check=False)
        assert "hunter" not in result.stdout + result.stderr
        return result

    with lab.background("client", "docker-registry", "serve", "registry.yml", cwd=home):
        lab.shell("client", f"docker pull -q {lab.image('echo:v2')}")
        lab.docker("client", "tag", lab.image("echo:v2"), image)
        right = {"DOCKER_CONFIG": str(home / "right")}
        wait_until(lambda: lab.docker("client", "push", image, env=right), "the registry")

        assert "with your Docker login: " in uc("wrong", "-y").stderr
        assert "will keep your Docker login" in uc("right", "--dry-run").stdout
        assert uc("none", "-y").returncode == 1

        assert uc("helped", "-y", replicas=1).returncode == 0
        assert serving(lab) == "v2"
        # From now on the machines have the login, so the client needs none.
        grown = uc("none", "-y", pull_policy="always")
        assert (grown.returncode, grown.stderr.count(": pulled")) == (0, 2)

        (login,) = lab.uc_json("registry", "ls")
        assert (login["repository"], login["projects"]) == (f"{address}/private", ["shop"])
        assert "hunter" not in str(login)
        lab.uc("registry", "logout", address)
        assert uc("none", "-y", pull_policy="always").returncode == 1
        assert uc("right", "-y", pull_policy="always", replicas=1).returncode == 0

    assert len(lab.uc_json("registry", "ls")) == 1
    lab.uc("cluster", "set", "--keep-revisions", "1")
    deploy(lab, "shop", web=web(replicas=1))
    wait_until(lambda: lab.uc_json("registry", "ls") == [], "the login to go with its revisions")
    lab.uc("cluster", "set", "--keep-revisions", "10")

    for machine in lab.machines:
        found = lab.run(
            machine, "grep", "-rl", "hunter2", "/var/lib/uc", "/var/log/uc", check=False
        )
        assert (found.returncode, found.stdout) == (1, "")


def foreign_image(path, name):
    """Writes a tar for `docker load`: an image of one empty layer, for IBM Z."""
    layer = bytes(1024)
    rootfs = {"type": "layers", "diff_ids": ["sha256:" + hashlib.sha256(layer).hexdigest()]}
    config = {"os": "linux", "architecture": "s390x", "rootfs": rootfs, "config": {"Cmd": ["x"]}}
    manifest = [{"Config": "config.json", "RepoTags": [name], "Layers": ["layer.tar"]}]
    files = {
        "config.json": json.dumps(config).encode(),
        "manifest.json": json.dumps(manifest).encode(),
    }
    with tarfile.open(path, "w") as tar:
        for file, content in (files | {"layer.tar": layer}).items():
            info = tarfile.TarInfo(file)
            info.size = len(content)
            tar.addfile(info, io.BytesIO(content))


def test_an_image_for_another_platform_is_refused_before_anything_changes(lab):
    image = lab.image("foreign:1")
    foreign_image(lab.folder / "foreign.tar", image)
    pushed = lab.shell("client", f"docker load -i foreign.tar; docker push {image}").stdout
    digest = re.search(r"digest: (\S+)", pushed)[1]
    for command in (
        ("run", "-y", image),
        ("run", "-y", f"{image}@{digest}"),
        ("image", "push", image),
    ):
        result = lab.uc(*command, check=False)
        assert (result.returncode, "is for linux/s390x" in result.stderr) == (1, True), result
    assert (lab.uc_json("ls"), lab.uc_json("images", image)) == ([], [])


def test_of_a_reference_with_a_port_a_tag_and_a_digest_the_digest_picks_the_image(lab):
    digest = publish(lab, "echo:v1", "shop/web:3.0")
    publish(lab, "echo:v2", "shop/web:3.1")
    lab.docker("m1", "pull", lab.image("shop/web:3.1"))
    folder = write(lab, "shop", web=web("${REGISTRY}/shop/web:3.1@${DIGEST}"))
    lab.uc("deploy", "-y", cwd=folder, env={"DIGEST": digest})
    for replica in replicas(lab, "shop"):
        assert replica["image"] == f"{lab.image('shop/web:3.1')}@{digest}"
        assert in_replica(lab, replica, "cat", "/etc/echo-version").stdout == "v1\n"
    assert lab.uc_json("deploy", "--pull", cwd=folder, env={"DIGEST": digest})["steps"] == []


def test_labels_are_set_and_removed_and_place_replicas(lab):
    lab.uc("machine", "update", "m2", "-y", "--label", "disk=ssd", "--label", "note=a=b,c")
    lab.uc("machine", "update", "m2", "-y", "--label-rm", "note")
    assert [one["labels"] for one in lab.uc_json("machine", "ls")] == [{}, {"disk": "ssd"}, {}]
    placed = {"replicas": 2, "placement": {"constraints": ["node.labels.disk == ssd"]}}
    deploy(lab, "shop", web=web(deploy=placed))
    assert [one["machine"] for one in replicas(lab, "shop")] == ["m2", "m2"]


@pytest.mark.slow
def test_the_guestbook_example_keeps_its_database_running_and_its_rows(lab):
    folder = shutil.copytree(ROOT / "examples/guestbook", lab.folder / "guestbook")
    lab.run("client", "./make-base-image", cwd=folder)

    def page():
        return lab.get("m1", "web.lab.test").body.split()

    def database():
        (db,) = [one for one in replicas(lab, "guestbook") if one["service"] == "db"]
        return db

    first = lab.uc("deploy", "-y", cwd=folder)
    assert "migrate | the schema is at version 1" in first.stderr
    post = ("curl", "-sSf", "--noproxy", "*", "-H", "Host: web.lab.test", lab.addresses["m2"])
    for entry in ("first", "second"):
        assert lab.run("client", *post, "-d", entry).stdout == "Thanks\n"
    wait_until(lambda: page() == ["Guestbook", "first", "second"], "the worker")
    assert lab.uc("job", "run", "trim", cwd=folder).stdout == "kept 2 entries\n"

    before = database()
    script = folder / "app/index.cgi"
    script.write_text(script.read_text().replace("echo Guestbook", "echo Visitors"))
    assert "migrate | " in lab.uc("deploy", "-y", cwd=folder).stderr
    assert page() == ["Visitors", "first", "second"]
    assert database() == before

    elsewhere = next(machine for machine in lab.machines if machine != before["machine"])
    lab.uc("volume", "move", "guestbook_data", elsewhere, "-y")
    assert database()["machine"] == elsewhere
    wait_until(lambda: page() == ["Visitors", "first", "second"], "the rows")
