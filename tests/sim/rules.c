/* What must hold: after every step, when a job ends, and when all is quiet. */
#include "driver/core/parts.h"
#include "sim/world.h"

#include <inttypes.h>

/* ---- Every step: no partition is lost or counted twice ---- */

static bool has_complaint(const struct core *core, const struct slot *slot) {
    array_each (complaint, &core->complaints)
        if (stages_find_slot(core, complaint->slot) == slot) return true;
    return false;
}

/* Whether something will move the slot on. */
static bool is_looked_after(const struct core *core, const struct slot *slot) {
    const struct stage *stage = slot->stage;
    switch (slot->state) {
    case SLOT_WAITING: return stage->blockers.count > 0;
    case SLOT_QUEUED: return slot->queue && stage->ready;
    case SLOT_RUNNING: return slot->attempt->slot == slot && member_works(slot->attempt->member);
    case SLOT_HELD: return slot->inquests || has_complaint(core, slot);
    case SLOT_DONE: break;
    }
    if (!stage->job) return stage->dataset->blocks[slot_partition(slot)].copy_count > 0;
    return stage->job->submission->results[slot_index(slot)].size == sizeof(struct value);
}

static void check_stage(struct world *world, const struct stage *stage) {
    uint32_t remaining = 0;
    uint32_t running = 0;
    for (const struct slot *slot = stage->slots; slot < stage->slots + stage->slot_count; slot++) {
        remaining += slot->state != SLOT_DONE;
        running += slot->state == SLOT_RUNNING;
        REQUIRE(world, is_looked_after(world->core, slot),
                "partition %u of RDD %u is lost in state %u", slot_partition(slot),
                stage->dataset->node->id, slot->state);
    }
    REQUIRE(world, remaining == stage->remaining && running == stage->running,
            "stage %" PRIu64 " has miscounted its tasks", stage->id);
    REQUIRE(world, stage->job || stage->waiters.count, "a stage runs for nobody");
}

static void check_blocks(struct world *world, const struct dataset *dataset) {
    uint32_t stored = 0;
    uint32_t replicated = 0;
    for (uint32_t i = 0; dataset->blocks && i < dataset->node->partitions; i++) {
        const struct block_entry *entry = &dataset->blocks[i];
        uint32_t holders = 0;
        for (uint32_t j = 0; j < entry->copy_count; j++)
            if (member_works(&world->core->members[entry->copies[j].at.executor]))
                holders |= 1U << entry->copies[j].at.executor;
        REQUIRE(world, (uint32_t)__builtin_popcount(holders) == entry->copy_count,
                "block (%u, %u) has a copy twice, or on a lost executor", dataset->node->id, i);
        stored += entry->copy_count > 0;
        replicated += entry->copy_count >= dataset_wanted_copies(dataset);
    }
    REQUIRE(world, stored == dataset->stored && replicated == dataset->replicated,
            "RDD %u has miscounted its blocks", dataset->node->id);
}

void rules_check_step(struct world *world) {
    const struct stage *stage;
    TAILQ_FOREACH (stage, &world->core->stages, link) check_stage(world, stage);
    map_each (entry, &world->core->datasets) check_blocks(world, entry->value);
}

/* ---- Notes ---- */

static void check_loss(struct world *world, const struct note *note) {
    const struct machine *machine = &world->machines[note->peer.executor];
    bool stuck = strstr(note->text, "would not end");
    bool healthy = machine->process.alive && peer_equal(machine->peer, note->peer) &&
                   !machine->process.was_silenced && !machine->cut_off;
    bool hung = false;
    array_each (task, &machine->process.tasks) hung |= (*task)->hung;
    REQUIRE(world, !healthy || (stuck && hung), "a healthy executor was given up: %s", note->text);
    world->sights[SAW_LOSS]++;
    world->sights[SAW_SILENCE] += strstr(note->text, "silent") != NULL;
    world->sights[SAW_STUCK_TASK_ENDED] += stuck;
}

void rules_check_note(struct world *world, const struct note *note) {
    if (note->kind == NOTE_EXECUTOR_LOST) check_loss(world, note);
    if (note->kind == NOTE_WARNING) world_say(world, "warning: %s", note->text);
    world->sights[SAW_REPAIR] += note->kind == NOTE_REPAIR && note->ok;
    world->sights[SAW_BENCHING] += note->kind == NOTE_WARNING && strstr(note->text, "cannot reach");
    world->sights[SAW_MISSING_INPUT] +=
        note->kind == NOTE_TASK_END && strcmp(note->attempt.outcome, "missing_input") == 0;
    if (note->kind != NOTE_MISMATCH) return;
    world_say(world, "block (%u, %u) differs", note->block.node, note->block.partition);
    world->sights[SAW_MISMATCH]++;
    bool erratic = false;
    for (uint32_t id = 1; id <= note->block.node; id++)
        erratic |= world->plan[id].erratic && program_derives(world, note->block.node, id);
    REQUIRE(world, erratic, "deterministic RDD %u had a mismatch", note->block.node);
}

void rules_check_crash(struct world *world, uint64_t task) {
    const struct attempt *attempt = map_get(&world->core->attempts, task);
    if (!attempt || !attempt->slot) return;
    /* A crash that no supervisor tells of is only a death. */
    const struct machine *machine = &world->machines[attempt->member->peer.executor];
    if (machine->cut_off || !machine->supervisor_alive) return;
    uint64_t key = pair_key((uint32_t)attempt->stage, attempt->head.block.partition);
    uint32_t earlier = 0;
    array_each (crash, &world->crashes) earlier += *crash == key;
    array_push(&world->crashes, key);
    REQUIRE(world, earlier < MAX_FAILURES, "a task was run again after its last crash");
}

/* ---- A job's end ---- */

/* The plain sequential answer. Parents come first, so one pass does it. */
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

static bool reads_vice(const struct world *world, uint32_t node, enum vice vice) {
    for (uint32_t id = 1; id <= world->rdd_count; id++)
        if (world->plan[id].vice == vice && program_derives(world, node, id)) return true;
    return false;
}

static bool has_usable_executor(const struct world *world) {
    const struct machine *machines = world->machines;
    for (uint32_t id = 1; id <= world->config.executor_count; id++)
        if (!machines[id].cut_off &&
            (machines[id].supervisor_alive ||
             (machines[id].process.alive && !machines[id].process.was_silenced)))
            return true;
    return false;
}

static bool only_bad_disks_are_left(const struct world *world) {
    array_each (worker, &world->core->workers)
        if (!world->machines[(*worker)->peer.executor].bad_disk) return false;
    return true;
}

static bool is_excused(struct world *world, const struct caller *caller) {
    const char *error = caller->error.message;
    uint32_t node = caller->submission.request.node;
    if (strstr(error, "cancelled") && !strstr(error, "start over")) return caller->cancelled;
    if (strstr(error, "no executor is left")) {
        world->sights[SAW_NO_EXECUTOR]++;
        return !has_usable_executor(world);
    }
    if (strstr(error, "different records")) {
        world->sights[SAW_MISMATCH_TOLD]++;
        world->seen = (struct value){0};
        return true; /* rules_check_note has checked the mismatch itself */
    }
    if (strstr(error, "failed 4 times") && only_bad_disks_are_left(world)) return true;
    if (strstr(error, "failed 4 times: bad luck")) return reads_vice(world, node, VICE_FAILS);
    world->sights[SAW_CRASH_BLAMED]++;
    return reads_vice(world, node, VICE_CRASHES) && strstr(error, "SIGSEGV");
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

static bool is_alone(const struct world *world) {
    return world->seed % MOST_CALLERS == 0 && !world->disturbed && !world->replanned &&
           !world->core->abandoned && !world->sights[SAW_MISMATCH];
}

static void check_directory(struct world *world, uint32_t id) {
    const struct core *core = world->core;
    for (struct block_id block = {id, 0}; directory_entry(core, block); block.partition++) {
        const struct block_entry *entry = directory_entry(core, block);
        uint32_t real = 0;
        uint32_t listed = 0;
        array_each (worker, &core->workers) {
            uint32_t executor = (*worker)->peer.executor;
            real |= (uint32_t)world->machines[executor].process.blocks[id][block.partition].present
                    << executor;
        }
        for (uint32_t i = 0; i < entry->copy_count; i++)
            listed |= 1U << entry->copies[i].at.executor;
        REQUIRE(world, real == listed, "block (%u, %u) is on executors %#x, and listed on %#x", id,
                block.partition, real, listed);
    }
}

void rules_check_job(struct world *world, const struct caller *caller) {
    check_accumulators(world, caller);
    if (!caller->submission.succeeded) {
        REQUIRE(world, is_excused(world, caller), "%s", caller->error.message);
        world->replanned = true;
        return;
    }
    world->sights[SAW_SUCCESS]++;
    check_answer(world, caller);
    /* When an action returns, the status shows every copy that it made. */
    for (uint32_t id = 1; is_alone(world) && id <= world->rdd_count; id++)
        check_directory(world, id);
}

/* ---- At rest ---- */

static void check_copies(struct world *world, const struct dataset *dataset, uint32_t partition) {
    const struct block_entry *entry = &dataset->blocks[partition];
    uint32_t wanted = dataset_wanted_copies(dataset);
    uint32_t hosts = 0;
    uint32_t all_hosts = 0;
    for (uint32_t i = 0; i < entry->copy_count; i++)
        hosts |= 1U << world->machines[entry->copies[i].at.executor].host;
    array_each (worker, &world->core->workers)
        all_hosts |= 1U << world->machines[(*worker)->peer.executor].host;
    REQUIRE(world, entry->copy_count >= MIN(wanted, world->core->workers.count),
            "block (%u, %u) was left with %u copies", dataset->node->id, partition,
            entry->copy_count);
    REQUIRE(world, __builtin_popcount(hosts) >= MIN((int)wanted, __builtin_popcount(all_hosts)),
            "copies of block (%u, %u) share a host", dataset->node->id, partition);
}

void rules_check_rest(struct world *world) {
    for (uint32_t id = 1; id <= world->rdd_count; id++) {
        check_directory(world, id);
        const struct dataset *dataset = lineage_find(world->core, id);
        if (world->copies_were_denied || !dataset->blocks) continue;
        for (uint32_t i = 0; i < dataset->node->partitions; i++)
            if (dataset->blocks[i].copy_count) check_copies(world, dataset, i);
    }
}

void rules_check_nothing_left(struct world *world) {
    array_each (worker, &world->core->workers) {
        const struct process *process = &world->machines[(*worker)->peer.executor].process;
        for (uint32_t id = 1; id <= world->node_count; id++) {
            bool kept = process->nodes[id].defined;
            for (size_t i = 0; i < MOST_PARTITIONS; i++) kept |= process->blocks[id][i].present;
            REQUIRE(world, !kept, "executor %u still has RDD %u", (*worker)->peer.executor, id);
        }
    }
}
