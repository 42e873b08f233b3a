"""A shuffle on a simulated cluster, as tests/sim/scale_shuffle.c measures it."""

import re

from runner import MODES, say

OURS = MODES["local"]
LINE = re.compile(r"(\d+) executors, ([a-z -]+): (\d+) messages, (\d+) bytes, (\S+) s")
SMALL, LARGE = 100, 1000


def simulated_shuffle(bench):
    program = bench.options.build / "tests/sim"
    if not program.exists():
        say("  Leaving it out: it needs the tests, which tests/run builds")
        return
    runs = bench.repeat([program, "--verbose", "--color=never", "--filter", "scale/a_shuffle*"])
    found = [line for run in runs for line in LINE.findall(run.errors)]
    for whose in ("driver", "busiest executor", "driver at start-up"):
        for column, what, unit, factor in ((2, "messages", "thousand", 1e3), (3, "bytes", "MB", 1e6),
                                           (4, "processor time", "s", 1)):
            measures = {}
            for size in (SMALL, LARGE):
                measures[size] = f"Shuffle on {size:,} simulated executors of 16 threads, {whose}, {what}"
                least = min(float(line[column]) for line in found if line[:2] == (str(size), whose))
                bench.note(measures[size], OURS, least / factor, unit)
            if whose != "driver at start-up":
                bench.target(measures[LARGE], OURS, "about linear: 15 × 100 executors",
                             (15, bench.figure(measures[SMALL], OURS)))
