"""Makes small images of real programs from Debian's packages, and installs nothing on the host.

An image has busybox, the listed paths of the packages with the libraries that they need, and the
files of its folder in images/. Those files make it start as Docker's official image does.
"""

import fcntl
import hashlib
import json
import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from conda import install_from_conda

CACHE = Path("/var/cache/uc-lab/parity")
OWN_FILES = Path(__file__).parent / "images"
# Debian has no Traefik.
TRAEFIK = Path("/var/cache/uc-lab/traefik")

PACKAGES = [
    *("busybox-static", "etcd-client", "etcd-server", "haproxy", "nginx"),
    *("mariadb-client-core", "mariadb-server", "postgresql-15", "redis-server"),
    *("php8.2-cli", "php8.2-fpm", "php8.2-mysql", "php8.2-pgsql", "php8.2-redis"),
]
USERS = {"root": 0, "www-data": 33, "mysql": 998, "postgres": 999, "nobody": 65534}
PATH = "/usr/local/bin:/usr/lib/postgresql/15/bin:/usr/sbin:/usr/bin:/bin"


@dataclass
class Image:
    # Glob patterns for the files and folders to take from the packages.
    paths: str
    # Dockerfile instructions.
    settings: list[str]


def starts(*command):
    return "CMD " + json.dumps(command)


ENTRYPOINT = 'ENTRYPOINT ["sh", "/entrypoint.sh"]'
IMAGES = {
    "nginx": Image(
        "usr/sbin/nginx etc/nginx/mime.types etc/nginx/fastcgi_params",
        [starts("nginx", "-g", "daemon off;"), "EXPOSE 80"],
    ),
    "php": Image(
        "usr/bin/php8.2 usr/sbin/php-fpm8.2 usr/share/zoneinfo/UTC usr/lib/php/*/mysql*.so"
        " usr/lib/php/*/pgsql.so usr/lib/php/*/igbinary.so usr/lib/php/*/redis.so",
        [starts("php-fpm8.2"), "EXPOSE 9000", "WORKDIR /var/www/html"],
    ),
    "mariadb": Image(
        "usr/sbin/mariadbd usr/bin/mariadb usr/bin/mariadb-install-db usr/bin/my_print_defaults"
        " usr/bin/resolveip usr/share/mysql/*.sql usr/share/mysql/english usr/share/mysql/charsets",
        [ENTRYPOINT, starts("mariadbd"), "EXPOSE 3306", "VOLUME /var/lib/mysql"],
    ),
    "postgres": Image(
        "usr/lib/postgresql/15/bin/initdb usr/lib/postgresql/15/bin/postgres"
        " usr/lib/postgresql/15/bin/pg_ctl usr/lib/postgresql/15/bin/pg_isready"
        " usr/lib/postgresql/15/bin/psql usr/lib/postgresql/15/lib/plpgsql.so"
        " usr/lib/postgresql/15/lib/dict_snowball.so usr/share/postgresql/15/[!m]*"
        " usr/share/zoneinfo/UTC",
        [
            *(ENTRYPOINT, starts("postgres"), "EXPOSE 5432"),
            *("ENV PGDATA=/var/lib/postgresql/data", "VOLUME /var/lib/postgresql/data"),
        ],
    ),
    "redis": Image(
        "usr/bin/redis-server usr/bin/redis-cli",
        [starts("redis-server", "--protected-mode", "no"), "WORKDIR /data", "VOLUME /data"],
    ),
    "etcd": Image("usr/bin/etcd usr/bin/etcdctl", [starts("etcd"), "EXPOSE 2379 2380"]),
    "haproxy": Image(
        "usr/sbin/haproxy",
        [starts("haproxy", "-W", "-db", "-f", "/etc/haproxy.cfg")],
    ),
    "traefik": Image("", ['ENTRYPOINT ["traefik"]', "EXPOSE 80"]),
}


def output_of(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def unpacked_packages():
    """Returns a folder into which PACKAGES and all that they depend on are unpacked."""
    root = CACHE / ("packages-" + hashlib.sha256(str(PACKAGES).encode()).hexdigest()[:12])
    if root.exists():
        return root
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        # With an empty list of installed packages, apt names every dependency.
        options = ("--simulate", "--no-install-recommends", "-oDir::State::status=/dev/null")
        names = re.findall(
            r"^Inst (\S+)", output_of("apt-get", "install", *options, *PACKAGES), re.M
        )
        subprocess.run(["apt-get", "download", "-qq", *names], cwd=scratch, check=True)
        for package in Path(scratch).glob("*.deb"):
            output_of("dpkg-deb", "--extract", package, f"{scratch}/root")
        Path(scratch, "root").rename(root)
    return root


def copy(packages, path, root):
    """Copies a path, as seen from inside `packages`, to the same place in `root`."""
    real_path = output_of("chroot", packages, "/bin/busybox", "realpath", path).strip()
    source, target = packages / real_path[1:], root / path[1:]
    target.parent.mkdir(parents=True, exist_ok=True)
    (shutil.copytree if source.is_dir() else shutil.copy)(source, target)
    return target


def copy_with_libraries(packages, path, root):
    target = copy(packages, path, root)
    if target.is_file() and target.read_bytes().startswith(b"\x7fELF"):
        [loader] = packages.glob("lib/*-linux-gnu/ld-linux*")
        listing = output_of("chroot", packages, f"/{loader.relative_to(packages)}", "--list", path)
        for library in re.findall(r"(/\S+) (?:=>|\(0x)", listing):
            copy(packages, library, root)


def fill(name, root):
    packages = unpacked_packages()
    copy(packages, "/bin/busybox", root)
    for applet in set(output_of(root / "bin/busybox", "--list").split()) - {"busybox"}:
        (root / "bin" / applet).symlink_to("busybox")
    for pattern in IMAGES[name].paths.split():
        for path in sorted(packages.glob(pattern)):
            copy_with_libraries(packages, f"/{path.relative_to(packages)}", root)
    for folder in ("etc", "run", "tmp", "usr/local/bin"):
        (root / folder).mkdir(parents=True, exist_ok=True)
    (root / "tmp").chmod(0o1777)
    users = USERS.items()
    (root / "etc/passwd").write_text("".join(f"{user}:x:{n}:{n}::/:/bin/sh\n" for user, n in users))
    (root / "etc/group").write_text("".join(f"{user}:x:{n}:\n" for user, n in users))
    if name == "traefik":
        install_from_conda(TRAEFIK, "traefik=3.7.1")
        output_of("strip", "-o", root / "usr/local/bin/traefik", TRAEFIK / "bin/traefik")
        # It needs no library, but it does need the loader.
        for loader in packages.glob("lib*/ld-linux*"):
            copy(packages, f"/{loader.relative_to(packages)}", root)
    if (OWN_FILES / name).exists():
        shutil.copytree(OWN_FILES / name, root, dirs_exist_ok=True)


def archive_of(name):
    """Returns the tar of an image's files, and makes it the first time."""
    sources = [Path(__file__), *sorted(filter(Path.is_file, (OWN_FILES / name).rglob("*")))]
    digest = hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()
    archive = CACHE / f"{name}-{digest[:12]}.tar"
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / "lock", "w") as lock, tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not archive.exists():
            root, draft = Path(scratch, "root"), Path(scratch, "image.tar")
            fill(name, root)
            output_of("tar", "--create", "--mode=a+rX", "--file", draft, "--directory", root, ".")
            draft.rename(archive)
    return archive


def publish(lab, name, archive):
    """Puts an image into the lab's registry."""
    settings = [f"--change={line}" for line in [f"ENV PATH={PATH}", *IMAGES[name].settings]]
    lab.docker("client", "import", *settings, archive, lab.image(name))
    lab.docker("client", "push", lab.image(name))
