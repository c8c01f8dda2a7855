"""Volumes, and the files that a project mounts, in real containers."""

import json
import signal

import pytest
from cluster import (
    await_ready,
    deploy,
    idle,
    in_replica,
    machine_states,
    remove_services,
    replicas,
    write,
)
from lab import wait_until

LISTING = "find . -printf '%p %y %m %U %G %T@ %n %l\\n' | sort; find . -type f | sort | xargs cksum"


@pytest.fixture(autouse=True)
def tidy(lab):
    yield
    remove_services(lab)


def only(lab, project):
    (replica,) = replicas(lab, project)
    return replica


def sh(lab, project, script, **options):
    return in_replica(lab, only(lab, project), "sh", "-ec", script, **options).stdout


def holders(lab, prefix):
    listed = lab.uc_json("volume", "ls")
    return {one["name"]: one["machine"] for one in listed if one["name"].startswith(prefix)}


def listing(lab, volume):
    (found,) = lab.uc_json("volume", "inspect", volume)
    return lab.shell(found["machine"], f"cd {found['mountpoint']}; {LISTING}").stdout


def deploy_database(lab, project):
    """Deploys a database with data. Returns the machine that it runs on, and another machine."""
    compose = """
        services:
          db:
            image: ${REGISTRY}/busybox
            command: [sh, -c, "trap 'echo flushed >/data/last; exit' TERM; sleep 3600 & wait"]
            deploy: {update_config: {monitor: 0s}}
            volumes: ["data:/data", /cache]
        volumes: {data: {labels: {tier: gold}}}
    """
    lab.uc("deploy", "-y", cwd=lab.project(project, compose))
    sh(lab, project, "echo rows >/data/table; echo warm >/cache/page")
    source = only(lab, project)["machine"]
    return source, next(machine for machine in lab.machines if machine != source)


def test_anonymous_volumes_and_those_of_the_image_pass_to_the_next_container(lab):
    for tag in (1, 2):
        recipe = f"FROM {lab.image('busybox')}\nVOLUME /declared\nENV TAG={tag}\n"
        lab.docker("client", "build", "-t", lab.image(f"cache:{tag}"), "-", input=recipe)
        lab.docker("client", "push", lab.image(f"cache:{tag}"))
    deploy(lab, "anon", cache=idle("/state", image="${REGISTRY}/cache:1"))
    before = only(lab, "anon")
    sh(lab, "anon", "echo one >/state/file; echo two >/declared/file")

    plan = deploy(lab, "anon", cache=idle("/state", image="${REGISTRY}/cache:2"))
    (change,) = plan["services"][0]["replica_changes"]
    assert change["stop_first"] and change["machine"] == before["machine"]
    assert sh(lab, "anon", "echo $TAG; cat /state/file /declared/file") == "2\none\ntwo\n"


def test_local_edits_arrive_unless_the_container_has_changed_the_file_too(lab):
    site = idle("./pages:/srv/pages:ro", "./one.conf:/etc/one.conf:ro", "./db:/db", "./log:/log")
    folder = write(lab, "site", site=site)

    def deploy_with(text, *flags):
        for name in ("pages/index.html", "one.conf", "db/seed", "log"):
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(text)
        return lab.uc("deploy", "-y", *flags, cwd=folder, check=False)

    read = "cat /srv/pages/index.html /etc/one.conf /db/seed /log"
    deploy_with("a").check_returncode()
    assert sh(lab, "site", read) == "aaaa"
    assert sh(lab, "site", "touch /srv/pages/new || echo refused") == "refused\n"
    sh(lab, "site", "printf + >>/db/seed; printf + >>/log")
    refused = deploy_with("b")
    assert refused.returncode == 1 and "./db/seed, ./log: changed both" in refused.stderr
    deploy_with("b", "--on-conflict", "keep").check_returncode()
    assert sh(lab, "site", read) == "bba+a+"
    deploy_with("c", "--on-conflict", "overwrite").check_returncode()
    deploy_with("d").check_returncode()
    assert sh(lab, "site", read) == "dddd"

    machine = only(lab, "site")["machine"]
    lab.uc("rm", "-y", "site.site")
    assert lab.shell(machine, "ls /var/lib/uc/files").stdout == ""
    assert len(holders(lab, "site")) == 2


def follow(lab, refusal, lead):
    """Runs the commands that the refusal gives after the words `lead`."""
    assert refusal.returncode == 1, refusal.stderr
    (line,) = [one for one in refusal.stderr.splitlines() if lead in one]
    for command in line.split(lead)[1].split(" && "):
        lab.uc(*command.split()[1:], "-y")


def read_in(lab, project, service, path):
    return lab.uc("exec", "-T", f"{service}.{project}", "cat", path).stdout


def test_local_paths_are_one_tree(lab):
    folder = write(
        lab,
        "tree",
        a=idle("./state/keys:/keys:ro", "./state/one.conf:/one.conf"),
        top=idle(".:/project:ro"),
        writer=idle("./state:/state"),
    )
    (folder / "state").mkdir()
    (folder / "state/one.conf").write_text("1")
    lab.uc("deploy", "-y", cwd=folder)
    lab.uc("exec", "-T", "writer.tree", "sh", "-c", "printf new >/state/keys/site.pem")
    assert read_in(lab, "tree", "a", "/keys/site.pem") == "new"
    assert read_in(lab, "tree", "top", "/project/state/keys/site.pem") == "new"
    assert read_in(lab, "tree", "a", "/one.conf") == "1"
    (volume,) = lab.uc_json("volume", "inspect", *holders(lab, "tree_"))
    assert len(volume["used_by"]) == 3


@pytest.mark.slow
def test_an_edit_is_undone_with_its_deploy_and_fixes_a_failed_first_deploy(lab):
    app = idle("./app.conf:/app.conf", healthcheck={"test": "grep good /app.conf"})
    app["command"][2] = "grep good /app.conf || exit 1; " + app["command"][2]
    folder = write(lab, "edit", app=app)
    for text, code, stands in [("bad", 3, None), ("good", 0, "good"), ("bad", 3, "good")]:
        (folder / "app.conf").write_text(text)
        assert lab.uc("deploy", "-y", cwd=folder, check=False).returncode == code
        assert stands is None or sh(lab, "edit", "cat /app.conf") == stands
    (folder / "app.conf").write_text("good too")
    lab.uc("deploy", "-y", cwd=folder)
    assert sh(lab, "edit", "cat /app.conf") == "good too"
    lab.uc("rollback", "-y", cwd=folder)
    assert sh(lab, "edit", "cat /app.conf") == "good"


@pytest.mark.slow
def test_a_kept_mount_is_not_mixed_and_a_rollback_removes_a_new_folder(lab):
    folder = write(lab, "mixed", app=idle("./db:/db"))

    def deploy_with(files, *flags):
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        lab.uc("deploy", "-y", *flags, cwd=folder)

    deploy_with({"db/main": "seed"})
    deploy_with({"db/extra/conf": "new"})
    assert "secret" not in lab.uc("rollback", "-y", cwd=folder).stdout
    assert sh(lab, "mixed", "ls /db") == "main\n"
    sh(lab, "mixed", "printf rows >/db/main")
    deploy_with({"db/main": "laptop", "db/wal": "laptop"}, "--on-conflict", "keep")
    assert sh(lab, "mixed", "ls /db; cat /db/main") == "main\nrows"


@pytest.mark.slow
def test_a_volume_gets_the_edits_that_it_has_missed(lab):
    def deploy_with(text, count):
        folder = write(lab, "missed", app=idle("./conf:/conf", deploy={"replicas": count}))
        (folder / "conf").write_text(text)
        lab.uc("deploy", "-y", cwd=folder)

    deploy_with("old", 1)
    deploy_with("new", 0)
    deploy_with("new", 1)
    assert sh(lab, "missed", "cat /conf") == "new"


@pytest.mark.slow
def test_a_file_inside_a_folder_that_is_too_large_to_send_gets_its_edits(lab):
    folder = write(lab, "large", app=idle("./data:/data"))
    (folder / "data").mkdir()
    lab.shell("client", "truncate -s 2G data/holes", cwd=folder)
    (folder / "data/conf").write_text("imported")
    lab.shell(
        "client", "tar -C data -c conf | uc volume import large_data-c2bbd0a0 -m m2", cwd=folder
    )
    lab.uc("deploy", "-y", cwd=folder)

    (folder / "data/conf").write_text("edited")
    write(lab, "large", app=idle("./data:/data"), reader=idle("./data/conf:/conf:ro"))
    assert "--on-conflict overwrite" in lab.uc("deploy", "-y", cwd=folder, check=False).stderr
    assert (
        "./data is not sent"
        in lab.uc("deploy", "-y", "--on-conflict", "overwrite", cwd=folder).stdout
    )
    (folder / "data/conf").write_text("again")
    lab.uc("deploy", "-y", cwd=folder)
    assert read_in(lab, "large", "reader", "/conf") == "again"
    assert read_in(lab, "large", "app", "/data/conf") == "again"


def test_services_go_to_the_machine_that_has_their_host_path(lab):
    lab.shell("m2", "mkdir -p /srv/shared/media; printf photo >/srv/shared/media/a")
    deploy(lab, "host", reader=idle("/srv/shared/media:/m:ro"), writer=idle("/srv/shared:/s"))
    assert [one["machine"] for one in replicas(lab, "host")] == ["m2", "m2"]
    lab.uc("down", "-y", "host")

    folder = write(lab, "host", writer=idle("/srv/shared:/s", x_machines="m1"))
    follow(lab, lab.uc("deploy", "-y", cwd=folder, check=False), "without that data: ")
    assert "/srv/shared is empty or missing on m1" in lab.uc("deploy", "-y", cwd=folder).stdout


def test_an_image_whose_volume_has_moved_stops_the_rollout(lab):
    for tag, path in {1: "/db/data", 2: "/db"}.items():
        recipe = f"FROM {lab.image('busybox')}\nVOLUME {path}\n"
        lab.docker("client", "build", "-t", lab.image(f"db:{tag}"), "-", input=recipe)
        lab.docker("client", "push", lab.image(f"db:{tag}"))
    deploy(lab, "moved", db=idle(image="${REGISTRY}/db:1"))
    sh(lab, "moved", "echo rows >/db/data/table")
    before = only(lab, "moved")["container_id"]

    folder = write(lab, "moved", db=idle(image="${REGISTRY}/db:2"))
    refused = lab.uc("deploy", "-y", cwd=folder, check=False)
    assert refused.returncode == 1 and "has moved from /db/data to /db" in refused.stderr
    assert only(lab, "moved")["container_id"] == before

    (volume,) = holders(lab, "moved.")
    assert f"old: {{name: {volume}, external: true}}" in refused.stderr
    compose = {
        "services": {"db": idle("old:/db", image="${REGISTRY}/db:2")},
        "volumes": {"old": {"name": volume, "external": True}},
    }
    lab.uc("deploy", "-y", cwd=lab.project("moved", json.dumps(compose)))
    assert sh(lab, "moved", "cat /db/table") == "rows\n"


@pytest.mark.slow
def test_a_moved_volume_is_noticed_under_a_mount_of_its_parent(lab):
    for tag, path in {1: "/db/data", 2: "/db"}.items():
        recipe = f"FROM {lab.image('busybox')}\nVOLUME {path}\n"
        lab.docker("client", "build", "-t", lab.image(f"parent:{tag}"), "-", input=recipe)
        lab.docker("client", "push", lab.image(f"parent:{tag}"))

    def files(tag, *more):
        return write(lab, "parent", db=idle("/db", *more, image=f"${{REGISTRY}}/parent:{tag}"))

    lab.uc("deploy", "-y", cwd=files(1))
    sh(lab, "parent", "echo rows >/db/data/table")
    assert "add `- /db/data`" in lab.uc("deploy", "-y", cwd=files(2), check=False).stderr
    lab.uc("deploy", "-y", cwd=files(2, "/db/data"))
    assert sh(lab, "parent", "cat /db/data/table") == "rows\n"


def test_a_volume_that_was_deleted_without_uc_is_not_made_again_unasked(lab):
    machine, _ = deploy_database(lab, "gone")
    lab.uc("down", "-y", "gone")
    wait_until(
        lambda: lab.shell(machine, "docker volume rm gone_data", check=False).returncode == 0,
        "the volume to be free",
    )
    folder = lab.folder / "gone"
    follow(lab, lab.uc("deploy", "-y", cwd=folder, check=False), "with a new one: ")
    lab.uc("deploy", "-y", cwd=folder)
    assert sh(lab, "gone", "ls /data; cat /cache/page") == "warm\n"


def test_create_export_import_and_rm(lab):
    lab.uc("volume", "create", "own", "-m", "m2", "-l", "tier=gold")
    compose = """
        services:
          app:
            image: ${REGISTRY}/busybox
            command: [sh, -c, "trap exit TERM; sleep 3600 & wait"]
            deploy: {update_config: {monitor: 0s}}
            volumes: ["own:/own"]
        volumes: {own: {external: true}}
    """
    lab.uc("deploy", "-y", cwd=lab.project("tar", compose))
    (own,) = lab.uc_json("volume", "inspect", "own")
    assert (own["machine"], own["labels"]) == ("m2", {"tier": "gold"})
    assert own["used_by"] == [only(lab, "tar")["name"]]
    assert "in use by tar.app" in lab.uc("volume", "rm", "-y", "own", check=False).stderr

    lab.uc("volume", "create", "half", "-m", "m3", "-l", "tier=gold")
    half = lab.uc("volume", "create", "half", "-m", "m1,m3", "-l", "tier=tin", check=False)
    assert (half.returncode, half.stdout.count("is ready")) == (4, 1), half.stderr
    lab.uc("volume", "rm", "-y", "half")

    sh(lab, "tar", "cd /own; seq 300000 >a; ln a b; ln -s a c; chown 7:8 . a; chmod 2750 .")
    lab.shell("client", "uc volume export own >own.tar; uc volume import twin -m m3 <own.tar")
    assert listing(lab, "twin") == listing(lab, "own")
    for script, error in {
        "uc volume import twin <own.tar": "never overwrites",
        "head -c 1000000 own.tar | uc volume import cut -m m3": "cannot be read",
        "uc volume import cut <own.tar": "say with -m",
        "uc volume export none": "there is no volume none",
    }.items():
        result = lab.shell("client", script, check=False)
        assert result.returncode == 1 and error in result.stderr
    lab.uc("volume", "rm", "-y", "-f", "twin", "cut")
    assert not {"twin", "cut"} & set(lab.uc("volume", "ls", "-q").stdout.split())
    assert holders(lab, "uc-staging") == {}


def test_move_takes_the_service_along_and_keeps_the_source(lab):
    source, target = deploy_database(lab, "move")
    sh(lab, "move", "cd /data; ln table twin; ln -s table link; chown 999:998 . table; chmod 700 .")

    moved = lab.uc_json("volume", "move", "-y", "move_data", target)
    assert only(lab, "move")["machine"] == target
    assert sh(lab, "move", "cat /data/table /data/last /cache/page") == "rows\nflushed\nwarm\n"
    kept = moved["result"]["kept"]["move_data"]
    assert holders(lab, "move_data") == {"move_data": target, kept: source}
    assert listing(lab, "move_data") == listing(lab, kept)
    assert lab.uc_json("volume", "inspect", "move_data")[0]["labels"]["tier"] == "gold"
    assert lab.uc_json("deploy", "-y", cwd=lab.folder / "move")["outcome"]["result"] == "unchanged"


def test_a_move_under_writes_stops_the_service_last_and_loses_nothing(lab):
    # Each round writes a row, changes a block in place, renames, links and removes.
    script = """
        trap exit TERM; cd /data; [ -e stop ] && while :; do sleep 3600 & wait; done
        head -c 60000000 /dev/urandom >table; mkdir old; touch stop
        for n in $$(seq 1000000); do
          echo $$n >>rows; echo $$n | dd of=table bs=4k seek=$$((n * 997 % 14000)) conv=notrunc
          touch -d '2001-02-03 04:05:06' table
          echo $$n >new; ln -f new twin; mv new old/$$n; rm -f old/$$((n - 20)); usleep 2000
        done 2>/dev/null
    """
    compose = {"services": {"db": idle("data:/data", script=script)}, "volumes": {"data": {}}}
    lab.uc("deploy", "-y", cwd=lab.project("busy", json.dumps(compose)))
    wait_until(lambda: sh(lab, "busy", "cat /data/rows"), "the first rows")
    source = only(lab, "busy")["machine"]
    target = next(machine for machine in lab.machines if machine != source)

    said = lab.uc("volume", "move", "-y", "busy_data", target).stderr
    assert said.index("copying what has changed") < said.index("Stopping what uses busy_data")
    assert only(lab, "busy")["machine"] == target
    (kept,) = holders(lab, "busy_data.moved")
    assert listing(lab, "busy_data") == listing(lab, kept)
    rows = sh(lab, "busy", "cat /data/rows").split()
    assert rows == [str(n) for n in range(1, len(rows) + 1)]


@pytest.mark.slow
def test_a_move_that_is_cut_off_leaves_the_service_its_data_and_finishes_when_repeated(lab):
    source, target = deploy_database(lab, "cut")
    # This much data makes the copy last long enough to be cut off in the middle.
    sh(lab, "cut", "dd if=/dev/zero of=/data/ballast bs=1M count=300")
    for cut in ("client", "target"):
        with lab.background("client", "uc", "volume", "move", "-y", "cut_data", target) as move:
            assert any(line.startswith("Copying ") for line in move.stderr)
            if cut == "client":
                move.send_signal(signal.SIGTERM)
            else:
                lab.control("kill", target)
            assert move.wait(120) != 0
        if cut == "target":
            lab.control("start", target)
            await_ready(lab)
        wait_until(lambda: sh(lab, "cut", "cat /data/table") == "rows\n", "the service to go on")
        assert holders(lab, "cut_data") == {"cut_data": source}

    sh(lab, "cut", "rm /data/ballast; echo later >>/data/table")
    lab.uc("volume", "move", "-y", "cut_data", target)
    assert only(lab, "cut")["machine"] == target
    assert sh(lab, "cut", "cat /data/table /cache/page") == "rows\nlater\nwarm\n"
    assert holders(lab, "uc-staging") == {}


@pytest.mark.slow
def test_a_lost_machines_data_is_waited_for_until_it_is_forgotten(lab):
    lab.uc("volume", "create", "lost_data", "-m", "m3")
    assert deploy_database(lab, "lost")[0] == "m3"
    lab.shell("m3", "mkdir /srv/lost; touch /srv/lost/file")
    deploy(lab, "paths", app=idle("/srv/lost:/lost:ro", "/state"))
    lab.uc("down", "-y", "paths")
    cron = idle(deploy={"update_config": {"order": "stop-first", "monitor": "0s"}})
    deploy(lab, "cron", app=cron | {"x-machines": "m3"})
    write(lab, "cron", app=cron | {"environment": {"V": "2"}})
    lab.control("kill", "m3")
    wait_until(lambda: machine_states(lab)["m3"] != "up", "m3 to be missed")

    def attempt(project):
        return lab.uc("deploy", "-y", cwd=lab.folder / project, check=False)

    assert "if it is off for good: uc machine rm m3" in attempt("cron").stderr
    follow(lab, attempt("paths"), "go on without that data: ")
    wait_until(lambda: attempt("cron").returncode == 0, "the singleton to start elsewhere")
    assert attempt("paths").returncode == 0
    assert "name it" in lab.uc("volume", "rm", "-y", "lost_data", check=False).stderr
    assert "Forgot" in lab.uc("volume", "rm", "-y", "lost_data", "-m", "m3").stdout
    refused = attempt("lost")
    assert "uc volume rm lost.db.1.cache-" in refused.stderr
    follow(lab, refused, "go on without that data: ")
    assert attempt("lost").returncode == 0
    assert sh(lab, "lost", "ls /data") == ""
