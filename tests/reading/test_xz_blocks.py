"""xz files whose blocks are unpacked side by side."""

import subprocess

import pytest
from builder import pcap
from builder.bulk import bulk_frames
from builder.load import call, flat, paced
from builder.running import warnings

CAPTURE = pcap(bulk_frames(flat((call(n, start) for n, start, _ in paced([50], 6)), end_ms=0)))


@pytest.fixture
def pack(program):
    command = [program("xz"), "--threads=2", "--block-size=20000", "-1"]
    return lambda data: subprocess.run(command, input=data, capture_output=True, check=True).stdout


@pytest.mark.parametrize("padding", [b"", bytes(8)])
def test_streams_of_many_blocks_are_read_whole(analyze, pack, padding):
    run = analyze(pack(CAPTURE[:100_001]) + padding + pack(CAPTURE[100_001:]) + padding)
    assert run.calls["outcome"].to_list() == ["answered"] * 300
    assert "file_cut_short" not in warnings(run)


def test_a_file_that_is_cut_short_gives_all_that_xz_can_unpack(analyze, pack, program):
    half = (packed := pack(CAPTURE))[: len(packed) // 2]
    unpacked = subprocess.run([program("xz"), "-d", "--threads=1"], input=half, capture_output=True).stdout
    run = analyze(half)
    assert run.summary["capture"]["packets"] == analyze(unpacked).summary["capture"]["packets"] > 0
    assert "file_cut_short" in warnings(run)
