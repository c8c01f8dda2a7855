"""Runs real programs under Docker Compose on one host, and under uc on two, from the same files.

Both must give the expected answers after a deploy, an update, a reboot, and `down` and up again.
"""

import json
import re

import pytest
from parity.sides import started

pytestmark = pytest.mark.slow


def test_nginx_before_php_with_mariadb():
    def page(side):
        return json.loads(side.get(8080)) | {"style": side.get(8080, "/style.css").split()[3]}

    with started("blog", images=["nginx", "php", "mariadb"]) as pair:
        posts = ["welcome"]
        for stage in pair.stages():
            title, style = ("My blog", "black") if stage == "deploy" else ("Our blog", "navy")
            expected = {"title": title, "style": style, "posts": posts}
            pair.expect(page, expected)
            if stage != "deploy":
                pair.expect(lambda side: side.get(8080, "/uploads/latest.txt"), posts[-1])
            pair.each(lambda side, stage=stage: side.get(8080, f"/?add={stage}"))
            posts.append(stage)
            pair.expect(page, expected)


def test_an_app_with_postgres_redis_workers_and_a_migration():
    def page(side):
        return json.loads(side.get(8000))

    with started("shop", images=["php", "postgres", "redis"]) as pair:
        orders = []
        for stage in pair.stages():
            release = "v1" if stage == "deploy" else "v2"
            migrations = ["1-orders.sql", *([] if stage == "deploy" else ["2-prices.sql"])]
            expected = {"release": release, "migrations": migrations, "workers": 2}
            pair.expect(page, expected | {"orders": orders, "count": len(orders)})
            pair.each(lambda side, stage=stage: side.get(8000, f"/?add={stage}"))
            orders.append(f"{stage} by {release}")
            pair.expect(page, expected | {"orders": orders, "count": len(orders)})


def test_three_etcd_members_find_each_other_by_name():
    def cluster(side):
        """Asks the last member, which in turn asks each member by its advertised name."""
        script = """
            etcdctl endpoint health --cluster 2>&1 | grep -o 'etcd.:2379 is healthy' | sort
            etcdctl get --prefix stage --print-value-only
        """
        return side.shell("etcd3", script).splitlines()

    def quotas(side):
        pages = [side.get(port, "/metrics") for port in (12379, 22379, 32379)]
        return [
            float(re.search(r"^etcd_server_quota_backend_bytes (.*)", page, re.M)[1])
            for page in pages
        ]

    with started("etcd", images=["etcd"]) as pair:
        lines = [f"etcd{number}:2379 is healthy" for number in (1, 2, 3)]
        for stage in pair.stages():
            pair.expect(cluster, lines)
            pair.expect(quotas, [1e8 if stage == "deploy" else 2e8] * 3)
            put = f"etcdctl --command-timeout 60s put stage{len(lines)} {stage}"
            pair.each(lambda side, put=put: side.shell("etcd1", put))
            lines.append(stage)
            pair.expect(cluster, lines)


def test_traefik_and_haproxy_as_the_projects_own_proxies():
    def versions(side, port, hostname=None):
        """Returns the version of each replica that answers."""
        answers = [json.loads(side.get(port, hostname=hostname)) for _ in range(8)]
        return list({answer["replica"]: answer["version"] for answer in answers}.values())

    def pages(side):
        return {
            "traefik": versions(side, 80, "app.example.test"),
            "default rule": side.get(80, hostname="docs-proxies"),
            "haproxy": versions(side, 8404),
        }

    with started("proxies", images=["traefik", "haproxy"]) as pair:
        for stage in pair.stages():
            tag = "v1" if stage == "deploy" else "v2"
            both = [tag, tag]
            pair.expect(
                pages, {"traefik": both, "default rule": f"The manual of {tag}", "haproxy": both}
            )
