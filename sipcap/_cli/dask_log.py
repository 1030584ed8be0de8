"""dask logs tracebacks of what sipcap reports in a sentence."""

import os


def hide_dask_log() -> None:
    """Before dask is imported: it adds no handler of its own once the root logger has one."""
    if os.environ.get("SIPCAP_TRACEBACK"):
        return
    import logging

    handler = logging.StreamHandler()
    handler.addFilter(logging.Filter("sipcap"))
    logging.basicConfig(format="%(message)s", handlers=[handler])
