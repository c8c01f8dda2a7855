"""History, one-line updates and rollbacks."""

import json
import subprocess

import pytest
from cluster import containers, deploy, in_replica, replicas, web, write
from lab import Lab, wait_until


@pytest.fixture(scope="module")
def lab():
    with Lab.started("--machines", "2") as started:
        yield started


def test_a_rollback_brings_everything_back_with_the_registry_stopped(lab):
    def release(version):
        lab.uc("secret", "set", "key", input=f"key-{version}")
        service = web(
            f"${{REGISTRY}}/echo:{version}",
            replicas=1,
            pull_policy="always",
            environment={"PLAIN": version, "KEY": "secret://key"},
            configs=[{"source": "site", "target": "/site"}],
            x_machines=["m1"],
        )
        compose = {
            "services": {"web": service},
            "configs": {"site": {"content": f"site-{version}"}},
            "secrets": {"key": {"external": True}},
        }
        folder = lab.project("shop", json.dumps(compose))
        git = ("git", "-C", folder, "-c", "user.name=t", "-c", "user.email=t@lab.test")
        for words in (["init", "-q"], ["add", "."], ["commit", "-qm", version]):
            subprocess.run([*git, *words], check=True)
        lab.uc("deploy", "-y", cwd=folder)
        return folder, subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()

    _, commit = release("v1")
    folder, _ = release("v2")
    first, second = lab.uc_json("history", cwd=folder)
    assert (first["git_commit"], first["command"], second["current"]) == (commit, "deploy", True)
    assert first["user"].startswith("root@")
    diff = lab.uc("diff", "1", cwd=folder).stdout
    assert "environment.KEY" in diff and "echo:v2@sha256:" in diff and "key-v" not in diff
    diff = lab.uc("diff", "1", "--show-values", cwd=folder).stdout
    assert "environment.PLAIN: v1 → v2" in diff and "key-v" not in diff and "site-v" not in diff

    # The old image outlasts a routine prune, though no container uses it.
    image = first["services"][0]["image"]
    wait_until(lambda: len(containers(lab, ["m1"], "shop")) == 1, "the old container to go")
    lab.docker("m1", "image", "prune", "--force")
    assert lab.run("m1", "docker", "image", "inspect", image, check=False).returncode == 0

    # Leave the old image only on the other machine.
    lab.docker("m2", "pull", image)
    lab.docker("m1", "image", "prune", "--all", "--force")
    lab.control("registry", "stop")
    try:
        result = lab.uc("rollback", "-y", cwd=folder)
    finally:
        lab.control("registry", "start")
    assert "copied from m2" in result.stderr
    (replica,) = replicas(lab, "shop")
    assert replica["image"] == image
    seen = in_replica(lab, replica, "sh", "-c", "echo $PLAIN $KEY $(cat /site)").stdout
    assert seen == "v1 key-v2 site-v1\n"
    wait_until(lambda: lab.get("m2", "web.lab.test").json()["version"] == "v1", "the old version")

    # A patch leaves the old secret alone, and the next deploy says what it would overwrite.
    lab.uc("secret", "set", "key", input="key-v3")
    lab.uc("service", "update", "web.shop", "-y", "--env", "PLAIN=", "--env-empty", "EMPTY")
    (replica,) = replicas(lab, "shop")
    seen = in_replica(lab, replica, "sh", "-c", "echo ${PLAIN-gone} ${EMPTY+set} $KEY").stdout
    assert seen == "gone set key-v2\n"
    plan = lab.uc("deploy", "--dry-run", cwd=folder).stdout
    assert "overwrites what revision 4 (update" in plan and "revision 3 (rollback" in plan


def test_of_two_racing_updates_one_wins_and_the_other_changes_nothing(lab):
    # Each new replica is ready only once the test creates /open.
    gate = {"test": ["CMD-SHELL", '[ -z "$$WHO" ] || [ -e /open ]'], "interval": "60s"}
    api = web(replicas=1, healthcheck=gate)
    lab.uc("deploy", "-y", cwd=write(lab, "race", api=api))

    def update(who):
        words = ("uc", "service", "update", "api", "-y", "-o", "json", "--env", f"WHO={who}")
        return lab.background("client", *words)

    def let_in():
        new = [one for one in replicas(lab, "race") if one["revision"] == 2]
        return new and in_replica(lab, new[0], "touch", "/open")

    with update("first") as first:
        wait_until(lambda: len(replicas(lab, "race")) == 2, "the first update to begin")
        with update("second") as second:
            assert any("Waiting for the rollout of revision 2" in line for line in second.stderr)
            wait_until(let_in, "the new replica")
            results = [json.loads(one.communicate(timeout=120)[0]) for one in (first, second)]
            assert [one["result"] for one in results] == ["updated", "changed_elsewhere"]
            assert (first.returncode, second.returncode) == (0, 7)
    (replica,) = replicas(lab, "race")
    assert in_replica(lab, replica, "sh", "-c", "echo $WHO").stdout == "first\n"
    assert [one["revision"] for one in lab.uc_json("history", "api")] == [1, 2]


def test_an_update_that_fails_is_rolled_back_and_one_that_drains_returns_early(lab):
    # With this monitor period, no update commits during the test unless it skips the health checks.
    watched = {"replicas": 1, "update_config": {"monitor": "30m"}}
    deploy(lab, "site", "--skip-health", front=web(deploy=watched))
    wait_until(lambda: lab.get("m1", "front.lab.test").json(), "the first version")
    update = ("service", "update", "front", "-y", "-o", "json", "--image")
    failed = lab.uc(*update, lab.image("echo:broken"), check=False)
    assert (failed.returncode, json.loads(failed.stdout)["result"]) == (3, "rolled_back")

    early = json.loads(
        lab.uc(*update, lab.image("echo:v2"), "--wait-until", "draining-started").stdout
    )
    assert (early["result"], early["outcome"]) == ("updated", None)
    phases = {one["revision"]: one["phase"] for one in replicas(lab, "site")}
    assert (phases[1], phases[3]) == ("draining", "routed")
    lab.uc("rollout", "cancel", "site")

    assert lab.uc_json("scale", "front", "1", "-y")["result"] == "unchanged"
    assert lab.uc_json("scale", "front", "2", "-y", "--skip-health")["revision"] == 4
    assert [one["phase"] for one in replicas(lab, "site")] == ["routed"] * 2


def test_a_plan_warns_of_what_is_new_and_shows_values_but_no_secret(lab):
    def release(number, *flags, **more):
        variables = {"LEVEL": f"level-{number}", "A": "secret://a", "B": "secret://b"}
        compose = {
            "services": {"app": web(replicas=1, ports=[], environment=variables, **more)},
            "secrets": {"a": {"file": "a"}, "b": {"x-command": f"echo hunter-b{number}"}},
        }
        folder = lab.project("news", json.dumps(compose), {"a": f"hunter-a{number}"})
        deployed = lab.uc("deploy", "-y", *flags, cwd=folder)
        return deployed.stdout + deployed.stderr

    assert "cpu_count is ignored" in release(1, cpu_count=2)
    assert "Warning" not in release(1, cpu_count=2)
    shown = release(2, "--show-values", cpu_count=2, cpu_percent=5)
    assert "cpu_percent is ignored" in shown and "cpu_count" not in shown
    assert "level-1 → level-2" in shown and "hunter" not in shown
    assert "cpu_count is ignored" in lab.uc("config", cwd=lab.folder / "news").stderr
    lab.uc("down", "-y", cwd=lab.folder / "news")
