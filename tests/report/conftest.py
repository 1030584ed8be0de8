import itertools
from dataclasses import dataclass, field

import pytest
from builder.running import analyze, save  # noqa: F401
from playwright.sync_api import Page, sync_playwright
from simulator import Device, Scenario, Step, Trouble, simulate, write_sadf

import sipcap

QUIET = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
QUIET += ["--disable-component-update", "--disable-sync"]


@dataclass
class Visit:
    page: Page
    complaints: list = field(default_factory=list)
    requests: list = field(default_factory=list)


# Playwright keeps an event loop running, which must end before other modules' tests begin.
@pytest.fixture(scope="module")
def browser(program):
    path = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens HTML from a file, waits for its charts, and notes what the page logs and asks for."""
    context, numbers = browser.new_context(offline=True), itertools.count()

    def open_page(html):
        path = tmp_path / f"page{next(numbers)}.html"
        path.write_text(html, encoding="utf-8")
        seen = Visit(context.new_page())
        seen.page.on("console", lambda message: seen.complaints.append(message.text))
        seen.page.on("pageerror", lambda error: seen.complaints.append(str(error)))
        seen.page.on("request", lambda ask: ask.url == path.as_uri() or seen.requests.append(ask.url))
        seen.page.goto(path.as_uri())
        if seen.page.locator("#chart-specs").count():
            seen.page.wait_for_selector("body[data-drawn]", timeout=120_000)
        return seen

    yield open_page
    context.close()


@pytest.fixture(scope="session")
def full_run(tmp_path_factory):
    """For every chart: 10 and 20 calls/s pass; at 30 the DUT adds 0.75-1.25 s and refuses a tenth."""
    folder = tmp_path_factory.mktemp("full")
    trouble = Trouble(dut_delay=1, dut_refuses=0.1)
    steps = [Step(10, pause=5), Step(20, pause=5), Step(30, trouble=trouble)]
    scenario = Scenario(steps, device=Device(relays_media=True), hold=1)
    truth = simulate(scenario, folder / "full.pcap")
    return sipcap.analyze(
        folder / "full.pcap", sar=write_sadf(folder / "sar.csv", truth, [20, 40, 60]), axis="cps"
    )
