"""The figures here are SIPp's own, from sample_pcaps/proxy_steps.sipp."""

import pytest
from simulator import Scenario, Step, Trouble, simulate
from sipp_edits import differences

import sipcap

CLEAN = """\
load,attempts,failed,success_pct,retransmissions,rrd_mean_ms
36,360,0,100,1493,1520.5
72,720,22,96.94,7837,9341.8
"""
SPREADSHEETS = {
    "semicolons": CLEAN.replace(",", ";").replace(".", ",").encode(),
    "title": ("Nightly run,,,,,\n\n" + CLEAN).encode(),
    "capitals": CLEAN.upper().encode(),
    "mark": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
}


@pytest.fixture
def check(sample, tmp_path):
    def validate(content, name="proxy_steps"):
        path = tmp_path / "claims.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return sipcap.validate(sample(name)[0], claims=path)

    return validate


def test_rows_find_their_steps_by_load(check):
    validation = check(CLEAN)
    assert differences(validation) == []
    assert validation.checks.filter(metric="attempts").select("step", "measured").rows() == [
        (5, 360),
        (7, 720),
    ]
    assert set(validation.checks.filter(metric="retransmissions")["verdict"]) == {"explained"}


@pytest.mark.parametrize("form", SPREADSHEETS)
def test_a_spreadsheets_file_gives_the_clean_result(check, form):
    assert check(SPREADSHEETS[form]).summary == check(CLEAN).summary


@pytest.mark.parametrize(
    ("true", "false", "metric"),
    [
        (",720,", ",735,", "attempts"),
        (",22,", ",0,", "failed"),
        ("96.94", "100", "success_pct"),
        ("7837", "78", "retransmissions"),
        ("7837", "17837", "retransmissions"),
        ("9341.8", "4670.9", "rrd_mean_ms"),
    ],
)
def test_one_false_figure_is_the_one_difference(check, true, false, metric):
    assert [(one["step"], one["metric"]) for one in differences(check(CLEAN.replace(true, false)))] == [
        (7, metric)
    ]


def test_a_load_that_never_ran_differs(check):
    (difference,) = differences(check("load,attempts\n500,5000\n"))
    assert "no step" in difference["reason"]
    assert "6, 12, 18, 24, 36, 48 and 72 calls/s" in difference["reason"]


def test_clients_may_count_once_or_for_each_registration(check):
    verdicts = [
        check(f"load,attempts\n100,{attempts}\n", "register_storm").checks.filter(metric="attempts")[
            "verdict"
        ][0]
        for attempts in (200, 100, 150)
    ]
    assert verdicts == ["agrees", "explained", "differs"]


@pytest.mark.slow
def test_media_claims(check):
    # G.711 sends a packet every 20 ms, and the link that drops packets at 21 calls leaves longer gaps.
    assert not check("load,max_delta_ms\n21,20\n", "media_steps").agrees
    assert not check("load,mean_jitter_ms\n3,15\n", "media_steps").agrees
    without_rtp = check("load,mean_jitter_ms\n6,1\n").checks.filter(metric="mean_jitter_ms")
    assert without_rtp["verdict"].to_list() == ["not_checkable"]


def test_the_headline_says_what_differs_and_where(check):
    headline = check("load,attempts,failed\n36,400,0\n48,480,1\n72,720,0\n").summary["headline"]
    assert headline.startswith("The figures differ from the wire: attempts and failed, in steps 5 and 7.")


@pytest.mark.parametrize("claim", ["failed\n40,0", "success_pct\n40,100"])
@pytest.mark.parametrize("light_step", [False, True])
def test_hidden_server_errors_differ_or_are_pointed_out(tmp_path, claim, light_step):
    steps = [Step(20, 5, 4)] * light_step + [Step(40, 5, 4, Trouble(dut_refuses=0.3))]
    capture = simulate(Scenario(steps), tmp_path / "refusing.pcap").path
    (tmp_path / "claims.csv").write_text(f"load,{claim}\n")

    validation = sipcap.validate(capture, claims=tmp_path / "claims.csv")

    assert validation.agrees != light_step
    assert any("taken as scripted" in note for note in validation.summary["notes"]) != light_step
