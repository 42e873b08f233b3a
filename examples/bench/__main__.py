"""Times librdd beside its peers on two cores, checks that they agree, and writes a table, JSON and
a chart."""

import argparse
import datetime
import json
import os
import platform
import re
import sys
import tempfile
from pathlib import Path

import chart
import sections
import table
from runner import MODES, PEERS, Bench, BenchError, install_peers


def choices(allowed):
    def parse(text):
        names = [name for name in text.split(",") if name not in ("", "none")]
        for name in names:
            if name not in allowed:
                raise argparse.ArgumentTypeError(f"{name} is not one of {', '.join(allowed)}")
        return [name for name in allowed if name in names]

    return {"type": parse, "default": list(allowed), "metavar": "LIST"}


def positive(kind):
    def number(text):
        if not kind(text) > 0:
            raise ValueError(text)
        return kind(text)

    return number


def parse_options():
    parser = argparse.ArgumentParser(prog="examples/run bench", description=__doc__)
    add = parser.add_argument
    add("--build", type=Path, required=True, help=argparse.SUPPRESS)
    add("--only", **choices(sections.ALL), help=f"sections, of: {', '.join(sections.ALL)}")
    add("--peers", **choices(PEERS), help=f"none, or some of: {', '.join(PEERS)}")
    add("--modes", **choices(MODES), help="how librdd runs the five workloads: local, and under "
        "mpirun on tcp and mpi")
    add("--scale", type=positive(float), default=1.0, help="input sizes; 1 is about 500 MB each")
    add("--runs", type=positive(int), default=3, help="report the best of this many (3)")
    add("--spark-runs", type=positive(int), help="the same for Spark, in one JVM (as --runs)")
    add("--data", type=Path, help="the folder that keeps the inputs (build/bench/data-SCALE)")
    add("--out", type=Path, help="the folder for benchmarks.{md,json,svg} (build/bench)")
    add("--tpch", type=Path, help="a folder with TPC-H's .tbl files, and its queries as 1.sql to 22.sql")
    add("--large", action="store_true", help="also sort ten times the standard input")
    add("--keep", action="store_true", help="keep the other sections of the last results there")
    add("--install-peers", action="store_true", help="first get the peers with micromamba")
    options = parser.parse_args()
    options.spark_runs = options.spark_runs or options.runs
    options.data = (options.data or options.build / f"bench/data-{options.scale:g}").resolve()
    options.out = options.out or options.build / "bench"
    return options


def describe_machine():
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.M)
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    cores = len(os.sched_getaffinity(0))
    return f"{cores} cores of {model[1] if model else platform.machine()}, {memory:.0f} GiB"


def earlier_sections(options):
    path = options.out / "benchmarks.json"
    if not options.keep or not path.exists():
        return {}
    earlier = json.loads(path.read_text())
    if (earlier.get("version"), earlier.get("scale")) != (1, options.scale):
        raise BenchError(f"{path} has another format or scale; leave out --keep")
    return earlier["sections"]


def write(results, folder):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "benchmarks.json").write_text(json.dumps(results, indent=1) + "\n")
    (folder / "benchmarks.md").write_text(table.render(results), encoding="utf-8")
    (folder / "benchmarks.svg").write_text(chart.render(results), encoding="utf-8")


def run(options):
    if options.install_peers:
        install_peers(options.peers)
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    done = earlier_sections(options)
    results = {"version": 1, "date": str(datetime.date.today()), "machine": describe_machine(),
               "scale": options.scale, "sections": done}
    for name in options.only:
        with tempfile.TemporaryDirectory(prefix="work-", dir=options.build / "bench") as work:
            bench = Bench(options, Path(work))
            done[name] = bench.record(name, sections.ALL[name])
        results["sections"] = {name: done[name] for name in sections.ALL if name in done}
        write(results, options.out)  # so that an interrupted run keeps what it has
    write(results, options.out)
    print(table.render(results))
    print(f"Wrote {options.out}/benchmarks.md, .json and .svg", file=sys.stderr)
    return any(section["error"] for section in done.values())


try:
    sys.exit(run(parse_options()))
except BenchError as error:
    sys.exit(f"bench: {error}")
except KeyboardInterrupt:
    sys.exit(130)
