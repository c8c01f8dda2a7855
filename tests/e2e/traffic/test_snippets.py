"""The sites of x-caddy snippets, which Caddy serves behind HAProxy."""

import json

import pytest
from cluster import containers, deploy, remove_services, web, write
from lab import wait_until
from load import http_load
from protocols import mixed_load

CLIENT = "198.18.0.2"
V2 = "${REGISTRY}/echo:v2"
CURL = ("curl", "--silent", "--show-error", "--noproxy", "*", "--max-time", "10")
PID_FILE = "/run/uc/caddy-snippets.pid"
GUARDED = """
http://shop.example.org {
    respond /admin* "no" 403
    reverse_proxy {{upstreams 8080}} {
        import common_proxy
    }
}
"""


@pytest.fixture(autouse=True)
def empty_cluster(lab):
    yield
    remove_services(lab)
    wait_until(lambda: not containers(lab), "every container to be gone")


def snippet_service(snippet):
    return web(replicas=1, ports=[], x_caddy=snippet)


def loads(lab):
    """Returns a value that changes whenever a machine's Caddy is reloaded."""
    stamp = "stat -c %i.%y /run/uc/caddy-snippets/config.json"
    return [lab.shell(machine, stamp).stdout for machine in lab.machines]


def caddy_pid(lab, machine):
    """Returns the id of the machine's Caddy process, or None if there is none."""
    words = lab.run(machine, "cat", PID_FILE, check=False).stdout.split()
    return words[0] if words else None


def versions(lab, hostname):
    return {lab.get(machine, hostname).json()["version"] for machine in lab.machines}


def refusal(lab, project, **services):
    result = lab.uc("deploy", "-y", cwd=write(lab, project, **services), check=False)
    assert result.returncode == 1, result
    return result.stderr


def notices(plan):
    return "\n".join(notice["message"] for notice in plan["notices"])


def issue(lab, name, authority=None):
    """Makes NAME.pem and NAME.key in the lab's folder, which every machine can read."""
    signer = f"-CA {authority}.pem -CAkey {authority}.key" if authority else ""
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    names = f"-subj /O=lab/CN={name} -addext subjectAltName=DNS:{name}"
    lab.shell("client", f"openssl {request} {names} {signer} -keyout {name}.key -out {name}.pem")


def get_securely(lab, hostname, *flags, machine="m1"):
    """Returns the body followed by the status, which is 000 if the handshake fails."""
    resolve = ("--resolve", f"{hostname}:443:{lab.addresses[machine]}")
    command = (*CURL, *resolve, "--write-out", "%{http_code}", *flags, f"https://{hostname}")
    return lab.run("client", *command, check=False).stdout


def test_caddy_runs_only_while_there_is_a_snippet_which_sees_the_visitor(lab):
    def running():
        return [machine for machine in lab.machines if caddy_pid(lab, machine)]

    wait_until(lambda: not running(), "no Caddy")
    snippet = """
        who.example.org, http://who.example.org {
            @inside remote_ip private_ranges
            respond @inside "inside "
            @client remote_ip %s
            respond @client "{scheme} {remote_host} "
        }"""
    deploy(lab, "shop", web=snippet_service(snippet % CLIENT))
    assert running() == lab.machines
    assert {lab.get(one, "who.example.org").body for one in lab.machines} == {f"http {CLIENT} "}
    claimed = ("--header", "X-Forwarded-For: 10.0.0.1")
    assert get_securely(lab, "who.example.org", "--insecure", *claimed) == f"https {CLIENT} 200"
    assert lab.run("m1", *CURL, "-H", "Host: who.example.org", "127.0.0.1").stdout == "inside "
    remove_services(lab)
    wait_until(lambda: not running(), "Caddy to stop")


@pytest.mark.slow
def test_only_a_changed_snippet_reloads_and_a_bad_one_disturbs_no_site(lab):
    service = web(replicas=2, ports=[], x_caddy=GUARDED)
    assert "x-caddy reloads Caddy" in notices(deploy(lab, "shop", web=service))
    deploy(lab, "wiki", app=web(replicas=1, ports=["wiki.example.org:8080/http"]))
    assert [lab.get(one, "shop.example.org", "/admin").status for one in lab.machines] == [403] * 3
    before = loads(lab)
    assert "reloads" not in notices(deploy(lab, "shop", web=service | {"image": V2}))

    running = containers(lab)
    for snippet, error in {
        "blog.example.org {\n\n  nonsense\n}": "app.blog.x-caddy:3",
        'blog.example.org {\n  reverse_proxy {{upstreams "absent"}}\n}': 'no service "absent"',
        "http://shop.example.org {\n}": "shop.example.org is held by the service web.shop",
        "wiki.example.org {\n}": "wiki.example.org is held by the service app.wiki",
    }.items():
        assert error in refusal(lab, "blog", app=web(ports=[], x_caddy=snippet))
    taken = web(ports=["shop.example.org:8080/https"])
    assert "held by the service web.shop" in refusal(lab, "blog", app=taken)
    assert "underscore" in refusal(lab, "blog", app=web(ports=["my_shop.example.org:8080/https"]))
    (lab.folder / "Caddyfile").write_text("http://wiki.example.org {\n}\n")
    clash = lab.uc("caddy", "deploy", "-y", "--caddyfile", "Caddyfile", check=False)
    assert (clash.returncode, "held by the service app.wiki" in clash.stderr) == (1, True)
    assert (versions(lab, "shop.example.org"), versions(lab, "wiki.example.org")) == (
        {"v2"},
        {"v1"},
    )
    assert (loads(lab), containers(lab)) == (before, running)

    changed = service | {"image": V2, "x-caddy": GUARDED.replace('"no" 403', '"hunter2" 401')}
    assert "hunter2" not in json.dumps(deploy(lab, "shop", web=changed))
    assert [lab.get(one, "shop.example.org", "/admin").status for one in lab.machines] == [401] * 3
    assert containers(lab) == running

    (lab.folder / "Caddyfile").write_text("http://all.example.org {\n  respond global\n}\n")
    lab.uc("caddy", "deploy", "-y", "--caddyfile", "Caddyfile")
    assert {lab.get(one, "all.example.org").body for one in lab.machines} == {"global"}
    taken = web(ports=["all.example.org:8080/http"])
    assert "held by the global snippet" in refusal(lab, "blog", app=taken)
    shown = lab.uc_json("caddy", "config", "-m", "m2")
    assert [one["service"] for one in shown["snippets"]] == ["", "web"]
    assert "m3  " in lab.uc("caddy", "logs", "-m", "m3").stdout
    lab.uc("caddy", "deploy", "-y", "--caddyfile", "")
    assert lab.get("m1", "all.example.org").status == 404


@pytest.mark.slow
def test_updating_a_service_behind_a_snippet_fails_no_request(lab):
    service = web(replicas=2, ports=[], x_caddy=GUARDED)
    deploy(lab, "shop", web=service)
    with http_load(lab, "shop.example.org", lab.machines) as load:
        deploy(lab, "shop", web=service | {"image": V2})
    assert (load.failures, set(load.versions)) == ([], {"v1", "v2"})


@pytest.mark.slow
def test_a_snippet_carries_every_protocol(lab):
    snippet = """
        rpc.example.org, http://plain.example.org {
            @grpc protocol grpc
            reverse_proxy @grpc {{range $$ip := index .Upstreams .Name}}h2c://{{$$ip}}:8080{{end}}
            reverse_proxy {{upstreams 8080}} {
                import common_proxy
            }
        }"""
    deploy(lab, "shop", web=snippet_service(snippet) | {"ports": ["7000:8080", "7000:8080/udp"]})
    (lab.folder / "root.pem").write_text(lab.uc("caddy", "root").stdout)
    with (
        http_load(lab, "plain.example.org", lab.machines, websocket="plain.example.org") as load,
        mixed_load(lab, "rpc.example.org", "plain.example.org", "root.pem") as answers,
    ):
        wait_until(lambda: load.refresh().sent > 300, "some requests")
    assert load.failures == []
    assert {version for counts in answers.values() for version in counts} == {"v1"}, answers


@pytest.mark.slow
def test_a_snippets_reload_closes_no_websocket_of_another_site(lab):
    deploy(lab, "wiki", app=web(replicas=1, ports=["wiki.example.org:8080/http"]))
    with http_load(lab, "wiki.example.org", lab.machines, websocket="wiki.example.org") as load:
        deploy(lab, "shop", web=snippet_service(GUARDED))
        before = loads(lab)
        deploy(lab, "shop", web=snippet_service(GUARDED.replace("403", "401")))
        assert not set(loads(lab)) & set(before)
        lab.uc("rm", "-y", "web.shop")
    assert (load.failures, set(load.versions)) == ([], {"v1"})


@pytest.mark.slow
def test_a_sites_own_certificate_is_served_and_renewed_with_no_reload(lab):
    name = "own.example.org"
    for authority in ("first", "second"):
        issue(lab, authority)
    issue(lab, name, "first")
    files = f"{lab.folder / name}.pem {lab.folder / name}.key"
    deploy(lab, "shop", web=snippet_service(f"{name} {{\n tls {files}\n respond own\n}}"))
    for machine in lab.machines:
        assert get_securely(lab, name, "--cacert", "first.pem", machine=machine) == "own200"
    before = loads(lab)
    issue(lab, name, "second")
    renewed = (name, "--cacert", "second.pem")
    wait_until(lambda: get_securely(lab, *renewed) == "own200", "the renewal", timeout=150)
    assert loads(lab) == before


@pytest.mark.slow
def test_client_auth_guards_its_own_site_and_tells_the_snippet_who_came(lab):
    for name, authority in {"staff": None, "ann": "staff", "stranger": None, "bob": None}.items():
        issue(lab, name, authority)

    def site(hostname, options):
        auth = f"tls {{\n client_auth {{\n {options}\n }}\n }}"
        return f'{hostname} {{\n {auth}\n respond "{{tls_client_subject}} "\n}}\n'

    def visit(hostname, name=None, *flags):
        shown = ("--cert", f"{name}.pem", "--key", f"{name}.key") if name else ()
        return get_securely(lab, hostname, "--insecure", *shown, *flags)

    staff = f"trusted_ca_cert_file {lab.folder}/staff.pem"
    snippet = (
        site("must.example.org", staff)
        + site("may.example.org", f"mode verify_if_given\n {staff}")
        + site("pin.example.org", f"mode require\n trusted_leaf_cert_file {lab.folder}/bob.pem")
        + "open.example.org {\n respond open\n}"
    )
    deploy(lab, "shop", web=snippet_service(snippet))
    assert visit("must.example.org", "ann") == visit("may.example.org", "ann") == "CN=ann,O=lab 200"
    assert visit("pin.example.org", "bob") == "CN=bob,O=lab 200"
    for hostname in ("must.example.org", "pin.example.org"):
        assert visit(hostname) == visit(hostname, "stranger") == "000"
    assert visit("pin.example.org", "ann") == "000"
    anonymous = visit("may.example.org", None, "--header", "X-Uc-Client-Subject: CN=ann")
    assert anonymous.endswith("200")
    assert "ann" not in anonymous
    assert visit("open.example.org") == "open200"
    assert visit("open.example.org", None, "--header", "Host: must.example.org").endswith("421")

    unverified = snippet_service(site("any.example.org", "mode require"))
    assert "needs trusted_ca_cert_file" in refusal(lab, "blog", app=unverified)


@pytest.mark.slow
def test_a_frozen_caddy_is_replaced_and_holds_up_no_other_deploy(lab):
    deploy(lab, "shop", web=snippet_service(GUARDED))
    frozen = caddy_pid(lab, "m2")
    lab.run("m2", "kill", "-STOP", frozen)
    deploy(lab, "wiki", app=web(replicas=1, ports=["wiki.example.org:8080/http"]))
    assert versions(lab, "wiki.example.org") == {"v1"}
    wait_until(lambda: lab.get("m2", "shop.example.org", timeout=2).status == 200, "a new Caddy")
    assert caddy_pid(lab, "m2") != frozen
