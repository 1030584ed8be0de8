"""Imports point one way."""

import ast
import graphlib
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parent.parent / "sipcap"
LAYERS = [
    "_facts",
    "_attempts",
    "_load",
    "_measures",
    "_assess",
    "_diagnosis",
    "_analysis",
    "_present",
    "_results",
    "_charts",
    "_report",
    "_run",
]


def module_name(path):
    return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")


FILES = {
    module_name(path): path
    for path in PACKAGE.rglob("*.py")
    if "engine" not in path.relative_to(PACKAGE).parts
}


def imports(path):
    """Wherever they stand: in functions and for type checking too. The engine imports no Python."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                inner = f"{node.module}.{alias.name}"
                yield inner if inner in FILES or alias.name == "_engine" else node.module


GRAPH = {name: {other for other in imports(path) if other in FILES} for name, path in FILES.items()}


def test_there_is_no_circle_of_imports():
    assert "sipcap._load.plan" in GRAPH["sipcap._analysis"]
    graphlib.TopologicalSorter(GRAPH).prepare()


@pytest.mark.parametrize("layer", LAYERS[:-1])
def test_a_layer_imports_none_above_it(layer):
    above = LAYERS[LAYERS.index(layer) + 1 :]
    own = {name: others for name, others in GRAPH.items() if name.split(".")[1:2] == [layer]}
    assert own
    assert [
        (name, other)
        for name, others in own.items()
        for other in others
        if other.partition(".")[2].partition(".")[0] in above
    ] == []
