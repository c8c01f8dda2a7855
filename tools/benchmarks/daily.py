"""Times what users do all day: deploying an edit, reading logs, and copying and moving data."""

import itertools
from collections.abc import Iterator

from benchmarks.figures import Result, Series, ratio
from benchmarks.lab import Lab, wait_until
from benchmarks.races import Runner, race, shell

IMAGE_MEGABYTES = (50, 500)
LOG_LINES = (100_000, 1_000_000)
VOLUME_MEGABYTES = (100, 1000)
TARGET = 1.5
NO_MONITOR = {"monitor": "0s"}
# This folder is on the client's own disk.
SCRATCH = "/var/tmp/bench"
# tar exits 1 if a file changes while it is read.
FILE_CHANGED = "[ $? = 1 ]"

# The service of a volume notes the time, and changes a page of a 32 MB file, 20 times a second.
WRITER = """trap exit TERM; cd /data; while :; do
  cut -d' ' -f1 /proc/uptime >>beats
  dd if=/dev/urandom of=database bs=8k count=1 seek=$$((RANDOM % 4096)) conv=notrunc 2>/dev/null
  sleep 0.05
done"""


def deploy(lab: Lab, project: str, service: dict[str, object]) -> None:
    pace = {"update_config": NO_MONITOR}
    service = {"image": f"{lab.registry}/busybox", "deploy": pace, **service}
    content = {"name": project, "services": {"app": service}, "volumes": {"data": {}}}
    lab.client.run("uc", "deploy", "-y", "-f", lab.write(f"{project}.yaml", content))


def container_of(project: str) -> str:
    """Returns the shell's words for the id of the project's container, on the same machine."""
    return f"$(docker ps -q --filter label=uc.project={project})"


def edits(lab: Lab, repeats: int) -> Iterator[Result]:
    """Changes a file in the last layer of an image, and deploys it to each machine."""
    names = " ".join(machine.name for machine in lab.machines)
    for megabytes in IMAGE_MEGABYTES:
        base, image = (f"{lab.registry}/{name}-{megabytes}" for name in ("base", "by-hand"))
        shell(
            lab,
            f"""mkdir -p {SCRATCH}/base app; head -c {megabytes}MB /dev/urandom >{SCRATCH}/base/lib
            printf 'FROM {lab.image("v1")}\\nCOPY lib /' >{SCRATCH}/base/Dockerfile
            docker build -t {base} {SCRATCH}/base; rm -r {SCRATCH}/base
            printf 'FROM {base}\\nCOPY source /' >app/Dockerfile""",
        )
        service = {
            "build": "app",
            "x-ports": ["8080/http"],
            "deploy": {"mode": "global", "update_config": NO_MONITOR},
        }
        file = lab.write("edit.yaml", {"name": "edit", "services": {"app": service}})
        edit = "date +%s%N >app/source"
        check = f"for m in {names}; do ssh $m 'docker exec %s cat /source' | cmp - app/source; done"
        replace = (
            f"docker pull -q {image} && docker rm -f by-hand &&"
            f" docker run -d --name by-hand {image} &&"
            " until docker exec by-hand echo-server --check; do :; done"
        )
        runners = (
            Runner("uc deploy", f"uc deploy -y -f {file}", edit, check % container_of("edit")),
            Runner(
                "docker build, push, pull and run",
                f"""docker build -t {image} app; docker push {image}
                printf '%s\\n' {names} | xargs -P0 -I@ ssh @ '{replace}'""",
                edit,
                check % "by-hand",
            ),
        )
        # The first deploy brings the lower layers to the machines.
        for runner in runners:
            shell(lab, f"{runner.before}; {runner.script}")
        yield race(lab, f"an edit of a {megabytes} MB image", runners, repeats, TARGET)
        shell(lab, f"uc down -y edit; for m in {names}; do ssh $m docker rm -f by-hand; done")


def logs(lab: Lab, repeats: int) -> Iterator[Result]:
    host = lab.machines[0]
    for lines in LOG_LINES:
        text = "GET /products/%d HTTP/1.1 200 5120 Mozilla/5.0 (X11; Linux x86_64) 0.004"
        program = f"""awk 'BEGIN {{ for (i = 1; i <= {lines}; i++) printf "{text}\\n", i }}'"""
        service: dict[str, object] = {
            "command": ["sh", "-c", f"trap exit TERM; {program}; sleep 3600 & wait"],
            "logging": {"driver": "json-file", "options": {"max-size": "1g"}},
            "x-machines": [host.name],
        }
        deploy(lab, "logs", service)
        container = host.output("sh", "-c", f"echo {container_of('logs')}")
        last_line = ("docker", "logs", "--tail", "1", container)
        wait_until(lambda: text % lines in host.output(*last_line), "the log")  # noqa: B023
        out = f"{SCRATCH}/log"
        prepare, check = f"mkdir -p {SCRATCH}; rm -f {out}", f"[ $(wc -l <{out}) = {lines} ]"
        by_hand = f"ssh {host.name} docker logs --timestamps {container}"
        runners = (
            Runner("uc logs", f"uc logs --tail all app.logs >{out}", prepare, check),
            Runner("docker logs through ssh", f"{by_hand} >{out}", prepare, check),
        )
        yield race(lab, f"logs of {lines:,} lines", runners, repeats, TARGET)
        lab.client.run("uc", "down", "-y", "logs")


def volume_folder(lab: Lab, machine: str) -> str:
    inspect = "docker volume inspect -f {{.Mountpoint}} files_data"
    return shell(lab, f"ssh {machine} {inspect}")["output"].strip()


def copies(lab: Lab, megabytes: int, repeats: int) -> Iterator[Result]:
    """Copies the folder `files` out of the volume and into it, and exports the volume."""
    machine = lab.machines[0].name
    folder = volume_folder(lab, machine)
    ssh = f"ssh {machine}"
    fresh = f"rm -rf {SCRATCH}; mkdir {SCRATCH}"
    total = f"| awk '{{ n += $1 }} END {{ exit n != {megabytes}e6 }}'"
    whole = f"stat -c %s {SCRATCH}/files/* {total}"
    arrived = f"{ssh} 'stat -c %s {folder}/files/*' {total}"
    listed = f"tar -tvf {SCRATCH}/tar ./files | awk '{{ print $3 }}' {total}"
    drop = f"{ssh} rm -rf {folder}/files"
    for work, ours, theirs, before, check in (
        (
            "export",
            f"uc volume export files_data >{SCRATCH}/tar",
            f"{ssh} tar -C {folder} -c . >{SCRATCH}/tar || {FILE_CHANGED}",
            fresh,
            listed,
        ),
        (
            "cp out",
            f"uc cp app.files:/data/files {SCRATCH}",
            f"{ssh} tar -C {folder} -c files | tar -C {SCRATCH} -x",
            fresh,
            whole,
        ),
        (
            "cp in",
            f"uc cp {SCRATCH}/files app.files:/data",
            f"tar -C {SCRATCH} -c files | {ssh} tar -C {folder} -x",
            drop,
            arrived,
        ),
    ):
        runners = (
            Runner(f"uc {work}", ours, before, check),
            Runner("tar through ssh", theirs, before, check),
        )
        yield race(lab, f"{work} of {megabytes} MB", runners, repeats, TARGET)
    shell(lab, f"rm -r {SCRATCH}")


def moves(lab: Lab, megabytes: int, repeats: int, downtime: Series) -> Result:
    """Moves the volume to the other machine and back, and adds each downtime to `downtime`."""
    first, second = (machine.name for machine in lab.machines)
    folder = volume_folder(lab, first)
    # The file `place` names the machine that has the volume, and then the other.
    (lab.folder / "place").write_text(f"{first} {second}\n")
    place = "read -r here there <place"
    tidy = f"{place}; ssh $there rm -rf {SCRATCH}"
    moved = """echo $there $here >place; uc volume rm -y $(uc volume ls -q | grep '\\.moved-')"""

    def note_downtime() -> None:
        script = f"{place}; sleep 0.5; ssh $here 'cat {folder}/beats; : >{folder}/beats'"
        beats = map(float, shell(lab, script)["output"].split())
        downtime.samples.append(max(later - one for one, later in itertools.pairwise(beats)))

    by_hand = f"""{place}; {{ ssh $here tar -C {folder} -c . || {FILE_CHANGED}; }} |
        ssh $there 'mkdir {SCRATCH} && tar -C {SCRATCH} -x && sync -f {SCRATCH}'"""
    runners = (
        Runner(
            "uc volume move",
            f"{place}; uc volume move -y files_data $there",
            f"{place}; ssh $here ': >{folder}/beats'",
            f"{place}; {moved}",
        ),
        Runner("tar through ssh, and sync", by_hand, check=tidy),
    )
    return race(lab, f"move of {megabytes} MB", runners, repeats, TARGET, note_downtime)


def volumes(lab: Lab, repeats: int) -> Iterator[Result]:
    """A tenth of the data is in files of 10 kB, and the rest in files of 10 MB."""
    downtimes = []
    host = lab.machines[0]
    for megabytes in VOLUME_MEGABYTES:
        lab.client.run("uc", "volume", "create", "files_data", "-m", host.name)
        fill = f"""cd {volume_folder(lab, host.name)}; head -c 32M /dev/urandom >database
            mkdir files; cd files
            head -c {megabytes // 10}MB /dev/urandom | split -a4 -b 10kB - small-
            head -c {megabytes // 10 * 9}MB /dev/urandom | split -b 10MB - large-"""
        host.run("sh", "-ec", fill)
        deploy(lab, "files", {"command": ["sh", "-c", WRITER], "volumes": ["data:/data"]})
        yield from copies(lab, megabytes, repeats)
        downtimes.append(Series(f"{megabytes} MB"))
        yield moves(lab, megabytes, repeats, downtimes[-1])
        shell(lab, "uc down -y files; uc volume rm -y files_data")
    growth = ratio("at ten times the size", downtimes[1], downtimes[0], "at most", TARGET)
    yield Result("downtime of a move", downtimes, [growth])
