"""uc-aws against moto, behind aws_server.py. Everything runs in the lab, which has no route out."""

import contextlib
import json
import os
import shutil
from pathlib import Path

import pytest
from cluster import deploy, in_replica, machine_states, replicas, web
from conda import install_from_conda
from lab import Lab, wait_until
from load import KINDS, http_load

MOTO = Path("/var/cache/uc-lab/moto")
# moto's server needs flask and flask-cors, and its EventBridge needs jsonpath-ng.
MOTO_PACKAGES = ["moto>=5.1,<6", "flask", "flask-cors", "jsonpath-ng"]
CLIENT, PORT, REGION = "198.18.0.2", 4566, "eu-west-1"
SERVER = f"http://127.0.0.1:{PORT}"
DAEMON = "unix:///run/uc/uc.sock"
SETTINGS = {
    "AWS_ENDPOINT_URL": SERVER,
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_EC2_METADATA_SERVICE_ENDPOINT": SERVER,
    "AWS_METADATA_SERVICE_TIMEOUT": "60",
    "AWS_CONFIG_FILE": "/dev/null",
    "AWS_SHARED_CREDENTIALS_FILE": "/dev/null",
    "AWS_REGION": REGION,
    "AWS_ACCESS_KEY_ID": "STATIC",
    "AWS_SECRET_ACCESS_KEY": "static/secret+1",
}
NAME = ("--cluster", "shop.example")
APPLY_FLAGS = (*NAME, "--group", "web & co", "--launch-hook")
GROUP = {"AutoScalingGroupName": "web & co"}


def isolated(*command, **settings):
    """Returns the command with SETTINGS, and none of the caller's AWS or proxy settings."""
    theirs = [one for one in os.environ if one.startswith("AWS_") or one.lower().endswith("_proxy")]
    ours = [f"{name}={value}" for name, value in (SETTINGS | settings).items()]
    return ["env", *(f"--unset={name}" for name in theirs), *ours, *command]


class Aws:
    """Calls the methods of Account in aws_server.py."""

    def __init__(self, process):
        self._process = process

    def __call__(self, *words):
        print(json.dumps(words), file=self._process.stdin, flush=True)
        line = self._process.stdout.readline()
        assert line, self._process.stderr.read()
        assert "error" not in (reply := json.loads(line)), reply
        return reply["result"]

    def api(self, service, method, **arguments):
        return self("call", service, method, arguments)

    def queues(self):
        return self.api("sqs", "list_queues").get("QueueUrls", [])

    def attributes(self):
        (url,) = self.queues()
        found = self.api("sqs", "get_queue_attributes", QueueUrl=url, AttributeNames=["All"])
        return found["Attributes"]

    def messages(self):
        found = self.attributes()
        return sum(int(found[f"ApproximateNumberOfMessages{one}"]) for one in ("", "NotVisible"))

    def rules(self):
        return {one["Name"]: one for one in self.api("events", "list_rules")["Rules"]}

    def hooks(self):
        return self.api("autoscaling", "describe_lifecycle_hooks", **GROUP)["LifecycleHooks"]


@pytest.fixture(scope="module")
def lab():
    """Installs moto first, because a lab's hosts see only the files that existed at its start."""
    install_from_conda(MOTO, *MOTO_PACKAGES)
    with Lab.started() as started:
        for name in started.machines:
            started.uc("machine", "update", "-y", name, "--label", f"instance-id=i-{name}")
        yield started


@pytest.fixture(scope="module")
def aws(lab):
    shutil.copy(Path(__file__).with_name("aws_server.py"), lab.folder)
    command = isolated(MOTO / "bin/python", "aws_server.py", PORT, REGION)
    with lab.background("client", *command) as process:
        aws = Aws(process)
        template = {"LaunchConfigurationName": "machine"}
        aws.api(
            "autoscaling",
            "create_launch_configuration",
            **template,
            ImageId="ami-12345678",
            InstanceType="t3.small",
        )
        sizes = {"MinSize": 0, "MaxSize": 3, "AvailabilityZones": [f"{REGION}a"]}
        aws.api("autoscaling", "create_auto_scaling_group", **GROUP, **template, **sizes)
        # moto loads a service at its first call, which can take longer than the timeout of uc-aws.
        assert (aws.queues(), aws.rules()) == ([], {})
        yield aws


def uc_aws(lab, *arguments, check=True, **settings):
    return lab.run("client", *isolated("uc-aws", *arguments, **settings), check=check)


def changes(lab, *arguments):
    found = json.loads(uc_aws(lab, *arguments, "--format", "json").stdout)["changes"]
    return [f"{one['action']} {one['resource']}" for one in found]


@contextlib.contextmanager
def watcher(lab, name, host="client"):
    """Runs a watcher that logs to NAME.log. Yields a function that sends the watcher a signal and
    returns its exit code.
    """
    flags = ("--heartbeat-interval", "1", "--takeover-after", "3", "--linger", "0")
    script = f'echo $$; exec "$@" 2>{name}.log'
    words = ("sh", "-c", script, "-", "uc-aws", "watch", *NAME, *flags)
    on_machine = {"AWS_ENDPOINT_URL": f"http://{CLIENT}:{PORT}", "UC_CONNECT": DAEMON}
    command = isolated(*words, **({} if host == "client" else on_machine))
    with lab.background(host, *command) as process:
        pid = int(process.stdout.readline())

        def end(signal):
            lab.shell(host, f"kill -{signal} {pid}")
            return process.wait(60)

        try:
            yield end
        finally:
            if process.poll() is None:
                end("KILL")
            print((lab.folder / f"{name}.log").read_text())


def prefer(lab, machine):
    """Makes the client connect to `machine` first, so that it loses no time on a dead machine."""
    lab.uc("ctx", "connection", f"root@{lab.addresses[machine]}")


def await_result(aws, instance):
    return wait_until(lambda: aws("action", instance)["result"], f"the end of {instance}", 180)


def test_apply_makes_the_resources_once_and_repairs_drift(lab, aws):
    assert len(changes(lab, "plan", *APPLY_FLAGS, "--rebalance")) == 13
    assert (aws.queues(), aws.rules(), aws.hooks()) == ([], {}, [])
    aws("throttle_once", "PutRule", "PutLifecycleHook")
    uc_aws(lab, "apply", *APPLY_FLAGS, "--rebalance")

    (url,) = aws.queues()
    queue = aws.attributes()
    assert queue["QueueArn"].endswith(":shop-example-nth")
    assert queue["MessageRetentionPeriod"] == "300"
    (statement,) = json.loads(queue["Policy"])["Statement"]
    assert statement["Principal"] == {"Service": ["events.amazonaws.com", "sqs.amazonaws.com"]}
    assert aws.api("sqs", "list_queue_tags", QueueUrl=url)["Tags"]["uc:cluster"] == "shop.example"
    assert {(one["DefaultResult"], one["HeartbeatTimeout"]) for one in aws.hooks()} == {
        ("CONTINUE", 300)
    }
    assert len(aws.rules()) == 5

    aws("take_calls")
    assert uc_aws(lab, "apply", *APPLY_FLAGS, "--rebalance").stdout == "No changes.\n"
    assert all(name.startswith(("Get", "List", "Describe")) for _, name in aws("take_calls"))

    rule, hook = "shop.example-SpotInterruption", aws.hooks()[0]["LifecycleHookName"]
    aws.api(
        "sqs", "set_queue_attributes", QueueUrl=url, Attributes={"MessageRetentionPeriod": "60"}
    )
    aws.api("events", "disable_rule", Name=rule)
    aws.api("events", "remove_targets", Rule=rule, Ids=["uc-aws"])
    aws.api("autoscaling", "delete_lifecycle_hook", **GROUP, LifecycleHookName=hook)
    repair = ["update queue", "update rule", "create target", "create hook"]
    assert changes(lab, "apply", *APPLY_FLAGS, "--rebalance") == repair
    assert (aws.attributes()["MessageRetentionPeriod"], len(aws.hooks())) == ("300", 2)
    assert aws.rules()[rule]["State"] == "ENABLED"

    for destructive in ("apply", "destroy"):
        assert "pass -y" in uc_aws(lab, destructive, *NAME, check=False).stderr
    assert changes(lab, "apply", *APPLY_FLAGS) == ["delete target", "delete rule"]
    assert len(aws.rules()) == 4


def test_each_source_of_credentials_signs_and_a_wrong_secret_does_not(lab, aws):
    def run(**settings):
        aws("take_calls")
        flags = ("--cluster", "other", "--cluster-id", "0" * 32)
        result = uc_aws(lab, "plan", *flags, check=False, **settings)
        return {signer for signer, _ in aws("take_calls")} or result.stderr

    assert "SignatureDoesNotMatch" in run(AWS_SECRET_ACCESS_KEY="wrong")
    keyless = {"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}
    assert "no AWS credentials" in run(**keyless)
    assert run(**keyless, AWS_EC2_METADATA_DISABLED="", AWS_REGION="") == {"INSTANCE"}

    (lab.folder / "token").write_text("container-password\n")
    container = keyless | {"AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{SERVER}/container"}
    assert "HTTP 401" in run(**container)
    container["AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"] = "token"
    assert run(**container) == {"CONTAINER"}
    container["AWS_CONTAINER_CREDENTIALS_FULL_URI"] = f"http://{CLIENT}:{PORT}/container"
    assert "must be https" in run(**container)


@pytest.mark.slow
def test_a_scale_in_under_load_fails_no_request_and_keeps_the_data(lab, aws):
    uc_aws(lab, "apply", *APPLY_FLAGS, "-y")
    database = web(replicas=1, ports=(), volumes=["data:/data"])
    compose = {"services": {"web": web(), "db": database}, "volumes": {"data": {}}}
    lab.uc("deploy", "-y", cwd=lab.project("shop", json.dumps(compose)))
    before = replicas(lab, "shop")
    (db,) = [one for one in before if one["service"] == "db"]
    in_replica(lab, db, "sh", "-c", "echo kept >/data/row")
    leaving = db["machine"]
    assert {one["service"] for one in before if one["machine"] == leaving} == {"web", "db"}
    staying = [name for name in machine_states(lab) if name != leaving]

    with watcher(lab, "watcher") as end, http_load(lab, "web.lab.test", staying, rate=100) as load:
        aws.api("sqs", "send_message", QueueUrl=aws.queues()[0], MessageBody="malformed")
        aws("start_action", *GROUP.values(), f"i-{staying[0]}", "launch")
        aws("start_action", *GROUP.values(), f"i-{leaving}", "terminate")
        assert await_result(aws, f"i-{staying[0]}") == "CONTINUE"
        assert await_result(aws, f"i-{leaving}") == "CONTINUE"
        after = replicas(lab, "shop")
        assert len(after) == 4
        assert leaving not in {one["machine"] for one in after}
        assert leaving in machine_states(lab)

        prefer(lab, staying[0])
        lab.control("kill", leaving)
        ended = {"instance-id": f"i-{leaving}", "state": "terminated"}
        aws("emit", "aws.ec2", "EC2 Instance State-change Notification", ended)
        wait_until(lambda: leaving not in machine_states(lab), "its removal", 120)
        wait_until(lambda: aws.messages() == 0, "an empty queue")
        assert end("TERM") == 0

    assert load.failures == []
    assert [set(kinds) for kinds in load.answered.values()] == [KINDS] * 2
    (db,) = [one for one in after if one["service"] == "db"]
    assert in_replica(lab, db, "cat", "/data/row").stdout == "kept\n"
    lab.uc("rm", "-y", "web", "db")


@pytest.mark.slow
def test_a_watcher_killed_in_mid_drain_is_followed_by_one_on_the_machine_itself(lab, aws):
    uc_aws(lab, "apply", *APPLY_FLAGS, "-y")
    gate = f"until wget -q -O- http://{CLIENT}:{PORT}/gate; do sleep 0.2; done; exec echo-server"
    service = web(replicas=1, ports=(), command=["sh", "-c", gate])
    service["healthcheck"]["start_period"] = "3m"
    deploy(lab, "gated", app=service)
    (before,) = replicas(lab, "gated")
    instance = f"i-{before['machine']}"

    aws("set_gate", False)
    with watcher(lab, "first") as end:
        aws("start_action", *GROUP.values(), instance, "terminate")
        wait_until(lambda: len(replicas(lab, "gated")) == 2, "a replacement that is not ready", 120)
        end("KILL")
    # Purging the queue simulates the message's expiry: only the cluster's record is left.
    wait_until(lambda: aws.messages() == 1, "the message to be still there")
    aws.api("sqs", "purge_queue", QueueUrl=aws.queues()[0])
    beats = aws("action", instance)["heartbeats"]

    with watcher(lab, "second", host=before["machine"]):
        wait_until(lambda: aws("action", instance)["heartbeats"] > beats + 1, "more heartbeats")
        assert aws("action", instance)["result"] is None
        aws("set_gate", True)
        assert await_result(aws, instance) == "CONTINUE"
    (after,) = replicas(lab, "gated")
    assert after["machine"] != before["machine"]


def test_destroy_deletes_ours_and_nothing_else(lab, aws):
    uc_aws(lab, "apply", *APPLY_FLAGS, "-y")
    theirs = "shop.example-RebalanceRecommendation"
    aws.api("events", "put_rule", Name=theirs, EventPattern='{"source": ["theirs"]}')
    hook = {"LifecycleTransition": "autoscaling:EC2_INSTANCE_TERMINATING", "HeartbeatTimeout": 60}
    aws.api("autoscaling", "put_lifecycle_hook", **GROUP, **hook, LifecycleHookName="backup")

    assert changes(lab, "destroy", *NAME, "-y", "--cluster-id", "0" * 32) == []
    assert len(changes(lab, "destroy", *NAME, "-y")) == 11
    assert (aws.queues(), list(aws.rules())) == ([], [theirs])
    assert [one["LifecycleHookName"] for one in aws.hooks()] == ["backup"]
    assert changes(lab, "destroy", *NAME, "-y") == []
