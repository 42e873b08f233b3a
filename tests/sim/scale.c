/* The core alone on large clusters and long programs, with executors that answer at once. The tests
 * count commands and bytes; `--verbose` also shows the core's processor time. */
#include "driver/core/core.h"
#include "runtime/base/array.h"
#include "runtime/base/clock.h"

#include <criterion/criterion.h>
#include <malloc.h>
#include <stdio.h>

enum { THREADS = 8, EXECUTORS_PER_HOST = 2 };

struct sent_message {
    struct peer peer;
    struct message message;
};

struct cluster {
    struct core *core;
    ARRAY(struct sent_message) unanswered; /* tasks and barriers, answered in order */
    struct peer replica;                   /* the first in the latest reply */
    rdd_level filling;                     /* the level of the RDD that tasks compute, if they do */
    uint32_t filled;                       /* and its id */
    uint32_t last_id;
    uint64_t now;
    uint32_t slow; /* an executor that finishes no task in the first four seconds */
    uint64_t commands;
    uint64_t *tasks_run; /* by executor */
};

static void step(struct cluster *cluster, struct event event) {
    struct commands commands = core_step(cluster->core, &event, cluster->now);
    cluster->commands += commands.count;
    for (const struct command *each = commands.items; commands.count; each++, commands.count--) {
        if (each->kind == COMMAND_END_JOB) each->submission->ended = true;
        if (each->kind != COMMAND_SEND) continue;
        if (each->message.kind == MSG_TASK || each->message.kind == MSG_BARRIER)
            array_push(&cluster->unanswered, (struct sent_message){each->peer, each->message});
        if (each->message.kind == MSG_REPLY)
            memcpy(&cluster->replica, each->message.payload.data, sizeof cluster->replica);
    }
}

static void tell(struct cluster *cluster, struct peer from, struct message message) {
    step(cluster, (struct event){.kind = EVENT_MESSAGE, .peer = from, .message = &message});
}

static struct cluster cluster_new(uint32_t executors) {
    struct core_config config = {executors, .survives_loss = true,
                                 .heartbeat_timeout = 10 * SECOND};
    struct cluster cluster = {.core = core_new(&config),
                              .tasks_run = xcalloc(executors + 1, sizeof(uint64_t))};
    for (uint32_t id = 1; id <= executors; id++) {
        struct hello hello = {.threads = THREADS, .memory = GIB};
        snprintf(hello.host, sizeof hello.host, "host%u", (id - 1) / EXECUTORS_PER_HOST);
        tell(&cluster, (struct peer){id, 1},
             (struct message){MSG_HELLO, .payload = {(const char *)&hello, sizeof hello}});
    }
    cluster.commands = 0;
    return cluster;
}

static void cluster_fini(struct cluster *cluster) {
    core_free(cluster->core);
    array_fini(&cluster->unanswered);
    free(cluster->tasks_run);
}

static void define(struct cluster *cluster, struct node sketch) {
    struct event event = {.kind = EVENT_DEFINE, .node = node_new(&sketch)};
    step(cluster, event);
    node_release(event.node);
}

static uint32_t add_map(struct cluster *cluster, uint32_t from, uint32_t partitions,
                        rdd_level level) {
    define(cluster, (struct node){.id = ++cluster->last_id,
                                  .op = OP_MAP,
                                  .partitions = partitions,
                                  .parents = &(struct parent){from, partitions},
                                  .parent_count = from != 0,
                                  .level = level});
    return cluster->last_id;
}

static void run_task(struct cluster *cluster, struct peer peer, struct task_head task) {
    struct block_report report = {{cluster->filled, task.block.partition}, .memory_bytes = 1};
    if (rdd_level_copies(cluster->filling) == 2) {
        tell(cluster, peer, (struct message){.kind = MSG_PLACE_BLOCK, .block_id = report.block});
        report.event = BLOCK_COPIED;
        report.copy_count = 1;
        tell(cluster, cluster->replica, (struct message){MSG_BLOCK, .block = report});
    }
    report.event = BLOCK_COMPUTED;
    if (cluster->filling) tell(cluster, peer, (struct message){MSG_BLOCK, .block = report});
    cluster->tasks_run[peer.executor]++;
    tell(cluster, peer, (struct message){MSG_TASK_END, .task_end.id = task.id});
}

/* Those of `except` are kept for later. */
static void answer_messages(struct cluster *cluster, uint32_t except) {
    size_t kept = 0;
    for (size_t i = 0; i < cluster->unanswered.count; i++) {
        struct sent_message sent = cluster->unanswered.items[i];
        if (sent.peer.executor == except)
            cluster->unanswered.items[kept++] = sent;
        else if (sent.message.kind == MSG_TASK)
            run_task(cluster, sent.peer, sent.message.task);
        else
            tell(cluster, sent.peer, sent.message);
    }
    cluster->unanswered.count = kept;
}

static void pass_time(struct cluster *cluster) {
    cluster->now += core_tick_interval(cluster->core);
    step(cluster, (struct event){.kind = EVENT_TICK});
}

/* `filling` is the RDD's level if its partitions are yet to be computed. */
static void count(struct cluster *cluster, uint32_t rdd_id, uint32_t partitions,
                  rdd_level filling) {
    struct error error = {0};
    struct submission job = {
        {"count", add_map(cluster, rdd_id, partitions, RDD_NONE), .partition_count = partitions},
        .results = xcalloc(partitions, sizeof(struct buffer)),
        .error = &error};
    cluster->filled = rdd_id;
    cluster->filling = filling;
    step(cluster, (struct event){.kind = EVENT_SUBMIT, .submission = &job});
    while (cluster->slow && cluster->now < 4 * SECOND) {
        answer_messages(cluster, cluster->slow);
        pass_time(cluster);
    }
    answer_messages(cluster, 0);
    if (!job.ended || !job.succeeded) cr_assert_fail("the job did not succeed: %s", error.message);
    step(cluster, (struct event){.kind = EVENT_RELEASE, .id = job.request.node});
    free(job.results);
}

static double nanoseconds_each(clock_t *since, uint64_t count) {
    clock_t began = *since;
    *since = clock();
    return (double)(*since - began) * 1e9 / CLOCKS_PER_SEC / (double)count;
}

static void run_at_scale(uint32_t executors, uint32_t tasks) {
    struct cluster cluster = cluster_new(executors);
    clock_t time = clock();
    count(&cluster, add_map(&cluster, 0, tasks, RDD_NONE), tasks, RDD_NONE);
    double plain = nanoseconds_each(&time, tasks);
    memset(cluster.tasks_run, 0, (executors + 1) * sizeof(uint64_t));
    uint32_t cached = add_map(&cluster, 0, tasks, RDD_MEMORY_ONLY_2);
    count(&cluster, cached, tasks, RDD_MEMORY_ONLY_2);
    double filling = nanoseconds_each(&time, tasks);
    for (uint32_t id = 1; id <= executors; id++)
        cr_assert_eq(cluster.tasks_run[id], tasks / executors);
    count(&cluster, cached, tasks, RDD_NONE);
    cr_log_info(
        "%4u executors, %7u tasks; ns per task: %.0f uncached, %.0f replicating, %.0f cached",
        executors, tasks, plain, filling, nanoseconds_each(&time, tasks));
    cr_assert(core_has_all_copies(cluster.core, cached));
    /* A message for each task and each placement, and a few for each executor and job. */
    cr_assert_leq(cluster.commands, 4 * (uint64_t)tasks + 12 * (uint64_t)executors);
    cluster_fini(&cluster);
}

Test(scale, a_million_tasks_on_a_thousand_executors) {
    run_at_scale(10, 10000);
    run_at_scale(100, 100000);

    run_at_scale(1000, 1000000);
}

Test(scale, each_round_of_a_long_loop_costs_the_same) {
    enum { ROUNDS = 5000, PARTITIONS = 64 };
    struct cluster cluster = cluster_new(4);
    uint32_t current = add_map(&cluster, 0, PARTITIONS, RDD_NONE);
    uint64_t commands[4];
    for (size_t part = 0; part < COUNT_OF(commands); part++) {
        clock_t time = clock();
        size_t memory = mallinfo2().uordblks;
        cluster.commands = 0;
        for (int round = 0; round < ROUNDS; round++) {
            uint32_t next = add_map(&cluster, current, PARTITIONS, RDD_MEMORY_ONLY);
            count(&cluster, next, PARTITIONS, RDD_MEMORY_ONLY);
            struct node unpersisted = *core_node(cluster.core, current);
            unpersisted.level = RDD_NONE;
            unpersisted.epoch++;
            define(&cluster, unpersisted);
            current = next;
        }
        size_t kept = (mallinfo2().uordblks - memory) / ROUNDS;
        cr_log_info("rounds from %5zu: %.0f ns and %zu bytes kept per round", part * ROUNDS,
                    nanoseconds_each(&time, ROUNDS), kept);
        cr_assert_lt(kept, 2 * KIB, "only the round's node should be kept, not its blocks");
        commands[part] = cluster.commands;
    }
    cr_assert_eq(commands[3], commands[1]);
    cluster_fini(&cluster);
}

Test(scale, idle_executors_take_over_the_queue_of_a_slow_one) {
    struct cluster cluster = cluster_new(4);
    uint32_t cached = add_map(&cluster, 0, 400, RDD_MEMORY_ONLY);
    count(&cluster, cached, 400, RDD_MEMORY_ONLY);
    cr_assert_eq(cluster.tasks_run[2], 100);
    cluster.slow = 2;
    count(&cluster, cached, 400, RDD_NONE);
    cr_assert_eq(cluster.tasks_run[2], 100 + 2 * THREADS, "it should keep only what it was sent");
    cluster_fini(&cluster);
}
