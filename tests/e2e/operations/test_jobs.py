"""Jobs with triggers, detached runs, and the logs of containers that are gone."""

import json
import time

import pytest
from cluster import await_ready, deploy, idle, replicas, web
from lab import wait_until


def job(script, triggers=None, **more):
    return {
        "image": "${REGISTRY}/busybox",
        "command": ["sh", "-c", script],
        "triggers": triggers or {"manual": True},
        **{key.replace("x_", "x-"): value for key, value in more.items()},
    }


def deploy_jobs(lab, project, services=None, **jobs):
    folder = lab.project(project, json.dumps({"services": services or {}, "jobs": jobs}))
    return lab.uc("deploy", "-y", cwd=folder)


def runs(lab, name, **options):
    return lab.uc_json("job", "ls", name, **options)


def problems(lab):
    return {(one["kind"], one["subject"]) for one in lab.uc_json("status", check=False)["problems"]}


def test_a_failed_job_is_a_problem_until_a_run_of_its_fix_succeeds(lab):
    deploy_jobs(lab, "office", report=job("echo adding up; echo no paper >&2; exit 7"))
    assert runs(lab, "report") == []
    failed = lab.uc("job", "run", "report", check=False)
    assert (failed.returncode, failed.stdout) == (7, "adding up\n")
    assert ("job_failed", "report.office") in problems(lab)

    deploy_jobs(lab, "office", report=job("echo done"))
    assert lab.uc("job", "run", "report").stdout == "done\n"
    assert ("job_failed", "report.office") not in problems(lab)
    assert [(one["state"], one["revision"], one["exit_code"]) for one in runs(lab, "report")] == [
        ("succeeded", 2, 0),
        ("failed", 1, 7),
    ]
    wait_until(lambda: not replicas(lab, "office"), "the runs' containers to go")
    assert "no paper" in lab.uc("job", "logs", "report", "1").stderr

    lab.uc("rollback", "-y", "--project-name", "office")
    assert lab.uc("job", "run", "report", check=False).returncode == 7
    lab.uc("down", "-y", "--project-name", "office")
    assert problems(lab) == set()


def test_a_run_ends_at_its_timeout_or_when_it_is_stopped(lab):
    forever = "trap 'exit 0' TERM; sleep 1000 & wait"
    nightly = {"schedule": ["0 3 1 1 *"], "manual": False}
    deploy_jobs(
        lab, "slow", hang=job(forever, x_timeout="1s"), loop=job(forever), shut=job("true", nightly)
    )
    assert "did not finish in 1s" in lab.uc("job", "run", "hang", check=False).stderr
    assert "manual: false" in lab.uc("job", "run", "shut", "true", check=False).stderr
    assert "manual: false" in lab.uc("job", "run", "-d", "shut", check=False).stderr

    lab.uc("job", "run", "-d", "loop")
    wait_until(lambda: any(one["service"] == "loop" for one in replicas(lab, "slow")), "its start")
    assert [one["state"] for one in lab.uc_json("job", "stop", "loop")] == ["cancelled"]
    wait_until(lambda: not replicas(lab, "slow"), "its container to go")
    lab.uc("down", "-y", "--project-name", "slow")


def test_logs_outlive_their_containers_and_requests_are_logged(lab):
    def talker(word):
        return idle(script=f"seq 300 | sed 's/^/{word} /'; trap 'exit 0' TERM; sleep 1000 & wait")

    deploy(lab, "shop", app=talker("old"), web=web(replicas=1, ports=["shop.test:8080/http"]))
    deploy(lab, "shop", app=talker("new"))

    def lines(*flags):
        printed = lab.uc("logs", "--format", "json", *flags).stdout
        return [json.loads(line) for line in printed.splitlines()]

    def texts(*flags):
        return [line["line"] for line in lines(*flags)]

    assert texts("app", "-n", "1") == ["new 300"]
    assert texts("app", "--revision", "1", "-n", "2") == ["old 299", "old 300"]
    assert texts("app", "--since", "1h", "--grep", " 1.$", "-n", "1") == ["old 19", "new 19"]
    assert len(texts("app", "--since", "1h", "-n", "all")) == 600
    refusal = lab.uc("logs", "app", "--revision", "99", check=False)
    assert "from revision 99 exists" in refusal.stderr
    assert "regular expression" in lab.uc("logs", "app", "--grep", "(", check=False).stderr

    assert lab.get("m1", "shop.test", "/cart?token=hunter2").status == 200
    missing = lab.get("m2", "nobody.test", "/").status
    assert missing >= 400
    [served] = wait_until(lambda: lines("--access", "web"), "the request's line")
    assert (served["machine"], served["service"]) == ("m1", "web")
    assert (served["request"]["url"], served["request"]["status"]) == ("shop.test/cart", 200)
    [refused] = wait_until(lambda: lines("--access", "--status", f"{missing // 100}xx"), "its line")
    assert refused["request"]["url"] == "nobody.test/"

    lab.uc("down", "-y", "--project-name", "shop")
    assert texts("app.shop", "--revision", "2", "-n", "1") == ["new 300"]


@pytest.mark.slow
def test_a_detached_run_outlives_its_daemon(lab):
    deploy(lab, "site", app=idle(x_machines=["m2"]))
    lab.uc("job", "run", "-d", "app", "sh", "-c", "echo began; sleep 6; echo ended")
    wait_until(lambda: "began" in lab.uc("job", "logs", "app").stdout, "its start")
    lab.control("kill", "m2", "--only", "ucd")
    wait_until(lambda: runs(lab, "app")[0]["state"] == "succeeded", "its end")
    output = lab.uc("job", "logs", "app").stdout
    assert [line.split()[-1] for line in output.splitlines()] == ["began", "ended"]
    lab.uc("down", "-y", "--project-name", "site")


@pytest.mark.slow
def test_each_minute_runs_once_while_every_daemon_is_killed_in_turn(lab):
    minutely = {"schedule": [{"cron": "* * * * *", "timezone": "Europe/Berlin"}]}
    script = "date +%H:%M >>/data/runs"
    folder = lab.project(
        "clock",
        json.dumps(
            {
                "jobs": {"tick": job(script, minutely, volumes=["data:/data"], x_machines=["m3"])},
                "volumes": {"data": {}},
            }
        ),
    )
    lab.uc("deploy", "-y", cwd=folder)
    for machine in lab.machines:
        time.sleep((59.8 - time.time() % 60) % 60)
        lab.control("kill", machine, "--only", "ucd")
        time.sleep(1)
        await_ready(lab, [machine])

    def all_done():
        listed = runs(lab, "tick")
        return len(listed) >= 3 and all(one["state"] == "succeeded" for one in listed) and listed

    minutes = [one["due_at"][11:16] for one in reversed(wait_until(all_done, "the runs"))]
    assert lab.uc("job", "run", "tick", "cat", "/data/runs").stdout.split() == minutes
    lab.uc("down", "-y", "--project-name", "clock")
