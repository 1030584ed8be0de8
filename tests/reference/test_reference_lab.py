"""Recorded load tests agree with their configuration and with counts made independently on the wire."""

import csv
import functools
import json
from collections import Counter

import pytest
from builder.running import assert_has, counted, only, warnings

import sipcap

STEPPED = [
    "b2bua", "generator_limited", "media_steps", "proxy_healthy", "proxy_staircase", "proxy_steps",
    "rate_search", "register_burst", "tcp_steps", "udp_fragments",
]  # fmt: skip
CAPTURES = [*STEPPED, "outcomes", "ramp"]

# Loads are measured, so they only come near the configured ones.
LOAD_TOLERANCE = 0.03


@pytest.fixture(scope="session")
def lab(reference_captures):
    """Gives a capture's run and its truth, analysing each capture once."""

    @functools.cache
    def analysed(name):
        truth = json.loads((reference_captures / "lab" / f"{name}.truth.json").read_text())
        return sipcap.analyze(reference_captures / "lab" / truth["capture"]["file"]), truth

    return analysed


def address_of(endpoint):
    return endpoint.rpartition(":")[0].strip("[]")


def final_statuses(table):
    return dict(Counter(str(status or "none") for status in table["final_status"]))


def near(load):
    return pytest.approx(load, rel=LOAD_TOLERANCE)


@pytest.mark.parametrize("name", CAPTURES)
def test_packets_messages_and_dut(lab, name):
    run, truth = lab(name)
    wire = truth["wire_check"]["totals"]
    assert_has(run.summary["capture"], packets=wire["packets"], duplicates=0)
    assert_has(run.summary["sip"], messages=wire["sip_messages"], malformed=0)
    assert run.summary["dut"] == [truth["dut"]]


@pytest.mark.parametrize("name", CAPTURES)
def test_attempts_and_final_responses(lab, name):
    run, truth = lab(name)
    wire = truth["wire_check"]["totals"]
    assert run.summary["calls"]["attempts"] == wire.get("invite_call_ids", 0)
    assert run.summary["registrations"]["attempts"] == wire.get("register_attempts", 0)
    assert final_statuses(run.calls) == wire.get("invite_final", {})
    assert final_statuses(run.registrations) == wire.get("register_final", {})
    assert run.calls["late_answer"].sum() >= wire.get("late_200_after_failure", 0)


@pytest.mark.parametrize("name", CAPTURES)
def test_repeated_requests_on_the_callers_hop(lab, name):
    run, truth = lab(name)
    repeated = truth["wire_check"]["totals"]["repeated_requests"]
    sent = run.transactions.filter(src=address_of(truth["uac"]))
    for method in ("REGISTER", "INVITE", "BYE"):
        assert sent.filter(method=method)["retransmissions"].sum() == repeated.get(method, 0), method
    assert run.summary["registrations"]["retransmissions"] == repeated.get("REGISTER", 0)


def wire_loads(name, truth):
    if name == "tcp_steps":
        return [step["start_rate"] for step in truth["wire_check"]["steps"]]
    return [step["offered_rate" if truth["axis"] == "cps" else "load"] for step in truth["steps"]]


@pytest.mark.parametrize("name", STEPPED)
def test_steps(lab, name):
    run, truth = lab(name)
    assert run.capacity.axis == truth["axis"]
    assert run.steps["load"].to_list() == near(wire_loads(name, truth))
    # With no pause between two steps, the attempt on the edge could be of either.
    slack = 2 if name == "proxy_staircase" else 0
    attempts = [step["attempts"] for step in truth["steps"]]
    assert run.steps["attempts"].to_list() == pytest.approx(attempts, abs=slack)


@pytest.mark.parametrize("name", STEPPED)
def test_verdict(lab, name):
    run, truth = lab(name)
    expected, capacity = truth["expected"], run.capacity
    assert capacity.status == ("found" if expected["knee"] else "not_reached")
    assert capacity.load == near(expected["last_good_load"])
    assert capacity.zero_failure_load == near(
        min(expected["zero_failure_load"], max(wire_loads(name, truth)))
    )
    if expected["knee"]:
        assert capacity.next_load == near(
            expected.get("first_bad_load_as_seen_on_wire", expected["first_bad_load"])
        )
        assert capacity.attributed_to == "dut"
    else:
        assert capacity.next_load is None
        assert capacity.attributed_to == ("generator" if name == "generator_limited" else None)
    assert ("generator_limited" in warnings(run)) == (name == "generator_limited")


@pytest.mark.parametrize(
    ("name", "criterion"),
    [("proxy_steps", "srd"), ("proxy_staircase", "failures"), ("rate_search", "srd"), ("tcp_steps", "srd"),
     ("register_burst", "rrd"), ("media_steps", "loss")],
)  # fmt: skip
def test_what_gave_out(lab, name, criterion):
    assert criterion in lab(name)[0].capacity.limited_by


def test_a_ramp_has_a_knee_and_no_zero_failure_load(lab):
    run, truth = lab("ramp")
    low, high = truth["expected"]["acceptable_knee_range"]
    assert (run.capacity.status, run.capacity.zero_failure_load) == ("found", None)
    assert low <= run.capacity.load <= high


def test_the_largest_burst_within_two_fifteenths_timeouts(lab):
    run, truth = lab("register_burst")
    loads = {criterion["name"]: criterion["load"] for criterion in run.summary["capacity"]["criteria"]}
    assert loads["burst_timeouts"] == truth["expected"]["last_load_within_2_15_timeouts"]


# The outcome of each scripted class of call, and who ended it.
CLASSES = {
    **dict.fromkeys(["answered", "redirected", "early_media", "no_18x"], ("answered", None)),
    **dict.fromkeys(["busy", "not_found", "unavailable", "declined"], ("rejected", "callee")),
    **dict.fromkeys(["dut_503", "uas_silent"], ("server_error", "dut")),
    "uas_503": ("server_error", "callee"),
    "cancelled": ("cancelled", "caller"),
    "dut_silent": ("timeout", None),
}


def test_every_scripted_outcome(lab):
    run, truth = lab("outcomes")
    found = {
        row[0]: row[1:] for row in run.calls.select("call_id", "final_status", "outcome", "ended_by").rows()
    }
    expected = {call["call_id"]: (call["final_status"], *CLASSES[call["outcome"]]) for call in truth["calls"]}
    # tshark shows its INVITE 31.56 s before the last packet. SIPp had given up; Timer B had not fired.
    expected["398-22404@10.10.9.10"] = (None, "incomplete", None)
    assert found == expected


def test_every_b2bua_leg_pair(lab):
    run, truth = lab("b2bua")
    pairs = run.legs.filter(src=address_of(truth["dut"])).select("parent_call_id", "call_id").rows()
    assert sorted(pairs) == sorted((pair["a_call_id"], pair["b_call_id"]) for pair in truth["leg_pairs"])
    assert counted(Counter(run.calls["legs"])) == {"2": 350}


@pytest.mark.slow
def test_every_relayed_stream_though_ports_and_ssrcs_repeat(lab, reference_captures):
    run, _ = lab("media_steps")
    with (reference_captures / "lab" / "media_steps.rtp_streams.csv").open() as file:
        expected = list(csv.DictReader(file))
    assert run.streams.height == len(expected)
    for row in expected:
        src, src_port = row["src"].split(":")
        found = only(run.streams, call_id=row["call_id"], src=src, src_port=int(src_port))
        assert (f"{found['dst']}:{found['dst_port']}", found["ssrc"]) == (row["dst"], int(row["ssrc"], 16))
        figures = ("packets", "lost", "max_delta_ms", "mean_jitter_ms", "max_jitter_ms")
        assert_has(found, **{name: float(row[name]) for name in figures})
        assert found["from_dut"] == row["direction"].startswith("dut_")
