#include "executor/task/invocation.h"

#include "executor/blocks/broadcasts.h"
#include "runtime/base/random.h"

#include <inttypes.h>
#include <pthread.h>

struct executor_state {
    rdd_hooks hooks;
    void *state;
};

static pthread_mutex_t states_lock = PTHREAD_MUTEX_INITIALIZER;
static ARRAY(struct executor_state) states;

static _Thread_local char thread_marker;

const void *rdd__thread(void) { return &thread_marker; }

static void executor_setup(rdd_task *task) {
    task->executor_state = invocation_of(task)->function->hooks.executor_setup(task);
}

static void partition_setup(rdd_task *task) {
    task->partition_state = invocation_of(task)->function->hooks.partition_setup(task);
}

static void partition_teardown(rdd_task *task) {
    invocation_of(task)->function->hooks.partition_teardown(task->partition_state, task);
}

/* A C++ function's hooks are called through its own module, which can catch their exceptions. */
static void call_hook(struct invocation *invocation, void (*hook)(rdd_task *task)) {
    const rdd_code *code = invocation->function->code;
    if (code->call_hook)
        code->call_hook(hook, &invocation->handle);
    else
        hook(&invocation->handle);
}

/* The lock is held during the set-up, so that other threads wait and then share the one state. */
static void find_executor_state(struct invocation *invocation) {
    const rdd_hooks *hooks = &invocation->function->hooks;
    pthread_mutex_lock(&states_lock);
    size_t at = 0;
    while (at < states.count && states.items[at].hooks.executor_setup != hooks->executor_setup)
        at++;
    if (at == states.count) {
        call_hook(invocation, executor_setup);
        if (!invocation->handle.stopped)
            array_push(&states, (struct executor_state){*hooks, invocation->handle.executor_state});
    }
    if (at < states.count) invocation->handle.executor_state = states.items[at].state;
    pthread_mutex_unlock(&states_lock);
}

void executor_states_free(void) {
    while (states.count) {
        struct executor_state last = array_pop(&states);
        if (last.hooks.executor_teardown) last.hooks.executor_teardown(last.state);
    }
    array_fini(&states);
}

uint64_t step_seed(const struct step *step) {
    return random_stream(step->task->executor->settings->seed, step->node->seed);
}

bool invocation_prepare(struct invocation *invocation, const struct step *step, uint32_t index) {
    const struct function *function = &step->node->functions[index];
    *invocation = (struct invocation){
        .handle = {.env = function->env.size ? function->env.data : NULL},
        .step = step,
        .function = function,
        .thread = rdd__thread(),
        .random =
            random_stream(step_seed(step), (uint64_t)step->partition * NODE_FUNCTIONS + index),
    };
    for (uint32_t i = 0; i < function->broadcast_count; i++)
        invocation->broadcasts[i] = broadcast_acquire(step->task, function->broadcasts[i]);
    if (!task_stopped(step->task) && function->hooks.executor_setup)
        find_executor_state(invocation);
    return !task_stopped(step->task);
}

bool invocation_set_up(struct invocation *invocation) {
    if (invocation->function->hooks.partition_setup) call_hook(invocation, partition_setup);
    invocation->set_up = !invocation->handle.stopped;
    return invocation->set_up;
}

bool invocation_init(struct invocation *invocation, const struct step *step, uint32_t index) {
    return invocation_prepare(invocation, step, index) && invocation_set_up(invocation);
}

void invocation_tear_down(struct invocation *invocation) {
    invocation->batch = NULL;
    invocation->input = NULL;
    if (invocation->set_up && invocation->function->hooks.partition_teardown)
        call_hook(invocation, partition_teardown);
    invocation->set_up = false;
}

void invocation_fini(struct invocation *invocation) {
    invocation_tear_down(invocation);
    for (size_t i = 0; i < RDD_MAX_BROADCASTS; i++) broadcast_release(invocation->broadcasts[i]);
    batch_view_fini(&invocation->traced);
    buffer_fini(&invocation->scratch);
    array_each (memory, &invocation->stray_scratch) free(*memory);
    array_fini(&invocation->stray_scratch);
}

static const struct invocation *const_invocation_of(const rdd_task *task) {
    return (const struct invocation *)task;
}

size_t rdd_env_size(const rdd_task *task) { return const_invocation_of(task)->function->env.size; }
uint32_t rdd_partition_index(const rdd_task *task) {
    return const_invocation_of(task)->step->partition;
}
uint32_t rdd_attempt(const rdd_task *task) {
    return const_invocation_of(task)->step->task->head.attempt;
}

void rdd__refuse_thread(rdd_task *task, const char *call) {
    const struct invocation *invocation = invocation_of(task);
    struct task *owner = invocation->step->task;
    if (owner->other_thread_failure) return;
    task_fail_from_other_thread(
        owner, xformat("%s called %s from another thread. Gather what the threads make in an "
                       "array, and call %s from the function's own thread",
                       node_describe(invocation->step->node).text, call, call));
}

static bool require_own_thread(rdd_task *task, const char *call) {
    bool own = invocation_of(task)->thread == &thread_marker;
    if (!own) rdd__refuse_thread(task, call);
    return own;
}

uint64_t rdd_random(rdd_task *task) {
    return require_own_thread(task, "rdd_random") ? random_next(&invocation_of(task)->random) : 0;
}

double rdd_uniform(rdd_task *task) {
    if (!require_own_thread(task, "rdd_uniform")) return 0;
    return random_uniform(&invocation_of(task)->random);
}

uint32_t rdd_executor_id(const rdd_task *task) {
    return const_invocation_of(task)->step->task->executor->self.executor;
}

rdd_bytes rdd_broadcast_value(rdd_task *task, uint32_t index) {
    if (index < const_invocation_of(task)->function->broadcast_count)
        return broadcast_value(const_invocation_of(task)->broadcasts[index]);
    rdd_fail(task, "there is no broadcast %u; attach it with rdd_with_broadcast", index);
    return (rdd_bytes){0};
}

/* A thread that may not use the scratch memory will still write to what it gets. */
static void *stray_scratch(rdd_task *task, size_t size) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    void *memory = xcalloc(size, 1);
    pthread_mutex_lock(&lock);
    array_push(&invocation_of(task)->stray_scratch, memory);
    pthread_mutex_unlock(&lock);
    return memory;
}

void *rdd_scratch(rdd_task *task, size_t size) {
    if (!require_own_thread(task, "rdd_scratch")) return stray_scratch(task, size);
    struct buffer *scratch = &invocation_of(task)->scratch;
    buffer_reserve(scratch, size);
    scratch->size = MAX(scratch->size, size);
    return scratch->data;
}

const char *rdd_c_string(rdd_task *task, rdd_bytes text) {
    if (!require_own_thread(task, "rdd_c_string"))
        return memcpy(stray_scratch(task, text.size + 1), text.size ? text.data : "", text.size);
    /* The text may lie in the scratch memory, which moves when it grows. */
    const struct buffer *scratch = &invocation_of(task)->scratch;
    size_t offset = (uintptr_t)text.data - (uintptr_t)scratch->data;
    bool inside = offset < scratch->size;
    char *copy = rdd_scratch(task, text.size + 1);
    if (text.size) memmove(copy, inside ? copy + offset : text.data, text.size);
    copy[text.size] = 0;
    return copy;
}

static const rdd_batch *current_batch(const struct invocation *invocation) {
    return invocation->input ? invocation->input->batch : invocation->batch;
}

const char *rdd_source_file(const rdd_task *task) {
    const rdd_batch *batch = current_batch(const_invocation_of(task));
    return batch && batch->origin ? batch->origin->path : NULL;
}

static uint64_t current_line(const struct invocation *invocation) {
    const rdd_batch *batch = current_batch(invocation);
    uint32_t row = invocation->input ? invocation->input->at - 1 : invocation->handle.record;
    if (!batch->origin->line_of || row >= batch->count || batch->column_count == 0) return 0;
    return batch->origin->line_of(batch->origin, rdd_cell(&batch->columns[0], row).data);
}

void rdd_fail(rdd_task *task, const char *format, ...) {
    const struct invocation *invocation = const_invocation_of(task);
    struct error error;
    va_list arguments;
    va_start(arguments, format);
    error_vset(&error, format, arguments);
    va_end(arguments);
    if (invocation->thread != &thread_marker) {
        task_fail_from_other_thread(invocation->step->task, xstrdup(error.message));
        return;
    }
    const char *path = rdd_source_file(task);
    uint64_t line = path ? current_line(invocation) : 0;
    if (line)
        error_set(&error, "%s:%" PRIu64 ": %s", path, line, error.message);
    else if (path)
        error_set(&error, "%s: %s", path, error.message);
    task->stopped = true;
    task_fail(invocation->step->task, TASK_FAILED, "%s", error.message);
}

/* Finds or inserts the accumulator's entry. The list stays sorted, so that equal updates are
 * equal bytes. */
static struct accumulator_update *update_for(rdd_task *task, rdd_accumulator accumulator) {
    struct accumulator_updates *updates = const_invocation_of(task)->step->updates;
    for (; updates->forward_to; updates = updates->forward_to) updates->forwarded = true;
    size_t at = 0;
    while (at < updates->list.count && updates->list.items[at].accumulator < accumulator.id) at++;
    if (at == updates->list.count || updates->list.items[at].accumulator != accumulator.id) {
        array_reserve(&updates->list, updates->list.count + 1);
        struct accumulator_update *gap = updates->list.items + at;
        memmove(gap + 1, gap, (updates->list.count++ - at) * sizeof *gap);
        *gap = (struct accumulator_update){.accumulator = accumulator.id};
    }
    return &updates->list.items[at];
}

void rdd_add_i64(rdd_task *task, rdd_accumulator accumulator, int64_t amount) {
    if (!require_own_thread(task, "rdd_add_i64")) return;
    struct accumulator_update *update = update_for(task, accumulator);
    update->integer = (int64_t)((uint64_t)update->integer + (uint64_t)amount);
}

void rdd_add_f64(rdd_task *task, rdd_accumulator accumulator, double amount) {
    if (require_own_thread(task, "rdd_add_f64")) update_for(task, accumulator)->real += amount;
}
