"""OpenSSL encrypts; the counts and times are the script's."""

import shutil
import struct
import subprocess

import pytest
from builder import CALLER, pcapng
from builder.running import assert_has, only, warnings
from builder.transports import _websocket_frame
from scapy.layers.tls.crypto.suites import _tls_cipher_suites
from tls_calls import MESSAGES, SECURE, as_frames, legs, opened, play, three_calls
from tls_traffic.openssl import NO_ENCRYPT_THEN_MAC, NO_TICKET, Library
from tls_traffic.wire import CLIENT, SERVER, Connection

import sipcap

TLS_13 = ["TLS_AES_128_GCM_SHA256", "TLS_AES_256_GCM_SHA384", "TLS_CHACHA20_POLY1305_SHA256"]
_EXCHANGES = ["", "ECDHE-RSA-", "ECDHE-ECDSA-"]
AEAD = [one + cipher for one in _EXCHANGES for cipher in ("AES128-GCM-SHA256", "AES256-GCM-SHA384")]
AEAD += [f"{one}CHACHA20-POLY1305" for one in _EXCHANGES[1:]]
CBC = [one + cipher for one in _EXCHANGES for cipher in ("AES128-SHA", "AES256-SHA", "AES128-SHA256")]
CBC += [one + ("AES256-SHA384" if "EC" in one else "AES256-SHA256") for one in _EXCHANGES]
SUITES = [
    *(("TLS 1.3", suite, 0) for suite in TLS_13),
    *(("TLS 1.2", suite, 0) for suite in AEAD + CBC),
    *(("TLS 1.2", suite, NO_ENCRYPT_THEN_MAC) for suite in CBC),
]


def assert_whole(run, calls=3):
    assert run.summary["sip"]["messages"] == calls * MESSAGES
    assert run.calls["outcome"].to_list() == ["answered"] * calls
    assert run.calls["srd_ms"].to_list() == pytest.approx([100] * calls)
    assert not {"encrypted", "stream_gaps"} & set(warnings(run))
    assert "encrypted" not in run.summary["capture"]["skipped"]


@pytest.mark.mostly_slow
@pytest.mark.parametrize(("version", "suite", "options"), SUITES)
def test_every_suite(read, version, suite, options):
    library = Library(version, suite, options=options)
    connection = opened(library)
    run = read(play(connection, legs()), library.key_log)
    assert_whole(run)
    name = connection.ends[CLIENT].suite
    # In TLS 1.2 the server has a second flight.
    handshake_ms, server_ms = (3, 2) if version == "TLS 1.3" else (5, 4)
    row = only(run.connections, version=version, suite=name, resumed=False, decrypted=True, ending="open")
    assert_has(row, tcp_ms=0.5, handshake_ms=handshake_ms, server_handshake_ms=server_ms)
    assert run.summary["rfc7502"]["tls_cipher_suite"] == name
    assert run.summary["rfc7502"]["transport_in"] == "tls"


@pytest.mark.parametrize("number", [0x33, 0x39, 0x67, 0x6B, 0x9E, 0x9F, 0xCCAA])
def test_suites_with_finite_field_diffie_hellman(read, number):
    """Not every OpenSSL has them. The key exchange leaves records alone, so another's are relabelled."""
    name = _tls_cipher_suites[number]
    cipher = name.partition("WITH_")[2].replace("AES_", "AES").replace("CBC_", "").replace("_", "-")
    library = Library("TLS 1.2", "ECDHE-RSA-CHACHA20-POLY1305" if "CHACHA" in name else cipher)
    sent = three_calls(library)
    hello = bytearray(sent[4].data)
    at = 54 + 5 + 4 + 34
    at += 1 + hello[at]
    hello[at : at + 2] = number.to_bytes(2)
    sent[4] = sent[4]._replace(data=bytes(hello))
    run = read(sent, library.key_log)
    assert_whole(run)
    assert only(run.connections)["suite"] == name


@pytest.mark.parametrize("version", ["TLS 1.2", "TLS 1.3"])
@pytest.mark.parametrize("size", [1, 3, 7, 100])
def test_records_split_across_segments(read, version, size):
    library = Library(version)
    assert_whole(read(three_calls(library, size=size), library.key_log))


def test_records_joined_in_a_segment_and_a_message_split_over_records(read):
    library = Library()
    connection = opened(library)
    for message in (message for leg in legs() for message in leg):
        text = message.payload
        connection.send(message.ms, int(message.src == SECURE), text[:9], text[9:70], text[70:], b"\r\n\r\n")
    assert_whole(read(connection.segments, library.key_log))


def test_segments_out_of_order_and_sent_twice(read):
    library = Library()
    sent = three_calls(library, size=100)
    at = next(index for index, one in enumerate(sent) if one.ms == 7000)
    sent[at], sent[at + 1] = sent[at + 1], sent[at]
    assert_whole(read([*sent, sent[at]._replace(ms=7300)], library.key_log))


@pytest.mark.parametrize(("version", "options"), [("TLS 1.3", 0), ("TLS 1.2", 0), ("TLS 1.2", NO_TICKET)])
def test_resumption(read, version, options):
    library = Library(version, options=options)
    first = opened(library)
    second = opened(library, 40_001, resuming=first)
    assert second.ends[CLIENT].resumed
    run = read(play(first, legs()) + play(second, legs(40_001)), library.key_log)
    assert_whole(run, 6)
    assert run.connections["resumed"].to_list() == [False, True]
    assert run.connections["handshake_ms"][1] == pytest.approx(3)


def test_hello_retry_request(read):
    library = Library(retry=True)
    run = read(three_calls(library), library.key_log)
    assert_whole(run)
    assert_has(only(run.connections), handshake_ms=6, server_handshake_ms=4)


@pytest.mark.parametrize(
    "settings", [{"mutual": True}, {"padding": 512}, {"version": "TLS 1.2", "mutual": True}]
)
@pytest.mark.parametrize("left_out", ["nothing", "HANDSHAKE"])
def test_client_certificates_and_padding(read, settings, left_out):
    library = Library(**settings)
    sent = three_calls(library)
    assert_whole(read(sent, "\n".join(line for line in library.lines if left_out not in line)))


@pytest.mark.parametrize(("version", "change"), [("TLS 1.3", "update_keys"), ("TLS 1.2", "renegotiate")])
def test_keys_that_change(read, version, change):
    library = Library(version)
    connection = opened(library)
    for leg in legs():
        play(connection, [leg])
        connection.exchange(leg.start + 5500, CLIENT, getattr(connection.ends[CLIENT], change)())
    assert_whole(read(connection.segments, library.key_log))


def test_a_connection_keeps_its_keys_through_a_long_silence(read):
    from builder import noise

    library = Library()
    sent = play(opened(library), legs(starts=(1000, 400_000, 900_000)))
    assert_whole(read(sent + [noise(ms) for ms in range(0, 900_000, 20_000)], library.key_log))


def test_ports_used_again(read):
    library = Library()
    sent = []
    for leg in legs():
        connection = Connection(library, CALLER.at(40_000), SECURE)
        connection.open(leg.start - 10)
        play(connection, [leg])
        connection.close(leg.start + 5300)
        sent += connection.segments
    run = read(sent, library.key_log)
    assert_whole(run)
    assert run.connections["ending"].to_list() == ["client_closed"] * 3


def test_after_a_load_balancers_header(read):
    library = Library()
    connection = Connection(library, CALLER.at(40_000), SECURE)
    hello = connection.ends[CLIENT].receive(b"")
    connection.carry(connection.connect(0), CLIENT, b"PROXY TCP4 192.0.2.7 192.0.2.1 5000 5061\r\n")
    connection.exchange(1, CLIENT, hello)
    assert_whole(read(play(connection, legs()), library.key_log))


def test_secure_websocket(read):
    library = Library()
    connection = opened(library)
    connection.send(10, CLIENT, b"GET / HTTP/1.1\r\nUpgrade: websocket\r\n\r\n")
    connection.send(11, SERVER, b"HTTP/1.1 101 Switching Protocols\r\n\r\n")
    for message in (message for leg in legs() for message in leg):
        side = int(message.src == SECURE)
        connection.send(message.ms, side, _websocket_frame(message.payload, 0x81, side == CLIENT))
    run = read(connection.segments, library.key_log)
    assert_whole(run)
    assert set(run.calls["transport"]) == {"wss"}


@pytest.mark.parametrize("comment_bytes", [0, pytest.param(17 << 20, marks=pytest.mark.slow)])
def test_keys_inside_a_pcapng(save, comment_bytes):
    library = Library()
    whole = pcapng(as_frames(three_calls(library)))
    keys = b"#\n" * (comment_bytes // 2) + library.key_log.encode()
    body = b"KSLT" + struct.pack("<I", len(keys)) + keys + bytes(-len(keys) % 4)
    length = struct.pack("<I", len(body) + 12)
    assert_whole(
        sipcap.analyze(save(whole[:28] + struct.pack("<I", 10) + length + body + length + whole[28:]))
    )


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("tshark"), reason="needs tshark")
def test_tshark_counts_the_same(save):
    libraries = [Library(version, suite, options=options) for version, suite, options in SUITES]
    sent = [one for n, library in enumerate(libraries) for one in three_calls(library, 40_000 + n)]
    capture, keys = save(as_frames(sent)), save("".join(one.key_log for one in libraries).encode())
    command = ["tshark", "-r", capture, "-o", f"tls.keylog_file:{keys}", "-Y", "sip"]
    theirs = subprocess.run(command, capture_output=True, check=True).stdout.count(b"\n")
    assert (
        sipcap.analyze(capture, keylog=keys).summary["sip"]["messages"]
        == theirs
        == 3 * MESSAGES * len(SUITES)
    )
    assert sipcap.validate(capture, keylog=keys, wireshark=True).agrees
