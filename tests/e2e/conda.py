"""Programs that Debian lacks."""

import os
import shutil
import subprocess

import pytest


def install_from_conda(folder, *packages):
    # Written last, so that an install that was cut short is made again.
    done = folder / "installed"
    if done.exists():
        return
    if shutil.which("micromamba") is None:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up(f"{folder.name} needs micromamba")
    shutil.rmtree(folder, ignore_errors=True)
    install = ["micromamba", "create", "-qy", "-p", folder, "-c", "conda-forge"]
    subprocess.run([*install, *packages], check=True, timeout=900)
    done.touch()
