"""What the command loads before it works, and that sparing pydantic changes no value."""

import re
import subprocess
import sys

import pytest
import typer
from builder import ANSWERED, Leg

from sipcap._cli import build_app

COMMANDS = typer.main.get_command(build_app()).commands


def imported(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "sipcap", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return re.findall(r"^import time:.*\| +(\S+)$", done.stderr, re.MULTILINE)


def test_analyze_loads_no_library_that_it_does_not_use(save):
    modules = imported("analyze", save(Leg().play(ANSWERED)), "--limit", "loss_pct=2", "--axis", "cps")
    assert "polars" in modules
    assert not {"pydantic", "altair", "jinja2", "vl_convert", "xml.etree", "sipcap._inputs"} & set(modules)


@pytest.mark.parametrize("name", COMMANDS)
def test_only_the_command_that_runs_is_loaded(name):
    # -X importtime does not list what import_module loads.
    program = (
        "import atexit, sys, sipcap._cli as cli; atexit.register(lambda: print(*sys.modules)); cli.main()"
    )
    done = subprocess.run(
        [sys.executable, "-c", program, name, "--help"], capture_output=True, text=True, check=True
    )
    modules = done.stdout.splitlines()[-1].split()
    assert [command for command in COMMANDS if f"sipcap._cli.{command}" in modules] == [name]


@pytest.mark.slow
def test_the_folder_is_checked_without_polars_so_that_the_engine_starts_first(save, tmp_path):
    modules = imported("analyze", save(Leg().play(ANSWERED)), "--out", tmp_path / "out")
    assert modules.index("sipcap._engine") < modules.index("polars")
    assert not {"pydantic", "vl_convert"} & set(modules)


def outcome(coercion, value, parameter, context):
    try:
        return coercion.coerce(value, param=parameter, ctx=context)
    except typer.BadParameter as error:
        return error.message


@pytest.mark.parametrize("name", COMMANDS)
def test_every_value_is_read_as_typer_reads_it(name, tmp_path):
    file, unreadable = tmp_path / "file", tmp_path / "unreadable"
    file.touch()
    unreadable.touch(0)
    texts = ["", "-", "0", "1.5", " text ", "a\udcff", *map(str, [tmp_path, file, unreadable, file / "none"])]
    context = typer.Context(COMMANDS[name])
    for parameter in COMMANDS[name].get_params(context):
        ours, typers = parameter.get_runtime_param(), type(parameter).get_runtime_param(parameter)
        assert ours is not typers
        lists = (
            [(), *([text, "other"] for text in texts)] if parameter.multiple or parameter.nargs < 0 else []
        )
        for value in [None, *texts, *lists]:
            assert outcome(ours, value, parameter, context) == outcome(typers, value, parameter, context)
