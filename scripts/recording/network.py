"""Three hosts on a private switch, made of network namespaces, and the processes that run on them."""

import contextlib
import os
import secrets
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
PORT = "eth0"
START_TIMEOUT_S = 20
STOP_TIMEOUT_S = 5


class RecordingError(Exception):
    """The recording cannot go on; the message says why."""


@dataclass(frozen=True)
class Host:
    role: str
    address: str


# Documentation addresses (RFC 5737). No namespace has a route to anything else.
CALLER = Host("caller", "192.0.2.10")
DUT = Host("dut", "192.0.2.50")
CALLEE = Host("callee", "192.0.2.90")


@dataclass(frozen=True)
class Process:
    """A program started in its own process group, with its messages in `log`."""

    name: str
    child: subprocess.Popen[bytes]
    log: Path

    def output(self) -> str:
        return self.log.read_text(errors="replace")

    def error(self, what: str) -> RecordingError:
        last_lines = "\n".join(self.output().splitlines()[-15:])
        return RecordingError(f"{self.name} {what}. Its last output:\n{last_lines}")

    def check_running(self) -> None:
        if self.child.poll() is not None:
            raise self.error(f"ended early with status {self.child.returncode}")

    def wait_until(self, ready: Callable[[], bool]) -> None:
        deadline = time.monotonic() + START_TIMEOUT_S
        while not ready():
            self.check_running()
            if time.monotonic() > deadline:
                raise self.error(f"was not ready after {START_TIMEOUT_S} s")
            time.sleep(0.05)

    def wait(self, timeout_s: float) -> int:
        try:
            return self.child.wait(timeout_s)
        except subprocess.TimeoutExpired:
            raise self.error(f"did not finish in {timeout_s:.0f} s") from None

    def stop(self) -> None:
        """Ask the program to end, so that it flushes its files."""
        self.child.terminate()
        self.wait(STOP_TIMEOUT_S)

    def kill(self) -> None:
        """End the whole group, since Kamailio's workers outlive a main process that crashed."""
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.child.pid, signal.SIGKILL)
        self.child.wait()


@contextlib.contextmanager
def _uninterrupted() -> Iterator[None]:
    """Hold back Ctrl-C, so that nothing is made without being noted, or left half removed."""
    received: list[int] = []
    handlers = {
        number: signal.signal(number, lambda caught, _frame: received.append(caught))
        for number in STOP_SIGNALS
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if received:
            signal.raise_signal(received[0])


def _run(*command: str) -> str:
    result = subprocess.run(command, capture_output=True, text=True, check=False, start_new_session=True)
    if result.returncode != 0:
        raise RecordingError(f"`{' '.join(command)}` failed: {result.stderr.strip()}")
    return result.stdout


class Network:
    """Runs programs on the hosts. Get one from `private_network`."""

    def __init__(self, directory: Path, undo: contextlib.ExitStack) -> None:
        self.directory = directory
        self._undo = undo
        self._prefix = f"sipcap-{os.getpid()}-{secrets.token_hex(3)}"
        switch = self._add_namespace("switch")
        _run("ip", "-n", switch, "link", "add", "name", "br0", "up", "type", "bridge")
        for host in (CALLER, DUT, CALLEE):
            self._plug_in(host, switch)

    def run(self, host: Host, command: str) -> str:
        """Run a short command, split at spaces, and return what it printed."""
        return _run("ip", "netns", "exec", self._namespace(host.role), *command.split())

    def start(
        self,
        host: Host,
        name: str,
        command: list[str],
        *,
        cwd: Path | None = None,
        stdout: Path | None = None,
    ) -> Process:
        log = self.directory / f"{name}.log"
        with log.open("wb") as messages, (stdout or Path(os.devnull)).open("wb") as output, _uninterrupted():
            child = subprocess.Popen(
                ["ip", "netns", "exec", self._namespace(host.role), *command],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=messages,
                cwd=cwd or self.directory,
                start_new_session=True,
            )
            process = Process(name, child, log)
            self._undo.callback(process.kill)
        return process

    def is_listening(self, host: Host, udp_port: int) -> bool:
        return bool(self.run(host, f"ss --no-header --udp --listening --numeric sport = :{udp_port}").strip())

    def _namespace(self, role: str) -> str:
        return f"{self._prefix}-{role}"

    def _add_namespace(self, role: str) -> str:
        name = self._namespace(role)
        with _uninterrupted():
            _run("ip", "netns", "add", name)
            self._undo.callback(_run, "ip", "netns", "delete", name)
        return name

    def _plug_in(self, host: Host, switch: str) -> None:
        self._add_namespace(host.role)
        self.run(host, f"ip link add name {PORT} type veth peer name {host.role} netns {switch}")
        _run("ip", "-n", switch, "link", "set", "dev", host.role, "master", "br0", "up")
        self.run(host, f"ip address add {host.address}/24 dev {PORT}")
        self.run(host, f"ip link set dev {PORT} up")
        self.run(host, "ip link set dev lo up")


@contextlib.contextmanager
def private_network(directory: Path) -> Iterator[Network]:
    """Make the network; on the way out, end its processes and delete its namespaces."""
    undo = contextlib.ExitStack()
    try:
        yield Network(directory, undo)
    finally:
        with _uninterrupted():
            undo.close()
