"""Two calls that every container, link, tunnel and transport must give back unchanged."""

from builder import CALLER, DUT, EPOCH, Endpoint, Leg, audio, sdp
from builder.running import assert_has, counted, only

IPV4 = (CALLER, DUT)
IPV6 = (Endpoint("2001:db8::10", 5060), Endpoint("2001:db8::1", 5060))


def signalling(ends=IPV4, transport="UDP"):
    offer, answer = sdp(ends[0].at(4000)), sdp(ends[1].at(6000))
    answered = Leg("answered", *ends, offer=offer, answer=answer, transport=transport)
    busy = Leg("busy", *ends, caller="1002", callee="2002", transport=transport)
    return [
        *answered.play("INVITE 0, 180 250, 200 500, BYE 1500, 200 1510"),
        *busy.play("INVITE 100, 486 180"),
    ]


def media(ends=IPV4):
    near, far = ends[0].at(4000), ends[1].at(6000)
    sent = audio(600, near, far, 20)
    return [*sent[:10], *sent[11:], *audio(605, far, near, 20, ssrc=2)]


def traffic(ends=IPV4):
    return sorted(signalling(ends) + media(ends), key=lambda item: item.ms)


def assert_signalling(run, ends=IPV4):
    assert_has(run.summary["sip"], messages=9, retransmissions=0, malformed=0)
    assert counted(run.summary["calls"]["outcomes"]) == {"answered": 1, "rejected": 1}
    answered = only(run.calls, call_id="answered")
    assert_has(answered, final_status=200, srd_ms=250, sdt_s=1, sdd_ms=10)
    assert abs(answered["start"].timestamp() - EPOCH) < 2e-6
    assert_has(only(run.calls, call_id="busy"), final_status=486, srd_ms=80)
    assert run.legs.select("src", "src_port", "dst", "dst_port").rows() == [(*ends[0], *ends[1])] * 2


def assert_traffic(run, ends=IPV4):
    assert_signalling(run, ends)
    assert run.streams.select("call_id", "src", "packets", "lost", "duplicates").rows() == [
        ("answered", ends[0].address, 19, 1, 0),
        ("answered", ends[1].address, 20, 0, 0),
    ]
    assert_has(run.streams.row(0, named=True), max_delta_ms=40, max_jitter_ms=0)
