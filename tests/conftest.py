"""Fixtures for what a machine may lack. With SIPCAP_NO_SKIPS set, a skip fails the run."""

import os
import shutil
import signal
from pathlib import Path

import pytest


def pytest_configure():
    """Under nohup or in the background these are ignored, and commands that tests signal would inherit
    that."""
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    represented = set()
    for item in items:
        if item.get_closest_marker("mostly_slow"):
            if item.function in represented:
                item.add_marker(pytest.mark.slow)
            represented.add(item.function)


@pytest.fixture(scope="session")
def reference_captures():
    """The folder that holds lab/, forms/ and public/, which are not in the repository."""
    folder = os.environ.get("SIPCAP_CAPTURES")
    if not folder:
        pytest.skip("SIPCAP_CAPTURES does not name the folder of reference captures")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def samples():
    return Path(__file__).parent.parent / "sample_pcaps"


@pytest.fixture(scope="session")
def program():
    """Gives the path of a program, or skips the test."""

    def find(name):
        return shutil.which(name) or pytest.skip(f"{name} is not installed")

    return find


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("SIPCAP_NO_SKIPS") and reporter.stats.get("skipped"):
        reporter.write_line("SIPCAP_NO_SKIPS is set and tests were skipped", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
