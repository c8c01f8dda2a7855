"""Installs programs that Debian lacks from conda-forge."""

import shutil
import subprocess
from pathlib import Path

from lab import give_up

GRPCURL = Path("/var/cache/uc-lab/grpcurl")


def install_from_conda(folder, *packages):
    # This marker is written last, so that an install that was cut short is made again.
    done = folder / "installed"
    if done.exists():
        return
    if shutil.which("micromamba") is None:
        give_up(f"{folder.name} needs micromamba")
    shutil.rmtree(folder, ignore_errors=True)
    install = ["micromamba", "create", "-qy", "-p", folder, "-c", "conda-forge"]
    subprocess.run([*install, *packages], check=True, timeout=900)
    done.touch()


def grpcurl(lab, *words, data="{}", **options):
    """Runs grpcurl on the socket of m1. If the first word is a method, `data` is the request."""
    install_from_conda(GRPCURL, "grpcurl")
    shutil.copy(GRPCURL / "bin/grpcurl", lab.folder)
    flags = ("-plaintext", *(("-d", "@") if "/" in words[0] else ()))
    return lab.run(
        "m1", "./grpcurl", *flags, "unix:///run/uc/uc.sock", *words, input=data, **options
    )
