"""A machine whose old and new replicas together outnumber its addresses."""

import json

import pytest
from cluster import idle, replicas, write
from lab import Lab

REPLICAS = 140


def workers(version):
    pace = {"parallelism": 8, "monitor": "0s"}
    return idle(
        environment={"VERSION": version},
        deploy={"replicas": REPLICAS, "update_config": pace, "rollback_config": pace},
    )


def running(lab):
    """Returns the version of each container that runs, by its address, as Docker has them."""
    script = "docker inspect $(docker ps -q --filter label=uc.service=worker)"
    found = {}
    for one in json.loads(lab.shell("m1", script).stdout):
        (network,) = one["NetworkSettings"]["Networks"].values()
        found[network["IPAddress"]] = dict(v.split("=", 1) for v in one["Config"]["Env"])["VERSION"]
    assert set(found) == {
        one["address"] for one in replicas(lab, "full") if one["service"] == "worker"
    }
    return list(found.values())


@pytest.mark.slow
def test_every_replica_is_replaced_and_the_replacement_is_undone():
    with Lab.started("--machines", "1") as lab:
        lab.uc("deploy", "-y", cwd=write(lab, "full", worker=workers("1")), timeout=900)

        # This service fails once every worker has been replaced.
        broken = {"image": "${REGISTRY}/echo:broken", "restart": "no", "depends_on": ["worker"]}
        folder = write(lab, "full", worker=workers("2"), last=broken | {"x-ports": ["8080/http"]})
        undone = lab.uc("deploy", "-y", cwd=folder, check=False, timeout=900)
        assert undone.returncode == 3, undone.stderr
        assert running(lab) == ["1"] * REPLICAS

        lab.uc("deploy", "-y", cwd=write(lab, "full", worker=workers("3")), timeout=900)
        assert running(lab) == ["3"] * REPLICAS
