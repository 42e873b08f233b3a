"""The results as a Markdown page."""

SYSTEMS = ["librdd", "librdd, mpirun TCP", "librdd, mpirun MPI", "Baseline", "DuckDB", "Polars",
           "Spark", "Spark DataFrame"]

TOPICS = {"Jobs": ("wordcount", "sort", "pagerank", "kmeans", "logreg"),
          "Caching": ("caching", "replication", "slow_link", "curve"),
          "The AUTO level": ("auto_level", "auto_cache"),
          "Faults": ("kill", "stragglers", "resume_cost", "resume", "sweeps"),
          "Overheads and memory": ("tiny", "startup", "binding", "memory"),
          "Scale": ("scale", "simulated_shuffle", "growth", "large_sort"),
          "TPC-H": ("tpch", "tpch_22"),
          "db-benchmark": ("db_benchmark",),
          "Files": ("formats", "compressed_text", "parquet"),
          "Shapes of input": ("shapes",)}

METHOD = """\
## Method

Every system gets two cores and reads its input from the page cache, and the run fails unless all
give the same answer. Whole programs that are compared take turns. At scale 1 the inputs are 6 million lines of words (519 MB), 5 million random
lines (500 MB), 8 million edges, 4 million points of 16 numbers (460 MB), and a table of 6 million
rows. The iterative jobs make 10 iterations. Machines differ, so only ratios within a run count.

| System | What is timed |
|---|---|
| librdd | The example program, as a whole process, with one executor of two threads. Under `mpirun -n 3` it has two executors of one thread, and the time includes mpirun's own |
| Baseline | The job written for two threads and this CPU, with no runtime, fault tolerance or input checks. Its parser is inexact |
| DuckDB | Its command-line program, as a whole process |
| Spark | The job inside a running JVM, with Kryo, so without start-up. Replication, kills and tiny jobs use separate executor processes |

Passes, kills, tiny jobs and SQL queries are timed inside each program. A later pass is the best of
five. A kill is the median of librdd's runs, against one of Spark's. Times per byte count
the bytes read and written, on inputs of 200 MB.
A time in brackets is the median. db-benchmark has tables of 10 million rows, made by `tables-peer`.
"""


def quantity(value, unit):
    if value is None:
        return ""
    if unit == "s" and value < 0.1:
        value, unit = value * 1000, "ms"
    return f"{value:.0f} {unit}" if value >= 99.95 else f"{value:#.3g} {unit}"


def markdown(headings, alignments, rows):
    lines = [headings, ["--:" if side == "r" else "---" for side in alignments], *rows]
    return "".join("| " + " | ".join(line) + " |\n" for line in lines)


def cell(figure, system):
    median = figure.get("medians", {}).get(system)
    return (quantity(figure["values"].get(system), figure["unit"])
            + (f" ({quantity(median, figure['unit'])})" if median else ""))


def verdict(target):
    """The rule, and what was measured over what it allows."""
    where = target["system"][len("librdd, "):]
    rule = f"{where}: {target['rule']}" if where else target["rule"]
    if target["met"] is None:
        return f"{rule}: peer not run"
    ratio = f"{target['value'] / target['limit']:.2f}" if target["limit"] else "no limit"
    return f"{rule}: {ratio}" if target["met"] else f"{rule}: **{ratio}, missed**"


def section_table(section):
    """A row for each measure, with a column for each system that has a figure."""
    figures = section["figures"]
    systems = [system for system in SYSTEMS
               if any(system in figure["values"] for figure in figures.values())]
    rows = [[measure.split("; ")[-1], *(cell(figure, system) for system in systems),
             "<br>".join(verdict(target) for target in section["targets"] if target["measure"] == measure)]
            for measure, figure in figures.items()]
    return markdown(["Measure", *systems, "Target: ratio"], "l" + "r" * len(systems) + "l", rows)


def figure_tables(sections):
    groups = {}
    for name, section in sections.items():
        if name != "operators" and section["figures"]:
            title = next((title for title, names in TOPICS.items() if name in names), "Other")
            group = groups.setdefault(title, {"figures": {}, "targets": []})
            group["figures"].update(section["figures"])
            group["targets"] += section["targets"]
    return "".join(f"## {title}\n\n{section_table(group)}\n" for title, group in groups.items())


def targets_met(sections):
    judged = [target["met"] for section in sections.values() for target in section["targets"]
              if target["met"] is not None]
    return (f"{sum(judged)} of {len(judged)} targets are met. A ratio is what was measured over what "
            "the target allows.")


def operators_table(sections):
    """Its measures are "operator; size", and each size gets a column."""
    rows = {}
    for measure, figure in sections.get("operators", {}).get("figures", {}).items():
        operator, size = measure.split("; ")
        rows.setdefault(operator, {})[size] = quantity(figure["values"]["librdd"], figure["unit"])
    if not rows:
        return ""
    sizes = list(next(iter(rows.values())))
    return ("## Operators\n\nElapsed time per record for a whole job on cached pairs of `i64`, with "
            "each key about eight times.\nOn the small input it is mostly the cost of a job. Levels with several copies have three\nexecutors of one thread.\n\n"
            + markdown(["Operator", *sizes], "l" + "r" * len(sizes),
                       [[name, *times.values()] for name, times in rows.items()]) + "\n")


def conditions(results):
    sections = results["sections"].values()

    def fewest(field, among):
        return min((section[field] for section in among), default=0)

    text = (f"Measured by `examples/run bench` on {results['date']}, on {results['machine']}, at "
            f"scale {results['scale']:g}.\nEach time is the best of {fewest('runs', sections)}")
    with_spark = [section for section in sections if "Spark" in section["versions"]]
    if fewest("spark_runs", with_spark) == 1:
        text += "; Spark ran each job once, so its times include the JIT's warm-up"
    elif with_spark:
        text += f"; Spark's is the best of {fewest('spark_runs', with_spark)} in one JVM"
    versions = {f"{name} {version}" for section in sections
                for name, version in section["versions"].items()}
    return text + (f".\nPeers: {', '.join(sorted(versions))}." if versions else ".")


def render(results):
    sections = results["sections"]
    failures = "".join(f"**{name} failed:** {section['error'].splitlines()[0]}\n\n"
                       for name, section in sections.items() if section["error"])
    return (f"# Benchmarks\n\n{conditions(results)}\n{targets_met(sections)}\n\n{failures}"
            f"![The times](benchmarks.svg)\n\n{figure_tables(sections)}"
            f"{operators_table(sections)}{METHOD}")
