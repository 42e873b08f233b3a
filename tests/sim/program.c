/* A random program: a graph of RDDs, then actions from several threads, with changes of level,
 * refreshes and cancellations in between. */
#include "sim/world.h"

enum { MOST_RDDS = 20, MOST_ACTIONS = MOST_NODES - MOST_RDDS - 1 };

static void define(struct world *world, struct node sketch) {
    struct plan_entry *entry = &world->plan[sketch.id];
    sketch.parameters = (rdd_bytes){(const char *)&entry->generation, sizeof entry->generation};
    const struct node *node = node_new(&sketch);
    if (entry->node) node_release(entry->node);
    entry->node = node;
    world_say(world, "RDD %u: operator %u, level %#x, %u partitions, parents %u and %u", node->id,
              node->op, node->level, node->partitions, node->parent_count ? node->parents[0].id : 0,
              node->parent_count > 1 ? node->parents[1].id : 0);
    struct event event = {.kind = EVENT_DEFINE, .node = node};
    node_encode(node, &event.encoded, &world->violation);
    world_step(world, event);
}

static struct parent add(struct world *world, struct node sketch) {
    sketch.id = ++world->node_count;
    sketch.epoch = sketch.level != RDD_NONE;
    define(world, sketch);
    return (struct parent){sketch.id, sketch.partitions};
}

static rdd_level some_level(struct world *world) {
    return RDD_USE_MEMORY | RDD_COPIES(1 + below(world, 2) + one_in(world, 6));
}

/* Mostly a recent one, so that lineage grows deep. */
static struct parent some_rdd(struct world *world, uint32_t last) {
    for (;;) {
        const struct node *node =
            world->plan[last - below(world, one_in(world, 2) ? last : MIN(last, 3))].node;
        if (node->op != OP_SHUFFLE_WRITE && node->op != OP_COUNT)
            return (struct parent){node->id, node->partitions};
    }
}

static void add_shuffle(struct world *world, struct parent parent) {
    struct parent write = add(world, (struct node){.op = OP_SHUFFLE_WRITE,
                                                   .partitions = parent.partitions,
                                                   .parents = &parent,
                                                   .parent_count = 1});
    add(world, (struct node){.op = OP_SHUFFLE_READ,
                             .dependency = DEPENDS_SHUFFLE,
                             .partitions = 1 + below(world, MOST_PARTITIONS),
                             .parents = &write,
                             .parent_count = 1});
}

static void add_rdd(struct world *world) {
    struct node sketch = {.op = OP_RANGE,
                          .partitions = 1 + below(world, MOST_PARTITIONS),
                          .level = one_in(world, 2) ? some_level(world) : RDD_NONE};
    if (world->node_count == 0 || one_in(world, 10)) {
        add(world, sketch);
        return;
    }
    struct parent parents[] = {some_rdd(world, world->node_count),
                               some_rdd(world, world->node_count)};
    uint32_t shape = below(world, 8);
    if (shape < 3) {
        add_shuffle(world, parents[0]);
        return;
    }
    sketch.op = OP_MAP;
    sketch.parents = parents;
    sketch.parent_count = 2;
    if (shape == 3) {
        sketch.dependency = DEPENDS_CONCAT;
        sketch.partitions = MIN(sketch.partitions, parents[0].partitions + parents[1].partitions);
    } else if (shape == 4 && parents[0].partitions * parents[1].partitions <= MOST_PARTITIONS) {
        sketch.dependency = DEPENDS_CARTESIAN;
        sketch.partitions = parents[0].partitions * parents[1].partitions;
    } else {
        sketch.partitions = parents[0].partitions;
        sketch.parent_count = parents[0].partitions == parents[1].partitions ? 2 : 1;
    }
    add(world, sketch);
}

void program_begin(struct world *world) {
    for (uint32_t wanted = 2 + below(world, MOST_RDDS - 2); world->node_count < wanted;)
        add_rdd(world);
    world->rdd_count = world->node_count;
    for (uint32_t nondeterministic = one_in(world, 3) ? MOST_NONDETERMINISTIC : 0; nondeterministic;
         nondeterministic--) {
        struct plan_entry *entry = &world->plan[1 + below(world, world->rdd_count)];
        if (entry->node->level || entry->node->op == OP_SHUFFLE_WRITE)
            entry->nondeterministic = nondeterministic;
    }
    /* Only a supervisor can name a culprit, or end a task that hangs. */
    if (one_in(world, 4))
        world->plan[1 + below(world, world->rdd_count)].defect =
            world->config.supervised ? 1 + below(world, DEFECT_HANGS) : DEFECT_FAILS_AT_FIRST;
    world->actions_left = 1 + below(world, MOST_ACTIONS);
    world_schedule(world, 0, (struct timed_event){.kind = PROGRAM_ACTS});
}

bool program_derives(const struct world *world, uint32_t node, uint32_t ancestor) {
    uint64_t lineage = (uint64_t)1 << node;
    for (uint32_t id = node; id > ancestor; id--)
        for (uint32_t i = 0; lineage >> id & 1 && i < world->plan[id].node->parent_count; i++)
            lineage |= (uint64_t)1 << world->plan[id].node->parents[i].id;
    return lineage >> ancestor & 1;
}

static void submit(struct world *world, struct caller *caller) {
    struct parent source = some_rdd(world, world->rdd_count);
    struct parent result = add(world, (struct node){.op = OP_COUNT,
                                                    .has_effects = one_in(world, 6),
                                                    .partitions = source.partitions,
                                                    .parents = &source,
                                                    .parent_count = 1});
    uint32_t first = one_in(world, 4) ? below(world, result.partitions) : 0;
    uint32_t count = result.partitions - first;
    *caller = (struct caller){
        .busy = true,
        .submission = {.request = {"count", result.id, first,
                                   one_in(world, 6) ? below(world, count + 1) : count,
                                   .internal = one_in(world, 5)},
                       .results = caller->results,
                       .error = &caller->error}};
    world->actions_left--;
    world_step(world, (struct event){.kind = EVENT_SUBMIT, .submission = &caller->submission});
}

void program_job_ended(struct world *world, struct submission *submission) {
    struct caller *caller = CONTAINER_OF(submission, struct caller, submission);
    world_say(world, "the job on RDD %u ends. %s", submission->request.node, caller->error.message);
    REQUIRE(world, caller->busy, "a job ended twice");
    rules_check_job(world, caller);
    for (size_t i = 0; i < MOST_PARTITIONS; i++) buffer_fini(&caller->results[i]);
    caller->busy = false;
}

static void release(struct world *world, uint32_t id) {
    if (id == 0 || world->plan[id].released) return;
    world->plan[id].released = true;
    world_step(world, (struct event){.kind = EVENT_RELEASE, .id = id});
}

void program_release_all(struct world *world) {
    program_cancel(world);
    for (uint32_t id = world->node_count; id; id--) release(world, id);
}

void program_cancel(struct world *world) {
    for (size_t i = 0; i < MOST_CALLERS; i++) world->callers[i].cancelled = true;
    world_step(world, (struct event){.kind = EVENT_CANCEL});
}

static void change_level(struct world *world, struct plan_entry *entry) {
    if (entry->nondeterministic || entry->node->op == OP_SHUFFLE_WRITE ||
        entry->node->op == OP_SHUFFLE_READ)
        return;
    struct node sketch = *entry->node;
    sketch.level = sketch.level && one_in(world, 2) ? RDD_NONE : some_level(world);
    sketch.epoch++;
    entry->resets++;
    world->replanned = true;
    define(world, sketch);
}

static void refresh(struct world *world, struct plan_entry *entry) {
    if (entry->node->op != OP_RANGE) return;
    uint32_t id = entry->node->id;
    for (uint32_t other = id; other <= world->rdd_count; other++)
        world->plan[other].resets += program_derives(world, other, id);
    world->seen = (struct value){0};
    world->replanned = true;
    entry->generation++;
    struct node sketch = *entry->node;
    sketch.refreshes++;
    define(world, sketch);
}

/* As a user would, once a job that may never end has taken long. */
static bool gives_up_waiting(struct world *world, const struct caller *caller) {
    for (uint32_t id = 1; caller->busy && id <= world->rdd_count; id++)
        if (world->plan[id].defect == DEFECT_HANGS &&
            program_derives(world, caller->submission.request.node, id))
            return one_in(world, 30);
    return false;
}

void program_act(struct world *world) {
    if (program_is_done(world)) return;
    struct caller *caller = &world->callers[below(world, 1 + world->seed % MOST_CALLERS)];
    struct plan_entry *entry = &world->plan[1 + below(world, world->rdd_count)];
    /* A job that is disturbed without end may rightly give up. */
    uint32_t choice = world->interventions < 8 ? below(world, 100) : 100;
    world->interventions += choice < 7;
    if (choice < 4) {
        change_level(world, entry);
    } else if (choice < 6) {
        refresh(world, entry);
    } else if (choice < 7 || gives_up_waiting(world, caller)) {
        program_cancel(world);
    } else if (!caller->busy && world->actions_left) {
        release(world, caller->submission.request.node);
        submit(world, caller);
    }
    world_schedule(world, some_time(world, 10 * MILLISECOND),
                   (struct timed_event){.kind = PROGRAM_ACTS});
}

bool program_is_done(const struct world *world) {
    for (size_t i = 0; i < MOST_CALLERS; i++)
        if (world->callers[i].busy) return false;
    return world->actions_left == 0;
}
