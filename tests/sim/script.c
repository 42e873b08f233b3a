#include "sim/script.h"

#include "runtime/base/array.h"

#include <stdio.h>

enum { BLOCK_COUNTER = 1, LOG_KINDS = 64 };

struct scripted_executor {
    struct peer peer;
    char host;
    uint64_t memory;
    bool alive;
    bool frozen;
    uint64_t unanswered_barrier;
    uint32_t sent[MSG_KINDS];
    struct message *last_sent[MSG_KINDS];
};

struct attempt_in_flight {
    struct sent_task task;
    uint64_t sent_at;
};

struct ordered_repair {
    uint32_t target;
    struct repair repair;
};

static struct {
    struct core *core;
    uint64_t now;
    uint32_t threads;
    struct scripted_executor executors[SCRIPT_EXECUTORS + 1];
    uint32_t last_node;
    ARRAY(struct action *) actions;
    ARRAY(struct attempt_in_flight) attempts; /* in the order sent */
    ARRAY(struct ordered_repair) repairs;
    uint64_t digests[SCRIPT_PARTITIONS][SCRIPT_PARTITIONS]; /* the latest, by node and partition */
    uint32_t logged[LOG_KINDS];
} script;

/* ---- Stepping the core ---- */

static struct attempt_in_flight *find_attempt(uint64_t id) {
    array_each (attempt, &script.attempts)
        if (attempt->task.head.id == id) return attempt;
    return NULL;
}

static void remember_message(struct scripted_executor *to, const struct message *message) {
    to->sent[message->kind]++;
    if (to->last_sent[message->kind]) message_free(to->last_sent[message->kind]);
    char *payload;
    to->last_sent[message->kind] = message_new(message, message->payload.size + 1, &payload);
    if (message->payload.size) memcpy(payload, message->payload.data, message->payload.size);
    payload[message->payload.size] = 0;
}

static void deliver(uint32_t to, const struct message *message) {
    remember_message(&script.executors[to], message);
    if (message->kind == MSG_TASK)
        array_push(&script.attempts,
                   (struct attempt_in_flight){{to, message->task, false}, script.now});
    if (message->kind == MSG_CANCEL) find_attempt(message->task.id)->task.cancelled = true;
    if (message->kind == MSG_BARRIER) script.executors[to].unanswered_barrier = message->barrier;
    if (message->kind == MSG_REPAIR)
        array_push(&script.repairs, (struct ordered_repair){to, message->repair});
}

static void step_once(struct event event) {
    struct commands commands = core_step(script.core, &event, script.now);
    for (size_t i = 0; i < commands.count; i++) {
        const struct command *command = &commands.items[i];
        cr_assert_neq(command->kind, COMMAND_ABORT);
        if (command->kind == COMMAND_SEND) deliver(command->peer.executor, &command->message);
        if (command->kind == COMMAND_END_JOB) command->submission->ended = true;
        if (command->kind == COMMAND_LOG) script.logged[command->logged.kind]++;
    }
}

static bool responds(const struct scripted_executor *executor) {
    return executor->alive && !executor->frozen;
}

static bool answer_a_barrier(void) {
    for (uint32_t id = 1; id <= SCRIPT_EXECUTORS; id++) {
        struct scripted_executor *executor = &script.executors[id];
        if (!responds(executor) || !executor->unanswered_barrier) continue;
        struct message answer = {.kind = MSG_BARRIER, .barrier = executor->unanswered_barrier};
        executor->unanswered_barrier = 0;
        step_once(
            (struct event){.kind = EVENT_MESSAGE, .peer = executor->peer, .message = &answer});
        return true;
    }
    return false;
}

static void step(struct event event) {
    step_once(event);
    while (answer_a_barrier()) continue;
}

void executor_sends(uint32_t executor, struct message message) {
    step((struct event){
        .kind = EVENT_MESSAGE, .peer = script.executors[executor].peer, .message = &message});
}

void supervisor_sends(uint32_t executor, struct message message) {
    step((struct event){.kind = EVENT_MESSAGE, .peer = {executor, 0}, .message = &message});
}

void script_end(void) {
    program_cancels();
    core_free(script.core);
    array_each (action, &script.actions) {
        for (size_t i = 0; i < SCRIPT_PARTITIONS; i++) buffer_fini(&(*action)->results[i]);
        free(*action);
    }
    for (size_t id = 0; id <= SCRIPT_EXECUTORS; id++)
        for (size_t kind = 0; kind < MSG_KINDS; kind++)
            if (script.executors[id].last_sent[kind])
                message_free(script.executors[id].last_sent[kind]);
    array_fini(&script.actions);
    array_fini(&script.attempts);
    array_fini(&script.repairs);
}

/* ---- Executors and time ---- */

void executor_restarts(uint32_t executor) {
    struct scripted_executor *scripted = &script.executors[executor];
    scripted->peer = (struct peer){executor, scripted->peer.incarnation + 1};
    scripted->alive = true;
    scripted->frozen = false;
    scripted->unanswered_barrier = 0;
    struct hello hello = {
        .threads = script.threads, .memory = scripted->memory, .host = {scripted->host}};
    executor_sends(executor, (struct message){.kind = MSG_HELLO,
                                              .payload = {(const char *)&hello, sizeof hello}});
}

void cluster_starts_on(const char *hosts, uint32_t threads) {
    uint32_t count = (uint32_t)strlen(hosts);
    script.threads = threads;
    script.core = core_new(&(struct core_config){.executor_count = count,
                                                 .supervised = true,
                                                 .survives_loss = true,
                                                 .logging = true,
                                                 .speculates = true,
                                                 .heartbeat_timeout = SCRIPT_HEARTBEAT_TIMEOUT,
                                                 .max_result_size = GIB});
    for (uint32_t id = 1; id <= count; id++) {
        script.executors[id] = (struct scripted_executor){.host = hosts[id - 1], .memory = GIB};
        executor_restarts(id);
    }
}

void cluster_starts(uint32_t executors, uint32_t threads) {
    char hosts[] = "abcdefgh";
    hosts[executors] = 0;
    cluster_starts_on(hosts, threads);
}

void executor_joins(uint32_t executor, uint64_t memory) {
    script.executors[executor].host = (char)('a' + executor - 1);
    script.executors[executor].memory = memory;
    executor_restarts(executor);
}

void time_passes(uint64_t nanoseconds) {
    for (uint64_t end = script.now + nanoseconds; script.now < end;) {
        uint64_t second = script.now / SECOND;
        script.now += MIN(core_tick_interval(script.core), end - script.now);
        for (uint32_t id = 1; id <= SCRIPT_EXECUTORS && script.now / SECOND != second; id++)
            if (responds(&script.executors[id]))
                executor_sends(id, (struct message){.kind = MSG_HEARTBEAT});
        step((struct event){.kind = EVENT_TICK});
    }
}

void driver_is_paused_for(uint64_t nanoseconds) {
    script.now += nanoseconds;
    step((struct event){.kind = EVENT_TICK});
}

static void remove_attempt(struct attempt_in_flight *attempt) {
    size_t later = (size_t)(&array_last(&script.attempts) - attempt);
    memmove(attempt, attempt + 1, later * sizeof *attempt);
    script.attempts.count--;
}

void executor_vanishes(uint32_t executor) {
    script.executors[executor].alive = false;
    for (size_t i = script.attempts.count; i-- > 0;)
        if (script.attempts.items[i].task.executor == executor)
            remove_attempt(&script.attempts.items[i]);
    for (size_t i = script.repairs.count; i-- > 0;)
        if (script.repairs.items[i].target == executor) array_swap_remove(&script.repairs, i);
    step((struct event){.kind = EVENT_CLOSED,
                        .peer = script.executors[executor].peer,
                        .reason = "its link closed"});
}

void supervisor_reports_death(uint32_t executor, uint64_t task) {
    struct died died = {.incarnation = script.executors[executor].peer.incarnation,
                        .restarting = true,
                        .task = task};
    supervisor_sends(executor,
                     (struct message){.kind = MSG_DIED,
                                      .died = died,
                                      .payload = rdd_text(task ? "got SIGSEGV" : "got SIGKILL")});
}

void executor_is_killed(uint32_t executor) {
    executor_vanishes(executor);
    supervisor_reports_death(executor, 0);
}

void executor_freezes(uint32_t executor) { script.executors[executor].frozen = true; }

void executor_thaws(uint32_t executor) {
    script.executors[executor].frozen = false;
    executor_sends(executor, (struct message){.kind = MSG_HEARTBEAT});
}

bool executor_is_up(uint32_t executor) { return core_executor(script.core, executor).alive; }

/* ---- The program ---- */

static uint32_t define(struct node fields) {
    struct event event = {.kind = EVENT_DEFINE, .node = node_new(&fields)};
    step(event);
    node_release(event.node);
    return fields.id;
}

/* With as many partitions as its parent, unless `fields` says otherwise. */
static uint32_t add_node(uint32_t parent, struct node fields) {
    struct parent link = {parent, parent ? core_node(script.core, parent)->partitions : 0};
    fields.id = ++script.last_node;
    cr_assert_lt(fields.id, SCRIPT_PARTITIONS);
    fields.partitions = fields.partitions ? fields.partitions : link.partitions;
    fields.parents = &link;
    fields.parent_count = parent != 0;
    fields.epoch = fields.level != RDD_NONE;
    return define(fields);
}

uint32_t source(uint32_t partitions, rdd_level level) {
    return add_node(0, (struct node){.op = OP_RANGE, .partitions = partitions, .level = level});
}

uint32_t mapped(uint32_t parent, rdd_level level) {
    return add_node(parent, (struct node){.op = OP_MAP, .level = level});
}

uint32_t acted_on(uint32_t parent) {
    return add_node(parent, (struct node){.op = OP_MAP, .has_effects = true});
}

uint32_t shuffle_of(uint32_t parent) {
    return add_node(parent, (struct node){.op = OP_SHUFFLE_WRITE});
}

uint32_t reduced(uint32_t shuffle, uint32_t partitions) {
    return add_node(shuffle, (struct node){.op = OP_SHUFFLE_READ,
                                           .dependency = DEPENDS_SHUFFLE,
                                           .partitions = partitions});
}

void level_changes(uint32_t id, rdd_level level) {
    struct node fields = *core_node(script.core, id);
    fields.level = level;
    fields.epoch++;
    define(fields);
}

void source_is_refreshed(uint32_t id) {
    struct node fields = *core_node(script.core, id);
    fields.refreshes++;
    define(fields);
}

struct action *action_starts(uint32_t id) {
    struct action *action = xcalloc(1, sizeof *action);
    array_push(&script.actions, action);
    action->node = add_node(id, (struct node){.op = OP_COUNT});
    action->submission =
        (struct submission){.request = {.action = "count",
                                        .node = action->node,
                                        .partition_count = core_node(script.core, id)->partitions},
                            .results = action->results,
                            .error = &action->error};
    step((struct event){.kind = EVENT_SUBMIT, .submission = &action->submission});
    return action;
}

void program_cancels(void) { step((struct event){.kind = EVENT_CANCEL}); }

/* ---- Tasks ---- */

struct sent_task running_task(uint32_t node, uint32_t partition) {
    for (size_t i = script.attempts.count; i-- > 0;) {
        struct sent_task task = script.attempts.items[i].task;
        if (!task.cancelled && task.head.block.node == node &&
            task.head.block.partition == partition)
            return task;
    }
    cr_assert_fail("no task runs for partition %u of RDD %u", partition, node);
    return (struct sent_task){0};
}

uint32_t tasks_of(uint32_t node) {
    uint32_t count = 0;
    array_each (attempt, &script.attempts)
        count += !attempt->task.cancelled && attempt->task.head.block.node == node;
    return count;
}

uint32_t tasks_on(uint32_t executor) {
    uint32_t count = 0;
    array_each (attempt, &script.attempts)
        count += !attempt->task.cancelled && attempt->task.executor == executor;
    return count;
}

bool is_cancelled(struct sent_task task) {
    const struct attempt_in_flight *attempt = find_attempt(task.head.id);
    return attempt && attempt->task.cancelled;
}

/* Returns how many replicas were made. */
static uint32_t replicate(uint32_t executor, struct block_report report) {
    uint32_t wanted = rdd_level_copies(core_node(script.core, report.block.node)->level);
    if (wanted < 2) return 0;
    executor_sends(executor, (struct message){.kind = MSG_PLACE_BLOCK, .block_id = report.block});
    rdd_bytes listed = last_sent_to(executor, MSG_REPLY)->payload;
    struct peer peers[RDD_MAX_COPIES];
    uint32_t count = (uint32_t)MIN(listed.size / sizeof *peers, wanted - 1);
    memcpy(peers, listed.data, count * sizeof *peers);
    report.event = BLOCK_COPIED;
    for (uint32_t i = 0; i < count; i++) executor_reports(peers[i].executor, report);
    return count;
}

void task_computes(struct sent_task task, uint32_t id, uint64_t digest) {
    struct block_report report = {.block = {id, task.head.block.partition},
                                  .event = BLOCK_COMPUTED,
                                  .digest = digest,
                                  .memory_bytes = 1};
    script.digests[id][report.block.partition] = digest;
    report.copy_count = replicate(task.executor, report);
    executor_reports(task.executor, report);
}

void task_ends(struct sent_task task, struct task_end end) {
    struct attempt_in_flight *attempt = find_attempt(task.head.id);
    cr_assert_not_null(attempt, "that attempt has ended already");
    end.id = task.head.id;
    end.nanoseconds = script.now - attempt->sent_at;
    remove_attempt(attempt);
    rdd_bytes reason = end.outcome == TASK_SUCCEEDED ? (rdd_bytes){0} : rdd_text("bad luck");
    executor_sends(task.executor,
                   (struct message){.kind = MSG_TASK_END, .task_end = end, .payload = reason});
}

void task_succeeds(struct sent_task task) {
    task_ends(task, (struct task_end){.outcome = TASK_SUCCEEDED});
}

void cancelled_tasks_end(void) {
    for (size_t i = 0; i < script.attempts.count;) {
        struct sent_task task = script.attempts.items[i++].task;
        if (!task.cancelled || !responds(&script.executors[task.executor])) continue;
        task_ends(task, (struct task_end){.outcome = TASK_CANCELLED});
        i = 0;
    }
}

static struct sent_task *next_to_succeed(void) {
    array_each (attempt, &script.attempts)
        if (!attempt->task.cancelled && responds(&script.executors[attempt->task.executor]))
            return &attempt->task;
    return NULL;
}

void tasks_succeed(uint32_t persisted) {
    for (const struct sent_task *next; (next = next_to_succeed());) {
        struct sent_task task = *next;
        struct block_id block = task.head.block;
        uint32_t id =
            core_node(script.core, block.node)->op == OP_SHUFFLE_WRITE ? block.node : persisted;
        if (id && !*holders(id, block.partition))
            task_computes(task, id, script.digests[id][block.partition]);
        task_succeeds(task);
    }
}

uint32_t cached(uint32_t id) {
    struct action *action = action_starts(id);
    tasks_succeed(id);
    assert_succeeded(action);
    return id;
}

/* ---- Blocks ---- */

void executor_reports(uint32_t executor, struct block_report report) {
    if (!report.epoch) report.epoch = core_node(script.core, report.block.node)->epoch;
    struct accumulator_update one = {.accumulator = BLOCK_COUNTER, .integer = 1};
    executor_sends(executor, (struct message){.kind = MSG_BLOCK,
                                              .block = report,
                                              .payload = {(const char *)&one, sizeof one}});
}

const char *holders(uint32_t id, uint32_t partition) {
    static char text[SCRIPT_EXECUTORS + 1];
    rdd_storage *storage = core_storage(script.core, id);
    const rdd_block *block = &storage->blocks[partition];
    size_t length = 0;
    for (uint32_t executor = 1; executor <= SCRIPT_EXECUTORS; executor++)
        for (uint32_t i = 0; i < block->copy_count; i++)
            if (block->copies[i].executor == executor) text[length++] = (char)('0' + executor);
    text[length] = 0;
    free(storage);
    return text;
}

uint32_t copies_on(uint32_t executor, uint32_t id) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < core_node(script.core, id)->partitions; i++)
        count += strchr(holders(id, i), (int)('0' + executor)) != NULL;
    return count;
}

uint32_t times_computed(uint32_t id) {
    rdd_storage *storage = core_storage(script.core, id);
    uint32_t times = (uint32_t)storage->times_computed;
    free(storage);
    return times;
}

int64_t blocks_counted(void) { return core_accumulator_total(script.core, BLOCK_COUNTER).integer; }

uint32_t repairs_ordered(void) { return (uint32_t)script.repairs.count; }

uint32_t repair_ends(bool succeeded) {
    cr_assert_gt(script.repairs.count, 0, "no repair was ordered");
    struct ordered_repair ordered = script.repairs.items[0];
    array_swap_remove(&script.repairs, 0);
    struct block_id block = ordered.repair.block;
    if (succeeded)
        executor_reports(ordered.target, (struct block_report){
                                             .block = block,
                                             .event = BLOCK_COPIED,
                                             .epoch = ordered.repair.epoch,
                                             .digest = script.digests[block.node][block.partition],
                                             .memory_bytes = 1});
    ordered.repair.succeeded = succeeded;
    executor_sends(ordered.target,
                   (struct message){.kind = MSG_REPAIR_END, .repair = ordered.repair});
    return ordered.target;
}

void repairs_succeed(void) {
    while (script.repairs.count) repair_ends(true);
}

/* ---- What the driver has done ---- */

uint32_t sent_to(uint32_t executor, enum message_kind kind) {
    return script.executors[executor].sent[kind];
}

const struct message *last_sent_to(uint32_t executor, enum message_kind kind) {
    cr_assert_gt(sent_to(executor, kind), 0, "executor %u got no message %u", executor, kind);
    return script.executors[executor].last_sent[kind];
}

uint32_t times_logged(enum log_event_kind kind) { return script.logged[kind]; }
