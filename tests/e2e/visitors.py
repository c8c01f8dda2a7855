"""Visitors that ask for URLs and names without pause, and never retry. This file is also the
program that runs them on a host of the lab.
"""

import contextlib
import http.client
import json
import socket
import ssl
import sys
import threading
import urllib.parse
from pathlib import Path

TIMEOUT = 30
PAUSE = 0.01


def page(address, url, *, kept, status=200):
    """Describes a visitor that asks the ingress at `address`, on a kept connection or new ones."""
    return {"address": address, "url": url, "kept": kept, "status": status}


def lookup(address, name):
    """Describes a visitor that asks the DNS server at `address` for a name's addresses."""
    return {"address": address, "name": name}


@contextlib.contextmanager
def visiting(lab, host, visitors):
    """Runs the visitors on the host. The block fails if one met a failure, or got no answer."""
    program = Path(__file__).read_text()
    with lab.background(host, "/usr/bin/python3", "-c", program, json.dumps(visitors)) as process:
        assert process.stdout.readline(), process.stderr.read()
        yield
        process.stdin.close()
        results = json.loads(process.stdout.readline())
    print(f"{sum(one['answered'] for one in results)} answers on {host}")
    assert [one for one in results if one["failures"] or not one["answered"]] == []


def page_asker(address, url, kept, status):
    parts = urllib.parse.urlsplit(url)
    secure = parts.scheme == "https"
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    connection = http.client.HTTPConnection(parts.netloc)

    def ask():
        if connection.sock is None:
            plain = socket.create_connection(
                (address, parts.port or (443 if secure else 80)), TIMEOUT
            )
            connection.sock = (
                tls.wrap_socket(plain, server_hostname=parts.hostname) if secure else plain
            )
        reusable = False
        try:
            connection.request("GET", f"{parts.path}?{parts.query}")
            response = connection.getresponse()
            response.read()
            reusable = kept
        finally:
            if not reusable:
                connection.close()
        assert response.status == status, response.status

    return ask


def name_asker(address, name):
    labels = b"".join(bytes([len(label)]) + label.encode() for label in name.split("."))
    query = bytes.fromhex("123401000001000000000000") + labels + bytes.fromhex("0000010001")

    def ask():
        with socket.socket(type=socket.SOCK_DGRAM) as channel:
            channel.settimeout(TIMEOUT)
            channel.connect((address, 53))
            channel.send(query)
            reply = channel.recv(4096)
        assert int.from_bytes(reply[6:8], "big") > 0, "no address"

    return ask


def visit(visitor, result, stopping):
    ask = (page_asker if "url" in visitor else name_asker)(**visitor)
    while not stopping.wait(PAUSE) and len(result["failures"]) < 10:
        try:
            ask()
            result["answered"] += 1
        except (AssertionError, OSError, http.client.HTTPException) as error:
            result["failures"].append(repr(error))


def main(visitors):
    stopping = threading.Event()
    results = [{**visitor, "answered": 0, "failures": []} for visitor in visitors]
    threads = [
        threading.Thread(target=visit, args=(visitor, result, stopping))
        for visitor, result in zip(visitors, results, strict=True)
    ]
    for thread in threads:
        thread.start()
    print("started", flush=True)
    sys.stdin.read()
    stopping.set()
    for thread in threads:
        thread.join()
    print(json.dumps(results))


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
