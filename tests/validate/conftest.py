import functools

import pytest
from builder.running import save  # noqa: F401

import sipcap


@pytest.fixture(scope="session")
def sample(samples):
    """Gives a sample's analysis and the folder of SIPp's files."""

    @functools.cache
    def analysed(name):
        return sipcap.analyze(samples / f"{name}.pcap.xz"), samples / f"{name}.sipp"

    return analysed
