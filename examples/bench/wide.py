"""Beyond the standard jobs: every operator, other inputs and sizes, and a cache that is too small."""

import gzip
import json
import shutil
import sys
from pathlib import Path

from runner import MODES, RECORDS, say

OURS = MODES["local"]
SHAPE_BYTES = 200_000_000
SHAPES = {"wordcount": ("text", (), ["prose", "long-keys", "one-hot-key", "distinct-keys",
                                     "small-files", "gzip"]),
          "sort": ("lines", (), ["prose", "shared-prefix", "sorted", "reversed", "all-equal"]),
          "pagerank": ("edges", (10,), ["sparse-ids"])}
SMALL_FILES = 5000
# English as people write it: the licences that Debian and Ubuntu ship, over and over.
PROSE = ("import pathlib, sys\n"
         "text = b''.join(map(pathlib.Path.read_bytes, "
         "sorted(pathlib.Path('/usr/share/common-licenses').iterdir())))\n"
         "sys.stdout.buffer.write(text * (int(sys.argv[1]) // len(text) + 1))")


def operators(bench):
    for records in (1000, bench.records(50_000_000)):
        command = [bench.program("operators"), records]
        output = (bench.run(command, {"RDD_THREADS": 2}).output +
                  bench.run([*command, "store"], {"RDD_EXECUTORS": 3, "RDD_THREADS": 1}).output)
        for line in output.splitlines():
            name, seconds = line.split("\t")
            bench.note(f"{name}; {records:,} records", OURS, float(seconds) * 1e9 / records, "ns")


def size_of(path):
    return sum(file.stat().st_size for file in (path.iterdir() if path.is_dir() else [path]))


def standard_text(bench, size):
    with bench.input("text").open("rb") as file:
        return file.read(size) + file.readline()


def shaped_input(bench, shape):
    """The path, and how many bytes of text it holds."""
    size = bench.records(SHAPE_BYTES)
    if shape == "small-files":
        lines, folder = standard_text(bench, size).splitlines(keepends=True), bench.work / shape
        folder.mkdir()
        for index in range(SMALL_FILES):
            (folder / str(index)).write_bytes(b"".join(lines[index::SMALL_FILES]))
        return folder, size
    if shape == "gzip":
        path = bench.work / "text.gz"
        path.write_bytes(gzip.compress(standard_text(bench, size // 4), 1))
        return path, len(gzip.decompress(path.read_bytes()))
    maker = [sys.executable, "-c", PROSE] if shape == "prose" else [bench.program("shapes"), shape]
    path = bench.input(shape, [*maker, size])
    return path, size_of(path)


def time_job(bench, job, source, arguments, settings=None):
    """The seconds it takes, and the bytes it writes."""
    out = bench.work / "out"
    command, usual = bench.launch("local", job, source, out, *arguments)
    seconds = bench.best(command, {**usual, **(settings or {})}, out).seconds
    written = size_of(out)
    shutil.rmtree(out)
    return seconds, written


def shapes(bench):
    for job, (standard, arguments, kinds) in SHAPES.items():
        source = bench.input(standard)
        seconds, written = time_job(bench, job, source, arguments)
        usual = seconds * 1e9 / (size_of(source) + written)
        bench.note(f"{job} per byte, standard input", OURS, usual, "ns")
        for shape in kinds:
            if shape == "prose" and not Path("/usr/share/common-licenses").is_dir():
                continue
            source, size = shaped_input(bench, shape)
            seconds, written = time_job(bench, job, source, arguments)
            measure = f"{job} per byte, {shape}"
            bench.note(measure, OURS, seconds * 1e9 / (size + written), "ns")
            bench.target(measure, OURS, "3 × the standard input", (3, usual))


def growth(bench):
    for job, (standard, arguments, _) in SHAPES.items():
        records = bench.records(RECORDS[standard]) // 10
        tenth = bench.input(f"{standard}-tenth", [bench.program("gen"), standard, records])
        small, large = f"{job}, a tenth of the input", f"{job}, the whole input"
        bench.note(small, OURS, time_job(bench, job, tenth, arguments)[0])
        bench.note(large, OURS, time_job(bench, job, bench.input(standard), arguments)[0])
        bench.target(large, OURS, "12 × a tenth", (12, bench.figure(small, OURS)))


def large_sort(bench):
    """Ten times the standard input, which needs three times its size of disk."""
    if not bench.options.large:
        return say("  left out: it needs --large")
    large = bench.input("lines-tenfold", [bench.program("gen"), "lines", 10 * bench.records(RECORDS["lines"])])
    out, measures = bench.work / "out", ("sort, the standard input", "sort, ten times the input")
    runs = bench.best_in_turn([bench.launch("local", "sort", source, out)
                               for source in (bench.input("lines"), large)], out)
    for measure, run in zip(measures, runs):
        bench.note(measure, OURS, run.seconds, median=run.median)
    bench.target(measures[1], OURS, "12 × the standard input", (12, runs[0].seconds))


def curve(bench):
    runs = bench.repeat([bench.program("cachebench"), "--curve", "--json"], {"RDD_THREADS": 2})
    previous = None
    for lines in zip(*(run.output.splitlines() for run in runs)):
        best = min(map(json.loads, lines), key=lambda row: row["ns_per_point"])
        measure = f"later pass per point, {best['cached']:.0%} in memory"
        bench.note(measure, OURS, best["ns_per_point"], "ns")
        if previous:
            bench.target(measure, OURS, "below the step before", (1, previous))
        previous = best["ns_per_point"]
