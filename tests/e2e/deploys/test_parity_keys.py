"""Compares what Compose's keys do to a container under Docker Compose and under uc."""

import pytest
from parity.sides import started

pytestmark = pytest.mark.slow


def fetches(host, port=8080):
    return f"wget -qO- -T 5 http://{host}:{port}/ | grep -o '\"replica\": *\"box\"' | cut -d'\"' -f4"


def resolves(name):
    return f"ping -c 1 -W 5 {name} >/dev/null && echo yes"


def mount(path):
    """Returns a script that prints the type and the options of a mount."""
    return f"awk '$2 == \"{path}\" {{ print $3, $4 }}' /proc/mounts | sed 's/,inode64//'"


def file(path):
    return f"echo $(stat -c '%a %u:%g' {path}) $(cat {path} 2>/dev/null)"


def writes(path):
    return f"touch {path} && echo yes"


# What scripts print in the containers of each service. A script that fails prints "no".
SAME = {
    "full": {
        "hostname": "box",
        "cat /proc/sys/kernel/domainname": "example.test",
        "grep box /etc/hosts | cut -f2": "box.example.test box",
        "grep printer /etc/hosts | sort | xargs": "198.18.0.200 printer ::1 printer6",
        "grep -o 'corp.test\\|attempts:1' /etc/resolv.conf | xargs": "corp.test attempts:1",
        "echo $(id -u) $(id -G) $PWD $HOME": "65534 65534 0 44 /tmp /",
        'echo "$FROM_FILE|$OVERRIDDEN|${EMPTY-unset}|$DOLLAR|${UNSET-unset}"': (
            "two words|by the service||$5|unset"
        ),
        "cat /proc/1/comm": "docker-init",
        "readlink /proc/1/fd/0": "/dev/pts/0",
        "echo $(ulimit -Sn) $(ulimit -Hn) $(ulimit -u)": "1000 2000 2000",
        "cat /proc/1/oom_score_adj": "300",
        "grep 'CapBnd\\|NoNewPrivs\\|Cpus_allowed_list' /proc/1/status | cut -f2 | xargs": (
            "0000000000001008 1 0"
        ),
        "cat /proc/sys/net/core/somaxconn": "777",
        "stat -c %t:%T /dev/nothing": "1:5",
        "cat /scratch/post_start": "0 /etc hello",
        writes("/tmp/file"): "no",
        writes("/data/file"): "yes",
        writes("/site/file"): "no",
        mount("/dev/shm"): "tmpfs rw,nosuid,nodev,noexec,relatime,size=32768k",
        mount("/scratch"): "tmpfs rw,nosuid,nodev,noexec,relatime",
        mount("/small"): "tmpfs rw,nosuid,nodev,noexec,relatime,size=1024k,mode=700,uid=65534",
        mount("/long"): "tmpfs rw,nosuid,nodev,noexec,relatime,size=2048k,mode=750",
        mount("/long-plain"): "tmpfs rw,nosuid,nodev,noexec,relatime",
        file("/site/index.html"): "644 0:0 home",
        "cat /from_file": "home",
        "cat /run/secrets/renamed": "from a file",
        fetches("box"): "box",
        fetches("full"): "box",
        fetches("host.docker.internal", 8081): "box",
    },
    "plain": {
        "hostname | grep -cE '^[0-9a-f]{12}$'": "1",
        "ls /sys/class/net | xargs": "eth0 lo",
        fetches("full"): "box",
        fetches("FULL."): "box",
        fetches("box"): "box",
        fetches("the-full-one"): "box",
        fetches("front-door"): "box",
        fetches("full.keys_default"): "box",
        fetches("$(ip route | awk '/default/ { print $3 }')", 8081): "box",
        resolves("keys-files-1"): "yes",
        resolves("keys-plain-2"): "yes",
        resolves("keys-plain-3"): "no",
        resolves("apart"): "no",
        resolves("keys-apart-1"): "no",
        resolves("debug"): "no",
        resolves("spare"): "no",
        "nslookup -type=a full 127.0.0.11 | grep -c ^Name": "1",
    },
    "files": {
        "stat -c '%a %u:%g' /etc/inline.conf": "440 33:44",
        file("/run/secrets/from_variable"): "444 0:0 abc",
        file("/etc/token"): "400 33:0 abc",
    },
    "quota": {
        "cat /sys/class/net/eth0/address": "02:42:0a:00:00:63",
        "pidof dockerd >/dev/null && echo yes": "yes",
        fetches("full"): "box",
    },
    "apart": {
        fetches("linked"): "box",
        fetches("full.keys_back"): "box",
        resolves("front-door"): "no",
        resolves("plain"): "no",
    },
    "offline": {"ls /sys/class/net": "lo"},
}


def answers(side, service, scripts):
    lines = [f'echo "=$( ({script}) 2>/dev/null || echo no)"' for script in scripts]
    printed = side.shell(service, "\n".join(lines))[1:].split("\n=")
    return dict(zip(scripts, printed, strict=True))


def flattened(value, path=""):
    """Returns the values of nested objects by their paths, without the empty ones."""
    if not isinstance(value, dict):
        return {path: sorted(value, key=str) if path.endswith(UNORDERED) else value} if value else {}
    parts = [flattened(inner, f"{path}.{key}".lstrip(".")) for key, inner in value.items()]
    return {key: inner for part in parts for key, inner in part.items()}


UNORDERED = ("Env", "Ulimits", "ExtraHosts")


def test_explore():
    with started("keys") as pair:
        for stage in pair.stages():
            for service, scripts in SAME.items():
                a, b = pair.each(lambda side: answers(side, service, scripts))
                for script, want in scripts.items():
                    if not a[script] == b[script] == want:
                        print(stage, service, script, "\n   ", [want, a[script], b[script]])
                if stage != "deploy": continue
                a, b = pair.each(lambda side: flattened({k: side.containers(service)[0][k] for k in ("Config", "HostConfig")}))
                for key in sorted(a | b):
                    if a.get(key) != b.get(key) and "Labels.com.d" not in key and "Labels.uc" not in key:
                        print("INSPECT", service, key, str(a.get(key))[:300], "|", str(b.get(key))[:300])
            print(stage, pair.each(lambda side: side.shell("full", "cat /data/stops || :; ls /anonymous")))
            print(stage, pair.each(lambda side: side.shell("plain", "cat /etc/resolv.conf /etc/hosts; env; ip a")) if stage=="deploy" else "")
