"""Runs the snippets' C++ tests against conda-forge's Caddy. They otherwise use Debian's."""

import os
import subprocess
from pathlib import Path

import pytest
from conda import install_from_conda
from lab import ROOT

PREFIX = Path("/var/cache/uc-lab/caddy")


@pytest.mark.slow
def test_snippets_work_with_a_current_caddy():
    install_from_conda(PREFIX, "caddy>=2.11")
    result = subprocess.run(
        [ROOT / "build/tests/caddy_test", "--gtest_brief=1"],
        env=os.environ | {"UC_CADDY": str(PREFIX / "bin/caddy"), "CI": "true"},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert result.returncode == 0, result.stdout + result.stderr
