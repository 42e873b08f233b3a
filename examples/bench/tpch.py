"""TPC-H's queries 1 and 6, on a cached table of six million rows. Every system gets the same text,
and holds prices as doubles."""

import re

from agreement import Agreement, fields
from runner import MODES, BenchError

ROWS = 6_000_000
REPEATS = 5  # of each query, for each of --runs: Spark's compiler needs a few to warm up

COLUMNS = {
    "l_orderkey": "BIGINT", "l_partkey": "BIGINT", "l_suppkey": "BIGINT", "l_linenumber": "BIGINT",
    "l_quantity": "DOUBLE", "l_extendedprice": "DOUBLE", "l_discount": "DOUBLE", "l_tax": "DOUBLE",
    "l_returnflag": "STRING", "l_linestatus": "STRING", "l_shipdate": "DATE", "l_commitdate": "DATE",
    "l_receiptdate": "DATE", "l_shipinstruct": "STRING", "l_shipmode": "STRING", "l_comment": "STRING",
}

QUERIES = {
    "Q1": """SELECT l_returnflag, l_linestatus, sum(l_quantity), sum(l_extendedprice),
        sum(l_extendedprice * (1 - l_discount)), sum(l_extendedprice * (1 - l_discount) * (1 + l_tax)),
        avg(l_quantity), avg(l_extendedprice), avg(l_discount), count(*)
        FROM lineitem WHERE l_shipdate <= DATE '1998-12-01' - INTERVAL '90' DAY
        GROUP BY l_returnflag, l_linestatus ORDER BY l_returnflag, l_linestatus""",
    "Q6": """SELECT sum(l_extendedprice * l_discount) FROM lineitem
        WHERE l_shipdate >= DATE '1994-01-01' AND l_shipdate < DATE '1994-01-01' + INTERVAL '1' YEAR
        AND l_discount BETWEEN 0.06 - 0.01 AND 0.06 + 0.01 AND l_quantity < 24""",
}


def measure(name):
    return f"{name} with prices as doubles"


def note_best(bench, system, times, repeats):
    """`times` ends with those of each query in turn."""
    if len(times) < repeats * len(QUERIES):
        raise BenchError(f"{system} timed only {len(times)} statements")
    times = times[-repeats * len(QUERIES):]
    for index, name in enumerate(QUERIES):
        bench.note(measure(name), system, min(map(float, times[index * repeats:][:repeats])))


def first_answers(output, repeats):
    """The fields of each query's first answer, without headers or timings. Q6 has one row."""
    rows = [line for line in output.splitlines() if "(" not in line]
    return fields("\n".join(rows[:len(rows) // repeats - 1] + rows[-repeats:][:1]))


def tpch(bench):
    source = bench.input("lineitem.csv", [bench.program("tpch_gen"), bench.records(ROWS)])
    path = str(source).replace("'", "''")
    columns = ", ".join(f"{name} {kind}" for name, kind in COLUMNS.items())
    load = [f"CREATE TEMPORARY VIEW lineitem ({columns}) USING csv OPTIONS (path '{path}', header 'true')",
            "CACHE TABLE lineitem"]
    repeats = REPEATS * bench.options.runs
    script = "".join(f"{query};\n" * repeats for query in QUERIES.values())
    agreement = Agreement()

    run = bench.run(*bench.launch("local", "rdd", "sql", "--format", "csv", "-e", ";".join([*load, script])))
    agreement.check(MODES["local"], first_answers(run.output, repeats))
    note_best(bench, MODES["local"], re.findall(r"Time taken: (\S+)", run.errors), repeats)
    if bench.uses("duckdb"):
        run = bench.run(bench.duckdb(f"CREATE TABLE lineitem ({columns});\nCOPY lineitem FROM '{path}' (HEADER);\n"
                                     f".timer on\n{script}"))
        agreement.check("DuckDB", first_answers(run.output, repeats))
        note_best(bench, "DuckDB", re.findall(r"real (\S+)", run.output + run.errors), repeats)
    if bench.uses("spark"):
        run = bench.spark("sql", REPEATS, ";".join(load), *(word for pair in QUERIES.items() for word in pair))
        agreement.check("Spark DataFrame", first_answers(run.output, 1))
        for name in QUERIES:
            bench.note(measure(name), "Spark DataFrame", run.reported(name))
    for name in QUERIES:
        bench.target(measure(name), MODES["local"], "half of Spark SQL", (0.5, bench.figure(measure(name), "Spark DataFrame")))
