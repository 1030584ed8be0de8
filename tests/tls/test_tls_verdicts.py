"""Load tests over TLS, with keys and without."""

from pathlib import Path

import pytest
from builder import CALLER, Frame, noise
from builder.running import warnings
from tls_calls import SECURE, legs, opened, play
from tls_traffic.openssl import Library
from tls_traffic.registrar import RRD_MS, arrivals, registration, staircase
from tls_traffic.wire import ACK, CLIENT, FIN, RST, SERVER, Connection, Segment

import sipcap
from sipcap._gates.required_load import require_gates
from sipcap._present.totals import totals

pytestmark = pytest.mark.slow
SAMPLE = Path(__file__).parents[2] / "sample_pcaps" / "tls_registrations"


def assert_gave_out_in_handshakes(run):
    """One worker and 50 ms a handshake: 16 a second hold, and 24 do not."""
    capacity = run.capacity
    assert (capacity.status, capacity.attributed_to, capacity.node) == ("found", "dut", "192.0.2.1:5061")
    assert (capacity.load, capacity.next_load) == pytest.approx((16, 24), rel=0.02)
    assert capacity.limited_by[0] == "handshake"
    assert "TLS handshake" in run.summary["verdict"]["first_to_go"]
    assert run.steps["handshakes_per_s"].to_list() == pytest.approx([4, 8, 16, 24], rel=0.06)


def test_the_sample():
    run = sipcap.analyze(SAMPLE.with_suffix(".pcap.xz"), keylog=SAMPLE.with_suffix(".keys"))
    assert_gave_out_in_handshakes(run)
    assert run.capacity.axis == "registrations_per_s"
    assert run.registrations["rrd_ms"].to_list() == pytest.approx([RRD_MS] * 260, abs=0.002)
    assert run.summary["steps"][0]["connections"]["handshake_ms"]["p50"] == pytest.approx(51, abs=0.01)


@pytest.mark.parametrize("version", ["TLS 1.2", "TLS 1.3"])
def test_a_verdict_without_keys_says_what_was_not_seen(read, tmp_path, version):
    library = Library(version)
    run = read(staircase(library))
    assert_gave_out_in_handshakes(run)
    assert (run.capacity.axis, run.capacity.zero_failure_load) == ("connections_per_s", None)
    assert "SIP failures and delays in them were not seen" in run.summary["verdict"]["headline"]
    run.save(tmp_path / "result")
    assert sipcap.analyze(tmp_path / "result").capacity == run.capacity


def test_a_folder_of_schema_2_is_still_judged_by_its_handshakes(read, tmp_path, monkeypatch):
    run = read(staircase(Library()))
    with monkeypatch.context() as earlier:
        tables = run._facts.tables
        earlier.setitem(tables, "connections", tables["connections"].drop("unread_request_ms"))
        earlier.setattr("sipcap._results.folder.FOLDER_SCHEMA", 2)
        run.save(tmp_path / "result")
    assert_gave_out_in_handshakes(sipcap.analyze(tmp_path / "result", limits={"failure_pct": 1}))


def test_connections_without_keys_still_count_as_load(read):
    library = Library()
    sent = staircase(library)
    randoms = list(dict.fromkeys(line.split()[1] for line in library.lines))[::2]
    run = read(sent, "\n".join(line for line in library.lines if line.split()[1] in randoms))
    assert_gave_out_in_handshakes(run)
    assert run.registrations.height == 130


@pytest.mark.parametrize("with_keys", [True, False])
@pytest.mark.parametrize("failure", ["reset", "alert", "silence"])
def test_handshakes_that_fail_are_failed_attempts(read, with_keys, failure):
    library, sent = Library(), [noise(60_000)]
    for number, ms in enumerate(arrivals((5, 10, 20), 5)):
        if ms >= 10_000 and number % 2:
            connection = Connection(library, ("198.51.100.1", 10_000 + number), SECURE)
            connection.carry(connection.connect(ms), CLIENT, connection.ends[CLIENT].receive(b""))
            if failure == "reset":
                connection.segment(ms + 2, SERVER, RST | ACK)
            elif failure == "alert":
                connection.carry(ms + 2, SERVER, bytes.fromhex("15 0303 0002 02 50"))
        else:
            connection, _ = registration(library, number, ms)
        sent += connection.segments
    run = read(sent, library.key_log if with_keys else None)
    assert (run.capacity.load, run.capacity.next_load) == pytest.approx((10, 20), rel=0.02)
    assert run.steps["failed"].to_list() == [0, 0, 50]
    assert "TLS handshakes that failed" in run.summary["verdict"]["first_to_go"]
    assert ("TLS alert" in run.summary["failures"][0]["what"]) == (failure == "alert")


def test_a_generator_that_is_slow_in_its_handshakes_is_not_the_dut(read):
    library, sent = Library(), []
    for number, ms in enumerate(arrivals((5, 10, 20), 5)):
        connection = Connection(library, CALLER.at(10_000 + number), SECURE)
        ready = connection.open(ms, client_ms=900 if ms >= 10_000 else 1)
        sent += play(connection, legs(10_000 + number, [ready + 1], "REGISTER 0, 200 4"))
    capacity = read(sent, library.key_log).capacity
    assert (capacity.status, capacity.attributed_to) == ("not_reached", "generator")


@pytest.fixture(scope="module")
def proxy():
    """Two lasting connections into a proxy, whose next hop is UDP."""
    libraries, starts, sent = [Library(), Library()], [1000 + ms for ms in arrivals((4, 8, 12), 5)], []
    for number, library in enumerate(libraries):
        calls = legs(40_000 + number, starts[number::2], "INVITE 0, 180 20, 200 30, BYE 1730, 200 1740")
        sent += play(opened(library, 40_000 + number), calls)
        sent += [message for call in calls for message in call.onward()]
    return sent, [library.key_log for library in libraries]


@pytest.mark.parametrize("keys", [0, 1])
def test_no_capacity_comes_from_the_hops_that_remain(read, proxy, keys):
    run = read(proxy[0], "".join(proxy[1][:keys]))
    assert (run.capacity.status, run.capacity.load) == ("inconclusive", None)
    assert run.summary["dut"] == [str(SECURE)]
    assert "--keylog" in run.summary["verdict"]["headline"]
    assert "only the SIP that could be read" in totals(run.summary)[0]


def test_a_capture_that_starts_late_is_not_told_to_give_keys(read, proxy):
    run = read([one for one in proxy[0] if one.ms > 500], "".join(proxy[1]))
    assert "start capturing before" in run.summary["verdict"]["headline"]
    assert "--keylog" not in run.summary["verdict"]["headline"]


def test_a_key_log_without_the_servers_secrets_is_named_as_the_cause(read, proxy):
    run = read(proxy[0], "\n".join(line for line in "".join(proxy[1]).splitlines() if "CLIENT" in line))
    assert (run.capacity.status, run.summary["incidents"]) == ("inconclusive", [])
    assert "a key for one direction only" in run.summary["verdict"]["headline"]


@pytest.mark.parametrize("library", [{}, {"mutual": True}, {"version": "TLS 1.2"}], ids=str)
def test_without_keys_connections_that_were_opened_ahead_are_not_the_load(read, library):
    library, sent = Library(**library), []
    for number, ms in enumerate(arrivals((5, 10, 20), 5)):
        connection = Connection(library, CALLER.at(10_000 + number), SECURE)
        connection.open(20 * number)
        sent += play(connection, legs(10_000 + number, [15_000 + ms], "REGISTER 0, 200 4"))
    run = read(sent)
    assert (run.capacity.status, run.capacity.load) == ("inconclusive", None)
    assert "--keylog" in run.summary["verdict"]["headline"]


def test_one_lost_request_leaves_the_timeouts_of_the_others(read):
    library, starts = Library(), [1000 + ms for ms in arrivals((5, 10, 20), 5)]
    calls = [
        legs(starts=[ms], script="REGISTER 0" if ms > 11_000 and n % 5 == 0 else "REGISTER 0, 200 4")[0]
        for n, ms in enumerate(starts)
    ]
    sent = [one for one in play(opened(library), calls) if one.ms != starts[-2]]
    capacity = read([*sent, noise(60_000)], library.key_log).capacity
    assert (capacity.status, capacity.load) == ("found", pytest.approx(10, rel=0.02))


@pytest.mark.parametrize("lacking", ["client keys", "whole packets"])
def test_nor_where_only_the_requests_are_unread(read, proxy, lacking):
    sent, lines = proxy[0], "".join(proxy[1]).splitlines()
    if lacking == "client keys":
        lines = [line for line in lines if not line.startswith("CLIENT")]
    else:
        sent = [cut(one) if isinstance(one, Segment) and one.ms > 500 else one for one in sent]
    run = read(sent, "\n".join(lines))
    assert (run.capacity.status, run.summary["dut"]) == ("inconclusive", [str(SECURE)])


def test_no_verdict_comes_from_handshakes_that_were_cut(read):
    assert read([cut(one) for one in staircase(Library())]).capacity.status == "inconclusive"


def cut(segment):
    return Frame(segment.ms, segment.data[:96], wire_length=len(segment.data))


def test_with_all_the_keys_a_proxy_is_judged_as_over_tcp(read, proxy):
    run = read(proxy[0], "".join(proxy[1]))
    assert (run.capacity.status, run.capacity.load) == ("not_reached", pytest.approx(12, rel=0.02))
    assert run.calls["dut_delay_ms"].to_list() == pytest.approx([3] * 120, abs=0.01)
    assert "encrypted" not in warnings(run)


def test_an_unread_hop_behind_the_dut_leaves_the_verdict(read):
    from builder import CALLEE, Leg

    calls = [Leg(str(ms), start=ms).play("INVITE 0, 180 20, 200 30") for ms in arrivals((4, 8, 12), 5)]
    onward = Connection(Library(), SECURE.at(40_000), CALLEE.at(5061))
    onward.open(1)
    for message in sorted((one for call in calls for one in call), key=lambda one: one.ms):
        onward.send(message.ms + 5, int(bool(message.status)), message.payload)
    run = read([*onward.segments, *(one for call in calls for one in call)])
    assert (run.summary["dut"], run.capacity.load) == (["192.0.2.1:5060"], pytest.approx(12, rel=0.02))


def test_a_gate_does_not_pass_on_sip_that_was_not_read(read):
    library = Library()
    sent = staircase(library)
    gates = [require_gates(read(sent, keys).summary, 16)[0] for keys in (library.key_log, None)]
    assert [gate["passed"] for gate in gates] == [True, False]
    assert "could not be decrypted" in gates[1]["reason"]


@pytest.mark.parametrize("version", ["TLS 1.2", "TLS 1.3"])
def test_clients_that_are_turned_away_right_after_the_handshake_have_failed(read, version):
    library, sent = Library(version), [noise(60_000)]
    for number, ms in enumerate(arrivals((20,), 10)):
        if number % 4 == 3:
            connection = Connection(library, ("198.51.100.1", 10_000 + number), SECURE)
            connection.segment(connection.open(ms) + 0.2, SERVER, FIN | ACK)
        else:
            connection, _ = registration(library, number, ms)
        sent += connection.segments
    assert read(sent, library.key_log).steps.select("attempts", "failed").rows() == [(200, 50)]


@pytest.mark.parametrize("with_keys", [True, False])
@pytest.mark.parametrize("version", ["TLS 1.2", "TLS 1.3"])
def test_a_refused_certificate_is_a_failure_by_an_alert(read, version, with_keys):
    trusted, stranger, sent = Library(version, mutual=True), Library(version), [noise(60_000)]
    stranger.demand_certificate()
    for number, ms in enumerate(arrivals((20,), 10)):
        if number % 4 == 3:
            connection = Connection(stranger, ("198.51.100.1", 10_000 + number), SECURE)
            connection.segment(connection.open(ms) + 0.2, SERVER, FIN | ACK)
        else:
            connection, _ = registration(trusted, number, ms)
        sent += connection.segments
    run = read(sent, trusted.key_log + stranger.key_log if with_keys else None)
    assert run.steps.select("attempts", "failed").rows() == [(200, 50)]
    assert run.connections.filter(ending="server_alert").height == 50
    assert run.summary["failures"][0]["what"] == "The DUT ended them with a TLS alert."


@pytest.mark.parametrize("with_keys", [True, False])
@pytest.mark.parametrize("version", ["TLS 1.2", "TLS 1.3"])
def test_a_reset_straight_after_the_handshake_is_a_failure(read, version, with_keys):
    library, sent = Library(version), [noise(60_000)]
    for number, ms in enumerate(arrivals((20,), 10)):
        if number % 4 == 3:
            connection = Connection(library, ("198.51.100.1", 10_000 + number), SECURE)
            connection.segment(connection.open(ms) + 0.2, SERVER, RST | ACK)
        else:
            connection, _ = registration(library, number, ms)
        sent += connection.segments
    run = read(sent, library.key_log if with_keys else None)
    assert run.steps.select("attempts", "failed").rows() == [(200, 50)]


def test_a_lost_answer_is_not_put_down_to_a_short_capture(read):
    library, sent = Library(), []
    for number, ms in enumerate(arrivals((20,), 10)):
        connection, answered = registration(library, number, ms)
        if number % 10 == 0:
            connection.segments.pop()
        connection.segment(answered + 0.5, CLIENT, ACK)
        connection.close(answered + 1)
        sent += connection.segments
    told = {one["code"]: one["message"] for one in read(sent, library.key_log).summary["warnings"]}
    assert told["ended_early"].startswith("Some TLS records were lost")
    assert "20 attempts" in told["ended_early"]
