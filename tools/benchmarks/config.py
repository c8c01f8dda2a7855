"""Times the reading of a Compose file: `uc config` against Docker Compose."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks import processes
from benchmarks.figures import Result, Series, ratio
from benchmarks.lab import Settings, from_conda

SERVICE = """\
  web{number}:
    <<: *common
    image: shop/web{number}:${{TAG:-1.0}}
    command: [serve, --port, "8080"]
    environment:
      NAME: web{number}
      DATABASE_URL: postgres://${{DB_HOST:-db}}/shop
    ports: ["{port}:8080"]
    volumes: ["data:/data:ro"]
    healthcheck: {{test: [CMD, check], interval: 5s}}
    deploy: {{replicas: 2, resources: {{limits: {{memory: 256M}}}}}}
"""
HEAD = "name: shop\nx-common: &common\n  restart: always\nvolumes: {data: {}}\nservices:\n"


def measure(settings: Settings) -> Iterator[Result]:
    compose = from_conda("docker-compose", "5.5.1")
    for size in (3, 500):
        ours, theirs = Series("uc config"), Series("docker compose config")
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "compose.yaml")
            services = (SERVICE.format(number=n, port=10000 + n) for n in range(size))
            file.write_text(HEAD + "".join(services))
            commands = (
                (ours, [str(settings.programs / "uc"), "config", "-f", str(file)]),
                (theirs, [compose, "-f", str(file), "config"]),
            )
            for series, command in commands * (3 * settings.repeats):
                run = processes.run(command)
                if f"shop/web{size - 1}:1.0" not in run["output"]:
                    raise RuntimeError(f"{series.name} did not print the project")
                series.samples.append(run["end"] - run["start"])
        figure = ratio("Compose / uc", theirs, ours, "at least", 3)
        yield Result(f"config of {size} services", [ours, theirs], [figure])
