"""SQL beside DuckDB and Polars: db-benchmark's questions, and TPC-H from the user's own files."""

import csv
import math
import re
from pathlib import Path

from agreement import Agreement, fields
from runner import CACHE, HERE, MODES, BenchError, say
from tpch import COLUMNS

PEER_PYTHON = CACHE / "duckdb-peer/bin/python"
OURS = MODES["local"]
MONEY = "DECIMAL(15,2)"
TPCH_TABLES = {
    "nation": "n_nationkey BIGINT, n_name STRING, n_regionkey BIGINT, n_comment STRING",
    "region": "r_regionkey BIGINT, r_name STRING, r_comment STRING",
    "part": "p_partkey BIGINT, p_name STRING, p_mfgr STRING, p_brand STRING, p_type STRING, "
            f"p_size BIGINT, p_container STRING, p_retailprice {MONEY}, p_comment STRING",
    "supplier": "s_suppkey BIGINT, s_name STRING, s_address STRING, s_nationkey BIGINT, "
                f"s_phone STRING, s_acctbal {MONEY}, s_comment STRING",
    "partsupp": f"ps_partkey BIGINT, ps_suppkey BIGINT, ps_availqty BIGINT, ps_supplycost {MONEY}, "
                "ps_comment STRING",
    "customer": "c_custkey BIGINT, c_name STRING, c_address STRING, c_nationkey BIGINT, "
                f"c_phone STRING, c_acctbal {MONEY}, c_mktsegment STRING, c_comment STRING",
    "orders": f"o_orderkey BIGINT, o_custkey BIGINT, o_orderstatus STRING, o_totalprice {MONEY}, "
              "o_orderdate DATE, o_orderpriority STRING, o_clerk STRING, o_shippriority BIGINT, "
              "o_comment STRING",
    "lineitem": "l_orderkey BIGINT, l_partkey BIGINT, l_suppkey BIGINT, l_linenumber BIGINT, "
                f"l_quantity {MONEY}, l_extendedprice {MONEY}, l_discount {MONEY}, l_tax {MONEY}, "
                "l_returnflag STRING, l_linestatus STRING, l_shipdate DATE, l_commitdate DATE, "
                "l_receiptdate DATE, l_shipinstruct STRING, l_shipmode STRING, l_comment STRING",
}
NEXT_ANSWER = "SELECT 'next answer' AS marker"


def quoted(path):
    return "'" + str(path).replace("'", "''") + "'"


def db_benchmark(bench):
    if not bench.uses("duckdb") or not PEER_PYTHON.exists():
        return say("  left out: it needs the DuckDB and Polars of --install-peers")
    run = bench.run([PEER_PYTHON, HERE / "tables-peer", bench.program("rdd"), bench.options.data,
                     max(bench.records(10_000_000), 10_000)])
    ratios = []
    for line in run.output.splitlines()[1:-1]:
        *times, ratio = line[26:].split()
        ratios.append(float(ratio))
        for system, seconds in zip((OURS, "DuckDB", "Polars"), times):
            if seconds != "refused":
                bench.note(f"db-benchmark; {line[:26].strip()}", system, float(seconds))
    mean = math.prod(ratios) ** (1 / len(ratios))
    for name, value, limit in ("geometric mean", mean, 0.5), ("worst", max(ratios), 1):
        measure = f"db-benchmark over the faster peer, {name}"
        bench.note(measure, OURS, value, "×")
        bench.target(measure, OURS, f"{limit}", (1, limit))


def answers(output, header_lines):
    """The fields of each answer. Each follows a marker, and librdd gives it a header."""
    output = re.sub(r"^(Run Time .*|marker)\n", "", output, flags=re.M)
    return [fields("answer " + " ".join(cell.strip().replace(" ", "_").replace(",", ";") for row in
                            list(csv.reader(text.splitlines()))[1 + header_lines:] for cell in row
                            if cell != "NULL"))
            for text in re.split(r'"?next answer"?', output)[1:]]


def tpch_22(bench):
    folder = bench.options.tpch
    if not folder or not bench.uses("duckdb"):
        return say("  left out: it needs --tpch and DuckDB")
    try:
        queries = [Path(folder, f"{number}.sql").read_text().strip().rstrip(";") for number in range(1, 23)]
        files = {name: quoted(next(folder.resolve().glob(f"{name}.tbl*"))) for name in TPCH_TABLES}
    except (OSError, StopIteration) as error:
        raise BenchError(f"{folder} needs 1.sql to 22.sql, and a .tbl file for each table") from error
    runs = bench.options.runs
    script = "".join(f"{NEXT_ANSWER};\n{query};\n" * runs for query in queries)
    load = "".join(f"CREATE TEMPORARY VIEW {name} ({columns}) USING csv OPTIONS (path {files[name]}, "
                   f"sep '|', header 'false'); CACHE TABLE {name};\n" for name, columns in TPCH_TABLES.items())
    ours = bench.run(*bench.launch("local", "rdd", "sql", "--format", "csv", "-e", load + script))
    load = "".join(f"CREATE TABLE {name} ({columns}); COPY {name} FROM {files[name]} (DELIMITER '|', "
                   "HEADER false);\n" for name, columns in TPCH_TABLES.items())
    theirs = bench.run(bench.duckdb(f"{load}.timer on\n{script}"))
    pairs = list(zip(answers(ours.output, 1), answers(theirs.output, 0)))
    if len(pairs) != runs * len(queries):
        raise BenchError(f"only {len(pairs)} answers could be compared")
    for number, pair in enumerate(pairs):
        agreement = Agreement(1e-6)
        agreement.check(f"{OURS}, query {number // runs + 1}", pair[0])
        agreement.check("DuckDB", pair[1])

    best = {}
    for system, times in ((OURS, re.findall(r"Time taken: (\S+)", ours.errors)),
                          ("DuckDB", re.findall(r"real (\S+)", theirs.output + theirs.errors))):
        times = [float(seconds) for seconds in times[-2 * runs * len(queries):][1::2]]
        best[system] = [max(min(times[i:i + runs]), 0.001) for i in range(0, len(times), runs)]
        for number, seconds in enumerate(best[system], 1):
            bench.note(f"TPC-H; Q{number}", system, seconds)
        bench.note("TPC-H's 22 queries, cached", system, sum(best[system]))
    bench.target("TPC-H's 22 queries, cached", OURS, "half of DuckDB", (0.5, sum(best["DuckDB"])))
    worst = "TPC-H over DuckDB, worst query"
    bench.note(worst, OURS, max(a / b for a, b in zip(best[OURS], best["DuckDB"])), "×")
    bench.target(worst, OURS, "1.5", (1, 1.5))


def parquet(bench):
    """Writes the lineitem table as Parquet, and caches it from there. Each system reads DuckDB's
    file, if DuckDB is installed."""
    columns = ", ".join(f"{name} {kind}" for name, kind in COLUMNS.items())
    check = "SELECT count(*), sum(l_orderkey), max(l_comment), min(l_shipdate) FROM t"
    runs = bench.options.runs
    for rows in 6_000, bench.records(6_000_000):
        name = "lineitem-small.csv" if rows == 6_000 else "lineitem.csv"
        source = quoted(bench.input(name, [bench.program("tpch_gen"), rows]))
        writing, caching = (f"{verb} Parquet, {rows:,} rows" for verb in ("write", "cache from"))
        agreement, stored = Agreement(), "ours"

        def sql(script):
            run = bench.run(*bench.launch("local", "rdd", "sql", "--format", "csv", "-e", script))
            return run, [float(seconds) for seconds in re.findall(r"Time taken: (\S+)", run.errors)]

        _, times = sql(f"CREATE TEMPORARY VIEW t ({columns}) USING csv OPTIONS (path {source}, header 'true');"
                       "CACHE TABLE t;" + "INSERT OVERWRITE DIRECTORY 'ours' USING parquet SELECT * FROM t;" * runs)
        bench.note(writing, OURS, min(times[-runs:]))
        if bench.uses("duckdb"):
            stored = "theirs.parquet"
            run = bench.run(bench.duckdb(
                f"CREATE TABLE t ({columns}); COPY t FROM {source} (HEADER);\n.timer on\n"
                + f"COPY t TO '{stored}';\n" * runs + f"CREATE OR REPLACE TABLE t AS FROM '{stored}';\n" * runs
                + f".timer off\nCREATE OR REPLACE TABLE t AS FROM 'ours/*.parquet'; {check};"))
            times = [max(float(seconds), 0.001) for seconds in re.findall(r"real (\S+)", run.output + run.errors)]
            bench.note(writing, "DuckDB", min(times[:runs]))
            bench.note(caching, "DuckDB", min(times[runs:]))
            agreement.check("DuckDB", fields(run.output.splitlines()[-1].replace('"', "")))
        if bench.uses("duckdb") and PEER_PYTHON.exists():
            program = (f"import polars, timeit; print(min(timeit.repeat(lambda: polars.read_parquet('{stored}'), "
                       f"number=1, repeat={runs})))")
            bench.note(caching, "Polars",
                       float(bench.run([PEER_PYTHON, "-c", program], {"POLARS_MAX_THREADS": 2}).output))
        cache = f"CACHE TABLE t AS SELECT * FROM parquet.`{stored}`;"
        run, times = sql("DROP VIEW t;".join([cache] * runs) + check)
        bench.note(caching, OURS, min(times[::2]))
        agreement.check(OURS, fields(run.output.splitlines()[-1].replace('"', "")))
    peers = [bench.figure(caching, peer) for peer in ("DuckDB", "Polars")]
    bench.target(caching, OURS, "0.75 × the faster peer", (0.75, min(filter(None, peers), default=None)))
