"""logs, exec, proxy and cp. The client enters at m1, so `app/2` is reached through the relay."""

import contextlib
import json
import re
import signal
import threading

import pytest
from cluster import replicas, write
from lab import Lab, wait_until
from terminal import in_terminal

# This script prints numbers, every third one on stderr, and keeps counting across its restarts.
# When it ends, it prints how far it got.
APP = """
mkdir -p /www; echo $$VERSION > /www/index.html; httpd -p 127.0.0.1:80 -h /www
nc -ll -p 81 -e wc -c &
trap 'touch /tmp/end' TERM
n=$$(cat /tmp/n 2>/dev/null || echo 0)
until rm /tmp/end 2>/dev/null; do
  n=$$((n + 1)); echo $$n > /tmp/n
  if [ $$((n % 3)) = 0 ]; then echo $$n >&2; else echo $$n; fi
  sleep 0.1
done
printf "end $$n"; exit 1
"""
ODD = "head -c 100000 /dev/zero | tr '\\0' x; printf '\\n\\033[2Jlast\\n'; exec sleep 9999"


def shell(script, **more):
    return {"image": "${REGISTRY}/busybox", "command": ["sh", "-c", script], **more}


def project(lab, version, **more):
    app = shell(APP, environment={"VERSION": version}, deploy={"replicas": 2}, restart="always")
    return write(
        lab,
        "shop",
        app=app | more,
        framed=shell(ODD, init=True),
        raw=shell(ODD, init=True, tty=True),
        mute=shell("exec sleep 9999", init=True, logging={"driver": "none"}),
    )


@pytest.fixture(scope="module")
def lab():
    with Lab.started("--machines", "2") as started:
        started.uc("deploy", "-y", "--skip-health", cwd=project(started, "v1"))
        wait_until(
            lambda: {one["state"] for one in replicas(started, "shop")} == {"running"}, "replicas"
        )
        yield started


def app_on(lab, machine):
    return next(
        f"app/{one['slot']}"
        for one in replicas(lab, "shop")
        if (one["service"], one["machine"]) == ("app", machine)
    )


def log(lab, *arguments, **options):
    return list(
        map(json.loads, lab.uc("logs", "-o", "json", *arguments, **options).stdout.splitlines())
    )


def runs(lab, machine, command):
    return command in lab.run(machine, "ps", "-eo", "args").stdout.splitlines()


def numbers(lines, **where):
    """Returns the numbers that one replica has printed, in order."""
    mine = [one["line"] for one in lines[:] if where.items() <= one.items()]
    return sorted(int(text) for text in mine if text.isdigit())


def has_no_gaps(counted):
    """Returns whether no number is missing. The last two are ignored, because in a replica that
    still runs, stdout may have overtaken stderr.
    """
    return counted[:-2] == list(range(1, len(counted) - 1))


@contextlib.contextmanager
def following(lab, *arguments):
    """Follows the logs, and yields the list to which their lines are added."""
    lines = []
    with lab.background("client", "uc", "logs", "-f", "-o", "json", *arguments) as process:
        reader = threading.Thread(
            target=lambda: [lines.append(json.loads(one)) for one in process.stdout]
        )
        reader.start()
        try:
            yield lines
        finally:
            process.send_signal(signal.SIGINT)
            reader.join()
        assert process.wait() == 0, process.stderr.read()


def test_logs_are_merged_and_long_or_escaped_lines_survive(lab):
    wait_until(lambda: len(log(lab, "app", "-n", "5")) == 10, "five lines of each replica")
    lines = log(lab, "app", "-n", "all")
    assert [one["time"] for one in lines] == sorted(one["time"] for one in lines)
    assert {one["machine"] for one in lines} == {"m1", "m2"}
    window = log(lab, "app", "--since", lines[2]["time"], "--until", lines[6]["time"])
    assert window == lines[2:7]

    text = lab.uc("service", "logs", "app", "--utc", "-m", "m2", "-n", "6")
    shape = r"^[-\d]+T[\d:.]+Z m2 app/\d r1 +\| (\d+)$"
    assert {int(n) % 3 for n in re.findall(shape, text.stderr, re.M)} == {0}
    assert {int(n) % 3 for n in re.findall(shape, text.stdout, re.M)} == {1, 2}

    wait_until(lambda: lab.uc("logs", "framed", "raw").stdout.count("last") == 2, "the long lines")
    whole = lab.uc("logs", "-o", "json", "-n", "2", cwd=lab.folder / "shop")
    lines = list(map(json.loads, whole.stdout.splitlines()))
    for service in ("framed", "raw"):
        texts = [one["line"] for one in lines if one["service"] == service]
        assert texts == ["x" * 100000, "\x1b[2Jlast"]
    assert re.search(r"shop.mute.1.r1 on m\d cannot be read: .* does not support", whole.stderr)
    assert lab.uc("logs", "mute", check=False).returncode == 1


def test_exec_is_a_pipe_with_an_exit_code(lab):
    far = app_on(lab, "m2")
    script = 'cat; echo "$A $(id -u) $PWD" >&2; exit 7'
    flags = ("-it", "-u", "12", "-e", "A=b", "-w", "/tmp", "--container", far[-1])
    result = lab.uc("exec", *flags, "app", "sh", "-c", script, input="hi\n", check=False)
    assert (result.returncode, result.stdout, result.stderr) == (7, "hi\n", "b 12 /tmp\n")

    lab.shell(
        "client",
        f"""head -c 5000000 /dev/urandom > noise
        uc exec -T {far} cat < noise | cmp - noise
        test "$(echo 'echo shell' | uc service exec {app_on(lab, "m1")})" = shell
        test "$(yes | uc exec {far} head -n 1)" = y""",
    )
    for command, code in (("nothing", 127), ("/tmp", 126)):
        result = lab.uc("exec", far, command, check=False)
        assert (result.returncode, result.stdout) == (code, "")
        assert command in result.stderr
    assert lab.uc("exec", "-d", far, "nothing", check=False).returncode == 127
    lab.uc("exec", "-d", far, "sleep", "700")
    wait_until(lambda: runs(lab, "m2", "sleep 700"), "the detached command")


def test_signals_reach_the_command_and_a_lost_client_leaves_nothing(lab):
    far = app_on(lab, "m2")
    script = "trap 'exit 5' TERM; echo up; sleep 701 & wait"
    flooded = ("sh", "-c", 'exec uc exec "$@" < /dev/zero', "sh", far, "sh", "-c")
    with lab.background("client", *flooded, script) as process:
        assert process.stdout.readline() == "up\n"
        process.terminate()
        assert process.wait(60) == 5
    with lab.background("client", *flooded, "trap '' HUP; sleep 702 & wait"):
        wait_until(lambda: runs(lab, "m2", "sleep 702"), "the command")
    wait_until(lambda: not runs(lab, "m2", "sleep 702"), "the command's end")


def test_exec_at_a_terminal(lab):
    far = app_on(lab, "m2")
    script = f"""mode=$(stty -g)
    check() {{ echo "code $?"; [ "$mode" = "$(stty -g)" ] && echo restored; }}
    uc exec {far} sh -c 'echo "first $(stty size)"'
    uc exec {far}; check
    sh -c 'echo $$ > pid; exec uc exec {far} sh -c "echo second; sleep 703"'; check
    trap : INT
    uc exec -T {far} sh -c 'trap "exit 9" INT; echo third; sleep 704 & wait'; check"""
    with in_terminal(lab, "sh", "-c", script, cwd=lab.folder) as terminal:
        assert "first 30 100" in terminal.expect("/ # ")
        terminal.press("sh -c 'while sleep 0.2; do stty size; done'", "Enter")
        terminal.expect("\n30 100")
        terminal.tmux("resize-window", "-x", 90, "-y", 20)
        terminal.expect("20 90")
        terminal.press("C-c")
        terminal.expect("/ # ", times=2)
        terminal.press("exit 3", "Enter")
        terminal.expect("code 3\nrestored\nsecond")

        lab.shell("client", "kill $(cat pid)")
        terminal.expect("code 143\nrestored\nthird")
        terminal.press("C-c")
        terminal.expect("code 9\nrestored")
    wait_until(lambda: not runs(lab, "m2", "sleep 703"), "the command's end")


def test_cp_goes_both_ways(lab):
    far = app_on(lab, "m2")
    lab.shell(
        "client",
        f"""mkdir -p site/sub out; head -c 3000000 /dev/urandom > site/sub/big
        ln -s sub/big site/link; chown 7:8 site/sub/big
        uc cp site {far}:/new; uc cp -a site {far}:/new; uc cp site/. {far}:new/site/sub
        test "$(uc exec {far} stat -c %u /new/sub/big /new/site/sub/big | xargs)" = "0 7"
        uc cp {far}:/new/. out; cmp out/site/sub/sub/big site/sub/big; test -L out/link
        uc cp -L {far}:/new/link plain; test ! -L plain; cmp plain site/sub/big
        echo other > file; uc cp file {far}:/new/link
        uc cp {far}:/new/sub - >sub.tar; cat sub.tar | uc cp - {far}:/tmp
        test "$(uc exec {far} cat /tmp/sub/big)" = other""",
    )
    for source, target, why in (
        (f"{far}:/nothing", ".", "no such file"),
        ("file", f"{far}:/nothing/", "no folder /nothing/"),
        ("file", f"{far}:/nothing/file", "no such file"),
        ("site", f"{far}:/tmp/sub/big", "onto the file"),
        ("-", f"{far}:/tmp", "tar"),
    ):
        result = lab.uc("cp", source, target, input="no tar" * 200, check=False)
        assert result.returncode == 1 and why in result.stderr, result


def test_logs_and_proxy_go_on_through_a_restart_and_a_rollout(lab):
    def ends(lines):
        return [one for one in lines if one["line"].startswith("end")]

    with (
        following(lab, "app", "-n", "all") as lines,
        lab.background("client", "uc", "proxy", app_on(lab, "m2"), "8000:80") as web,
        lab.background("client", "uc", "proxy", "app", "81") as count,
    ):
        assert "127.0.0.1:8000" in web.stdout.readline()
        assert "127.0.0.1:81" in count.stdout.readline()
        fetch = "curl -sS --noproxy '*' http://127.0.0.1:8000/"
        assert (
            lab.shell("client", f"{fetch}'?[1-30]' -Z --parallel-immediate").stdout == "v1\n" * 30
        )
        # The server answers only after the client has closed its half of the connection.
        half = "head -c 3000000 /dev/zero | busybox nc 127.0.0.1 81"
        assert lab.shell("client", half).stdout.strip() == "3000000"

        lab.uc("exec", "-d", app_on(lab, "m2"), "touch", "/tmp/end")
        wait_until(lambda: ends(lines), "the run's end")
        ended = ends(lines)[0]
        wait_until(
            lambda: any(
                one["replica"] == ended["replica"]
                and one["time"] > ended["time"]
                and one["line"].isdigit()
                for one in lines[:]
            ),
            "the next run",
        )
        lab.uc("deploy", "-y", cwd=project(lab, "v2"))
        wait_until(lambda: lab.shell("client", fetch).stdout == "v2\n", "the new version")
        wait_until(lambda: len(ends(lines)) == 3, "the old replicas' last lines")
        wait_until(lambda: len({one["replica"] for one in lines[:]}) == 4, "the new replicas")

    for name in {one["replica"] for one in lines}:
        counted = numbers(lines, replica=name)
        assert has_no_gaps(counted)
        last = {"replica": name, "line": f"end {len(counted)}"}
        assert name.endswith("r2") or any(last.items() <= one.items() for one in lines)


def test_a_failed_deploy_names_the_command_that_shows_its_output(lab):
    for more, words in (
        ({"x-pre_deploy": {"command": ["sh", "-c", "echo no schema; exit 1"]}}, "no schema"),
        (shell("echo no config; exit 1"), "no config"),
    ):
        failed = lab.uc("deploy", "-y", cwd=project(lab, "v3", **more), check=False)
        command = re.search(r"See its output: uc logs (app/\w+ --revision \d)\n", failed.stderr)
        assert command, failed.stderr
        assert {one["line"] for one in log(lab, *command[1].split())} == {words}


def test_streams_work_without_quorum_and_a_dead_machine_costs_a_warning(lab):
    near = app_on(lab, "m2")
    with following(lab, "app", "-n", "all", "--revision", "2") as lines:
        wait_until(lambda: len({one["machine"] for one in lines[:]}) == 2, "both machines")
        lab.control("kill", "m1")
        result = lab.uc("logs", "app", "-n", "3", "--revision", "2", on="m2")
        assert "the logs on m1 cannot be read" in result.stderr
        assert "m2 app/" in result.stdout
        copied = lab.shell("m2", f"uc cp {near}:/tmp/n n; uc exec app cat /www/index.html")
        assert copied.stdout == "v2\n"
        later = int((lab.folder / "n").read_text().strip() or 1) + 3
        wait_until(lambda: later in numbers(lines, machine="m2"), "the follower to go on at m2")
    assert has_no_gaps(numbers(lines, machine="m2"))
