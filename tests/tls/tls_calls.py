"""The builder's calls, on TLS connections."""

from builder import ANSWERED, CALLER, DUT, Frame, Leg
from builder.network import in_time_order
from tls_traffic.wire import CLIENT, SERVER, Connection, Segment

SECURE = DUT.at(5061)
# INVITE, 180, 200, ACK, BYE and 200.
MESSAGES = 6


def as_frames(traffic):
    return [Frame(*one) if isinstance(one, Segment) else one for one in traffic]


def legs(port=40_000, starts=(1000, 7000, 13_000), script=ANSWERED):
    return [
        Leg(f"{port}-{ms}", CALLER.at(port), SECURE, start=ms, transport="TLS").play(script) for ms in starts
    ]


def opened(library, port=40_000, **options):
    connection = Connection(library, CALLER.at(port), SECURE, **options)
    connection.open(0)
    return connection


def play(connection, calls):
    for message in in_time_order(message for call in calls for message in call):
        connection.send(message.ms, SERVER if message.src == SECURE else CLIENT, message.payload)
    return connection.segments


def three_calls(library, port=40_000, **options):
    return play(opened(library, port, **options), legs(port))
