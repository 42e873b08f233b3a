/* Models of executors and supervisors, as the driver sees them. Traffic between executors is not
 * modelled as messages: one reads or writes the other's state directly, if that one would answer.
 */
#include "sim/world.h"

#include <stdio.h>

void machine_clear(struct machine *machine) {
    array_each (task, &machine->process.tasks) free(*task);
    array_fini(&machine->process.tasks);
    memset(&machine->process, 0, sizeof machine->process);
}

void machine_add(struct world *world, uint32_t host, bool is_too_small) {
    uint32_t id = ++world->machine_count;
    bool joins = id > world->config.executor_count;
    struct machine *machine = &world->machines[id];
    machine->peer.executor = id;
    machine->host = host;
    /* With more threads than the others, a joiner would have less working memory. */
    machine->threads = joins ? 1 : 1 + below(world, 3);
    machine->is_too_small = is_too_small;
    machine->supervisor_alive = joins || world->config.supervised;
    machine_start(world, machine);
}

void machine_start(struct world *world, struct machine *machine) {
    if (machine->peer.incarnation && !machine->supervisor_alive) return;
    machine->peer.incarnation++;
    machine->process.alive = true;
    machine->outbound_at = 0; /* a new link, which may overtake the old one */
    struct hello hello = {.threads = machine->threads,
                          .memory = machine->is_too_small ? GIB / 4 : GIB};
    snprintf(hello.host, sizeof hello.host, "host%u", machine->host);
    world_tell_driver(
        world, machine->peer,
        &(struct message){.kind = MSG_HELLO, .payload = {(const char *)&hello, sizeof hello}});
    world_schedule(world, 0,
                   (struct timed_event){.kind = EXECUTOR_SENDS_HEARTBEAT, .peer = machine->peer});
}

void machine_kill(struct world *world, struct machine *machine, uint64_t task) {
    if (!machine->process.alive) return;
    world_say(world, "executor %u.%u dies", machine->peer.executor, machine->peer.incarnation);
    world->disturbed = true;
    world->kills++;
    machine_clear(machine);
    if (one_in(world, 3)) machine->severed = machine->peer.incarnation;
    world_tell_driver(world, machine->peer, NULL);
    if (!machine->supervisor_alive) return;
    struct message died = {.kind = MSG_DIED,
                           .died = {machine->peer.incarnation, .restarting = true, .task = task},
                           .payload = rdd_text(task ? "got SIGSEGV" : "got SIGKILL")};
    /* The supervisor's report may arrive long after the restart. */
    uint64_t told = world->now + (one_in(world, 4) ? some_time(world, 20 * MILLISECOND) : 0);
    machine->supervisor_at = MAX(machine->supervisor_at, told);
    world_tell_driver(world, (struct peer){machine->peer.executor, 0}, &died);
    world_schedule(world, some_time(world, 5 * MILLISECOND),
                   (struct timed_event){.kind = EXECUTOR_STARTS, .peer = machine->peer});
}

/* The executor and its supervisor end for good. */
static void leave(struct world *world, struct machine *machine) {
    if (machine->process.alive) world_tell_driver(world, machine->peer, NULL);
    if (machine->supervisor_alive)
        world_tell_driver(world, (struct peer){machine->peer.executor, 0}, NULL);
    machine->supervisor_alive = false;
    machine_clear(machine);
}

void machine_supervise(struct world *world, struct machine *machine,
                       const struct message *message) {
    if (message->kind == MSG_RETIRE) {
        REQUIRE(world, machine->was_asked_to_drain || machine->is_too_small,
                "executor %u was retired after a few deaths", machine->peer.executor);
        world->coverage[SAW_REFUSAL] += machine->is_too_small;
        leave(world, machine);
        return;
    }
    if (machine->supervisor_alive && peer_equal(message->peer, machine->peer))
        machine_kill(world, machine, 0);
}

struct machine *machine_reach(struct world *world, const struct machine *from, struct peer peer) {
    struct machine *to = &world->machines[peer.executor];
    if (!to->process.alive || !peer_equal(to->peer, peer)) return NULL;
    if (to == from) return to;
    REQUIRE(world, from->process.known[peer.executor] >= peer.incarnation,
            "executor %u was sent to a peer it has not been told of", from->peer.executor);
    bool severed = from->cut_off || to->cut_off || from->cannot_reach[peer.executor];
    bool given_up = from->process.given_up[peer.executor] >= peer.incarnation ||
                    to->process.given_up[from->peer.executor] >= from->peer.incarnation;
    return severed || given_up || to->process.frozen_until > world->now ? NULL : to;
}

/* ---- Blocks ---- */

static struct held_block *held(struct machine *machine, struct block_id block) {
    return &machine->process.blocks[block.node][block.partition];
}

uint64_t value_digest(const struct value *value) {
    uint64_t digest = value->hash;
    for (size_t i = 0; i < MOST_NONDETERMINISTIC; i++)
        for (size_t j = 0; j < MOST_PARTITIONS; j++) digest = mix64(digest + value->runs[i][j]);
    return digest;
}

void machine_report(struct world *world, struct machine *machine, struct block_report report,
                    const struct value *value) {
    struct accumulator_update update = {block_accumulator(report.block), .integer = 1};
    struct message message = {.kind = MSG_BLOCK, .block = report};
    if (report.event != BLOCK_COMPUTED)
        message.block.epoch = machine->process.epochs[report.block.node];
    message.block.memory_bytes = held(machine, report.block)->present;
    if (value) {
        message.block.digest = value_digest(value);
        message.payload = (rdd_bytes){(const char *)&update, sizeof update};
    }
    world_tell_driver(world, machine->peer, &message);
}

const struct value *machine_read(struct world *world, struct machine *machine,
                                 struct block_id block) {
    struct held_block *copy = held(machine, block);
    if (copy->present && copy->corrupt) {
        copy->present = false;
        machine_report(world, machine, (struct block_report){block, .event = BLOCK_CORRUPT}, NULL);
    }
    return copy->present ? &copy->value : NULL;
}

static void drop(struct world *world, struct machine *machine, struct block_id which, bool report) {
    for (struct block_id block = {which.node, 0}; block.partition < MOST_PARTITIONS;
         block.partition++) {
        if (which.partition != ALL_PARTITIONS && which.partition != block.partition) continue;
        struct held_block *copy = held(machine, block);
        bool was_present = copy->present;
        *copy = (struct held_block){.drops = copy->drops + 1};
        if (was_present && report)
            machine_report(world, machine, (struct block_report){block, .event = BLOCK_MOVED},
                           NULL);
    }
}

/* False if the epoch has passed. */
static bool begin_epoch(struct world *world, struct machine *machine, uint32_t node,
                        uint32_t epoch) {
    uint32_t *latest = &machine->process.epochs[node];
    if (epoch > *latest) drop(world, machine, (struct block_id){node, ALL_PARTITIONS}, false);
    *latest = MAX(*latest, epoch);
    return epoch == *latest;
}

bool machine_take_copy(struct world *world, struct machine *machine, struct block_id block,
                       uint32_t epoch, const struct value *value) {
    if (!begin_epoch(world, machine, block.node, epoch) || machine->full) return false;
    struct held_block *copy = held(machine, block);
    *copy = (struct held_block){.present = true, .drops = copy->drops, .value = *value};
    machine_report(world, machine, (struct block_report){block, .event = BLOCK_COPIED}, value);
    return true;
}

void machine_repair(struct world *world, struct machine *machine, struct repair repair) {
    struct machine *source = machine_reach(world, machine, repair.source);
    const struct value *value = source ? machine_read(world, source, repair.block) : NULL;
    repair.succeeded =
        value && machine_take_copy(world, machine, repair.block, repair.epoch, value);
    world_tell_driver(world, machine->peer,
                      &(struct message){.kind = MSG_REPAIR_END, .repair = repair});
}

/* ---- Messages from the driver ---- */

static void define(struct world *world, struct machine *machine, rdd_bytes encoded) {
    const struct node *node = node_decode(encoded, &world->violation);
    if (!node) return;
    struct process *process = &machine->process;
    REQUIRE(world, node->epoch >= process->nodes[node->id].epoch,
            "an older version of a node came after a newer one");
    begin_epoch(world, machine, node->id, node->epoch);
    process->nodes[node->id].defined = true;
    process->nodes[node->id].level = node->level;
    process->nodes[node->id].epoch = node->epoch;
    process->nodes[node->id].generation = read_u64(&(struct reader){.rest = node->parameters});
    node_release(node);
}

static void add_peers(struct process *process, rdd_bytes payload) {
    const struct peer_address *peers = (const void *)payload.data;
    for (size_t i = 0; i < payload.size / sizeof *peers; i++)
        process->known[peers[i].peer.executor] = peers[i].peer.incarnation;
}

static void accept_task(struct world *world, struct machine *machine, struct task_head head) {
    struct model_task *task = xcalloc(1, sizeof *task);
    task->head = head;
    array_push(&machine->process.tasks, task);
    tasks_start_waiting(world, machine);
}

static void accept_reply(struct world *world, struct machine *machine,
                         const struct message *message) {
    struct model_task *task = tasks_find(machine, message->call);
    task->status = message->status;
    task->location = message->block_location;
    task->peer_count = (uint32_t)(message->payload.size / sizeof(struct peer));
    if (task->peer_count) memcpy(task->peers, message->payload.data, message->payload.size);
    tasks_resume(world, machine, task->head.id);
}

void machine_receive(struct world *world, struct machine *machine, const struct message *message) {
    struct process *process = &machine->process;
    REQUIRE(world, process->welcomed == (message->kind != MSG_WELCOME),
            "the welcome was not first");

    switch (message->kind) {
    case MSG_WELCOME:
        REQUIRE(world, !machine->is_too_small, "an executor with too little memory was let in");
        world->coverage[SAW_JOIN] += machine->peer.executor > world->config.executor_count;
        process->welcomed = true;
        break;
    case MSG_STOP:
        REQUIRE(world, machine->was_asked_to_drain, "an executor was stopped unasked");
        world->coverage[SAW_DRAIN]++;
        leave(world, machine);
        break;
    /* A replica is one step in this model, so none is ever on its way. */
    case MSG_PEER_SLOW:
    case MSG_REFUSE_REPLICAS: break;
    case MSG_PEERS_UP: add_peers(process, message->payload); break;
    case MSG_PEER_DOWN:
        process->given_up[message->peer.executor] = message->peer.incarnation;
        break;
    case MSG_DEFINE: define(world, machine, message->payload); break;
    case MSG_RELEASE:
        process->nodes[message->node].defined = false;
        drop(world, machine, (struct block_id){message->node, ALL_PARTITIONS}, false);
        break;
    case MSG_DROP: drop(world, machine, message->block_id, true); break;
    case MSG_TASK: accept_task(world, machine, message->task); break;
    case MSG_CANCEL:
        if (tasks_find(machine, message->task.id))
            tasks_find(machine, message->task.id)->cancelled = true;
        break;
    case MSG_REPLY: accept_reply(world, machine, message); break;
    case MSG_REPAIR:
        REQUIRE(world, message->repair.epoch >= process->nodes[message->repair.block.node].epoch,
                "a repair was ordered for an earlier level");
        world_schedule(world, some_time(world, 2 * MILLISECOND),
                       (struct timed_event){.kind = REPAIR_FINISHES,
                                            .peer = machine->peer,
                                            .message = message_new(message, 0, NULL)});
        break;
    case MSG_BARRIER: world_tell_driver(world, machine->peer, message); break;
    default: REQUIRE(world, false, "an executor got message %u", message->kind);
    }
}
