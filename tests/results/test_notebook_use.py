"""What someone in a notebook reaches for."""

import pytest
from builder import ANSWERED, DUT, EPOCH, Leg
from builder.load import call, flat, paced
from builder.running import only

import sipcap


def test_a_call_has_its_end_its_node_and_whether_it_failed(analyze):
    scripts = {"good": ANSWERED, "busy": "INVITE 0, 486 70", "error": "INVITE 0, 503 40"}
    scripts |= {"stuck": "INVITE 0, 200 10, BYE 900, 408 950", "up": "INVITE 0, 200 10"}
    calls = analyze([sent for name, script in scripts.items() for sent in Leg(name).play(script)]).calls
    found = {
        row["call_id"]: (row["end"] and round(row["end"].timestamp() - EPOCH, 3), row["failed"])
        for row in calls.to_dicts()
    }
    assert found == {
        "good": (5.21, False),
        "busy": (0.07, False),
        "error": (0.04, True),
        "stuck": (0.9, True),
        "up": (None, False),
    }
    assert set(calls["node"]) == {str(DUT)}


def test_a_header_becomes_a_column(analyze, tmp_path):
    headers = {
        "a": ["x-test-id :  =first", "s: one", "  two"],
        "b": ["X-Test-Idle: no"],
        "r": ["X-TEST-ID: third"],
    }
    scripts = {"a": "INVITE 0, 407 2, INVITE 4, 200 9", "b": ANSWERED, "r": "REGISTER 0, 200 5"}
    traffic = [sent for name in scripts for sent in Leg(name, headers=headers[name]).play(scripts[name])]
    run = analyze(traffic, headers=["X-Test-Id", "subject"])
    run.save(tmp_path / "out", "csv")
    for one in (run, sipcap.load(tmp_path / "out"), sipcap.analyze(tmp_path / "out")):
        rows = one.calls.sort("call_id").select("X-Test-Id", "Subject").rows()
        assert (rows, only(one.registrations)["X-Test-Id"]) == (
            [("=first", "one two"), (None, None)],
            "third",
        )
    with pytest.raises(sipcap.SipcapError, match="--header needs the packets"):
        sipcap.analyze(run, headers="P-Other")


def test_a_step_by_its_number_or_its_intended_load(analyze):
    run = analyze(flat(call(number, 1.004 * start) for number, start, _ in paced([10, 30])))
    assert run.step(load=30) is run.step(2) is run.summary["steps"][1]
    assert run.step(load=30)["load"] != 30
    for wrong in ({"load": 20}, {"number": 3}, {}, {"number": 1, "load": 10}, {"load": "30"}):
        with pytest.raises(sipcap.SipcapError):
            run.step(**wrong)


@pytest.mark.parametrize(
    "argument",
    [
        {"t1": "500"},
        {"limits": ["srd_p95_ms=1"]},
        {"limits": {1: 2}},
        {"dut": 5},
        {"dut": [5]},
        {"axis": 1},
        {"filter": 5},
        {"steps": [(0, 1)]},
        {"from_time": [1]},
        {"headers": "two words"},
        {"headers": [1]},
        {"sar": 3},
        {"alias": 3},
    ],
    ids=str,
)
def test_a_wrong_argument_is_a_sipcap_error_that_names_it(save, argument):
    with pytest.raises(sipcap.SipcapError, match=next(iter(argument)).rstrip("s")):
        sipcap.analyze(save(Leg().play(ANSWERED)), **argument)


@pytest.mark.parametrize("capture", [None, 5, [5], b"trace.pcap", []], ids=str)
def test_what_is_no_capture_is_a_sipcap_error(capture):
    with pytest.raises(sipcap.SipcapError, match="capture"):
        sipcap.analyze(capture)
    with pytest.raises(sipcap.SipcapError, match="folder"):
        sipcap.load(capture)
