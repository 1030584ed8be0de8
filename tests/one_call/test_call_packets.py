"""`show --write` and `Run.packets` give one call's packets, and no others."""

import json
import os
import subprocess
import sys
from dataclasses import replace

import dpkt
import pytest
from builder import (
    ANSWERED,
    CALLEE,
    CALLER,
    DUT,
    EPOCH,
    Interface,
    Leg,
    audio,
    fragments,
    frames,
    hep,
    over_sctp,
    over_tcp,
    over_websocket,
    packets,
    pcap,
    pcapng,
    receiver_report,
    sdp,
    snapped,
    tunnelled,
)  # fmt: skip
from builder.running import assert_has, only
from shown import rungs, show

import sipcap

SCRIPT = "INVITE 0, 180 100, 200 200, BYE 1200, 200 1210"


def relayed_call(name, start, port=0):
    """Through a B2BUA that relays the audio: 12 messages and 4 streams of 20 packets."""
    ends = [end.at(base + port) for end, base in ((CALLER, 4000), (DUT, 6000), (DUT, 7000), (CALLEE, 8000))]
    near = Leg(name, start=start, callee=name, offer=sdp(ends[0]), answer=sdp(ends[1])).play(SCRIPT)
    traffic = [*near, *near.onward(call_id=f"{name}-far", offer=sdp(ends[2]), answer=sdp(ends[3]))]
    for delay, (src, dst) in enumerate([(0, 1), (2, 3), (3, 2), (1, 0)]):
        traffic += audio(start + 300 + delay, ends[src], ends[dst], 20)
    return traffic


def others():
    """Before and after the wanted call on its own ports, and beside it on others, all with its SSRC."""
    return [*relayed_call("before", 0), *relayed_call("beside", 2007, port=2), *relayed_call("after", 4000)]


def frames_in(path):
    with path.open("rb") as file:
        return [
            (round((float(time) - EPOCH) * 1000, 2), data) for time, data in dpkt.pcap.UniversalReader(file)
        ]


def as_written(built):
    return [(frame.ms, frame.data) for frame in built]


def cut(traffic, size):
    """The RTP here is 180 bytes with its UDP header, so a larger size cuts only SIP."""
    return [piece for one in traffic for piece in fragments(one, size)]


WRAPPINGS = {
    "udp": frames,
    "cooked": lambda traffic: frames(traffic, "cooked-v2"),
    "gre": lambda traffic: frames(tunnelled(traffic, "gre")),
    "sip-fragments": lambda traffic: frames(cut(traffic, 184)),
    "rtp-fragments": lambda traffic: frames(cut(traffic, 96)),
    "fragments-in-a-tunnel": lambda traffic: frames(tunnelled(cut(traffic, 184), "ip-in-ip")),
    "tunnel-in-two-fragments": lambda traffic: frames(cut(tunnelled(traffic, "gre"), 320)),
}


@pytest.mark.slow
@pytest.mark.parametrize("wrapping", WRAPPINGS)
def test_exactly_the_calls_frames_are_written(save, tmp_path, wrapping):
    wanted = WRAPPINGS[wrapping](relayed_call("wanted", 2000))
    written = tmp_path / "call.pcap"
    show(save([*wanted, *WRAPPINGS[wrapping](others())]), "wanted-far", "--write", written)
    assert frames_in(written) == as_written(wanted)
    again = sipcap.analyze(written)
    assert_has(only(again.calls), call_id="wanted", legs=2, srd_ms=100, sdt_s=1)
    assert again.streams["packets"].to_list() == [20] * 4


@pytest.mark.slow
@pytest.mark.parametrize(
    "carry",
    [
        lambda messages: over_tcp(messages, size=100),
        over_websocket,
        lambda messages: over_sctp(messages, size=100),
        lambda messages: [hep(one) for one in messages],
    ],
    ids=["tcp", "websocket", "sctp", "hep"],
)
def test_one_call_of_several_on_a_connection(save, tmp_path, carry):
    calls = [Leg(f"call{n}", start=30 * n, callee=f"200{n}").play(ANSWERED) for n in range(3)]
    show(save(carry([one for call in calls for one in call])), "call1", "--write", tmp_path / "call.pcap")
    again = sipcap.analyze(tmp_path / "call.pcap")
    assert_has(only(again.calls), call_id="call1", srd_ms=100, sdt_s=5, sdd_ms=10)
    assert again.summary["sip"]["messages"] == 6


def large_invite(name, size):
    return Leg(name, callee=name, headers=(f"X-Padding: {'x' * size}",)).play("INVITE 0")


def test_a_tunnel_packet_in_three_fragments(analyze):
    pieces = cut(tunnelled(large_invite("call", 3200), "gre"), 1480)
    assert len(analyze(pieces).packets("call")) == len(pieces) == 3


def test_another_calls_fragments_in_between_are_left_out(analyze):
    wanted, other = (cut(large_invite(name, 1600), 1480) for name in ("wanted", "other"))
    assert len(analyze([wanted[0], *other, wanted[1]]).packets("wanted")) == 2


def test_rtcp_comes_with_its_stream(save, tmp_path):
    report = receiver_report(500, DUT.at(6001), CALLER.at(4001), ssrc=0x1111, about=0x1111)
    wanted = frames([*relayed_call("wanted", 0), report])
    show(save(wanted), "wanted", "--write", tmp_path / "call.pcap")
    assert frames_in(tmp_path / "call.pcap") == as_written(wanted)


def dissected(program, path, *fields):
    command = [program("tshark"), "-n", "-r", path, "-Tfields", *(f"-e{field}" for field in fields)]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    return [tuple(line.split("\t")) for line in lines]


@pytest.mark.parametrize(
    ("name", "magic"), [("call.pcap", b"\xd4\xc3\xb2\xa1"), ("call.pcapng", b"\n\r\r\n")]
)
@pytest.mark.slow
def test_wireshark_reads_the_call_and_its_media(save, tmp_path, program, name, magic):
    show(save([*relayed_call("wanted", 2000), *others()]), "wanted", "--write", tmp_path / name)
    assert (tmp_path / name).read_bytes()[:4] == magic
    rows = dissected(program, tmp_path / name, "sip.Call-ID", "rtp.ssrc")
    assert sorted(rows) == [("", "0x00001111")] * 80 + [("wanted", "")] * 6 + [("wanted-far", "")] * 6


@pytest.mark.slow
def test_mixed_link_types_are_written_as_pcapng(save, tmp_path, program):
    near = Leg().play("INVITE 0, 486 50")
    traffic = [*frames(near), *frames(near.onward(), "cooked")]
    done = show(
        save(pcapng(traffic, Interface(1), Interface(113))), "call", "--write", tmp_path / "call.pcap"
    )
    assert "as pcapng" in done.stderr
    rows = dissected(program, tmp_path / "call.pcap", "frame.protocols")
    assert [row[0][:3] for row in rows] == ["eth", "sll", "sll", "eth", "eth", "sll"]
    assert all(row[0].endswith(":sip") for row in rows)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["call.pcap", "call.pcapng"])
def test_nanoseconds_and_wire_lengths_are_kept(save, tmp_path, program, name):
    traffic = [
        replace(snapped(one, 60) if hasattr(one, "ssrc") else one, ms=one.ms + 0.000123)
        for one in relayed_call("wanted", 0)
    ]
    capture = save(pcap(traffic, nanoseconds=True))
    show(capture, "wanted", "--write", tmp_path / name)
    fields = ("frame.time_epoch", "frame.len", "frame.cap_len")
    rows = dissected(program, tmp_path / name, *fields)
    assert rows == dissected(program, capture, *fields) and rows[0][0].endswith(".000000123")


@pytest.mark.slow
def test_standard_input_is_kept_only_while_needed(tmp_path):
    wanted, spool = frames(relayed_call("wanted", 2000)), tmp_path / "spool"
    spool.mkdir()
    options = {"stdin": pcap([*wanted, *others()]), "environment": {"TMPDIR": str(spool)}}
    assert len(rungs(show("-", "wanted", **options).stdout)) == 12
    show("-", "wanted", "--write", tmp_path / "call.pcap", **options)
    assert frames_in(tmp_path / "call.pcap") == as_written(wanted)
    assert "standard input: no" in show("-", "x", "--write", tmp_path / "x.pcap", status=2, **options).stderr
    assert not list(spool.iterdir()) and not (tmp_path / "x.pcap").exists()


def test_a_pipe_with_a_name(tmp_path):
    wanted = frames(Leg().play(ANSWERED))
    show("/dev/stdin", "call", "--write", tmp_path / "call.pcap", stdin=pcap(wanted))
    assert frames_in(tmp_path / "call.pcap") == as_written(wanted)


@pytest.mark.parametrize("link", [None, os.symlink, os.link], ids=["itself", "symlink", "hard-link"])
@pytest.mark.mostly_slow
def test_the_capture_is_never_overwritten(save, tmp_path, link):
    capture = save(others())
    before, target = capture.read_bytes(), tmp_path / "link" if link else capture
    if link:
        link(capture, target)
    assert "is the capture" in show(capture, "before", "--write", target, status=2).stderr
    assert capture.read_bytes() == before


def test_nor_is_the_file_on_standard_input(save):
    capture = save(others())
    command = [sys.executable, "-m", "sipcap", "show", "-", "--call", "before", "--write", capture]
    with capture.open("rb") as file:
        done = subprocess.run(command, stdin=file, capture_output=True, text=True)
    assert done.returncode == 2 and "is the capture" in done.stderr


@pytest.mark.parametrize("target", [".", "-", "missing/call.pcap"])
@pytest.mark.mostly_slow
def test_a_destination_that_cannot_be_a_file(save, tmp_path, target):
    done = show(save(Leg().play(ANSWERED)), "call", "--write", target, status=2, cwd=tmp_path)
    assert f"--write {target}:" in done.stderr


def test_a_failed_write_leaves_the_earlier_file(save, tmp_path):
    resource = pytest.importorskip("resource")
    capture, target = save(relayed_call("wanted", 0)), save(b"earlier", "call.pcap")

    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    done = show(capture, "wanted", "--write", target, status=2, preexec_fn=little_room)
    assert "could not be written" in done.stderr
    assert target.read_bytes() == b"earlier" and set(tmp_path.iterdir()) == {capture, target}


@pytest.mark.slow
def test_every_form_of_the_reference_call_survives(reference_captures, tmp_path):
    from sipcap._one_call.capture_file import write_capture
    from sipcap._one_call.find import find_exchanges
    from sipcap._one_call.packets import extract

    def figures(run, call_id):
        call = run.calls.filter(call_id=call_id).select("outcome", "srd_ms", "sdt_s", "sdd_ms", "legs")
        return call.rows(), run.streams.filter(call_id=call_id).select("ssrc", "packets", "lost").rows()

    folder, differing = reference_captures / "forms", []
    for name, form in json.loads((folder / "expected.json").read_text())["forms"].items():
        run = sipcap.analyze([folder / file for file in form["files"]], messages=True)
        call_id = run.calls.filter(outcome="answered")["call_id"][1]
        write_capture(tmp_path / name, extract(run._facts, find_exchanges(run._result, run._facts, call_id)))
        if figures(sipcap.analyze(tmp_path / name), call_id) != figures(run, call_id):
            differing.append(name)
    assert differing == []


def test_packets_as_scapy_objects(analyze):
    wanted = frames(relayed_call("wanted", 2000))
    run = analyze([*wanted, *others()])
    found = run.packets("wanted")
    assert [(round(float(one.time - EPOCH) * 1000, 3), bytes(one)) for one in found] == as_written(wanted)
    assert (found[0]["IP"].src, found[0]["UDP"].dport) == (CALLER.address, 5060)
    assert len(run.packets("after-far")) == 92
    with pytest.raises(sipcap.SipcapError, match="\n  wanted"):
        run.packets("wnted")


def test_packets_of_a_saved_result_need_the_capture_unchanged(save, tmp_path):
    traffic = packets(Leg().play(ANSWERED))
    capture = save(traffic, "trace.pcap")
    sipcap.analyze(capture, messages=True).save(tmp_path / "result")
    run = sipcap.load(tmp_path / "result")
    assert len(run.packets("call")) == 6
    save(traffic[1:], "trace.pcap")
    with pytest.raises(sipcap.SipcapError, match=r"trace\.pcap: has changed"):
        run.packets("call")
    capture.unlink()
    with pytest.raises(sipcap.SipcapError, match=r"trace\.pcap: .*needs the packets"):
        run.packets("call")


def test_without_scapy_the_extra_is_named(analyze, monkeypatch):
    run = analyze(Leg().play(ANSWERED))
    monkeypatch.setitem(sys.modules, "scapy.all", None)
    with pytest.raises(sipcap.SipcapError, match=r"pip install 'scapy>="):
        run.packets("call")
