"""A call's G.711 streams, into the relay and out of it."""

import struct

PACKET_TIME = 0.02
RTP = struct.Struct("!BBHII")
SILENCE = b"\xff" * 160


def play(bench, port, seconds, trouble):
    caller, callee = (bench.caller, port), (bench.callee, port)
    near, far = (bench.dut, port), (bench.dut, port + 2)
    spoken = _speak(bench, seconds, trouble.caller_media_loss)
    heard = _within_budget(bench, _relay(bench.rng, spoken, trouble))
    reply = (
        [(time + 0.0003, packet) for time, packet in heard] if bench.scenario.echo else _speak(bench, seconds)
    )
    paths = [
        (caller, near, spoken),
        (far, callee, heard),
        (callee, far, reply),
        (near, caller, _within_budget(bench, _relay(bench.rng, reply, trouble))),
    ]
    for source, target, packets in paths:
        for time, packet in packets:
            bench.network.at(time, bench.network.record, *source, *target, packet)


def _within_budget(bench, packets):
    return (
        [packet for packet in packets if bench.relays(packet[0])] if bench.device.packet_budget else packets
    )


def _speak(bench, seconds, loss=0):
    rng = bench.rng
    start = bench.network.now + 0.005 + rng.random() * 0.01
    sequence, timestamp, ssrc = rng.getrandbits(16), rng.getrandbits(31), rng.getrandbits(32)
    return [
        (
            start + i * PACKET_TIME + rng.random() * 0.001,
            RTP.pack(0x80, 0 if i else 0x80, (sequence + i) & 0xFFFF, timestamp + 160 * i, ssrc) + SILENCE,
        )
        for i in range(int(seconds / PACKET_TIME) - 1)
        if rng.random() >= loss
    ]


def _relay(rng, packets, trouble):
    relayed, sent = [], 0
    for time, packet in packets:
        if rng.random() >= trouble.media_loss:
            thawed = max(time, int(time) + trouble.media_freeze)
            sent = max(sent + 0.00002, thawed + 0.0001 + rng.random() * (0.0003 + trouble.media_jitter))
            relayed.append((sent, packet))
    return relayed
