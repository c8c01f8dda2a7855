"""Helpers for the tests of a running cluster: a usual project, and views of what really runs."""

import functools
import json

from lab import wait_until


def web(image="${REGISTRY}/echo:v1", replicas=3, ports=("8080/http",), **more):
    """Returns a service whose health check makes its rollouts quick."""
    return {
        "image": image,
        "deploy": {"replicas": replicas},
        "healthcheck": {"test": ["CMD", "echo-server", "--check"], "interval": "10s"},
        "x-ports": list(ports),
        **{key.replace("x_", "x-"): value for key, value in more.items()},
    }


def write(lab, project, **services):
    return lab.project(project, json.dumps({"services": services}, indent=2))


def deploy(lab, project, *flags, on="client", **services):
    """Deploys the services as a project, and returns the plan with its outcome."""
    return lab.uc_json("deploy", "-y", *flags, cwd=write(lab, project, **services), on=on)


def replicas(lab, project, **options):
    return lab.uc_json("ps", "--project-name", project, **options)


def containers(lab, machines=None, project=None):
    """Returns {container id: (machine, image id, running, start time)}, from Docker and not uc."""
    label = "uc.project" + (f"={project}" if project else "")
    shape = "{{.Id}} {{.Image}} {{.State.Running}} {{.State.StartedAt}}"
    script = f"docker ps -aq --filter label={label} | xargs -r docker inspect --format '{shape}'"
    return {
        line.split()[0]: (machine, *line.split()[1:])
        for machine in machines or lab.machines
        for line in lab.shell(machine, script).stdout.splitlines()
    }


def in_replica(lab, replica, *command, **options):
    return lab.run(replica["machine"], "docker", "exec", replica["name"], *command, **options)


def publish(lab, source, target):
    """Gives the lab's image `source` the name `target` in the registry, and returns its digest."""
    script = (
        f"docker pull -q {lab.image(source)}; docker tag {lab.image(source)} {lab.image(target)}"
    )
    pushed = lab.shell("client", f"{script}; docker push {lab.image(target)}").stdout
    return next(word for word in pushed.split() if word.startswith("sha256:"))


def machine_states(lab, **options):
    return {one["name"]: one["state"] for one in lab.uc_json("machine", "ls", **options)}


def mesh_address(lab, machine):
    shown = json.loads(lab.run(machine, "ip", "-json", "-4", "address", "show", "uc-bridge").stdout)
    return shown[0]["addr_info"][0]["local"]


def voters(lab, **options):
    return {one["name"] for one in lab.uc_json("machine", "ls", **options) if one["voter"]}


def await_ready(lab, machines=None):
    """Waits until each machine has quorum and an engine, by planning a replica onto it."""
    for machine in machines or lab.machines:
        plan = ("run", "--dry-run", "-m", machine, "--pull", "never", "probe@sha256:" + "0" * 64)
        wait_until(functools.partial(lab.uc, *plan, on=machine), f"{machine} to take changes")


def remove_services(lab):
    names = [f"{one['service']}.{one['project']}" for one in lab.uc_json("ls")]
    if names:
        lab.uc("rm", "-y", *names)


# A shell script that ends with 0 on SIGTERM, and with 1 on SIGUSR1.
LOOP = "trap 'exit 0' TERM; trap 'exit 1' USR1; while :; do sleep 1000 & wait $$!; done"


def idle(*volumes, script=LOOP, **more):
    """Returns a service that is ready at once, and stops at once."""
    return {
        "image": "${REGISTRY}/busybox",
        "command": ["sh", "-c", script],
        "deploy": {"update_config": {"monitor": "0s"}},
        "volumes": list(volumes),
        **{key.replace("x_", "x-"): value for key, value in more.items()},
    }
