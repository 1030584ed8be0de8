"""pyshark's reader of summary lines, with two faults of pyshark 0.6 mended. Importing this needs pyshark."""

import asyncio
from typing import Any

from pyshark import FileCapture
from pyshark.tshark.output_parser.tshark_xml import TsharkXmlParser


class _Parser(TsharkXmlParser):  # type: ignore[misc]
    async def get_packets_from_stream(
        self, stream: Any, existing_data: bytes, got_first_packet: bool = True
    ) -> Any:
        packet = await super().get_packets_from_stream(stream, existing_data, got_first_packet)
        # pyshark would look for the column names before every packet, and so swallow all but the first.
        self._parse_summaries = False
        return packet


class SummaryCapture(FileCapture):  # type: ignore[misc]
    def _setup_tshark_output_parser(self) -> _Parser:
        return _Parser(parse_summaries=True)

    async def _cleanup_subprocess(self, process: asyncio.subprocess.Process) -> None:
        # pyshark would kill a tshark that is about to exit, and then report a crash.
        if process.returncode is None and process.stdout and not process.stdout.at_eof():
            process.kill()
        await process.wait()
