/* The faults that are injected. Each world has its own few kinds, and too few faults in all to use
 * up a task's retries. So a job that fails must have some other cause, which rules.c checks. */
#include "sim/world.h"

enum { MOST_FAULTS = 9 };

static void kill_executor(struct world *world, struct machine *machine) {
    machine_kill(world, machine, 0);
}

static void freeze(struct world *world, struct machine *machine) {
    /* With no supervisor to kill it, it wakes as one that was given up. */
    uint64_t until = world->now + random_below(&world->random_state, 2 * HEARTBEAT_TIMEOUT);
    machine->process.frozen_until = MAX(machine->process.frozen_until, until);
    machine->process.was_silenced = world->copies_were_denied = true;
}

static void lose_host(struct world *world, struct machine *victim) {
    bool silently = one_in(world, 2);
    machines_each (machine, world) {
        if (machine->host != victim->host) continue;
        machine->cut_off |= silently;
        if (machine->supervisor_alive)
            world_tell_driver(world, (struct peer){machine->peer.executor, 0}, NULL);
        machine->supervisor_alive = false;
        if (!silently) machine_kill(world, machine, 0);
    }
}

static void break_link(struct world *world, struct machine *machine) {
    uint32_t other = 1 + below(world, world->machine_count);
    machine->cannot_reach[other] = world->copies_were_denied = true;
    world->machines[other].cannot_reach[machine->peer.executor] |= one_in(world, 2);
}

static void pause_driver(struct world *world, struct machine *machine) {
    (void)machine;
    if (world->paused_until + HEARTBEAT_TIMEOUT < world->now || !world->paused_until)
        world->paused_until =
            world->now + random_below(&world->random_state, 4 * HEARTBEAT_TIMEOUT);
}

static void evict(struct world *world, struct machine *machine) {
    world->copies_were_denied = true;
    for (struct block_id block = {1, 0}; block.node <= world->rdd_count; block.node++) {
        for (block.partition = 0; block.partition < MOST_PARTITIONS; block.partition++) {
            struct held_block *copy = &machine->process.blocks[block.node][block.partition];
            if (!copy->present || !machine->process.nodes[block.node].level || one_in(world, 2))
                continue;
            copy->present = false;
            machine_report(world, machine, (struct block_report){block, .event = BLOCK_MOVED},
                           NULL);
        }
    }
}

static void corrupt(struct world *world, struct machine *machine) {
    struct held_block *copies = machine->process.blocks[1 + below(world, world->rdd_count)];
    for (size_t i = 0; i < MOST_PARTITIONS; i++) copies[i].corrupt |= one_in(world, 2);
}

static void fill_memory(struct world *world, struct machine *machine) {
    machine->full = world->copies_were_denied = true;
}

static void break_disk(struct world *world, struct machine *machine) {
    (void)world;
    machine->bad_disk = true;
}

static void crawl(struct world *world, struct machine *machine) {
    machine->crawls_until = world->now + below(world, 2 * SECOND);
}

static void stall_task(struct world *world, struct machine *machine) {
    /* Two stalls of one cancelled task would rightly get its executor restarted. */
    machine->stalls_next_step |= !world->has_stalled_task;
    world->has_stalled_task = true;
}

/* The joiner is on this machine's host, or on a new one. */
static void join(struct world *world, struct machine *machine) {
    uint32_t host = one_in(world, 2) ? machine->host : MOST_EXECUTORS + world->machine_count;
    if (world->machine_count < MOST_EXECUTORS) machine_add(world, host, one_in(world, 5));
}

static void drain(struct world *world, struct machine *machine) {
    if (!machine->supervisor_alive) return;
    machine->was_asked_to_drain = true;
    world_tell_driver(world, (struct peer){machine->peer.executor, 0},
                      &(struct message){.kind = MSG_DRAIN});
}

static const struct {
    const char *name;
    void (*inject)(struct world *world, struct machine *machine);
} faults[] = {{"kill", kill_executor},
              {"kill", kill_executor},
              {"freeze", freeze},
              {"host loss", lose_host},
              {"broken link", break_link},
              {"driver pause", pause_driver},
              {"eviction", evict},
              {"corruption", corrupt},
              {"full memory", fill_memory},
              {"broken disk", break_disk},
              {"crawling", crawl},
              {"stalled task", stall_task},
              {"join", join},
              {"drain", drain}};

static void schedule_next(struct world *world) {
    world_schedule(world, some_time(world, 60 * MILLISECOND),
                   (struct timed_event){.kind = FAULT_OCCURS});
}

void faults_begin(struct world *world) {
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        world->fault_kinds |= (uint32_t)one_in(world, 3) << i;
    /* The strictest rules hold where executors only join and drain, which are the last two kinds.
     */
    world->has_slow_reducers = one_in(world, 8);
    if (world->has_slow_reducers) world->fault_kinds = 3U << (COUNT_OF(faults) - 2);
    world->faults_left = world->fault_kinds ? below(world, MOST_FAULTS + 1) : 0;
    schedule_next(world);
}

void faults_inject(struct world *world) {
    if (world->faults_left == 0) return;
    world->faults_left--;
    world->disturbed = true;
    uint32_t kind;
    do kind = below(world, COUNT_OF(faults));
    while (!(world->fault_kinds >> kind & 1));
    world->has_faults_besides_kills |= faults[kind].inject != kill_executor &&
                                       faults[kind].inject != join && faults[kind].inject != drain;
    struct machine *machine = &world->machines[1 + below(world, world->machine_count)];
    world_say(world, "%s at executor %u", faults[kind].name, machine->peer.executor);
    faults[kind].inject(world, machine);
    schedule_next(world);
}
