"""HTTP load through the lab's ingresses, from a client that never retries.

Imported, it gives `http_load`. Run as a program, on the lab's `client`, it is the load itself.
"""

import contextlib
import http.client
import json
import sys
import threading
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

# It stops by itself, whatever becomes of the test.
MAX_SECONDS = 300
PAUSE = 0.01


@dataclass
class Result:
    sent: int = 0
    failures: list = field(default_factory=list)
    versions: dict = field(default_factory=dict)


@contextlib.contextmanager
def http_load(lab, hostname, machines):
    """Sends GETs and POSTs, on kept and on new connections, through each of `machines` for as long
    as the block runs. The Result is filled in afterwards."""
    result = Result()
    addresses = [lab.addresses[machine] for machine in machines]
    program = Path(__file__).read_text()
    with lab.background("client", "/usr/bin/python3", "-c", program, hostname, *addresses) as load:
        assert load.stdout.readline() == "running\n", load.stderr.read()
        yield result
        out, err = load.communicate("", timeout=60)
        assert load.returncode == 0, err
        vars(result).update(json.loads(out))


def send(hostname, address, keep_alive, stop, outcomes):
    connection = http.client.HTTPConnection(address, timeout=25)
    deadline = time.monotonic() + MAX_SECONDS
    while time.monotonic() < deadline and not stop.wait(PAUSE):
        method, body = ("POST", b"x" * 100) if len(outcomes) % 2 else ("GET", None)
        try:
            connection.request(method, "/", body, {"Host": hostname})
            response = connection.getresponse()
            text = response.read()
            if response.status != 200:
                raise http.client.HTTPException(f"status {response.status}")
            outcomes.append((json.loads(text)["version"], None))
        except (OSError, http.client.HTTPException) as error:
            outcomes.append((None, f"{time.strftime('%T')} {method} via {address}: {error!r}"))
            connection.close()
        if not keep_alive:
            connection.close()


def main(hostname, *addresses):
    stop = threading.Event()
    senders = [(address, keep, []) for address in addresses for keep in (True, False)]
    threads = [
        threading.Thread(target=send, args=(hostname, address, keep, stop, outcomes))
        for address, keep, outcomes in senders
    ]
    for thread in threads:
        thread.start()
    print("running", flush=True)
    sys.stdin.read()
    stop.set()
    for thread in threads:
        thread.join()
    outcomes = [outcome for _, _, some in senders for outcome in some]
    failures = [failure for _, failure in outcomes if failure]
    versions = Counter(version for version, _ in outcomes if version)
    json.dump({"sent": len(outcomes), "failures": failures, "versions": versions}, sys.stdout)


if __name__ == "__main__":
    main(*sys.argv[1:])
