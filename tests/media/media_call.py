"""One answered call with SDP, for tests to put RTP into. Media may flow from 1 s to 20 s."""

from builder import CALLER, DUT, Leg, sdp
from builder.running import only

NEAR, FAR = CALLER.at(4000), DUT.at(6000)
SCRIPT = "INVITE 0, 180 100, 200 900, BYE 20000, 200 20010"


def call(*description, script=SCRIPT, near=NEAR, far=FAR, call_id="call", start=0, **kind):
    offer, answer = sdp(near, *description, **kind), sdp(far, *description, **kind)
    return Leg(call_id, start=start, offer=offer, answer=answer).play(script)


def stream_of(run):
    return only(run.streams, src_port=NEAR.port)
