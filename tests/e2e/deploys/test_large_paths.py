"""Local paths that are too large for the store, and go to the machines as blobs."""

import hashlib
import os

import pytest
from cluster import await_ready, idle, in_replica, machine_states, replicas, write
from lab import Lab, wait_until
from terminal import in_terminal

BLOBS = "/var/lib/uc/blobs"


@pytest.fixture(scope="module")
def lab():
    with Lab.started("--machines", "2") as started:
        yield started


def fill(path, size=4 << 20):
    """Writes noise to the file, and returns its MD5."""
    noise = os.urandom(size)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(noise)
    return hashlib.md5(noise).hexdigest()


def sums(lab, project, path):
    """Returns the MD5s that the file has in the project's replicas."""
    found = replicas(lab, project)
    return {in_replica(lab, one, "md5sum", path).stdout.split()[0] for one in found}


def blobs(lab, machines=None, larger_than="0"):
    """Returns the blobs' files on each machine."""
    find = ("find", BLOBS, "-type", "f", "-size", f"+{larger_than}")
    return {one: set(lab.run(one, *find).stdout.split()) for one in machines or lab.machines}


def test_a_large_path_is_pushed_once_for_all_its_services(lab):
    folder = write(lab, "site", **{name: idle("./pages:/pages:ro") for name in ("a", "b", "c")})
    noise = fill(folder / "pages/noise")
    before = blobs(lab)
    assert "Pushing" not in lab.uc("deploy", "--dry-run", cwd=folder).stderr
    assert blobs(lab) == before

    assert lab.uc("deploy", "-y", cwd=folder).stderr.count("Pushing ./pages: 4.2 MB") == 1
    assert sums(lab, "site", "/pages/noise") == {noise}
    assert [len(files - before[machine]) for machine, files in blobs(lab).items()] == [1, 1]
    again = lab.uc("deploy", "-y", "--format", "json", cwd=folder)
    assert ("Pushing" in again.stderr, '"unchanged"' in again.stdout) == (False, True)


@pytest.mark.slow
def test_what_the_plan_showed_runs_and_a_declined_plan_sends_nothing(lab):
    folder = write(lab, "asked", app=idle("./pages:/pages:ro", "./model:/model:ro"))
    planned = fill(folder / "pages/noise")
    model = fill(folder / "model")
    before = blobs(lab)
    with in_terminal(lab, "uc", "deploy", cwd=folder) as terminal:
        terminal.expect("[y/N]")
        terminal.press("n", "Enter")
        terminal.expect("exit ")
    assert blobs(lab) == before

    with in_terminal(lab, "uc", "deploy", cwd=folder) as terminal:
        terminal.expect("[y/N]")
        edited = fill(folder / "pages/noise")
        terminal.press("y", "Enter")
        terminal.expect("exit 0")
    assert (sums(lab, "asked", "/pages/noise"), sums(lab, "asked", "/model")) == (
        {planned},
        {model},
    )

    assert "Pushing ./model" not in lab.uc("deploy", "-y", cwd=folder).stderr
    assert sums(lab, "asked", "/pages/noise") == {edited}
    lab.uc("rollback", "-y", cwd=folder)
    assert sums(lab, "asked", "/pages/noise") == {planned}


@pytest.mark.slow
def test_paths_that_fit_the_store_only_one_by_one_are_deployed(lab):
    folder = write(lab, "parts", app=idle(*(f"./p{one}:/p{one}:ro" for one in range(20))))
    noises = [fill(folder / f"p{one}/noise", 200 << 10) for one in range(20)]
    lab.uc("deploy", "-y", cwd=folder)
    found = in_replica(lab, replicas(lab, "parts")[0], "sh", "-c", "md5sum /p*/noise").stdout
    assert set(found.split()[::2]) == set(noises)


@pytest.mark.slow
def test_a_large_writable_path_is_seeded_edited_and_rolled_back(lab):
    folder = write(lab, "app", app=idle("./app:/app"), reader=idle("./app/lib:/app/lib:ro"))
    (folder / "app").mkdir()
    (folder / "app/conf").write_text("one")
    first = fill(folder / "app/lib/noise", 70 << 20)
    lab.uc("deploy", "-y", cwd=folder)
    assert sums(lab, "app", "/app/lib/noise") == {first}
    lab.uc("exec", "-T", "app", "sh", "-c", "printf theirs >/app/conf", cwd=folder)

    second = fill(folder / "app/lib/noise", 70 << 20)
    archives = blobs(lab, larger_than="8k")
    assert "gets the new ./app/lib/noise" in lab.uc("deploy", "--dry-run", cwd=folder).stdout
    assert blobs(lab, larger_than="8k") == archives
    lab.uc("deploy", "-y", cwd=folder)
    assert sums(lab, "app", "/app/lib/noise") == {second}
    lab.uc("rollback", "-y", cwd=folder)
    assert sums(lab, "app", "/app/lib/noise") == {first}

    (folder / "app/conf").write_text("mine")
    refused = lab.uc("deploy", "-y", cwd=folder, check=False)
    assert "./app/conf: changed both here and in the container" in refused.stderr
    assert lab.uc("exec", "-T", "app", "cat", "/app/conf", cwd=folder).stdout == "theirs"


@pytest.mark.slow
def test_a_cut_push_leaves_nothing(lab):
    folder = write(lab, "cut", app=idle("./pages:/pages:ro"))
    (folder / "pages").mkdir()
    (folder / "pages/text").write_text(os.urandom(100 << 20).hex())
    before = blobs(lab)
    with in_terminal(lab, "uc", "deploy", "-y", cwd=folder) as terminal:
        terminal.expect("-] ")
        wait_until(lambda: blobs(lab) != before, "the push to arrive")
        terminal.press("C-c")
        terminal.expect("pushing ./pages: interrupted")
    wait_until(lambda: blobs(lab) == before, "the partial blob to go")


@pytest.mark.slow
def test_blobs_that_no_kept_revision_names_are_pruned(lab):
    lab.uc("cluster", "set", "--keep-revisions", "1")
    folder = write(lab, "pruned", app=idle("./pages:/pages:ro"))
    added = []
    for _ in range(4):
        before = blobs(lab)["m2"]
        fill(folder / "pages/noise")
        lab.uc("deploy", "-y", cwd=folder)
        added += blobs(lab)["m2"] - before
    lab.shell("m2", f"touch -d '2 hours ago' {BLOBS}/*")
    lab.control("kill", "m2", "--only", "ucd")
    await_ready(lab)
    wait_until(lambda: added[0] not in blobs(lab)["m2"], "the oldest blob to go")
    assert added[-1] in blobs(lab)["m2"]


@pytest.mark.slow
def test_files_reach_a_new_machine_outlive_the_first_and_return_after_a_restore():
    with Lab.started("--bare") as lab:
        hosts = {name: f"root@{address}" for name, address in lab.addresses.items()}
        lab.uc("machine", "init", hosts["m1"], "-y")
        lab.uc("cluster", "set", "--repair", "off")
        folder = write(lab, "shop", app=idle("./pages:/pages:ro"), small=idle("./conf:/conf:ro"))
        noise = fill(folder / "pages/noise")
        fill(folder / "conf", 100 << 10)
        lab.uc("deploy", "-y", cwd=folder)
        lab.uc("cluster", "backup", "backup")
        assert (lab.folder / "backup").stat().st_size < 1 << 20

        def held_on(machine):
            (app,) = (one for one in replicas(lab, "shop") if one["service"] == "app")
            assert app["machine"] == machine
            return in_replica(lab, app, "md5sum", "/pages/noise").stdout.split()[0]

        lab.uc("machine", "add", hosts["m2"], "-y")
        lab.uc("machine", "rm", "m1", "-y")
        assert (set(machine_states(lab)), held_on("m2")) == ({"m2"}, noise)
        assert noise in lab.uc("job", "run", "app", "md5sum", "/pages/noise", cwd=folder).stdout

        lab.control("kill", "m2")
        restored = lab.uc(
            "cluster", "restore", "backup", hosts["m3"], "-n", "m3", "-y", check=False
        )
        said = restored.stdout + restored.stderr
        assert (restored.returncode, "To send them again, run `uc deploy`" in said) == (4, True)
        assert "small" in {
            one["service"] for one in replicas(lab, "shop") if one["machine"] == "m3"
        }
        lab.uc("deploy", "-y", cwd=folder)
        assert held_on("m3") == noise
