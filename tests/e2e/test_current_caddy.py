"""Runs the ingress's C++ tests against conda-forge's Caddy. They otherwise use Debian's."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from lab import ROOT

PREFIX = Path("/var/cache/uc-lab/caddy")


def test_the_ingress_works_with_a_current_caddy():
    if shutil.which("micromamba") is None:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up("a current Caddy needs micromamba")
    caddy = PREFIX / "bin/caddy"
    if not caddy.exists():
        install = ["micromamba", "create", "-qy", "-p", PREFIX, "-c", "conda-forge", "caddy>=2.11"]
        subprocess.run(install, check=True, timeout=600)
    result = subprocess.run(
        [ROOT / "build/tests/ingress_test", "--gtest_brief=1"],
        env=os.environ | {"UC_CADDY": str(caddy), "CI": "true"},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert result.returncode == 0, result.stdout + result.stderr
