"""The simulator's captures hold what it says they do, by Wireshark's reading and the RFCs' figures."""

import subprocess
from collections import Counter, defaultdict

import pytest
from simulator import Device, Scenario, Step, Trouble, rfc_7502_search, simulate_shape, success_shares
from simulator.grading import capacity_faults

pytestmark = pytest.mark.slow

FROM_CALLER = "ip.src == 192.0.2.10"
TO_CALLER = "ip.dst == 192.0.2.10"


@pytest.fixture
def dissect(program):
    def fields(truth, display_filter, *names):
        command = [program("tshark"), "-n", "-r", truth.path, "-o", "ip.check_checksum:TRUE"]
        command += ["-Y", display_filter, "-T", "fields", *(f"-e{name}" for name in names)]
        output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        return [tuple(line.split("\t")) for line in output.splitlines()]

    return fields


def test_a_seed_gives_the_same_capture_again(tmp_path):
    first, again, other = (
        simulate_shape("one_a_second", seed, tmp_path / f"{index}.pcap").path.read_bytes()
        for index, seed in enumerate([1, 1, 2])
    )
    assert first == again != other


@pytest.mark.parametrize("kind", ["proxy", "b2bua"])
def test_an_overloaded_queue_gives_well_formed_packets_and_the_stated_outcomes(record, dissect, kind):
    device = Device(kind, capacity=15, buffer=0.5, challenges=True)
    truth = record(Scenario([Step(8, 5), Step(40, 5)], device, register_first="call_id"))
    sound = dissect(truth, "sip && ip.checksum.status == 1 && !_ws.malformed", "frame.time_epoch")
    assert len(sound) == truth.packets
    assert sound == sorted(sound)
    registers = dissect(truth, f'{FROM_CALLER} && sip.Method == "REGISTER"', "sip.Call-ID", "sip.CSeq.seq")
    assert len({call_id for call_id, _ in registers}) == 8 * 5 + 40 * 5
    assert len(registers) > len(set(registers))
    finals = f'{TO_CALLER} && sip.CSeq.method == "INVITE" && sip.Status-Code in {{200, 408}}'
    first_finals = dict(reversed(dissect(truth, finals, "sip.Call-ID", "sip.Status-Code")))
    assert Counter(first_finals.values())["200"] == sum(step.outcomes["answered"] for step in truth.steps)
    assert (truth.status, truth.load, truth.next_load) == ("found", 8, 40)


@pytest.mark.parametrize(
    ("kind", "resent_at"),
    [
        ("proxy", [0.5, 1.5, 3.5, 7.5, 15.5, 31.5]),
        ("registrar", [0.5, 1.5, 3.5, 7.5, 11.5, 15.5, 19.5, 23.5, 27.5, 31.5]),
    ],
)
def test_an_ignored_request_is_resent_on_the_timers_of_rfc_3261(record, dissect, kind, resent_at):
    truth = record(Scenario([Step(1, 1, trouble=Trouble(dut_ignores=1))], Device(kind)))
    times = [float(time) for (time,) in dissect(truth, 'sip.CSeq.method != "OPTIONS"', "frame.time_relative")]
    assert times == pytest.approx([0, *resent_at], abs=0.001)
    assert truth.steps[0].outcomes == {"timeout": 1}


def test_the_relay_loses_its_share_of_the_media(record, dissect):
    step = Step(10, 4, trouble=Trouble(media_loss=0.1))
    truth = record(Scenario([step], Device(relays_media=True), hold=2))
    streams = defaultdict(Counter)
    for source, ssrc in dissect(truth, "rtp", "ip.src", "rtp.ssrc"):
        streams["out" if source == "192.0.2.1" else "in"][ssrc] += 1
    assert len(streams["in"]) == len(streams["out"]) == 2 * 20
    assert streams["out"].total() / streams["in"].total() == pytest.approx(0.9, abs=0.02)


def test_success_shares_are_met_exactly(record, dissect):
    truth = record(success_shares({20: 100, 40: 72.5}, seconds=5))
    refused = set(dissect(truth, f"{TO_CALLER} && sip.Status-Code == 503", "sip.Call-ID"))
    assert len(refused) == 55
    assert [step.outcomes["answered"] for step in truth.steps] == [100, 145]


def test_the_search_takes_38_trials_to_find_458_as_in_rfc_7502():
    rates = list(rfc_7502_search(460))
    assert (len(rates), max(rate for rate in rates if rate <= 460)) == (38, 458)


def test_grading_tells_a_wrong_answer_from_a_right_one(record):
    truth = record(Scenario([Step(10, 3), Step(20, 3)]))
    right = {"axis": "cps", "status": "not_reached", "load": 19.9, "next_load": None}
    wrong = {"axis": "cps", "status": "found", "load": 10, "next_load": 20}
    assert capacity_faults(truth, {"steps": [{}, {}], "capacity": right}) == []
    assert capacity_faults(truth, {"steps": [{}], "capacity": wrong}) == ["steps", "status", "load"]
