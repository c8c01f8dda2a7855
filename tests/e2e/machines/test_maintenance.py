"""Machines come and go without an outage: cordon, drain, rebalance and repair."""

import json

import pytest
from cluster import await_ready, containers, deploy, in_replica, replicas, voters, web, write
from lab import wait_until
from load import http_load


@pytest.fixture(scope="module", autouse=True)
def shop(lab):
    """Deploys three replicas of web, an agent on each machine, and a database with a row on m3."""
    lab.uc("volume", "create", "shop_data", "-m", "m3")
    services = {
        "web": web(),
        "agent": web(ports=[]) | {"deploy": {"mode": "global"}},
        "db": web(replicas=1, ports=[], volumes=["data:/data"]),
    }
    folder = lab.project("shop", json.dumps({"services": services, "volumes": {"data": {}}}))
    lab.uc("deploy", "-y", cwd=folder)
    in_replica(lab, of(lab, "db")[0], "sh", "-c", "echo row >/data/table")
    lab.uc("cluster", "set", "--repair", "on")


def of(lab, service):
    return [one for one in replicas(lab, "shop") if one["service"] == service]


def places(lab, service):
    return sorted(one["machine"] for one in of(lab, service) if one["state"] == "running")


def revisions(lab):
    return {one["service"]: one["revision"] for one in lab.uc_json("ls", "--project-name", "shop")}


def machine(lab, name):
    return next(one for one in lab.uc_json("machine", "ls") if one["name"] == name)


def health(lab, name):
    return lab.get(name, "any", "/.well-known/uc/health").status


def test_a_drain_and_a_rebalancing_fail_no_request_and_make_no_revision(lab):
    before = revisions(lab)
    lab.uc("machine", "cordon", "m3", "--reason", "new disk")
    plan = lab.uc_json("deploy", "--dry-run", cwd=write(lab, "blog", app=web(ports=[])))
    assert {one["machine"] for one in plan["services"][0]["replica_changes"]} == {"m1", "m2"}
    assert (health(lab, "m3"), "m3" in voters(lab)) == (200, True)

    with http_load(lab, "web.lab.test", lab.machines, rate=200) as load:
        drain = lab.uc("machine", "drain", "m3", "-y", "--format", "json", check=False)
        report = json.loads(drain.stdout)
        assert (drain.returncode, report["down_on_shutdown"]) == (4, ["db.shop"])
        lab.uc("machine", "drain", "m3", "-y", "--leave-replicas")
        assert [one["service"] for one in report["moved"]] == ["agent", "web"]
        assert [(one["service"], one["volumes"]) for one in report["left"]] == [
            ("db", ["shop_data"])
        ]
        assert list(containers(lab, ["m3"])) == [of(lab, "db")[0]["container_id"]]
        drained = machine(lab, "m3")
        assert (drained["availability"], drained["cordon_reason"]) == ("drained", "new disk")
        assert not drained["voter"]
        wait_until(lambda: health(lab, "m3") == 503, "m3 to leave the ingress")
        # An etcd whose member has been removed exits, and is not restarted.
        assert "run 3" not in lab.uc("events", "--kind", "agent").stdout

        lab.uc("machine", "uncordon", "m3")
        wait_until(lambda: places(lab, "agent") == lab.machines, "the agent to follow")
        wait_until(lambda: lab.uc_json("rebalance", "-y")["moves"], "a rebalancing")
        assert places(lab, "web") == lab.machines
        assert health(lab, "m3") == 200
    assert (load.failures, set(load.versions)) == ([], {"v1"})
    assert revisions(lab) == before
    assert "Nothing to do" in lab.uc("deploy", "-y", cwd=lab.folder / "shop").stdout


def test_a_killed_machines_replicas_are_replaced_and_its_database_is_not(lab):
    before, (db,) = revisions(lab), of(lab, "db")
    wait_until(lambda: voters(lab) == set(lab.machines), "three voters")
    lab.uc("cluster", "set", "--repair-grace", "2s")
    lab.control("kill", "m3")
    wait_until(lambda: len(places(lab, "web")) == 3 and len(of(lab, "web")) == 3, "the repair")
    assert [(one["name"], one["machine"]) for one in of(lab, "db")] == [(db["name"], "m3")]
    wait_until(lambda: len(containers(lab, ["m1", "m2"])) == 5, "three of web, and two agents")
    lab.uc("cluster", "set", "--repair-grace", "1m")

    lab.control("start", "m3")
    await_ready(lab, ["m3"])
    wait_until(lambda: len(containers(lab, ["m3"])) == 2, "the surplus to go")
    wait_until(lambda: places(lab, "db") == ["m3"], "the database")
    assert revisions(lab) == before


def test_a_container_that_is_removed_by_hand_comes_back(lab):
    victim = of(lab, "web")[0]
    lab.docker(victim["machine"], "rm", "-f", victim["name"])

    def is_back():
        now = of(lab, "web")[0]
        return now["state"] == "running" and now["container_id"] != victim["container_id"]

    wait_until(is_back, "a new container")


@pytest.mark.slow
def test_a_drain_whose_new_replica_fails_is_undone_and_says_why(lab):
    lab.shell("m2", "mkdir -p /srv/marks; touch /srv/marks/fit")
    host = {"type": "bind", "source": "/srv", "target": "/host", "read_only": True}
    host["bind"] = {"x-everywhere": True}
    picky = web(replicas=1, ports=[], volumes=[host], x_machines=["m1", "m2"])
    picky["command"] = ["sh", "-c", "test -e /host/marks/fit && exec echo-server"]
    lab.uc("machine", "cordon", "m1")
    deploy(lab, "picky", app=picky)
    lab.uc("machine", "uncordon", "m1")
    before = containers(lab, project="picky")
    lab.uc("machine", "update", "m2", "--spot", "-y")

    result = lab.uc("machine", "drain", "m2", "-y", "--format", "json", check=False)
    (failed,) = json.loads(result.stdout)["failed"]
    assert (result.returncode, failed["service"]) == (4, "app")
    assert "exited with code 1" in failed["detail"]
    assert containers(lab, project="picky") == before
    assert (machine(lab, "m2")["availability"], health(lab, "m2")) == ("draining", 200)
    # The drain does not pause even if the old replica, which was stopped first, does not come back.
    picky["deploy"]["update_config"] = {"order": "stop-first"}
    deploy(lab, "picky", app=picky)
    lab.run("m2", "rm", "/srv/marks/fit")
    assert lab.uc("machine", "drain", "m2", "-y", check=False).returncode == 4
    last = lab.uc_json("rollout", "ls", "picky")[-1]
    assert (last["state"], last["relocation"]) == ("rolled_back", "drain")
    assert "app/1 on m2 exited" in last["outcome"]["standing"]
    lab.uc("machine", "uncordon", "m2")
    lab.uc("rm", "-y", "app.picky")


def test_with_move_volumes_the_database_goes_along_with_its_data(lab):
    lab.uc("machine", "update", "m2", "--spot", "-y")
    report = lab.uc_json("machine", "drain", "m3", "-y", "--move-volumes")
    assert (report["drained"], report["left"], report["volumes_left"]) == (True, [], [])
    (db,) = of(lab, "db")
    assert db["machine"] == "m1", "m2 is a spot machine"
    assert in_replica(lab, db, "cat", "/data/table").stdout == "row\n"
    assert containers(lab, ["m3"]) == {}
