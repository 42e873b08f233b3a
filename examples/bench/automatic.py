"""The AUTO level against the named ones, and RDD_CACHE=auto against persisting by hand."""

from runner import MODES, BenchError

OURS = MODES["local"]
LEVELS = ["MEMORY_AND_DISK", "MEMORY_ONLY", "MEMORY_AND_DISK_SER", "MEMORY_ONLY_SER", "DISK_ONLY",
          "OFF_HEAP", "NONE"]
NEAR_BEST, NONE_SUITS = 1.15, 0.4

# The scenario, its description, and the share of the best named level's time allowed on each disk.
SCENARIOS = [
    ("fits", "fits", {"fast": NEAR_BEST}),
    ("fits_compressed", "fits only compressed", {"fast": NEAR_BEST, "slow": NEAR_BEST}),
    ("too_large", "does not fit", {"fast": NEAR_BEST, "slow": NEAR_BEST, "full": NEAR_BEST}),
    ("too_large_and_cheap", "does not fit, cheap", {"fast": NEAR_BEST}),
    ("costly_and_cheap", "costly against cheap",
     {"fast": NEAR_BEST, "slow": NONE_SUITS, "full": NONE_SUITS}),
    ("moving", "working set moves", {"fast": NEAR_BEST, "full": NEAR_BEST}),
    ("never_read_again", "never read again", {"fast": NEAR_BEST, "slow": NEAR_BEST}),
]


def play(bench, scenario, disk, level, limit):
    """The seconds and the checksum, which is None if the run was cut short at `limit` seconds."""
    run = bench.run([bench.program("scenarios"), scenario, disk, level, bench.options.scale, limit])
    seconds, *checksum = run.output.split()
    return float(seconds), checksum[0] if checksum else None


def compare_levels(bench, scenario, description, disk, share):
    """Each named level runs once, and is cut short once it is clearly not the best. The best two
    then run in turn with AUTO."""
    times, checksums = {}, set()

    def run(level, limit=3600):
        seconds, checksum = play(bench, scenario, disk, level, limit)
        if checksum:
            checksums.add(checksum)
            times[level] = min(seconds, times.get(level, seconds))

    for level in LEVELS:
        run(level, 1.2 * min(times.values(), default=3000))
    finalists = sorted(times, key=times.get)[:2]
    run("AUTO")
    for _ in range(bench.options.runs - 1):
        for level in [*finalists, "AUTO"]:
            run(level)
    if len(checksums) != 1:
        raise BenchError(f"the levels give different sums in the scenario {scenario}")
    best = min(finalists, key=times.get)
    measure = f"AUTO, {description}, {disk} disk"
    bench.note(measure, OURS, times["AUTO"])
    bench.target(measure, OURS, f"{share} × the best named level, {best}", (share, times[best]))


def auto_level(bench):
    for scenario, description, shares in SCENARIOS:
        for disk, share in shares.items():
            compare_levels(bench, scenario, description, disk, share)
