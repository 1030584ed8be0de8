"""What `sipcap show` finds and draws."""

import os
import re
from dataclasses import replace

import polars as pl
import pytest
from builder import ANSWERED, CALLEE, CALLER, DUT, Endpoint, Leg, audio, noise, pcap, sdp
from rich.cells import cell_len
from shown import hops, labels, rungs, show

from sipcap._one_call.near import near_matches

LONG_REASON = "Service Unavailable because every trunk toward the operator is in use; try again much later"


def with_reason(traffic, reason):
    return [one.respelled(lambda data: data.replace(b"Some Reason", reason.encode())) for one in traffic]


def chain(parties, address):
    leg = Leg("call", *(Endpoint(address.format(n), 5060) for n in (1, 2))).play("INVITE 0, 503 400")
    traffic = [*leg]
    for n in range(3, parties + 1):
        leg = leg.onward(Endpoint(address.format(n), 5060))
        traffic += leg
    return traffic


def test_a_call_through_a_proxy(save):
    near = Leg(start=1000).play("INVITE 0, 180 600, 200 700, BYE 5700, 200 5710")
    far = near.onward(forward_ms=4, back_ms=3)
    near.resend(500, near.latest("INVITE"))
    output = show(save([noise(0), *near, *far]), "call").stdout
    assert rungs(output) == [
        (0, 2, "INVITE"),
        (4, 3, "INVITE"),
        (500, 4, "INVITE [resent]"),
        (597, 5, "180 Ringing"),
        (600, 6, "180 Ringing"),
        (697, 7, "200 OK"),
        (700, 8, "200 OK"),
        (701, 9, "ACK"),
        (705, 10, "ACK"),
        (5700, 11, "BYE"),
        (5704, 12, "BYE"),
        (5707, 13, "200 OK (BYE)"),
        (5710, 14, "200 OK (BYE)"),
    ]
    assert hops(output)[:5] == [(0, 1), (1, 2), (0, 1), (2, 1), (1, 0)]
    assert re.search(rf"caller +DUT +callee\n.* {CALLER} +{DUT} +{CALLEE}\n", output)
    for figure in (
        "22:13:21.000000 UTC",
        "Answered (200)",
        "Set-up took 600 ms",
        "7.0 ms inside the device",
        "5.0 s",
    ):
        assert figure in output


@pytest.mark.slow
def test_either_call_id_of_a_b2bua_shows_both_legs_and_no_other_call(save):
    traffic = []
    for n in (1, 2):
        near = Leg(f"near{n}", start=n, callee=f"200{n}").play(ANSWERED)
        traffic += [*near, *near.onward(call_id=f"far{n}")]
    capture = save(traffic)
    output = show(capture, "far2").stdout
    assert output == show(capture, "near2").stdout
    assert len(rungs(output)) == 12
    assert "near2" in output and "far2" in output and "far1" not in output


def test_a_reused_call_id_shows_each_call(save):
    traffic = [*Leg().play(ANSWERED), *Leg(start=60_000).play("INVITE 0, 486 30")]
    first, second = show(save(traffic), "call").stdout.split("(2 of 2)")
    assert "Answered" in first and len(rungs(first)) == 6
    assert rungs(second) == [(0, 7, "INVITE"), (30, 8, "486 Busy Here"), (31, 9, "ACK")]


def test_the_register_that_opened_a_call_is_in_its_ladder(save):
    output = show(save(Leg().play("REGISTER 0, 200 20, INVITE 30, 486 50")), "call").stdout
    assert labels(output) == ["REGISTER", "200 OK (REGISTER)", "INVITE", "486 Busy Here", "ACK"]
    assert "Registration took 20 ms" in output and "of 2" not in output


def test_a_registration_and_its_refresh(save):
    output = show(save(Leg().play("REGISTER 0, 200 25, REGISTER 60000, 200 60040")), "call").stdout
    assert re.findall(r"\((new|refresh)\)", output) == ["new", "refresh"]
    assert re.findall(r"Registration took (\d+) ms", output) == ["25", "40"]


@pytest.mark.parametrize(("script", "method"), [("OPTIONS 0, 200 5", "OPTIONS"), ("BYE 0, 200 5", "BYE")])
@pytest.mark.mostly_slow
def test_a_call_id_of_no_call(save, script, method):
    output = show(save([*Leg("stray").play(script), *Leg(start=50).play(ANSWERED)]), "stray").stdout
    assert rungs(output) == [(0, 1, method), (5, 2, f"200 OK ({method})")]


@pytest.mark.parametrize("status", [408, 481])
def test_a_call_whose_bye_failed_is_not_just_answered(save, status):
    output = show(save(Leg().play(f"INVITE 0, 200 10, BYE 500, {status} 510")), "call").stdout
    assert f"Answered (200), but hanging up failed: the BYE got {status}." in output


def test_streams_are_listed_with_their_loss(save):
    near, far = CALLER.at(4000), DUT.at(6000)
    leg = Leg(offer=sdp(near), answer=sdp(far)).play(ANSWERED)
    sent = audio(300, near, far, 50, ssrc=0xABC)
    output = show(save([*leg, *sent[:10], *sent[12:]]), "call").stdout
    for figure in (f"{near} > {far}", "PCMU", "0x00000ABC", "48 packets, 2 lost (4%)", "longest gap 60 ms"):
        assert figure in output
    assert "one way" in output


@pytest.mark.parametrize("columns", [80, 120])
@pytest.mark.parametrize(
    ("parties", "address"),
    [(2, "192.0.2.{}"), (3, "2001:db8:1111:2222:3333:4444:5555:{}"), (5, "192.0.2.{}"), (9, "2001:db8::{}")],
)
@pytest.mark.mostly_slow
def test_the_ladder_fits_and_cuts_nothing(save, columns, parties, address):
    output = show(save(with_reason(chain(parties, address), LONG_REASON)), "call", columns=columns).stdout
    assert max(map(cell_len, output.splitlines())) <= columns
    assert labels(output).count(f"503 {LONG_REASON}") == parties - 1
    assert hops(output)[: parties - 1] == [(n, n + 1) for n in range(parties - 1)]
    assert all(str(Endpoint(address.format(n), 5060)) in output for n in range(1, parties + 1))


def test_more_parties_than_lifelines_fit(save):
    output = show(save(chain(30, "192.0.2.{}")), "call").stdout
    assert max(map(len, output.splitlines())) <= 80
    assert labels(output)[:2] == ["A B INVITE", "B C INVITE"]


def test_wide_characters_keep_the_lifelines_straight(save):
    reason = "回線が混み合っています" * 5
    output = show(save(with_reason(chain(3, "192.0.2.{}"), reason)), "call").stdout
    assert len({cell_len(line) for line in output.splitlines() if "│" in line}) == 1
    assert labels(output)[2].replace(" ", "") == f"503{reason}"


@pytest.mark.parametrize(
    "hosts", [(CALLER, DUT, CALLEE), [Endpoint("127.0.0.1", n) for n in (5061, 5060, 5070)]]
)
def test_a_device_that_sends_from_another_port_is_one_party(save, hosts):
    caller, dut, callee = hosts
    near = Leg("call", caller, dut).play("INVITE 0, 486 50")
    far = [replace(one, **{"dst" if one.status else "src": dut.at(40000)}) for one in near.onward(callee)]
    output = show(save([*near, *far]), "call").stdout
    assert hops(output) == [(0, 1), (1, 2), (2, 1), (1, 0), (0, 1), (1, 2)]
    assert "also port 40000" in output


def test_a_message_to_oneself(save):
    assert labels(show(save(Leg(dst=CALLER).play("OPTIONS 0")), "call").stdout) == ["OPTIONS [A to itself]"]


@pytest.mark.slow
def test_text_from_the_capture_stays_text(save):
    call_id = "[red]\x1b[2J:smile:"
    capture = save(with_reason(Leg(call_id).play("INVITE 0, 503 5"), "[b]\x1b]0;x\x07\u202e"))
    colour = {"FORCE_COLOR": "1", "TERM": "xterm"}
    output = show(capture, call_id, environment=colour).stdout
    assert r"[red]\x1b[2J:smile:" in output and r"[b]\x1b]0;x\x07\u202e" in output
    assert "\x1b" not in re.sub(r"\x1b\[[\d;]*m", "", output)
    complaint = show(capture, call_id[:-1], status=2).stderr
    assert r"[red]\x1b[2J:smile:" in complaint and "\x1b" not in complaint


def test_a_terminal_without_unicode(save):
    output = show(save(Leg().play(ANSWERED)), "call", environment={"PYTHONIOENCODING": "ascii"}).stdout
    assert "|-- INVITE --" in output and "\\" not in output


@pytest.mark.parametrize("typed", ["café", os.fsdecode(b"caf\xe9")], ids=["as-shown", "as-sent"])
@pytest.mark.mostly_slow
def test_a_call_id_that_is_not_utf8(save, typed):
    traffic = [
        one.respelled(lambda data: data.replace(b"NAME", b"caf\xe9")) for one in Leg("NAME").play(ANSWERED)
    ]
    assert len(rungs(show(save(traffic), typed).stdout)) == 6


@pytest.mark.slow
def test_an_unknown_call_id_gets_near_matches(save):
    capture = save([one for name in ("alpha-17@host", "omega") for one in Leg(name).play("INVITE 0, 486 5")])
    done = show(capture, "alpha-71@host", status=2)
    assert done.stdout == "" and str(capture) in done.stderr
    assert done.stderr.splitlines()[1:] == ["  alpha-17@host"]
    assert "None is like it" in show(capture, "zzzzzz", status=2).stderr


@pytest.mark.parametrize(
    "typed",
    [
        "31415-77@HOST.example",
        "31415-77",
        "31415-77@host.exampl",
        "<31415-77@host.example>",
        "31415_77@host.example",
    ],
)
def test_the_nearest_of_many_that_look_alike(typed):
    call_ids = pl.LazyFrame({"call_id": [f"{n}-77@host.example" for n in range(200_000)]})
    assert near_matches(typed, call_ids)[0] == "31415-77@host.example"


@pytest.mark.slow
def test_options_narrow_what_is_seen(save):
    near = Leg().play(ANSWERED)
    capture = save([*near, *near.onward(), *Leg("late", start=9000).play("INVITE 0"), noise(20_000)])
    assert len(rungs(show(capture, "call", "--filter", f"host {CALLER.address}").stdout)) == 6
    assert "--from" in show(capture, "late", "--to", 8, status=2).stderr
    assert "DUT" not in show(capture, "call", "--dut", "none").stdout
    assert "Incomplete" in show(capture, "late", "--from", 8).stdout
    assert "Timed out" in show(capture, "late", "--t1", 100).stdout


def test_a_capture_cut_short_is_said_to_be(save):
    done = show(save(pcap(Leg().play(ANSWERED))[:-20]), "call")
    assert len(rungs(done.stdout)) == 5 and "warning" in done.stderr


def test_a_result_folder_names_the_capture_to_give(analyze, tmp_path):
    run = analyze(Leg().play(ANSWERED), messages=True)
    run.save(tmp_path / "result")
    complaint = show(tmp_path / "result", "call", status=2).stderr
    assert "needs the packets" in complaint and run.summary["capture"]["files"][0] in complaint
