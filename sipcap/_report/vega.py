"""The script that draws a report's charts. vl-convert takes seconds to bundle it, so it is kept like
bytecode."""

import contextlib
import os
from functools import cache
from importlib.metadata import version
from importlib.util import cache_from_source
from pathlib import Path

import altair as alt

_VEGA_LITE = alt.VEGALITE_VERSION.rpartition(".")[0]
_KEPT = Path(cache_from_source(__file__)).with_name(f"vega-{_VEGA_LITE}-{version('vl-convert-python')}.js")


@cache
def vega_script(kept: Path = _KEPT) -> str:
    with contextlib.suppress(OSError):
        return kept.read_bytes().decode()
    import vl_convert

    # Its stub makes the optional `snippet` required.
    script = vl_convert.javascript_bundle(vl_version=_VEGA_LITE)  # type: ignore[call-arg]
    partial = kept.with_suffix(f".{os.getpid()}")
    with contextlib.suppress(OSError):  # an installation may be read-only
        try:
            kept.parent.mkdir(exist_ok=True)
            partial.write_bytes(script.encode())
            partial.replace(kept)
        finally:
            partial.unlink(missing_ok=True)
    return script
