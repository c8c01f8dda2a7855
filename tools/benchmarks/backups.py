"""Times `uc backup now` beside plain restic, both to the sshd of another machine."""

from collections.abc import Iterator

from benchmarks.daily import deploy, volume_folder
from benchmarks.figures import Result, Series, ratio
from benchmarks.lab import Lab
from benchmarks.races import Runner, race, shell

MEGABYTES = (500, 5000)
TARGET = 1.2
MEMORY_TARGET = 1.1
# A run that finds nothing changed is short, and so is repeated more often.
UNCHANGED_REPEATS = 5
REPOSITORIES = "/var/tmp/repositories"


def peak_megabytes(lab: Lab, machine: str) -> float:
    script = f"ssh {machine} 'grep -h VmHWM $(pgrep -x ucd | sed s,.*,/proc/\\&/status,)'"
    return max(int(line.split()[1]) for line in shell(lab, script)["output"].splitlines()) / 1000


def measure(lab: Lab, repeats: int) -> Iterator[Result]:
    """A tenth of the data is in files of 100 kB, and the rest in files of 10 MB."""
    source, target = (machine.name for machine in lab.machines)
    address = shell(lab, f"ssh -G {target} | sed -n 's/^hostname //p'")["output"].strip()
    shell(
        lab,
        f"""ssh-keygen -q -t ed25519 -N '' -f key; echo benchmark >password
        ssh {target} 'cat >>.ssh/authorized_keys' <key.pub; scp key password {source}:""",
    )
    ssh = f"ssh -i key -o StrictHostKeyChecking=no root@{address} -s sftp"
    restic = f"restic -q -p password -r sftp:{address}:{REPOSITORIES}/plain -o sftp.command='{ssh}'"
    clear = f"ssh {target} rm -rf {REPOSITORIES}"
    flags = f"--to sftp:root@{address}:{REPOSITORIES}/uc --ssh-key key --password-file password"
    memory = []
    for megabytes in MEGABYTES:
        lab.client.run("uc", "volume", "create", "files_data", "-m", source)
        folder = volume_folder(lab, source)
        fill = f"""cd {folder}
            head -c {megabytes // 10}MB /dev/urandom | split -a4 -b 100kB - small-
            head -c {megabytes // 10 * 9}MB /dev/urandom | split -b 10MB - large-"""
        lab.machines[0].run("sh", "-ec", fill)
        idle = "trap exit TERM; sleep 3600 & wait"
        deploy(lab, "files", {"command": ["sh", "-c", idle], "volumes": ["data:/data"]})
        ours, theirs = "uc backup now app.files", f'ssh {source} "{restic} backup {folder}"'
        stored = f"[ $(ssh {target} du -sBMB {REPOSITORIES}/%s | cut -dM -f1) -ge {megabytes} ]"
        first = (
            Runner("uc", ours, f"{clear}/uc; uc backup set {flags}", stored % "uc"),
            Runner(
                "restic", theirs, f'{clear}/plain; ssh {source} "{restic} init"', stored % "plain"
            ),
        )
        yield race(lab, f"first backup of {megabytes} MB", first, repeats, TARGET)
        again = (Runner("uc", ours), Runner("restic", theirs))
        yield race(lab, f"unchanged backup of {megabytes} MB", again, UNCHANGED_REPEATS, TARGET)
        memory.append(Series(f"{megabytes} MB", "MB"))
        memory[-1].samples.append(peak_megabytes(lab, source))
        shell(lab, f"uc down -y files; uc volume rm -y files_data; {clear}")
    growth = ratio("at ten times the size", memory[1], memory[0], "at most", MEMORY_TARGET)
    yield Result("peak memory of ucd", memory, [growth])
