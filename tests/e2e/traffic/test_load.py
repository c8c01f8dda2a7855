"""No request fails during a deploy, and no other service's stream is closed."""

import pytest
from cluster import deploy, replicas, web, write
from lab import wait_until
from load import KINDS, http_load


@pytest.fixture(scope="module", autouse=True)
def services(lab):
    deploy(lab, "talk", chat=web(replicas=1))
    deploy(lab, "shop", web=web())


def load_on(lab, rate):
    return http_load(lab, "web.lab.test", lab.machines, rate=rate, websocket="chat.lab.test")


def update(lab, number, **more):
    """Replaces every replica of web, alternating between the two images."""
    service = web(f"${{REGISTRY}}/echo:v{1 + number % 2}", **more)
    plan = deploy(lab, "shop", "--recreate", "web", web=service)
    assert plan["outcome"]["result"] == "committed"
    assert [one["action"] for one in plan["services"][0]["replica_changes"]] == ["replace"] * 3


def assert_flawless(load):
    assert load.failures == []
    assert set(load.versions) == {"v1", "v2"}
    assert [set(kinds) for kinds in load.answered.values()] == [KINDS | {"WebSocket"}] * 3


@pytest.mark.slow
def test_updates_undos_new_hostnames_and_reloads_fail_none_of_100000_requests(lab):
    with load_on(lab, rate=1500) as load:
        updates = 0
        while (updates < 12 or load.sent < 100_000) and not load.failures:
            updates += 1
            # The hostname gets a new certificate, and the header reloads HAProxy.
            ports = ["8080/http", f"{updates}.example.org:8080/https"]
            update(lab, updates, ports=ports, x_http={"headers": {"X-Third": str(updates // 3)}})
            if updates % 4 == 0:
                folder = write(lab, "shop", web=web("${REGISTRY}/echo:broken"))
                assert lab.uc("deploy", "-y", cwd=folder, check=False).returncode == 3
            load.refresh()
    print(f"{updates} updates under {load.sent} requests")
    assert_flawless(load)


def test_no_request_fails_while_services_and_hostnames_come_and_go(lab):
    def statuses(hostname):
        return {lab.get(machine, hostname).status for machine in lab.machines}

    with load_on(lab, rate=600) as load:
        for number in (1, 2):
            name, secure = f"extra{number}", f"secure{number}.internal:8080/https"
            deploy(lab, "more", **{name: web(replicas=1, ports=["8080/http", secure])})
            update(lab, number, ports=["8080/http", f"{number}.example.org:8080/http"])
            assert statuses(f"{name}.lab.test") | statuses(f"{number}.example.org") == {200}
            lab.uc("rm", "-y", name)
            deploy(lab, "shop", web=web(f"${{REGISTRY}}/echo:v{1 + number % 2}"))
            assert statuses(f"{name}.lab.test") | statuses(f"{number}.example.org") == {404}
    assert_flawless(load)


def test_the_client_does_report_failures(lab):
    with http_load(lab, "nobody.lab.test", ["m1"]) as load:
        pass
    assert (len(load.failures), load.versions) == (load.sent, {})
    assert "404" in load.failures[0]

    (chat,) = replicas(lab, "talk")
    with http_load(lab, "chat.lab.test", ["m2"], websocket="chat.lab.test") as load:
        assert load.failures == []
        lab.docker(chat["machine"], "kill", chat["name"])
        wait_until(lambda: load.refresh().failures, "a failure")
    failed = "\n".join(load.failures)
    assert "WebSocket via" in failed
    assert "slow via" in failed
