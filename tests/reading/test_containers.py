"""File formats, compression, several files, standard input and the choice of packets."""

import json
import random

import pytest
from builder import CALLER, COMPRESSORS, EPOCH, Interface, Leg, frames, pcap, pcapng
from builder.bulk import bulk_frames
from builder.running import assert_has, cli, only, warnings
from known_traffic import assert_signalling, assert_traffic, media, signalling, traffic

import sipcap

CONTAINERS = {
    "pcap": pcap,
    "pcap-big-endian": lambda t: pcap(t, byte_order=">"),
    "pcap-nanoseconds": lambda t: pcap(t, nanoseconds=True),
    "pcap-big-endian-nanoseconds": lambda t: pcap(t, byte_order=">", nanoseconds=True),
    "pcapng": pcapng,
    "pcapng-big-endian": lambda t: pcapng(t, byte_order=">"),
    "pcapng-milliseconds": lambda t: pcapng(t, Interface(resolution=3)),
    "pcapng-nanoseconds": lambda t: pcapng(t, Interface(resolution=9)),
    "pcapng-power-of-two": lambda t: pcapng(t, Interface(resolution=0x80 | 30)),
    "pcapng-picoseconds-and-offset": lambda t: pcapng(t, Interface(resolution=12, offset_s=EPOCH - 100)),
    "pcapng-unlike-interfaces": lambda t: pcapng(
        frames(t[::2]) + frames(t[1::2], "cooked"), Interface(), Interface(113, resolution=9)
    ),
    "pcapng-unlike-sections": lambda t: (
        pcapng(t[:20]) + pcapng(frames(t[20:], "raw-ip"), Interface(101, resolution=9), byte_order=">")
    ),
}


@pytest.mark.mostly_slow
@pytest.mark.parametrize("container", CONTAINERS)
def test_container(analyze, container):
    run = analyze(CONTAINERS[container](traffic()))
    assert_traffic(run)
    assert_has(run.summary["capture"], 2e-6, packets=48, first_time=EPOCH, last_time=EPOCH + 1.51)


@pytest.mark.mostly_slow
@pytest.mark.parametrize("container", [pcap, pcapng])
@pytest.mark.parametrize("compression", COMPRESSORS)
def test_compression_is_known_by_content(save, compression, container):
    assert_traffic(sipcap.analyze(save(COMPRESSORS[compression](container(traffic())), "misnamed.txt")))


@pytest.mark.parametrize("compression", COMPRESSORS)
def test_compressed_members_one_after_another(analyze, compression):
    data, compress = pcap(traffic()), COMPRESSORS[compression]
    assert_traffic(analyze(compress(data[:3000]) + compress(data[3000:])))


@pytest.mark.parametrize("pack", [pcap, pcapng, lambda t: COMPRESSORS["gzip"](pcap(t))])
@pytest.mark.mostly_slow
def test_standard_input(pack):
    done = cli("analyze", "-", "--json", stdin=pack(traffic()))
    assert done.returncode == 0, done.stderr
    summary = json.loads(done.stdout)
    assert (summary["calls"]["attempts"], summary["media"]["packets"]) == (2, 39)


def test_one_tap_for_each_direction(save):
    both = traffic()
    up = [item for item in both if item.src.address == CALLER.address]
    down = [item for item in both if item.src.address != CALLER.address]
    run = sipcap.analyze([save(pcapng(down)), save(pcap([])), save(COMPRESSORS["xz"](pcap(up)))])
    assert_traffic(run)
    assert not warnings(run).keys() & {"one_direction", "time_backwards"}


@pytest.mark.slow
def test_two_thousand_rotated_files_in_any_order_with_few_descriptors(save):
    resource = pytest.importorskip("resource")
    script = "INVITE 0, 200 20, BYE 60, 200 70"
    messages = [message for n in range(400) for message in Leg(f"c{n}", start=n * 100).play(script)]
    random.Random(1).shuffle(messages)
    paths = [save([message], f"{n}") for n, message in enumerate(messages)]

    def few_descriptors():
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))

    names = [path.name for path in paths]
    done = cli("analyze", *names, "--json", cwd=paths[0].parent, preexec_fn=few_descriptors)
    assert done.returncode == 0, done.stderr
    summary = json.loads(done.stdout)
    assert summary["capture"]["packets"] == 2000
    assert_has(summary["calls"], attempts=400, scr_pct=100)
    assert_has(summary["calls"]["srd_ms"], min=20, max=20)
    assert "time_backwards" not in {warning["code"] for warning in summary["warnings"]}


@pytest.mark.parametrize("pack", [bytes, COMPRESSORS["gzip"]], ids=["plain", "gzip"])
@pytest.mark.slow
def test_more_files_overlap_in_time_than_can_be_open(save, pack):
    resource = pytest.importorskip("resource")
    # Each file takes several reads, so a lost place in it would show.
    padding = [f"X-Padding: {random.Random(1).randbytes(5000).hex()}"]
    script = "INVITE 0, 200 20, BYE 10000, 200 10010"
    legs = [Leg(f"c{n}", start=n * 2, headers=padding).play(script) for n in range(300)]
    paths = [save(pack(pcap(bulk_frames(leg)))) for leg in legs]
    done = cli(
        "analyze", *paths, "--json", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
    )
    assert done.returncode == 0, done.stderr
    assert_has(json.loads(done.stdout)["calls"], attempts=300, scr_pct=100)
    assert_has(json.loads(done.stdout)["calls"]["srd_ms"], min=20, max=20)


@pytest.mark.parametrize("link", ["ethernet", "cooked", "cooked-v2", "raw-ip"])
def test_filter_is_compiled_for_the_files_link_type(analyze, link):
    run = analyze(frames(signalling() + media(), link), filter="udp port 5060")
    assert_signalling(run)
    assert run.streams.is_empty()


def test_a_wrong_filter_is_quoted(save):
    done = cli("analyze", save(traffic()), "--filter", "udp prot 5060")
    assert done.returncode == 2
    assert "udp prot 5060" in done.stderr


@pytest.mark.parametrize(
    ("options", "attempts"),
    [
        (["--from", "5"], 3),
        (["--to", "15"], 2),
        (["--from", "5", "--to", "15.5"], 1),
        (["--from", "2023-11-14T22:13:35Z"], 2),
        (["--to", "2023-11-14T23:13:25+01:00"], 1),
        (["--filter", "port 5072"], 1),
    ],
)
@pytest.mark.mostly_slow
def test_choosing_packets_on_the_command_line(save, options, attempts):
    legs = [Leg(f"c{n}", CALLER.at(5070 + n), start=n * 10_000).play("INVITE 0, 486 50") for n in range(4)]
    done = cli("analyze", save([message for leg in legs for message in leg]), "--json", *options)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["calls"]["attempts"] == attempts


def test_frame_numbers_are_the_files_own_when_packets_are_left_out(analyze):
    run = analyze(signalling(), from_time=0.05, to_time=0.2)
    assert_has(only(run.calls), call_id="busy", frame=2)
