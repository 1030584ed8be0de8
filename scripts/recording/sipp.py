"""SIPp as the caller and the callee, and what its statistics say of a step."""

import csv
import math
import shutil
from dataclasses import dataclass
from pathlib import Path

from recording.dut import DOMAIN, PASSWORD, SIP_PORT
from recording.network import CALLEE, CALLER, DUT, Host, Network, Process
from recording.plan import Plan

SCENARIOS = Path(__file__).resolve().parent / "scenarios"
PING_PORT = 5070
# RFC 3261's Timers B and F.
TRANSACTION_TIMEOUT_S = 32
MOST_WAITS_IN_A_CALL = 7
ALL_CALLS_PASSED, SOME_CALLS_FAILED = 0, 1


@dataclass(frozen=True)
class Step:
    """SIPp's own count of one step. Its unit is one run through the scenario."""

    load: int
    start: float
    end: float
    attempts: int
    successes: int
    failures: int
    timeouts: int
    retransmissions: int


def _command(host: Host, scenario: Path, port: int = SIP_PORT) -> list[str]:
    return [
        *("sipp", "-sf", str(scenario), "-nostdin", "-key", "domain", DOMAIN),
        *("-i", host.address, "-p", str(port), "-mi", host.address, "-ci", "127.0.0.1"),
        *("-buff_size", "2097152"),
        # A late or repeated message must not abort a call, and a call that timed out just ends.
        *("-default_behaviors", "none"),
    ]


def start_callee(network: Network, plan: Plan) -> Process:
    command = _command(CALLEE, SCENARIOS / "callee.xml") + (["-rtp_echo"] if plan.has_media else [])
    callee = network.start(CALLEE, "sipp-callee", command)
    callee.wait_until(lambda: network.is_listening(CALLEE, SIP_PORT))
    return callee


def ping(network: Network, sender: Host) -> None:
    """Wait for the DUT to answer an OPTIONS. Sent from the DUT's own host, it is not captured."""
    command = [*_command(sender, SCENARIOS / "options.xml", PING_PORT), "-m", "1", "-r", "100"]
    sipp = network.start(sender, "sipp-ping", [*command, f"{DUT.address}:{SIP_PORT}"])
    if sipp.wait(2 * TRANSACTION_TIMEOUT_S) != ALL_CALLS_PASSED:
        raise sipp.error("got no answer to OPTIONS from Kamailio")


def run_step(network: Network, plan: Plan, number: int, results: Path) -> Step:
    """Offer one load until every call has ended, and keep SIPp's files in `results`."""
    load = plan.loads[number - 1]
    calls = plan.calls_in_step(load)
    directory = network.directory / f"step{number}"
    directory.mkdir()
    # SIPp writes its files beside the scenario and names them after it.
    shutil.copy(SCENARIOS / f"{plan.kind}.xml", directory / "caller.xml")
    _write_users(directory / "users.csv", number, calls)
    if plan.has_media:
        _write_tone(directory / "tone.ulaw")
    command = [
        *_command(CALLER, Path("caller.xml")),
        *("-inf", "users.csv", "-s", "callee", "-auth_uri", DOMAIN),
        *("-r", str(load), "-rp", f"{plan.rate_period_s}s", "-m", str(calls)),
        # SIPp's default cap on open calls would lower the load just when the DUT slows down.
        *("-l", str(calls + 1)),
        *("-d", str(plan.hold_seconds * 1000), "-recv_timeout", f"{TRANSACTION_TIMEOUT_S}s"),
        *("-trace_stat", "-fd", "1", "-trace_rtt", "-rtt_freq", "1"),
        f"{DUT.address}:{SIP_PORT}",
    ]
    caller = network.start(CALLER, "sipp-caller", command, cwd=directory)
    status = caller.wait(plan.step_seconds + plan.hold_seconds + MOST_WAITS_IN_A_CALL * TRANSACTION_TIMEOUT_S)
    if status not in (ALL_CALLS_PASSED, SOME_CALLS_FAILED):
        raise caller.error(f"ended with status {status}")
    results.mkdir(parents=True)
    for file in directory.glob("caller_*.csv"):
        shutil.copy(file, results)
    return _read_statistics(results / f"caller_{caller.child.pid}_.csv", load)


def _read_statistics(path: Path, load: int) -> Step:
    with path.open(newline="") as file:
        totals = list(csv.DictReader(file, delimiter=";"))[-1]
    return Step(
        load=load,
        # A time is a date, a time of day and epoch seconds, with white space between them.
        start=float(totals["StartTime"].split()[-1]),
        end=float(totals["CurrentTime"].split()[-1]),
        attempts=int(totals["OutgoingCall(C)"]),
        successes=int(totals["SuccessfulCall(C)"]),
        failures=int(totals["FailedCall(C)"]),
        timeouts=int(totals["FailedMaxUDPRetrans(C)"]) + int(totals["FailedTimeoutOnRecv(C)"]),
        retransmissions=int(totals["Retransmissions(C)"]),
    )


def _write_users(path: Path, step: int, count: int) -> None:
    users = (f"user{step}-{index}" for index in range(1, count + 1))
    rows = (f"{user};[authentication username={user} password={PASSWORD}]\n" for user in users)
    path.write_text("SEQUENTIAL\n" + "".join(rows))


def _write_tone(path: Path) -> None:
    """One second of 400 Hz. A packet holds whole periods, so payloads repeat and the capture packs well."""
    period = bytes(_mu_law(round(8000 * math.sin(2 * math.pi * index / 20))) for index in range(20))
    path.write_bytes(period * 400)


def _mu_law(sample: int) -> int:
    """Encode a 16-bit sample as ITU-T G.711 mu-law."""
    biased = min(abs(sample), 32635) + 132
    exponent = biased.bit_length() - 8
    mantissa = (biased >> (exponent + 3)) & 0x0F
    sign = 0x80 if sample < 0 else 0
    return ~(sign | exponent << 4 | mantissa) & 0xFF
