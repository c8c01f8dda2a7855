"""Runs Nomad as a contender. Each machine is both a server and a client."""

from typing import Any

from benchmarks import engine
from benchmarks.lab import Host, Lab, from_conda, wait_until
from benchmarks.workload import CHECK_INTERVAL_S, MONITOR_MS, PARALLELISM, Workload

JOB = "bench"
SECOND = 1_000_000_000


def install() -> str:
    return from_conda("nomad", "1.11.3")


class Nomad:
    name = "Nomad"

    def __init__(self, lab: Lab) -> None:
        self.lab = lab
        self.program = install()
        self.server = lab.machines[0]
        for host in lab.machines:
            config = lab.write(f"nomad-{host.name}.json", self.agent_config(host))
            # Hide the cgroups from Nomad, which would make its own on the real host. Docker's are
            # enough.
            hidden = (
                "unshare",
                "--mount",
                "sh",
                "-c",
                'umount -R /sys/fs/cgroup && exec "$@"',
                "-",
            )
            host.spawn(*hidden, self.program, "agent", "-config", config, log="nomad")
        wait_until(self.all_nodes_ready, "Nomad's clients", pause=1)

    def agent_config(self, host: Host) -> dict[str, Any]:
        addresses = [one.address for one in self.lab.machines]
        # Nomad must not look for a cloud, for Consul or for a newer release.
        fingerprinters = "env_aws,env_azure,env_digitalocean,env_gce,consul,vault"
        docker = {"gc": {"image": False}, "disable_log_collection": True}
        return {
            "data_dir": "/var/lib/uc-nomad",
            "disable_update_check": True,
            "advertise": dict.fromkeys(("http", "rpc", "serf"), host.address),
            "consul": {
                "auto_advertise": False,
                "server_auto_join": False,
                "client_auto_join": False,
            },
            "server": {
                "enabled": True,
                "bootstrap_expect": len(addresses),
                "server_join": {"retry_join": addresses, "retry_interval": "1s"},
            },
            "client": {
                "enabled": True,
                "network_interface": "eth0",
                "cpu_total_compute": 4000,
                "gc_disk_usage_threshold": 100,
                "options": {"fingerprint.denylist": fingerprinters, "driver.allowlist": "docker"},
            },
            "plugin": {"docker": {"config": docker}},
        }

    def all_nodes_ready(self) -> bool:
        listing = self.server.output("sh", "-c", '"$0" node status || true', self.program)
        return listing.count(" ready") == len(self.lab.machines)

    def group(self, name: str, workload: Workload, version: str) -> dict[str, Any]:
        config: dict[str, Any] = {"image": self.lab.image(version)}
        task = {
            "Name": name,
            "Driver": "docker",
            "Config": config,
            "Resources": {"CPU": 20, "MemoryMB": 64},
            "LogConfig": {"Disabled": True},
        }
        group: dict[str, Any] = {
            "Name": name,
            "Count": workload.replicas,
            "Tasks": [task],
            "Spreads": [{"Attribute": "${node.unique.id}", "Weight": 100}],
        }
        if workload.equal:
            watch = MONITOR_MS * SECOND // 1000
            group["Update"] = {"MaxParallel": PARALLELISM, "MinHealthyTime": watch}
        else:
            config["ports"] = ["http"]
            group["Networks"] = [{"DynamicPorts": [{"Label": "http", "To": engine.PORT}]}]
            check = {"Type": "http", "Path": "/health", "Timeout": SECOND}
            checks = [check | {"Interval": CHECK_INTERVAL_S * SECOND}]
            group["Services"] = [
                {"Name": name, "Provider": "nomad", "PortLabel": "http", "Checks": checks}
            ]
        return group

    def deploy(self, workload: Workload, version: str) -> tuple[float, float]:
        groups = [self.group(name, workload, version) for name in workload.names()]
        job = self.lab.write("nomad-job.json", {"Job": {"ID": JOB, "TaskGroups": groups}})
        run = self.server.run(self.program, "job", "run", "-json", job)
        return run["start"], run["end"]

    def remove(self, workload: Workload) -> None:
        self.server.run(self.program, "job", "stop", "-purge", "-detach", JOB)
