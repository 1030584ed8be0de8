"""When the generator starts each attempt of a step, and what is in store for it."""

import math

from .bench import Attempt
from .call import Call
from .registration import Client
from .scenario import NO_TROUBLE

FATES = ("dut_refuses", "dut_ignores", "dut_stalls", "dut_ignores_byes", "callee_refuses")


def begin(bench, number, new_attempt):
    agent = Client if bench.device.kind == "registrar" else Call
    agent(bench, number, new_attempt)


class StepRun:
    def __init__(self, bench, step, start, numbers):
        scenario = bench.scenario
        self.bench = bench
        self.step = step
        self.start = start
        bursts = scenario.bursts or 1
        self.end = start + bursts * step.seconds + (bursts - 1) * scenario.burst_gap
        self.attempts = []
        self.held_back = 0
        self._numbers = numbers
        self._fates = []
        self._troubled = 1
        if scenario.users:
            for user in range(step.load):
                bench.network.at(start + user / step.load * scenario.hold, self._user_begins)
            return
        planned = self._bursts() if scenario.bursts else self._arrivals()
        times = _as_sent(planned, scenario, bench.rng, start, self.end)
        self._troubled = sum(time >= start + step.trouble.onset for time in times)
        self._times = iter(times)
        self._schedule_next()

    def _arrivals(self):
        """Inverts the cumulative rate, which is a parabola on a ramp."""
        scenario, step, rng = self.bench.scenario, self.step, self.bench.rng
        rate = scenario.rate(step.load)
        slope = (scenario.rate(step.ramp_to or step.load) - rate) / step.seconds
        total = rate * step.seconds + slope * step.seconds**2 / 2
        due = rng.expovariate(1) if scenario.poisson else 0
        while due < total - 1e-6:
            yield self.start + 2 * due / (rate + math.sqrt(rate**2 + 2 * slope * due))
            due += rng.expovariate(1) if scenario.poisson else 1

    def _bursts(self):
        scenario, step = self.bench.scenario, self.step
        for client in range(step.load):
            burst, part = divmod(client * scenario.bursts, step.load)
            yield self.start + burst * (step.seconds + scenario.burst_gap) + part / step.load * step.seconds

    def _schedule_next(self):
        if (time := next(self._times, None)) is not None:
            self.bench.network.at(time, self._begin)

    def _begin(self):
        bench = self.bench
        self._schedule_next()
        if bench.open_calls == bench.scenario.max_open_calls:
            self.held_back += 1
        else:
            begin(bench, next(self._numbers), self._new_attempt)

    def _user_begins(self):
        network = self.bench.network
        if network.now < self.end:
            begin(self.bench, next(self._numbers), self._new_attempt)
            self.attempts[-1].then = lambda: network.after(0.0003, self._user_begins)

    def _new_attempt(self):
        now, trouble = self.bench.network.now, self.step.trouble
        if now < self.start + trouble.onset:
            attempt = Attempt(now, NO_TROUBLE, None)
        else:
            attempt = Attempt(now, trouble, self._draw_fate())
        self.attempts.append(attempt)
        return attempt

    def _draw_fate(self):
        """Deals from a shuffled deck, so that shares are exact. Refreshes and retries get a new deck."""
        if not self._fates:
            for fate in FATES:
                self._fates += [fate] * round(getattr(self.step.trouble, fate) * self._troubled)
            self._fates += [None] * (self._troubled - len(self._fates))
            self.bench.rng.shuffle(self._fates)
        return self._fates.pop()


def _as_sent(planned, scenario, rng, start, end):
    """A generator is late by a little, sends on its ticks, and now and then stops and catches up."""
    times = []
    stop = resume = start
    for time in planned:
        while time >= resume:
            stop = resume + rng.expovariate(1 / 5)
            resume = stop + rng.random() * scenario.hiccups
        if stop <= time and resume < end:
            time = resume
        if scenario.tick:
            time = math.ceil(time / scenario.tick) * scenario.tick
        times.append(time + rng.random() * scenario.pacing_noise)
    return sorted(times)
