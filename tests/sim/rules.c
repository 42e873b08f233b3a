/* What must hold: after every step, when a job ends, and when all is quiet. */
#include "driver/core/blocks/directory.h"
#include "driver/core/cluster/exclusion.h"
#include "driver/core/scheduler/jobs.h"
#include "sim/world.h"

#include <inttypes.h>

/* ---- Every step: no partition is lost or counted twice ---- */

/* A slow or draining executor is not usable, but it keeps what it has for the time being. */
static bool is_working(const struct executor_state *executor) {
    return executor->status == EXECUTOR_UP && !executor->excluded;
}

/* Whether the task is done, running, or waiting for something that will come. */
static bool can_make_progress(const struct core *core, const struct task_state *task) {
    const struct stage *stage = task->stage;
    switch (task->status) {
    case TASK_WAITING: return stage->blockers.count > 0;
    case TASK_QUEUED: return task->queue && stage->ready;
    case TASK_RUNNING: return task->attempt->task == task && is_working(task->attempt->executor);
    case TASK_HELD: return task->pending_losses || exclusion_holds_task(core, task);
    case TASK_DONE: break;
    }
    if (!stage->job) return stage->output->blocks[task_partition(task)].copy_count > 0;
    return stage->job->submission->results[task_index(task)].size == sizeof(struct value);
}

static bool reads_defect(const struct world *world, uint32_t node, enum defect defect) {
    for (uint32_t id = 1; id <= world->rdd_count; id++)
        if (world->plan[id].defect == defect && program_derives(world, node, id)) return true;
    return false;
}

static bool may_fail_by_itself(const struct world *world, uint32_t node) {
    for (enum defect defect = DEFECT_FAILS_AT_FIRST; defect <= DEFECT_CRASHES; defect++)
        if (reads_defect(world, node, defect)) return true;
    for (uint32_t id = 1; id <= world->machine_count; id++)
        if (world->machines[id].bad_disk) return true;
    return false;
}

static void check_attempts(struct world *world, const struct task_state *task) {
    REQUIRE(world,
            task->executor_losses < LOSSES_BEFORE_ISOLATION ||
                attempts_count_wanted_on(world->core, task->attempt->executor) == 1,
            "a suspect of two losses shares its executor");
    REQUIRE(world, !task->failures || may_fail_by_itself(world, stage_node(task->stage)->id),
            "a failure was counted against a task that cannot fail");
    if (!task->duplicate) return;
    world->coverage[SAW_DUPLICATE]++;
    REQUIRE(world, !stage_node(task->stage)->has_effects,
            "a task that acts on the world runs twice at once");
    REQUIRE(world, task->duplicate->executor != task->attempt->executor,
            "both attempts at a task are on one executor");
}

static void check_stage(struct world *world, const struct stage *stage) {
    uint32_t remaining = 0;
    uint32_t running = 0;
    for (const struct task_state *task = stage->tasks; task < stage->tasks + stage->task_count;
         task++) {
        remaining += task->status != TASK_DONE;
        running += task->status == TASK_RUNNING;
        if (task->status == TASK_RUNNING) check_attempts(world, task);
        REQUIRE(world, can_make_progress(world->core, task),
                "partition %u of RDD %u is lost in state %u", task_partition(task),
                stage_node(stage)->id, task->status);
    }
    REQUIRE(world, remaining == stage->remaining && running == stage->running,
            "stage %" PRIu64 " has miscounted its tasks", stage->id);
    REQUIRE(world, stage->job || stage->waiters.count, "a stage runs for nobody");
}

static void check_blocks(struct world *world, const struct rdd_state *state) {
    uint32_t stored = 0;
    uint32_t replicated = 0;
    for (uint32_t i = 0; state->blocks && i < state->node->partitions; i++) {
        const struct block_entry *entry = &state->blocks[i];
        uint32_t holders = 0;
        for (uint32_t j = 0; j < entry->copy_count; j++)
            if (is_working(membership_executor(world->core, entry->copies[j].at.executor)))
                holders |= 1U << entry->copies[j].at.executor;
        REQUIRE(world, (uint32_t)__builtin_popcount(holders) == entry->copy_count,
                "block (%u, %u) has a copy twice, or on a lost executor", state->node->id, i);
        stored += entry->copy_count > 0;
        replicated += entry->copy_count >= wanted_copies(state);
    }
    REQUIRE(world, stored == state->stored && replicated == state->replicated,
            "RDD %u has miscounted its blocks", state->node->id);
}

void rules_check_step(struct world *world) {
    stages_each (stage, world->core) check_stage(world, stage);
    map_each (entry, lineage_all(world->core)) check_blocks(world, entry->value);
}

/* ---- Log events ---- */

static void check_loss(struct world *world, const struct log_event *logged) {
    const struct machine *machine = &world->machines[logged->peer.executor];
    bool stuck = strstr(logged->text, "would not end");
    bool healthy = machine->process.alive && peer_equal(machine->peer, logged->peer) &&
                   !machine->process.was_silenced && !machine->cut_off;
    bool hung = false;
    array_each (task, &machine->process.tasks) hung |= (*task)->hung;
    REQUIRE(world, !healthy || (stuck && hung), "a healthy executor was given up: %s",
            logged->text);
    world->coverage[SAW_LOSS]++;
    world->coverage[SAW_SILENCE] += strstr(logged->text, "silent") != NULL;
    world->coverage[SAW_STUCK_TASK_ENDED] += stuck;
}

/* Where executors only join and drain, no task is disturbed and nothing is lost, as long as some
 * executor is left to take it. */
static void check_drains_are_harmless(struct world *world, const struct log_event *logged) {
    if (logged->kind == LOG_USER_WARNING && strstr(logged->text, "could take") &&
        strstr(logged->text, "drained")) {
        REQUIRE(world,
                world->has_faults_besides_kills || world->kills ||
                    !membership_usable(world->core)->count,
                "%s", logged->text);
        world->drain_lost_blocks = true;
    }
    bool is_calm = !world->has_faults_besides_kills && !world->kills && !world->replanned &&
                   !world->drain_lost_blocks;
    if (logged->kind != LOG_TASK_END || !is_calm) return;
    const char *outcome = logged->attempt.outcome;
    REQUIRE(world, strcmp(outcome, "unreachable") != 0 && strcmp(outcome, "missing_input") != 0,
            "a task missed its input, with no fault");
}

static void check_first_result_counts(struct world *world, const struct log_event *logged) {
    if (logged->kind != LOG_TASK_END || strcmp(logged->attempt.outcome, "ok") != 0) return;
    const struct task_state *task =
        stages_find_task(world->core, (struct task_key){logged->stage, logged->block.partition});
    REQUIRE(world, !task || !task->attempt || task->attempt->sent_at == world->now,
            "a task that has succeeded still waits for its other attempt");
}

void rules_check_log_event(struct world *world, const struct log_event *logged) {
    check_first_result_counts(world, logged);
    check_drains_are_harmless(world, logged);
    world->has_moved_map_output |= logged->kind == LOG_BLOCK && logged->count > 1 &&
                                   world->plan[logged->block.node].node->op == OP_SHUFFLE_WRITE;
    world->coverage[SAW_SLOW_EXECUTOR] += logged->kind == LOG_EXECUTOR_SLOW;
    if (logged->kind == LOG_EXECUTOR_LOST) check_loss(world, logged);
    if (logged->kind == LOG_USER_WARNING) world_say(world, "warning: %s", logged->text);
    world->coverage[SAW_REPAIR] += logged->kind == LOG_REPAIR && logged->ok;
    world->coverage[SAW_EXCLUSION] +=
        logged->kind == LOG_USER_WARNING && strstr(logged->text, "cannot reach");
    world->coverage[SAW_MISSING_INPUT] +=
        logged->kind == LOG_TASK_END && strcmp(logged->attempt.outcome, "missing_input") == 0;
    if (logged->kind != LOG_MISMATCH) return;
    world_say(world, "block (%u, %u) differs", logged->block.node, logged->block.partition);
    world->coverage[SAW_MISMATCH]++;
    bool nondeterministic = false;
    for (uint32_t id = 1; id <= logged->block.node; id++)
        nondeterministic |=
            world->plan[id].nondeterministic && program_derives(world, logged->block.node, id);
    REQUIRE(world, nondeterministic, "deterministic RDD %u had a mismatch", logged->block.node);
}

void rules_check_crash(struct world *world, uint64_t task) {
    const struct attempt *attempt = attempts_find(world->core, task);
    if (!attempt || !attempt->task || attempt->task->duplicate) return;
    /* A crash that no supervisor reports cannot be attributed to the task. */
    const struct machine *machine = &world->machines[attempt->executor->peer.executor];
    if (machine->cut_off || !machine->supervisor_alive || machine->was_asked_to_drain) return;
    uint64_t key = pair_key((uint32_t)attempt->stage, attempt->head.block.partition);
    uint32_t earlier = 0;
    array_each (crash, &world->crashes) earlier += *crash == key;
    array_push(&world->crashes, key);
    REQUIRE(world, earlier < MAX_TASK_FAILURES, "a task was run again after its last crash");
}

/* ---- A job's end ---- */

/* Computes every partition sequentially. Parents have lower ids, so one pass is enough. */
static void evaluate(const struct world *world, struct value values[][MOST_PARTITIONS],
                     uint32_t last) {
    for (struct block_id block = {1, 0}; block.node <= last; block.node++) {
        const struct node *node = world->plan[block.node].node;
        for (block.partition = 0; block.partition < node->partitions; block.partition++) {
            struct value value = value_begin(block, world->plan[block.node].generation);
            for (uint32_t i = 0; i < node_input_count(node, block.partition); i++) {
                struct block_id input = node_input(node, block.partition, i);
                value_add(&value, &values[input.node][input.partition]);
            }
            uint32_t maps = node->dependency == DEPENDS_SHUFFLE ? node->parents[0].partitions : 0;
            for (uint32_t i = 0; i < maps; i++) value_add(&value, &values[node->parents[0].id][i]);
            values[block.node][block.partition] = value;
        }
    }
}

static void check_answer(struct world *world, const struct caller *caller) {
    const struct job_request *request = &caller->submission.request;
    struct value expected[MOST_NODES][MOST_PARTITIONS];
    evaluate(world, expected, request->node);
    struct value all = {0};
    for (uint32_t i = 0; i < request->partition_count; i++) {
        const struct value *got = (const void *)caller->results[i].data;
        REQUIRE(world, caller->results[i].size == sizeof *got, "a partition came twice or never");
        if (caller->results[i].size != sizeof *got) return;
        REQUIRE(world, got->hash == expected[request->node][request->first_partition + i].hash,
                "partition %u of RDD %u is wrong", request->first_partition + i, request->node);
        value_add(&all, got);
    }
    REQUIRE(world, !all.mixed, "the result of RDD %u mixes two runs", request->node);
    if (request->internal) return;
    value_add(&world->seen, &all);
    REQUIRE(world, !world->seen.mixed, "records changed between two actions, and nobody was told");
}

static bool has_usable_executor(const struct world *world) {
    const struct machine *machines = world->machines;
    for (uint32_t id = 1; id <= world->config.executor_count; id++)
        if (!machines[id].cut_off && !machines[id].was_asked_to_drain &&
            (machines[id].supervisor_alive ||
             (machines[id].process.alive && !machines[id].process.was_silenced)))
            return true;
    return false;
}

static bool only_bad_disks_are_left(const struct world *world) {
    array_each (usable, membership_usable(world->core))
        if (!world->machines[(*usable)->peer.executor].bad_disk) return false;
    return true;
}

static bool is_failure_justified(struct world *world, const struct caller *caller) {
    const char *error = caller->error.message;
    uint32_t node = caller->submission.request.node;
    if (strstr(error, "cancelled") && !strstr(error, "start over")) return caller->cancelled;
    if (strstr(error, "no executor is left")) {
        world->coverage[SAW_NO_EXECUTOR]++;
        return !has_usable_executor(world);
    }
    if (strstr(error, "different records")) {
        world->coverage[SAW_MISMATCH_REPORTED]++;
        world->seen = (struct value){0};
        return true; /* rules_check_log_event has checked the mismatch itself */
    }
    if (strstr(error, "failed 4 times") && only_bad_disks_are_left(world)) return true;
    if (strstr(error, "failed 4 times: bad luck")) return reads_defect(world, node, DEFECT_FAILS);
    if (strstr(error, "executors were lost while running")) {
        world->coverage[SAW_CULPRIT_FOUND]++;
        return reads_defect(world, node, DEFECT_GETS_KILLED);
    }
    world->coverage[SAW_CRASH_ATTRIBUTED]++;
    return reads_defect(world, node, DEFECT_CRASHES) && strstr(error, "SIGSEGV");
}

static void check_accumulators(struct world *world, const struct caller *caller) {
    const struct job_request *request = &caller->submission.request;
    bool counts = caller->submission.succeeded && !request->internal;
    int64_t tasks = core_accumulator_total(world->core, result_accumulator(request->node)).integer;
    REQUIRE(world, tasks == (counts ? request->partition_count : 0),
            "the result tasks of RDD %u counted %" PRId64, request->node, tasks);
    for (struct block_id block = {1, 0}; block.node <= world->rdd_count; block.node++) {
        for (block.partition = 0; block.partition < MOST_PARTITIONS; block.partition++) {
            const struct block_entry *entry = directory_entry(world->core, block);
            int64_t times = core_accumulator_total(world->core, block_accumulator(block)).integer;
            REQUIRE(world,
                    times >= (entry && entry->copy_count) &&
                        times <= 1 + world->plan[block.node].resets,
                    "block (%u, %u) counted %" PRId64 " times", block.node, block.partition, times);
        }
    }
}

/* However many tasks want a block, only the loss of an executor makes them compute it again. */
void rules_check_computation(struct world *world, struct block_id block, uint64_t task) {
    const struct attempt *attempt = attempts_find(world->core, task);
    if (!attempt || !attempt->task) return;
    uint32_t times = ++world->plan[block.node].computations[block.partition];
    bool excused = world->has_faults_besides_kills || world->replanned ||
                   world->drain_lost_blocks || world->coverage[SAW_DUPLICATE] ||
                   world->coverage[SAW_MISMATCH];
    REQUIRE(world, excused || times <= 1 + world->kills,
            "block (%u, %u) was computed %u times, with %u executors killed", block.node,
            block.partition, times, world->kills);
}

static bool is_calm_and_sequential(const struct world *world) {
    return world->seed % MOST_CALLERS == 0 && !world->disturbed && !world->replanned &&
           !attempts_count_cancelled(world->core) && !world->coverage[SAW_MISMATCH];
}

static void check_directory(struct world *world, uint32_t id) {
    const struct core *core = world->core;
    for (struct block_id block = {id, 0}; directory_entry(core, block); block.partition++) {
        const struct block_entry *entry = directory_entry(core, block);
        uint32_t real = 0;
        uint32_t listed = 0;
        executors_each (holder, core) {
            if (!is_working(holder)) continue;
            uint32_t executor = holder->peer.executor;
            real |= (uint32_t)world->machines[executor].process.blocks[id][block.partition].present
                    << executor;
        }
        for (uint32_t i = 0; i < entry->copy_count; i++)
            listed |= 1U << entry->copies[i].at.executor;
        /* A map output that has moved stays behind too, unlisted. */
        if (is_shuffle(lineage_find(core, id)) && world->has_moved_map_output) real &= listed;
        REQUIRE(world, real == listed, "block (%u, %u) is on executors %#x, and listed on %#x", id,
                block.partition, real, listed);
    }
}

void rules_check_job(struct world *world, const struct caller *caller) {
    check_accumulators(world, caller);
    if (!caller->submission.succeeded) {
        REQUIRE(world, is_failure_justified(world, caller), "%s", caller->error.message);
        world->replanned = true;
        return;
    }
    world->coverage[SAW_SUCCESS]++;
    check_answer(world, caller);
    /* When an action returns, the status shows every copy that it made. */
    for (uint32_t id = 1; is_calm_and_sequential(world) && id <= world->rdd_count; id++)
        check_directory(world, id);
}

/* ---- At rest ---- */

static void check_copies(struct world *world, const struct rdd_state *state, uint32_t partition) {
    const struct block_entry *entry = &state->blocks[partition];
    uint32_t wanted = wanted_copies(state);
    uint32_t hosts = 0;
    uint32_t all_hosts = 0;
    for (uint32_t i = 0; i < entry->copy_count; i++)
        hosts |= 1U << world->machines[entry->copies[i].at.executor].host;
    array_each (usable, membership_usable(world->core))
        all_hosts |= 1U << world->machines[(*usable)->peer.executor].host;
    REQUIRE(world, entry->copy_count >= MIN(wanted, membership_usable(world->core)->count),
            "block (%u, %u) was left with %u copies", state->node->id, partition,
            entry->copy_count);
    REQUIRE(world, __builtin_popcount(hosts) >= MIN((int)wanted, __builtin_popcount(all_hosts)),
            "copies of block (%u, %u) share a host", state->node->id, partition);
}

void rules_check_rest(struct world *world) {
    for (uint32_t id = 1; id <= world->rdd_count; id++) {
        check_directory(world, id);
        const struct rdd_state *state = lineage_find(world->core, id);
        if (world->copies_were_denied || !state->blocks) continue;
        for (uint32_t i = 0; i < state->node->partitions; i++)
            if (state->blocks[i].copy_count) check_copies(world, state, i);
    }
}

void rules_check_nothing_left(struct world *world) {
    array_each (usable, membership_usable(world->core)) {
        const struct process *process = &world->machines[(*usable)->peer.executor].process;
        for (uint32_t id = 1; id <= world->node_count; id++) {
            bool kept = process->nodes[id].defined;
            for (size_t i = 0; i < MOST_PARTITIONS; i++) kept |= process->blocks[id][i].present;
            REQUIRE(world, !kept, "executor %u still has RDD %u", (*usable)->peer.executor, id);
        }
    }
}
