"""What deploys do with paths, x-http and maintenance pages, apart from serving them."""

import json

import pytest
from cluster import containers, web

pytestmark = pytest.mark.slow


def test_http_options_change_with_no_restart_and_show_no_password(lab):
    def deploy(**http):
        services = {"web": web(replicas=1, ports=["shop.test/api:8080/https"], x_http=http)}
        file = {"services": services, "secrets": {"staff": {"external": True}}}
        return lab.uc("deploy", "-y", cwd=lab.project("shop", json.dumps(file, indent=2)))

    def set_staff(line):
        lab.uc("secret", "set", "staff", input=line)

    set_staff("ann:first-password")
    deploy(basic_auth="staff", redirect_from=["www.shop.test"])
    before = containers(lab)
    assert "https://shop.test/api" in lab.uc_json("ls")[0]["urls"]
    assert "in use by web.shop" in lab.uc("secret", "rm", "-y", "staff", check=False).stderr

    set_staff("ann:second-password")
    shown = [deploy(basic_auth="staff", sticky=True), lab.uc("inspect", "web")]
    shown += [lab.uc("diff", "1", "--show-values"), lab.uc("rollback", "-y", "web")]
    for result in shown:
        assert "http.basic_auth.users" in result.stdout or "http.sticky" in result.stdout
        assert "-password" not in result.stdout + result.stderr
    assert "http.sticky" not in lab.uc_json("inspect", "web")["settings"]

    assert "ask for no password" in deploy().stdout
    assert containers(lab) == before


def test_maintenance_is_listed_and_ends_with_its_service(lab):
    def run():
        lab.uc("run", "-y", "-n", "site", "-p", "site.test:8080/http", lab.image("echo:v1"))

    run()
    turned = lab.uc_json("maintenance", "on", "site", "--allow", "198.18.0.3")
    assert (turned["changed"], turned["warnings"]) == (True, [])
    assert "uc maintenance off site.default" in lab.uc("ls").stderr
    lab.uc("rm", "-y", "site")
    run()
    assert "maintenance" not in lab.uc("ls").stderr
    assert not lab.uc_json("maintenance", "off", "site")["changed"]
