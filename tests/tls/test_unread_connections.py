"""What cannot be decrypted is counted by its reason, and is never the DUT's timeout."""

import gzip
import random

import pytest
from builder import Frame, noise
from builder.running import counted, only, warnings
from tls_calls import MESSAGES, as_frames, legs, opened, play, three_calls
from tls_traffic.openssl import NO_ENCRYPT_THEN_MAC, Library
from tls_traffic.wire import ACK, CLIENT, SERVER

import sipcap
from sipcap.errors import SipcapError

LATER = [noise(ms) for ms in range(20_000, 260_000, 5000)]
KINDS = [
    {"version": "TLS 1.3"},
    {"version": "TLS 1.2", "suite": "ECDHE-RSA-AES128-GCM-SHA256"},
    {"version": "TLS 1.2", "suite": "ECDHE-RSA-CHACHA20-POLY1305"},
    {"version": "TLS 1.2", "suite": "AES128-SHA"},
    {"version": "TLS 1.2", "suite": "AES128-SHA", "options": NO_ENCRYPT_THEN_MAC},
]


def spoiled(lines, label=""):
    return [line[:-8] + "0" * 8 if label in line else line for line in lines]


def assert_unread(run, reason, advice):
    assert counted(run.summary["connections"]["unread"]) == {reason: 1}
    assert advice in warnings(run)["encrypted"]
    assert run.summary["sip"]["timeouts"] == 0
    assert set(run.calls["outcome"]) <= {"answered", "incomplete"}
    assert not run.calls["bye_timed_out"].any()


@pytest.mark.parametrize("version", ["TLS 1.2", "TLS 1.3"])
@pytest.mark.parametrize(
    ("reason", "advice"),
    [("no_key", "--keylog"), ("wrong_key", "does not fit"), ("no_handshake", "before the connections open")],
)
def test_the_other_connections_are_still_read(read, version, reason, advice):
    good, bad = Library(version), Library(version)
    sent = three_calls(good) + [one for one in three_calls(bad, 40_001) if one.ms > 500 or "key" in reason]
    lines = {"no_key": [], "wrong_key": spoiled(bad.lines)}.get(reason, bad.lines)
    run = read(sent + LATER, "\n".join(good.lines + lines))
    assert_unread(run, reason, advice)
    assert run.summary["sip"]["messages"] == 3 * MESSAGES
    assert only(run.connections, decrypted=False, unread=reason)["src_port"] == 40_001


@pytest.mark.parametrize(
    ("version", "suite"), [("TLS 1.3", "TLS_AES_128_CCM_SHA256"), ("TLS 1.0", "AES128-SHA")]
)
def test_an_unsupported_suite_or_version(read, version, suite):
    library = Library(version, suite)
    run = read(three_calls(library), library.key_log)
    assert_unread(run, "unsupported", "cannot decrypt")
    assert only(run.connections)["version"] == version


@pytest.mark.parametrize("reason", ["no_key", "wrong_key"])
def test_requests_are_read_and_responses_are_not(read, reason):
    library = Library()
    sent = play(opened(library), legs(script="INVITE 0, 180 100"))
    lines = [
        line for line in spoiled(library.lines, "SERVER") if reason == "wrong_key" or "SERVER" not in line
    ]
    run = read(sent + LATER, "\n".join(lines))
    assert_unread(run, reason, "1 had")
    assert run.calls["outcome"].to_list() == ["incomplete"] * 3
    assert "one_direction" not in warnings(run)
    assert ("one direction only" in warnings(run)["encrypted"]) == (reason == "no_key")


@pytest.mark.parametrize("kind", KINDS[:2])
@pytest.mark.parametrize(
    ("side", "lost_ms", "outcome"),
    [
        (CLIENT, 5000, "timeout"),
        (SERVER, 5000, "incomplete"),
        (SERVER, 500, "timeout"),
        (SERVER, 34_000, "timeout"),
    ],
)
def test_a_hole_excuses_only_a_request_whose_response_it_may_hold(read, kind, side, lost_ms, outcome):
    """The REGISTER is sent at 1 s, so its time runs out at 33 s (RFC 3261 §17.1.2.2)."""
    library = Library(**kind)
    connection = opened(library)
    pings = [(ms, side, b"\r\n\r\n") for ms in (lost_ms - 100, lost_ms, lost_ms + 100)]
    (register,) = legs(starts=[1000], script="REGISTER 0")[0]
    for ms, sender, data in sorted([*pings, (1000, CLIENT, register.payload)]):
        connection.send(ms, sender, data)
        connection.segment(ms + 1, 1 - sender, ACK)
    run = read([one for one in connection.segments if one.ms != lost_ms] + LATER, library.key_log)
    assert only(run.registrations)["outcome"] == outcome


def test_a_short_snap_length_is_named(read):
    library = Library()
    sent = [Frame(one.ms, one.data[:200], wire_length=len(one.data)) for one in three_calls(library)]
    message = warnings(read(sent, library.key_log))["encrypted"]
    assert "snap length" in message
    assert "before the connections open" not in message


@pytest.mark.mostly_slow
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("lost_ms", [[1000], [1100, 1200], [6210], [7100, 7200, 12_210]])
def test_reading_goes_on_after_lost_segments(read, kind, lost_ms):
    library = Library(**kind)
    sent = [one for one in three_calls(library) if one.ms not in lost_ms]
    run = read(sent + LATER, library.key_log)
    assert_unread(run, "lost_segment", "lost a segment")
    assert run.summary["sip"]["messages"] == 3 * MESSAGES - len(lost_ms)


@pytest.mark.parametrize("kind", KINDS)
def test_the_middle_of_a_record_is_lost(read, kind):
    library = Library(**kind)
    sent = three_calls(library, size=100)
    del sent[next(index for index, one in enumerate(sent) if one.ms == 7100) + 1]
    assert read(sent, library.key_log).summary["sip"]["messages"] == 3 * MESSAGES - 1


def test_a_key_update_is_lost(read):
    library = Library()
    connection, calls = opened(library), legs()
    play(connection, calls[:1])
    connection.exchange(6500, CLIENT, connection.ends[CLIENT].update_keys())
    sent = [one for one in play(connection, calls[1:]) if one.ms != 6500]
    assert read(sent, library.key_log).summary["sip"]["messages"] == 3 * MESSAGES


@pytest.mark.parametrize("acknowledged", [True, False])
def test_only_an_acknowledgement_shows_that_the_last_response_was_sent(read, acknowledged):
    library = Library()
    connection = opened(library)
    play(connection, legs(starts=[1000], script="REGISTER 0, 200 100"))
    if acknowledged:
        connection.segment(1101, CLIENT, ACK)
    run = read([one for one in connection.segments if one.ms != 1100] + LATER, library.key_log)
    assert only(run.registrations)["outcome"] == ("incomplete" if acknowledged else "timeout")


@pytest.mark.parametrize(
    "written",
    [
        lambda text: ("# a comment\n\n" + text).replace("\n", "\r\n").encode(),
        lambda text: (f"NEW_LABEL {'ab' * 32} {'cd' * 32}\n" + text).encode(),
        lambda text: (text + text.splitlines()[-1][:100]).encode(),
        # Cut where a long secret looks like a short one.
        lambda text: (text + "\n".join(line[:-32] for line in text.splitlines())).encode(),
        lambda text: text.upper().encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: "".join(f"Mar 1 sip[7]: INFO: tls: {line}\n" for line in text.splitlines()).encode(),
        lambda text: gzip.compress(text.encode()),
    ],
)
def test_untidy_key_logs(read, written):
    library = Library()
    sent = three_calls(library)
    assert read(sent, written(library.key_log)).summary["sip"]["messages"] == 3 * MESSAGES


def test_several_key_logs(save):
    libraries = [Library(), Library("TLS 1.2")]
    capture = save(as_frames(three_calls(libraries[0]) + three_calls(libraries[1], 40_001)))
    assert sipcap.analyze(capture, keylog=[save(one.key_log.encode()) for one in libraries]).calls.height == 6


@pytest.mark.parametrize(
    "content", [b"", b"# only a comment\n", b"-----BEGIN PRIVATE KEY-----\nMIIE\n", bytes(range(256))]
)
def test_a_file_that_is_no_key_log(save, content):
    with pytest.raises(SipcapError, match=r"wrong\.keys: is not a TLS key log") as raised:
        sipcap.analyze(save([noise(0)]), keylog=save(content, "wrong.keys"))
    assert "MIIE" not in str(raised.value)


def test_a_key_log_that_is_not_there(save, tmp_path):
    with pytest.raises(SipcapError, match=r"gone\.keys: no such key log"):
        sipcap.analyze(save([noise(0)]), keylog=tmp_path / "gone.keys")
    with pytest.raises(SipcapError, match="cannot be read as a key log"):
        sipcap.analyze(save([noise(0)]), keylog=tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_damaged_records_give_no_false_message(read, kind):
    library, chance, sent = Library(**kind), random.Random(1), []
    for port in range(40_000, 40_200):
        for one in three_calls(library, port, size=200):
            data = bytearray(one.data)
            if len(data) > 54 and chance.random() < 0.1:
                data[chance.randrange(54, min(len(data), chance.choice([64, 999])))] = chance.randrange(256)
            sent.append(one._replace(data=bytes(data)))
    summary = read(sent, library.key_log).summary
    assert summary["sip"]["malformed"] == 0
    assert 0 < summary["sip"]["messages"] < 600 * MESSAGES
