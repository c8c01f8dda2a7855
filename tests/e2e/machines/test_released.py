"""Today's programs read everything that a release has stored. Each folder of tests/released holds
the files of one release.
"""

import json
import shutil

import pytest
from cluster import await_ready, in_replica, replicas
from lab import ROOT, UC_LAB, Lab
from released import answers

RELEASES = sorted(path.parent for path in (ROOT / "tests/released").glob("*/answers.json"))
# These keys describe the present, not what was stored, so they are not compared.
LIVE = {"ready_replicas", "cursor"}


@pytest.fixture(scope="module", params=RELEASES, ids=lambda folder: folder.name)
def lab(request):
    with Lab.started("--bare", "--machines", "2") as started:
        shutil.copytree(request.param, started.folder, dirs_exist_ok=True)
        yield started


def recorded_answers(lab):
    return json.loads((lab.folder / "answers.json").read_text())


def part_like(new, old):
    """Returns `new` without the keys that `old` lacks, and with the LIVE keys taken from `old`."""
    if isinstance(old, dict):
        return {key: old[key] if key in LIVE else part_like(new[key], old[key]) for key in old}
    if isinstance(old, list) and len(old) == len(new):
        return [part_like(*pair) for pair in zip(new, old, strict=True)]
    return new


def assert_settings_are_whole(lab, machine):
    lab.uc("service", "update", "-y", "web", "--image", lab.image("echo:v1"), on=machine)
    (replica,) = replicas(lab, "shop", on=machine)
    script = "echo $GREETING; cat /run/secrets/kept; echo; cat /page"
    seen = in_replica(lab, replica | {"machine": machine}, "sh", "-c", script).stdout
    assert seen == "hello from v2\na kept secret\na page"


def test_the_clients_config(lab):
    listed = lab.uc_json("ctx", "ls", "--config", "config.yaml")
    assert part_like(listed, recorded_answers(lab)["ctx ls"]) == recorded_answers(lab)["ctx ls"]


def test_a_machines_store_and_databases(lab):
    lab.shell("m1", "mkdir -p /var/lib/uc; tar -C /var/lib/uc -xf machine.tar.xz")
    with lab.background("m1", "sh", "-c", '"$0" serve 2>ucd.log', UC_LAB.with_name("ucd")):
        await_ready(lab, ["m1"])
        old, new = recorded_answers(lab), answers(lab, on="m1")
        del old["ctx ls"]
        known = {one["id"] for one in old["events"]}
        new["events"] = [one for one in new["events"] if one["id"] in known]
        assert part_like(new, old) == old
        assert_settings_are_whole(lab, "m1")


def test_a_backup(lab):
    restored = lab.uc("cluster", "restore", "-y", "cluster.backup", "root@m2", check=False)
    # A lab's images are built from the source, so the pinned images may no longer exist.
    assert restored.returncode in (0, 4), restored.stderr
    old, new = recorded_answers(lab), answers(lab, on="m2")
    old["history"][-1]["current"] = restored.returncode != 0
    new["history"] = new["history"][: len(old["history"])]
    for question in ("history", "secret ls", "cluster show", "dns show"):
        assert part_like(new[question], old[question]) == old[question]
    assert_settings_are_whole(lab, "m2")
