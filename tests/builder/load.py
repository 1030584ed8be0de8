"""Load tests in which every message is placed by hand."""

from dataclasses import replace

from .network import CALLEE, Endpoint, noise
from .sip import Leg

NODES = [Endpoint(f"192.0.2.{100 + n}", 5060) for n in range(3)]


def paced(rates, seconds=6, pause=0, start_s=0):
    """Each attempt's number, start in milliseconds and step, which counts from 0."""
    starts = [
        (1000 * (start_s + step * (seconds + pause) + index / rate), step)
        for step, rate in enumerate(rates)
        for index in range(rate * seconds)
    ]
    return [(number + 1000 * start_s, start, step) for number, (start, step) in enumerate(starts)]


def leg(number, start, script, **options):
    return Leg(f"c{number}", start=start, caller=f"1{number:06}", callee=f"2{number:06}", **options).play(
        script
    )


def call(number, start, ringing=5, answer=20, hold=500, **options):
    answered = ringing + answer
    script = f"INVITE 0, 180 {ringing}, 200 {answered}, BYE {answered + hold}, 200 {answered + hold + 6}"
    return leg(number, start, script, **options)


def through_cluster(number, start, node_ms=0, callee_ms=0, node=None):
    """The dispatcher takes 1 ms each way, and so does each node but for `node_ms`."""
    first = call(number, start, ringing=8 + node_ms + callee_ms)
    second = first.onward(node or NODES[number % 3], forward_ms=1)
    third = second.onward(CALLEE, forward_ms=1)
    third.messages[0] = replace(third.messages[0], ms=third.messages[0].ms + node_ms)
    return [first, second, third]


def flat(legs, end_ms=10**6):
    """The messages, and a last packet that shows that every timer had run out."""
    return [*(message for one in legs for message in one), *([noise(end_ms)] if end_ms else [])]
