"""One executor of four runs a twentieth of the time, and calm runs pay for the remedy."""

import json

from runner import MODES

OURS = MODES["local"]
SETTINGS = {"RDD_EXECUTORS": 4, "RDD_THREADS": 1}
JOBS = {"map": "Map", "shuffle": "Shuffle", "replicate": "Persist at MEMORY_ONLY_2"}
DUTY_CYCLES = ((50, 950), (5, 95))


def wasted_percent(bench, job):
    """The share of all tasks' time that went to attempts whose result was not used."""
    log = bench.work / "events.jsonl"
    bench.run([bench.program("crawl"), job], {**SETTINGS, "RDD_EVENT_LOG": log})
    events = map(json.loads, log.read_text().splitlines())
    tasks = [event for event in events if event["event"] == "task_end"]
    wasted = sum(task["seconds"] for task in tasks if task["outcome"] != "ok")
    return 100 * wasted / sum(task["seconds"] for task in tasks)


def stragglers(bench):
    """The job has one size, since the time to notice a slow executor does not shrink with it. A
    small scale runs one case."""
    full = bench.options.scale >= 1
    for job, title in JOBS.items() if full else [("replicate", JOBS["replicate"])]:
        calm = f"{title} on 4 executors"
        for run_ms, stop_ms in DUTY_CYCLES if full else DUTY_CYCLES[:1]:
            runs = bench.repeat([bench.program("crawl"), job, run_ms, stop_ms], SETTINGS)
            if bench.figure(calm, OURS) is None:
                bench.note(calm, OURS, min(run.reported("calm") for run in runs))
            slow = f"{calm}, one running {run_ms} ms in {run_ms + stop_ms}"
            bench.note(slow, OURS, min(run.reported("slow") for run in runs))
            bench.target(slow, OURS, "2 × the calm time", (2, bench.figure(calm, OURS)))
    for job, title in (("shuffle", "even tasks"), ("skew", "one task 80 times as large"))[:1 + full]:
        measure = f"Task time wasted on duplicates in a calm run, {title}"
        bench.note(measure, OURS, wasted_percent(bench, job), "%")
        bench.target(measure, OURS, "2%", (1, 2))
