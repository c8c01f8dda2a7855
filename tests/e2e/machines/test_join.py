"""Machines join by themselves, with a token. The cluster starts as m1 alone."""

from datetime import datetime, timedelta

import packages
import pytest
from cluster import machine_states
from lab import UC_LAB, Lab, give_up, wait_until

PORT = 7751


@pytest.fixture(scope="module")
def lab():
    with Lab.started("--bare") as lab:
        lab.uc("machine", "init", "root@m1", "-y", "--label", "zone=a", "--spot")
        # Reject the join port, as a host's own firewall would.
        lab.shell("m1", f"iptables -A INPUT -p tcp --dport {PORT} -j REJECT")
        for host in ("m2", "m3"):
            lab.run(host, "cp", "ucd", "/usr/local/bin/ucd", cwd=UC_LAB.parent)
        yield lab


def machines(lab):
    return {one["name"]: one for one in lab.uc_json("machine", "ls")}


def port_is_open(lab):
    listening = lab.shell("m1", f"ss -Hltn sport = {PORT}").stdout != ""
    assert listening == (f"--dport {PORT} -j ACCEPT" in lab.shell("m1", "iptables-save").stdout)
    return listening


def join(lab, host, token, *flags):
    return lab.run(host, "ucd", "join", *flags, input=token, check=False)


def test_a_revoked_token_and_a_wrong_ca_are_refused_and_a_failed_join_is_withdrawn(lab):
    assert not port_is_open(lab)
    good, revoked = (lab.uc_json("machine", "token", "--ttl", "1h") for _ in range(2))
    lab.uc("machine", "token", "revoke", revoked["id"])
    assert [one["id"] for one in lab.uc_json("machine", "token", "ls")] == [good["id"]]

    refused = join(lab, "m2", revoked["token"])
    assert refused.returncode == 1 and "it may be revoked" in refused.stderr

    parts = good["token"].split(".")
    parts[3] = "0" * 64
    refused = join(lab, "m2", ".".join(parts))
    assert refused.returncode == 1 and "not from the CA that the token pins" in refused.stderr

    lab.shell("m2", "ip route add 10.210.0.0/16 dev lo")
    failed = join(lab, "m2", good["token"])
    lab.shell("m2", "ip route del 10.210.0.0/16 dev lo")
    assert failed.returncode == 1 and "did not join" in failed.stderr
    wait_until(lambda: list(machines(lab)) == ["m1"], "the join to be withdrawn")

    lab.uc("machine", "token", "revoke", good["id"])
    wait_until(lambda: not port_is_open(lab), "the port to close")


def test_a_token_lasts_a_day_unless_told_otherwise(lab):
    usual = lab.uc_json("machine", "token")
    lasting = lab.uc_json("machine", "token", "--ttl", "never")
    made, ends = (datetime.fromisoformat(usual[key]) for key in ("created_at", "expires_at"))
    assert (ends - made, lasting["expires_at"]) == (timedelta(days=1), None)
    assert lab.uc("machine", "token", "--ttl", "0s", check=False).returncode == 2
    lab.uc("machine", "token", "revoke", usual["id"], lasting["id"])


def test_two_machines_of_one_name_join_at_once_when_the_cluster_comes_in_reach(lab):
    token = lab.uc("machine", "token").stdout
    (lab.folder / "token").write_text(token)
    lab.shell("m2", "hostname node; mkdir -p /var/lib/cloud/data")
    lab.shell("m2", "echo i-0two > /var/lib/cloud/data/instance-id")
    lab.shell("m3", "hostname node")
    flags = ("--instance-id", "i-0three", "--spot", "--label", "zone=b")
    lab.control("partition", "m1")
    with (
        lab.background("m2", "ucd", "join", "--token-file", "token") as second,
        lab.background("m3", "ucd", "join", *flags, env={"UC_JOIN_TOKEN": token}) as third,
    ):
        assert any("out of reach" in line for line in second.stderr)
        lab.control("heal")
        for process in (second, third):
            assert process.wait(timeout=180) == 0, process.stderr.read()

    all_up = dict.fromkeys(("m1", "node", "node-2"), "up")
    wait_until(lambda: machine_states(lab) == all_up, "all three to be up")
    listed = machines(lab)
    by_instance = {one["labels"].get("instance-id"): one for one in listed.values()}
    assert {id: (one["labels"].get("zone"), one["spot"]) for id, one in by_instance.items()} == {
        None: ("a", True),
        "i-0two": (None, False),
        "i-0three": ("b", True),
    }
    daemon = lab.shell("m3", "cat /proc/$(pgrep -of '^/usr/local/bin/ucd serve')/environ").stdout
    assert "PATH=" in daemon and "ucjoin1" not in daemon

    # Joining again succeeds, as it must at the next boot, when the token may be gone.
    assert "in the cluster already" in join(lab, "m2", token).stdout
    lab.uc("machine", "token", "revoke", token.split(".")[4])
    again = join(lab, "m2", token)
    assert (again.returncode, machines(lab).keys()) == (0, listed.keys())


@pytest.mark.slow
def test_a_host_that_joins_is_checked_and_gets_what_it_lacks():
    if not packages.host_has_debians_packages():
        give_up(f"needs Debian's own {', '.join(packages.PACKAGES)}")
    with Lab.started("--bare", "--machines", "2") as lab:
        lab.uc("machine", "init", "root@m1", "-y")
        lab.run("m2", "cp", "ucd", "/usr/local/bin/ucd", cwd=UC_LAB.parent)
        packages.make_fresh(lab, "m2")
        token = lab.uc_json("machine", "token")["token"]
        # apt offers the HAProxy of Ubuntu 22.04.
        index = "/srv/packages/Packages"
        lab.run(
            "m2", "sed", "-i.real", "/^Package: haproxy/,/^$/s/^Version:.*/Version: 2.4.24/", index
        )
        refused = join(lab, "m2", token)
        assert "apt offers haproxy 2.4.24, and uc needs 2.6" in refused.stderr, refused
        lab.shell("m2", f"test ! -e /usr/sbin/dockerd; mv {index}.real {index}; touch {index}")
        joined = join(lab, "m2", token)
        assert joined.returncode == 0, joined
        assert lab.get("m2", path="/.well-known/uc/health").status == 200
        packages.assert_no_haproxy_service(lab, "m2")
