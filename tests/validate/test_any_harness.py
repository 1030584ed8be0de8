"""Reports written from a construction, in each harness's form, against the capture of that construction."""

import json
from datetime import UTC, datetime

import pytest
from builder import EPOCH, Leg, noise, pcap
from builder.bulk import bulk_frames
from simulator import Device, Scenario, Step, simulate
from sipp_edits import differences

import sipcap

# 60, 120 and 180 calls, with no pause. Each rings at 40 ms, is answered at 100 and has ended at 610.
STARTS = [
    (step, 6000 * step + 1000 * n / rate) for step, rate in enumerate((10, 20, 30)) for n in range(6 * rate)
]
# The device refuses 36 of the last step's calls.
CALLS = [(f"c{n}", start, 503 if step == 2 and n % 5 == 0 else 200) for n, (step, start) in enumerate(STARTS)]
SCRIPTS = {200: "INVITE 0, 180 40, 200 100, BYE 600, 200 610", 503: "INVITE 0, 503 7"}
JTL_HEADER = (
    "timeStamp,elapsed,label,responseCode,responseMessage,threadName,dataType,success,failureMessage,"
    "bytes,sentBytes,grpThreads,allThreads,URL,Latency,IdleTime,Connect"
)


def analysed(path, legs):
    path.write_bytes(pcap(bulk_frames([*(message for leg in legs for message in leg), noise(70_000)])))
    return sipcap.analyze(path)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    legs = [Leg(name, start=start).play(SCRIPTS[status]) for name, start, status in CALLS]
    return analysed(tmp_path_factory.mktemp("harness") / "calls.pcap", legs)


@pytest.fixture
def check(run, tmp_path):
    def validate(text, columns=None, against=run):
        (tmp_path / "report").write_text(text)
        return sipcap.validate(against, claims=tmp_path / "report", columns=columns)

    return validate


def differing(validation):
    return {(one["step"], one["metric"]) for one in differences(validation)}


def measured(validation, metric):
    return validation.checks.filter(metric=metric)["measured"].to_list()


def hidden(calls):
    return [(name, start, 200) for name, start, _ in calls]


SHEET = """Target CPS;Calls;OK;Errors;Success rate;Error %;Avg PDD (ms)
10;60;60;0;100%;0;40
20;120;120;0;100%;0;40
"""


def test_the_headings_that_people_write(check):
    true, false = (check(SHEET + row) for row in ("30;180;144;36;80%;20;40", "30;180;180;0;100%;0;20"))
    assert set(true.checks["verdict"]) == {"agrees"} and true.checks.height == 21
    assert true.summary["headline"].endswith("Nothing was left unchecked.")
    metrics = ("successful", "failed", "success_pct", "failure_pct", "srd_mean_ms")
    assert differing(false) == {(3, metric) for metric in metrics}


def test_what_was_not_read_is_listed_and_not_approved(check):
    summary = check("load,attempts,Gut,\n30,180,180,7\nTotal,999,999,\n").summary
    assert summary["unchecked"] == {
        "columns": ["Gut", "number 4"],
        "steps": [1, 2],
        "lines": [3],
        "labels": [],
    }
    assert summary["headline"].startswith("The figures that were checked agree")
    assert summary["headline"].endswith('Not checked: steps 1-2; the columns "Gut" and "number 4"; line 3.')


def test_column_names_the_rest_with_their_units_and_overrules(check):
    text = "Last,Gut,OK,Klingeln (s),srd_max_ms\n30,180,144,0.04,1\n"
    names = {"Last": "load", "Gut": "successful", "Klingeln (s)": "srd_p95_ms", "srd_max_ms": "unchecked"}
    validation = check(text, names)
    assert differing(validation) == {(3, "successful")}
    assert validation.summary["unchecked"]["columns"] == ["OK", "srd_max_ms"]


def jtl(calls=CALLS, offset_ms=0, elapsed=100, at_end=False, byes=False):
    rows = [JTL_HEADER]
    for _, start, status in calls:
        samples = [("SIP INVITE", start, elapsed if status == 200 else 7)]
        for label, began, took in samples + [("SIP BYE", start + 600, 10)] * (byes and status == 200):
            stamp, good = round(1000 * EPOCH + began + offset_ms + took * at_end), str(status == 200).lower()
            rows.append(f'{stamp},{took},{label},{status},"A, b",T 1-1,text,{good},,9,9,1,1,,0,0,0')
    return "\n".join(rows)


def jtl_xml(calls=CALLS):
    samples = [
        f'<sample t="100" lt="0" ts="{round(1000 * EPOCH + start)}" s="{str(status == 200).lower()}" '
        f'lb="Call" rc="{status}"><sample t="1" ts="1" s="true" lb="part"/></sample>'
        for _, start, status in calls
    ]
    return (
        f'<?xml version="1.0" encoding="UTF-8"?>\n<testResults version="1.2">{"".join(samples)}</testResults>'
    )


def dated_log(calls=CALLS):
    rows = [
        f"{datetime.fromtimestamp(EPOCH + start / 1000, UTC):%Y/%m/%d %H:%M:%S.%f};{status};0,040"
        for _, start, status in calls
    ]
    return "\n".join(["Start time;SIP code;PDD (s)", *rows])


def id_log(calls=CALLS):
    return "Call-ID,Result\n" + "".join(
        f"{n},{'ok' if code == 200 else 'failed'}\n" for n, _, code in calls[::-1]
    )


LOGS = {
    "JMeter": jtl,
    "a clock an hour out": lambda calls=CALLS: jtl(calls, offset_ms=3_600_000),
    "a clock a little out": lambda calls=CALLS: jtl(calls, offset_ms=-430),
    "stamped at the end": lambda calls=CALLS: jtl(calls, elapsed=610, at_end=True),
    "a row for each request": lambda calls=CALLS: jtl(calls, byes=True),
    "XML": jtl_xml,
    "dates": dated_log,
    "Call-IDs": id_log,
}


@pytest.mark.parametrize("form", LOGS)
@pytest.mark.mostly_slow
def test_a_true_log_agrees_and_one_that_hides_failures_differs(check, form):
    true = check(LOGS[form]())
    assert set(true.checks["verdict"]) == {"agrees"}
    assert true.checks.filter(metric="attempts")["claimed"].to_list() == [60, 120, 180]
    assert measured(true, "failed") == [0, 0, 36]
    false = differing(check(LOGS[form](hidden(CALLS))))
    assert (3, "successful") in false and {step for step, _ in false} == {3}


@pytest.mark.slow
def test_a_log_is_held_to_its_rows_its_delays_and_its_statuses(check):
    assert (3, "attempts") in differing(check(jtl([call for call in CALLS if call[2] == 200])))
    assert {step for step, _ in differing(check(jtl(elapsed=70)))} == {1, 2, 3}
    assert differing(check(jtl().replace(",503,", ",486,"))) == {(3, "status_486")}
    assert differing(check(id_log([*CALLS, ("invented", 0, 200)]))) == {(None, "attempts")}
    assert differing(check(jtl([*CALLS, ("invented", 30_000, 200)]))) == {(None, "attempts")}


def test_right_totals_do_not_excuse_wrong_calls(check):
    shifted = [(name, start, CALLS[n - 1][2]) for n, (name, start, _) in enumerate(CALLS)]
    assert differing(check(id_log(shifted))) == {(3, "successful_call_ids")}


def test_a_log_lists_what_it_leaves_out(check):
    unchecked = check(jtl(CALLS[:180], byes=True)).summary["unchecked"]
    assert (unchecked["steps"], unchecked["labels"]) == ([3], ["SIP BYE"])
    assert {"Latency", "bytes"} <= set(unchecked["columns"])


def k6(passes=324, calls=360, checks_each=1, nested=False, **own):
    metrics = {
        "iterations": {"count": calls, "rate": 20.0},
        "checks": {
            "passes": passes * checks_each,
            "fails": (calls - passes) * checks_each,
            "value": passes / calls,
        },
        "vus": {"value": 1, "min": 1, "max": 19},
        **own,
    }
    if nested:
        metrics = {
            name: {"type": "counter", "contains": "default", "values": one} for name, one in metrics.items()
        }
    return json.dumps({"root_group": {}, "metrics": metrics})


@pytest.mark.parametrize("nested", [False, True], ids=["--summary-export", "handleSummary"])
def test_k6(check, nested):
    own = {
        "sip_pdd": {"avg": 40, "min": 40, "p(95)": 40, "thresholds": {"p(95)<300": False}},
        "sip_call_failed": {"passes": 36, "fails": 324, "value": 0.1},
        "refused": {"count": 36, "rate": 2},
    }
    true = check(k6(nested=nested, **own), {"refused": "failed"})
    assert set(true.checks["verdict"]) == {"agrees"}
    expected = {"attempts", "failed", "success_pct", "failure_pct", "srd_mean_ms", "srd_p95_ms"}
    assert set(true.checks["metric"]) == expected
    assert true.summary["unchecked"]["columns"] == ["sip_pdd min", "vus"]
    assert differing(check(k6(360, nested=nested))) == {(None, "success_pct")}


def test_k6_of_one_step_and_with_several_checks_a_call(check):
    one_step = check(k6(144, 180))
    assert (one_step.agrees, one_step.summary["unchecked"]["steps"]) == (True, [1, 2])
    assert "checks" in check(k6(360, checks_each=2)).summary["unchecked"]["columns"]


@pytest.mark.parametrize(
    ("text", "columns", "cause"),
    [
        ("load,OK\n10,60\n", {"Gut": "successful"}, "report, line 1: --column names 'Gut'"),
        ("load,OK\n10,60\n", {"OK": "good"}, "no column good"),
        ("load,Success rate\n10,1\n30,0.8\n", None, "report, line 2.*fraction or a percentage"),
        ("timeStamp,elapsed\n1780000000000,5\n", None, "report.*how each call ended"),
        ("timeStamp,success\n1780000000000,perhaps\n", None, "report, line 2: success 'perhaps'"),
        ("timeStamp,success\nsoon,true\n", None, "report, line 2: start 'soon'"),
        ("timeStamp,success,SampleCount\n1780000000000,true,50\n", None, "report, line 2.*50 samples"),
        (jtl_xml()[:-30], None, "report: is not valid XML"),
        ("<?xml version='1.0'?><plan/>", None, "report.*not JMeter's"),
        ('{"type":"Point"}\n{"type":"Point"}', None, "report.*--summary-export"),
        ('{"metrics": {"iterations": {"count": "x"}}}', None, "report.*not a number"),
        ('{"metrics": {"vus": {"value": 1}}}', None, "report: no metric"),
        (k6(), {"vus": "failed"}, "report.*not of the kind"),
    ],
    ids=range(13),
)
def test_bad_reports_get_the_cause(check, text, columns, cause):
    with pytest.raises(sipcap.SipcapError, match=cause):
        check(text, columns)


def test_other_requests(check, tmp_path):
    scripts = {200: "MESSAGE 0, 200 100", 503: "MESSAGE 0, 503 7"}
    run = analysed(tmp_path / "m.pcap", [Leg(n, start=start).play(scripts[code]) for n, start, code in CALLS])
    header = "requests/s,requests,failed,request_mean_ms\n"
    assert set(check(header + "30,180,36,100", against=run).checks["verdict"]) == {"agrees"}
    assert differing(check(header + "30,180,0,50", against=run)) == {(3, "failed"), (3, "request_mean_ms")}
    assert set(check(jtl(), against=run).checks["verdict"]) == {"agrees"}


def test_ringing_calls(check, tmp_path):
    legs = [
        Leg(f"c{n}", start=100 * n).play(
            f"INVITE 0, 180 5, 200 {ring + 5}, BYE {ring + 550}, 200 {ring + 555}"
        )
        for n in range(360)
        for ring in [1000 * (1 + n // 120)]
    ]
    run = analysed(tmp_path / "r.pcap", legs)
    rows = "Ringing calls,Failed,Avg answer time (s)\n10,0,1\n20,0,2\n30,0,{}\n"
    assert run.capacity.axis == "ringing_calls"
    assert set(check(rows.format(3), against=run).checks["verdict"]) == {"agrees"}
    assert differing(check(rows.format(2), against=run)) == {(3, "answer_delay_mean_ms")}


@pytest.mark.parametrize(
    "device", [Device(), Device("registrar", latency=0.1)], ids=["calls", "registrations"]
)
def test_virtual_users(check, tmp_path, device):
    truth = simulate(
        Scenario([Step(4, 8, 4), Step(8, 8, 4)], device, users=True, hold=0.2), tmp_path / "u.pcap"
    )
    run, (few, many) = sipcap.analyze(truth.path), (step.attempts for step in truth.steps)
    assert run.capacity.workload == "closed"
    assert set(check(f"VUs,OK\n4,{few}\n8,{many}\n", against=run).checks["verdict"]) == {"agrees"}
    assert differing(check(f"VUs,OK\n4,{few}\n9,{many}\n", against=run)) == {(2, "load")}
    assert "4 and 8 virtual users" in differences(check("VUs,OK\n50,1\n", against=run))[0]["reason"]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["false_claims", "false_sheet"])
def test_the_recorded_false_claims(reference_captures, name):
    folder = reference_captures / "recorded"
    claims = folder / f"two_nodes_coarse.{name}.csv"
    validation = sipcap.validate(folder / "two_nodes_coarse.pcap.xz", claims=claims)
    assert {(4, "successful"), (4, "success_pct"), (4, "srd_mean_ms")} <= differing(validation)
    assert {step for step, _ in differing(validation)} == {4}
    assert validation.summary["unchecked"]["columns"] == ["95th pct (ms)"]


def test_a_blank_claim_is_not_approved(check):
    validation = check("load,success_pct\n10,100\n20,100\n30,n/a\n")
    assert validation.checks.filter(verdict="not_checkable").select("step", "metric").rows() == [
        (3, "success_pct")
    ]
    assert validation.summary["headline"].startswith("The figures that were checked agree")
