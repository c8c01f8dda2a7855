"""From a Compose file to digest-pinned containers on three machines."""

import re

import pytest
from cluster import (
    await_ready,
    containers,
    deploy,
    in_replica,
    publish,
    remove_services,
    replicas,
    web,
    write,
)
from lab import ROOT, UC_LAB, slow, wait_until
from load import http_load

CLASSIC = {"DOCKER_BUILDKIT": "0"}


@pytest.fixture(autouse=True)
def empty_cluster(lab):
    yield
    remove_services(lab)
    wait_until(lambda: not containers(lab), "every container to be gone")


def served(lab, hostname):
    """Returns the answers of each machine's ingress to three requests."""
    return [lab.get(machine, hostname).json() for machine in lab.machines for _ in range(3)]


def versions(lab, hostname):
    return {answer["version"] for answer in served(lab, hostname)}


def starting(lab):
    return [one for one in replicas(lab, "shop") if one["state"] == "starting"]


def messages(plan, level):
    return "\n".join(one["message"] for one in plan["notices"] if one["level"] == level)


def test_three_replicas_run_one_digest_and_answer_everywhere_under_both_hostnames(lab):
    digest = publish(lab, "echo:v1", "first:1")
    plan = deploy(lab, "shop", web=web("${REGISTRY}/first:1", ports=["example.org:8080/http"]))
    assert plan["outcome"]["result"] == "committed"

    running = replicas(lab, "shop")
    assert [one["machine"] for one in running] == ["m1", "m2", "m3"]
    assert {(one["service"], one["image"], one["revision"], one["state"]) for one in running} == {
        ("web", f"{lab.image('first:1')}@{digest}", 1, "running")
    }
    real = containers(lab)
    assert set(real) == {one["container_id"] for one in running}
    for machine, image_id, *_ in real.values():
        known = lab.docker(machine, "inspect", "--format", "{{.RepoDigests}}", image_id)
        assert f"{lab.image('first')}@{digest}" in known

    for hostname in ("example.org", "web.lab.test"):
        for machine in lab.machines:
            answered = {lab.get(machine, hostname).json()["machine"] for _ in range(6)}
            assert answered == {one["machine_id"] for one in running}
    assert lab.get("m1", "nobody.lab.test").status == 404


def test_of_two_images_under_one_tag_every_replica_runs_the_newer(lab):
    tag = lab.image("split:1")
    newer = publish(lab, "echo:v2", "split:1")
    lab.docker("m2", "pull", tag)
    publish(lab, "echo:v1", "split:1")
    lab.docker("m1", "pull", tag)
    older_id = lab.docker("m1", "inspect", "--format", "{{.Id}}", tag)

    plan = deploy(lab, "shop", web=web(tag))
    assert {one["image"] for one in replicas(lab, "shop")} == {f"{tag}@{newer}"}
    assert versions(lab, "web.lab.test") == {"v2"}
    assert re.search("different images.*m2", messages(plan, "warning") + messages(plan, "note"))
    assert lab.docker("m1", "inspect", "--format", "{{.Id}}", tag) == older_id


@pytest.mark.parametrize("how", ["policy", slow("flag")])
def test_a_moved_tag_changes_nothing_until_it_is_pulled(lab, how):
    image = lab.image(f"moving:{how}")
    publish(lab, "echo:v1", f"moving:{how}")
    deploy(lab, "shop", web=web(image))
    before = containers(lab)
    moved = publish(lab, "echo:v2", f"moving:{how}")

    assert deploy(lab, "shop", web=web(image))["outcome"]["result"] == "unchanged"
    assert containers(lab) == before

    with http_load(lab, "web.lab.test", lab.machines) as load:
        if how == "policy":
            deploy(lab, "shop", web=web(image, pull_policy="always"))
        else:
            deploy(lab, "shop", "--pull", web=web(image))
    assert (load.failures, set(load.versions)) == ([], {"v1", "v2"})
    assert {one["image"] for one in replicas(lab, "shop")} == {f"{image}@{moved}"}
    assert versions(lab, "web.lab.test") == {"v2"}
    assert containers(lab).keys().isdisjoint(before)


@pytest.mark.parametrize("policy", ["missing", "never"])
def test_an_image_on_m2_alone_is_copied_over_the_mesh(lab, policy):
    # With containerd's store a copy has another id, so images are compared by their content.
    def content(machine, image):
        return lab.docker(machine, "inspect", "--format", "{{.Created}} {{.RootFS.Layers}}", image)

    def running():
        return sorted((one[0], content(*one[:2]), one[2]) for one in containers(lab).values())

    image = lab.image(f"homemade:{policy}")
    recipe = f'FROM {lab.image("echo:v2")}\nRUN ["/bin/sh", "-c", "echo {policy} >/made"]\n'
    lab.docker("m2", "build", "-q", "-t", image, "-", input=recipe, env=CLASSIC)
    image_id = lab.docker("m2", "inspect", "--format", "{{.Id}}", image)

    folder = write(lab, "shop", web=web(image, pull_policy=policy))
    assert lab.uc("deploy", "-y", cwd=folder).stderr.count("copied from m") == 2
    assert {one["image"] for one in replicas(lab, "shop")} == {f"{image}@{image_id}"}
    assert running() == [(machine, content("m2", image), "true") for machine in lab.machines]
    assert lab.uc_json("deploy", "-y", cwd=folder)["steps"] == []

    lab.docker("m2", "build", "-q", "-t", image, "-", input=recipe + "ENV AGAIN=1\n", env=CLASSIC)
    assert content("m2", image) != content("m2", image_id)
    assert lab.uc_json("deploy", "-y", cwd=folder)["steps"] == []
    lab.uc("deploy", "-y", "--pull", cwd=folder)
    assert running() == [(machine, content("m2", image), "true") for machine in lab.machines]


def test_a_replica_gets_its_image_from_a_peer_when_the_registry_is_gone(lab):
    publish(lab, "echo:v1", "orphan:1")
    deploy(lab, "shop", web=web("${REGISTRY}/orphan:1", replicas=1))
    lab.control("registry", "stop")
    try:
        deploy(lab, "shop", web=web("${REGISTRY}/orphan:1", replicas=3))
    finally:
        lab.control("registry", "start")
    assert [one["state"] for one in replicas(lab, "shop")] == ["running"] * 3
    assert len({one[1] for one in containers(lab).values()}) == 1


def test_with_one_machine_dead_resolving_warns_and_the_deploy_succeeds(lab):
    lab.control("kill", "m3")
    try:
        plan = deploy(lab, "shop", web=web())
        assert "could not look for images on m3" in messages(plan, "warning")
        assert {one["machine"] for one in replicas(lab, "shop")} == {"m1", "m2"}
        assert lab.get("m2", "web.lab.test").status == 200
    finally:
        lab.control("start", "m3")
        await_ready(lab)
    wait_until(lambda: lab.get("m3", "web.lab.test").status == 200, "m3 to route")


def test_a_second_identical_deploy_touches_no_container(lab):
    services = {"web": web(environment={"A": "1", "B": "2"}), "api": web(replicas=2)}
    first = deploy(lab, "shop", **services)
    before = containers(lab)
    # A deploy that has nothing to do needs no -y.
    second = lab.uc_json("deploy", cwd=write(lab, "shop", **services))
    assert (second["steps"], second["revision"]) == ([], first["revision"])
    assert len(before) == 5
    assert containers(lab) == before


BAD_PROJECTS = {
    "reference": ("image: Shop/WEB:1", r"compose.yaml:3:\d+.*Shop/WEB:1"),
    "port": ("image: nginx\n    x-ports: [99999/http]", r"compose.yaml:4:\d+.*99999"),
    "yaml": ("image: [unclosed", r"compose.yaml:\d+:\d+"),
    "key": ("image: ${REGISTRY}/echo:v1\n    cap_ad: [NET_ADMIN]", r"compose.yaml:4:\d+.*cap_ad"),
    "image": ("image: ${REGISTRY}/absent:1", r"absent:1.*m1, m2, m3: .*unknown"),
    "digest": ("image: ${REGISTRY}/echo@sha256:" + "0" * 64, r"could not get .*echo@sha256:0000"),
    "never": ("image: absent:1\n    pull_policy: never", r"absent:1"),
    "machine": ("image: ${REGISTRY}/echo:v1\n    x-machines: m9", r'no machine "m9"'),
    "hostname": (
        "image: ${REGISTRY}/echo:v1\n    x-ports: [taken.example.org:8080/http]",
        r"taken.example.org is held by the service web.shop",
    ),
}


def test_bad_input_gives_one_clear_error_and_changes_nothing(lab):
    deploy(lab, "shop", web=web(replicas=1, ports=["taken.example.org:8080/http"]))
    before = (containers(lab), lab.uc_json("ls"))
    attempts = {
        name: (lab.project(name, f"services:\n  app:\n    {body}\n"), ["-y"], error)
        for name, (body, error) in BAD_PROJECTS.items()
    }
    good = write(lab, "good", app=web())
    attempts["no terminal"] = (good, [], "-y")
    attempts["no socket"] = (good, ["-y", "--connect", "unix:///run/none.sock"], "none.sock")
    attempts["no daemon"] = (good, ["-y", "--connect", "root@198.18.0.99"], "198.18.0.99")
    for name, (folder, flags, error) in attempts.items():
        result = lab.uc("deploy", *flags, cwd=folder, check=False)
        assert (name, result.returncode, result.stderr.count("Error:")) == (name, 1, 1)
        assert re.search(error, result.stderr), name
    assert lab.uc_json("deploy", "--dry-run", cwd=good)["steps"]
    assert lab.uc("deploy", "--no-such-flag", check=False).returncode == 2
    assert (containers(lab), lab.uc_json("ls")) == before


@pytest.mark.slow
def test_a_deploy_during_a_rollout_waits_for_it_and_then_plans(lab):
    deploy(lab, "shop", web=web())
    # The first deploy's new replicas are not ready until the test creates /go.
    held = web("${REGISTRY}/echo:v2") | {"healthcheck": {"test": ["CMD", "test", "-e", "/go"]}}
    first = write(lab, "first", web=held)
    second = write(lab, "second", web=web())
    command = ("uc", "deploy", "-y", "--project-name", "shop")
    with lab.background("client", *command, cwd=first) as forward:
        assert any("starting" in line for line in forward.stderr)
        with lab.background("client", *command, cwd=second) as back:
            assert any("Waiting" in line for line in back.stderr)
            wait_until(lambda: len(starting(lab)) == 3, "three new replicas")
            for one in starting(lab):
                wait_until(lambda one=one: in_replica(lab, one, "touch", "/go"), "its container")
            assert (forward.wait(60), back.wait(60)) == (0, 0)
    assert versions(lab, "web.lab.test") == {"v1"}


def test_scaling_and_new_hostnames_keep_the_containers_that_are_there(lab):
    deploy(lab, "shop", web=web(replicas=2))
    two = containers(lab)
    deploy(lab, "shop", web=web(replicas=5, ports=["new.example.org:8080/http"]))
    five = containers(lab)
    assert two.items() <= five.items()
    assert sorted(one[0] for one in five.values()) == ["m1", "m1", "m2", "m2", "m3"]
    assert (
        len({answer["replica"] for _ in range(2) for answer in served(lab, "new.example.org")}) == 5
    )

    deploy(lab, "shop", web=web(replicas=0))
    assert containers(lab) == {}
    assert lab.get("m1", "web.lab.test").status == 503
    assert lab.get("m1", "new.example.org").status == 404


def test_global_mode_x_machines_and_host_ports(lab):
    agent = web(ports=["9090:8080@host"]) | {"deploy": {"mode": "global"}}
    services = {"agent": agent, "api": web(replicas=3, x_machines=["m2", "m3"])}
    deploy(lab, "shop", **services)
    placed = [(one["service"], one["machine"]) for one in replicas(lab, "shop")]
    assert sorted(machine for name, machine in placed if name == "agent") == lab.machines
    assert {machine for name, machine in placed if name == "api"} == {"m2", "m3"}

    plan = deploy(lab, "shop", **services | {"agent": agent | {"image": "${REGISTRY}/echo:v2"}})
    assert "host port" in messages(plan, "warning")
    assert [lab.get(one, port=9090).json()["version"] for one in lab.machines] == ["v2"] * 3


def test_settings_reach_the_container_and_values_stay_out_of_plans_logs_and_the_store(lab):
    folder = lab.project(
        "shop",
        """
        services:
          web:
            image: ${REGISTRY}/echo:${TAG}
            command: sh -c 'echo started >/tmp/mark; exec echo-server'
            environment:
              PASSWORD: ${PASSWORD}
            healthcheck: {test: echo-server --check}
        """,
        {".env": "TAG=v2\nPASSWORD='hunter2 $x \"é'\n"},
    )
    lab.uc("deploy", "-y", cwd=folder, env={"PASSWORD": "hunter2 old"})
    shown = lab.uc("deploy", "-y", cwd=folder)
    assert "environment.PASSWORD" in shown.stdout
    (replica,) = replicas(lab, "shop")
    seen = in_replica(lab, replica, "sh", "-c", 'cat /tmp/mark; echo "$PASSWORD $UC_MACHINE_ID"')
    assert seen.stdout == f'started\nhunter2 $x "é {replica["machine_id"]}\n'

    assert "hunter2" not in shown.stdout + shown.stderr
    for machine in lab.machines:
        search = lab.run(
            machine, "grep", "-rl", "hunter2", "/var/lib/uc", "/var/log/uc", check=False
        )
        assert (search.returncode, search.stdout) == (1, "")


def test_run_names_a_service_and_rm_removes_it(lab):
    lab.uc("run", "-y", "-p", "8080/http", lab.image("echo:v1"))
    (service,) = lab.uc_json("ls")
    assert re.fullmatch("echo-[a-z0-9]{4}", service["service"])
    assert lab.get("m3", f"{service['service']}.lab.test").status == 200
    again = lab.uc("run", "-y", "-n", service["service"], lab.image("echo:v1"), check=False)
    assert (again.returncode, "already" in again.stderr) == (1, True)

    lab.uc("rm", "-y", service["service"])
    assert (lab.uc_json("ls"), lab.uc_json("ps"), containers(lab)) == ([], [], {})
    assert lab.get("m3", f"{service['service']}.lab.test").status == 404


def test_a_taken_hostname_gets_the_project_as_suffix_and_keeps_it(lab):
    deploy(lab, "shop", web=web(replicas=1))
    blog = {"web": web("${REGISTRY}/echo:v2", replicas=1)}
    deploy(lab, "blog", **blog)
    assert (versions(lab, "web.lab.test"), versions(lab, "web-blog.lab.test")) == ({"v1"}, {"v2"})
    lab.uc("rm", "-y", "web.shop")
    assert deploy(lab, "blog", **blog)["steps"] == []


def test_a_container_that_dies_or_is_removed_comes_back(lab):
    deploy(lab, "shop", web=web(replicas=2))
    killed, removed = replicas(lab, "shop")
    lab.docker(killed["machine"], "kill", killed["name"])
    lab.docker(removed["machine"], "rm", "-f", removed["name"])

    def back():
        first, second = replicas(lab, "shop")
        assert (first["state"], first["restarts"]) == ("running", 1)
        return second["state"] == "running" and second["container_id"] != removed["container_id"]

    wait_until(back, "both replicas")


def test_the_sdk_example_deploys_the_example_project(lab):
    lab.run("client", UC_LAB.with_name("uc-sdk-example"), "compose.yaml", cwd=ROOT / "examples")
    assert versions(lab, "hello.example.com") == {"v1"}
    assert [one["state"] for one in replicas(lab, "demo")] == ["running"] * 3
