"""Sweeps with rdd_try_map, and jobs with very many tasks or executors. See scale.c."""

from runner import MODES

OURS = MODES["local"]
MB = 1e6


def least(bench, figure, arguments, settings):
    runs = bench.repeat([bench.program("scale"), *arguments], settings)
    return min(runs, key=lambda run: run.reported(figure))


def sweeps(bench):
    records = bench.records(1_000_000)
    run = least(bench, "try_map", ["trivial", records], {"RDD_THREADS": 2})
    measure = "rdd_try_map, overhead per trivial record, in thread time"
    overhead = 2 * (run.reported("try_map") - run.reported("map")) / records
    bench.note(measure, OURS, overhead * 1e6, "µs")
    bench.target(measure, OURS, "5 µs", (1, 5))

    run = least(bench, "try_map", ["uneven", bench.records(1000)],
                {"RDD_EXECUTORS": 2, "RDD_THREADS": 2})
    measure = "rdd_try_map, run times that differ a hundredfold, 4 threads"
    bench.note(measure, OURS, run.reported("try_map"))
    bench.target(measure, OURS, "a perfect balance + 5% + the longest record",
                 (1.05, run.reported("ideal")), (1, 0.2))


def grids(bench):
    measures = []
    for side in (1000, 5000):
        measures.append(f"shuffle of {side:,} by {side:,} partitions, processor time")
        run = least(bench, "processor", ["grid", side, bench.records(25_000_000)],
                    {"RDD_THREADS": 2})
        bench.note(measures[-1], OURS, run.reported("processor"))
    bench.target(measures[1], OURS, "3 × 1,000 by 1,000", (3, bench.figure(measures[0], OURS)))


def broadcast(bench):
    size = bench.records(300_000_000)
    run = bench.run([bench.program("scale"), "broadcast", size],
                    {"RDD_EXECUTORS": 8, "RDD_THREADS": 1})
    for process, rule, copies in (("driver", "the program's copy, the library's", 2),
                                  ("executor", "one copy", 1)):
        measure = f"broadcast of {size / MB:.0f} MB to 8 executors, {process}'s peak memory"
        bench.note(measure, OURS, run.reported(f"{process}-peak") / MB, "MB")
        bench.target(measure, OURS, f"{rule} + 32 MB", (copies, size / MB), (1, 32))


def aggregate(bench):
    count = bench.records(1_000_000)
    run = bench.run([bench.program("scale"), "aggregate", 400, count],
                    {"RDD_EXECUTORS": 2, "RDD_THREADS": 1, "RDD_MEMORY": "512M"})
    measure = f"aggregate of {8 * count / MB:.2g} MB over 400 partitions, RDD_MEMORY=512M"
    bench.note(measure, OURS, run.seconds)
    bench.note(f"{measure}, scratch written", OURS, run.reported("written") / MB, "MB")
    bench.target(f"{measure}, scratch written", OURS, "one total", (8, count / MB))


def many_executors(bench):
    settings = {"RDD_EXECUTORS": 128, "RDD_THREADS": 1, "RDD_MEMORY": "32M"}
    for measure, arguments in (("shuffle of 512 by 512", ["grid", 512, bench.records(5_000_000)]),
                               ("broadcast", ["broadcast", bench.records(8_000_000)])):
        run = bench.run([bench.program("scale"), *arguments], settings)
        bench.note(f"128 executors, {measure}, whole job", OURS, run.seconds)


def scale(bench):
    for part in (grids, broadcast, aggregate, many_executors):
        part(bench)
