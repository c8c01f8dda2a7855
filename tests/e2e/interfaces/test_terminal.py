"""The command line at a real terminal, in real shells, and in pipes."""

import re

import pytest
from lab import Lab
from terminal import in_terminal

SHOP = """
    services:
      storefront:
        image: ${REGISTRY}/echo:v1
        x-ports: [8080/http]
        deploy: {replicas: 2}
"""
ESCAPE = "\x1b["


@pytest.fixture(scope="module")
def lab():
    with Lab.started("--machines", "1") as started:
        yield started


@pytest.fixture(scope="module")
def shop(lab):
    return lab.project("shop", SHOP)


@pytest.fixture
def deployed(lab, shop):
    if not lab.uc_json("ls"):
        lab.uc("deploy", "-y", cwd=shop)
    return shop


def test_the_prompt_takes_a_no_and_then_a_yes_shows_progress_in_place(lab, shop):
    with in_terminal(
        lab, "sh", "-c", 'uc deploy; echo "first $?"; uc deploy', cwd=shop
    ) as terminal:
        assert "+ add storefront/2 on m1" in terminal.expect("Go ahead? [y/N]")
        terminal.press("Enter")
        assert "nothing was changed" in terminal.expect("first 1")
        terminal.expect("Go ahead? [y/N]", times=2)
        assert lab.uc_json("ls") == []
        terminal.press("y", "Enter")
        progress = terminal.expect("exit 0").rpartition("[y/N] y")[2]
    assert "Committed revision 1" in progress
    # Each frame has taken the place of the one before.
    assert progress.count("storefront/1") == 1, progress
    assert "starting" not in progress


def test_tables_fit_and_no_color_is_obeyed(lab, deployed):
    script = "stty cols 60; uc ps; echo PLAIN; NO_COLOR=1 uc ps"
    with in_terminal(lab, "sh", "-c", script, cwd=deployed) as terminal:
        screen = terminal.expect("exit 0")
        painted, _, plain = terminal.tmux("capture-pane", "-p", "-e").partition("PLAIN")
    assert max(map(len, screen.splitlines())) <= 60, screen
    assert re.search(r"storefront/2 +m1 +running", screen) and "No room for" in screen
    assert ESCAPE in painted and ESCAPE not in plain
    piped = lab.uc("ps")
    assert "@sha256:" in piped.stdout and ESCAPE not in piped.stdout and piped.stderr == ""


def test_ls_and_ps_show_the_version_at_100_columns(lab, deployed):
    with in_terminal(lab, "sh", "-c", "uc ls; uc ps", cwd=deployed) as terminal:
        rows = [line for line in terminal.expect("exit 0").splitlines() if "storefront" in line]
    assert len(rows) == 3 and all("v1@" in row and len(row) <= 100 for row in rows), rows


@pytest.mark.parametrize("command", ["ps", "logs storefront", "events -f", "--help"])
def test_a_closed_pipe_is_quiet(lab, deployed, command):
    # The pipe has no reader before uc starts, and its parent ignores the signal.
    script = f"trap '' PIPE; exec 3> >(:); wait $!; uc {command} >&3"
    ended = lab.run("client", "bash", "-c", script + "; echo $?")
    assert (ended.stdout, ended.stderr) == ("141\n", "")


SHELLS = {
    "bash": (["bash", "--norc"], "source <(uc completion bash)"),
    "zsh": (["zsh", "-f"], "autoload compinit; compinit -D; source <(uc completion zsh)"),
    "fish": (["fish", "--no-config", "--private"], "uc completion fish | source"),
}


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_commands_flags_files_and_live_names(lab, deployed, shell):
    command, setup = SHELLS[shell]
    with in_terminal(lab, *command, cwd=deployed) as terminal:
        terminal.press(f"{setup}; echo rea''dy", "Enter")
        terminal.expect("ready")
        for typed, completed in [
            ("uc machine unco", "uc machine uncordon"),
            ("uc scale st", "uc scale storefront"),
            ("uc ps --sort=he", "uc ps --sort=health"),
            ("uc deploy -f comp", "uc deploy -f compose.yaml"),
        ]:
            terminal.press("C-u", typed, "Tab")
            terminal.expect(completed)
