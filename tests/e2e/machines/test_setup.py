"""Set-up through a real sshd. m1 to m3 become a cluster; things go wrong on m4, the spare."""

import json

import packages
import pytest
from lab import UC_LAB, Lab, give_up, wait_until
from load import http_load

MEMBERS = ["m1", "m2", "m3"]
UNUSED_ADDRESS = "198.18.0.99"

PROJECT = """
    services:
      near:
        image: ${REGISTRY}/echo:v1
        x-machines: [m1]
      far:
        image: ${REGISTRY}/echo:v2
        x-machines: [m3]
        x-ports: [far.example.test:8080/http]
"""


@pytest.fixture(scope="module")
def lab():
    with Lab.started("--bare", "--machines", "4") as lab:
        lab.uc("machine", "init", "admin@m1", "-y")
        lab.uc("machine", "add", "root@m2", "-y")
        lab.uc("machine", "add", "admin@m3", "-y")
        lab.uc("deploy", "-y", cwd=lab.project("shop", PROJECT))
        yield lab


@pytest.fixture
def spare(lab):
    """Yields m4, without ucd. Afterwards m4 is in no cluster, and the cluster is as it was."""
    yield "m4"
    if "m4" in machines(lab):
        lab.uc("machine", "rm", "m4", "-y")
    if has_ucd(lab, "m4"):
        lab.uc("machine", "reset", "root@m4", "-y")
        lab.shell("m4", "/etc/init.d/ucd stop; rm /etc/init.d/ucd /usr/local/bin/ucd")


def machines(lab, *flags):
    return {entry["name"]: entry for entry in lab.uc_json("machine", "ls", *flags)}


def has_ucd(lab, machine):
    return lab.run(machine, "test", "-e", "/usr/local/bin/ucd", check=False).returncode == 0


def logins(lab, machine):
    return lab.run(machine, "cat", "/var/log/ssh.log").stdout.count("Accepted publickey")


def containers(lab):
    return {replica["service"]: replica["container_id"] for replica in lab.uc_json("ps")}


def assert_refused(lab, *arguments, saying):
    contexts = lab.uc_json("ctx", "ls")
    result = lab.uc("machine", *arguments, "-y", check=False)
    assert result.returncode == 1, result.stderr
    assert saying in result.stderr
    assert list(machines(lab)) == MEMBERS
    assert lab.uc_json("ctx", "ls") == contexts


def kill_add_at(lab, target, step, once=lambda: True):
    """Kills `machine add`, and its ssh, when it has announced the step."""
    command = ("setsid", "--wait", "sh", "-c", 'echo $$; exec uc machine add "$0" -y', target)
    with lab.background("client", *command, env={"TMPDIR": str(lab.folder)}) as add:
        group = add.stdout.readline().strip()
        printed = []
        while step not in printed:
            line = add.stderr.readline()
            assert line, f"it ended before {step!r}: {printed}"
            printed.append(line.strip())
        wait_until(once, f"the middle of {step!r}")
        lab.run("client", "kill", "-KILL", "--", f"-{group}")
        assert add.wait() != 0


def test_a_container_on_m1_reaches_one_on_m3_by_name(lab):
    listed = machines(lab)
    assert {name: entry["state"] for name, entry in listed.items()} == dict.fromkeys(MEMBERS, "up")
    page = lab.docker("m1", "exec", containers(lab)["near"], "wget", "-qO-", "http://far:8080/")
    assert json.loads(page)["machine"] == listed["m3"]["id"]


def test_the_user_needs_no_sudo_in_later_sessions(lab):
    lab.run("client", "ssh", "admin@m1", "test -w /run/uc/uc.sock")


def test_a_wrong_key_an_unreachable_host_and_no_sudo_change_nothing(lab, spare):
    lab.run("client", "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "wrong-key")
    assert_refused(lab, "add", "root@m4", "-i", "wrong-key", saying="Permission denied (publickey)")
    assert_refused(
        lab, "add", f"root@{UNUSED_ADDRESS}", saying=f"cannot reach root@{UNUSED_ADDRESS}"
    )
    assert_refused(lab, "add", "guest@m4", saying="guest has no sudo")
    assert_refused(lab, "add", "root@m4", "--no-install", saying="it lacks ucd")
    assert not has_ucd(lab, spare)


def test_a_taken_port_and_a_subnet_clash_are_found_first(lab, spare):
    listen = "import socket; s = socket.create_server(('', 443)); print(flush=True); input()"
    with lab.background(spare, "/usr/bin/python3", "-c", listen) as listener:
        listener.stdout.readline()
        assert_refused(lab, "add", "root@m4", saying="TCP port 443 is in use")
        listener.communicate("\n")
    assert_refused(
        lab, "init", "root@m4", "--network", "198.18.0.0/16", saying="uses 198.18.0.0/24"
    )
    assert not has_ucd(lab, spare)


@pytest.mark.slow
def test_init_local_makes_a_cluster_that_add_leaves_alone(lab, spare):
    # Copy the programs, because the build's folder may be closed to other users.
    lab.shell(
        spare, "install -d /opt/uc; install $(dirname $(realpath /usr/local/bin/uc))/uc* /opt/uc"
    )
    as_admin = ("sudo", "-iu", "admin")
    before = logins(lab, spare)
    lab.run(spare, *as_admin, "/opt/uc/uc", "machine", "init", "local", "-n", "alone", "-y")
    assert logins(lab, spare) == before

    assert_refused(lab, "add", "root@m4", saying="is in another cluster, as alone")
    listing = lab.run(spare, *as_admin, "/opt/uc/uc", "machine", "ls", "-o", "json").stdout
    assert [(entry["name"], entry["state"]) for entry in json.loads(listing)] == [("alone", "up")]


@pytest.mark.slow
def test_a_killed_set_up_finishes_when_repeated(lab, spare):
    kill_add_at(lab, "admin@m4", "Copying ucd")
    kill_add_at(lab, "admin@m4", "Starting ucd")
    kill_add_at(lab, "admin@m4", "Joining the cluster")
    before = logins(lab, spare)
    lab.uc("machine", "add", "admin@m4", "-y")
    assert logins(lab, spare) == before + 1
    assert {name: entry["state"] for name, entry in machines(lab).items()} == dict.fromkeys(
        [*MEMBERS, spare], "up"
    )
    assert lab.shell(spare, "ls -A /usr/local/bin | grep ucd").stdout == "ucd\n"


def test_ctx_add_gives_a_teammate_every_machine(lab):
    theirs = ("--config", "teammate.yaml")
    lab.uc("ctx", "add", "root@m2", "-n", "prod", *theirs)
    lab.uc("ctx", "connection", f"root@{lab.addresses['m3']}", *theirs)
    saved = lab.uc_json("ctx", "show", *theirs)
    listed = machines(lab, *theirs)
    assert saved["name"] == "prod"
    assert [(one["address"], one["machine_id"]) for one in saved["connections"]] == [
        (f"root@{lab.addresses['m3']}", listed["m3"]["id"]),
        ("root@m2", listed["m2"]["id"]),
        (f"root@{lab.addresses['m1']}", listed["m1"]["id"]),
    ]


def test_rename_and_update(lab):
    lab.uc("machine", "rename", "m2", "second", "-y")
    assert list(machines(lab)) == ["m1", "m3", "second"]
    endpoints = [f"{lab.addresses['m2']}:51820", f"{UNUSED_ADDRESS}:51821"]
    flags = ("--name", "m2", "--public-ip", UNUSED_ADDRESS, "--wg-endpoint", ",".join(endpoints))
    lab.uc("machine", "update", "second", *flags, "-y")
    updated = machines(lab)["m2"]
    assert (updated["public_ip"], updated["wireguard_endpoints"]) == (UNUSED_ADDRESS, endpoints)
    lab.uc("machine", "update", "m2", "--public-ip", "none", "--wg-endpoint", endpoints[0], "-y")


def test_rtt_logs_and_wg_show(lab):
    times = {
        (one["machine"], one["peer"]): one["round_trip_ms"] for one in lab.uc_json("machine", "rtt")
    }
    assert set(times) == {(a, b) for a in MEMBERS for b in MEMBERS if a != b}
    assert all(time > 0 for time in times.values())

    (mesh,) = lab.uc_json("wg", "show", "-m", "m3")
    assert mesh["public_key"] == lab.run("m3", "wg", "show", "uc-mesh", "public-key").stdout.strip()
    assert sorted(peer["machine"] for peer in mesh["peers"] if peer["last_handshake"]) == [
        "m1",
        "m2",
    ]

    assert [one["machine"] for one in lab.uc_json("machine", "logs", "-n", "1")] == MEMBERS
    with lab.background(
        "client", "timeout", "60", "uc", "machine", "logs", "-m", "m2", "-f"
    ) as logs:
        assert logs.stdout.readline().startswith("m2  ")
        lab.shell("m2", "echo a later line >>/var/log/uc/ucd.log")
        assert "m2  a later line\n" in logs.stdout


@pytest.mark.slow
def test_upgrade_fails_no_request_and_restarts_no_container(lab):
    old = lab.run("client", "ucd", "version").stdout.split()[1]
    new = old[::-1]
    program = (UC_LAB.parent / "ucd").read_bytes()
    (lab.folder / "ucd-next").write_bytes(program.replace(bytes.fromhex(old), bytes.fromhex(new)))
    before = containers(lab)
    assert "Nothing to do" in lab.uc("machine", "upgrade").stdout

    with http_load(lab, "far.example.test", MEMBERS) as result:
        # An unfit host is found before any other is changed.
        old_nft = (
            "printf '#!/bin/sh\\necho nftables v0.9.8' | install /dev/stdin /usr/local/bin/nft"
        )
        lab.shell("m3", old_nft)
        refused = lab.uc("machine", "upgrade", "--ucd", "ucd-next", "-y", check=False)
        lab.run("m3", "rm", "/usr/local/bin/nft")
        assert "m3: it cannot be upgraded: it has nftables 0.9.8" in refused.stderr
        lab.uc("machine", "upgrade", "m2", "--ucd", "ucd-next", "-y")
        assert [entry["build"] for entry in machines(lab).values()] == [old, new, old]
        rest = lab.uc("machine", "upgrade", "--ucd", "ucd-next", "-y").stdout
    assert rest == f"m1 runs the build {new}.\nm3 runs the build {new}.\n"
    assert result.sent > 0
    assert result.failures == []
    assert containers(lab) == before


@pytest.mark.slow
def test_installation_on_a_debian_with_no_docker(lab, spare):
    if not packages.host_has_debians_packages():
        give_up(f"needs Debian's own {', '.join(packages.PACKAGES)}")
    packages.make_fresh(lab, spare)
    assert_refused(lab, "add", "admin@m4", "--no-install", saying="it lacks dockerd, nft, haproxy")

    def unpacking():
        return lab.run(spare, "grep", "-q", "^Unpacking", "/var/log/uc-install.log")

    kill_add_at(lab, "admin@m4", "Installing packages", once=unpacking)
    lab.uc("machine", "add", "admin@m4", "-y")
    lab.uc(
        "run",
        "-y",
        "-n",
        "new",
        "-m",
        spare,
        "-p",
        "new.example.test:8080/http",
        lab.image("echo:v1"),
    )
    assert lab.get(spare, "new.example.test").json()["machine"] == machines(lab)[spare]["id"]
    lab.uc("rm", "new", "-y")

    enabled = lab.shell(spare, "ls /etc/systemd/system/*.wants /etc/rc2.d").stdout.split()
    assert "docker.service" in enabled
    assert not {"caddy.service", "nftables.service"} & set(enabled)
    assert lab.run(spare, "pgrep", "-u", "caddy", check=False).returncode == 1
    packages.assert_no_haproxy_service(lab, spare)


def test_the_unit_passes_systemd_analyze(lab, spare):
    # The lab has no systemd. If /run/systemd/system exists, `ucd install` writes the unit, and then
    # stops at the first systemctl.
    lab.run(spare, "mkdir", "-p", "/run/systemd/system")
    try:
        assert_refused(lab, "add", "root@m4", saying="systemctl")
    finally:
        lab.shell(spare, "rm -r /run/systemd")
    verdict = lab.run(spare, "systemd-analyze", "verify", "/etc/systemd/system/ucd.service")
    assert "ucd" not in verdict.stdout + verdict.stderr
    lab.run(spare, "rm", "/usr/local/bin/ucd")
