"""A verdict does not depend on how often a test repeats, or on how many addresses it reaches."""

from datetime import UTC, datetime
from ipaddress import IPv4Address

import pytest
from builder import EPOCH, Endpoint, Leg, pcap
from builder.bulk import bulk_frames

import sipcap


def analyze(folder, legs, **options):
    (folder / "test.pcap").write_bytes(pcap(bulk_frames([message for leg in legs for message in leg])))
    return sipcap.analyze(folder / "test.pcap", **options)


def call(number, start, srd=5, **fields):
    script = f"INVITE 0, 200 {srd}, BYE {srd + 1000}, 200 {srd + 1001}"
    return Leg(f"c{number}", start=start, **fields).play(script)


@pytest.mark.parametrize("rounds", [4, pytest.param(100, marks=pytest.mark.slow)])
def test_steps_that_repeat_without_a_pause(tmp_path, rounds):
    rates = [2, 5, 10] * rounds
    starts = [
        (10_000 * step + 1000 * n / rate, rate) for step, rate in enumerate(rates) for n in range(10 * rate)
    ]
    run = analyze(tmp_path, [call(n, at, 1000 if rate == 10 else 5) for n, (at, rate) in enumerate(starts)])
    assert run.steps["load"].to_list() == pytest.approx(rates, rel=0.02)
    assert (run.capacity.load, run.capacity.next_load) == pytest.approx((5, 10), rel=0.02)


@pytest.mark.mostly_slow
@pytest.mark.parametrize("addresses", [65, 300, 2000])
def test_one_sender_to_many_addresses(tmp_path, addresses):
    ends = [Endpoint(str(IPv4Address("10.0.0.1") + n), 5060) for n in range(addresses)]
    run = analyze(tmp_path, [call(n, 5 * n, dst=ends[n % addresses]) for n in range(2000)])
    assert run.steps["attempts"].to_list() == [2000]
    assert run.capacity.load == pytest.approx(200, rel=0.01)


def test_one_address_that_takes_a_tenth_does_not_hide_the_others(tmp_path):
    ends = [Endpoint(str(IPv4Address("10.0.0.1") + (n % 10 and n % 300)), 5060) for n in range(2000)]
    run = analyze(tmp_path, [call(n, 5 * n, dst=end) for n, end in enumerate(ends)])
    assert run.steps["attempts"].to_list() == [2000]


def test_each_of_many_bursts_gets_its_own_minute_of_cpu(tmp_path):
    sizes = [20, 30, 40] * 20
    legs = [
        Leg(f"r{minute}.{n}", caller=f"{minute}.{n}", start=60_000 * minute + 30_000 + n).play(
            "REGISTER 0, 200 3"
        )
        for minute, size in enumerate(sizes)
        for n in range(size)
    ]
    rows = [
        f"dut;1;{datetime.fromtimestamp(EPOCH + second + 1, UTC):%F %T} UTC;-1;{100 - second // 60}\n"
        for second in range(60 * len(sizes))
    ]
    (tmp_path / "sar.csv").write_text("# hostname;interval;timestamp;CPU;%idle\n" + "".join(rows))
    run = analyze(tmp_path, legs, sar=tmp_path / "sar.csv")
    assert run.steps["load"].to_list() == sizes
    assert run.steps["cpu_pct"].to_list() == list(range(len(sizes)))
