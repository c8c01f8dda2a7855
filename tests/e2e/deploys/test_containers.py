"""Settings, configs and secrets, as real containers have them."""

import json
import sys

import pytest
from cluster import await_ready, deploy, idle, in_replica, remove_services, replicas, web
from lab import Lab, wait_until

IDLE = {
    "image": "${REGISTRY}/busybox",
    "command": ["sh", "-c", "trap exit TERM; sleep 3600 & wait"],
    "deploy": {"update_config": {"monitor": "0s"}},
}

# A DNS server that gives every name the same answer. It prints the address at which the machine in
# its argument can reach it.
NAME_SERVER = """
import socket, sys
probe, server = (socket.socket(type=socket.SOCK_DGRAM) for _ in range(2))
probe.connect((sys.argv[1], 53))
server.bind((probe.getsockname()[0], 53))
print(server.getsockname()[0])
while True:
    query, asker = server.recvfrom(512)
    question = query[12 : query.index(0, 12) + 5]
    answer = bytes.fromhex("c00c 0001 0001 00000000 0004") + socket.inet_aton("192.0.2.9")
    server.sendto(query[:2] + bytes.fromhex("8580 0001 0001 0000 0000") + question + answer, asker)
"""


@pytest.fixture(scope="module")
def lab():
    with Lab.started("--machines", "1") as started:
        yield started


@pytest.fixture(autouse=True)
def tidy(lab):
    yield
    remove_services(lab)


def replica(lab, project, service):
    (found,) = (one for one in replicas(lab, project) if one["service"] == service)
    return found


def sh(lab, project, service, script):
    return in_replica(lab, replica(lab, project, service), "sh", "-ec", script).stdout


def test_settings_take_effect_in_the_container(lab):
    app = IDLE | {
        "hostname": "box",
        "read_only": True,
        "tmpfs": ["/scratch:size=1m"],
        "cap_drop": ["ALL"],
        "cap_add": ["CHOWN"],
        "group_add": ["4242"],
        "security_opt": ["no-new-privileges:true"],
        "sysctls": {"net.core.somaxconn": "777"},
        "ulimits": {"nofile": 555},
        "extra_hosts": ["legacy:192.0.2.7"],
        "dns_search": ["corp.test"],
        "mac_address": "02:42:ac:11:65:43",
        "devices": ["/dev/zero:/dev/nothing"],
        "oom_score_adj": 300,
        "labels": {"team": "blue"},
        "tty": True,
        "post_start": [{"command": ["touch", "/scratch/started"]}],
    }
    deploy(lab, "set", app=app)
    for script, expected in {
        "hostname": "box",
        "touch /new 2>&1 || true": "Read-only file system",
        "grep /scratch /proc/mounts": "size=1024k",
        "ls /scratch": "started",
        "grep CapEff /proc/1/status": "0000000000000001",
        "grep NoNewPrivs /proc/1/status": "1",
        "id -G": "4242",
        "cat /proc/sys/net/core/somaxconn": "777",
        "ulimit -n": "555",
        "grep legacy /etc/hosts": "192.0.2.7",
        "cat /etc/resolv.conf": "search set.svc.internal corp.test",
        "cat /sys/class/net/eth0/address": "02:42:ac:11:65:43",
        "stat -c %t:%T /dev/nothing": "1:5",
        "cat /proc/1/oom_score_adj": "300",
        "readlink /proc/1/fd/1": "/dev/pts/0",
    }.items():
        assert expected in sh(lab, "set", "app", script), script
    (found,) = json.loads(lab.docker("m1", "inspect", replica(lab, "set", "app")["name"]))
    assert found["Config"]["Labels"]["team"] == "blue"
    assert found["HostConfig"]["LogConfig"]["Config"] == {"max-size": "20m", "max-file": "5"}


def test_a_setting_that_the_engine_lacks_is_never_dropped(lab):
    version = lab.docker("m1", "version", "--format", "{{.Server.APIVersion}}")
    compose = json.dumps({"services": {"app": IDLE | {"annotations": {"a": "b"}}}})
    result = lab.uc("deploy", "-y", cwd=lab.project("old", compose), check=False)
    if version < "1.43":
        assert result.returncode == 3
        assert "annotations needs Docker 24 or later" in result.stdout + result.stderr
    else:
        name = replica(lab, "old", "app")["name"]
        assert lab.docker("m1", "inspect", "-f", "{{.HostConfig.Annotations.a}}", name) == "b"


def test_the_clusters_names_work_on_the_hosts_network_and_beside_other_name_servers(lab):
    with lab.background("client", sys.executable, "-uc", NAME_SERVER, lab.addresses["m1"]) as dns:
        own = IDLE | {"dns": [dns.stdout.readline().strip()]}
        services = {"own": own, "host": IDLE | {"network_mode": "host"}}
        deploy(lab, "net", web=web(replicas=1), alone=IDLE | {"network_mode": "none"}, **services)
        for service in services:
            assert '"v1"' in sh(lab, "net", service, "wget -qO- http://web:8080/")
        assert "192.0.2.9" in sh(lab, "net", "own", "nslookup -type=a only.example.test")
    assert replica(lab, "net", "host")["address"] == "10.210.0.1"
    assert sh(lab, "net", "alone", "ls /sys/class/net/ | grep eth || true") == ""


def test_a_changed_config_or_secret_replaces_the_container_and_the_same_one_does_not(lab):
    app = IDLE | {
        "configs": [{"source": "site", "target": "/etc/shop/site.conf"}],
        "secrets": ["key"],
    }
    compose = {
        "services": {"app": app},
        "configs": {"site": {"file": "./site-${EDITION}"}},
        "secrets": {"key": {"file": "./key-${EDITION}"}},
    }
    files = {"site-1": "light\n", "site-2": "dark\n", "key-1": "first", "key-2": "second"}
    folder = lab.project("files", json.dumps(compose), files)
    for edition, result, content in [
        ("1", "committed", "light\nfirst"),
        ("2", "committed", "dark\nsecond"),
        ("2", "unchanged", "dark\nsecond"),
    ]:
        plan = lab.uc_json("deploy", "-y", cwd=folder, env={"EDITION": edition})
        assert plan["outcome"]["result"] == result and "second" not in json.dumps(plan)
        assert sh(lab, "files", "app", "cat /etc/shop/site.conf /run/secrets/key") == content


def test_a_kept_secret_stays_off_the_disk_and_is_back_after_a_reboot(lab):
    app = IDLE | {
        "read_only": True,
        "user": "1000",
        "secrets": [{"source": "key", "uid": "1000", "gid": "50", "mode": "0400"}],
        "environment": {"WORD": "secret://word"},
    }
    compose = {
        "services": {"app": app},
        "secrets": {"key": {"external": True}, "word": {"external": True}},
    }
    folder = lab.project("kept", json.dumps(compose))
    value = b"made-up-key" + bytes(range(256)) + b"\r\n"
    (folder / "value").write_bytes(value)
    lab.uc("secret", "set", "word", input="one")
    assert "uc secret set key" in lab.uc("deploy", "-y", cwd=folder, check=False).stderr
    refused = lab.uc("secret", "set", "key", "typed-value", check=False)
    assert refused.returncode != 0 and "typed-value" not in refused.stderr
    lab.uc("secret", "set", "key", "-f", "value", cwd=folder)
    lab.uc("deploy", "-y", cwd=folder)

    def has(word):
        script = "cd /run/secrets; stat -c '%u:%g %a' key; stat -fc %T key; echo $WORD; xxd -p key"
        words = sh(lab, "kept", "app", script).split()
        assert words[:4] == ["1000:50", "400", "tmpfs", word]
        return bytes.fromhex("".join(words[4:])) == value

    assert has("one")
    search = "grep -rlaD skip made-up-key /var/lib/uc /var/lib/docker /var/log/uc || true"
    on_disk = [path for path in lab.shell("m1", search).stdout.split() if "/merged/" not in path]
    assert on_disk == []
    lab.control("kill", "m1")
    lab.control("start", "m1")
    await_ready(lab)
    wait_until(lambda: has("one"), "the secret to be back")

    assert "app.kept" in lab.uc("secret", "set", "word", input="two").stdout
    lab.uc("deploy", "-y", cwd=folder)
    assert has("two")
    assert "in use by app.kept" in lab.uc("secret", "rm", "-y", "key", check=False).stderr
    lab.uc("rm", "-y", "app.kept")
    lab.uc("secret", "rm", "-y", "key")
    assert [one["name"] for one in lab.uc_json("secret", "ls")] == ["word"]
    assert lab.shell("m1", "ls /run/uc/secrets").stdout == ""


def test_an_unhealthy_container_is_restarted(lab):
    check = {"test": ["CMD-SHELL", "test ! -e /sick/now"], "interval": "200ms", "retries": 1}
    deploy(lab, "unhealthy", app=IDLE | {"healthcheck": check, "tmpfs": ["/sick"]})
    sh(lab, "unhealthy", "app", "touch /sick/now")
    wait_until(lambda: replica(lab, "unhealthy", "app")["restarts"] == 1, "a restart")
    wait_until(
        lambda: replica(lab, "unhealthy", "app")["state"] == "running", "it to be ready again"
    )


@pytest.mark.slow
def test_a_container_that_docker_has_lost_track_of_is_killed_and_started_again(lab):
    """Docker is left as if it had been killed before it could save that the container runs."""
    script = "trap '' TERM; exec sleep 4321"
    deploy(lab, "stray", app=idle(script=script, x_machines=["m1"], stop_grace_period="1s"))
    [replica] = replicas(lab, "stray")

    def sleepers():
        return lab.shell("m1", "pgrep -xf 'sleep 4321' || true").stdout.split()

    [lost] = sleepers()
    lab.control("kill", "m1", "--only", "dockerd")
    state = f"/var/lib/docker/containers/{replica['container_id']}/config.v2.json"
    lab.run("m1", "sed", "-i", 's/"Running":true/"Running":false/', state)
    lab.control("start", "m1")
    wait_until(lambda: len(sleepers()) == 1 and sleepers() != [lost], "one new process")
    wait_until(lambda: replicas(lab, "stray")[0]["state"] == "running", "the replica")
    lab.uc("down", "-y", "stray")
