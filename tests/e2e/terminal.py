"""A real terminal on the lab's client, through tmux."""

import contextlib
import secrets
import shlex

from lab import wait_until


class Terminal:
    def __init__(self, lab):
        self._lab = lab
        self._server = secrets.token_hex(4)

    def tmux(self, *arguments):
        tmux = ["tmux", "-u", "-f", "/dev/null", "-S", f"/run/tmux-{self._server}"]
        return self._lab.run("client", *tmux, *arguments).stdout

    def screen(self):
        """Returns the text on the screen, including what has scrolled off it."""
        return self.tmux("capture-pane", "-p", "-J", "-S", "-")

    def expect(self, text, times=1):
        def seen():
            screen = self.screen()
            assert screen.count(text) >= times, screen
            return screen

        return wait_until(seen, f"{text!r} on the screen")

    def press(self, *keys):
        self.tmux("send-keys", *keys)


@contextlib.contextmanager
def in_terminal(lab, *command, cwd):
    """Runs the command in a terminal, which then shows `exit CODE`."""
    terminal = Terminal(lab)
    script = f'trap : INT; cd {shlex.quote(str(cwd))}; {shlex.join(command)}; echo "exit $?"; cat'
    terminal.tmux("new-session", "-d", "-x", 100, "-y", 30, "sh", "-c", script)
    try:
        yield terminal
    finally:
        terminal.tmux("kill-server")
