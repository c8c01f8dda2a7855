"""The hardened unit, under a real systemd."""

import pytest
from cluster import await_ready, deploy, web
from lab import UC_LAB, Lab, wait_until
from load import http_load

# The lab's machines have an init of their own, so this systemd is the first process of nested
# namespaces inside a machine. It sees no units except empty targets, and can change nothing that is
# shared with the real host.
BOOT = r"""
mount -t tmpfs none /etc/systemd
mount -t tmpfs none /lib/systemd/system-generators
mount -t tmpfs none /lib/systemd/system
mkdir /etc/systemd/system
for target in sysinit basic multi-user; do echo '[Unit]' >/lib/systemd/system/$target.target; done

mkdir /run/dev
mount -t tmpfs none /run/dev
mkdir /run/dev/net /run/dev/pts /run/dev/shm
for device in null zero random urandom net/tun; do cp -a /dev/$device /run/dev/$device; done
mount --move /run/dev /dev

mount --bind /proc/sys/net /proc/sys/net
mount --rbind /proc/sys /proc/sys
mount -o remount,bind,ro /proc/sys
mount -o remount,bind,ro /sys
mount -t cgroup2 none /sys/fs/cgroup
exec env -i container=uc-lab /lib/systemd/systemd --system --unit=multi-user.target
"""

# systemd's cgroup is under the lab's cgroup, and is removed with it.
START = """
mkdir -p /var/log/uc
root=$(findmnt -n -t cgroup2 -o TARGET | head -n 1)
mkdir -p "$root/uc-lab-$UC_LAB/systemd"
echo $$ >"$root/uc-lab-$UC_LAB/systemd/cgroup.procs"
exec >/var/log/uc/systemd.log 2>&1 </dev/null
setsid -f unshare --pid --fork --mount-proc --cgroup sh -ec "$1"
"""


def under_systemd(lab, *command, **options):
    first = lab.run("m1", "pgrep", "-xo", "systemd").stdout.strip()
    return lab.run("m1", "nsenter", "--target", first, "--pid", "--mount", *command, **options)


@pytest.fixture(scope="module")
def lab():
    with Lab.started("--bare", "--machines", "1") as lab:
        lab.run("m1", "install", UC_LAB.with_name("ucd"), "/usr/local/bin/ucd")
        lab.run("m1", "sh", "-ec", START, "sh", BOOT)
        wait_until(lambda: under_systemd(lab, "systemctl", "is-system-running"), "systemd")
        under_systemd(lab, "/usr/local/bin/ucd", "install")
        assert under_systemd(lab, "systemctl", "is-enabled", "ucd").stdout == "enabled\n"

        lab.uc("machine", "init", f"root@{lab.addresses['m1']}", "--no-install", "-y")
        lab.uc("dns", "set", "lab.test", "-y")
        deploy(lab, "shop", web=web(replicas=2))
        yield lab


def shown(lab, name):
    return under_systemd(lab, "systemctl", "show", "-P", name, "ucd").stdout.strip()


def daemon(lab):
    return shown(lab, "MainPID")


def test_under_systemd_the_daemon_does_all_its_work_and_restarts_without_failing_a_request(lab):
    status = under_systemd(lab, "cat", f"/proc/{daemon(lab)}/status").stdout
    assert "NoNewPrivs:\t1" in status
    daemons = {daemon(lab)}
    with http_load(lab, "web.lab.test", ["m1"]) as load:
        for action in (["restart"], ["kill", "--kill-whom=main", "--signal=KILL"]):
            under_systemd(lab, "systemctl", *action, "ucd")
            await_ready(lab, ["m1"])
            daemons.add(daemon(lab))
    assert (load.failures, len(daemons)) == ([], 3)
    assert "running as m1" in lab.uc("machine", "logs", "-m", "m1").stdout

    heartbeat = shown(lab, "WatchdogTimestampMonotonic")
    wait_until(lambda: shown(lab, "WatchdogTimestampMonotonic") != heartbeat, "a heartbeat")


@pytest.mark.slow
def test_systemd_restarts_a_frozen_daemon_and_leaves_its_helpers_alone(lab):
    def helpers():
        """Of HAProxy only the master counts, because a new daemon reloads it."""
        names = ("etcd", "haproxy", "ucd-dns")
        return [lab.run("m1", "pgrep", "--oldest", "--exact", name).stdout for name in names]

    before = helpers()
    frozen = daemon(lab)
    with http_load(lab, "web.lab.test", ["m1"]) as load:
        under_systemd(lab, "kill", "-STOP", frozen)
        wait_until(lambda: daemon(lab) not in ("0", frozen), "the watchdog")
        await_ready(lab, ["m1"])
    assert load.failures == []
    assert helpers() == before
