"""Limits on any figure of a step."""

import pytest
from builder import pcap
from builder.load import call, flat, leg, paced
from simulator import Device, Scenario, Step, Trouble
from simulator.verdicts import bracket, criteria, near

import sipcap


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Set-up takes 5 ms. At 40 calls/s one in 25 takes 200 ms, and at 60 one in ten also meets a busy DUT."""
    legs = [
        leg(number, start, "INVITE 0, 486 5")
        if step == 2 and number % 10 == 1
        else call(number, start, ringing=200 if step and number % 25 == 0 else 5)
        for number, start, step in paced([20, 40, 60], 10, pause=3)
    ]
    path = tmp_path_factory.mktemp("figures") / "test.pcap"
    path.write_bytes(pcap(flat(legs)))
    return sipcap.analyze(path, limits={"failure_pct": "off"})


@pytest.mark.parametrize(
    ("name", "limit", "held", "broke"),
    [
        ("srd_p99_ms", 100, 20, 40),
        ("srd_max_ms", 100, 20, 40),
        ("srd_p50_ms", 100, 60, None),
        ("srd_mean_ms", 6, 20, 40),  # The mean is 5 + 195 / 25, which is 12.8.
        ("srd_mean_ms", 15, 60, None),
        ("answer_delay_p99_ms", 100, 20, 40),
        ("sdd_mean_ms", 5, None, 20),
        ("ser_pct", 99, 40, 60),
        ("success_pct", 99, 40, 60),
        ("scr_pct", 99, 40, 60),
        ("seer_pct", 99, 60, None),  # RFC 6076 §4.7 counts 486 as effective.
        ("isa_pct", 1, 60, None),
    ],
)
def test_a_limit_gives_the_capacity_by_that_figure(run, name, limit, held, broke):
    limited = sipcap.analyze(run, limits={name: limit})
    assert bracket(limited)[1:] == (held and near(held), broke and near(broke))
    assert limited.capacity.limited_by == ([name] if broke else [])
    assert criteria(limited)[name]["load"] == (held and near(held))
    assert name in limited._repr_html_() or not broke


def test_a_mean_that_could_be_chance_is_unsure(run):
    assert bracket(sipcap.analyze(run, limits={"srd_mean_ms": 12})) == ("inconclusive", near(20), None)


def test_a_limit_with_nothing_to_measure_is_not_among_the_criteria(run):
    assert not {"mos", "ira_pct"} & criteria(sipcap.analyze(run, limits={"mos": 4, "ira_pct": 1})).keys()


def test_a_floor_on_the_opinion_score(record):
    """By G.107, G.711 scores 4.4 without loss, and under 3.6 with a tenth lost."""
    steps = [Step(4, 6, 3), Step(8, 6, trouble=Trouble(media_loss=0.2))]
    path = record(Scenario(steps, Device(relays_media=True), hold=1)).path
    off = {"loss_pct": "off", "max_delta_p95_ms": "off"}
    run = sipcap.analyze(path, limits=off | {"mos": 4.2})
    assert (bracket(run), run.capacity.limited_by) == (("found", near(4, 0.04), near(8, 0.04)), ["mos"])


@pytest.mark.parametrize(("set_up_limit", "held"), [(None, 20), (100, 20), (1000, 40)])
def test_whoever_accepts_a_slow_set_up_accepts_as_slow_a_hang_up(analyze, set_up_limit, held):
    legs = [
        leg(number, start, f"INVITE 0, 180 5, 200 10, BYE 1000, 200 {1500 if step else 1005}")
        for number, start, step in paced([20, 40], 10, pause=3)
    ]
    run = analyze(flat(legs), limits={"srd_p95_ms": set_up_limit} if set_up_limit else None)
    assert run.capacity.load == near(held)
