"""status, top, metrics and pruning, on two machines with small disks."""

import functools
import json

import conda
import pytest
from campaign.faults import full_disk
from cluster import deploy, in_replica, replicas, web
from lab import Lab, wait_until
from prometheus_client.parser import text_string_to_metric_families
from terminal import in_terminal

MESH = {"m1": "10.210.0.1", "m2": "10.210.1.1"}
CURL = ("curl", "--silent", "--fail", "--noproxy", "*", "--max-time", "20")


@pytest.fixture(scope="module")
def lab():
    with Lab.started("--machines", "2", "--disk-size", "600M") as started:
        started.uc("cluster", "set", "--keep-revisions", "1")
        busy = {"x_machines": ["m2"], "ports": (), "replicas": 1, "mem_limit": "64m"}
        deploy(started, "shop", web=web(replicas=2, ports=("8080/https",)), busy=web(**busy))
        yield started


def status(lab, **options):
    result = lab.uc("status", "-o", "json", check=False, **options)
    found = json.loads(result.stdout)
    assert result.returncode == (0 if found["ok"] else 9)
    return found


def problems(lab, **options):
    return {(one["kind"], one["subject"]) for one in status(lab, **options)["problems"]}


def metrics(text):
    return {
        (sample.name, *(sample.labels[key] for key in sorted(sample.labels))): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }


def scrape(lab, machine):
    return metrics(lab.run("m1", *CURL, f"http://{MESH[machine]}:7752/metrics").stdout)


def build(lab, tag):
    """Builds an image with a layer of its own on the client, and returns its name."""
    recipe = f"FROM {lab.image('echo:v1')}\nCOPY version /etc/echo-version\n"
    folder = lab.project("source", "", {"Dockerfile": recipe, "version": tag})
    lab.docker("client", "build", "-q", "-t", f"app:{tag}", ".", cwd=folder)
    return f"app:{tag}"


def release(lab, image):
    deploy(lab, "tool", app=web(image, replicas=1, ports=(), x_machines=["m1"]))


def tags(lab):
    return set(lab.docker("m1", "images", "--format", "{{.Tag}}", "app").split())


def test_a_healthy_cluster_shows_in_status_and_in_private_metrics(lab):
    found = status(lab)
    assert (found["problems"], found["quorum"]) == ([], True)
    assert [one["hostname"] for one in found["certificates"]] == ["web.lab.test"]
    assert all(0 < one["disks"][0]["free_bytes"] < 600 << 20 for one in found["machines"])

    # Scrape from a container, as a Prometheus in the cluster would.
    (busy,) = (one for one in replicas(lab, "shop") if one["service"] == "busy")
    get = ("wget", "-qO-")
    targets = json.loads(in_replica(lab, busy, *get, f"http://{MESH['m2']}:7752/targets").stdout)
    assert [one["labels"]["instance"] for one in targets] == ["m1", "m2"]
    seen = metrics(in_replica(lab, busy, *get, f"http://{targets[0]['targets'][0]}/metrics").stdout)
    assert (seen["uc_machines", "up"], seen["uc_quorum",]) == (2, 1)
    for name in ("uc_service_replicas_wanted", "uc_service_replicas_ready"):
        assert seen[name, "shop", "web"] == 2
    assert seen["uc_certificate_expiry_timestamp_seconds", "web.lab.test"] > 1.7e9
    assert seen["process_resident_memory_bytes",] > 1e6
    wait_until(lambda: scrape(lab, "m2")["uc_rollouts_total", "committed"] == 1, "the count")

    # The metrics cannot be reached from outside, even by a neighbour who routes the mesh's
    # addresses to the machine.
    lab.run("client", "ip", "route", "add", MESH["m1"], "via", lab.addresses["m1"])
    for address in (lab.addresses["m1"], MESH["m1"]):
        refused = lab.run("client", *CURL, f"http://{address}:7752/metrics", check=False)
        assert refused.returncode == 7


def test_grpcurl_works_on_the_socket(lab):
    grpcurl = functools.partial(conda.grpcurl, lab)
    services = grpcurl("list").stdout.split()
    assert {"uc.v1.Cluster", "uc.v1.Monitoring", "grpc.health.v1.Health"} <= set(services)
    described = grpcurl("describe").stdout
    assert all(f"{one} is a service" in described for one in services)
    assert len(json.loads(grpcurl("uc.v1.Cluster/ListMachines").stdout)["machines"]) == 2
    check = "grpc.health.v1.Health/Check"
    for data in ("{}", '{"service": "uc.v1.Cluster"}'):
        assert json.loads(grpcurl(check, data=data).stdout) == {"status": "SERVING"}
    assert "NotFound" in grpcurl(check, data='{"service": "other"}', check=False).stderr


def test_top_finds_the_busy_service(lab):
    (busy,) = (one for one in replicas(lab, "shop") if one["service"] == "busy")
    spin = "x=$(head -c 8000000 /dev/zero | tr '\\0' x); until [ -e /enough ]; do :; done"
    lab.docker("m2", "exec", "-d", busy["name"], "sh", "-c", spin)

    def measured():
        usage = lab.uc_json("top")
        services = {one["service"]: one for one in usage["services"]}
        assert services["busy"]["cpu_percent"] > services["web"]["cpu_percent"] + 1
        assert 8e6 < services["busy"]["memory_bytes"] < services["busy"]["memory_limit_bytes"]
        return usage

    usage = wait_until(measured, "the load to show")
    in_replica(lab, busy, "touch", "/enough")
    assert [(one["machine"], one["cpus"] > 0) for one in usage["machines"]] == [
        ("m1", True),
        ("m2", True),
    ]
    assert sum(one["replicas"] for one in usage["machines"]) == 3
    with in_terminal(lab, "uc", "top", "--interval", "200ms", cwd=lab.folder) as terminal:
        terminal.expect("busy")
        terminal.press("C-c")
        assert terminal.expect("exit 0").count("SERVICE") == 1


def test_requests_show_in_the_metrics_and_in_top(lab):
    def answered():
        return scrape(lab, "m2")["uc_ingress_requests_total", "2xx", "shop", "web"]

    before = answered()
    visit = (*CURL, "--insecure", "--resolve", f"web.lab.test:443:{lab.addresses['m2']}")
    lab.run("client", *visit, "https://web.lab.test/[1-5]")
    wait_until(lambda: answered() == before + 5, "the count")

    def measured():
        traffic = {one["service"]: one["traffic"] for one in lab.uc_json("top")["services"]}
        assert traffic["web"]["requests_per_second"] > 0
        assert traffic["web"]["latency_ms"] > 10
        return traffic

    with lab.background("client", *visit, "https://web.lab.test/slow?ms=100&n=[1-600]"):
        traffic = wait_until(measured, "the requests to show")
    assert (traffic["web"]["error_percent"], traffic["busy"]) == (0, None)


def test_images_of_dropped_revisions_go_and_a_full_disk_can_be_pruned(lab):
    for tag in ("one", "two", "waiting"):
        lab.uc("image", "push", "-m", "m1", build(lab, tag))
    lab.docker("m1", "pull", "-q", lab.image("echo:v2"))
    for image in (lab.image("echo:v2"), "app:one", "app:two"):
        release(lab, image)
    wait_until(lambda: tags(lab) == {"two", "waiting"}, "the first build to go")
    theirs = ("image", "inspect", "--format", "{{len .RepoTags}}", lab.image("echo:v2"))
    wait_until(lambda: lab.docker("m1", *theirs) == "1", "uc's tag to leave the user's image")

    lab.uc("cluster", "set", "--auto-prune", "off")
    lab.uc("rm", "-y", "app")
    wait_until(lambda: lab.uc_json("prune", "--dry-run")["images"], "its container to go")
    lab.docker("m1", "volume", "create", "unused")
    # m1 is the only voter, so the full disk may well stop its etcd.
    with full_disk(lab, "m1"):
        assert ("disk_full", "m1") in problems(lab)
        (planned,) = lab.uc_json("prune", "--dry-run")["images"]
        assert (planned["machine"], planned["name"]) == ("m1", "app:two")
        assert tags(lab) == {"two", "waiting"}
        (done,) = lab.uc_json("prune", "-y", "-m", "m1")["images"]
        assert (done["result"], tags(lab)) == ("removed", {"waiting"})
    assert lab.docker("m1", "volume", "ls", "-q") == "unused"
    wait_until(lambda: status(lab)["ok"], "the cluster to be well again")


def test_a_machine_with_no_room_is_sent_no_image(lab):
    before = replicas(lab, "shop")
    with full_disk(lab, "m2"):
        result = lab.uc(
            "service", "update", "-y", "busy", "--image", lab.image("echo:v2"), check=False
        )
    shown = result.stdout + result.stderr
    assert result.returncode == 1
    assert "m2 has 0 B free of" in shown and "uc prune -m m2" in shown
    assert replicas(lab, "shop") == before


def test_a_full_disk_leaves_its_machine_readable_and_the_others_open_to_deploys(lab):
    with full_disk(lab, "m2"):
        assert "busy" in lab.uc("ls", on="m2").stdout
        assert "listens on port" in lab.uc("logs", "busy", on="m2").stdout
        deploy(lab, "elsewhere", app=web(replicas=1, x_machines=["m1"]))
        for machine in ("m1", "m2"):
            assert lab.get(machine, "app.lab.test").json()["version"] == "v1"
    lab.uc("rm", "-y", "app.elsewhere")
    wait_until(lambda: status(lab)["ok"], "the cluster to be well again")


def test_status_names_a_crash_loop_and_then_the_loss_of_quorum(lab):
    crash = ("--name", "flaky", "-m", "m2", lab.image("busybox"), "sh", "-c", "exit 3")
    lab.uc("run", "-y", "--skip-health", *crash)
    wait_until(lambda: problems(lab) == {("crash_loop", "flaky.default")}, "the crash loop")
    (restarts,) = (
        value
        for key, value in scrape(lab, "m2").items()
        if key[0] == "uc_replica_restarts_total" and key[-1] == "flaky"
    )
    assert restarts >= 3

    lab.control("kill", "m1")
    found = status(lab, on="m2")["problems"]
    assert [one["command"] for one in found[:2]] == ["uc cluster recover --lost m1", "uc wg show"]
