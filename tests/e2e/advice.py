"""Runs the commands that uc's own messages suggest."""

import re


def suggested(result, lead):
    """Returns the command that follows `lead` in the output, up to the end of its line."""
    output = result.stdout + result.stderr
    found = re.search(re.escape(lead) + r"[^\n]*?:\s+(uc [^\n]+)", output)
    assert found, f"no advice begins with {lead!r} in:\n{output}"
    return found[1]


def follow(lab, result, lead, *, adding="", fill=None, **options):
    """Runs the suggested command in a shell. `fill` replaces placeholders such as MACHINE."""
    command = suggested(result, lead)
    for placeholder, word in (fill or {}).items():
        assert placeholder in command, command
        command = command.replace(placeholder, word)
    return lab.shell("client", f"{command} {adding}", **options)
