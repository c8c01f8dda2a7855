"""Which replicas keep their routes when a daemon, Docker, a container or the firewall fails."""

import contextlib
import json

import pytest
from cluster import await_ready, deploy, idle, in_replica, machine_states, replicas, web, write
from lab import wait_until
from load import http_load

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", autouse=True)
def shop(lab):
    """Deploys `near` and `app` to m3, and `far` to m1. Only `far` has a health check."""
    # The container outlives its server, and starts it again on SIGUSR1.
    script = "trap 'exit 0' TERM; trap 'echo-server &' USR1; echo-server & "
    script += "while :; do sleep 1000 & wait $$!; done"
    near = web(replicas=1, x_machines="m3", command=["sh", "-c", script])
    del near["healthcheck"]
    far = web(replicas=1, ports=[], x_machines="m1")
    deploy(lab, "shop", near=near, far=far, app=idle(x_machines="m3"))


def of(lab, service):
    return next(one for one in replicas(lab, "shop") if one["service"] == service)


def is_routed(lab, replica):
    """Asks the DNS of m1, which is never the machine at fault."""
    script = "dig +short @$(ip -4 -o address show uc-bridge | grep -o '10[0-9.]*' | head -1) "
    answer = lab.shell("m1", script + f"{replica['service']}.shop.internal").stdout
    return replica["address"] in answer.split()


def problems(lab):
    found = json.loads(lab.uc("status", "-o", "json", check=False).stdout)["problems"]
    return "\n".join(one["message"] for one in found)


def await_problem(lab, replica, text):
    wait_until(lambda: not is_routed(lab, replica), "the replica to lose its route")
    wait_until(lambda: text in problems(lab), f"uc status to say: {text}")


def await_recovery(lab, replica):
    wait_until(lambda: is_routed(lab, replica), "the replica to get its route back")
    wait_until(lambda: problems(lab) == "", "uc status to find nothing wrong")


@contextlib.contextmanager
def frozen(lab, machine, program):
    pids = lab.run(machine, "pgrep", "-x", program).stdout.split()
    lab.run(machine, "kill", "-STOP", *pids)
    try:
        yield
    finally:
        lab.run(machine, "kill", "-CONT", *pids, check=False)


def pid_of(lab, replica):
    return lab.docker(replica["machine"], "inspect", "-f", "{{.State.Pid}}", replica["name"])


def resets_sent(lab, machine, pid):
    """Returns how many TCP resets the process's network has sent. Each probe is answered by one."""
    lines = lab.run(machine, "cat", f"/proc/{pid}/net/snmp").stdout.splitlines()
    names, values = (line.split() for line in lines if line.startswith("Tcp:"))
    return int(values[names.index("OutRsts")])


@pytest.mark.parametrize(
    ("fault", "remedy", "text"),
    [
        ("docker pause {name}", "docker unpause {name}", "it is paused"),
        ("kill -STOP {pid}", "kill -CONT {pid}", "stopped by a signal"),
        ("docker exec {name} killall echo-server", "kill -USR1 {pid}", "on its port 8080"),
        (
            "docker network disconnect {network} {name}",
            "docker network connect --ip {address} {network} {name}",
            "its address cannot be reached",
        ),
    ],
    ids=["paused", "stopped", "closed", "disconnected"],
)
def test_a_replica_that_cannot_answer_loses_its_route_until_it_can(lab, fault, remedy, text):
    near = of(lab, "near")
    network = lab.docker("m3", "inspect", "-f", "{{.HostConfig.NetworkMode}}", near["name"])
    words = near | {"pid": pid_of(lab, near), "network": network}
    lab.shell("m3", fault.format_map(words))
    await_problem(lab, near, text)
    lab.shell("m3", remedy.format_map(words))
    await_recovery(lab, near)


def test_the_replicas_of_a_silent_daemon_keep_their_routes_while_they_answer(lab):
    near, app = of(lab, "near"), of(lab, "app")
    pid = pid_of(lab, app)
    with http_load(lab, "near.lab.test", ["m1"], rate=20) as load, frozen(lab, "m3", "ucd"):
        wait_until(lambda: machine_states(lab, on="m1")["m3"] == "down", "m3 to be down")
        # With no published port, a replica's silence counts only once it has answered.
        before = resets_sent(lab, "m3", pid)
        wait_until(lambda: resets_sent(lab, "m3", pid) >= before + 6, "the others' probes")
        lab.run("m3", "kill", "-KILL", pid)
        wait_until(lambda: not is_routed(lab, app), "the dead replica to lose its route")
        assert is_routed(lab, near)
    assert load.failures == []
    await_recovery(lab, app)


def test_repair_replaces_a_silent_daemons_replica_with_no_failure_but_not_a_singleton(lab):
    cron = idle()
    cron["deploy"]["update_config"]["order"] = "stop-first"
    deploy(lab, "news", news=web(replicas=1, x_machines="m3"), cron=cron | {"x-machines": "m3"})
    deploy(lab, "news", news=web(replicas=1), cron=cron)

    def running_on(*machines):
        return "\n".join(lab.docker(one, "ps", "--format", "{{.Names}}") for one in machines)

    def routed_on():
        found = replicas(lab, "news", on="m1")
        return {one["machine"] for one in found if one["service"] == "news"}

    assert routed_on() == {"m3"}
    lab.uc("cluster", "set", "--repair", "on", "--repair-grace", "3s")
    with http_load(lab, "news.lab.test", ["m1"], rate=20) as load, frozen(lab, "m3", "ucd"):
        wait_until(lambda: "m3" not in routed_on(), "the repair")
        assert "news.news" in running_on("m1", "m2")
        assert "news.cron" not in running_on("m1", "m2")
    lab.uc("cluster", "set", "--repair", "off")
    assert load.failures == []
    wait_until(lambda: problems(lab) == "", "uc status to find nothing wrong")


def test_a_hung_docker_fails_a_rollout_and_only_dead_replicas_lose_their_routes(lab):
    near, app = of(lab, "near"), of(lab, "app")
    pid = pid_of(lab, app)
    # Docker hangs while the rollout waits for this replica to become ready.
    slow = web(replicas=1, ports=[], x_machines="m3", command=["sleep", "1000"])
    slow |= {"stop_grace_period": "1s"}
    slow["healthcheck"] |= {"start_period": "10m"}
    lab.uc("deploy", "-y", "-d", cwd=write(lab, "blog", slow=slow))
    wait_until(lambda: "blog.slow" in lab.docker("m3", "ps"), "the new container")
    with frozen(lab, "m3", "dockerd"):
        lab.run("m3", "kill", "-KILL", pid)
        await_problem(lab, app, "its process has ended")
        ended = lab.uc("rollout", "attach", "blog", check=False)
        assert ended.returncode == 3
        assert "Docker does not answer" in ended.stdout + ended.stderr
        wait_until(lambda: "systemctl restart docker" in problems(lab), "the remedy", timeout=20)
        assert is_routed(lab, near)
    await_recovery(lab, app)


@pytest.mark.parametrize("flush", ["iptables -F", "iptables -t nat -F", "nft flush ruleset"])
def test_containers_reach_each_other_and_the_outside_after_a_flush(lab, flush):
    app = of(lab, "app")
    lab.shell("m3", f"iptables -P FORWARD DROP; {flush}")
    for url in ("near:8080/", "far:8080/", f"{lab.registry}/v2/"):
        ask = ("timeout", 3, "wget", "-qO-", f"http://{url}")
        wait_until(lambda ask=ask: in_replica(lab, app, *ask), f"an answer from {url}", timeout=30)
    assert problems(lab) == ""


def test_host_ports_that_a_flush_broke_are_reported_until_docker_restarts(lab):
    deploy(lab, "game", game=web(replicas=1, ports=["7777:8080/tcp@host"], x_machines="m2"))
    lab.shell("m2", "iptables -t nat -F")
    wait_until(lambda: "the host ports of game.game need them" in problems(lab), "the report")
    lab.control("kill", "m2", "--only", "dockerd")
    lab.control("start", "m2")
    await_ready(lab, ["m2"])
    wait_until(lambda: problems(lab) == "", "uc status to find nothing wrong")
    assert lab.get("m2", port=7777).status == 200
