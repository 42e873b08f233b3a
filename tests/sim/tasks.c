/* A task on an executor. It runs until it must wait, for the driver or for time to pass, and is
 * then run again from the top; its steps remember how far each had come. */
#include "sim/world.h"

struct value value_begin(struct block_id block, uint64_t generation) {
    return (struct value){.hash = mix64(mix64(block_accumulator(block)) + generation)};
}

void value_add(struct value *value, const struct value *input) {
    value->hash = mix64(value->hash) + input->hash;
    value->mixed |= input->mixed;
    for (size_t i = 0; i < MOST_NONDETERMINISTIC; i++) {
        for (size_t j = 0; j < MOST_PARTITIONS; j++) {
            uint16_t run = input->runs[i][j];
            value->mixed |= run && value->runs[i][j] && run != value->runs[i][j];
            if (run) value->runs[i][j] = run;
        }
    }
}

struct running {
    struct world *world;
    struct machine *machine;
    struct model_task *task;
    bool crashed;
    bool killed;
};

/* These four return false, as does every function below that has not finished. */

static bool stop(struct running *running, enum task_outcome outcome) {
    running->task->end.outcome = outcome;
    return false;
}

static bool ask_driver(struct running *running, struct message call) {
    call.call = running->task->head.id;
    world_tell_driver(running->world, running->machine->peer, &call);
    return false;
}

static bool resume_after(struct running *running, uint64_t time) {
    world_schedule(running->world, time,
                   (struct timed_event){.kind = TASK_RESUMES,
                                        .peer = running->machine->peer,
                                        .task = running->task->head.id});
    return false;
}

static bool take_time(struct running *running) {
    struct world *world = running->world;
    struct machine *machine = running->machine;
    uint64_t time = some_time(world, 3 * MILLISECOND);
    if (world->now < machine->crawls_until) time += 150 * MILLISECOND;
    if (machine->stalls_next_step) time += SECOND + below(world, SECOND);
    machine->stalls_next_step = false;
    return resume_after(running, time);
}

static struct model_step *step_of(const struct running *running, struct block_id block) {
    return &running->task->steps[block.node][block.partition];
}

static bool miss(struct running *running, enum task_outcome outcome, struct block_id block,
                 struct peer holder) {
    running->task->end.missing = block;
    running->task->end.holder = holder;
    return stop(running, outcome);
}

static bool read_shuffle(struct running *running, uint32_t shuffle, struct value *value) {
    const struct model_task *task = running->task;
    struct block_id all = {shuffle, ALL_PARTITIONS};
    if (task->status != REPLY_OK) return miss(running, TASK_MISSING_INPUT, all, DRIVER);
    for (struct block_id map = {shuffle, 0}; map.partition < task->peer_count; map.partition++) {
        struct peer peer = task->peers[map.partition];
        struct machine *holder = machine_reach(running->world, running->machine, peer);
        if (!holder) return miss(running, TASK_UNREACHABLE, all, peer);
        const struct value *output = machine_read(running->world, holder, map);
        if (!output) return miss(running, TASK_MISSING_INPUT, map, peer);
        value_add(value, output);
    }
    return true;
}

static bool apply_defect(struct running *running, enum defect defect) {
    bool first = running->task->head.attempt < 2;
    if (defect == DEFECT_FAILS || (defect == DEFECT_FAILS_AT_FIRST && first))
        return stop(running, TASK_FAILED);
    running->crashed = defect == DEFECT_CRASHES || (defect == DEFECT_CRASHES_AT_FIRST && first);
    running->task->hung = defect == DEFECT_HANGS;
    running->killed = defect == DEFECT_GETS_KILLED;
    return !running->crashed && !running->killed && !running->task->hung;
}

static bool produce(struct running *running, struct block_id block);

static bool compute(struct running *running, struct block_id block) {
    struct world *world = running->world;
    const struct plan_entry *entry = &world->plan[block.node];
    const struct node *node = entry->node;
    struct value value = value_begin(block, running->machine->process.nodes[block.node].generation);
    for (uint32_t i = 0; i < node_input_count(node, block.partition); i++) {
        struct block_id input = node_input(node, block.partition, i);
        if (!produce(running, input)) return false;
        value_add(&value, &step_of(running, input)->value);
    }
    if (node->dependency == DEPENDS_SHUFFLE && !read_shuffle(running, node->parents[0].id, &value))
        return false;
    if (block.partition == 0 && !apply_defect(running, entry->defect)) return false;
    if (entry->nondeterministic)
        value.runs[entry->nondeterministic - 1][block.partition] = ++world->last_run;
    step_of(running, block)->value = value;
    return true;
}

static bool read_copy(struct running *running, struct block_id block, struct peer peer) {
    struct machine *holder = machine_reach(running->world, running->machine, peer);
    const struct value *value = holder ? machine_read(running->world, holder, block) : NULL;
    if (!value ||
        (holder != running->machine && value_digest(value) != running->task->location.digest))
        return false;
    *step_of(running, block) = (struct model_step){.phase = PHASE_DONE, .value = *value};
    return true;
}

static uint32_t replicate(struct running *running, struct block_id block) {
    const struct model_step *step = step_of(running, block);
    uint32_t made = 0;
    for (uint32_t i = 0; i < running->task->peer_count && made + 1 < rdd_level_copies(step->level);
         i++) {
        struct machine *peer =
            machine_reach(running->world, running->machine, running->task->peers[i]);
        made += peer && machine_take_copy(running->world, peer, block, step->epoch, &step->value);
    }
    return made;
}

static bool publish(struct running *running, struct block_id block, bool is_map_output) {
    struct machine *machine = running->machine;
    const struct model_step *step = step_of(running, block);
    struct held_block *copy = &machine->process.blocks[block.node][block.partition];
    if (is_map_output && machine->bad_disk) return stop(running, TASK_NO_STORAGE);
    if (is_map_output && copy->present &&
        value_digest(&copy->value) != value_digest(&step->value)) {
        machine_report(running->world, machine,
                       (struct block_report){block, .event = BLOCK_COMPUTED}, &copy->value);
        return true;
    }
    if (!is_map_output) rules_check_computation(running->world, block, running->task->head.id);
    struct block_report report = {block, BLOCK_COMPUTED, step->epoch,
                                  .copy_count = replicate(running, block)};
    if (copy->drops == step->drops && step->epoch == machine->process.epochs[block.node] &&
        (is_map_output || !machine->full))
        *copy = (struct held_block){.present = true, .drops = copy->drops, .value = step->value};
    machine_report(running->world, machine, report, &step->value);
    return true;
}

static bool locate(struct running *running, struct block_id block, uint64_t since) {
    step_of(running, block)->was_missing =
        running->world->plan[block.node].computations[block.partition] == 0;
    struct locate_block request = {.block = block,
                                   .epoch = step_of(running, block)->epoch,
                                   .task = running->task->head.id,
                                   .since = since};
    return ask_driver(running, (struct message){.kind = MSG_LOCATE_BLOCK, .locate_block = request});
}

static bool begin(struct running *running, struct block_id block) {
    const struct process *process = &running->machine->process;
    const struct node *node = running->world->plan[block.node].node;
    struct model_step *step = step_of(running, block);
    if (!process->nodes[block.node].defined) {
        REQUIRE(running->world,
                running->task->cancelled || block.node != running->task->head.block.node,
                "a task came before its own node");
        running->world->coverage[SAW_NODE_FETCHED]++;
        if (!step->fetched_node) {
            step->fetched_node = true;
            return ask_driver(running,
                              (struct message){.kind = MSG_FETCH_NODE, .node = block.node});
        }
        REQUIRE(running->world, running->task->cancelled, "a task needs an undefined node");
        return stop(running, TASK_FAILED);
    }
    *step = (struct model_step){.phase = PHASE_LOCATED,
                                .level = process->nodes[block.node].level,
                                .epoch = process->nodes[block.node].epoch,
                                .drops = process->blocks[block.node][block.partition].drops};
    if (step->level && running->task->cancelled) return stop(running, TASK_CANCELLED);
    if (step->level)
        return read_copy(running, block, running->machine->peer) || locate(running, block, 0);
    return node->dependency != DEPENDS_SHUFFLE ||
           ask_driver(running, (struct message){.kind = MSG_LOCATE_MAPS,
                                                .locate_maps.node = node->parents[0].id});
}

/* The program never persists a shuffle's read itself, so each step has one kind of reply. */
static bool produce(struct running *running, struct block_id block) {
    struct model_step *step = step_of(running, block);
    bool is_map_output = running->world->plan[block.node].node->op == OP_SHUFFLE_WRITE;
    if (step->phase == PHASE_FRESH && !begin(running, block)) return false;
    if (step->phase == PHASE_LOCATED) {
        bool was_missing = step->was_missing;
        for (uint32_t i = 0; step->level && i < running->task->peer_count; i++)
            if (read_copy(running, block, running->task->peers[i])) {
                running->world->coverage[SAW_SHARED_BLOCK] += was_missing;
                return true;
            }
        if (step->level && running->task->peer_count)
            return locate(running, block, running->task->location.as_of);
        if (step->level && running->task->cancelled) return stop(running, TASK_CANCELLED);
        step->phase = PHASE_COMPUTING;
        /* A reducer may be slow to use the locations that it was given. */
        bool reads_shuffle = running->world->plan[block.node].node->dependency == DEPENDS_SHUFFLE;
        if (reads_shuffle && running->world->has_slow_reducers && one_in(running->world, 4))
            return resume_after(running, 300 * MILLISECOND);
    }
    if (step->phase == PHASE_COMPUTING) {
        if (!compute(running, block)) return false;
        step->phase = step->level || is_map_output ? PHASE_COMPUTED : PHASE_DONE;
        if (rdd_level_copies(step->level) > 1)
            return ask_driver(running,
                              (struct message){.kind = MSG_PLACE_BLOCK, .block_id = block});
        if (step->phase == PHASE_COMPUTED) return take_time(running);
    }
    if (step->phase == PHASE_COMPUTED && !publish(running, block, is_map_output)) return false;
    step->phase = PHASE_DONE;
    return true;
}

static void finish(struct world *world, struct machine *machine, struct model_task *task) {
    struct block_id block = task->head.block;
    struct accumulator_update update = {result_accumulator(block.node), .integer = 1};
    struct message end = {
        .kind = MSG_TASK_END, .task_end = task->end, .payload = rdd_text("bad luck")};
    end.task_end.id = task->head.id;
    end.task_end.nanoseconds = world->now - task->started_at;
    if (task->end.outcome == TASK_SUCCEEDED)
        end.payload = (rdd_bytes){(const char *)&update, sizeof update};
    /* A task that fails may have sent rows too. */
    const struct value *value = &task->steps[block.node][block.partition].value;
    if (world->plan[block.node].node->op != OP_SHUFFLE_WRITE)
        world_tell_driver(world, machine->peer,
                          &(struct message){.kind = MSG_TASK_ROWS,
                                            .task = task->head,
                                            .payload = {(const char *)value, sizeof *value}});
    world_tell_driver(world, machine->peer, &end);

    struct process *process = &machine->process;
    size_t kept = 0;
    array_each (other, &process->tasks)
        if (*other != task) process->tasks.items[kept++] = *other;
    process->tasks.count = kept;
    free(task);
    tasks_start_waiting(world, machine);
}

struct model_task *tasks_find(const struct machine *machine, uint64_t id) {
    array_each (task, &machine->process.tasks)
        if ((*task)->head.id == id) return *task;
    return NULL;
}

void tasks_resume(struct world *world, struct machine *machine, uint64_t id) {
    struct running running = {world, machine, .task = tasks_find(machine, id)};
    struct model_task *task = running.task;
    REQUIRE(world, task, "a task that has ended was resumed");
    if (!task) return;
    /* A cancelled task notices only now and then. */
    if (task->cancelled && one_in(world, 2)) task->end.outcome = TASK_CANCELLED;
    if (task->end.outcome || produce(&running, task->head.block) || task->end.outcome)
        finish(world, machine, task);
    if (running.killed) machine_kill(world, machine, 0);
    if (!running.crashed) return;
    rules_check_crash(world, id);
    machine_kill(world, machine, id);
}

void tasks_start_waiting(struct world *world, struct machine *machine) {
    for (size_t i = 0; i < MIN(machine->process.tasks.count, machine->threads); i++) {
        struct model_task *task = machine->process.tasks.items[i];
        if (task->started_at) continue;
        task->started_at = world->now;
        take_time(&(struct running){world, machine, .task = task});
    }
}
