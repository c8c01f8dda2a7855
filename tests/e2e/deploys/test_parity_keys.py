"""Compares what Compose's keys do to a container under Docker Compose and under uc."""

import json
from functools import partial

import pytest
from parity.sides import started

pytestmark = pytest.mark.slow


def fetches(host, port=8080):
    return f"timeout 10 wget -qO- http://{host}:{port}/ | grep -o v1"


def pings(name):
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
        "grep -m 1 box /etc/hosts | cut -f2": "box.example.test box",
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
        "cat /data/post_start": "0 /etc hello",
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
        fetches("box"): "v1",
        fetches("full"): "v1",
        fetches("host.docker.internal", 8081): "v1",
    },
    "plain": {
        "hostname | grep -cE '^[0-9a-f]{12}$'": "1",
        "ls /sys/class/net | xargs": "eth0 lo",
        "grep -o lan.test /etc/resolv.conf": "lan.test",
        fetches("full"): "v1",
        fetches("FULL."): "v1",
        fetches("box"): "v1",
        fetches("the-full-one"): "v1",
        fetches("front-door"): "v1",
        fetches("full.keys_default"): "v1",
        pings("keys-files-1"): "yes",
        pings("keys-plain-2"): "yes",
        pings("keys-plain-3"): "no",
        pings("apart"): "no",
        pings("keys-apart-1"): "no",
        pings("debug"): "no",
        pings("spare"): "no",
        "nslookup -type=a full 127.0.0.11 | grep -c ^Name": "1",
    },
    "files": {
        "stat -c '%a %u:%g' /etc/inline.conf": "440 33:44",
        file("/run/secrets/from_variable"): "444 0:0 abc",
        file("/etc/token"): "400 33:0 abc",
    },
    "quota": {
        "pidof dockerd >/dev/null && echo yes": "yes",
        fetches("full"): "v1",
    },
    "apart": {
        fetches("linked"): "v1",
        fetches("full.keys_back"): "v1",
        pings("front-door"): "no",
        pings("plain"): "no",
    },
    "offline": {"ls /sys/class/net": "lo"},
}


# The differences that docs/reference/compose.md lists: what a script prints under Compose,
# and under uc.
DIFFERENT = {
    "plain": {
        "cat /sys/class/net/eth0/mtu": ["1500", "1420"],
        fetches("$(ip route | awk '/default/ { print $3 }')", 8081): ["v1", "no"],
        "env | grep -c _MACHINE_ID=; :": ["0", "2"],
    },
    "files": {
        writes("/etc/inline.conf"): ["yes", "no"],
        "nslookup -type=a plain. | grep -c ^Name": ["2", "1"],
    },
}

# The parts of `docker inspect` that uc fills in its own way. The scripts check their effects.
OWN_SETTINGS = (
    *("Config.Attach", "Config.Env", "Config.Hostname", "Config.Image", "Config.StopTimeout"),
    *("Config.Labels.com.docker.compose.", "Config.Labels.uc.", "HostConfig.CapAdd"),
    *("HostConfig.Binds", "HostConfig.Mounts", "HostConfig.Tmpfs./long", "HostConfig.Dns"),
    *("HostConfig.NetworkMode", "HostConfig.PortBindings", "HostConfig.RestartPolicy"),
)
ROTATED_LOGS = {
    "HostConfig.LogConfig.Config.max-size": "20m",
    "HostConfig.LogConfig.Config.max-file": "5",
}
# Some of the settings, so that the comparison cannot pass on two empty answers.
SETTINGS = {
    "full": {
        "Config.ExposedPorts": ["3000/tcp", "3001/udp", "8080/tcp", "8080/udp"],
        "Config.Labels.example.file": "yes",
        "HostConfig.Memory": 200 << 20,
        "HostConfig.NanoCpus": 1_500_000_000,
    },
    "quota": {"HostConfig.CpuQuota": 25000, "HostConfig.PidsLimit": 50},
}


def answers(side, service, scripts):
    """Runs the scripts in one call, and returns what each of them prints."""
    lines = [f'echo "=$( ({script}) 2>/dev/null || echo no)"' for script in scripts]
    printed = side.shell(service, "\n".join(lines))[1:].split("\n=")
    return dict(zip(scripts, printed, strict=True))


def leaves(value, path):
    """Yields the values of nested objects with their paths. The order of a list does not count."""
    if isinstance(value, dict) and not path.endswith("ExposedPorts"):
        for key, inner in value.items():
            yield from leaves(inner, f"{path}.{key}")
    elif value:
        yield path, sorted(value, key=str) if isinstance(value, list | dict) else value


def settings(side, service):
    container = side.containers(service)[0]
    found = [leaf for part in ("Config", "HostConfig") for leaf in leaves(container[part], part)]
    return {path: value for path, value in found if not path.startswith(OWN_SETTINGS)}


def check_settings(pair):
    for service in SAME:
        under_compose, under_uc = pair.each(partial(settings, service=service))
        if service not in ("full", "quota"):
            under_compose |= ROTATED_LOGS
        assert under_uc == under_compose
        assert under_uc.items() >= SETTINGS.get(service, {}).items()


def check_differences(pair):
    for service, scripts in DIFFERENT.items():
        both = pair.each(partial(answers, service=service, scripts=scripts))
        assert {script: [one[script] for one in both] for script in scripts} == scripts


def reaches_by_hostname(side):
    """Returns whether `files` reaches each replica of `plain` by the hostname that it has."""
    hostnames = [container["Config"]["Hostname"] for container in side.containers("plain")]
    return list(answers(side, "files", [pings(name) for name in hostnames]).values())


def test_keys_have_the_same_effects():
    with started("keys") as pair:
        pair.each(lambda side: side.set_search_domain("lan.test"))
        for stage in pair.stages():
            for service, scripts in SAME.items():
                pair.expect(partial(answers, service=service, scripts=scripts), scripts)
            pair.expect(reaches_by_hostname, ["yes", "yes"])
            pair.expect(lambda side: json.loads(side.get(8081))["version"], "v1")
            release = "1" if stage == "deploy" else "2"
            pair.expect(lambda side: side.shell("full", "echo $RELEASE"), release)
            if stage == "deploy":
                check_settings(pair)
                check_differences(pair)
                pair.each(lambda side: side.shell("full", "touch /anonymous/kept"))
            else:
                kept = pair.each(lambda side: side.shell("full", "ls /anonymous"))
                assert kept == ["" if stage == "return" else "kept", "kept"]
        stops = pair.each(lambda side: side.shell("full", "tail -n 3 /data/stops").split())
        assert stops == [["dependent", "pre_stop", "SIGUSR1"]] * 2
