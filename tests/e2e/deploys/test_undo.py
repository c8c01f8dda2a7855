"""A deploy as a transaction: its order, its jobs, its undo, and what becomes of data."""

import contextlib
import json
import re

import pytest
from cluster import containers, deploy, in_replica, remove_services, replicas, web, write
from lab import wait_until
from load import http_load

V2 = "${REGISTRY}/echo:v2"
BROKEN = "${REGISTRY}/echo:broken"


@pytest.fixture(autouse=True)
def clean(lab):
    yield
    remove_services(lab)


def attempt(lab, *flags, **services):
    return lab.uc("deploy", "-y", *flags, cwd=write(lab, "shop", **services), check=False)


def running(lab):
    return {id: one for id, one in containers(lab).items() if one[2] == "true"}


def shell(script, **more):
    return {"image": "${REGISTRY}/busybox", "command": ["sh", "-c", script], **more}


def test_when_the_third_of_three_services_is_broken_all_go_back_and_no_request_fails(lab):
    def chain(first, second, third):
        return {
            "db": web(first),
            "api": web(second, depends_on=["db"]),
            "front": web(third, depends_on={"api": {"condition": "service_healthy"}}),
        }

    deploy(lab, "shop", **chain(*["${REGISTRY}/echo:v1"] * 3))
    before = running(lab)
    with contextlib.ExitStack() as stack:
        loads = {
            name: stack.enter_context(http_load(lab, f"{name}.lab.test", lab.machines, rate=100))
            for name in ("db", "api", "front")
        }
        failed = attempt(lab, **chain(V2, V2, BROKEN))
    assert failed.returncode == 3, failed.stderr
    assert re.search(r"front/\d on m\d exited with code 1", failed.stderr)
    assert "Rolled back: api, db and front are on revision" in failed.stderr
    assert {name: load.failures for name, load in loads.items()} == dict.fromkeys(loads, [])
    assert [set(load.versions) for load in loads.values()] == [{"v1", "v2"}, {"v1", "v2"}, {"v1"}]

    # The very same containers run again, and only the failed container is kept beside them.
    assert running(lab).keys() == before.keys()
    assert len(containers(lab)) == len(before) + 1
    assert {one["state"] for one in replicas(lab, "shop")} == {"running"}
    assert deploy(lab, "shop", **chain(*["${REGISTRY}/echo:v1"] * 3))["steps"] == []


def test_the_old_replica_takes_over_at_once_from_one_that_crashes_while_it_is_watched(lab):
    deploy(lab, "shop", web=web(replicas=1))
    before = running(lab)
    crashing = web(V2, replicas=1, command=["sh", "-c", "timeout 2 echo-server; echo oh; exit 7"])
    crashing["deploy"]["update_config"] = {"monitor": "60s"}
    failed = attempt(lab, "-o", "json", web=crashing)
    outcome = json.loads(failed.stdout)["outcome"]
    assert (failed.returncode, outcome["result"]) == (3, "rolled_back")
    assert "exited with code 7 soon after it became ready" in outcome["failure"]
    assert "oh\n" in outcome["output"]
    assert running(lab) == before, "it was never stopped"
    assert lab.get("m2", "web.lab.test").json()["version"] == "v1"


def test_an_undo_asks_before_it_starts_the_old_image_on_newer_data(lab):
    def project(image, **update):
        db = web(image, replicas=1, volumes=["data:/data"])
        db["deploy"]["update_config"] = update
        services = {"db": db, "other": web(V2 if image == BROKEN else image, replicas=1)}
        return lab.project("shop", json.dumps({"services": services, "volumes": {"data": {}}}))

    def db():
        return next(one for one in replicas(lab, "shop") if one["name"] == first["name"])

    assert "shop_data is made on" in lab.uc("deploy", "-y", cwd=project(web()["image"])).stdout
    first = next(one for one in replicas(lab, "shop") if one["service"] == "db")
    in_replica(lab, first, "sh", "-c", "echo rows > /data/table")

    paused = lab.uc("deploy", "-y", cwd=project(BROKEN), check=False)
    assert paused.returncode == 4, paused.stderr
    assert "it writes to /data, so each replica is down" in " ".join(paused.stdout.split())
    assert "uc rollout resume shop" in paused.stderr
    assert db()["state"] == "stopped"
    assert lab.get("m1", "other.lab.test").json()["version"] == "v1"
    assert lab.uc("rollout", "resume", "shop", check=False).returncode == 1, "it needs a yes"
    assert lab.uc("rollout", "resume", "shop", "-y", check=False).returncode == 3
    assert in_replica(lab, db(), "cat", "/data/table").stdout == "rows\n"

    asked = lab.uc("deploy", "-y", cwd=project(BROKEN, failure_action="rollback"), check=False)
    assert (asked.returncode, db()["state"]) == (3, "running")


def test_a_job_runs_once_before_its_dependant_and_its_failure_stops_the_deploy(lab):
    def project(result, image):
        job = shell(f"echo migrating; echo ran >> /marks/job; exit {result}")
        job |= {"volumes": ["/srv/marks:/marks"], "x-machines": "m2"}
        awaited = {"migrate": {"condition": "service_completed_successfully"}}
        return {"migrate": job, "web": web(image, replicas=1, depends_on=awaited)}

    def runs():
        return lab.run("m2", "cat", "/srv/marks/job").stdout.count("ran")

    first = attempt(lab, **project(0, web()["image"]))
    assert first.returncode == 0, first.stderr
    assert first.stderr.index("migrating") < first.stderr.index("web/1")
    assert deploy(lab, "shop", **project(0, web()["image"]))["steps"] == []
    before = running(lab)
    assert (runs(), len(before)) == (1, 1)

    failed = attempt(lab, **project(5, V2))
    assert failed.returncode == 3
    assert "the job migrate on m2 exited with code 5" in failed.stderr
    assert (runs(), running(lab)) == (2, before)


def test_a_hook_has_the_new_image_and_settings_and_a_time_limit(lab):
    hook = {"command": ["sh", "-c", "echo $$A $$B $$UC_HOOK_PRE_DEPLOY"], "environment": {"B": "2"}}
    done = attempt(lab, web=web(replicas=2, environment={"A": "1"}, x_pre_deploy=hook))
    assert (done.returncode, done.stderr.count("1 2 true")) == (0, 1), done.stderr
    before = running(lab)
    slow = {"command": ["sh", "-c", "trap exit TERM; sleep 600 & wait"], "timeout": "1s"}
    failed = attempt(lab, web=web(V2, replicas=2, x_pre_deploy=slow))
    assert (failed.returncode, "did not finish in 1s" in failed.stderr) == (3, True), failed.stderr
    assert running(lab) == before


def test_a_worker_finishes_after_the_commit_and_holds_up_no_deploy(lab):
    def worker(version):
        finish = "trap 'until [ -e /done ]; do sleep 0.1; done; exit 0' USR1"
        return shell(
            f"{finish}; while :; do sleep 0.1; done",
            environment={"VERSION": version},
            stop_signal="SIGUSR1",
            stop_grace_period="10m",
            deploy={"update_config": {"monitor": "0s"}},
        )

    deploy(lab, "shop", worker=worker("1"))
    deploy(lab, "shop", worker=worker("2"))
    deploy(lab, "shop", "--remove-orphans", web=web(replicas=1))
    finishing = [one for one in replicas(lab, "shop") if one["service"] == "worker"]
    assert [one["state"] for one in finishing] == ["stopping", "stopping"]
    assert [one["service"] for one in lab.uc_json("ls")] == ["web"]
    for one in finishing:
        in_replica(lab, one, "touch", "/done", check=False)
    wait_until(lambda: len(containers(lab)) == len(replicas(lab, "shop")) == 1, "the workers to go")


@pytest.mark.slow
def test_a_paused_update_is_resumed_or_skips_its_health_when_told_to(lab):
    deploy(lab, "shop", web=web(replicas=1, x_machines="m1"))
    needs_file = "test -e /flags/go && exec echo-server"
    new = web(V2, replicas=1, x_machines="m1", command=["sh", "-c", needs_file])
    new["volumes"] = ["/srv/flags:/flags:ro"]
    new["deploy"]["update_config"] = {"failure_action": "pause"}
    assert attempt(lab, web=new).returncode == 4
    assert lab.get("m1", "web.lab.test").json()["version"] == "v1"
    lab.run("m1", "touch", "/srv/flags/go")
    lab.uc("rollout", "resume", "shop")
    assert lab.get("m1", "web.lab.test").json()["version"] == "v2"

    before = running(lab)
    assert attempt(lab, "--recreate", web=new).returncode == 0
    assert len(running(lab)) == 1
    assert running(lab).keys() != before.keys()
    never = web(replicas=1, healthcheck={"test": ["CMD", "false"], "start_period": "5m"})
    assert attempt(lab, "--skip-health", web=never).returncode == 0
    assert [one["state"] for one in replicas(lab, "shop")] == ["starting"]
