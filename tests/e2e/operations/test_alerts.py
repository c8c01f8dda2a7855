"""Problems as events, and as messages to a chat."""

import contextlib
import json
import sys
import time

import pytest
from cluster import await_ready, deploy, idle, in_replica, replicas
from lab import wait_until

# Appends each request to posts.jsonl, and refuses those for /broken.
RECEIVER = """
import http.server, json
class Receiver(http.server.BaseHTTPRequestHandler):
    timeout = 5
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        with open("posts.jsonl", "a") as posts:
            post = {"path": self.path, "title": self.headers["Title"], "body": body}
            print(json.dumps(post), file=posts)
        self.send_response(500 if self.path == "/broken" else 204)
        self.end_headers()
    do_GET = do_POST
    def log_message(self, *_): pass
server = http.server.ThreadingHTTPServer(("198.18.0.2", 9000), Receiver)
print("ready", flush=True)
server.serve_forever()
"""
URL = "http://198.18.0.2:9000"


@contextlib.contextmanager
def receiving(lab):
    """Yields a function that returns the requests so far for one path."""
    log = lab.folder / "posts.jsonl"
    log.write_text("")

    def posts(path):
        return [one for one in map(json.loads, log.read_text().splitlines()) if one["path"] == path]

    with lab.background("client", sys.executable, "-c", RECEIVER) as receiver:
        assert receiver.stdout.readline() == "ready\n"
        yield posts
    lab.uc("webhook", "rm", "-y", *(one["name"] for one in lab.uc_json("webhook", "ls")))


def test_each_style_can_be_tried_and_a_chat_hears_of_a_deploy(lab):
    with receiving(lab) as posts:
        for style in ("slack", "discord", "ntfy", "heartbeat"):
            lab.uc("webhook", "add", style, f"{URL}/{style}", "--style", style, "-k", "rollout")
        lab.uc("webhook", "add", "broken", f"{URL}/broken", "--style", "slack")
        assert "/slack" not in lab.uc("webhook", "ls").stdout
        wait_until(lambda: posts("/heartbeat"), "a heartbeat")
        assert "answered 500" in lab.uc("webhook", "test", "broken", check=False).stderr
        lab.uc("webhook", "test", "discord")
        assert "only a test" in json.loads(posts("/discord")[0]["body"])["content"]

        deploy(lab, "shop", app=idle())
        [told] = wait_until(lambda: posts("/ntfy"), "the outcome")
        assert told["title"] == "Deployed in lab.test"
        assert told["body"].startswith("shop/1 (app), uc deploy by ")
        lab.uc("down", "-y", "--project-name", "shop")


@pytest.mark.slow
def test_a_problem_is_told_once_as_it_begins_and_once_as_it_ends(lab):
    check = {"test": ["CMD", "test", "!", "-e", "/sick"], "interval": "1s", "retries": 1}
    deploy(lab, "clinic", app=idle(healthcheck=check))
    [replica] = replicas(lab, "clinic")
    with receiving(lab) as posts:
        lab.uc("webhook", "add", "ops", f"{URL}/ops", "--style", "slack")
        in_replica(lab, replica, "touch", "/sick")
        [began] = wait_until(lambda: posts("/ops"), "the alert", timeout=120)
        assert "app.clinic has 0 of 1 replicas ready" in began["body"]
        assert "uc logs app.clinic" in began["body"]

        # Neither a short recovery nor a new coordinator is news.
        in_replica(lab, replica, "rm", "/sick")
        time.sleep(20)
        in_replica(lab, replica, "touch", "/sick")
        for machine in lab.machines:
            lab.control("kill", machine, "--only", "ucd")
            await_ready(lab, [machine])
        time.sleep(20)
        assert len(posts("/ops")) == 1

        in_replica(lab, replica, "rm", "/sick")
        wait_until(lambda: len(posts("/ops")) == 2, "the all-clear", timeout=150)
        assert "Resolved" in posts("/ops")[1]["body"]
    printed = lab.uc("events", "-k", "problem", "-s", "app.clinic", "--format", "json").stdout
    assert [json.loads(line)["status"] for line in printed.splitlines()] == ["BEGAN", "ENDED"]


@pytest.mark.slow
def test_the_loss_of_quorum_is_told_once(lab):
    with receiving(lab) as posts:
        lab.uc("webhook", "add", "ops", f"{URL}/ops", "--style", "ntfy")

        def titles():
            return [one["title"] for one in posts("/ops") if "no quorum" in one["body"]]

        for machine in ("m1", "m2"):
            lab.control("kill", machine)
        assert wait_until(titles, "the alert", timeout=90) == ["Problem in lab.test"]
        for machine in ("m1", "m2"):
            lab.control("start", machine)
        wait_until(lambda: len(titles()) > 1, "the all-clear", timeout=180)
        assert titles() == ["Problem in lab.test", "Resolved in lab.test"]
