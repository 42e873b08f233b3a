"""What RDD_RESUME costs a job that is left alone, and what it saves one that is killed."""

import os
import subprocess
import time

from runner import MODES, BenchError

OURS = MODES["local"]
ROUNDS, KEYS, PAIR_BYTES, THREADS = 1000, 1_400_000, 16, 2


def measure_cost(bench, workloads):
    out = bench.work / "out"
    for job in workloads:
        command, settings = bench.launch("local", job.name, *job.words(bench.input(job.input), out))
        measures = {f"{job.name}, without RDD_RESUME": settings,
                    f"{job.name}, with RDD_RESUME": {**settings, "RDD_RESUME": "state"}}
        runs = bench.best_in_turn([(command, chosen) for chosen in measures.values()], out, times=2)
        for measure, run in zip(measures, runs):
            bench.note(measure, OURS, run.seconds)
        plain, resumable = measures
        bench.target(resumable, OURS, "5% more than without", (1.05, bench.figure(plain, OURS)))


def folder_bytes(folder):
    total = 0
    for entry in os.scandir(folder):
        try:
            total += entry.stat().st_size
        except FileNotFoundError:
            pass  # it has just been superseded
    return total


def run_until(bench, command, settings, lines):
    """Kills the job with SIGKILL once it has printed that many lines. Returns the seconds until
    then, and the most that the folder held."""
    start, peak = time.perf_counter(), 0
    with subprocess.Popen(list(map(str, command)), env=bench.environment(settings), cwd=bench.work,
                          stdout=subprocess.PIPE) as process:
        try:
            for _ in range(lines):
                if not process.stdout.readline():
                    raise BenchError(f"{command[0]} ended before it could be killed")
                peak = max(peak, folder_bytes(bench.work / "state"))
        finally:
            process.kill()
    return time.perf_counter() - start, peak


def resume(bench):
    settings = {"RDD_THREADS": THREADS, "RDD_RESUME": "state"}
    keys = bench.records(KEYS)
    command = [bench.program("rounds"), "loop", keys, ROUNDS]
    seconds, peak = run_until(bench, command, settings, ROUNDS * 9 // 10)
    whole, rerun = f"loop of {ROUNDS:,} shuffles", f"loop of {ROUNDS:,} shuffles, rerun after a kill at 90%"
    bench.note(f"{whole}, from the time to 90%", OURS, seconds / 0.9)
    bench.note(rerun, OURS, bench.run(command, settings).seconds)
    bench.target(rerun, OURS, "a fifth of the whole", (0.2, seconds / 0.9))
    bench.note(f"{whole}, peak of the resume folder", OURS, peak / 1e6, "MB")
    bench.target(f"{whole}, peak of the resume folder", OURS, "3 × one round's data",
                 (3, keys * PAIR_BYTES / 1e6))

    tasks, started = 12, 7
    command = [bench.program("rounds"), "stage", tasks]
    run_until(bench, command, settings, started)
    repeated = started + len(bench.run(command, settings).output.splitlines()) - tasks
    measure = "tasks of half a second repeated after a kill"
    bench.note(measure, OURS, repeated, "tasks")
    bench.target(measure, OURS, "those running or just finished", (2, THREADS))
