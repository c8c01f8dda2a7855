"""Writes what today's programs store into a new folder of tests/released.
See docs/development/testing.md.

usage: python3 -B tests/e2e/released.py FOLDER
"""

import json
import sys
from pathlib import Path

from cluster import web
from lab import Lab

# The output of each of these commands depends only on what is stored.
COMMANDS = ["ls", "history", "rollout ls", "secret ls", "webhook ls", "cluster show", "dns show"]
PACK = """
pkill -STOP -f '^[^ ]*(ucd serve|etcd )'
tar -C /var/lib/uc --sparse --exclude ballast --exclude '*.tmp' -c . | xz -9 >machine.tar.xz
"""


def answers(lab, **options):
    flags = lambda question: ["--project-name", "shop"] if question == "history" else []  # noqa: E731
    given = {one: lab.uc_json(*one.split(), *flags(one), **options) for one in COMMANDS}
    events = lab.uc("events", "-o", "json", **options).stdout.splitlines()
    return given | {"events": [json.loads(line) for line in events]}


def fill(lab):
    lab.uc("secret", "set", "kept", input="a kept secret")
    lab.uc("cluster", "set", "--keep-revisions", "7")
    lab.uc("webhook", "add", "hook", "http://127.0.0.1:9/", "--kind", "machine")
    for version in ("v1", "v2"):
        app = web(f"${{REGISTRY}}/echo:{version}", 1, secrets=["kept"], configs=["page"])
        app["environment"] = {"GREETING": f"hello from {version}"}
        project = {
            "services": {"web": app},
            "secrets": {"kept": {"external": True}},
            "configs": {"page": {"content": "a page"}},
        }
        lab.uc("deploy", "-y", cwd=lab.project("shop", json.dumps(project)))


def main(folder):
    folder.mkdir()
    with Lab.started("--machines", "1") as lab:
        fill(lab)
        given = answers(lab) | {"ctx ls": lab.uc_json("ctx", "ls")}
        (folder / "answers.json").write_text(json.dumps(given, indent=1) + "\n")
        lab.uc("cluster", "backup", "cluster.backup", cwd=folder)
        lab.shell("client", 'cp "$UC_CONFIG" config.yaml', cwd=folder)
        lab.shell("m1", PACK, cwd=folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
