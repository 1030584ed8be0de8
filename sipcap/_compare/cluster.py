"""Analyses runs on a dask.distributed cluster. Paths go out, and digests come back."""

from collections.abc import Generator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from sipcap._cluster import Cluster, begin_task
from sipcap._compare.digest import Options, Outcome, attempt
from sipcap._compare.processes import Paths


def on_cluster(runs: list[Paths], options: Options, address: str) -> Generator[tuple[Paths, Outcome]]:
    """Gives outcomes as they come. Closing the generator withdraws the tasks."""
    tasks = {paths: (Path(paths[0]).name, (list(paths), asdict(options))) for paths in runs}
    with Cluster(address, "; with --out, finished runs are not redone") as cluster:
        yield from cluster.run(__name__, tasks)


def work(paths: list[str], options: dict[str, Any]) -> Outcome:
    """Runs on a worker."""
    return attempt(paths, Options(**options), begin_task(paths))
