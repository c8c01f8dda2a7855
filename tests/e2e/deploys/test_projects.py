"""Projects are kept separate: their secrets, their data, their folders and their ports."""

import json
import re
import shlex
import shutil

import pytest
from advice import follow
from cluster import deploy, remove_services, web
from lab import Lab


@pytest.fixture(scope="module")
def lab():
    with Lab.started("--machines", "1") as started:
        yield started


@pytest.fixture(autouse=True)
def no_services(lab):
    yield
    remove_services(lab)


def project(lab, folder, top=None, **settings):
    services = {"app": web(replicas=1, ports=[]) | settings}
    return lab.project(folder, json.dumps({"services": services} | (top or {})))


def refused(lab, *arguments, saying, **options):
    result = lab.uc(*arguments, check=False, **options)
    assert result.returncode == 1 and saying in result.stderr, result
    return result


def inside(lab, name, script):
    return lab.uc("exec", "-T", f"app.{name}", "sh", "-c", script).stdout.strip()


def test_a_secret_belongs_to_its_first_project_and_a_rollback_keeps_its_value(lab):
    def files(version):
        secrets = {"secrets": {"password": {"external": True}}}
        environment = {"V": version, "P": "secret://password"}
        return project(lab, "shop", secrets, environment=environment)

    lab.uc("secret", "set", "password", input="production")
    folder = files("1")
    lab.uc("deploy", "-y", cwd=folder)
    (folder / "own").write_text("own")
    for name, lead, fill, value in [
        ("staging", "To give staging a value of its own", {"FILE": "own"}, "own"),
        ("admin", "To give it the same value", None, "production"),
    ]:
        again = ("deploy", "-y", "--project-name", name)
        stopped = refused(lab, *again, cwd=folder, saying="password belongs to shop")
        follow(lab, stopped, lead, fill=fill, cwd=folder)
        lab.uc(*again, cwd=folder)
        assert inside(lab, name, "echo $P") == value
    listed = [one["projects"] for one in lab.uc_json("secret", "ls")]
    assert listed == [["admin", "shop"], ["staging"]]

    lab.uc("secret", "set", "password", input="changed")
    lab.uc("deploy", "-y", cwd=files("2"))
    lab.uc("rollback", "-y", cwd=folder)
    assert inside(lab, "shop", "echo $V $P") == "1 changed"
    lab.uc("rollback", "-y", "--to", "1", "--old-secrets", cwd=folder)
    assert inside(lab, "shop", "echo $V $P") == "1 production"

    # Three projects have an `app`, and the Compose file in the folder says which one is meant.
    assert lab.uc_json("scale", "-y", "app", "0", cwd=folder)["project"] == "shop"
    assert lab.uc_json("rm", "-y", "app", cwd=folder)["project"] == "shop"


def test_a_plan_stops_at_another_projects_volume_and_another_folders_project(lab):
    volumes = {"volumes": {"data": {"name": "rows"}}}
    first = project(lab, "one/site", volumes, volumes=["data:/data"])
    lab.uc("deploy", "-y", cwd=first)
    inside(lab, "site", "echo first > /data/rows")

    copy = ("deploy", "-y", "--project-name", "copy")
    stopped = refused(lab, *copy, cwd=first, saying="rows holds the data of the project site")
    lab.uc(*copy, *shlex.split(re.search(r"add once: (.*)", stopped.stderr)[1]), cwd=first)
    assert inside(lab, "copy", "cat /data/rows") == "first"
    assert "Nothing to do" in lab.uc(*copy, cwd=first).stdout

    second = shutil.copytree(first, lab.folder / "two/site")
    for command in (("deploy", "-y"), ("down", "-y", "--volumes")):
        refused(lab, *command, cwd=second, saying="deployed from another folder")
    assert "Nothing to do" in lab.uc("deploy", "-y", "--project-name", "site", cwd=second).stdout


def test_a_port_with_no_host_port_gets_a_free_one_and_keeps_it(lab):
    def published(image):
        services = {name: web(image, 1, ports=[]) | {"ports": ["8080"]} for name in ("a", "b")}
        plan = deploy(lab, "open", **services)
        return [int(one["ports"][0].split(":")[0]) for one in plan["services"]]

    ports = published("${REGISTRY}/echo:v1")
    assert len(set(ports)) == 2
    assert published("${REGISTRY}/echo:v2") == ports
    assert [lab.get("m1", port=port).json()["version"] for port in ports] == ["v2", "v2"]
    assert lab.get("m1", port=8080).status == 0
