"""The DUT's CPU use, as `sadf -d` prints it."""

import random
from datetime import UTC, datetime
from pathlib import Path

HEADER = "# hostname;interval;timestamp;CPU;%user;%nice;%system;%iowait;%steal;%idle"
IDLE_CPU_PCT = 2
MARGIN = 10  # Seconds recorded before the load and after it.


def write_sadf(path, truth, cpu_pct_by_step, clock_offset=0, seed=0):
    rng = random.Random(seed)
    lines = [HEADER]
    for second in range(int(truth.steps[0].start) - MARGIN, int(truth.steps[-1].end) + MARGIN):
        levels = zip(truth.steps, cpu_pct_by_step, strict=True)
        # A sample is stamped at the end of the second that it covers.
        level = next((pct for step, pct in levels if step.start <= second - 0.5 < step.end), IDLE_CPU_PCT)
        busy = min(100, level + rng.uniform(-1, 1))
        stamp = datetime.fromtimestamp(second + clock_offset, UTC).strftime("%Y-%m-%d %H:%M:%S UTC")
        lines.append(f"dut;1;{stamp};-1;{busy * 0.7:.2f};0.00;{busy * 0.3:.2f};0.00;0.00;{100 - busy:.2f}")
    Path(path).write_text("\n".join(lines) + "\n")
    return Path(path)
