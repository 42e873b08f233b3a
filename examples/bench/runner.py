"""Finds the peers, makes the inputs, runs and times commands, and records one section's figures."""

import functools
import os
import re
import shutil
import signal
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass, replace
from pathlib import Path

HERE = Path(__file__).resolve().parent
PEERS = ("baseline", "spark", "duckdb")
MODES = {"local": "librdd", "tcp": "librdd, mpirun TCP", "mpi": "librdd, mpirun MPI"}
RECORDS = {"text": 6_000_000, "lines": 5_000_000, "edges": 8_000_000, "points": 4_000_000}
MPIRUN = ["mpirun", "--oversubscribe", "--bind-to", "none", "-n", "3"]
TIME_LIMIT = 1800

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
CONDA_PACKAGES = {"spark": ["pyspark=4.1.2", "python=3.12"],
                  "duckdb": ["duckdb-cli=1.5", "python-duckdb=1.5", "polars"]}


class BenchError(Exception):
    """A command failed, or two systems gave different answers."""


@dataclass
class Run:
    seconds: float
    output: str
    errors: str
    median: float = None  # of the runs that this was the best of

    def reported(self, name):
        """The seconds on a line `time NAME SECONDS`, from a program that times itself."""
        found = re.search(rf"time {re.escape(name)} (\S+)$", self.errors, re.M)
        if not found:
            raise BenchError(f"no time for {name} in:\n{self.errors[-2000:]}")
        return float(found[1])


def say(text):
    print(text, file=sys.stderr, flush=True)


def install_peers(peers):
    if not shutil.which("micromamba"):
        raise BenchError("--install-peers needs micromamba; or set SPARK_HOME and put duckdb on PATH")
    for peer, packages in CONDA_PACKAGES.items():
        prefix = CACHE / f"{peer}-peer"
        if peer in peers and not prefix.exists():
            subprocess.run(["micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge",
                            *packages], check=True)


@functools.lru_cache(maxsize=None)
def find_peer(peer, build):
    """Where a peer is installed, or None."""
    if peer == "spark":
        homes = [os.environ.get("SPARK_HOME"), *CACHE.glob("spark-peer/lib/*/site-packages/pyspark")]
        found = shutil.which("javac") and next(filter(None, homes), None)
    elif peer == "duckdb":
        found = shutil.which("duckdb") or shutil.which(CACHE / "duckdb-peer/bin/duckdb")
    else:
        found = shutil.which(build / "bench/baseline")
    if not found:
        say(f"Leaving out {peer}: " + ("it needs x86-64 and OpenMP" if peer == "baseline" else
            "see --install-peers" + (", and install a JDK" if peer == "spark" else "")))
    return found


class Bench:
    def __init__(self, options, work):
        self.options = options
        self.work = work
        self.figures = {}
        self.targets = []
        self.versions = {}

    def record(self, name, section):
        say(f"{name}:")
        error = None
        try:
            section(self)
        except BenchError as failure:
            error = str(failure)
            say(f"  FAILED: {error}")
        return {"runs": self.options.runs, "spark_runs": self.options.spark_runs, "error": error,
                "versions": self.versions, "figures": self.figures, "targets": self.targets}

    def note(self, measure, system, value, unit="s", median=None):
        say(f"  {measure}, {system}: {value:.4g} {unit}")
        figure = self.figures.setdefault(measure, {"unit": unit, "values": {}})
        figure["values"][system] = value
        if median:
            figure.setdefault("medians", {})[system] = median

    def figure(self, measure, system):
        return self.figures.get(measure, {}).get("values", {}).get(system)

    def target(self, measure, system, rule, *terms):
        """The limit is the sum of (factor, figure) terms; None if a figure was not measured."""
        value = self.figure(measure, system)
        if value is None:
            return
        known = all(figure is not None for _, figure in terms)
        limit = sum(factor * figure for factor, figure in terms) if known else None
        self.targets.append({"measure": measure, "system": system, "rule": rule, "value": value,
                             "limit": limit, "unit": self.figures[measure]["unit"],
                             "met": value <= limit if known else None})

    def uses(self, peer):
        return peer in self.options.peers and find_peer(peer, self.options.build)

    def program(self, name):
        path = self.options.build / "bin" / name
        return path if path.exists() else self.options.build / "bench" / name

    def records(self, standard):
        return max(100, round(standard * self.options.scale))

    def input(self, name, command=None):
        """The file of that name, made if it is missing, and read so that it is in the page cache."""
        path = self.options.data / name
        if not path.exists():
            say(f"  making {path}")
            path.parent.mkdir(parents=True, exist_ok=True)
            partial = path.with_suffix(".partial")
            with partial.open("wb") as file:
                command = command or [self.program("gen"), name, self.records(RECORDS[name])]
                subprocess.run(list(map(str, command)), stdout=file, check=True)
                os.fsync(file.fileno())  # or its write-back would run during the timings
            partial.rename(path)
        with path.open("rb") as file:
            while file.read(1 << 20):
                pass
        return path

    def environment(self, settings):
        """This process's, with no RDD_* setting but those given."""
        environment = {name: value for name, value in os.environ.items()
                       if not name.startswith("RDD_") or name == "RDD_LOCAL_DIR"}
        environment.update((name, str(value)) for name, value in (settings or {}).items())
        return environment

    def run(self, command, settings=None, meanwhile=None):
        """Runs a command to its end."""
        command, environment = list(map(str, command)), self.environment(settings)
        start = time.perf_counter()
        with subprocess.Popen(command, env=environment, cwd=self.work, text=True, errors="replace",
                              stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                              stderr=subprocess.PIPE, start_new_session=True) as process:
            signal.signal(signal.SIGALRM, lambda *_: os.killpg(process.pid, signal.SIGKILL))
            signal.alarm(TIME_LIMIT)  # communicate's own time-out polls, which would add to the time
            try:
                if meanwhile:
                    meanwhile(process)
                output, errors = process.communicate()
            except BaseException:
                os.killpg(process.pid, signal.SIGTERM)
                raise
            finally:
                signal.alarm(0)
        if process.returncode != 0:
            raise BenchError(f"{' '.join(command)} ended with {process.returncode}:\n{errors[-2000:]}")
        return Run(time.perf_counter() - start, output, errors)

    def repeat(self, command, settings=None, times=1):
        """--runs runs, or a multiple."""
        return [self.run(command, settings) for _ in range(self.options.runs * times)]

    def best(self, command, settings=None, out=None, times=1):
        return self.best_in_turn([(command, settings)], out, times)[0]

    def best_in_turn(self, contenders, out=None, times=1, check=None):
        """The best run of each (command, settings). They take turns, so that a spell in which the
        machine is slow falls on them all. `check` gets the index and the run of each one's last."""
        rounds = self.options.runs * times
        runs = [[] for _ in contenders]
        for number in range(1, rounds + 1):
            for index, (command, settings) in enumerate(contenders):
                if out:
                    shutil.rmtree(out, ignore_errors=True)
                runs[index].append(self.run(command, settings))
                if check and number == rounds:
                    check(index, runs[index][-1])
        return [replace(min(own, key=lambda run: run.seconds),
                        median=statistics.median(run.seconds for run in own)) for own in runs]

    def launch(self, mode, name, *arguments):
        """The command and settings that give librdd two task threads in all."""
        command = [self.program(name), *arguments]
        if mode == "local":
            return command, {"RDD_THREADS": 2}
        return MPIRUN + command, {"RDD_THREADS": 1, "RDD_TRANSPORT": mode}

    def spark(self, *arguments, executors=None):
        home = Path(self.uses("spark"))
        for jar in home.glob("jars/spark-core_*.jar"):
            self.versions["Spark"] = jar.stem.split("-", 2)[2]
        return self.run([HERE / "spark-peer", *arguments], {
            "SPARK_HOME": home, "PEER_BUILD": self.options.build / "bench",
            "PEER_RUNS": self.options.spark_runs,
            "MASTER": f"local-cluster[{executors},1,4096]" if executors else "local[2]"})

    def duckdb(self, script):
        """The command that runs a script on two threads."""
        program = self.uses("duckdb")
        self.versions["DuckDB"] = self.run([program, "--version"]).output.split()[0].lstrip("v")
        path = self.work / "script.sql"
        path.write_text(f"SET threads = 2;\n{script}\n")
        return [program, "-init", os.devnull, "-batch", "-bail", "-csv", "-noheader", "-f", path]
