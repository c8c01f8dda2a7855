"""HTTP load through the lab's ingresses, from uc-lab-load: a client that never retries."""

import contextlib
import json

from lab import UC_LAB

KINDS = {f"{method} {manner}" for method in ("GET", "POST") for manner in ("kept", "new", "slow")}


class Load:
    """The counts so far: the requests `sent`, the first thousand `failures`, the `versions` that
    answered, and how many of each kind were `answered` through each address."""

    def __init__(self, process):
        self._process = process
        self._take(process.stdout.readline())

    def refresh(self):
        print(file=self._process.stdin, flush=True)
        self._take(self._process.stdout.readline())
        return self

    def finish(self):
        self._process.stdin.close()
        self._take(self._process.stdout.readline())

    def _take(self, line):
        assert line, self._process.stderr.read()
        vars(self).update(json.loads(line))


@contextlib.contextmanager
def http_load(lab, hostname, machines, *, rate=200, websocket=""):
    """Sends `rate` requests a second through `machines` for as long as the block runs: GETs and
    POSTs, on kept and on new connections, and slow ones. With a hostname in `websocket`, it also
    holds a WebSocket through each machine, and counts its closing as a failure. The counts are
    final after the block.
    """
    addresses = [lab.addresses[machine] for machine in machines]
    program = UC_LAB.with_name("uc-lab-load")
    with lab.background("client", program, hostname, rate, websocket, *addresses) as process:
        load = Load(process)
        yield load
        load.finish()


@contextlib.contextmanager
def calls_from(lab, replica, address, *, rate=200):
    """Like `http_load`, but calls port 8080 of `address` from inside a replica's network."""
    pid = lab.docker(replica["machine"], "inspect", "--format", "{{.State.Pid}}", replica["name"])
    program = ("nsenter", "--target", pid, "--net", UC_LAB.with_name("uc-lab-load"))
    with lab.background(
        replica["machine"], *program, "api", rate, "", f"{address}:8080"
    ) as process:
        load = Load(process)
        yield load
        load.finish()
