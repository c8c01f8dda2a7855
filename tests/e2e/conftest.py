import os
import signal
import threading

import pytest

pytest.register_assert_rewrite("advice", "campaign", "cluster", "lab", "load", "terminal")
pytest.register_assert_rewrite("packages", "parity", "visitors")

from lab import UC_LAB, Lab, give_up  # noqa: E402

LONGEST_FILES = [
    "test_full_machine",
    "test_parity",
    "test_load",
    "test_campaign",
    "test_sleeping_machines",
    "test_backups",
    "test_alerts",
    "test_jobs",
    "test_snippets",
    "test_certificates",
    "test_ingress",
    "test_takeover",
    "test_quorum",
    "test_images",
    "test_deploy",
    "test_undo",
    "test_membership",
    "test_setup",
    "test_volumes",
    "test_maintenance",
    "test_aws",
    "test_isolation",
    "test_services",
    "test_sdk",
    "test_events",
    "test_containers",
    "test_streams",
    "test_revisions",
    "test_projects",
    "test_networks",
    "test_monitoring",
    "test_user_text",
    "test_released",
]


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="run the tests that are marked slow too")
    add = parser.getgroup("the fault campaign").addoption
    add("--seeds", default="1", metavar="FIRST[-LAST]", help="a lab for each")
    add("--rounds", type=int, default=4, help="for each seed")
    add("--figures", metavar="FILE", help="gets a line of JSON for each round")


def pytest_generate_tests(metafunc):
    if "seed" in metafunc.fixturenames:
        bounds = [int(one) for one in metafunc.config.getoption("seeds").split("-")]
        metafunc.parametrize("seed", range(bounds[0], bounds[-1] + 1))


def pytest_configure():
    # Treat SIGTERM like Ctrl-C, so that a terminated run still removes its labs.
    # Now and then xdist runs a worker's tests on another thread, which cannot set a handler.
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, signal.default_int_handler)


def pytest_collection_modifyitems(config, items):
    """Leaves out the slow tests unless --all is given, and starts the longest files first, so that
    the parallel workers finish close together.
    """
    if not config.getoption("all"):
        slow = [item for item in items if item.get_closest_marker("slow")]
        config.hook.pytest_deselected(items=slow)
        items[:] = [item for item in items if item not in slow]
    order = {name: place for place, name in enumerate(LONGEST_FILES)}
    items.sort(key=lambda item: order.get(item.path.stem, len(order)))


def pytest_runtest_setup():
    if os.geteuid() != 0:
        give_up("the lab needs root")
    if not UC_LAB.exists():
        pytest.fail(f"{UC_LAB} is not built")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if report.failed:
        for lab in Lab.running:
            report.sections.append((f"logs of the lab {lab.name}", lab.logs()))


@pytest.fixture(scope="module")
def lab():
    """A cluster of three machines, shared by the tests of one file."""
    with Lab.started() as started:
        yield started


@pytest.fixture(scope="module")
def bare_lab():
    """Three machines with only Docker and sshd, shared by the tests of one file."""
    with Lab.started("--bare") as started:
        yield started
