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


def play(bench, scenario, disk, level, limit, **settings):
    """The seconds and the checksum, which is None if the run was cut short at `limit` seconds."""
    run = bench.run([bench.program("scenarios"), scenario, disk, level, bench.options.scale, limit],
                    settings)
    seconds, *checksum = run.output.split()
    return float(seconds), checksum[0] if checksum else None


def compare_levels(bench, scenario, description, disk, share):
    """Each named level runs once, and is cut short once it is clearly not the best. The best,
    and the second if it came close, then run in turn with AUTO."""
    times, checksums = {}, set()

    def run(level, limit=3600):
        seconds, checksum = play(bench, scenario, disk, level, limit)
        if checksum:
            checksums.add(checksum)
            times[level] = min(seconds, times.get(level, seconds))

    for level in LEVELS:
        run(level, 1.1 * min(times.values(), default=3000))
    finalists = [level for level in sorted(times, key=times.get)[:2]
                 if times[level] <= 1.1 * min(times.values())]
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


def ratings(bench):
    """Each edge as a user and an item, with a rating that follows from them."""
    edges = bench.input("edges")
    return bench.input("ratings", ["awk", "NR % 4 == 0 { print $1 % 50000, $2 % 5000, $1 % 5 + 1 }",
                                   edges])


def auto_cache(bench):
    """One more pass is what a job of one iteration takes, beyond the cost of that iteration."""
    out = bench.work / "out"
    jobs = [("kmeans", bench.input("points"), [10]), ("logreg", bench.input("points"), []),
            ("pagerank", bench.input("edges"), [out]), ("als", ratings(bench), [out, 4])]

    def command(name, *arguments, **settings):
        words, threads = bench.launch("local", name, *arguments)
        return words, {**threads, **settings}

    def best(*contenders):
        return [run.seconds for run in bench.best_in_turn(contenders, out)]

    for name, source, arguments in jobs:
        by_hand, once, automatic = best(
            command(name, source, *arguments, 10), command(name, source, *arguments, 1),
            command(name, source, *arguments, 10, "--level", "NONE", RDD_CACHE="auto"))
        measure = f"{name} at NONE, RDD_CACHE=auto"
        bench.note(measure, OURS, automatic)
        bench.target(measure, OURS, "persisted by hand + one more pass",
                     (1, by_hand), (1, once - (by_hand - once) / 9))

    measure, words = "wordcount, RDD_CACHE=auto", ("wordcount", bench.input("text"), out)
    automatic, manual = best(command(*words, RDD_CACHE="auto"), command(*words))
    bench.note(measure, OURS, automatic)
    bench.target(measure, OURS, "1.03 × without", (1.03, manual))

    def cheap_passes(mode):
        return min(play(bench, "too_cheap_to_keep", "fast", "NONE", 3600, RDD_CACHE=mode)[0]
                   for _ in range(2 * bench.options.runs))

    measure = "passes over an RDD too cheap to keep, RDD_CACHE=auto"
    bench.note(measure, OURS, cheap_passes("auto"))
    bench.target(measure, OURS, "1.03 × without", (1.03, cheap_passes("manual")))
