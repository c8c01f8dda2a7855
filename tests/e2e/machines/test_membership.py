"""Machines leave, votes move, and a backup starts the cluster again elsewhere."""

import re

import pytest
from cluster import containers, deploy, in_replica, machine_states, replicas, voters, web
from lab import Lab, wait_until

HELPERS = "etcd|haproxy|caddy|ucd-dns|wireguard-go"


def helpers(lab, machine):
    return lab.run(machine, "pgrep", "-x", HELPERS, check=False).stdout.split()


@pytest.mark.slow
def test_votes_move_as_machines_are_removed_and_the_last_takes_the_cluster_along():
    with Lab.started("--machines", "4") as lab:
        assert voters(lab) == {"m1", "m2", "m3"}
        deploy(lab, "data", db=web(replicas=1, ports=[], volumes=["/state"]))
        deploy(lab, "shop", web=web(replicas=4))

        # Remove the machine that the client is talking to. A service with data on that machine is
        # not started elsewhere without the data.
        assert "also loses the data" in lab.uc("machine", "rm", "m1", "-y").stdout
        assert replicas(lab, "data") == []
        assert voters(lab) == {"m2", "m3", "m4"}
        wait_until(lambda: not helpers(lab, "m1") and not containers(lab, ["m1"]), "m1's reset")
        assert [one["state"] for one in replicas(lab, "shop")] == ["running"] * 4
        keys = ("grep", "-rl", "PRIVATE KEY", "/var/lib/uc")
        assert "machine.db" in lab.run("m2", *keys).stdout
        wait_until(lambda: not lab.run("m1", *keys, check=False).stdout, "m1 to lose the keys")

        lab.control("kill", "m4")
        lab.uc("machine", "rm", "m4", "-y")
        assert machine_states(lab) == {"m2": "up", "m3": "up"}
        (holder,) = voters(lab)
        (other,) = {"m2", "m3"} - {holder}

        lab.uc("machine", "rm", holder, "-y")
        assert voters(lab) == {other}
        assert [one["machine"] for one in replicas(lab, "shop")] == [other] * 4

        # A machine can be added again, whether or not it was reset.
        add = ("machine", "add", f"root@{lab.addresses['m1']}", "--no-install", "-y")
        lab.uc(*add)
        lab.uc("machine", "rm", "m1", "--no-reset", "-y")
        lab.uc(*add)
        wait_until(lambda: lab.get("m1", "web.lab.test").status == 200, "m1 to route")
        lab.uc("machine", "rm", "m1", "-y")
        lab.uc("machine", "rm", other, "-y")
        wait_until(lambda: not helpers(lab, other) and not containers(lab, [other]), "the reset")


@pytest.mark.slow
def test_recovery_takes_the_other_survivors_along_and_a_backup_restores_onto_a_new_machine():
    with Lab.started("--bare") as lab:
        for command, machine in (("init", "m1"), ("add", "m2")):
            lab.uc("machine", command, f"root@{lab.addresses[machine]}", "-y")
        lab.uc("dns", "set", "lab.test", "-y")
        bound = web(replicas=1, ports=[], x_machines="m2")
        deploy(lab, "shop", web=web(replicas=2, environment={"PASSWORD": "hunter2"}), bound=bound)
        (pin,) = {one["image"] for one in replicas(lab, "shop")}
        before = containers(lab, ["m1", "m2"])

        # A joining machine that reaches the store, but not every machine, is refused.
        block = f"OUTPUT -p udp -d {lab.addresses['m2']} -j DROP"
        lab.shell("m3", f"iptables -I {block}")
        refused = lab.uc("machine", "add", f"root@{lab.addresses['m3']}", "-y", check=False)
        assert (refused.returncode, f"m2 at {lab.addresses['m2']}" in refused.stderr) == (1, True)
        assert machine_states(lab) == {"m1": "up", "m2": "up"}
        lab.shell("m3", f"iptables -D {block}")

        # The only voter loses its etcd data, while both machines stay up.
        lab.shell("m1", "rm -r /var/lib/uc/etcd; pkill -9 -x etcd")
        refused = lab.uc("dns", "set", "other.test", "-y", check=False)
        assert (refused.returncode, "uc cluster recover" in refused.stderr) == (1, True)
        lab.uc("cluster", "recover", "-y", on="m2")
        assert machine_states(lab) == {"m1": "up", "m2": "up"}
        assert containers(lab, ["m1", "m2"]) == before

        backup = lab.folder / "backup"
        lab.uc("cluster", "backup", backup)
        assert backup.stat().st_mode & 0o777 == 0o600
        lab.control("kill", "m1")
        lab.control("kill", "m2")
        restore = ("cluster", "restore", backup, f"root@{lab.addresses['m3']}", "-y")
        restored = lab.uc(*restore, check=False)
        assert (restored.returncode, "bound fits on no machine" in restored.stderr) == (4, True)

        assert machine_states(lab) == {"m1": "evicted", "m2": "evicted", "m3": "up"}
        running = [one for one in replicas(lab, "shop") if one["service"] == "web"]
        assert [(one["machine"], one["image"]) for one in running] == [("m3", pin)] * 2
        assert in_replica(lab, running[0], "sh", "-c", "echo $PASSWORD").stdout == "hunter2\n"
        assert lab.get("m3", "web.lab.test").status == 200


@pytest.mark.slow
def test_the_advice_after_a_restore_under_a_lost_machines_name_brings_its_service_back():
    with Lab.started("--bare", "--machines", "2") as lab:
        lab.uc("machine", "init", f"root@{lab.addresses['m1']}", "-y")
        folder = lab.project(
            "shop",
            """
            services:
              db:
                image: ${REGISTRY}/echo:v1
                volumes: [data:/data]
            volumes:
              data:
            """,
        )
        lab.uc("deploy", "-y", cwd=folder)
        backup = lab.folder / "backup"
        lab.uc("cluster", "backup", backup)
        lab.control("kill", "m1")

        host = f"root@{lab.addresses['m2']}"
        restored = lab.uc("cluster", "restore", backup, host, "--name", "m1", "-y", check=False)
        advice = re.search(r"without that data: (uc volume rm .*)", restored.stderr)
        assert advice, restored.stderr
        (problem,) = lab.uc_json("status", check=False)["problems"]
        assert problem["command"] == advice[1]

        lab.shell("client", advice[1] + " -y")
        (problem,) = lab.uc_json("status", check=False)["problems"]
        assert problem["command"] == "uc deploy"
        lab.uc("deploy", "-y", cwd=folder)
        assert lab.uc_json("status")["ok"]
