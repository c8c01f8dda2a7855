"""The calls to a machine's Docker engine that the benchmarks make."""

import http.client
import json
import re
import socket
import time
from datetime import datetime
from typing import Any
from urllib.parse import urlencode

NETWORK = "floor"
PORT = 8080


def request(method: str, path: str, body: object = None) -> bytes:
    connection = http.client.HTTPConnection("docker")
    connection.sock = socket.socket(socket.AF_UNIX)
    try:
        connection.sock.connect("/var/run/docker.sock")
        text = None if body is None else json.dumps(body)
        connection.request(method, path, text, {"Content-Type": "application/json"})
        response = connection.getresponse()
        answer = response.read()
    finally:
        connection.close()
    if response.status >= 400:
        raise RuntimeError(f"{method} {path}: {response.status} {answer!r}")
    return answer


def get(path: str) -> Any:
    return json.loads(request("GET", path))


def launch(name: str, image: str, address: str) -> None:
    """Makes and starts a container, and returns when its port accepts a connection."""
    endpoint = {"IPAMConfig": {"IPv4Address": address}}
    config = {
        "Image": image,
        "HostConfig": {"NetworkMode": NETWORK},
        "NetworkingConfig": {"EndpointsConfig": {NETWORK: endpoint}},
    }
    request("POST", f"/containers/create?name={name}", config)
    request("POST", f"/containers/{name}/start")
    deadline = time.monotonic() + 60
    while True:
        try:
            return socket.create_connection((address, PORT), timeout=1).close()
        except OSError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.005)


def stop(name: str) -> None:
    request("POST", f"/containers/{name}/stop")


def remove(name: str) -> None:
    request("DELETE", f"/containers/{name}?force=1")


def listening_times(since: float) -> list[float]:
    """Returns the times after `since` at which running echo servers logged that they listen."""
    times = []
    for container in get("/containers/json"):
        if container["Created"] < since - 1:
            continue
        log = request("GET", f"/containers/{container['Id']}/logs?stdout=1&timestamps=1")
        if line := re.search(rb"(\d{4}-\S{21})\d*Z echo-server \S+ listens", log):
            times.append(datetime.fromisoformat(line[1].decode() + "+00:00").timestamp())
    return [moment for moment in times if moment >= since]


def failure_times(since: float) -> list[float]:
    """Returns the times after `since` at which containers exited with code 1."""
    window = {"since": since, "until": time.time(), "filters": '{"event": ["die"]}'}
    events = map(json.loads, request("GET", "/events?" + urlencode(window)).splitlines())
    return [
        one["timeNano"] / 1e9 for one in events if one["Actor"]["Attributes"]["exitCode"] == "1"
    ]
