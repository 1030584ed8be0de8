"""What must be true of any verdict. Each property is tried on tests drawn from seeds; most seeds are slow."""

import math
import random
import struct
from dataclasses import replace

import pytest
from simulator import Device, Scenario, Step, Trouble, write_sadf
from simulator.verdicts import bracket, near, of_steps, warning_codes

import sipcap

SEEDS = [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 12))]
DRAIN = 40


@pytest.fixture(params=SEEDS)
def rng(request):
    return random.Random(f"{request.node.originalname}/{request.param}")


@pytest.fixture
def judge(record, rng):
    return lambda scenario, **options: sipcap.analyze(
        record(scenario, seed=rng.getrandbits(32)).path, **options
    )


def staircase(rng, seconds=10, pause=None):
    """Five loads, of which a DUT that sheds can serve all but the highest one or two."""
    lowest, ratio, held = rng.uniform(6, 9), rng.uniform(1.4, 1.6), rng.choice([2, 3])
    loads = [lowest * ratio**index for index in range(5)]
    pause = rng.choice([0, 5]) if pause is None else pause
    device = Device(rng.choice(["proxy", "b2bua"]), capacity=loads[held] * math.sqrt(ratio), sheds=503)
    answer = ("found", near(loads[held], 0.03), near(loads[held + 1], 0.03))
    return Scenario([Step(load, seconds, pause) for load in loads], device), answer


def test_a_loads_judgement_does_not_depend_on_the_other_loads_tried(rng, judge):
    growth, loads = rng.uniform(1.25, 1.45), list(range(5, 50, 5))
    steps = [Step(load, 6, 3, Trouble(dut_delay=0.012 * growth**index)) for index, load in enumerate(loads)]
    kept = [0, *sorted(rng.sample(range(1, len(steps)), 3))]
    fine, coarse = (
        of_steps(judge(Scenario(plan)), "judgement") for plan in (steps, [steps[i] for i in kept])
    )
    assert (fine[0], fine[-1]) == ("passed", "failed")
    # Two runs of a step that lies on the threshold may differ by chance, but never between pass and fail.
    assert [
        {fine[i], own} for i, own in zip(kept, coarse, strict=True) if {fine[i], own} == {"passed", "failed"}
    ] == []


def test_a_short_clean_trial_does_not_overrule_long_failures(rng, judge):
    scenario, answer = staircase(rng, seconds=rng.uniform(12, 20), pause=5)
    lucky = Step(scenario.steps[-1].load * rng.uniform(1.1, 1.3), rng.uniform(2.2, 3))
    # The DUT's failures are scripted here, so that the last trial can be spared.
    shed = [
        replace(s, trouble=Trouble(dut_refuses=0.2 * (s.load > scenario.device.capacity)))
        for s in scenario.steps
    ]
    run = judge(Scenario([*shed, lucky]))
    assert of_steps(run, "passed")[-1] is True
    assert bracket(run) == answer


def test_one_failure_is_never_a_limit(rng, judge):
    load, seconds = rng.randint(30, 70), rng.randint(5, 12)
    run = judge(
        Scenario([Step(15, 8, 4), Step(load, seconds, trouble=Trouble(dut_refuses=1 / (load * seconds)))])
    )
    assert (of_steps(run, "failed"), of_steps(run, "judgement")) == ([0, 1], ["passed", "unsure"])
    assert bracket(run) == ("inconclusive", near(15), None)
    # With no failure, 3,000 attempts are needed to show a share under 0.1% (the rule of three).
    advice = run.summary["verdict"]
    assert advice["next_loads"] == [near(load)] and advice["next_seconds"] * load >= 3000


def test_more_of_the_same_evidence_never_widens_the_answer_in_either_order(rng, record):
    scenario, answer = staircase(rng)
    other = replace(scenario, steps=rng.sample(scenario.steps, 3))
    other = replace(other, steps=[replace(step, pause=5) for step in other.steps])
    for first, second in ((scenario, other), (other, scenario)):
        later = replace(second, epoch=first.epoch + rng.randint(200, 100_000))
        paths = [record(one, seed=rng.getrandbits(32)).path for one in (first, later)]
        assert bracket(sipcap.analyze(rng.sample(paths, 2))) == answer


@pytest.mark.parametrize("mishap", ["outages", "stops"])
def test_trouble_in_time_is_an_incident_and_no_knee(rng, judge, mishap):
    start, length = rng.uniform(5, 25), rng.uniform(3, 6)
    scenario = Scenario([Step(rng.uniform(10, 25), 45)], Device(**{mishap: ((start, start + length),)}))
    run = judge(scenario)
    assert bracket(run) == ("inconclusive", None, None)
    (incident,) = run.summary["incidents"]
    assert (incident["kind"], incident["node"]) == (
        {"outages": "outage", "stops": "pause"}[mishap],
        "192.0.2.1:5060",
    )
    times = [incident[name] - scenario.epoch for name in ("start", "end")]
    assert times == pytest.approx([start, start + length], abs=0.5)
    assert incident["attempts_lost"] == pytest.approx(
        length * scenario.steps[0].load * (mishap == "outages"), abs=2
    )


def test_an_outage_anywhere_below_the_knee_does_not_become_the_limit(rng, judge):
    scenario, (_, _, next_load) = staircase(rng, seconds=15, pause=0)
    start = rng.uniform(2, 40)
    run = judge(
        replace(scenario, device=replace(scenario.device, outages=((start, start + rng.uniform(1, 3)),)))
    )
    assert (run.capacity.status, run.capacity.next_load) == ("found", next_load)


@pytest.mark.parametrize("kind", ["proxy", "registrar"])
def test_what_the_mirror_lost_is_not_the_duts_failure(rng, judge, kind):
    scenario, (_, load, next_load) = staircase(rng, seconds=30, pause=5)
    loss = rng.uniform(0.015, 0.03)
    device = replace(scenario.device, kind=kind, challenges=rng.random() < 0.5)
    run = judge(replace(scenario, device=device, mirror_loss=loss, ring=rng.choice([0.002, 1])))
    # Lost requests are missing from the load too.
    assert bracket(run) == ("found", near(load.expected, 0.06), near(next_load.expected, 0.06))
    assert "capture_drops" in warning_codes(run)
    steps = run.summary["steps"]
    estimate = sum(step["capture_loss_pct"] * step["attempts"] for step in steps) / sum(
        of_steps(run, "attempts")
    )
    assert estimate == pytest.approx(100 * loss, rel=0.5)


def test_cpu_is_a_limit_only_if_it_follows_the_load(rng, record, tmp_path):
    truth = record(Scenario([Step(10 * n, 6, 3) for n in range(1, 7)], Device("registrar")))
    saturated, other_job = rng.randint(3, 5), rng.randint(2, 4)
    follows = [min(99, 3 + 96 * n / saturated) for n in range(1, 7)]
    taken = [rng.uniform(95, 99) if n >= other_job else 5 + 6 * n for n in range(1, 7)]
    own, others = (
        sipcap.analyze(truth.path, sar=write_sadf(tmp_path / "cpu.csv", truth, cpu))
        for cpu in (follows, taken)
    )
    assert (bracket(own), own.capacity.limited_by) == (
        ("found", near(10 * saturated), near(10 * saturated + 10)),
        ["cpu"],
    )
    assert bracket(others) == ("not_reached", near(60), None)


HABITS = {
    "random arrivals": {"poisson": True},
    "a batch each second": {"tick": 1},
    "stalls": {"hiccups": 1.2},
    "MESSAGE": {"method": b"MESSAGE", "device": Device("registrar")},
    "SUBSCRIBE with a challenge": {"method": b"SUBSCRIBE", "device": Device("registrar", challenges=True)},
    "other traffic": {"background": 0.7, "keep_alive": 1},
}


@pytest.mark.parametrize("habit", HABITS.values(), ids=HABITS)
@pytest.mark.mostly_slow
def test_nothing_depends_on_the_generators_habits(rng, judge, habit):
    loads, held = [rng.uniform(9, 11) * 2**index for index in range(4)], rng.choice([1, 2])
    trouble = rng.choice([Trouble(dut_refuses=0.1), Trouble(dut_delay=0.4)])
    steps = [Step(load, 20, 6, trouble if index > held else Trouble()) for index, load in enumerate(loads)]
    run = judge(Scenario(steps, **habit))
    share = 3 / math.sqrt(20 * loads[held]) if "poisson" in habit else 0.05
    assert bracket(run) == ("found", near(loads[held], share), near(loads[held + 1], share))
    assert (len(run.summary["steps"]), run.capacity.workload) == (4, "open")


def test_a_closed_loop_finds_the_same_throughput(rng, judge):
    capacity, spread = rng.uniform(20, 30), rng.choice([0, 0.3])
    users = [round(capacity * share) for share in (0.2, 0.4, 0.6, 1.6, 2.2)]
    run = judge(
        Scenario([Step(n, 12, 4) for n in users], Device(capacity=capacity), users=True, hold_spread=spread)
    )
    assert (run.capacity.workload, run.capacity.axis, of_steps(run, "load")) == (
        "closed",
        "concurrent_calls",
        users,
    )
    assert (bracket(run), run.capacity.attributed_to) == (("found", users[2], users[3]), "dut")
    assert run.capacity.peak_goodput_per_s == near(capacity, 0.08)
    assert "generator_limited" not in warning_codes(run)


def test_the_answer_is_unchanged_by_shifting_time_and_renaming_addresses(rng, record):
    scenario, answer = staircase(rng)
    moved = replace(scenario, epoch=rng.randint(10**9, 2 * 10**9), subnet=f"10.{rng.randint(0, 255)}.7")
    first, second = (sipcap.analyze(record(one).path) for one in (scenario, moved))
    assert bracket(first) == answer
    assert replace(first.capacity, node=None) == replace(second.capacity, node=None)


def test_the_answer_is_unchanged_by_reordering_steps_between_pauses(rng, judge):
    scenario, answer = staircase(rng, pause=DRAIN)
    queueing = replace(scenario.device, sheds=rng.choice([None, 503]), buffer=0.3)
    assert bracket(judge(Scenario(rng.sample(scenario.steps, 5), queueing))) == answer


def test_the_answer_is_unchanged_by_splitting_the_file(rng, record, tmp_path):
    whole = record(staircase(rng)[0]).path
    data, starts = whole.read_bytes(), [24]
    while starts[-1] < len(data):
        starts.append(starts[-1] + 16 + struct.unpack_from("<I", data, starts[-1] + 8)[0])
    cuts = [24, *sorted(rng.sample(starts[1:-1], 3)), len(data)]
    parts = [tmp_path / f"part{index}.pcap" for index in range(4)]
    for part, begin, end in zip(parts, cuts, cuts[1:], strict=False):
        part.write_bytes(data[:24] + data[begin:end])
    one, several = sipcap.analyze(whole).summary, sipcap.analyze(rng.sample(parts, 4)).summary
    assert (several["capacity"], several["steps"]) == (one["capacity"], one["steps"])
