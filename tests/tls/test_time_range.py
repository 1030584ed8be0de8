"""`--from` cuts what is counted, and not what decryption needs."""

import pytest
from builder import CALLER, DUT, Leg, noise, over_tcp
from builder.running import cli, counted, only, warnings
from tls_calls import MESSAGES, as_frames, legs, opened, play, three_calls
from tls_traffic.openssl import Library
from tls_traffic.wire import CLIENT

import sipcap

KINDS = [{}, {"version": "TLS 1.2"}, {"version": "TLS 1.2", "suite": "AES128-SHA"}]
# Between the first call and the second.
FROM_S = 6.8


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("lost_ms", [None, 1100])
def test_a_connection_from_before_the_range_is_read(read, kind, lost_ms):
    library = Library(**kind)
    sent = [one for one in three_calls(library) if one.ms != lost_ms]
    run = read(sent, library.key_log, from_time=FROM_S)
    assert run.calls["outcome"].to_list() == ["answered"] * 2
    assert run.summary["sip"]["messages"] == 2 * MESSAGES
    assert run.summary["capture"]["skipped"] == {"outside_time_range": sum(one.ms < 6800 for one in sent)}
    assert not {"encrypted", "stream_gaps"} & set(warnings(run))
    assert [run.summary["connections"][name] for name in ("opened", "handshakes", "decrypted")] == [0, 0, 1]
    assert only(run.connections)["start"] == run.calls["start"].min()


def test_a_key_update_before_the_range_is_followed(read):
    library = Library()
    connection = opened(library)
    for ms in (100, 200):
        connection.exchange(ms, CLIENT, connection.ends[CLIENT].update_keys())
    assert read(play(connection, legs()), library.key_log, from_time=FROM_S).calls.height == 2


def test_what_ended_before_the_range_is_not_counted(read):
    unread = opened(Library(), 40_001)
    play(unread, legs(40_001, [1000]))
    plain = over_tcp(Leg("plain", CALLER.at(40_002), DUT).play("INVITE 10, 486 20"))
    run = read([*unread.segments, *plain, noise(7000), noise(60_000)], from_time=FROM_S)
    assert (run.connections.height, run.summary["sip"]["messages"]) == (0, 0)
    assert "encrypted" not in warnings(run)


def test_without_its_key_it_is_the_key_that_is_missing(read):
    run = read(three_calls(Library()), from_time=FROM_S)
    assert counted(run.summary["connections"]["unread"]) == {"no_key": 1}
    assert run.summary["capture"]["skipped"]["encrypted"] == 2 * MESSAGES
    told = {one["code"]: one["message"] for one in run.summary["warnings"]}
    assert "It may be in the encrypted packets. --filter, --from and --to left out" in told["no_sip"]


@pytest.mark.slow
def test_a_call_written_with_its_keys_brings_the_handshake(save, tmp_path):
    library, written = Library(), tmp_path / "call.pcapng"
    capture, keys = save(as_frames(three_calls(library))), save(library.key_log.encode())
    options = ["--keylog", keys, "--from", FROM_S, "--call", "40000-7000", "--write", written, "--with-keys"]
    assert cli("show", capture, *options).returncode == 0
    assert only(sipcap.analyze(written).calls, call_id="40000-7000")["outcome"] == "answered"
