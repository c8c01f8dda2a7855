"""Runs on a machine, and prints what is really there, without asking uc."""

import json
import re
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
from http.client import HTTPConnection
from pathlib import Path


def docker(path):
    connection = HTTPConnection("docker")
    connection.sock = socket.socket(socket.AF_UNIX)
    connection.sock.connect("/var/run/docker.sock")
    connection.request("GET", path)
    return json.load(connection.getresponse())


def output(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def container(summary):
    found = docker(f"/containers/{summary['Id']}/json")
    config = found["Config"]
    return {
        "id": found["Id"],
        "service": config["Labels"]["uc.service"],
        "tag": config["Labels"]["uc.image"].split("@")[0].rsplit(":")[-1],
        "mark": int(dict(one.split("=", 1) for one in config["Env"])["MARK"]),
        "hostname": config["Hostname"],
        "running": found["State"]["Running"],
        "address": next(iter(found["NetworkSettings"]["Networks"].values()))["IPAddress"],
    }


def recorded_replicas():
    """Returns the replicas in the machine's database. Each of them holds an address."""
    with tempfile.TemporaryDirectory() as folder:
        for file in Path("/var/lib/uc").glob("machine.db*"):
            shutil.copy(file, folder)
        rows = sqlite3.connect(f"{folder}/machine.db").execute("SELECT key FROM entries")
        keys = [key.decode() for (key,) in rows]
    return sorted(key.removeprefix("replicas/") for key in keys if key.startswith("replicas/"))


def forwarded_to():
    """Returns the containers' addresses that appear in the rules for published ports."""
    rules = output("nft", "list table ip uc-routes")
    found = set(re.findall(r"\b10\.\d+\.\d+\.\d+\b", rules))
    return sorted(one for one in found if not one.endswith((".0", ".1")))


def crashes():
    """Returns the log's reports of crashes, except SIGKILL, which the campaign itself sends."""
    log = "".join(file.read_text(errors="replace") for file in Path("/var/log/uc").glob("ucd.log*"))
    return re.findall(r".*(?:broken invariant|ucd exited|ucd was ended by signal (?!9\b)).*", log)


def main(name):
    (link,) = json.loads(output("ip", "-j", "-4", "address", "show", "uc-bridge"))
    server = "@" + link["addr_info"][0]["local"]
    listed = docker("/containers/json?all=1")
    seen = {
        "containers": [container(one) for one in listed if "/uc-anchor-" not in one["Names"][0]],
        "recorded": recorded_replicas(),
        "bridge_ports": len(list(Path("/sys/class/net/uc-bridge/brif").iterdir())),
        "answers": sorted(output("dig", "+short", "+time=1", server, name).split()),
        "forwarded": forwarded_to(),
        "crashes": crashes(),
        "volumes": [one["Name"] for one in docker("/volumes")["Volumes"] or []],
    }
    print(json.dumps(seen))


if __name__ == "__main__":
    main(sys.argv[1])
