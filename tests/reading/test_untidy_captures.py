"""Wrong clocks, double reports, joined files and odd connections leave the calls as they were."""

from dataclasses import replace

import pytest
from builder import ANSWERED, CALLER, COMPRESSORS, DUT, EPOCH, Endpoint, Leg, Tcp, hep, noise, over_tcp, pcap
from builder.bulk import bulk_frames
from builder.running import counted, warnings

import sipcap

YEAR_2106 = (2**32 - 10 - EPOCH) * 1000


def calls(numbers, gap=100, **options):
    return [sent for n in numbers for sent in Leg(f"a{n}", start=n * gap, **options).play(ANSWERED)]


def assert_whole(run, count):
    assert counted(run.summary["calls"]["outcomes"]) == {"answered": count}
    assert run.calls["bye_status"].to_list() == [200] * count
    assert run.summary["sip"]["retransmissions"] == 0


@pytest.mark.parametrize("other", ["the wire", "a second agent"])
def test_a_message_reported_by_hep_and_seen_again_counts_once(analyze, other):
    first = calls(range(10))
    again = [replace(hep(replace(sent, ms=sent.ms + 0.1)), ms=sent.ms + 0.2) for sent in first]
    if other == "a second agent":
        first = [replace(hep(sent), src=Endpoint("198.51.100.9", 4000)) for sent in first]
    run = analyze(first + again)
    assert_whole(run, 10)
    assert (run.summary["sip"]["messages"], run.summary["capture"]["duplicates"]) == (60, 60)


@pytest.mark.parametrize(("place", "count"), [(200, 9), (600, 3)], ids=["in the middle", "at the end"])
def test_a_run_of_packets_dated_2106_is_set_aside(analyze, place, count):
    frames, (ping,) = bulk_frames(calls(range(100))), bulk_frames(Leg("ping").play("OPTIONS 0"))
    frames[place:place] = [replace(ping, ms=YEAR_2106 + n) for n in range(count)]
    run = analyze(pcap(frames, sort=False))
    assert_whole(run, 100)
    assert counted(run.summary["capture"]["skipped"]) == {"stray_time": count}
    assert run.summary["capture"]["last_time"] == pytest.approx(EPOCH + 9.9 + 5.21, abs=0.001)
    assert "stray_time" in warnings(run)


def test_a_hep_report_dated_2106_ends_no_call_and_stretches_no_timeline(analyze):
    (ping,) = Leg("ping", start=YEAR_2106).play("OPTIONS 0")
    run = analyze(bulk_frames([*map(hep, calls(range(100))), replace(hep(ping), ms=5050)]))
    assert_whole(run, 100)
    assert run.timeline.height == 16  # The last response comes at 15.11 s.


@pytest.mark.parametrize("port", [4789, 6635, 8472])
def test_sip_on_the_port_of_a_tunnel(analyze, port):
    assert_whole(analyze(calls([0], src=CALLER.at(port))), 1)
    assert_whole(analyze(calls([0], dst=DUT.at(port))), 1)


@pytest.mark.parametrize("compressed", [False, True])
def test_a_ring_buffer_whose_last_file_is_cut_before_its_first_packet(save, compressed):
    whole = pcap(bulk_frames(calls(range(20))))
    stub = COMPRESSORS["gzip"](whole)[:30] if compressed else whole[:10]
    run = sipcap.analyze([save(whole), save(stub)])
    assert_whole(run, 20)
    assert "file_cut_short" in warnings(run)


def test_pcap_files_joined_with_cat(analyze):
    frames = bulk_frames(calls(range(20)))
    run = analyze(pcap(frames[:50]) + pcap(frames[50:90]) + pcap(frames[90:]))
    assert_whole(run, 20)
    assert run.summary["sip"]["messages"] == 120


def test_a_tcp_reconnection_with_the_same_ports_and_first_sequence_number(analyze):
    first, second = (over_tcp(calls([n], 10_000, transport="TCP")) for n in range(2))
    assert_whole(analyze(first + second), 2)


def test_a_tcp_keep_alive_byte_after_long_silence_is_not_data(analyze):
    tcp = Tcp()
    sent = tcp.handshake(0)
    for message in Leg(transport="TCP").play("INVITE 0, 200 10, BYE 400000, 200 400010"):
        if message.method == "BYE" and not message.status:
            sent.append(tcp.segment(350_000, CALLER, tcp.next_seq[CALLER] - 1, b"\0"))
        sent.append(tcp.send(message.ms, message.src, message.payload))
    assert_whole(analyze([*sent, noise(401_000)]), 1)
