import pytest
from builder.running import save  # noqa: F401

import sipcap


@pytest.fixture
def read(save):  # noqa: F811
    """Analyses segments, and any other traffic among them, with a key log if there is one."""
    from tls_calls import as_frames

    def analysed(traffic, keys=None, **options):
        keys = keys.encode() if isinstance(keys, str) else keys
        return sipcap.analyze(save(as_frames(traffic)), keylog=keys and save(keys), **options)

    return analysed
