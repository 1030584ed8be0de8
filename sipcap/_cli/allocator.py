"""Settings for jemalloc, which polars reads as it is imported."""

import os

_VARIABLE = "_RJEM_MALLOC_CONF"
_ONE_POOL = "narenas:1,oversize_threshold:0,dirty_decay_ms:-1,lg_extent_max_active_fit:20"


def keep_freed_memory() -> None:
    """By default each large column goes back to the system, and fresh pages are faulted in for the next.
    With one pool that keeps them, judging takes a tenth less time. It suits a process that then ends."""
    # A parent process that imported polars hands down polars' own settings, which name no pools.
    inherited = os.environ.get(_VARIABLE, "")
    if "narenas" not in inherited:
        os.environ[_VARIABLE] = f"{inherited},{_ONE_POOL}".lstrip(",")
