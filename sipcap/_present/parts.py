"""Why a capture was read in one pass, and not in parts."""

from sipcap._printable import printable

_REASONS = {
    "one_job": "--jobs 1 asks for that. Leave it out to use the cluster",
    "pipe": "only files can be read in parts",
    "time_range": "--from and --to are followed only in one pass",
    "small": "it has too few packets to cut",
    "compressed": "a compressed file can be read only from its start. Rotated files can be split",
    "empty_file": "one of its files has no packets, or begins with a wrong date",
    "damaged": "a file is damaged",
    "files": "its files overlap in time or change their format midway, or a cut missed its packet",
    "limit": "it reaches one of sipcap's limits, which a warning in the result names",
    "calls": "some calls or transactions go on for too much of the capture",
    "legs": "some call legs can be linked only with the help of much earlier traffic",
    "new_sender": "some call legs can be linked only by knowing what their sender dialled much earlier",
    "media": "some RTP streams go on for too much of the capture, or take over the ports of earlier ones",
    "connections": "some TCP connections are idle for too much of the capture, or have damaged sequence "
    "numbers. If they carry no SIP, --filter can leave them out",
    "repeats": "packets come twice, without IP ids or from a sender that starts late, and only the whole "
    "capture shows which are copies",
    "clocks": "it holds the same packets as seen by two clocks",
    "clock_step": "the clock of the capturing host seems to have been stepped",
    "jump": "its packet times jump near a cut, and a part sees too little to tell a pause from a step of the "
    "capturing host's clock",
    "shared_ports": "calls, or legs that could not be linked, share both their media ports, so each "
    "stream's call depends on the calls before it",
    "unusual_media": "it offers RTP over TCP, on port 4500, or with payload types that look like RTCP",
    "methods": "it has SIP methods that no RFC defines, or damaged messages that look like them",
    "tls": "a TLS connection can be followed only from its handshake",
    "sctp": "an SCTP association is followed only from its start",
    "hep": "the clocks of HEP agents are worked out over the whole capture",
    "nat": "it holds packets both before and after address translation, which is learnt from its start",
}


def one_pass_notice(paths: list[str], reason: str) -> str:
    name = "Standard input" if paths[0] == "-" else printable(paths[0])
    others = " and the files with it are" if len(paths) > 1 else " is"
    return f"{name}{others} read in one pass on this machine, because {_REASONS[reason]}."
