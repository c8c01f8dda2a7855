"""Measures what a machine costs while it serves requests, and while it is idle."""

import re
import time
from collections.abc import Iterator

from benchmarks import engine, processes
from benchmarks.figures import Figure, Result, Series, ratio
from benchmarks.lab import Host, Lab, wait_until
from benchmarks.ours import LOCAL, PROJECT

HOSTNAME = "web.lab.test"
OWN_PORT = 8081
LOAD_SECONDS = 5
# The measurement lasts a minute, because the daemon observes every container once a minute.
IDLE_SECONDS = 60

CADDYFILE = """\
{{
  admin off
  auto_https off
}}
http://{hostname}:{port} {{
  reverse_proxy {backends} {{
    lb_policy round_robin
  }}
}}
"""


def deploy_on_first(lab: Lab, replicas: int) -> None:
    service = {
        "image": lab.image("v1"),
        "x-ports": [f"{engine.PORT}/http"],
        "x-machines": [lab.machines[0].name],
        "deploy": {"replicas": replicas, "update_config": {"monitor": "100ms"}},
    }
    file = lab.write("first.yaml", {"name": PROJECT, "services": {"web": service}})
    lab.machines[0].run(*LOCAL, "deploy", "-y", "-f", file)


def requests_per_second(client: Host, url: str) -> float:
    report = client.output(
        "wrk", "-t1", "-c32", f"-d{LOAD_SECONDS}s", "-H", f"Host: {HOSTNAME}", url
    )
    rate = re.search(r"Requests/sec:\s*(\S+)", report)
    if not rate or "Non-2xx" in report or "Socket errors" in report:
        raise RuntimeError(f"requests to {url} failed:\n{report}")
    return float(rate[1])


def ingress(lab: Lab, repeats: int) -> Iterator[Result]:
    host = lab.machines[0]
    deploy_on_first(lab, 4)
    containers = host.call(engine.get, "/containers/json").result()
    addresses = [one["NetworkSettings"]["Networks"]["uc"]["IPAddress"] for one in containers]
    backends = " ".join(f"{address}:{engine.PORT}" for address in addresses)
    file = lab.folder / "Caddyfile"
    file.write_text(CADDYFILE.format(hostname=HOSTNAME, port=OWN_PORT, backends=backends))
    pid = host.spawn("caddy", "run", "--config", str(file), log="own-caddy")
    wait_until(lambda: host.output("ss", "-Hltn", f"sport = {OWN_PORT}"), "Caddy to listen")

    ours, theirs = Series("uc's ingress", "req/s"), Series("a Caddyfile by hand", "req/s")
    for series, port in ((ours, 80), (theirs, OWN_PORT)) * repeats:
        series.samples.append(requests_per_second(lab.client, f"http://{host.address}:{port}/"))
    host.run("kill", str(pid))
    host.run(*LOCAL, "down", "-y", PROJECT)
    figure = ratio("uc / by hand", ours, theirs, "at least", 0.9)
    yield Result("HTTP to 4 replicas", [ours, theirs], [figure])


def idle(lab: Lab) -> Iterator[Result]:
    host = lab.machines[0]
    deploy_on_first(lab, 50)
    time.sleep(10)
    patterns = {"ucd": "^[^ ]*ucd serve$", "etcd": "^[^ ]*etcd ", "Caddy": "^[^ ]*caddy run"}
    patterns["the holder of DNS sockets"] = "^/proc/self/exe hold"
    pids = {name: int(host.output("pgrep", "-f", pattern)) for name, pattern in patterns.items()}

    def costs() -> dict[str, processes.Cost]:
        return {name: host.call(processes.cost, pid).result() for name, pid in pids.items()}

    before = costs()
    time.sleep(IDLE_SECONDS)
    series = []
    for name, after in costs().items():
        share = 100 * (after["cpu_seconds"] - before[name]["cpu_seconds"]) / IDLE_SECONDS
        series.append(Series(f"{name}, resident", "MB", [after["resident_mb"]]))
        series.append(Series(f"{name}, of a core", "%", [share]))
    host.run(*LOCAL, "down", "-y", PROJECT)
    figures = [
        Figure("ucd's resident MB", series[0].median, "under", 40),
        Figure("ucd's percent of a core", series[1].median, "under", 0.5),
    ]
    yield Result("an idle machine with 50 containers", series, figures)
