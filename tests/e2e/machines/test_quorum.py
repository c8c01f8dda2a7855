"""The cluster survives the loss of processes, machines and quorum. The tests of this file run in
order on one cluster, and each leaves it healthy.
"""

import pytest
from cluster import (
    await_ready,
    containers,
    deploy,
    machine_states,
    replicas,
    voters,
    web,
    write,
)
from lab import slow, wait_until
from load import http_load


@pytest.fixture(autouse=True)
def shop(lab):
    """Deploys one replica of `web` on each machine."""
    await_ready(lab)
    deploy(lab, "shop", web=web() | {"deploy": {"mode": "global"}})


def answering(lab, machine):
    """Returns the ids of the machines whose replicas answer through the ingress of `machine`. No
    request may fail.
    """
    return {lab.get(machine, "web.lab.test").json()["machine"] for _ in range(6)}


def await_serving(lab):
    for machine in lab.machines:
        wait_until(lambda one=machine: len(answering(lab, one)) == 3, f"{machine} to use all three")


def refusal(lab, on):
    folder = write(lab, "refused", app=web(replicas=1, ports=[]))
    result = lab.uc("deploy", "-y", cwd=folder, on=on, check=False)
    assert result.returncode == 1, result
    return result.stderr


def pids(lab, machine, program):
    return lab.run(machine, "pgrep", "-f", program, check=False).stdout


@pytest.mark.slow
def test_killing_the_daemon_or_the_store_under_load_fails_no_request(lab):
    def masters():
        """Returns each machine's oldest HAProxy, which a reload keeps."""
        find = ("pgrep", "--oldest", "--full", "^[^ ]*haproxy .*master.sock")
        return [lab.run(machine, *find).stdout for machine in lab.machines]

    before = containers(lab)
    proxies = masters()
    with http_load(lab, "web.lab.test", lab.machines) as load:
        for process in ("ucd", "etcd", "ucd"):
            for machine in lab.machines:
                lab.control("kill", machine, "--only", process)
                await_ready(lab, [machine])
    assert load.failures == []
    assert load.sent > 100
    assert containers(lab) == before
    assert masters() == proxies


def test_the_ingress_and_containers_return_after_their_own_deaths(lab):
    lab.control("kill", "m1", "--only", "haproxy")
    lab.control("kill", "m2", "--only", "dockerd")
    wait_until(lambda: "Docker" in lab.uc_json("machine", "ls")[1]["problem"], "m2 to say so")
    lab.control("start", "m2")
    await_ready(lab)
    await_serving(lab)


@pytest.mark.parametrize("dead", ["m1", slow("m2"), slow("m3")])
def test_with_any_one_machine_dead_deploys_work(lab, dead):
    alive = [machine for machine in lab.machines if machine != dead]
    deploy(lab, "other", app=web())
    lab.control("kill", dead)
    deploy(lab, "other", app=web("${REGISTRY}/echo:v2"))
    for machine in alive:
        assert {lab.get(machine, "app.lab.test").json()["version"] for _ in range(6)} == {"v2"}
    critical = [one["name"] for one in lab.uc_json("machine", "ls") if one["critical"]]
    assert critical == alive

    lab.control("start", dead)
    wait_until(lambda: not containers(lab, [dead], "other"), "the replaced replica to go")
    await_serving(lab)
    lab.uc("rm", "-y", "app.other")


@pytest.mark.slow
def test_a_client_passes_over_a_machine_that_is_cut_off(lab):
    lab.control("partition", "m1")
    try:
        wait_until(lambda: len(answering(lab, "m1")) == 1, "m1 to unroute the others")
        assert "no quorum" in refusal(lab, on="m1")
        assert deploy(lab, "other", app=web(replicas=2))["outcome"]["result"] == "committed"
    finally:
        lab.control("heal")
    await_ready(lab)
    wait_until(lambda: lab.get("m1", "app.lab.test").status == 200, "m1 to catch up")
    lab.uc("rm", "-y", "app.other")


def test_after_all_three_die_at_once_everything_returns_unaided(lab):
    before = containers(lab)
    for action in ("kill", "start"):
        for machine in lab.machines:
            lab.control(action, machine)
    await_serving(lab)
    await_ready(lab)
    assert containers(lab).keys() == before.keys()
    assert [one["state"] for one in replicas(lab, "shop")] == ["running"] * 3


@pytest.mark.parametrize(
    "damage",
    [
        "for f in etcd/member/wal/*.wal etcd/member/snap/db; do yes | head -c 99999 >$f; done",
        "rm -r etcd; echo nonsense >mirror.db; rm -f mirror.db-*",
    ],
    ids=["overwritten", "deleted"],
)
@pytest.mark.slow
def test_a_damaged_copy_of_the_store_is_replaced_by_itself(lab, damage):
    count_in_log = "grep -c 'm2 is now a voter' /var/log/uc/ucd.log || true"

    def promotions():
        return sum(int(lab.shell(machine, count_in_log).stdout) for machine in lab.machines)

    before = promotions()
    lab.shell("m2", f"/etc/init.d/ucd stop; pkill -9 -x etcd; cd /var/lib/uc; {damage}")
    lab.control("start", "m2")
    wait_until(lambda: promotions() > before, "m2 to be a voter again")
    wait_until(lambda: voters(lab) == set(lab.machines), "three voters")
    # With m3 down, the cluster has quorum only if the vote of m2 counts.
    lab.control("kill", "m3")
    await_ready(lab, ["m2"])
    lab.control("start", "m3")


@pytest.mark.slow
def test_certificates_renew_themselves(lab):
    def serial():
        store = f"{lab.uc_json('machine', 'ls')[0]['subnet'].replace('.0/24', '.1')}:51000"
        script = f"openssl s_client -connect {store} -alpn h2 2>&- | openssl x509 -noout -serial"
        return lab.shell("m1", script).stdout

    lab.shell("m1", "echo UC_CERTIFICATE_LIFETIME=10s >/etc/default/ucd; /etc/init.d/ucd restart")
    await_ready(lab, ["m1"])
    serials = set()
    with http_load(lab, "web.lab.test", lab.machines) as load:
        # By the time of the fourth certificate, the first has expired.
        wait_until(lambda: serials.add(serial()) or len(serials) == 4, "three renewals")
    assert load.failures == []
    lab.control("kill", "m2", "--only", "ucd")
    wait_until(lambda: machine_states(lab, on="m2")["m1"] == "up", "a new connection to m1")
    lab.shell("m1", "rm /etc/default/ucd; /etc/init.d/ucd restart")


@pytest.mark.slow
def test_two_machines_are_lost_the_third_recovers_and_they_rejoin(lab):
    assert "has quorum" in lab.uc("cluster", "recover", "--lost", "m1", "-y", check=False).stderr
    (m3_id,) = (one["id"] for one in lab.uc_json("machine", "ls") if one["name"] == "m3")
    lab.control("kill", "m1")
    lab.control("kill", "m2")

    # The survivor keeps serving, even after its own reboot.
    wait_until(lambda: answering(lab, "m3") == {m3_id}, "m3 to unroute the dead")
    lab.control("kill", "m3")
    lab.control("start", "m3")
    wait_until(lambda: answering(lab, "m3") == {m3_id}, "m3 to serve after its reboot")
    states = {one["machine"]: one["state"] for one in replicas(lab, "shop", on="m3")}
    assert states == {"m1": "unknown", "m2": "unknown", "m3": "running"}
    message = refusal(lab, on="client")
    assert "uc cluster recover --lost m1 m2" in message
    assert "etcd" not in message

    before = containers(lab, ["m3"])
    with http_load(lab, "web.lab.test", ["m3"]) as load:
        lab.uc("cluster", "recover", "--lost", "m1", "m2", "-y", on="m3")
    assert load.failures == []
    assert containers(lab, ["m3"]) == before
    assert machine_states(lab, on="m3") == {"m1": "evicted", "m2": "evicted", "m3": "up"}
    deploy(lab, "after", on="m3", app=web(replicas=1))
    recovered = containers(lab, ["m3"])

    # The old voters come back where they cannot see m3, have a quorum of their own, and use it.
    lab.control("partition", "m3")
    lab.control("start", "m1")
    lab.control("start", "m2")
    await_ready(lab, ["m1", "m2"])
    lab.uc("rm", "-y", "web.shop", on="m1")
    deploy(lab, "stray", on="m1", stray=web(replicas=2))

    lab.control("heal")
    for machine in ("m1", "m2"):
        plan = ("run", "--dry-run", "probe@sha256:" + "0" * 64)
        wait_until(
            lambda one=machine, plan=plan: "evicted" in lab.uc(*plan, on=one, check=False).stderr,
            f"{machine} to stop taking changes",
        )
        assert f"uc machine rejoin {machine}" in refusal(lab, on=machine)
    assert containers(lab, ["m3"]) == recovered
    assert [one["project"] for one in lab.uc_json("ls")] == ["after", "shop"]

    lab.uc("machine", "rejoin", "m1", "-y")
    lab.uc("machine", "rejoin", "m2", "-y", on="m2")
    wait_until(lambda: voters(lab) == set(lab.machines), "three voters")
    wait_until(lambda: not containers(lab, project="stray"), "what the old store ran to go")
    await_ready(lab)
    deploy(lab, "shop", web=web() | {"deploy": {"mode": "global"}})
    await_serving(lab)
    assert containers(lab, ["m3"]) == recovered
