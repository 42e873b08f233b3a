/* A task announces the version that it holds in `held_globals`, and then checks that it is the
 * current one. A task that wants another version first clears the current one, and then checks that
 * nobody holds it. With both orders sequentially consistent, one of the two sees the other, and the
 * usual case of an unchanged version takes no lock. The task that switches asks the driver for the
 * difference, so executors keep no history and a new one needs no special treatment. */
#include "executor/task/globals.h"

#include "executor/blocks/blocks.h"
#include "executor/task/global_writes.h"
#include "runtime/base/assert.h"
#include "runtime/base/clock.h"
#include "runtime/base/map.h"

#include <pthread.h>

#define POLL_INTERVAL (MILLISECOND / 4)
/* An action that waits this long for another's functions is worth a warning. */
#define LONG_WAIT (2 * SECOND)

/* A chunk that the driver has overwritten. */
struct patched_chunk {
    uint64_t changed[GLOBALS_CHUNK_WORDS / 64]; /* as in its latest patch */
    char *original; /* this process's own bytes; NULL if they were zeros */
};

struct executor_globals {
    atomic_uint current; /* 0 during a switch, or after one that was cut short */
    pthread_mutex_t lock;
    ARRAY(struct task *) tasks;
    struct map chunks; /* by address */
    struct global_writes writes;
    bool warned_of_waiting;
};

struct executor_globals *executor_globals_new(void) {
    struct executor_globals *globals = xmalloc(sizeof *globals);
    *globals =
        (struct executor_globals){.current = FIRST_GLOBALS, .lock = PTHREAD_MUTEX_INITIALIZER};
    return globals;
}

void executor_globals_free(struct executor_globals *globals) {
    map_each (entry, &globals->chunks) {
        free(((struct patched_chunk *)entry->value)->original);
        free(entry->value);
    }
    map_fini(&globals->chunks);
    array_fini(&globals->tasks);
    global_writes_fini(&globals->writes);
    free(globals);
}

/* ---- Switching ---- */

static const char ZEROS[GLOBALS_CHUNK_BYTES];

static struct patched_chunk *find_chunk(struct executor_globals *globals, const char *address,
                                        size_t size) {
    struct patched_chunk *chunk = map_get(&globals->chunks, (uintptr_t)address);
    if (chunk) return chunk;
    chunk = xcalloc(1, sizeof *chunk);
    char own[GLOBALS_CHUNK_BYTES];
    copy_unchecked(own, address, size);
    if (memcmp(own, ZEROS, size) != 0) chunk->original = xmemdup(own, size);
    map_put(&globals->chunks, (uintptr_t)address, chunk);
    return chunk;
}

static bool has_bit(const uint64_t *bits, size_t index) {
    return bits[index / 64] >> index % 64 & 1;
}

enum word_source { UNTOUCHED, FROM_DRIVER, FROM_ORIGINAL };

static enum word_source source_of(const struct chunk_patch *patch,
                                  const struct patched_chunk *chunk, size_t word) {
    if (has_bit(patch->changed, word)) return FROM_DRIVER;
    return has_bit(chunk->changed, word) ? FROM_ORIGINAL : UNTOUCHED;
}

/* Copies each run of words that have the same source. */
static void apply_patch(struct executor_globals *globals, char *address,
                        const struct chunk_patch *patch, const char *bytes) {
    struct patched_chunk *chunk = find_chunk(globals, address, patch->size);
    for (size_t at = 0, end; at < patch->size; at = end) {
        enum word_source source = source_of(patch, chunk, at / 8);
        for (end = at + 8; end < patch->size && source_of(patch, chunk, end / 8) == source;)
            end += 8;
        const char *from = source == FROM_DRIVER ? bytes
                           : chunk->original     ? chunk->original
                                                 : ZEROS;
        if (source != UNTOUCHED)
            copy_unchecked(address + at, from + at, MIN(end, patch->size) - at);
    }
    memcpy(chunk->changed, patch->changed, sizeof chunk->changed);
    global_writes_excuse(&globals->writes, address);
}

/* Returns the address of the last patch that applied, or NULL. One for a library that only the
 * driver has loaded does not. */
static const char *apply_patches(struct executor_globals *globals, rdd_bytes patches) {
    char *applied = NULL;
    for (struct reader from = {.rest = patches}; from.rest.size;) {
        struct chunk_patch patch;
        read_into(&from, &patch, sizeof patch);
        rdd_bytes bytes = read_span(&from, patch.size);
        ASSERT(!from.failed && patch.size <= GLOBALS_CHUNK_BYTES);
        uintptr_t address;
        if (!address_import(patch.address, &address)) continue;
        applied = (char *)address; /* NOLINT(performance-no-int-to-ptr) */
        apply_patch(globals, applied, &patch, bytes.data);
    }
    return applied;
}

static void warn_of_waiting(struct task *task, const char *address) {
    struct executor_globals *globals = task->executor->globals;
    const struct variable *variable = variables_find(&globals->writes.variables, address);
    if (!variable || globals->warned_of_waiting) return;
    globals->warned_of_waiting = true;
    executor_warn(task->executor,
                  "the actions of two threads take turns, because %s changed between their starts; "
                  "if no function reads it, mark it RDD_PER_PROCESS",
                  variable_describe(variable, address).text);
}

static bool fetch_version(struct task *task, uint32_t from, uint32_t to, bool waited_long) {
    struct executor_globals *globals = task->executor->globals;
    struct read_globals request = {.from = from, .to = to};
    do {
        struct message *reply =
            call_driver(task, (struct message){.kind = MSG_READ_GLOBALS, .read_globals = request});
        if (!reply) return false;
        const char *changed = apply_patches(globals, reply->payload);
        if (changed && waited_long) warn_of_waiting(task, changed);
        request.cursor = reply->globals_patches.cursor;
        message_free(reply);
    } while (request.cursor);
    global_writes_settle(&globals->writes);
    globals->current = to;
    return true;
}

/* A cancelled task is not waited for, since it may never end and nothing that it makes is used. */
static const struct task *find_holder(const struct executor_globals *globals, uint32_t version) {
    array_each (task, &globals->tasks)
        if (version && (*task)->held_globals == version && !(*task)->cancelled) return *task;
    return NULL;
}

static bool switch_version(struct task *task, uint32_t version) {
    struct executor_globals *globals = task->executor->globals;
    uint64_t start = clock_now();
    bool behind_another_action = false;
    task->held_globals = 0;
    pthread_mutex_lock(&globals->lock);
    while (globals->current != version && !task_stopped(task)) {
        uint32_t current = atomic_exchange(&globals->current, 0);
        const struct task *holder = find_holder(globals, current);
        if (!holder) {
            fetch_version(task, current, version,
                          behind_another_action && clock_now() - start >= LONG_WAIT);
            continue;
        }
        behind_another_action = holder->head.globals && task->head.globals &&
                                holder->head.globals != task->head.globals;
        globals->current = current;
        pthread_mutex_unlock(&globals->lock);
        nanosleep(&(struct timespec){.tv_nsec = POLL_INTERVAL}, NULL);
        pthread_mutex_lock(&globals->lock);
    }
    bool switched = globals->current == version;
    if (switched) task->held_globals = version;
    pthread_mutex_unlock(&globals->lock);
    return switched;
}

bool task_hold_globals(struct task *task, uint32_t version) {
    if (atomic_load_explicit(&task->held_globals, memory_order_relaxed) == version) return true;
    task->held_globals = version;
    return !version || task->executor->globals->current == version || switch_version(task, version);
}

/* ---- Tasks ---- */

void task_globals_begin(struct task *task) {
    struct executor_globals *globals = task->executor->globals;
    pthread_mutex_lock(&globals->lock);
    global_writes_start(&globals->writes);
    array_push(&globals->tasks, task);
    pthread_mutex_unlock(&globals->lock);
}

void task_globals_end(struct task *task) {
    struct executor_globals *globals = task->executor->globals;
    pthread_mutex_lock(&globals->lock);
    size_t at = 0;
    while (globals->tasks.items[at] != task) at++;
    array_swap_remove(&globals->tasks, at);
    global_writes_check(&globals->writes, task->executor);
    pthread_mutex_unlock(&globals->lock);
}

void task_check_global_writes(struct task *task) {
    struct executor_globals *globals = task->executor->globals;
    pthread_mutex_lock(&globals->lock);
    global_writes_check(&globals->writes, task->executor);
    pthread_mutex_unlock(&globals->lock);
}
