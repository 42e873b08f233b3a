"""What is measured, and the target for each figure."""

import json
import re
import shutil
import statistics
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Optional

from agreement import Agreement, fields, keyed_numbers, ordered_bytes, unordered_lines
from automatic import auto_cache, auto_level
from formats import compressed_text, formats
from resuming import measure_cost, resume
from runner import MODES, MPIRUN, RECORDS, BenchError, say
from scale import scale, sweeps
from simulated import simulated_shuffle
from stragglers import stragglers
from tables import db_benchmark, parquet, tpch_22
from tpch import tpch
from wide import curve, growth, large_sort, operators, shapes

OURS = MODES["local"]
MIB = 2**20
POINT_BYTES = 16 * 8

LINES = ("read_csv('{source}', columns = {{'line': 'VARCHAR'}}, delim = '\t', quote = '', "
         "escape = '', header = false, auto_detect = false)")


@dataclass
class Workload:
    name: str
    input: str
    arguments: tuple
    factor: float  # of the baseline's time
    read_folder: Optional[Callable] = None  # None if the answer is on standard output
    margin: float = 0.0
    query: Optional[str] = None  # the same job for DuckDB; Spark has a DataFrame form of these too

    def words(self, source, out):
        return [source, *([out] if self.read_folder else []), *self.arguments]

    def answer(self, run, out):
        if not self.read_folder:
            return fields(run.output)
        answer = self.read_folder(out)
        shutil.rmtree(out)
        return answer

    def __call__(self, bench):
        measure_workload(bench, self)


WORKLOADS = [
    Workload("wordcount", "text", (), 2.2, unordered_lines, query="SELECT word, count(*) FROM "
             f"(SELECT unnest(string_split(line, ' ')) AS word FROM {LINES}) GROUP BY word"),
    Workload("sort", "lines", (), 1.5, ordered_bytes, query=f"FROM {LINES} ORDER BY line"),
    Workload("pagerank", "edges", (10,), 2.1, keyed_numbers, margin=1e-9),
    Workload("kmeans", "points", (10, 10), 1.5, margin=1.5e-6),
    Workload("logreg", "points", (10,), 1.5, margin=1.5e-6),
]

# For ./job, as multiples of the baseline's time. A workload's own factor is for runs under mpirun.
GOALS = {"wordcount": 1.25, "sort": 1.0, "pagerank": 1.5, "kmeans": 1.0, "logreg": 1.0}


def mpirun_start_up(bench):
    return bench.best([*MPIRUN, bench.program("empty_mpi")]).seconds


def measure_workload(bench, job):
    source, out = bench.input(job.input), bench.work / "out"
    agreement = Agreement(job.margin)

    contenders = {MODES[mode]: bench.launch(mode, job.name, *job.words(source, out))
                  for mode in bench.options.modes}
    if bench.uses("baseline"):
        contenders["Baseline"] = [bench.program("baseline"), job.name, source, out], None
    if job.query and bench.uses("duckdb"):
        query = job.query.format(source=str(source).replace("'", "''"))
        contenders["DuckDB"] = bench.duckdb(f".shell mkdir out\nCOPY ({query}) TO 'out/part-0' "
                                            "(DELIMITER '\t', QUOTE '', HEADER false);"), None
    systems = list(contenders)
    runs = bench.best_in_turn(contenders.values(), out,
                              check=lambda index, run: agreement.check(systems[index], job.answer(run, out)))
    for system, run in zip(systems, runs):
        bench.note(job.name, system, run.seconds, median=run.median)

    def note(system, run, seconds, folder=out):
        agreement.check(system, job.answer(run, folder))
        bench.note(job.name, system, seconds)

    if bench.uses("spark"):
        run = bench.spark(job.name, *job.words(source, out))
        note("Spark", run, run.reported(job.name))
        if job.query:
            note("Spark DataFrame", run, run.reported(f"{job.name}-dataframe"),
                 bench.work / "out-dataframe")
    set_workload_targets(bench, job)


def set_workload_targets(bench, job):
    baseline = bench.figure(job.name, "Baseline")
    bench.target(job.name, OURS, f"{GOALS[job.name]} × baseline", (GOALS[job.name], baseline))
    peers = [bench.figure(job.name, peer) for peer in ("Spark", "Spark DataFrame", "DuckDB")]
    if any(peers):
        bench.target(job.name, OURS, "half of the fastest peer", (0.5, min(filter(None, peers))))
    launched = [mode for mode in bench.options.modes if mode != "local"]
    start_up = mpirun_start_up(bench) if launched else None
    for mode in launched:
        bench.target(job.name, MODES[mode], f"1.4 × {job.factor} × baseline + mpirun's start-up",
                     (1.4 * job.factor, baseline), (1, start_up))


def rows_by_level(bench, program, source, levels, executors=1, wrapper=()):
    """Runs an example that prints JSON, and gives each level's rows from all the runs."""
    options = [word for level in levels for word in ("--level", level)]
    runs = bench.repeat([*wrapper, bench.program(program), source, "--json", *options],
                        {"RDD_EXECUTORS": executors, "RDD_THREADS": 2 if executors == 1 else 1})
    rows = [json.loads(line) for run in runs for line in run.output.splitlines()]
    return {level: [row for row in rows if row["level"] == level] for level in levels}


def least(rows, field):
    return min(row[field] for row in rows)


def later_pass(level):
    return "recompute (NONE)" if level == "NONE" else f"later pass, {level}"


def baseline_parse_and_scan(bench, source, agreement):
    runs = bench.repeat([bench.program("baseline"), "scan", source])
    agreement.check("Baseline", fields(runs[0].output))
    return [min(run.reported(name) for run in runs) for name in ("parse", "scan")]


def spark_levels(bench, source, levels, agreement, executors=None):
    run = bench.spark("levels", source, *levels, executors=executors)
    for line in run.output.splitlines():
        agreement.check("Spark", fields(line)[1:])
    return run


def caching(bench):
    source, agreement = bench.input("points"), Agreement(1e-4)
    serialized = ["MEMORY_ONLY_SER", "OFF_HEAP", "DISK_ONLY"]
    levels = ["NONE", "MEMORY_ONLY", *serialized]
    held = "memory held, MEMORY_ONLY"
    ours = rows_by_level(bench, "cachebench", source, levels)
    for level, rows in ours.items():
        for row in rows:
            agreement.check(f"{OURS} at {level}", [float(row["sum"])])
        bench.note(later_pass(level), OURS, least(rows, "again_s"))
    bench.note(held, OURS, max(row["memory_bytes"] for row in ours["MEMORY_ONLY"]) / 1e6, "MB")
    if bench.uses("baseline"):
        for level, seconds in zip(levels, baseline_parse_and_scan(bench, source, agreement)):
            bench.note(later_pass(level), "Baseline", seconds)
    if bench.uses("spark"):
        run = spark_levels(bench, source, levels, agreement)
        for level in levels:
            bench.note(later_pass(level), "Spark", run.reported(f"{level}-again"))
        bench.note(held, "Spark", int(re.search(r"bytes MEMORY_ONLY (\d+)", run.errors)[1]) / 1e6,
                   "MB")

    bench.target(later_pass("NONE"), OURS, "a quarter of Spark",
                 (0.25, bench.figure(later_pass("NONE"), "Spark")))
    bench.target(later_pass("MEMORY_ONLY"), OURS, "1.1 × baseline",
                 (1.1, bench.figure(later_pass("MEMORY_ONLY"), "Baseline")))
    for level in "MEMORY_ONLY_SER", "OFF_HEAP":
        bench.target(later_pass(level), OURS, "2.2 × the baseline's pass",
                     (2.2, bench.figure(later_pass("MEMORY_ONLY"), "Baseline")))
    for level in serialized:
        bench.target(later_pass(level), OURS, "half of Spark at MEMORY_ONLY_SER",
                     (0.5, bench.figure(later_pass("MEMORY_ONLY_SER"), "Spark")))
    bench.target(held, OURS, "1.02 × the data",
                 (1.02, bench.records(RECORDS["points"]) * POINT_BYTES / 1e6))


def replication(bench):
    source, agreement = bench.input("points"), Agreement(1e-4)
    one, two = (f"first pass, {level}, 2 executors" for level in ("MEMORY_ONLY", "MEMORY_ONLY_2"))
    # A process for each, so that neither finds memory that the other has already faulted in.
    for measure, level in ((one, "MEMORY_ONLY"), (two, "MEMORY_ONLY_2")):
        rows = rows_by_level(bench, "cachebench", source, [level], executors=2)[level]
        agreement.check(f"{OURS} at {level}", [float(rows[0]["sum"])])
        bench.note(measure, OURS, least(rows, "first_s"))
    parse = baseline_parse_and_scan(bench, source, agreement)[0] if bench.uses("baseline") else None
    if bench.uses("spark"):
        run = spark_levels(bench, source, ["MEMORY_ONLY_2"], agreement, executors=2)
        bench.note(two, "Spark", run.reported("MEMORY_ONLY_2-first"))
    bench.target(two, OURS, "MEMORY_ONLY + 1.5 × the baseline's parse",
                 (1, bench.figure(one, OURS)), (1.5, parse))


def slow_link(bench):
    """Runs in a network namespace of its own, whose loopback carries 1 Gbit/s."""
    script = ("PATH=$PATH:/usr/sbin:/sbin; ip link set lo up && "
              'tc qdisc add dev lo root tbf rate 1gbit burst 1mb latency 200ms && exec "$@"')
    wrapper = ["unshare", "--map-root-user", "--net", "sh", "-c", script, "sh"]
    try:
        bench.run([*wrapper, "true"])
    except BenchError:
        return say("  left out: it needs network namespaces and tc")
    measures = {level: f"first pass, {level}, 1 Gbit/s" for level in ("MEMORY_ONLY_SER_2", "MEMORY_ONLY_2")}
    for level, measure in measures.items():
        rows = rows_by_level(bench, "cachebench", bench.input("points"), [level], 2, wrapper)[level]
        bench.note(measure, OURS, least(rows, "first_s"))
    bench.target(measures["MEMORY_ONLY_2"], OURS, "1.3 × MEMORY_ONLY_SER_2",
                 (1.3, bench.figure(measures["MEMORY_ONLY_SER_2"], OURS)))


def kill(bench):
    source, agreement = bench.input("points"), Agreement(1e-4)
    shares = {"MEMORY_ONLY_2": (0.2, "a fifth of Spark"), "MEMORY_ONLY": (0.1, "a tenth of Spark")}
    for level, rows in rows_by_level(bench, "failover", source, shares, executors=3).items():
        measure = f"kill to answer, {level}, 3 executors"
        for row in rows:
            agreement.check(OURS, [float(row["sum_before"]), float(row["sum_after"])])
        # Spark's executor is killed once, so our best kill would flatter us.
        bench.note(measure, OURS, statistics.median(row["after_kill_s"] for row in rows))
        if bench.uses("spark"):
            run = bench.spark("failover", source, level, executors=3)
            agreement.check("Spark", fields(run.output))
            bench.note(measure, "Spark", run.reported(f"{level}-after-kill"))
        share, rule = shares[level]
        bench.target(measure, OURS, rule, (share, bench.figure(measure, "Spark")))


def tiny(bench):
    measure, jobs = "one job of 8 tiny cached tasks, 2 executors", 500
    runs = bench.repeat([bench.program("tiny"), jobs], {"RDD_EXECUTORS": 2, "RDD_THREADS": 1})
    bench.note(measure, OURS, min(run.reported("jobs") for run in runs) / jobs)
    if bench.uses("spark"):
        run = bench.spark("latency", executors=2)
        bench.note(measure, "Spark", run.reported(f"latency-{jobs}-jobs") / jobs)
    bench.target(measure, OURS, "a hundredth of Spark", (0.01, bench.figure(measure, "Spark")))


def startup(bench):
    measure = "start, count 1,000 numbers, stop"
    for mode in bench.options.modes:
        run = bench.best(*bench.launch(mode, "tiny"), times=5 if mode == "local" else 1)
        bench.note(measure, MODES[mode], run.seconds)
        if mode == "local":
            bench.target(measure, OURS, "20 ms", (1, 0.02))
        else:
            empty = mpirun_start_up(bench)
            bench.target(measure, MODES[mode], "an empty MPI program + 50 ms", (1, empty), (1, 0.05))


def binding(bench):
    """Unless told otherwise, mpirun binds each of two ranks to one core."""
    command, mpirun = [bench.program("kmeans"), bench.input("points"), 10, 10], ["mpirun", "--oversubscribe", "-n", 2]
    empty, launched, alone = bench.best_in_turn(
        [([*mpirun, bench.program("empty_mpi")], None), ([*mpirun, *command], None), (command, None)])
    measure = "kmeans under plain mpirun -n 2, less start-up"
    bench.note(measure, OURS, launched.seconds - empty.seconds)
    bench.target(measure, OURS, "1.15 × with no launcher", (1.15, alone.seconds))


def peak_resident_bytes(bench, command, settings):
    """The executor's high-water mark, read from /proc until it ends."""
    log = bench.work / "events"
    log.unlink(missing_ok=True)
    peaks = []

    def watch(process):
        pid = None
        while process.poll() is None:
            try:
                pid = pid or re.search(r'"executor_up".*"pid": ?(\d+)\D', log.read_text())[1]
                status = Path(f"/proc/{pid}/status").read_text()
                peaks.append(int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024)
            except (OSError, TypeError):
                pass  # it has not started yet, or has ended
            time.sleep(0.002)

    bench.run(command, {**settings, "RDD_EVENT_LOG": log}, meanwhile=watch)
    if not peaks:
        raise BenchError("the executor ended before its memory could be read; raise --scale")
    return max(peaks)


def memory(bench):
    out = bench.work / "out"
    for job in (job for job in WORKLOADS if job.read_folder):
        agreement = Agreement(job.margin)
        command, settings = bench.launch("local", job.name, *job.words(bench.input(job.input), out))
        small = {**settings, "RDD_MEMORY": "64M"}
        roomy, tight = f"{job.name}, default RDD_MEMORY", f"{job.name}, RDD_MEMORY=64M"
        runs = bench.best_in_turn(
            [(command, settings), (command, small)], out,
            check=lambda index, run: agreement.check((roomy, tight)[index], job.answer(run, out)))
        for measure, run in zip((roomy, tight), runs):
            bench.note(measure, OURS, run.seconds)
        bench.target(tight, OURS, "3 × the default", (3, bench.figure(roomy, OURS)))
        peak = f"{tight}, executor's peak memory"
        bench.note(peak, OURS, peak_resident_bytes(bench, command, small) / MIB, "MiB")
        bench.target(peak, OURS, "the budget + 10% + 32 MiB", (1.1, 64), (1, 32))


def resume_cost(bench):
    measure_cost(bench, WORKLOADS)


ALL = {**{job.name: job for job in WORKLOADS},
       **{section.__name__: section
          for section in (caching, auto_level, auto_cache, replication, slow_link, kill, stragglers,
                          resume_cost, resume, tiny, startup, binding, memory, tpch, tpch_22,
                          db_benchmark, parquet, sweeps, scale, simulated_shuffle, curve, growth,
                          large_sort, formats, compressed_text, shapes, operators)}}
