"""What differs between people's servers: firewalls, IPv6, a cloud's addresses, and the CPU."""

import contextlib
import json

import packages
import pytest
from cluster import deploy, in_replica, remove_services, replicas, web
from lab import Lab, wait_until

IPV6 = {"client": "fd00:18::2", "m1": "fd00:18::11", "m2": "fd00:18::12"}
# No one has this address, but it is of the kind that the internet routes. It stays in the lab.
CLOUD_ADDRESS = "192.88.99.12"

ASK_BY_UDP = """
import socket, sys
with socket.socket(socket.AF_INET6, socket.SOCK_DGRAM) as caller:
    caller.settimeout(3)
    caller.connect((sys.argv[1], int(sys.argv[2])))
    caller.send(b"hello")
    print(caller.recv(1000).decode())
"""

# Sends 20 MB, closes its sending side, and only then reads the answer.
UPLOAD = r"""
import socket, sys
with socket.create_connection((sys.argv[1], 7000), 20) as caller:
    caller.sendall(b"POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 20000000\r\n\r\n")
    caller.sendall(bytes(20000000))
    caller.shutdown(socket.SHUT_WR)
    print(caller.makefile().read())
"""

BUS = """<busconfig><listen>unix:path=/run/dbus/system_bus_socket</listen><auth>EXTERNAL</auth>
<policy context="default"><allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/>
</policy></busconfig>"""


@pytest.fixture(scope="module")
def lab():
    """The machines know each other only by IPv6, so the mesh runs over it."""
    with Lab.started("--bare", "--machines", "2") as lab:
        for host, address in IPV6.items():
            lab.shell(host, f"ip address add {address}/64 dev eth0 nodad")
        lab.uc("machine", "init", "root@m1", "-y", "--wg-endpoint", IPV6["m1"])
        lab.uc("machine", "add", "root@m2", "-y", "--wg-endpoint", IPV6["m2"])
        ports = ["web.lab.test:8080/http", "7000:8080/tcp", "7001:8080/udp"]
        deploy(lab, "shop", web=web(replicas=1, ports=ports, x_machines=["m2"]))
        yield lab


def assert_serves(lab, machine):
    for address in (lab.addresses[machine], f"[{IPV6[machine]}]"):
        assert lab.get(address, "web.lab.test", timeout=3).json()["version"] == "v1"
        assert lab.get(address, port=7000, timeout=3).json()["version"] == "v1"
    answer = lab.run("client", "/usr/bin/python3", "-c", ASK_BY_UDP, IPV6[machine], 7001)
    assert json.loads(answer.stdout)["version"] == "v1"
    return True


@contextlib.contextmanager
def other_program(lab, machine, port):
    with lab.background(machine, "/usr/bin/python3", "-m", "http.server", "--bind", "::", port):
        wait_until(lambda: lab.get("127.0.0.1", port=port, source=machine).status, "the program")
        yield
        lab.run(machine, "pkill", "-f", f"http.server --bind :: {port}")


def test_sites_and_published_ports_work_over_ipv6(lab):
    for machine in lab.machines:
        assert_serves(lab, machine)
    assert (
        '"received": 20000000'
        in lab.run("client", "/usr/bin/python3", "-c", UPLOAD, IPV6["m1"]).stdout
    )
    assert lab.get(f"[{IPV6['m1']}]", port=1018).status == 0


@pytest.mark.slow
def test_the_relay_is_restarted_needs_no_daemon_and_reaches_no_program_of_the_host(lab):
    lab.shell("m1", "kill -STOP $(head -n 1 /run/uc/relay.pid)")
    wait_until(lambda: assert_serves(lab, "m1"), "the relay's restart", timeout=45)
    lab.shell("m1", "/etc/init.d/ucd stop")
    try:
        assert_serves(lab, "m1")
        # A flow may outlive the rule for its port.
        lab.shell("m1", "nft add rule ip6 uc-routes ports tcp dport 7002 goto relay")
        with other_program(lab, "m1", 7002):
            assert lab.get(f"[{IPV6['m1']}]", port=7002).status == 0
    finally:
        lab.shell("m1", "/etc/init.d/ucd start")


def assert_open_for_uc_alone(lab):
    wait_until(lambda: all(assert_serves(lab, one) for one in lab.machines), "uc's ports")
    with other_program(lab, "m2", 7003):
        for address in ("m2", f"[{IPV6['m2']}]"):
            assert lab.get(address, port=7003, timeout=1).status == 0
    (replica,) = replicas(lab, "shop")
    in_replica(lab, replica, "timeout", 5, "wget", "-qO-", "http://web:8080/")


@pytest.mark.slow
def test_ufw_lets_the_mesh_sites_and_ports_through(lab):
    packages.unpack(lab, "m2", "ufw")
    lab.shell("m2", "cp /usr/share/ufw/ufw.conf /usr/share/ufw/iptables/*.rules /etc/ufw")
    lab.shell("m2", "ufw logging off; ufw allow 22/tcp; ufw --force enable; conntrack -F")
    try:
        assert_open_for_uc_alone(lab)
        lab.shell("m2", "ufw reload; conntrack -F")
        assert_open_for_uc_alone(lab)
    finally:
        lab.shell("m2", "ufw disable")


@pytest.mark.slow
def test_firewalld_lets_the_mesh_sites_and_ports_through(lab):
    packages.unpack(lab, "m2", "firewalld")
    (lab.folder / "bus.conf").write_text(BUS)
    lab.shell("m2", "mkdir -p /run/dbus; dbus-daemon --config-file bus.conf --fork >/dev/null 2>&1")
    with lab.background("m2", "firewalld", "--nofork", "--nopid"):
        try:
            wait_until(lambda: lab.run("m2", "firewall-cmd", "--state"), "firewalld")
            for command in ("--state", "--reload"):
                lab.shell("m2", f"firewall-cmd {command}; conntrack -F")
                assert_open_for_uc_alone(lab)
            remove_services(lab)
            lab.uc("machine", "rm", "m2", "-y")
            zones = ("firewall-cmd", "--list-all-zones")
            wait_until(lambda: "priority" not in lab.run("m2", *zones).stdout, "the rules to go")
        finally:
            lab.shell("m2", "pkill -x firewalld")


@pytest.mark.slow
def test_the_public_address_is_the_one_that_ssh_reached():
    with Lab.started("--bare", "--machines", "2") as lab:
        # As in a cloud, the address is on no interface. m1 is reached through a forwarded port.
        translate = f"iptables -t nat -A OUTPUT -d {CLOUD_ADDRESS}"
        lab.shell(
            "client",
            f"ip route add {CLOUD_ADDRESS} dev eth0;"
            f"{translate} -p tcp --dport 2222 -j DNAT --to {lab.addresses['m1']}:22;"
            f"{translate} -j DNAT --to {lab.addresses['m2']}",
        )
        lab.uc("machine", "init", f"root@{CLOUD_ADDRESS}:2222", "-y")
        lab.uc("machine", "add", f"root@{CLOUD_ADDRESS}", "-y")
        first, second = lab.uc_json("machine", "ls")
        assert not first["public_ip"]
        assert second["public_ip"] == CLOUD_ADDRESS
        assert f"{CLOUD_ADDRESS}:51820" in second["wireguard_endpoints"]


@pytest.mark.slow
def test_a_service_on_machines_with_different_cpus_is_built_for_both():
    def project(version, step=""):
        recipe = (
            f"FROM scratch\nCOPY busybox /\nARG TARGETARCH\nENV BUILT={version}-$TARGETARCH\n{step}"
        )
        service = {
            "build": ".",
            "image": "both:1",
            "command": "/busybox sleep 9999",
            "init": True,
            "deploy": {"mode": "global"},
        }
        folder = lab.project(
            "both", json.dumps({"services": {"app": service}}), {"Dockerfile": recipe}
        )
        lab.run("client", "cp", "/bin/busybox", folder)
        return folder

    def builds():
        ask = ("/busybox", "sh", "-c", "echo -n $BUILT")
        return {one["machine"]: in_replica(lab, one, *ask).stdout for one in replicas(lab, "both")}

    # The daemons of m2 and m3 take their CPU for 32-bit x86, which this one can run too.
    with Lab.started("--bare", "--docker", "mixed") as lab:
        lab.uc("machine", "init", "root@m1", "-y")
        token = lab.uc_json("machine", "token")["token"]
        for machine in ("m2", "m3"):
            lab.run(machine, "cp", lab.program.with_name("ucd"), "/usr/local/bin/ucd")
            lab.run(machine, "setarch", "i686", "/usr/local/bin/ucd", "join", input=token)

        for version in ("one", "two"):
            lab.uc("deploy", "-y", cwd=project(version))
        assert builds() == {"m1": "two-amd64", "m2": "two-386", "m3": "two-386"}
        for flags in ((), ("--no-build",)):
            assert "Nothing to do" in lab.uc("deploy", "-y", *flags, cwd=project("two")).stdout
        lab.uc("prune", "-y")
        lab.uc("rollback", "-y", "--project-name", "both")
        assert builds() == {"m1": "one-amd64", "m2": "one-386", "m3": "one-386"}

        lab.uc("build", "--push", cwd=project("three"))
        lab.uc("deploy", "-y", "--no-build", cwd=project("three"))
        assert builds() == {"m1": "three-amd64", "m2": "three-386", "m3": "three-386"}

        # The lab's images are for amd64 alone.
        folder = project("four", f"FROM {lab.image('busybox')}\nCOPY busybox /\nENV BUILT=four")
        result = lab.uc("deploy", "-y", cwd=folder, check=False)
        assert "app is not built for linux/386" in result.stderr
        assert "is to run on every machine, but m2 is linux/386" in result.stderr
