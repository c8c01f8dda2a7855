"""What the Compose import makes of a project, seen from inside its containers."""

import pytest
from cluster import in_replica, replicas
from lab import Lab

IDLE = """
x-idle: &idle
  image: ${REGISTRY}/busybox
  command: [sh, -c, "trap exit TERM; sleep 3600 & wait"]
  deploy: {update_config: {monitor: 0s}}
"""


@pytest.fixture(scope="module")
def lab():
    with Lab.started("--machines", "2") as started:
        yield started


def sh(lab, project, service, script):
    (replica,) = (one for one in replicas(lab, project) if one["service"] == service)
    return in_replica(lab, replica, "sh", "-ec", script).stdout


def test_names_secrets_and_included_files_arrive(lab):
    compose = """
include: [data/compose.yaml]
services:
  app:
    <<: *idle
    links: ["db:sql"]
    environment: {PASSWORD: "secret://password"}
secrets:
  password: {x-command: cat "the password"}
"""
    data = "services: {db: {<<: *idle, container_name: shop-db, hostname: box}}"
    files = {"data/compose.yaml": IDLE + data, "the password": "a $b 'c'\n"}
    folder = lab.project("names", IDLE + compose, files)
    assert "a $b" not in lab.uc("deploy", "-y", cwd=folder).stdout

    assert sh(lab, "names", "app", 'printf %s "$PASSWORD"') == "a $b 'c'"
    (db,) = (one for one in replicas(lab, "names") if one["service"] == "db")
    names = ("db", "sql", "shop-db", "box")
    addresses = {sh(lab, "names", "app", f"ping -c1 {name}").split()[2] for name in names}
    assert len(addresses) == 1
    pinned = lab.uc_json("config", "--resolve-image-digests", cwd=folder)
    assert pinned["services"]["db"]["image"] == db["image"]


def test_a_new_name_that_would_leave_data_behind_stops_the_plan(lab):
    compose = "services: {db: {<<: *idle, volumes: ['rows:/rows']}}\nvolumes: {rows: }\n"
    folder = lab.project("before", IDLE + compose)
    git = "git -c user.name=test -c user.email=test@example.com"
    lab.shell("client", f"git init -q; git add .; {git} commit -qm one", cwd=folder)
    lab.uc("deploy", "-y", cwd=folder)

    folder = folder.rename(folder.with_name("after"))
    refused = lab.uc("deploy", "-y", cwd=folder, check=False)
    assert refused.returncode == 1
    assert "before_rows" in refused.stderr
    lab.uc("deploy", "--dry-run", "--project-name", "after", cwd=folder)
