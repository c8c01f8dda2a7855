"""Measures the ingress beside Caddy, Traefik and an HAProxy that is configured by hand. All four
run on one machine, and serve the same hostnames from the same replicas with the same certificates.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from benchmarks import engine
from benchmarks.figures import Result, Series, ratio
from benchmarks.lab import Host, Lab, from_conda, wait_until
from benchmarks.ours import LOCAL, PROJECT

LOAD_SECONDS = 3
REPLICAS = 4
CERTIFICATES = "/var/lib/bench-certificates"
OURS = "uc"
# Each proxy's port for HTTP. Its port for HTTPS is 363 higher.
PORTS = {OURS: 80, "HAProxy by hand": 1080, "Caddy": 2080, "Traefik": 3080}
HTTPS_OFFSET = 443 - 80

HAPROXY = """\
global
  maxconn 4000
defaults
  mode http
  http-reuse always
  timeout connect 1s
  timeout client 1m
  timeout server 1m
frontend sites
  bind :1080
  bind :1443 ssl crt {certificates} alpn h2,http/1.1
  option forwardfor
  http-request set-header X-Forwarded-Proto %[ssl_fc,iif(https,http)]
  http-request set-header X-Forwarded-Host %[req.hdr(host)]
  use_backend %[req.hdr(host),lower,map({hosts})]
backend web
  balance roundrobin
{servers}
"""

CADDYFILE = """\
{{
  admin off
  auto_https off
  http_port 2080
  https_port 2443
}}
{plain} {{
  reverse_proxy {backends}
}}
{secure} {{
  tls {{
    load {certificates}
  }}
  reverse_proxy {backends}
}}
"""

# wrk asks for each hostname in turn, and takes the machine's address for the name in its URL.
WRK_SCRIPT = """\
function wrk.resolve(host, port) wrk.addrs = wrk.lookup("{address}", port) end
local requests, sent = {{}}, 0
function init()
  for site = 1, {count} do
    requests[site] = wrk.format("GET", "/", {{Host = "s" .. site .. ".bench.test"}})
  end
end
function request()
  sent = sent + 1
  return requests[sent % {count} + 1]
end
function done(summary, latency) io.write("p99 ", latency:percentile(99), "\\n") end
"""


@dataclass
class Sites:
    hostnames: list[str]
    # The replicas, each as ADDRESS:PORT.
    backends: list[str]


def install() -> tuple[str, str]:
    """Returns the paths of Caddy and Traefik."""
    return from_conda("caddy", "2.11"), from_conda("traefik", "3.7")


def deploy_sites(lab: Lab, scheme: str, count: int) -> Sites:
    host = lab.machines[0]
    hostnames = [f"s{number}.bench.test" for number in range(1, count + 1)]
    ports = [f"{name}:{engine.PORT}/{scheme}" for name in hostnames]
    service = {
        "image": lab.image("v1"),
        "x-ports": ports,
        "x-machines": [host.name],
        "deploy": {"replicas": REPLICAS, "update_config": {"monitor": "100ms"}},
    }
    file = lab.write("sites.yaml", {"name": PROJECT, "services": {"web": service}})
    host.run(*LOCAL, "deploy", "-y", "-f", file)
    containers = host.call(engine.get, "/containers/json").result()
    addresses = [one["NetworkSettings"]["Networks"]["uc"]["IPAddress"] for one in containers]
    return Sites(hostnames, [f"{address}:{engine.PORT}" for address in addresses])


def start_haproxy(lab: Lab, sites: Sites) -> int:
    hosts = lab.folder / "hosts.map"
    hosts.write_text("".join(f"{name} web\n" for name in sites.hostnames))
    servers = "\n".join(f"  server {n} {backend}" for n, backend in enumerate(sites.backends))
    file = lab.folder / "haproxy.cfg"
    file.write_text(HAPROXY.format(certificates=CERTIFICATES, hosts=hosts, servers=servers))
    return lab.machines[0].spawn("haproxy", "-f", str(file), log="own-haproxy")


def start_caddy(lab: Lab, sites: Sites) -> int:
    plain, secure = (
        " ".join(f"{scheme}://{name}" for name in sites.hostnames) for scheme in ("http", "https")
    )
    backends = " ".join(sites.backends)
    file = lab.folder / "Caddyfile"
    file.write_text(
        CADDYFILE.format(plain=plain, secure=secure, backends=backends, certificates=CERTIFICATES)
    )
    return lab.machines[0].spawn(install()[0], "run", "--config", str(file), log="own-caddy")


def start_traefik(lab: Lab, sites: Sites) -> int:
    routers: dict[str, object] = {}
    for number, name in enumerate(sites.hostnames):
        router: dict[str, object] = {"rule": f"Host(`{name}`)", "service": "web"}
        routers[f"http-{number}"] = dict(router, entryPoints=["http"])
        routers[f"https-{number}"] = dict(router, entryPoints=["https"], tls={})
    servers = [{"url": f"http://{backend}"} for backend in sites.backends]
    files = [f"{CERTIFICATES}/{name}.pem" for name in sites.hostnames]
    config = {
        "http": {"routers": routers, "services": {"web": {"loadBalancer": {"servers": servers}}}},
        "tls": {"certificates": [{"certFile": file, "keyFile": file} for file in files]},
    }
    return lab.machines[0].spawn(
        install()[1],
        "--global.checkNewVersion=false",
        "--entryPoints.http.address=:3080",
        "--entryPoints.https.address=:3443",
        "--providers.file.filename=" + lab.write("traefik-sites.yaml", config),
        log="own-traefik",
    )


def await_site(host: Host, port: int) -> None:
    ask = f"curl -s -o /dev/null -w %{{http_code}} -H Host:s1.bench.test 127.0.0.1:{port} || true"
    wait_until(lambda: host.output("sh", "-c", ask) == "200", f"the proxy on port {port}")


def send_load(client: Host, url: str, script: str) -> tuple[float, float]:
    """Returns the requests a second, and the 99th percentile of their latency in milliseconds."""
    report = client.output("wrk", "-t1", "-c32", f"-d{LOAD_SECONDS}s", "-s", script, url)
    found = re.search(r"Requests/sec:\s*(\S+).*p99 (\d+)", report, re.DOTALL)
    if not found or "Non-2xx" in report or "Socket errors" in report:
        raise RuntimeError(f"requests to {url} failed:\n{report}")
    return float(found[1]), int(found[2]) / 1000


def compare(lab: Lab, scheme: str, count: int, repeats: int) -> Result:
    script = lab.folder / "sites.lua"
    script.write_text(WRK_SCRIPT.format(address=lab.machines[0].address, count=count))
    rates = {name: Series(name, "req/s") for name in PORTS}
    delays = {name: Series(f"{name}, p99", "ms") for name in PORTS}
    for _ in range(repeats):
        for name, port in PORTS.items():
            url = f"{scheme}://s1.bench.test:{port + HTTPS_OFFSET * (scheme == 'https')}/"
            rate, delay = send_load(lab.client, url, str(script))
            rates[name].samples.append(rate)
            delays[name].samples.append(delay)
    figures = [
        ratio("uc / Caddy", rates[OURS], rates["Caddy"], "at least", 2),
        ratio("uc / Caddy, p99", delays[OURS], delays["Caddy"], "at most", 0.5),
        ratio("uc / Traefik", rates[OURS], rates["Traefik"], "at least", 2),
        ratio("uc / HAProxy by hand", rates[OURS], rates["HAProxy by hand"], "at least", 0.9),
    ]
    work = f"{scheme.upper()} to {count:,} site{'s' * (count > 1)}"
    return Result(work, [*rates.values(), *delays.values()], figures)


def measure(lab: Lab, repeats: int) -> Iterator[Result]:
    host = lab.machines[0]
    copy = 'rm -rf "$0"; mkdir "$0"; cp /run/uc/haproxy/certificates/s*.bench.test.pem "$0"'
    host.run(*LOCAL, "dns", "set", "-y", "")
    for count in (1, 1000):
        sites = deploy_sites(lab, "https", count)
        host.run("sh", "-c", copy, CERTIFICATES)
        pids = [start(lab, sites) for start in (start_haproxy, start_caddy, start_traefik)]
        for name, port in PORTS.items():
            if name != OURS:
                await_site(host, port)
        yield compare(lab, "https", count, repeats)
        # A change of ports keeps the replicas, and so the addresses that the peers have.
        deploy_sites(lab, "http", count)
        yield compare(lab, "http", count, repeats)
        host.run("kill", "-KILL", *map(str, pids))
        host.run(*LOCAL, "down", "-y", PROJECT)
