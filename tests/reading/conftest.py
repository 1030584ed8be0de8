import pytest
from builder.running import analyze, save  # noqa: F401

pytest.register_assert_rewrite("known_traffic")
