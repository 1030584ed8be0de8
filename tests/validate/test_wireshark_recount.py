import asyncio
import sys

import pytest
from builder import ANSWERED, Leg, hep, pcap
from sipp_edits import differences

import sipcap

pytestmark = pytest.mark.slow


@pytest.fixture
def tshark(program):
    pytest.importorskip("pyshark")
    return program("tshark")


def verdicts(validation):
    return dict(validation.checks.select("metric", "verdict").rows())


@pytest.mark.usefixtures("tshark")
def test_it_works_inside_a_running_event_loop(sample):
    async def as_in_jupyter():
        return sipcap.validate(sample("media_steps")[0], wireshark=True)

    validation = asyncio.run(as_in_jupyter())
    assert differences(validation) == []
    assert {"messages", "rtp_streams", "rtp_packets", "rtp_lost", "rtp_mean_jitter_ms"} <= set(
        verdicts(validation)
    )
    # SIPp made 276 calls, and each ends with a BYE on both sides of the proxy.
    assert validation.checks.filter(metric="requests_BYE")["claimed"].to_list() == [2 * 276]


@pytest.mark.usefixtures("tshark")
@pytest.mark.parametrize(
    "files", [["mirrored-twice.pcap"], ["tap-up.pcap", "tap-down.pcap"], ["tcp-split.pcap"]]
)
def test_other_forms_of_capture(reference_captures, files):
    validation = sipcap.validate([reference_captures / "forms" / name for name in files], wireshark=True)
    assert differences(validation) == []
    assert verdicts(validation)["messages"] == ("explained" if "mirrored" in files[0] else "agrees")


@pytest.mark.usefixtures("tshark")
def test_a_capture_that_changed_since_its_analysis_differs(samples, tmp_path):
    capture = tmp_path / "trace.pcap.xz"
    capture.write_bytes((samples / "proxy_steps.pcap.xz").read_bytes())
    run = sipcap.analyze(capture)
    capture.write_bytes((samples / "register_storm.pcap.xz").read_bytes())
    assert verdicts(sipcap.validate(run, wireshark=True))["messages"] == "differs"
    capture.unlink()
    with pytest.raises(sipcap.SipcapError, match="needs the packets"):
        sipcap.validate(run, wireshark=True)


def test_without_tshark_it_says_what_to_install(sample, monkeypatch):
    pytest.importorskip("pyshark")
    monkeypatch.setenv("PATH", "")
    with pytest.raises(sipcap.SipcapError, match="apt install tshark"):
        sipcap.validate(sample("proxy_steps")[0], wireshark=True)


def test_without_pyshark_it_says_what_to_install(sample, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyshark.tshark.tshark", None)
    with pytest.raises(sipcap.SipcapError, match=r"pip install 'pyshark>="):
        sipcap.validate(sample("proxy_steps")[0], wireshark=True)


@pytest.mark.usefixtures("tshark")
@pytest.mark.parametrize("name", ["tcp_steps.pcapng.xz", "media_steps.pcap.xz"])
def test_split_messages_and_merged_streams_are_no_differences(reference_captures, name):
    validation = sipcap.validate(reference_captures / "lab" / name, wireshark=True)
    assert differences(validation) == []
    assert verdicts(validation)["requests_INVITE"] == "agrees"


@pytest.mark.usefixtures("tshark")
def test_messages_in_hep_are_no_differences(tmp_path):
    capture = tmp_path / "hep.pcap"
    capture.write_bytes(pcap([hep(message) for message in Leg().play(ANSWERED)]))
    assert differences(sipcap.validate(capture, wireshark=True)) == []
