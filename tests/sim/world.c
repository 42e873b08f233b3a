/* Virtual time, the network, and one run from start to end. */
#include "sim/world.h"

#include <inttypes.h>
#include <stdio.h>

/* Far more than any run needs, so a run that reaches it has hung. */
#define TIME_LIMIT (300 * SECOND)

void world_say(const struct world *world, const char *format, ...) {
    if (!world->verbose) return;
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "%11.6f ", (double)world->now / SECOND);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
}

/* ---- The schedule ---- */

static bool is_earlier(const struct timed_event *a, const struct timed_event *b) {
    return a->time != b->time ? a->time < b->time : a->order < b->order;
}

static void insert_event(struct world *world, struct timed_event timed) {
    array_push(&world->schedule, timed);
    struct timed_event *heap = world->schedule.items;
    size_t at = world->schedule.count - 1;
    for (; at && is_earlier(&timed, &heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = timed;
}

static struct timed_event take_next(struct world *world) {
    struct timed_event *heap = world->schedule.items;
    struct timed_event next = heap[0];
    struct timed_event last = array_pop(&world->schedule);
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < world->schedule.count; at = child) {
        child += child + 1 < world->schedule.count && is_earlier(&heap[child + 1], &heap[child]);
        if (!is_earlier(&heap[child], &last)) break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return next;
}

void world_schedule(struct world *world, uint64_t delay, struct timed_event timed) {
    timed.time = world->now + delay;
    timed.order = ++world->last_order;
    insert_event(world, timed);
}

/* ---- The network ---- */

/* `link_at` keeps a link's messages in order. */
static void transmit(struct world *world, uint64_t *link_at, struct timed_event timed,
                     const struct message *message) {
    if (world->machines[timed.peer.executor].cut_off) return;
    if (message) {
        char *payload;
        timed.message = message_new(message, message->payload.size, &payload);
        if (message->payload.size) memcpy(payload, message->payload.data, message->payload.size);
    }
    uint64_t arrival = world->now + some_time(world, world->latency);
    *link_at = MAX(*link_at, arrival);
    world_schedule(world, *link_at - world->now, timed);
}

void world_tell_driver(struct world *world, struct peer from, const struct message *message) {
    struct machine *machine = &world->machines[from.executor];
    struct timed_event arrival = {.kind = message ? DRIVER_RECEIVES : DRIVER_SEES_CLOSE,
                                  .peer = from};
    transmit(world, from.incarnation ? &machine->outbound_at : &machine->supervisor_at, arrival,
             message);
}

static void describe(const struct world *world, const char *way, struct peer peer,
                     const struct message *message) {
    if (!world->verbose || message->kind == MSG_HEARTBEAT) return;
    const char *kind = "message";
    struct block_id block = {0};
    uint64_t detail = message->kind;
    if (message->kind == MSG_TASK)
        kind = "task", block = message->task.block, detail = message->task.id;
    if (message->kind == MSG_BLOCK)
        kind = "block event", block = message->block.block, detail = message->block.event;
    if (message->kind == MSG_DROP) kind = "drop", block = message->block_id;
    if (message->kind == MSG_TASK_END) kind = "end of task", detail = message->task_end.id;
    world_say(world, "%s %u.%u: %s %" PRIu64 " (%u, %u)", way, peer.executor, peer.incarnation,
              kind, detail, block.node, block.partition);
}

static void carry_out(struct world *world, const struct command *command) {
    struct machine *machine = &world->machines[command->peer.executor];
    uint64_t mark = (uint64_t)command->kind << 8 | command->peer.executor;
    switch (command->kind) {
    case COMMAND_SEND:
        mark = mark << 8 | command->message.kind;
        /* A task that is cancelled before its crash is known is not blamed for it. */
        if (command->message.kind == MSG_CANCEL) world->crashes.count = 0;
        describe(world, "to", command->peer, &command->message);
        transmit(world, &machine->inbound_at,
                 (struct timed_event){.kind = command->peer.incarnation ? EXECUTOR_RECEIVES
                                                                        : SUPERVISOR_RECEIVES,
                                      .peer = command->peer},
                 &command->message);
        break;
    case COMMAND_DROP_PEER:
        machine->dropped = MAX(machine->dropped, command->peer.incarnation);
        break;
    case COMMAND_END_JOB: program_job_ended(world, command->submission); break;
    case COMMAND_RESULT: break;
    case COMMAND_LOG: rules_check_log_event(world, &command->logged); break;
    case COMMAND_ABORT: REQUIRE(world, false, "the driver aborted: %s", command->reason); break;
    }
    world->trace = mix64(world->trace ^ world->now) + mark;
}

void world_step(struct world *world, struct event event) {
    struct commands commands = core_step(world->core, &event, world->now);
    for (size_t i = 0; i < commands.count; i++) carry_out(world, &commands.items[i]);
    bool routine = event.kind == EVENT_TICK ||
                   (event.kind == EVENT_MESSAGE && event.message->kind == MSG_HEARTBEAT);
    if (commands.count || !routine) rules_check_step(world);
}

/* ---- Timed events ---- */

static void reach_driver(struct world *world, const struct timed_event *timed) {
    struct peer from = timed->peer;
    const struct machine *machine = &world->machines[from.executor];
    bool stale = from.incarnation && from.incarnation <= machine->dropped;
    if (stale && !world->delivers_stale) return;
    if (!timed->message) {
        world_say(world, "link to %u.%u closes", from.executor, from.incarnation);
        world_step(world, (struct event){.kind = EVENT_CLOSED, .peer = from, .reason = "closed"});
    } else if (!from.incarnation || from.incarnation != machine->severed) {
        world->coverage[SAW_STALE_MESSAGE] += stale;
        describe(world, "from", from, timed->message);
        world_step(world,
                   (struct event){.kind = EVENT_MESSAGE, .peer = from, .message = timed->message});
    }
}

static void reach_executor(struct world *world, const struct timed_event *timed) {
    struct machine *machine = &world->machines[timed->peer.executor];
    if (!machine->process.alive || !peer_equal(machine->peer, timed->peer)) return;
    if (timed->kind == EXECUTOR_RECEIVES) machine_receive(world, machine, timed->message);
    if (timed->kind == TASK_RESUMES) tasks_resume(world, machine, timed->task);
    if (timed->kind == REPAIR_FINISHES) machine_repair(world, machine, timed->message->repair);
    if (timed->kind != EXECUTOR_SENDS_HEARTBEAT) return;
    world_tell_driver(world, machine->peer, &(struct message){.kind = MSG_HEARTBEAT});
    world_schedule(world, HEARTBEAT_TIMEOUT / 4, *timed);
}

static void dispatch(struct world *world, const struct timed_event *timed) {
    struct machine *machine = &world->machines[timed->peer.executor];
    switch (timed->kind) {
    case DRIVER_RECEIVES:
    case DRIVER_SEES_CLOSE: reach_driver(world, timed); break;
    case DRIVER_TICKS:
        world_step(world, (struct event){.kind = EVENT_TICK});
        world_schedule(world, core_tick_interval(world->core), *timed);
        break;
    case PROGRAM_ACTS: program_act(world); break;
    case SUPERVISOR_RECEIVES: machine_supervise(world, machine, timed->message); break;
    case EXECUTOR_STARTS: machine_start(world, machine); break;
    case FAULT_OCCURS: faults_inject(world); break;
    default: reach_executor(world, timed);
    }
}

/* When the process that it concerns will be running again. A driver that wakes sees its overdue
 * timer before its sockets, which is the harder order. */
static uint64_t earliest_time(const struct world *world, const struct timed_event *timed) {
    const struct machine *machine = &world->machines[timed->peer.executor];
    if (timed->kind <= PROGRAM_ACTS) return world->paused_until + (timed->kind != DRIVER_TICKS);
    bool current = machine->process.alive && peer_equal(machine->peer, timed->peer);
    return timed->kind <= REPAIR_FINISHES && current ? machine->process.frozen_until : 0;
}

static void run_one(struct world *world) {
    struct timed_event timed = take_next(world);
    world->now = timed.time;
    timed.time = earliest_time(world, &timed);
    if (timed.time > world->now) {
        insert_event(world, timed);
        return;
    }
    dispatch(world, &timed);
    if (timed.message) message_free(timed.message);
    REQUIRE(world, world->now < TIME_LIMIT, "a job never ended");
}

static bool rules_hold(const struct world *world) { return !error_is_set(&world->violation); }

static void run_for(struct world *world, uint64_t time) {
    for (uint64_t end = MAX(world->now, world->paused_until) + time;
         rules_hold(world) && world->now < end;)
        run_one(world);
}

/* ---- A run ---- */

static void build_cluster(struct world *world) {
    world->config = (struct core_config){.executor_count = 1 + below(world, MOST_EXECUTORS),
                                         .supervised = !one_in(world, 8),
                                         .survives_loss = true,
                                         .logging = true,
                                         .speculates = true,
                                         .heartbeat_timeout = HEARTBEAT_TIMEOUT,
                                         .max_result_size = GIB};
    world->core = core_new(&world->config);
    world->latency = (10 + below(world, 2000)) * MICROSECOND;
    world->delivers_stale = one_in(world, 2);
    uint32_t hosts = 1 + below(world, 4);
    while (world->machine_count < world->config.executor_count)
        machine_add(world, below(world, hosts), false);
    world_schedule(world, 0, (struct timed_event){.kind = DRIVER_TICKS});
}

static void world_free(struct world *world) {
    program_cancel(world);
    core_free(world->core);
    array_each (timed, &world->schedule)
        if (timed->message) message_free(timed->message);
    array_fini(&world->schedule);
    array_fini(&world->crashes);
    machines_each (machine, world) machine_clear(machine);
    for (uint32_t id = 1; id <= world->node_count; id++) node_release(world->plan[id].node);
    free(world);
}

/* For a silent host to be given up, a stuck task to be ended, and blocks to be repaired. */
static uint64_t time_to_settle(struct world *world) {
    machines_each (machine, world)
        if (machine->cut_off) return 12 * SECOND;
    return world->disturbed || world->replanned || world->has_slow_reducers ? 4 * SECOND : SECOND;
}

struct outcome world_run(uint64_t seed, bool verbose) {
    struct world *world = xcalloc(1, sizeof *world);
    world->seed = world->random_state = seed;
    world->verbose = verbose;
    build_cluster(world);
    while (rules_hold(world) && !core_has_started(world->core, &world->violation)) run_one(world);
    program_begin(world);
    faults_begin(world);
    while (rules_hold(world) && !program_is_done(world)) run_one(world);
    world->faults_left = 0;
    run_for(world, time_to_settle(world));
    rules_check_rest(world);
    program_release_all(world);
    run_for(world, HEARTBEAT_TIMEOUT);
    rules_check_nothing_left(world);

    struct outcome outcome = {.trace = world->trace, .violation = world->violation};
    memcpy(outcome.coverage, world->coverage, sizeof outcome.coverage);
    world_free(world);
    return outcome;
}
