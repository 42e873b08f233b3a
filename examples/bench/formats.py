"""Writes and reads a small and a large file of each format but Parquet, which has its own section."""

import gzip
import shutil
import struct
import zlib

from agreement import Agreement, unordered_lines
from runner import MODES, BenchError
from wide import standard_text

OURS = MODES["local"]
SMALL, LARGE = 1000, 2_000_000
ROWS = ("SELECT id, 'customer ' || string(id * 7919 % 100003) AS name, double(id * 31 % 9973) / 4D AS amount, "
        "date_add(DATE '2020-01-01', id % 1500) AS day, id % 3 = 0 AS paid FROM range({rows})")
QUERY = "SELECT count(*), sum(id), max(name), max(amount), max(day) FROM {source} WHERE paid"
TABLES = {"CSV": ("csv", "table.csv"), "CSV, gzip": ("csv", "table.csv.gz"),
          "JSON lines": ("json", "table.json")}
RECORDS = {"text": "rows.txt", "text, gzip": "rows.txt.gz", "text, zstd": "rows.txt.zst",
           "binary records": "rows.bin", ".npy": "rows.npy"}


def write_bgzf(text, path):
    """As bgzip does, at its fastest level."""
    with path.open("wb") as file:
        for start in [*range(0, len(text), 0xff00), len(text)]:
            block = text[start:start + 0xff00]
            packer = zlib.compressobj(1, wbits=-15)
            packed = packer.compress(block) + packer.flush()
            file.write(b"\x1f\x8b\x08\x04\0\0\0\0\0\xff\x06\0BC\x02\0" + struct.pack("<H", len(packed) + 25) +
                       packed + struct.pack("<II", zlib.crc32(block), len(block)))


def timed(bench, measure, *arguments):
    run = bench.best(*bench.launch("local", *arguments))
    bench.note(measure, OURS, run.seconds)
    return run.output


def tables(bench, rows):
    for name, (kind, path) in TABLES.items():
        header = ", header true" if kind == "csv" else ""
        timed(bench, f"write {name}, {rows:,} rows", "rdd", "sql", "-q", "-e",
              f"INSERT OVERWRITE DIRECTORY '{path}' USING {kind} OPTIONS (singleFile true{header}) "
              + ROWS.format(rows=rows))
        measure = f"infer and query {name}, {rows:,} rows"
        ours = timed(bench, measure, "rdd", "sql", "-q", "--format", "csv", "-e",
                     QUERY.format(source=f"{kind}.`{path}`"))
        if bench.uses("duckdb"):
            theirs = bench.best(bench.duckdb(QUERY.format(source=f"'{path}'") + ";"))
            bench.note(measure, "DuckDB", theirs.seconds)
            if theirs.output.replace('"', "").strip() != ours.splitlines()[-1]:
                raise BenchError(f"{measure}: librdd gave {ours}, and DuckDB {theirs.output}")


def read_records(bench, name, path, rows):
    if int(timed(bench, f"read {name}, {rows:,} rows", "formats", "read", path)) != rows:
        raise BenchError(f"{path} did not give back its {rows} rows")


def formats(bench):
    for rows in (SMALL, max(bench.records(LARGE), 2 * SMALL)):
        tables(bench, rows)
        for name, path in RECORDS.items():
            timed(bench, f"write {name}, {rows:,} rows", "formats", "write", path, rows)
            read_records(bench, name, path, rows)
        write_bgzf((bench.work / RECORDS["text"]).read_bytes(), bench.work / "rows.bgz")
        read_records(bench, "text, BGZF", "rows.bgz", rows)


def compressed_text(bench):
    """Counts the words of 200 MB of text. The targets need igzip and bgzip on PATH."""
    text, out, agreement = standard_text(bench, bench.records(200_000_000)), bench.work / "out", Agreement()
    (bench.work / "words").write_bytes(text)
    (bench.work / "words.gz").write_bytes(gzip.compress(text, 1))
    write_bgzf(text, bench.work / "words.bgz")
    files = {"plain text": "words", "gzip": "words.gz", "BGZF": "words.bgz"}
    contenders = {name: bench.launch("local", "wordcount", path, out) for name, path in files.items()}
    for tool, words in ("igzip", "-dc words.gz"), ("bgzip", "-@2 -dc words.bgz"):
        if shutil.which(tool):
            contenders[tool] = ["sh", "-c", f"{tool} {words} >/dev/null"], None
    names = list(contenders)

    def check(index, _):
        if names[index] in files:
            agreement.check(names[index], unordered_lines(out))

    seconds = {name: run.seconds
               for name, run in zip(names, bench.best_in_turn(contenders.values(), out, check=check))}
    for name in files:
        bench.note(f"wordcount, {name}", OURS, seconds[name])
    bench.target("wordcount, gzip", OURS, "1.4 × igzip -dc", (1.4, seconds.get("igzip")))
    bench.target("wordcount, BGZF", OURS, "plain text + bgzip -@2 -dc",
                 (1, bench.figure("wordcount, plain text", OURS)), (1, seconds.get("bgzip")))
