"""Captures built to published figures give the published answers.

Voznak, Evaluating the Performance of SIP Infrastructure (CESNET, 2011); RFC 7502 section 4.10.
"""

import pytest
from simulator import Device, Scenario, Step, Trouble, rfc_7502_search, write_sadf
from simulator.verdicts import bracket, criteria, near, of_steps, warning_codes

import sipcap

pytestmark = pytest.mark.slow

SCALE = 20  # Voznak's loads are divided by this, to keep the captures small.


def test_voznaks_table_of_limits_for_a_b2bua(record, tmp_path):
    cpu_pct_by_calls = {120: 17, 240: 35, 360: 53, 480: 71, 540: 80, 600: 89, 660: 99, 720: 99, 780: 99}
    # Both delays stay under the 300 ms guide value, so only their leap can show the limit.
    overloaded = Trouble(dut_delay=0.15, media_jitter=0.035, media_freeze=0.12)
    steps = [
        Step(calls / SCALE, 9, 5, overloaded if calls > 600 else Trouble()) for calls in cpu_pct_by_calls
    ]
    device = Device("b2bua", challenges=True, relays_media=True)
    truth = record(Scenario(steps, device, hold=3, register_first="call_id"))
    sar = write_sadf(tmp_path / "cpu.csv", truth, cpu_pct_by_calls.values())

    run = sipcap.analyze(truth.path, sar=sar)

    table = {"cpu": 660, "rrd": 600, "srd": 600, "jitter": 600, "max_delta": 600}
    limits = {name: (criteria(run)[name]["status"], criteria(run)[name]["load"]) for name in table}
    assert limits == {name: ("found", near(calls / SCALE, 0.03)) for name, calls in table.items()}
    assert run.capacity.axis == "concurrent_calls"
    assert bracket(run) == ("found", near(600 / SCALE, 0.03), near(660 / SCALE, 0.03))
    assert set(run.capacity.limited_by) == {"rrd", "srd", "jitter", "max_delta"}


def test_voznaks_proxy_holds_1600_despite_its_bump_at_600(record):
    troubles = {600: Trouble(dut_delay=0.12), 1800: Trouble(dut_delay=0.2), 2000: Trouble(dut_delay=0.6)}
    rates = range(200, 2001, 200)
    steps = [Step(rate / SCALE, 10, 4, troubles.get(rate, Trouble())) for rate in rates]
    truth = record(Scenario(steps, Device(challenges=True), register_first="call_id"))

    run = sipcap.analyze(truth.path)

    assert run.capacity.axis == "cps"
    assert bracket(run) == ("found", near(1600 / SCALE), near(1800 / SCALE))
    assert of_steps(run, "passed") == [rate not in troubles for rate in rates]
    assert "anomaly" in warning_codes(run)


@pytest.mark.parametrize(
    ("timeout_shares", "expected"),
    [
        ([0, 0, 0.04, 0.11, 0.16, 0.45], ("found", 1280, 2560)),
        ([0, 0, 0, 0.01, 0.05, 0.11], ("not_reached", 6400, None)),
    ],
    ids=["Asterisk 1.6", "Asterisk 1.8"],
)
def test_voznaks_registration_storms(record, timeout_shares, expected):
    """The shares are made up to lie on either side of 2/15 where his did."""
    clients = [160, 320, 640, 1280, 2560, 6400]
    steps = [
        Step(size, 1, 180, Trouble(dut_ignores=share))
        for size, share in zip(clients, timeout_shares, strict=True)
    ]
    truth = record(Scenario(steps, Device("registrar", challenges=True), bursts=5, refreshes=1, retries=1))

    run = sipcap.analyze(truth.path)

    assert run.capacity.axis == "burst_size"
    assert of_steps(run, "load") == clients
    assert of_steps(run, "attempts") == [step.attempts for step in truth.steps]
    storm = criteria(run)["burst_timeouts"]
    assert (storm["status"], storm["load"], storm["next_load"]) == expected
    # The capacity allows far fewer timeouts than the storm rule does.
    assert run.capacity.load == clients[timeout_shares.count(0) - 1]


def test_the_search_of_rfc_7502_on_a_capacity_of_460_gives_458(record):
    rates = list(rfc_7502_search(460))
    steps = [Step(rate, 6, 3, Trouble(dut_refuses=max(0, 1 - 460 / rate))) for rate in rates]
    truth = record(Scenario(steps, Device("registrar")))

    run = sipcap.analyze(truth.path)

    assert of_steps(run, "load") == pytest.approx(rates, abs=0.5)
    assert run.capacity.zero_failure_load == pytest.approx(458, abs=0.5)
    next_rate = min(rate for rate in rates if rate > 460)
    assert bracket(run) == ("found", pytest.approx(458, abs=0.5), pytest.approx(next_rate, abs=0.5))
