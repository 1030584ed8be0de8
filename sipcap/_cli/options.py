"""Arguments and options that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

from sipcap.errors import SipcapError

Captures = Annotated[
    list[str],
    typer.Argument(
        metavar="CAPTURE...",
        help="pcap or pcapng files, compressed or not, that form one capture; - for standard input; "
        "or folders written by --out.",
    ),
]
CaptureFiles = Annotated[
    list[str],
    typer.Argument(
        metavar="CAPTURE...",
        help="pcap or pcapng files, compressed or not, that form one capture; - for standard input.",
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document, and nothing else.")]
Dut = Annotated[
    list[str] | None,
    typer.Option(
        metavar="ADDRESS[:PORT]|none", help="The device under test; may be repeated. Default: inferred."
    ),
]
Alias = Annotated[
    list[str] | None,
    typer.Option(
        metavar="ADDRESS=ADDRESS",
        help="Read the first address as the second; may be repeated. Default: NAT is worked out, unless "
        "this is none.",
    ),
]
KeyLog = Annotated[
    list[str] | None,
    typer.Option(metavar="FILE", help="Decrypt TLS with this key log (SSLKEYLOGFILE); may be repeated."),
]
WithKeys = Annotated[
    bool,
    typer.Option(
        "--with-keys",
        help="Also write the keys of the calls' TLS connections, and those connections' earlier packets.",
    ),
]
Filter = Annotated[
    str | None, typer.Option("--filter", metavar="BPF", help="Keep the packets that tcpdump would.")
]
FromTime = Annotated[
    str | None,
    typer.Option("--from", metavar="TIME", help="Start here: seconds from the first packet, or ISO 8601."),
]
ToTime = Annotated[str | None, typer.Option("--to", metavar="TIME", help="Stop here.")]
Axis = Annotated[
    str | None,
    typer.Option(
        "--axis",
        metavar="AXIS",
        help="What load is: auto, cps, concurrent_calls, ringing_calls, registrations_per_s, burst_size "
        "or requests_per_s.",
    ),
]
Steps = Annotated[
    str | None,
    typer.Option(metavar="FILE", help="A CSV of start, end and, if wanted, load. Default: detected."),
]
Limits = Annotated[
    list[str] | None,
    typer.Option(
        "--limit",
        metavar="NAME=VALUE",
        help="Set a limit, or drop it with NAME=off; may be repeated. failure_pct (0.1), srd_p95_ms (300), "
        "rrd_p95_ms (300), max_delta_p95_ms (90), jitter_p95_ms, loss_pct (1), cpu_pct, burst_timeout_pct "
        "(13.3), request_p95_ms (300), handshake_p95_ms (300), sdd_p95_ms, retransmission_pct, "
        "first_response_p95_ms. "
        "Any other figure of a step is named alike, such as srd_p99_ms, srd_mean_ms, ser_pct or mos.",
    ),
]
T1 = Annotated[
    float | None,
    typer.Option("--t1", metavar="MS", help="RFC 3261's T1; timeouts are 64 times it. Default: 500."),
]
Junit = Annotated[Path | None, typer.Option(metavar="FILE", help="Write each gate's result as JUnit XML.")]
Markdown = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Write the gates and the steps as Markdown.")
]


def parse_limits(given: list[str] | None) -> dict[str, str]:
    for text in given or []:
        if "=" not in text:
            raise SipcapError(f"--limit {text}: write NAME=VALUE, such as srd_p95_ms=500 or loss_pct=off.")
    return {name: value for name, _, value in (text.partition("=") for text in given or [])}
