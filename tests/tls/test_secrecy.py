"""Keys reach no output, unless they are asked for."""

import shutil
import subprocess

import polars as pl
import pytest
from builder.running import cli
from tls_calls import MESSAGES, as_frames, three_calls
from tls_traffic.openssl import Library

import sipcap
from sipcap.errors import SipcapError

pytestmark = pytest.mark.slow


@pytest.fixture
def recorded(save):
    libraries = [Library(), Library("TLS 1.2")]
    capture = save(as_frames(three_calls(libraries[0]) + three_calls(libraries[1], 40_001)))
    return capture, save("".join(one.key_log for one in libraries).encode(), "test.keys"), libraries


def holds_a_secret(data, library):
    secrets = [line.split()[2] for line in library.lines]
    return any(form in data for one in secrets for form in (one[:24].encode(), bytes.fromhex(one[:24])))


def test_no_result_has_a_key(recorded, tmp_path):
    capture, keys, libraries = recorded
    out = tmp_path / "out"
    done = cli("analyze", capture, "--keylog", keys, "--messages", "--json", "--out", out)
    assert sipcap.load(out).calls.height == 6
    written = [done.stdout.encode(), done.stderr.encode()]
    for path in filter(lambda path: path.is_file(), out.rglob("*")):
        is_table = path.suffix in (".parquet", ".facts")
        written.append(pl.read_parquet(path).write_csv().encode() if is_table else path.read_bytes())
    assert not any(holds_a_secret(data, library) for data in written for library in libraries)


@pytest.mark.parametrize("option", ["steps", "sar", "keylog"])
def test_keys_in_the_wrong_place_are_not_quoted(recorded, option):
    capture, keys, libraries = recorded
    with pytest.raises(SipcapError, match="key log") as raised:
        sipcap.analyze(capture, **{option: keys.read_text() if option == "keylog" else keys})
    assert not holds_a_secret(str(raised.value).encode(), libraries[0])


@pytest.mark.parametrize("command", ["show", "extract"])
def test_a_written_call_has_no_keys_or_only_its_own(recorded, tmp_path, command):
    capture, keys, (own, other) = recorded
    file = tmp_path / "call.pcapng"
    arguments = [command, capture, "--keylog", keys, "--call", "40000-7000", "--write", file]
    assert "--with-keys" in cli(*arguments).stderr
    assert not holds_a_secret(file.read_bytes(), own)
    assert cli(*arguments, "--with-keys").returncode == 0
    assert holds_a_secret(file.read_bytes(), own)
    assert not holds_a_secret(file.read_bytes(), other)
    assert sipcap.analyze(file).calls["call_id"].to_list() == ["40000-1000", "40000-7000"]
    if shutil.which("tshark"):
        listed = subprocess.run(["tshark", "-r", file, "-Y", "sip"], capture_output=True, check=True)
        assert listed.stdout.count(b"\n") == 2 * MESSAGES


def test_compare_takes_key_logs(save, tmp_path):
    from tls_traffic.registrar import staircase

    libraries = [Library(), Library()]
    old, new = (
        save(as_frames(staircase(one, cost_ms=ms))) for one, ms in zip(libraries, (50, 100), strict=True)
    )
    keys = [save(one.key_log.encode()) for one in libraries]
    done = cli("compare", old, new, "--keylog", keys[0], "--keylog", keys[1], "--out", tmp_path / "out")
    assert "registrations/s" in done.stdout
    files = [path for path in (tmp_path / "out").rglob("*") if path.is_file()]
    assert not any(holds_a_secret(path.read_bytes(), libraries[0]) for path in files)
