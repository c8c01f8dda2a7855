"""Watching, detaching from and cancelling a rollout, at a terminal and from a script."""

import json
import signal

import pytest
from cluster import deploy, in_replica, replicas, web, write
from lab import Lab, wait_until
from terminal import in_terminal

QUESTION = "[d]etach"


@pytest.fixture(scope="module")
def lab():
    with Lab.started("--machines", 1) as lab:
        yield lab


@pytest.fixture
def held(lab):
    """Returns the folder of an update whose new replica is not ready until `release` is called."""
    deploy(lab, "shop", web=web(replicas=1))
    check = {"test": ["CMD", "test", "-e", "/go"], "start_period": "5m"}
    service = web("${REGISTRY}/echo:v2", replicas=1, healthcheck=check)
    return write(lab, "shop", web=service)


def release(lab):
    def touch():
        starting = [one for one in replicas(lab, "shop") if one["state"] == "starting"]
        return starting and in_replica(lab, starting[0], "touch", "/go")

    wait_until(touch, "the new replica")


def status(lab):
    result = lab.uc("rollout", "status", "shop", "-o", "json", check=False)
    return result.returncode, json.loads(result.stdout)["state"]


def serving(lab):
    return lab.get("m1", "web.lab.test").json()["version"]


def test_ctrl_c_offers_to_watch_on_or_to_cancel(lab, held):
    with in_terminal(lab, "uc", "deploy", cwd=held) as terminal:
        terminal.expect("Go ahead?")
        terminal.press("y", "Enter")
        terminal.expect("starting on m1")
        terminal.press("C-c")
        terminal.expect(QUESTION)
        terminal.press("w", "Enter")
        terminal.expect("starting on m1", times=2)
        terminal.press("C-c")
        terminal.expect(QUESTION, times=2)
        terminal.press("c", "Enter")
        assert "Undoing revision" in terminal.expect("exit 3")
    assert (status(lab), serving(lab)) == ((3, "rolled_back"), "v1")


def test_ctrl_c_twice_detaches_and_attach_sees_the_commit(lab, held):
    with in_terminal(lab, "uc", "deploy", "-y", cwd=held) as terminal:
        terminal.expect("starting on m1")
        terminal.press("C-c")
        terminal.expect(QUESTION)
        terminal.press("C-c")
        assert "uc rollout attach shop/" in terminal.expect("exit 4")
    assert status(lab) == (5, "running")
    with in_terminal(lab, "uc", "rollout", "attach", cwd=held) as terminal:
        terminal.expect("starting on m1")
        release(lab)
        assert "Committed revision" in terminal.expect("exit 0")
    assert (status(lab), serving(lab)) == ((0, "committed"), "v2")


def test_with_no_terminal_ctrl_c_detaches_and_cancel_undoes(lab, held):
    with lab.background("client", "uc", "deploy", "-y", cwd=held) as client:
        assert any("starting" in line for line in client.stderr)
        client.send_signal(signal.SIGINT)
        assert "uc rollout attach shop/" in client.stderr.read()
        assert client.wait(60) == 4
    # If only one rollout is open, the command needs no name.
    assert lab.uc_json("rollout", "cancel")["state"] == "rolled_back"
    assert serving(lab) == "v1"


def test_a_detached_deploy_is_undone_when_its_time_is_up(lab, held):
    started = lab.uc_json("deploy", "-y", "--detach", "--timeout", "1s", cwd=held)
    assert started["outcome"] is None
    attached = lab.uc("rollout", "attach", f"shop/{started['revision']}", check=False)
    assert (attached.returncode, serving(lab)) == (3, "v1")
    assert lab.uc_json("rollout", "ls")[-1]["revision"] == started["revision"]
