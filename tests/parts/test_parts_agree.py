"""Parts give what one pass gives, row for row, or else are refused."""

import gzip
import lzma
import random
from dataclasses import replace

import pytest
from builder import CALLEE, CALLER, DUT, Leg, Tcp, audio, fragments, noise, pcap, sdp
from builder.bulk import bulk_frames
from builder.load import call, flat, leg, paced
from builder.network import in_time_order
from builder.routers import unreachable
from builder.running import assert_has, only
from mixed_traffic import Traffic
from splitting import assert_same_facts, assert_same_result, in_parts, whole

LAB = [
    "b2bua.pcap", "generator_limited.pcap", "media_steps.pcap", "outcomes.pcapng", "proxy_healthy.pcap",
    "proxy_staircase.pcapng", "proxy_steps.pcap", "ramp.pcap", "rate_search.pcapng", "register_burst.pcap",
    "tcp_steps.pcapng", "udp_fragments.pcap",
]  # fmt: skip


def steady(seconds=200, **options):
    return flat((call(number, start, **options) for number, start, _ in paced([2], seconds)), end_ms=0)


def split_in_two(save, traffic, cut=0.5, lead_in=0.1):
    run = whole(save(traffic))
    return run, in_parts(run, [cut], lead_in)


def fitting(run, seed, tries, lead_ins):
    rng = random.Random(seed)
    for _ in range(tries):
        cuts = [rng.random() for _ in range(rng.choice([1, 2, 5]))]
        if not isinstance(facts := in_parts(run, cuts, rng.choice(lead_ins)), str):
            yield facts


@pytest.mark.slow
@pytest.mark.parametrize("first_seed", range(0, 24, 3))
def test_random_traffic_with_random_cuts(save, first_seed):
    compared = 0
    for seed in range(first_seed, first_seed + 3):
        run = whole(save(Traffic(seed).capture()))
        for facts in fitting(run, seed, 8, [0.02, 0.1, 0.35]):
            assert_same_facts(facts, run)
            compared += 1
    assert compared


@pytest.mark.slow
@pytest.mark.parametrize("name", LAB)
def test_a_lab_recording_with_random_cuts(reference_captures, save, name):
    run = whole(save(lzma.decompress((reference_captures / "lab" / f"{name}.xz").read_bytes())))
    splits = list(fitting(run, name, 10, [0.1, 0.3, 0.6, 0.9]))
    for facts in splits:
        assert_same_facts(facts, run)
    assert_same_result(splits[0], run)


@pytest.mark.slow
def test_sixteen_parts_give_the_same_summary_and_tables(staircase):
    run = whole(staircase)
    assert_same_result(in_parts(run, [n / 16 for n in range(1, 16)], 0.01), run)


@pytest.mark.slow
def test_more_calls_are_closed_at_a_cut_and_at_the_end_than_a_batch_of_rows_holds(save):
    """Each call is remembered for 32 s, so over 20,000 are open at either place. A batch has 16,384."""
    calls = (call(number, start) for number, start, _ in paced([900], 56))
    run, facts = split_in_two(save, bulk_frames(flat(calls, end_ms=0)), cut=0.57, lead_in=0.12)
    assert_same_facts(facts, run)
    assert run.calls["call_id"].to_list() == [f"c{number}" for number in range(50_400)]
    assert run.transactions.height == 2 * 50_400


def test_a_call_that_outlasts_the_lead_in_needs_a_longer_one(save):
    long_call = leg(9999, 40_000, "INVITE 0, 200 20, BYE 130000, 200 130005")
    run, facts = split_in_two(save, bulk_frames([*steady(), *long_call]))
    assert facts == "calls"

    facts = in_parts(run, [0.4, 0.5, 0.6, 0.7], 0.8)
    assert_same_facts(facts, run)
    assert_has(only(facts.tables["calls"].collect(), call_id="c9999"), sdt_s=129.98)


def test_a_call_that_never_ends_is_no_hindrance(save):
    run, facts = split_in_two(save, bulk_frames([*steady(), *leg(9999, 10_000, "INVITE 0, 200 20")]))
    assert_same_facts(facts, run)


def test_silence_is_no_timeout_where_the_capture_ends_too_soon(save):
    rings_on = leg(9999, 50_000, "INVITE 0, 180 20")
    run, facts = split_in_two(save, bulk_frames([*steady(), *rings_on]))
    assert only(run.calls, call_id="c9999")["outcome"] == "incomplete"
    assert facts == "calls"


def test_a_b2bua_leg_beyond_the_cut_joins_its_call(save):
    callers = [call(number, start, ringing=400) for number, start, _ in paced([2], 100)]
    legs = [one.onward(call_id=f"b{n}", forward_ms=300) for n, one in enumerate(callers)]
    run = whole(save(bulk_frames(flat([*callers, *legs], end_ms=0))))
    # A call is a two-hundredth of the capture, so these cuts lie all through one.
    for step in range(8):
        facts = in_parts(run, [0.5 + step / 1600], 0.2 + step / 1600)
        assert_same_facts(facts, run)
    assert facts.tables["calls"].collect()["legs"].to_list() == [2] * 200


@pytest.mark.slow
@pytest.mark.parametrize(("flags", "ending"), [("FA", "server_closed"), ("R", "server_reset")])
def test_a_tcp_connection_that_is_open_throughout(save, flags, ending):
    tcp = Tcp()
    opening = tcp.handshake(0)
    halves = [
        tcp.send(message.ms + 1, message.src, half)
        for message in in_time_order(steady(40, transport="TCP"))
        for half in (message.payload[:100], message.payload[100:])
    ]
    run = whole(save([*opening, *halves, tcp.segment(45_000, DUT, tcp.next_seq[DUT], flags=flags)]))
    for cut in (0.4, 0.401, 0.402, 0.403):
        facts = in_parts(run, [cut, 0.8], 0.2)
        assert_same_facts(facts, run)
    assert_same_result(facts, run)
    assert only(run.connections)["ending"] == ending


@pytest.mark.slow
def test_connections_that_end_in_a_later_part_last_as_long_to_the_last_digit(save):
    connections = [Tcp(client=CALLER.at(40_000 + number)) for number in range(20)]
    packets = [packet for tcp in connections for packet in tcp.handshake(0)]
    for number in range(800):
        tcp = connections[number % 20]
        for message in Leg(f"c{number}", start=100 * number, transport="TCP").play("INVITE 1, 486 5"):
            packets.append(tcp.send(message.ms, DUT if message.src == DUT else tcp.client, message.payload))
    for number, tcp in enumerate(connections):
        packets.append(tcp.segment(81_000 + 1.237 * number, DUT, tcp.next_seq[DUT], flags="R"))
    run, facts = split_in_two(save, packets, lead_in=0.2)
    assert run._facts.tables["connections"].collect()["ended_ms"].count() == 20
    assert_same_facts(facts, run)


def agrees_or_is_refused(save, extra, seconds=80):
    run = whole(save([*bulk_frames(steady(seconds)), *extra]))
    outcomes = [in_parts(run, [cut], 0.1) for cut in (0.5, 0.52)]
    for facts in outcomes:
        if not isinstance(facts, str):
            assert_same_facts(facts, run)
    return outcomes


def test_a_segment_resent_from_before_the_lead_in_is_no_new_call(save):
    tcp = Tcp(CALLER.at(5070))
    legs = [call(5000 + n, 100 + 1000 * n, src=tcp.client, transport="TCP") for n in range(78)]
    sent = [tcp.send(one.ms, one.src, one.payload) for one in in_time_order(flat(legs, end_ms=0))]
    again = tcp.segment(70_700, tcp.client, 1000, legs[0].messages[0].payload)
    agrees_or_is_refused(save, [*tcp.handshake(0), *sent, again])


def test_an_icmp_error_beyond_the_cut_refuses_its_syn(save):
    syn = Tcp().handshake(30_000)[0]
    assert agrees_or_is_refused(save, [syn, unreachable(syn, later_ms=14_000)]) == ["connections"] * 2


def test_a_syn_that_is_repeated_long_after(save):
    agrees_or_is_refused(save, [*Tcp().handshake(1000), *Tcp().handshake(60_000)])


def test_a_call_that_lost_its_bye_may_claim_a_later_stream(save):
    near, far = CALLER.at(4000), CALLEE.at(6000)
    old = leg(9998, 1000, "INVITE 0, 200 20", offer=sdp(CALLER.at(4002)), answer=sdp(far))
    new = leg(9999, 60_000, "INVITE 0, 200 20, BYE 100, 200 105", offer=sdp(near), answer=sdp(far))
    agrees_or_is_refused(save, bulk_frames([*old, *new, *audio(60_110, near, far, 10)]))


def test_a_finished_exchange_of_another_protocol_is_no_hindrance(save):
    tcp = Tcp(server=DUT.at(80))
    scrape = [
        *tcp.handshake(1000),
        tcp.send(1001, tcp.client, b"GET /metrics"),
        tcp.send(1002, tcp.server, b"1"),
    ]
    assert not any(isinstance(facts, str) for facts in agrees_or_is_refused(save, scrape))


@pytest.mark.slow
def test_the_same_software_names_are_kept_of_very_many_phones(save):
    phones = [
        leg(n, 5 * n, "REGISTER 0, 200 2", src=CALLER.at(2000 + n), headers=["User-Agent: Phone"])
        for n in range(12_000)
    ]
    run, facts = split_in_two(save, bulk_frames(flat(phones, end_ms=0)), lead_in=0.15)
    assert_same_facts(facts, run)


@pytest.mark.slow
def test_streams_and_fragments_across_the_cut(save):
    traffic, script = [], "INVITE 0, 200 25, BYE 1525, 200 1530"
    for number, start, _ in paced([1], 40):
        near, far = CALLER.at(10_000 + 2 * number), CALLEE.at(20_000 + 2 * number)
        invite, *rest = leg(number, start, script, offer=sdp(near), answer=sdp(far))
        traffic += [
            *fragments(invite, 200),
            *bulk_frames([*rest, *audio(start + 30, near, far, 70, ssrc=number)]),
        ]
    run = whole(save(traffic))
    facts = in_parts(run, [0.35, 0.7], 0.2)
    assert_same_facts(facts, run)
    assert_same_result(facts, run)
    assert run.streams["packets"].to_list() == [70] * 40


def test_a_stream_that_flows_throughout_is_refused(save):
    stream = audio(0, CALLER.at(4000), CALLEE.at(6000), 3000)
    assert split_in_two(save, bulk_frames([*steady(60), *stream]))[1] == "media"


def test_a_step_of_the_clock_is_refused(save):
    frames = bulk_frames(flat((call(n, start) for n, start, _ in paced([40], 40)), end_ms=0))
    stepped = [replace(one, ms=one.ms + 100_000 * (one.ms > 30_000)) for one in frames]
    run, facts = split_in_two(save, stepped)
    assert run._facts.totals["clock_steps"]
    assert facts == "clock_step"


def test_files_from_clocks_that_are_far_apart_are_refused(save):
    frames = bulk_frames(steady(60))
    later = [replace(one, ms=one.ms + 3_600_000) for one in frames]
    run = whole([save(frames), save(later)])
    assert run.calls.height == 120
    assert in_parts(run, [0.5], 0.1) == "clocks"


def test_a_file_that_the_lead_in_leaves_out_is_no_gap_in_the_recording(save):
    frames = bulk_frames(steady(140))
    first, third, fourth = (
        [one for one in frames if start <= one.ms < end]
        for start, end in [(0, 50_000), (50_000, 99_000), (99_000, 200_000)]
    )
    within_the_first = bulk_frames([noise(30_000)])
    packed = [gzip.compress(pcap(one)) for one in (first, within_the_first, third, fourth)]
    run, sizes = whole([save(one) for one in packed]), [len(one) / sum(map(len, packed)) for one in packed]
    assert run._facts.totals["recording_ends"] == []
    assert in_parts(run, [1 - sizes[3] / 2], sizes[2] + sizes[1] / 2) == "files"


def test_payload_that_looks_like_records_gives_no_wrong_cut(save):
    records = pcap(bulk_frames(Leg("inner").play("INVITE 0, 200 5, BYE 9, 200 12")) * 4)[24:]
    carriers = [replace(one, data=one.data + records) for one in bulk_frames(steady(60))]
    run = whole(save([*carriers, noise(200_000)]))
    outcomes = [in_parts(run, [cut / 10], 0.15) for cut in range(3, 9)]
    for facts in outcomes:
        if not isinstance(facts, str):
            assert_same_facts(facts, run)
    assert not all(isinstance(facts, str) for facts in outcomes)
