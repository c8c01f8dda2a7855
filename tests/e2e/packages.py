"""Turns a lab machine into a fresh Debian server, with an apt source that needs no network."""

import hashlib
import shutil
import subprocess
import tempfile
from pathlib import Path

from lab import ROOT

PACKAGES = ["caddy", "docker.io", "haproxy", "nftables", "wireguard-go"]
CACHE = Path("/var/cache/uc-lab") / "+".join(PACKAGES)

# The arguments are the packages to purge. apt then offers only those in the current folder.
PURGE = r"""
dpkg --purge "$@"
rm -rf /usr/sbin/policy-rc.d /etc/apt/sources.list.d/* /var/lib/apt/lists/*
install -d /srv/packages
install -m 644 ./* /srv/packages
echo 'deb [trusted=yes] file:/srv/packages ./' >/etc/apt/sources.list
"""

# Debian's own init script will start Docker. These settings keep it within the lab: it gets the
# lab's flags, mounts no cgroups, and does not insist on limits that a container may not grant.
MAKE_FRESH = rf"""
flags=$(sed -n 's/.* dockerd \(.*\) <.*/\1/p' /etc/init.d/docker)
rm -f /etc/init.d/docker /run/docker.sock /usr/share/docker.io/contrib/nuke-graph-directory.sh
{PURGE}
printf 'DOCKER_OPTS="%s"\nulimit() {{ :; }}\n' "$flags" >/etc/default/docker
echo 'cgroup /sys/fs/cgroup cgroup2 noauto' >>/etc/fstab
"""


def host_has_debians_packages():
    """Returns whether the host has all of PACKAGES, and with them all that they depend on."""
    if shutil.which("dpkg-query") is None:
        return False
    query = ["dpkg-query", "--show", "--showformat=${db:Status-Status} ", *PACKAGES]
    states = subprocess.run(query, capture_output=True, text=True).stdout.split()
    return states == ["installed"] * len(PACKAGES)


def index_entry(deb):
    control = subprocess.check_output(["dpkg-deb", "--field", deb], text=True)
    digest = hashlib.sha256(deb.read_bytes()).hexdigest()
    return f"{control}Filename: ./{deb.name}\nSize: {deb.stat().st_size}\nSHA256: {digest}\n"


def repository():
    """Returns a folder with the real packages and their index, downloading them the first time."""
    if not CACHE.exists():
        with tempfile.TemporaryDirectory(dir=CACHE.parent) as scratch:
            folder = Path(scratch) / "packages"
            folder.mkdir()
            subprocess.run(["apt-get", "download", "-qq", *PACKAGES], cwd=folder, check=True)
            (folder / "Packages").write_text("\n".join(map(index_entry, folder.glob("*.deb"))))
            folder.rename(CACHE)
    return CACHE


def make_fresh(lab, machine):
    """Purges the packages from the machine's private layer."""
    lab.control("kill", machine, "--only", "dockerd")
    lab.run(machine, "sh", "-ec", MAKE_FRESH, "-", *PACKAGES, cwd=repository())


def purge(lab, machine, *names):
    """Purges some of PACKAGES from the machine's private layer."""
    lab.run(machine, "sh", "-ec", PURGE, "-", *names, cwd=repository())


def unpack(lab, machine, name):
    """Adds a package's files, and those of all that it needs, to the machine's private layer."""
    folder = CACHE.with_name(f"unpacked-{name}")
    cpu = subprocess.check_output(["dpkg", "--print-architecture"], text=True).strip()
    fetch = [ROOT / "tools/fetch-debian", "--with-dependencies", "bookworm", cpu, folder, name]
    subprocess.run(fetch, check=True)
    lab.shell(machine, "tar -c . | tar -xC / --skip-old-files --keep-directory-symlink", cwd=folder)


def assert_no_haproxy_service(lab, machine):
    enabled = lab.shell(machine, "ls /etc/systemd/system/*.wants /etc/rc2.d").stdout.split()
    assert not {"haproxy.service", "S01haproxy"} & set(enabled)
    assert lab.run(machine, "pgrep", "-f", "/etc/haproxy/", check=False).returncode == 1
