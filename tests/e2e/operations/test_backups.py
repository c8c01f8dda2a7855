"""Backups to a real sshd and a real S3 server, with PostgreSQL under write load."""

import contextlib
import json
import shutil
import time
from pathlib import Path

import pytest
from cluster import await_ready, idle, in_replica, replicas
from conda import install_from_conda
from lab import Lab, wait_until
from parity.debian_images import archive_of, publish

MINIO = Path("/var/cache/uc-lab/minio")
S3 = "s3:http://198.18.0.2:9100/backups"
S3_KEYS = {"AWS_ACCESS_KEY_ID": "lab-user", "AWS_SECRET_ACCESS_KEY": "lab-s3-secret"}
PASSWORD = "correct horse battery"
PSQL = "psql -U postgres -h 127.0.0.1 -v ON_ERROR_STOP=1 -qAt shop"


@contextlib.contextmanager
def s3_server(lab):
    install_from_conda(MINIO, "minio-server")
    if not (lab.folder / "minio").exists():
        shutil.copy(MINIO / "bin/minio", lab.folder)
    names = ("MINIO_ROOT_USER", "MINIO_ROOT_PASSWORD")
    env = dict(zip(names, S3_KEYS.values(), strict=True)) | {"MINIO_UPDATE": "off"}
    script = "exec ./minio server --quiet --address 198.18.0.2:9100 s3 >minio.log 2>&1"
    with lab.background("client", "sh", "-c", script, env=env):
        wait_until(
            lambda: lab.get("198.18.0.2", path="/minio/health/ready", port=9100).status, "S3"
        )
        yield


def password_file(lab):
    (lab.folder / "password").write_text(PASSWORD + "\r\n")
    return ("--password-file", "password")


def use_sftp(lab, path):
    """Sends the backups to m3's sshd."""
    lab.shell("client", "test -e key || ssh-keygen -q -t ed25519 -N '' -f key")
    key = (lab.folder / "key.pub").read_text()
    lab.shell("m3", "cat >>/root/.ssh/authorized_keys", input=key)
    to = f"sftp:root@{lab.addresses['m3']}:{path}"
    return lab.uc_json("backup", "set", "--to", to, "--ssh-key", "key", *password_file(lab))


def deploy_with_volumes(lab, project, **services):
    names = {one.split(":")[0] for spec in services.values() for one in spec.get("volumes", [])}
    compose = {"services": services, "volumes": {name: {} for name in names}}
    lab.uc("deploy", "-y", cwd=lab.project(project, json.dumps(compose)))


def shell_in(lab, project, script, **options):
    [replica] = [one for one in replicas(lab, project) if one["role"] == "server"]
    return in_replica(lab, replica, "sh", "-ec", script, **options).stdout.strip()


def problems(lab):
    return {one["kind"] for one in lab.uc_json("status", check=False)["problems"]}


def postgres(machines, **backup):
    return {
        "image": "${REGISTRY}/postgres",
        "environment": {"POSTGRES_DB": "shop", "POSTGRES_PASSWORD_FILE": "/etc/group"},
        "healthcheck": {"test": ["CMD", "pg_isready", "-h", "127.0.0.1"], "interval": "10s"},
        "volumes": ["data:/var/lib/postgresql/data"],
        "stop_signal": "SIGINT",
        "x-machines": machines,
        "x-backup": {"check": f"test $$({PSQL} -c 'SELECT count(*) FROM orders') -gt 0", **backup},
    }


def test_a_volume_is_backed_up_proven_and_restored(lab):
    assert use_sftp(lab, "/srv/first")["created"]
    app = idle("data:/data", x_machines=["m2"], x_backup={"check": "grep -q good /data/file"})
    deploy_with_volumes(lab, "notes", app=app)
    shell_in(lab, "notes", "echo good >/data/file; chown 12:34 /data/file")
    made = lab.uc_json("backup", "now")
    assert {(one["service"], one["state"]) for one in made} == {
        ("", "succeeded"),
        ("app", "succeeded"),
    }
    assert "restored, started and checked" in lab.uc("backup", "verify", "app").stdout

    shell_in(lab, "notes", "echo spoilt >/data/file")
    restored = lab.uc_json("backup", "restore", "app", "-y")
    assert "@sha256:" in restored["snapshot"]["image"]
    assert shell_in(lab, "notes", "cat /data/file; stat -c %u:%g /data/file") == "good\n12:34"
    kept = restored["result"]["kept"]["notes_data"]
    assert lab.shell("m2", f"cat /var/lib/docker/volumes/{kept}/_data/file").stdout == "spoilt\n"
    assert "uc-scratch" not in lab.docker("m2", "volume", "ls")
    assert PASSWORD not in lab.logs(lines=10_000)
    lab.uc("down", "-y", "--volumes", "--project-name", "notes")
    lab.uc("backup", "set", "--off")


@pytest.mark.slow
def test_a_backup_that_is_no_good_is_a_problem(lab):
    use_sftp(lab, "/srv/second")
    (lab.folder / "wrong").write_text("another")
    to = f"sftp:root@{lab.addresses['m3']}:/srv/second"
    flags = ("--to", to, "--ssh-key", "key", "--password-file", "wrong")
    assert "wrong password" in lab.uc("backup", "set", *flags, check=False).stderr

    options = {"dump": "cat /data/file; test ! -e /fail", "restore": "cat >/data/file"}
    app = idle("data:/data", x_backup=options | {"check": "grep -q good /data/file"})
    deploy_with_volumes(lab, "ledger", app=app)
    shell_in(lab, "ledger", "echo good >/data/file")
    lab.uc("backup", "now", "app")
    lab.uc("backup", "verify", "app", "cluster", check=False)

    # A dump that fails after some output, or has none, leaves no snapshot.
    for script, why in [("touch /fail", "exited 1"), ("rm /fail; : >/data/file", "is empty")]:
        shell_in(lab, "ledger", script)
        assert why in lab.uc("backup", "now", "app", check=False).stdout
    assert len(lab.uc_json("backup", "ls", "app")) == 1
    assert problems(lab) == {"backup_failed"}

    shell_in(lab, "ledger", "echo bad >/data/file")
    lab.uc("backup", "now", "app")
    first = lab.uc_json("backup", "ls", "app")[0]
    lab.uc("backup", "restore", "app", "-y", "--at", first["time"])
    assert shell_in(lab, "ledger", "cat /data/file") == "good"
    lab.uc("backup", "prune")
    assert len(lab.uc_json("backup", "ls", "app")) == 2
    lab.uc("down", "-y", "--volumes", "--project-name", "ledger")
    lab.uc("backup", "set", "--off")


@pytest.mark.slow
def test_backups_go_on_after_a_full_target_and_a_machine_that_died_in_one():
    with Lab.started() as lab:
        lab.shell(
            "m3", "mkdir -p /srv/small && mount -t tmpfs -o size=4m tmpfs /srv/small", cwd="/"
        )
        use_sftp(lab, "/srv/small/restic")
        deploy_with_volumes(lab, "photos", app=idle("data:/data", x_machines=["m2"]))
        shell_in(lab, "photos", "head -c 100000000 /dev/urandom >/data/file")
        digest = shell_in(lab, "photos", "sha256sum /data/file")
        assert "has room" in lab.uc("backup", "now", "app", check=False).stdout
        assert problems(lab) == {"backup_failed"}
        assert "nothing of" in lab.uc("backup", "ls", "app", check=False).stderr

        lab.shell("m3", "mount -o remount,size=400m /srv/small", cwd="/")
        with lab.background("client", "uc", "backup", "now", "app"):
            wait_until(lambda: lab.shell("m3", "ls /srv/small/restic/locks").stdout, "its lock")
            lab.control("kill", "m2")
        lab.control("start", "m2")
        await_ready(lab)
        lab.uc("backup", "now", "app")
        assert "backup_failed" not in problems(lab)
        shell_in(lab, "photos", "rm /data/file")
        lab.uc("backup", "restore", "app", "-y")
        assert shell_in(lab, "photos", "sha256sum /data/file") == digest
        lab.uc("backup", "prune")


@contextlib.contextmanager
def writing(lab):
    """Inserts rows one by one, and yields a function that returns the last acknowledged one."""
    shell_in(lab, "shop", f"{PSQL} -c 'CREATE TABLE orders (n serial, note text)'")
    insert = "INSERT INTO orders (note) VALUES (repeat(md5(random()::text), 30)) RETURNING n;"
    loop = f'yes "{insert}" | {PSQL} >/tmp/acknowledged'
    [replica] = replicas(lab, "shop")
    lab.docker(replica["machine"], "exec", "-d", replica["name"], "sh", "-c", loop)

    def acknowledged():
        return int(shell_in(lab, "shop", "tail -n 2 /tmp/acknowledged | head -n 1") or 0)

    wait_until(lambda: acknowledged() > 500, "the first rows")
    yield acknowledged


def rows_up_to(lab, last):
    return int(shell_in(lab, "shop", f"{PSQL} -c 'SELECT count(*) FROM orders WHERE n <= {last}'"))


@pytest.mark.slow
def test_postgres_survives_a_dead_target_a_killed_daemon_and_the_loss_of_its_machine():
    with Lab.started() as lab:
        publish(lab, "postgres", archive_of("postgres"))
        deploy_with_volumes(lab, "shop", db=postgres(["m2"], max_pause="8s"))
        with writing(lab) as acknowledged:
            with s3_server(lab):
                lab.uc("backup", "set", "--to", S3, *password_file(lab), env=S3_KEYS)
                before = acknowledged()
                assert "paused for" in lab.uc("backup", "now", "db").stdout
                assert "checked" in lab.uc("backup", "verify", "db").stdout

                # The daemon dies while the service is paused.
                stop = "until pkill -STOP -f 'restic.*kind=[f]iles'; do :; done"
                with lab.background("client", "uc", "backup", "now", "db"):
                    lab.shell("m2", stop)
                    lab.control("kill", "m2", "--only", "ucd")
                    stalled_at = acknowledged()
                    wait_until(lambda: acknowledged() > stalled_at, "writes to go on", timeout=20)
                await_ready(lab)
                wait_until(lambda: lab.uc("backup", "now", "db"), "the next backup", timeout=150)

            assert "refused" in lab.uc("backup", "now", "db", check=False).stdout
            assert "backup_failed" in problems(lab)

        lab.control("kill", "m2")
        with s3_server(lab):
            refusal = lab.uc("backup", "restore", "db", "-y", "-m", "m3", check=False)
            assert "uc machine rm m2" in refusal.stderr
            lab.uc("machine", "rm", "-y", "m2")
            lab.uc("backup", "restore", "db", "-y", "-m", "m3", check=False)
            deploy_with_volumes(lab, "shop", db=postgres(["m3"]))
            assert rows_up_to(lab, before) == before


@pytest.mark.slow
def test_a_whole_cluster_comes_back_from_the_repository():
    with Lab.started("--bare", "--machines", "2") as lab, s3_server(lab):
        lab.uc("machine", "init", "-y", f"root@{lab.addresses['m1']}")
        publish(lab, "postgres", archive_of("postgres"))
        deploy_with_volumes(lab, "shop", db=postgres([]))
        lab.uc("backup", "set", "--to", S3, *password_file(lab), env=S3_KEYS)
        with writing(lab) as acknowledged:
            before = acknowledged()
            lab.uc("backup", "now")
            time.sleep(1)
            lab.control("kill", "m1")

        flags = ("-y", "--context", "again", "--name", "m2", *password_file(lab))
        lab.uc("cluster", "restore", S3, f"root@{lab.addresses['m2']}", *flags, env=S3_KEYS)
        assert rows_up_to(lab, before) == before
        lab.uc("backup", "verify")

        # The repository opens without uc.
        env = S3_KEYS | {"RESTIC_REPOSITORY": S3, "RESTIC_PASSWORD": PASSWORD}
        assert "no errors were found" in lab.run("client", "restic", "check", env=env).stdout
