"""A store at its limits, a broken link, a voter that stays down, and a rehearsed restore."""

import json
import os
import time

import pytest
from cluster import (
    await_ready,
    containers,
    deploy,
    in_replica,
    machine_states,
    replicas,
    voters,
    web,
    write,
)
from lab import Lab, wait_until

pytestmark = pytest.mark.slow


def init(lab, machine):
    lab.uc("machine", "init", f"root@{lab.addresses[machine]}", "-y")


def ship(lab, project, size):
    """Deploys three configs of noise, each of `size` bytes."""
    names = ("a", "b", "c")
    compose = {
        "services": {"app": web(replicas=1, ports=[], configs=names)},
        "configs": {name: {"file": name} for name in names},
    }
    folder = lab.project(project, json.dumps(compose))
    for name in names:
        (folder / name).write_bytes(os.urandom(size))
    lab.uc("deploy", "-y", cwd=folder)


def test_a_store_larger_than_a_message_is_listed_backed_up_recovered_and_restored():
    with Lab.started("--bare", "--machines", "2") as lab:
        init(lab, "m1")
        for number in range(27):
            ship(lab, f"p{number % 3}", 870_000)
        lab.shell("m1", "rm -r /var/lib/uc/etcd; pkill -9 -x etcd")
        lab.uc("cluster", "recover", "-y")
        lab.uc("cluster", "backup", "backup")
        assert (lab.folder / "backup").stat().st_size > 64 << 20

        lab.control("kill", "m1")
        lab.uc("cluster", "restore", "backup", f"root@{lab.addresses['m2']}", "-y")
        (replica,) = replicas(lab, "p2")
        assert in_replica(lab, replica, "wc", "-c", "/a").stdout.split()[0] == "870000"


def test_a_damaged_value_stops_no_mirror_removes_no_container_and_is_repaired():
    with Lab.started("--machines", "1") as lab:
        deploy(lab, "shop", web=web(replicas=1))
        before = containers(lab)
        address = lab.uc_json("machine", "ls")[0]["subnet"].replace(".0/24", ".1")
        etcdctl = (
            f"ETCDCTL_API=3 etcdctl --endpoints https://{address}:51001 --cacert ca.pem"
            " --cert machine.pem --key machine.pem"
        )
        for key in ("replicas/shop.web.1.r1", "notes/new"):
            lab.shell("m1", f"cd /var/lib/uc/tls; {etcdctl} put {key} nonsense")
        lab.control("kill", "m1", "--only", "ucd")
        await_ready(lab)
        deploy(lab, "other", app=web(replicas=1))
        assert lab.get("m1", "web.lab.test").status == 200
        problems = lab.uc_json("status", check=False)["problems"]
        assert [one["command"] for one in problems] == ["uc cluster repair"] * 2
        lab.uc("cluster", "repair", "-y")
        assert lab.uc_json("status")["ok"]
        assert containers(lab, project="shop") == before


def test_a_broken_link_fails_no_deploy_and_a_dead_voter_is_replaced():
    with Lab.started("--machines", "5") as lab:
        near, far = sorted(set(lab.machines) - voters(lab))
        deploy(lab, "shop", web=web(replicas=1, x_machines=far))
        for chain, side in (("INPUT", "-s"), ("OUTPUT", "-d")):
            lab.shell(near, f"iptables -I {chain} {side} {lab.addresses[far]} -j DROP")
        # Only the rollout's leader, `near`, has this image, and only `far` may run it.
        lab.docker(near, "build", "-t", "own", "-", input=f"FROM {lab.image('echo:v2')}\nENV A=1")
        deploy(lab, "shop", on=near, web=web("own", 1, x_machines=far, pull_policy="never"))
        broken = write(lab, "shop", web=web("${REGISTRY}/echo:broken", 1, x_machines=far))
        assert lab.uc("deploy", "-y", cwd=broken, on=near, check=False).returncode == 3
        assert lab.get(far, "web.lab.test").json()["version"] == "v2"

        lab.shell(near, "iptables -D INPUT 1; iptables -D OUTPUT 1")
        dead = max(voters(lab))
        lab.uc("cluster", "set", "--repair-grace", "2s")
        lab.control("kill", dead)
        wait_until(lambda: len(voters(lab) - {dead}) == 3, "a spare to take the vote")
        lab.control("start", dead)
        wait_until(lambda: lab.uc_json("status", on=dead)["ok"], "the old voter to follow")
        assert dead not in voters(lab)


def test_a_drill_leaves_production_alone_and_a_real_restore_takes_its_machine_over():
    with Lab.started("--bare") as lab:
        init(lab, "m1")
        folder = lab.project(
            "shop",
            """
            services:
              web:
                image: ${REGISTRY}/echo:v1
              db:
                image: ${REGISTRY}/echo:v1
                volumes: [data:/data]
            volumes:
              data:
            """,
        )
        lab.uc("deploy", "-y", cwd=folder)
        lab.uc("exec", "-T", "db", "sh", "-c", "echo kept >/data/row", cwd=folder)
        lab.uc("webhook", "add", "hook", f"http://{lab.addresses['m1']}:9/")
        lab.uc("cluster", "set", "--repair-grace", "1s")
        secret = ("--passphrase-file", "-")
        lab.uc("cluster", "backup", "backup", *secret, input="sesame")
        before = containers(lab, ["m1"])

        def restore(machine, *flags):
            host = f"root@{lab.addresses[machine]}"
            words = ("cluster", "restore", "backup", host, "-y", *secret, *flags)
            return lab.uc(*words, input="sesame", check=False)

        assert restore("m2", "--drill", "-c", "drill").returncode == 0
        assert [(one["off"], one["machine"]) for one in lab.uc_json("webhook", "ls")] == [
            (True, "")
        ]
        refused = lab.uc("machine", "add", f"root@{lab.addresses['m1']}", "-y", check=False)
        assert "is a drill" in refused.stderr
        taking = ("machine", "add", f"root@{lab.addresses['m2']}", "-y", "-c", "default")
        assert "was restored from a backup of this one" in lab.uc(*taking, check=False).stderr
        lab.uc("ctx", "add", f"root@{lab.addresses['m2']}")
        assert "drill" in lab.uc("ctx", "show").stdout
        lab.uc("machine", "rm", "m1", "-y")
        time.sleep(3)  # Long enough for a repair, which must not come.
        assert not containers(lab, ["m2"])
        assert lab.uc_json("machine", "ls", "-c", "default")[0]["state"] == "up"
        assert containers(lab, ["m1"]) == before
        # A drill does not take a machine that joined production after the backup either.
        later = f"root@{lab.addresses['m3']}"
        lab.uc("machine", "add", later, "-y", "-c", "default")
        assert "is a drill" in lab.uc("machine", "add", later, "-y", check=False).stderr
        lab.uc("machine", "rm", "m3", "-y", "-c", "default")
        restore("m2", "-c", "drill")
        assert len(containers(lab, ["m2"])) == 1

        lab.control("kill", "m1")
        assert restore("m3").returncode == 4
        lab.control("start", "m1")
        advice = lab.uc("machine", "rejoin", "m1", "-y", check=False).stderr.rsplit(": uc ")[-1]
        wait_until(lambda: lab.uc(*advice.split(), "-y"), "m1 to be taken over")
        assert machine_states(lab) == {"m1": "up", "m3": "up"}
        wait_until(lambda: lab.uc_json("status")["ok"], "the database to serve")
        assert lab.uc("exec", "-T", "db", "cat", "/data/row", cwd=folder).stdout == "kept\n"
        lab.uc("cluster", "set", "--webhooks", "on")
        wait_until(lambda: lab.uc_json("webhook", "ls")[0]["failures"], "a post")
