"""The lab itself, with no cluster on it."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from lab import Lab, wait_until


@pytest.fixture
def lab(bare_lab):
    return bare_lab


@pytest.fixture
def echo(lab):
    """Runs echo:v1 on port 8080 of m1, in the container "echo"."""
    options = ["--name", "echo", "--hostname", "one", "-e", "UC_MACHINE_ID=id1", "-p", "8080:8080"]
    lab.docker("m1", "run", "-d", *options, lab.image("echo:v1"))
    wait_until(lambda: lab.get("m1", port=8080).status == 200, "the echo server")
    yield
    lab.docker("m1", "rm", "-f", "echo")


def reaches(lab, source, machine):
    probe = f"exec 3<>/dev/tcp/{lab.addresses[machine]}/22"
    return lab.run(source, "timeout", 2, "bash", "-c", probe, check=False).returncode == 0


def test_each_host_has_its_own_name_and_empty_engine(lab):
    hosts = ["client", "m1", "m2", "m3"]
    assert lab.machines == hosts[1:]
    assert [lab.docker(host, "info", "--format", "{{.Name}}") for host in hosts] == hosts
    assert [lab.docker(host, "images", "-q") for host in hosts] == [""] * 4


def test_the_gateway_has_no_way_out(lab):
    assert "default via 198.18.0.1 " in lab.run("m1", "ip", "route").stdout
    routes = json.loads(lab.run("registry", "ip", "-json", "route").stdout)
    assert [route["dst"] for route in routes] == ["198.18.0.0/24"]


def test_run_uses_the_callers_folder_environment_streams_and_exit_code(lab, tmp_path):
    (tmp_path / "in").write_text("file ")
    script = 'cat in - >out; echo "$WORD $1" >&2; exit 7'
    options = {"cwd": tmp_path, "env": {"WORD": "hello"}, "input": "stdin", "check": False}
    result = lab.run("m2", "sh", "-c", script, "sh", "[a,b]", **options)
    assert (result.returncode, result.stderr) == (7, "hello [a,b]\n")
    assert (tmp_path / "out").read_text() == "file stdin"
    assert str(tmp_path) not in lab.run("m2", "cat", "/proc/1/mounts").stdout


def test_run_passes_signals_on(lab):
    script = "trap 'exit 9' TERM; echo ready; while :; do sleep 0.1; done"
    with lab.background("client", "sh", "-c", script) as process:
        assert process.stdout.readline() == "ready\n"
        process.send_signal(signal.SIGTERM)
        assert process.wait(30) == 9


def test_the_clients_config_is_not_the_callers(lab, tmp_path):
    env = {"HOME": str(tmp_path), "UC_CONFIG": str(tmp_path / "config.yaml")}
    assert lab.shell("client", "echo $UC_CONFIG", env=env).stdout.startswith("/etc/uc-lab/")


@pytest.mark.parametrize(("user", "has_sudo"), [("root", True), ("admin", True), ("guest", False)])
def test_ssh_asks_nothing(lab, user, has_sudo):
    ssh = ["ssh", "-o", "BatchMode=yes", f"{user}@{lab.addresses['m3']}"]
    assert lab.run("client", *ssh, "echo $(id -un) $(hostname)").stdout == f"{user} m3\n"
    assert (lab.run("client", *ssh, "sudo -n true", check=False).returncode == 0) == has_sudo


def test_ssh_works_from_roots_home(lab):
    assert lab.run("client", "ssh", "m1", "hostname", cwd="/root").stdout == "m1\n"


def test_a_killed_machine_loses_its_processes_and_keeps_its_disk(lab, echo):
    files = [f"{folder}/{lab.name}" for folder in ("/etc", "/var/lib/uc", "/run")]
    lab.run("m1", "touch", *files)
    assert lab.run("m2", "ls", *files, check=False).stdout == ""
    assert not any(Path(file).exists() for file in files)

    lab.control("kill", "m1")
    assert not reaches(lab, "client", "m1")
    assert "m1 is down" in lab.run("m1", "true", check=False).stderr
    assert lab.status()["machines"][0]["state"] == "down"

    lab.control("start", "m1")
    assert lab.run("m1", "ls", *files, check=False).stdout.split() == files[:2]
    assert lab.docker("m1", "inspect", "--format", "{{.State.Status}}", "echo") == "exited"
    wait_until(lambda: reaches(lab, "client", "m1"), "m1's sshd")


def test_start_brings_back_a_killed_engine(lab):
    lab.control("kill", "m2", "--only", "dockerd")
    assert lab.run("m2", "docker", "ps", check=False).returncode != 0
    assert lab.docker("m3", "ps", "-q") == ""
    lab.control("start", "m2")
    assert lab.docker("m2", "ps", "-q") == ""


def test_a_partition_cuts_only_between_its_sides(lab):
    lab.control("partition", "m1", "m2")
    try:
        assert reaches(lab, "m1", "m2")
        assert reaches(lab, "client", "m1")
        assert not reaches(lab, "m1", "m3")
        assert not reaches(lab, "m3", "m2")
    finally:
        lab.control("heal")
    wait_until(lambda: reaches(lab, "m1", "m3"), "the healed link")


def test_the_registry_stops_and_starts(lab):
    lab.control("registry", "stop")
    try:
        pull = lab.run("m3", "docker", "pull", lab.image("busybox"), check=False)
        assert "connection refused" in pull.stderr
    finally:
        lab.control("registry", "start")
    assert lab.docker("m3", "run", "--rm", lab.image("busybox"), "echo", "hi") == "hi"


def test_v2_is_newer_and_broken_says_why(lab):
    for tag in ("v1", "v2"):
        lab.docker("m2", "pull", lab.image(f"echo:{tag}"))
    assert lab.docker("m2", "images", "--format", "{{.Tag}}").split() == ["v2", "v1"]
    broken = lab.run("m2", "docker", "run", "--rm", lab.image("echo:broken"), check=False)
    assert broken.returncode == 1
    assert "broken on purpose" in broken.stderr


def test_echo_tells_who_it_is(lab, echo):
    reply = lab.get("m1", "web.lab.test", "/slow?ms=1", port=8080).json()
    expected = {"version": "v1", "replica": "one", "machine": "id1", "host": "web.lab.test"}
    assert reply.items() >= expected.items()
    lab.docker("m1", "exec", "echo", "echo-server", "--check")
    check = ["docker", "run", "--rm", lab.image("echo:v1"), "echo-server", "--check"]
    assert lab.run("m1", *check, check=False).returncode == 1


DRAIN_CLIENT = """
import http.client, json
connection = http.client.HTTPConnection("m1", 8080)
connection.request("POST", "/", b"abc")
print(json.load(connection.getresponse())["received"])
connection.request("GET", "/slow?ms=1500")
print("sent", flush=True)
print(connection.getresponse().status)
"""


def test_echo_finishes_its_requests_when_stopped(lab, echo):
    with lab.background("client", sys.executable, "-c", DRAIN_CLIENT) as client:
        assert [client.stdout.readline() for _ in range(2)] == ["3\n", "sent\n"]
        lab.docker("m1", "stop", "echo")
        assert client.stdout.read() == "200\n"
    assert lab.docker("m1", "inspect", "--format", "{{.State.ExitCode}}", "echo") == "0"


# The key, its answer and the masked "Hello" are the examples of RFC 6455.
WEBSOCKET_CLIENT = r"""
import socket
stream = socket.create_connection(("m1", 8080), 10).makefile("rwb")
stream.write(b"GET /ws HTTP/1.1\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n\r\n")
stream.write(bytes.fromhex("818537fa213d7f9f4d5158"))
stream.flush()
print(b"".join(iter(stream.readline, b"\r\n")), stream.read(7))
"""


def test_echo_holds_websockets(lab, echo):
    output = lab.run("client", sys.executable, "-c", WEBSOCKET_CLIENT).stdout
    assert "Sec-WebSocket-Accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo=" in output
    assert r"\x81\x05Hello" in output


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["up", "--bare"], 1, "exists"),
        (["up", "--machines", "0"], 2, "--machines"),
        (["up", "--disk-size", "lots"], 2, "--disk-size"),
        (["kill", "m9"], 1, 'no machine "m9"'),
        (["kill", "m1", "--only", "ucd"], 1, "ucd does not run on m1"),
        (["partition", "client"], 1, 'no machine "client"'),
        (["run", "m1"], 2, "COMMAND"),
        (["run", "m1", "--", "no-such-program"], 127, "no-such-program"),
    ],
)
def test_a_mistake_is_named(lab, arguments, code, message):
    result = lab.control(*arguments, check=False)
    assert result.returncode == code
    assert message in result.stderr


def test_a_capped_disk_fills_and_down_leaves_nothing():
    with Lab.started("--bare", "--machines", 1, "--disk-size", "64M") as lab:
        lab.docker("m1", "run", "-d", lab.image("echo:v1"))
        fill = lab.shell("m1", "head -c 100M /dev/zero >/var/lib/uc/big", check=False)
        assert "No space left" in fill.stderr
        assert traces_of(lab) == {"folder", "cgroup", "loop device"}
    wait_until(lambda: not traces_of(lab), "the lab to be gone")


def traces_of(lab):
    cgroups = Path("/sys/fs/cgroup")
    found = {
        "folder": Path("/var/lib/uc-lab", lab.name).exists(),
        "cgroup": any(
            (top / f"uc-lab-{lab.name}").exists() for top in [cgroups, *cgroups.iterdir()]
        ),
        "loop device": lab.name in subprocess.check_output(["losetup", "--all"], text=True),
    }
    return {trace for trace, present in found.items() if present}
