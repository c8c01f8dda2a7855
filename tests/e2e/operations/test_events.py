"""The event stream and webhooks, while daemons, engines and machines die."""

import contextlib
import hmac
import itertools
import json
import sys
import threading

import pytest
from cluster import await_ready, deploy, in_replica, replicas, write
from lab import wait_until

PASSWORD = "correct-horse"

# A webhook receiver that prints each post as a line. It refuses the first two posts, and every post
# while the file "closed" exists.
RECEIVER = """
import http.server, itertools, json, os
count = itertools.count()
class Receiver(http.server.BaseHTTPRequestHandler):
    timeout = 5  # A machine that is killed may leave a request half sent.
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        status = 503 if next(count) < 2 or os.path.exists("closed") else 204
        post = {"path": self.path, "headers": dict(self.headers), "body": body, "status": status}
        print(json.dumps(post), flush=True)
        self.send_response(status)
        self.end_headers()
    def log_message(self, *_): pass
server = http.server.HTTPServer(("198.18.0.2", 9000), Receiver)
print("{}", flush=True)
server.serve_forever()
"""


def waiting_service(machine, **more):
    """Returns a service that exits with the code that is written to /quit."""
    script = "trap exit TERM; rm -f /quit; mkfifo /quit; (exit $$(cat /quit)) & wait $$!"
    return {
        "image": "${REGISTRY}/busybox",
        "command": ["sh", "-c", script],
        "environment": {"PASSWORD": PASSWORD},
        "x-machines": [machine],
        "deploy": {"update_config": {"monitor": "0s"}},
        **more,
    }


def end(lab, replica, code):
    script = f"until test -p /quit; do sleep 0.1; done; echo {code} >/quit"
    # The command may fail, because the container's exit can kill it.
    in_replica(lab, replica, "sh", "-c", script, check=False)


@contextlib.contextmanager
def lines_of(lab, *command):
    """Yields a list that grows by each line of JSON that the command prints on the client."""
    lines = []

    def collect(stream):
        for line in stream:
            lines.append(json.loads(line))

    with lab.background("client", *command) as process:
        reader = threading.Thread(target=collect, args=(process.stdout,))
        reader.start()
        try:
            yield lines
        finally:
            process.terminate()
            reader.join()


def events(lab, *flags, **options):
    output = lab.uc("events", "--format", "json", *flags, **options).stdout
    return [json.loads(line) for line in output.splitlines()]


def complete_events(lab, *flags, **options):
    """Returns the events, once every machine answers."""

    def attempt():
        found = events(lab, *flags, **options)
        assert "ABSENT" not in statuses_of(found)
        return found

    return wait_until(attempt, "every machine's events")


def ids(found):
    return [one["id"] for one in found if one["status"] != "ABSENT"]


def statuses_of(found, **match):
    return [one["status"] for one in list(found) if match.items() <= one.items()]


@pytest.mark.slow
def test_a_reader_gets_each_event_once_through_an_outage(lab):
    with lines_of(lab, "uc", "events", "--follow", "--format", "json") as seen:
        services = {
            "done": waiting_service("m2"),
            "crash": waiting_service(
                "m2", volumes=["/data"], ports=["127.0.0.1:7000-7009:8000-8009/udp"]
            ),
            "bystander": waiting_service("m2"),
            "steady": waiting_service("m1"),
        }
        deploy(lab, "shop", **services)
        by_name = {one["service"]: one for one in replicas(lab, "shop")}
        wait_until(
            lambda: statuses_of(seen, kind="rollout") == ["STARTED", "COMMITTED"], "the commit"
        )
        cursor = seen[-1]["cursor"]

        # The daemon stays frozen until it is killed, so it sees none of what follows.
        lab.shell("m2", "kill -STOP $(head -n 1 /run/uc/ucd.pid)")
        for service, code in (("done", 0), ("crash", 7)):
            end(lab, by_name[service], code)
            assert lab.docker("m2", "wait", by_name[service]["name"]) == str(code)
        lab.control("kill", "m2", "--only", "dockerd")
        lab.control("kill", "m2", "--only", "dns")
        for machine in lab.machines:
            lab.control("kill", machine, "--only", "ucd")
        lab.control("start", "m2")

        once = ["MANIFEST_PULLED", "RUNNING"]
        again = [*once, "STOPPED", "RUNNING"]
        expected = {"steady": once, "done": again, "crash": again, "bystander": again}

        def settled():
            for service, statuses in expected.items():
                for kind in ("container", "replica"):
                    assert statuses_of(seen, kind=kind, service=service) == statuses, service
            listed = events(lab)
            assert "ABSENT" not in statuses_of(listed)
            assert sorted(ids(seen)) == sorted(set(ids(listed)))
            dns = statuses_of(listed, agent="dns", machine="m2")
            assert dns[-3:] == ["RUNNING", "STOPPED", "RUNNING"]
            return listed

        listed = wait_until(settled, "the reader to have what the journals have", timeout=120)

    assert all({"cursor", "time", "kind", "status", "machine"} <= one.keys() for one in seen)
    assert len({one["cursor"] for one in seen}) == len(seen)
    assert [one["time"] for one in listed] == sorted(one["time"] for one in listed)
    after = [one["cursor"] for one in seen].index(cursor) + 1
    assert set(ids(seen[after:])) <= set(ids(complete_events(lab, "--since", cursor, on="m3")))
    assert not set(ids(seen[:after])) & set(ids(events(lab, "--since", cursor)))
    assert PASSWORD not in json.dumps(listed)

    ends = {
        one["service"]: one
        for one in complete_events(lab, "--kind", "replica", "--project", "shop", "--machine", "m2")
        if one["status"] == "STOPPED"
    }
    crash = ends["crash"]
    assert (ends["done"]["exit_code"], crash["exit_code"]) == (0, 7)
    assert crash["container_id"] == lab.docker("m2", "inspect", "-f", "{{.Id}}", crash["replica"])
    assert by_name["crash"]["image"].endswith("@" + crash["image_digest"])
    assert crash["pull_started_at"] < crash["pull_stopped_at"] < crash["execution_stopped_at"]
    # These are the engine's times, not the times at which the daemon found out.
    stops = [ends[service]["execution_stopped_at"] for service in ("done", "crash", "bystander")]
    assert stops == sorted(stops)
    assert [one["host_port_range"] for one in crash["port_bindings"]] == ["7000-7009"]
    attachments = statuses_of(listed, kind="attachment", service="crash")
    assert attachments == ["ATTACHED"] * 2 + ["DETACHED"] * 2 + ["ATTACHED"] * 2
    assert statuses_of(listed, kind="machine").count("JOINED") == 3
    assert "exit code 7" in lab.uc("events", "--service", "crash.shop", "--since", "1h").stdout


def test_a_failed_start_says_why(lab):
    await_ready(lab)
    broken = waiting_service("m1", command=["no-such-program"])
    result = lab.uc("deploy", "-y", cwd=write(lab, "broken", app=broken), check=False)
    assert result.returncode == 3, result
    found = complete_events(lab, "--project", "broken")
    assert statuses_of(found, kind="rollout") == ["STARTED", "ROLLING_BACK", "ROLLED_BACK"]
    (stopped,) = (one for one in found if (one["kind"], one["status"]) == ("container", "STOPPED"))
    assert "no-such-program" in stopped["reason"]
    assert "exit_code" not in stopped


def test_a_webhook_gets_signed_events_in_order_from_whichever_machine_is_left(lab):
    await_ready(lab)
    with lines_of(lab, sys.executable, "-c", RECEIVER) as posts:
        wait_until(lambda: posts, "the receiver")
        posts.clear()
        url = f"http://198.18.0.2:9000/{PASSWORD}"
        chosen = ("--project", "blog", "--kind", "container,rollout")
        secret = lab.uc_json("webhook", "add", "audit", url, *chosen)["secret"]

        def accepted_events():
            """Returns the accepted events, without the repeat of a post whose answer was lost."""
            bodies = [post["body"] for post in list(posts) if post["status"] == 204]
            return [json.loads(body) for body, _ in itertools.groupby(bodies)]

        def hook():
            (found,) = lab.uc_json("webhook", "ls")
            return found

        sender = wait_until(lambda: hook()["machine"], "a machine to deliver")
        other = next(machine for machine in lab.machines if machine != sender)
        deploy(lab, "blog", app=waiting_service(other))
        wait_until(
            lambda: {"RUNNING", "COMMITTED"} <= set(statuses_of(accepted_events())),
            "the first posts",
        )
        wait_until(lambda: hook()["delivered"] == len(accepted_events()), "the count to show")
        assert [post["status"] for post in posts[:3]] == [503, 503, 204]
        assert posts[0]["body"] == posts[1]["body"] == posts[2]["body"]
        log = lab.shell(sender, "cat /var/log/uc/ucd.log").stdout
        assert "answered 503" in log
        assert PASSWORD not in log
        assert secret not in log + lab.uc("webhook", "ls", "--format", "json").stdout

        (lab.folder / "closed").touch()
        end(lab, replicas(lab, "blog")[0], 5)
        wait_until(lambda: hook()["error"] == "answered 503", "a failure to show")
        lab.control("kill", sender)
        (lab.folder / "closed").unlink()
        wait_until(
            lambda: statuses_of(accepted_events(), run=2) == ["RUNNING"],
            "another machine to deliver",
        )
        wait_until(
            lambda: statuses_of(accepted_events(), kind="gap", machine=sender),
            "the gap to be posted",
        )

    listed = events(lab, *chosen, on=other)
    assert statuses_of(listed, kind="gap", machine=sender) == ["ABSENT"]
    assert "DOWN" in statuses_of(events(lab, "--kind", "machine", "--machine", sender, on=other))
    for kind in ("container", "rollout"):
        posted, journalled = (
            [one["id"] for one in found if one["kind"] == kind]
            for found in (accepted_events(), listed)
        )
        assert posted == journalled
    for post in posts:
        headers = post["headers"]
        signed = f"{headers['Uc-Event-Id']}.{headers['Uc-Timestamp']}.{post['body']}"
        signature = hmac.new(secret.encode(), signed.encode(), "sha256").hexdigest()
        assert headers["Uc-Signature"] == f"sha256={signature}"
        assert headers["Uc-Event-Id"] == json.loads(post["body"])["id"]
        assert post["path"] == f"/{PASSWORD}"

    lab.uc("webhook", "rm", "-y", "audit", on=other)
    assert lab.uc_json("webhook", "ls", on=other) == []
