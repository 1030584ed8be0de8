"""What `show` draws of a Call-ID that lives for days, and how one with control characters is found."""

import os
import re
import shlex
import subprocess

import pytest
from builder import ANSWERED, Leg, pcap
from builder.bulk import bulk_frames
from builder.running import COMMAND, cli
from shown import rungs, show


@pytest.mark.slow
def test_many_refreshes_are_summed_up_but_a_failure_is_drawn(save):
    leg = Leg("phone")
    for n in range(60):
        leg.respond(n * 1_800_000 + 3, 503 if n == 30 else 200, leg.request(n * 1_800_000, "REGISTER"))
    capture = save(pcap(bulk_frames(leg)))
    output = show(capture, "phone", columns=200).stdout
    assert re.findall(r"\((\d+) of 60\)", output) == ["1", "2", "31", "59", "60"]
    assert "used 60 times (59 registered and 1 server error)" in output
    assert len(rungs(show(capture, "phone", "--all").stdout)) == 120


@pytest.mark.slow
def test_the_middle_of_a_long_ladder_is_left_out_but_written(save, tmp_path):
    updates = ", ".join(f"UPDATE {n * 1000}, 200 {n * 1000 + 5}" for n in range(1, 201))
    frames = bulk_frames(Leg().play(f"INVITE 0, 200 10, {updates}, BYE 300000, 200 300005"))
    capture = save(pcap(frames))
    output = show(capture, "call", "--write", tmp_path / "call.pcap").stdout
    assert [frame for _, frame, _ in rungs(output)] == [*range(1, 101), *range(306, 406)]
    assert "205 messages left out" in output
    assert (tmp_path / "call.pcap").read_bytes() == capture.read_bytes()
    assert len(rungs(show(capture, "call", "--all").stdout)) == 405


@pytest.mark.slow
@pytest.mark.parametrize("call_id", ["a\tb", "-a\x1b[0m'b", "a\\tb\u200b"], ids=ascii)
def test_the_suggested_command_finds_the_call(save, call_id):
    quick = [message for n in range(1, 60) for message in Leg(f"c{n}", start=n * 100).play(ANSWERED)]
    slow = Leg(call_id, start=3050).play("INVITE 0, 180 2000, 200 2010, BYE 3000, 200 3001")
    screen = cli("analyze", save(pcap(bulk_frames([*quick, *slow]))), env=os.environ | {"COLUMNS": "500"})
    arguments = re.search(r"sipcap (show .*)", screen.stdout)[1]
    done = subprocess.run(
        ["bash", "-c", f"{shlex.join(COMMAND)} {arguments}"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert (2000, "180 Ringing") in [(ms, label) for ms, _, label in rungs(done.stdout)]


@pytest.mark.slow
def test_a_call_id_is_found_as_printed_unless_another_is_spelled_so(save):
    tab, backslash = Leg("a\tb").play("INVITE 0, 486 7"), Leg("a\\tb").play("INVITE 0, 486 9")
    assert rungs(show(save(tab), "a\\tb").stdout)[1][0] == 7
    assert rungs(show(save([*tab, *backslash]), "a\\tb").stdout)[1][0] == 9
