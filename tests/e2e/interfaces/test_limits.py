"""Past a limit, uc refuses at once and says why, using little memory and little time."""

import json

import pytest
from cluster import deploy, remove_services, web, write
from conda import grpcurl
from lab import Lab, wait_until

# Runs uc with limited memory and CPU time. The limit on address space counts each thread's stack
# and arena, used or not.
CAPPED = ("env", "MALLOC_ARENA_MAX=1", "prlimit", f"--as={1 << 30}", "--cpu=30", "uc")
PINNED = "app@sha256:" + "0" * 64
# This script opens connections until one is reset, prints how many were answered, and holds them.
HOLDER = """
import http.client, sys
held = []
try:
    while len(held) < 600:
        connection = http.client.HTTPConnection("127.0.0.1", 9000)
        connection.request("GET", "/")
        connection.getresponse().read()
        held.append(connection)
except ConnectionError:
    pass
print(len(held), flush=True)
sys.stdin.read()
"""


@pytest.fixture(scope="module")
def lab():
    with Lab.started("--machines", "1") as started:
        yield started


def service(**settings):
    return json.dumps({"services": {"app": {"image": PINNED, **settings}}})


def services(count, **settings):
    many = {f"s{number}": {"image": PINNED, **settings} for number in range(count)}
    return json.dumps({"services": many})


def doubling_aliases():
    levels = "".join(f"x-{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
    return f"x-0: &a0 [text]\n{levels}services: {{app: {{image: app, command: *a40}}}}", {}


def doubling_variables():
    lines = "".join(f"V{n + 1}=${{V{n}}}${{V{n}}}\n" for n in range(40))
    return service(), {".env": f"V0=text\n{lines}"}


def shared_variables():
    lines = "".join(f"V{n}={'a' * 100_000}\n" for n in range(40))
    return services(500, env_file="all.env"), {"all.env": lines}


def included(graph):
    files = {
        f"{name}.yaml": json.dumps({"include": [f"{one}.yaml" for one in more], "services": {}})
        for name, more in graph.items()
    }
    return files.pop("0.yaml"), files


def extended(depth):
    chain = {f"s{n}": {"extends": f"s{n + 1}"} for n in range(depth)}
    return json.dumps({"services": chain | {f"s{depth}": {"image": PINNED}}}), {}


def with_secret(size):
    project = json.loads(service(secrets=["key"])) | {"secrets": {"key": {"file": "key"}}}
    return json.dumps(project), {"key": "k" * size}


PAST = {
    "file": (lambda: (service() + "\n#" + " " * (4 << 20), {}), f"{4 << 20} bytes"),
    "endless file": (lambda: (service(env_file="/dev/zero"), {}), f"{4 << 20} bytes"),
    "depth": (lambda: ("x-deep: " + "[" * 1_000_000, {}), "64 levels"),
    "aliases": (doubling_aliases, "64 MiB"),
    "nested variables": (lambda: (service(user="${A:-" * 50_000 + "}" * 50_000), {}), "32"),
    "growing variables": (doubling_variables, "16 MiB"),
    "shared variables": (shared_variables, "128 MiB"),
    "extends": (lambda: extended(2000), "32"),
    "include depth": (lambda: included({n: [n + 1] for n in range(40)} | {40: []}), "32"),
    "includes": (lambda: included({n: [] for n in range(600)} | {0: range(1, 600)}), "500"),
    "services": (lambda: (services(501), {}), "500"),
    "replicas": (lambda: (service(deploy={"replicas": 2_000_000_000}), {}), "1000"),
    "ports": (lambda: (service(ports=["1-65535:1-65535"]), {}), "1000"),
    "secret": (lambda: with_secret((1 << 20) + 1), f"{1 << 20} bytes"),
    "deploy": (lambda: (services(32, environment={"A": "a" * (100 << 10)}), {}), "3 MiB"),
}


@pytest.mark.parametrize("name", PAST)
def test_past_a_limit_the_refusal_names_it(lab, name):
    make, limit = PAST[name]
    folder = lab.project(name.replace(" ", "-"), *make())
    result = lab.run("m1", *CAPPED, "deploy", "-y", cwd=folder, check=False)
    assert (result.returncode, result.stderr.count("Error:")) == (1, 1), result.stderr[:2000]
    assert limit in result.stderr.replace(",", "")
    assert len(result.stderr) < 50_000
    assert lab.uc_json("rollout", "ls") == []


def test_an_endless_secret_is_refused(lab):
    result = lab.run("m1", *CAPPED, "secret", "set", "key", "-f", "/dev/zero", check=False)
    assert (result.returncode, lab.uc_json("secret", "ls")) == (1, [])
    assert f"{500 << 10} bytes" in result.stderr


def test_a_message_over_the_limit_is_refused_and_the_daemon_goes_on(lab):
    check = "grpc.health.v1.Health/Check"
    result = grpcurl(lab, check, data=json.dumps({"service": "a" * (64 << 20)}), check=False)
    assert "ResourceExhausted" in result.stderr and str(64 << 20) in result.stderr
    assert "SERVING" in grpcurl(lab, check).stdout


def test_at_the_limit_of_streams_one_more_is_refused_and_deploys_go_on(lab):
    deploy(lab, "held", web=web(replicas=1, ports=[]))
    with lab.background("m1", "uc", "proxy", "web", "9000:8080") as proxy:
        assert "127.0.0.1:9000" in proxy.stdout.readline()
        with lab.background("m1", "/usr/bin/python3", "-c", HOLDER) as holder:
            assert holder.stdout.readline() == "512\n"
            assert "Connections go to web/1" in proxy.stderr.readline()
            assert "512 streams" in proxy.stderr.readline()
            refused = lab.run("m1", *CAPPED, "exec", "web", "true", check=False)
            assert refused.returncode != 0 and "512 streams" in refused.stderr
            deploy(lab, "other", other=web(replicas=1, ports=[]))
        wait_until(lambda: lab.uc("exec", "web", "true"), "the streams to end")
    remove_services(lab)


def test_a_project_that_needs_many_transactions_is_seen_whole_or_not_at_all(lab):
    def arguments(mark):
        one = {"image": PINNED, "environment": {"A": mark * 5000}, "deploy": {"replicas": 0}}
        folder = write(lab, "large", **{f"s{number}": one for number in range(500)})
        return "deploy", "-y", "-f", folder / "compose.yaml"

    def revisions():
        listed = lab.uc_json("ls")
        assert len(listed) == 500
        return {one["revision"] for one in listed}

    lab.uc(*arguments("a"))
    with lab.background("client", "sh", "-c", 'uc "$@" >/dev/null', "-", *arguments("b")) as second:
        while second.poll() is None:
            assert revisions() in ({1}, {2})
    assert (second.returncode, revisions()) == (0, {2})
