"""Text from users is never interpreted as code, and secrets stay secret."""

import json
import secrets

import pytest
from cluster import in_replica, replicas, web
from lab import Lab

# Each of TRICKS would do something in a shell, a Caddy config, an nftables script, SQL or a URL.
MARKER = "/var/tmp/ran"
TRICKS = [
    f"a'; touch {MARKER}; '",
    f'a" $(touch {MARKER}) `touch {MARKER}`',
    "a{env.HOME}{file./etc/hostname}",
    "a; flush ruleset; }",
    "a'); DROP TABLE entries; --",
    "a/../../info?all=1&b=%2f#c",
    "a\nb",
]


@pytest.fixture(scope="module")
def lab():
    with Lab.started("--machines", "2") as started:
        yield started


def escaped(text):
    return text.replace("$", "$$")


def test_values_labels_and_paths_arrive_as_they_are(lab):
    values = {f"V{number}": trick for number, trick in enumerate(TRICKS)}
    path = "/etc/" + TRICKS[0].replace("/", "_") + "?x=%2f&y#z"
    settings = {name: escaped(value) for name, value in values.items()}
    app = web(replicas=1, environment=settings, labels=settings)
    app["configs"] = [{"source": "page", "target": path}]
    project = {"services": {"app": app}, "configs": {"page": {"content": "text"}}}
    lab.uc("deploy", "-y", cwd=lab.project("text", json.dumps(project)))

    (replica,) = replicas(lab, "text")
    (config,) = (
        one["Config"]
        for one in json.loads(lab.docker(replica["machine"], "inspect", replica["name"]))
    )
    assert values.items() <= config["Labels"].items()
    assert {f"{name}={value}" for name, value in values.items()} <= set(config["Env"])
    assert in_replica(lab, replica, "cat", path).stdout == "text"
    lab.uc("cp", f"app:{path}", "copied")
    assert (lab.folder / "copied").read_text() == "text"
    assert lab.uc("exec", "-T", "app", "printf", "%s|", *TRICKS).stdout == "|".join(TRICKS) + "|"
    assert_unharmed(lab)


@pytest.mark.parametrize("trick", TRICKS)
def test_names_hostnames_and_addresses_that_are_none_are_refused(lab, trick):
    run = ("run", "-y", "--dry-run")
    image = lab.image("echo:v1")
    for arguments in (
        (*run, "-n", trick, image),
        (*run, "--project-name", trick, image),
        (*run, "-p", f"{trick}.example.org:8080/http", image),
        (*run, "-p", f"{trick}:7000:8080@host", image),
        (*run, f"{image}{trick}"),
        ("volume", "create", "-m", "m1", trick),
        ("dns", "set", "-y", f"{trick}.example.org"),
        ("machine", "rename", "m2", trick),
        ("machine", "update", "m2", "--wg-endpoint", trick),
        ("machine", "update", "m2", "--public-ip", trick),
    ):
        result = lab.uc(*arguments, check=False)
        assert result.returncode in (1, 2) and "Error:" in result.stderr, arguments
    assert lab.get("m1", trick.replace("\n", " "), path="/").status in (400, 404)
    assert_unharmed(lab)


def assert_unharmed(lab):
    for host in ("client", *lab.machines):
        lab.run(host, "test", "!", "-e", MARKER)
    lab.uc("status")


def test_a_marked_secret_shows_nowhere_but_in_its_container(lab):
    mark = secrets.token_hex(12)
    lab.uc("secret", "set", "kept", input=f"{mark}-kept")
    lab.uc("webhook", "add", "hook", "--url-file", "-", input=f"http://127.0.0.1:9/{mark}")

    def project(image):
        environment = {"PLAIN": f"{mark}-{image}", "KEPT": "secret://kept"}
        app = web(f"${{REGISTRY}}/echo:{image}", 2, environment=environment, secrets=["file"])
        sources = {"kept": {"external": True}, "file": {"file": "key"}}
        compose = json.dumps({"services": {"app": app}, "secrets": sources})
        return lab.project("marked", compose, {"key": f"{mark}-file-{image}"})

    shown = []
    # This script keeps writing every process's arguments on m1 to a file, until it reads a line.
    watch = (
        "while :; do cat /proc/[0-9]*/cmdline; sleep 0.1; done 2>/dev/null >lists & read _; kill $!"
    )
    with lab.background("m1", "sh", "-c", watch) as watcher:
        for image, code in (("v1", 0), ("v2", 0), ("broken", 3)):
            shown.append(lab.uc("deploy", "-y", cwd=project(image), check=False))
            assert shown[-1].returncode == code
        watcher.communicate("\n")
    lists = (lab.folder / "lists").read_text(errors="replace")
    assert "ucd" in lists and mark not in lists

    replica = replicas(lab, "marked")[0]
    inside = in_replica(lab, replica, "sh", "-c", "echo $PLAIN $KEPT; cat /run/secrets/file")
    assert inside.stdout.count(mark) == 3
    for command in (
        *("events", "ls", "ps --all", "inspect app.marked", "history app.marked", "status --all"),
        *(
            "diff --project-name marked 1 2",
            "rollout status marked",
            "rollback --dry-run app.marked",
        ),
        *("secret ls", "caddy config", "machine logs"),
    ):
        for form in ([], ["-o", "json"]):
            shown.append(lab.uc(*command.split(), *form, check=False))
            assert shown[-1].stdout, (command, shown[-1].stderr)
    assert [one.args for one in shown if mark in one.stdout + one.stderr] == []
    for machine in lab.machines:
        places = ("/var/lib/uc", "/var/log/uc", "/var/log/docker.log")
        search = lab.run(machine, "grep", "-rlFf-", *places, input=mark, check=False)
        assert (search.returncode, search.stdout) == (1, "")
