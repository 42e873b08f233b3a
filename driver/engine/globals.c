/* Variables are cut into chunks, and each chunk has a list of the values that it has had. A value
 * is in force from the version that brought it until the one that replaced it, and is freed once no
 * kept version lies between those. So a version costs only the chunks that changed.
 *
 * A capture compares every chunk with its latest value, except in large regions, where it compares
 * only the pages that the kernel says were written. */
#include "driver/engine/globals.h"

#include "runtime/base/assert.h"
#include "runtime/base/page_watch.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Below this size, comparing a region is quicker than asking the kernel. */
#define LEAST_WATCHED_REGION (128 * KIB)
#define PATCH_BYTES_PER_REPLY (2 * MIB)
#define LEAST_BYTES_TO_PRUNE MIB
enum { MOST_NAMES = 3 };

struct value {
    uint32_t since;
    uint32_t until; /* UINT32_MAX for the latest */
    struct value *older;
    char bytes[];
};

struct chunk {
    char *address;
    uint32_t size;
    uint32_t changed;     /* the version of its latest value; 0 if it is as at rdd_start */
    bool may_be_mutex;    /* it is a whole variable of that size */
    bool is_mutex;        /* a capture has found it locked */
    char *original;       /* as at rdd_start; NULL if that was all zeros */
    struct value *latest; /* NULL if it never changed */
};

/* Chunks that follow each other in memory. */
struct region {
    struct address_range range;
    bool watched;
    struct page_watch watch;
};

struct kept_version {
    uint32_t version;
    uint32_t references;
};

struct globals {
    pthread_mutex_t lock;
    struct variables variables;
    ARRAY(struct chunk) chunks; /* by address */
    ARRAY(struct region) regions;
    ARRAY(struct kept_version) kept; /* rising; pruning removes those with no references */
    uint32_t version;
    bool closed;
    size_t replaced_bytes; /* in values that are not the latest */
    size_t prune_at;
};

static const char ZEROS[GLOBALS_CHUNK_BYTES];

static const char *original_bytes(const struct chunk *chunk) {
    return chunk->original ? chunk->original : ZEROS;
}

typedef void chunk_visitor(struct globals *globals, struct chunk *chunk);

/* Visits each chunk that overlaps the range. */
static void visit_range(struct globals *globals, struct address_range range, chunk_visitor *visit) {
    size_t at = array_partition_point(chunk, &globals->chunks,
                                      (uintptr_t)chunk->address + chunk->size <= range.start);
    for (; at < globals->chunks.count && (uintptr_t)globals->chunks.items[at].address < range.end;
         at++)
        visit(globals, &globals->chunks.items[at]);
}

/* ---- Start and end ---- */

static void add_variable(struct globals *globals, const struct variable *variable) {
    for (size_t at = 0; at < variable->size; at += GLOBALS_CHUNK_BYTES)
        array_push(&globals->chunks,
                   (struct chunk){.address = variable->address + at,
                                  .size = (uint32_t)MIN(variable->size - at, GLOBALS_CHUNK_BYTES),
                                  .may_be_mutex = variable->size == sizeof(pthread_mutex_t)});
    uintptr_t start = (uintptr_t)variable->address;
    if (!globals->regions.count ||
        start - array_last(&globals->regions).range.end >= GLOBALS_CHUNK_BYTES)
        array_push(&globals->regions, (struct region){.range.start = start});
    array_last(&globals->regions).range.end = start + variable->size;
}

static void record_original(struct globals *globals, struct chunk *chunk) {
    (void)globals;
    char now[GLOBALS_CHUNK_BYTES];
    copy_unchecked(now, chunk->address, chunk->size);
    if (!chunk->original && memcmp(now, ZEROS, chunk->size) != 0)
        chunk->original = xmemdup(now, chunk->size);
}

static void open_region(struct globals *globals, struct region *region) {
    region->watched = region->range.end - region->range.start >= LEAST_WATCHED_REGION;
    if (!region->watched) {
        visit_range(globals, region->range, record_original);
        return;
    }
    struct address_ranges used = {0};
    find_used_pages(region->range, &used);
    page_watch_init(&region->watch, region->range);
    array_each (range, &used.list) visit_range(globals, *range, record_original);
    array_fini(&used.list);
}

struct globals *globals_new(struct error *error) {
    struct globals *globals = xmalloc(sizeof *globals);
    *globals = (struct globals){.lock = PTHREAD_MUTEX_INITIALIZER,
                                .version = FIRST_GLOBALS,
                                .prune_at = LEAST_BYTES_TO_PRUNE};
    if (!variables_init(&globals->variables, error)) {
        globals_free(globals);
        return NULL;
    }
    array_each (variable, &globals->variables.list)
        if (variable->travels) add_variable(globals, variable);
    array_each (region, &globals->regions) open_region(globals, region);
    return globals;
}

void globals_free(struct globals *globals) {
    array_each (chunk, &globals->chunks) {
        free(chunk->original);
        for (struct value *value = chunk->latest, *older; value; value = older) {
            older = value->older;
            free(value);
        }
    }
    array_each (region, &globals->regions)
        if (region->watched) page_watch_fini(&region->watch);
    array_fini(&globals->chunks);
    array_fini(&globals->regions);
    array_fini(&globals->kept);
    variables_fini(&globals->variables);
    free(globals);
}

/* ---- Keeping versions ---- */

/* The first kept version that is not before `version`; NULL if there is none. */
static struct kept_version *kept_from(const struct globals *globals, uint32_t version) {
    size_t at = array_partition_point(kept, &globals->kept, kept->version < version);
    return at < globals->kept.count ? &globals->kept.items[at] : NULL;
}

static void add_reference(struct globals *globals, uint32_t version, int change) {
    if (!version) return;
    pthread_mutex_lock(&globals->lock);
    struct kept_version *kept = kept_from(globals, version);
    ASSERT(kept && kept->version == version && kept->references);
    kept->references += (uint32_t)change;
    while (globals->kept.count && !array_last(&globals->kept).references) globals->kept.count--;
    pthread_mutex_unlock(&globals->lock);
}

void globals_retain(struct globals *globals, uint32_t version) {
    add_reference(globals, version, 1);
}

void globals_release(struct globals *globals, uint32_t version) {
    add_reference(globals, version, -1);
}

/* Runs each time that the replaced values have doubled, so its cost is spread over them. */
static void prune(struct globals *globals) {
    size_t count = 0;
    array_each (kept, &globals->kept)
        if (kept->references) globals->kept.items[count++] = *kept;
    globals->kept.count = count;
    array_each (chunk, &globals->chunks) {
        for (struct value *newer = chunk->latest; newer && newer->older;) {
            struct value *value = newer->older;
            const struct kept_version *user = kept_from(globals, value->since);
            if (user && user->version < value->until) {
                newer = value;
                continue;
            }
            newer->older = value->older;
            globals->replaced_bytes -= sizeof *value + chunk->size;
            free(value);
        }
    }
    globals->prune_at = 2 * globals->replaced_bytes + LEAST_BYTES_TO_PRUNE;
}

/* ---- Capturing ---- */

/* A mutex that arrived locked would stay so for ever, since its owner is a thread of the driver. So
 * only its kind travels. It is known by its size and by all of glibc's fields together, one of
 * which must be the id of a thread of this process. */
static void unlock_if_mutex(struct chunk *chunk, char *bytes) {
    pthread_mutex_t mutex;
    memcpy(&mutex, bytes, sizeof mutex);
    const struct __pthread_mutex_s *state = &mutex.__data;
    chunk->is_mutex |= (state->__lock == 1 || state->__lock == 2) && state->__nusers > 0 &&
                       state->__owner > 0 && !state->__list.__prev && !state->__list.__next &&
                       syscall(SYS_tgkill, getpid(), state->__owner, 0) == 0;
    if (!chunk->is_mutex) return;
    int kind = state->__kind;
    memset(&mutex, 0, sizeof mutex);
    mutex.__data.__kind = kind;
    memcpy(bytes, &mutex, sizeof mutex);
}

/* A change goes into the version after the current one, which the capture then makes current. */
static void compare_chunk(struct globals *globals, struct chunk *chunk) {
    uint32_t version = globals->version + 1;
    if (chunk->changed == version) return;
    char now[GLOBALS_CHUNK_BYTES];
    copy_unchecked(now, chunk->address, chunk->size);
    if (chunk->may_be_mutex) unlock_if_mutex(chunk, now);
    if (memcmp(now, chunk->latest ? chunk->latest->bytes : original_bytes(chunk), chunk->size) == 0)
        return;
    struct value *value = xmalloc(sizeof *value + chunk->size);
    *value = (struct value){.since = version, .until = UINT32_MAX, .older = chunk->latest};
    memcpy(value->bytes, now, chunk->size);
    if (value->older) {
        value->older->until = version;
        globals->replaced_bytes += sizeof *value + chunk->size;
    }
    chunk->latest = value;
    chunk->changed = version;
    globals->closed = true;
}

uint32_t globals_capture(struct globals *globals) {
    pthread_mutex_lock(&globals->lock);
    struct address_ranges suspects = {0};
    array_each (region, &globals->regions) {
        if (region->watched)
            page_watch_collect(&region->watch, &suspects);
        else
            array_push(&suspects.list, region->range);
    }
    array_each (range, &suspects.list) visit_range(globals, *range, compare_chunk);
    array_fini(&suspects.list);
    uint32_t version = globals->version += globals->closed;
    globals->closed = false;
    if (!kept_from(globals, version)) array_push(&globals->kept, (struct kept_version){version, 0});
    array_last(&globals->kept).references++;
    if (globals->replaced_bytes >= globals->prune_at) prune(globals);
    pthread_mutex_unlock(&globals->lock);
    return version;
}

uint32_t globals_close_version(struct globals *globals, uint32_t reusable) {
    pthread_mutex_lock(&globals->lock);
    uint32_t version = globals->version;
    globals->closed |= version != reusable;
    pthread_mutex_unlock(&globals->lock);
    return version;
}

/* ---- Reading ---- */

static void add_patch(const struct chunk *chunk, const char *bytes, struct buffer *patches) {
    struct chunk_patch patch = {.size = chunk->size};
    address_export((uintptr_t)chunk->address, &patch.address);
    const char *original = original_bytes(chunk);
    for (size_t word = 0; word * 8 < chunk->size; word++) {
        size_t at = word * 8;
        /* With a constant size, the compiler compares a whole word in place. */
        bool differs = chunk->size - at >= 8
                           ? memcmp(bytes + at, original + at, 8) != 0
                           : memcmp(bytes + at, original + at, chunk->size - at) != 0;
        patch.changed[word / 64] |= (uint64_t)differs << word % 64;
    }
    buffer_append(patches, &patch, sizeof patch);
    buffer_append(patches, bytes, chunk->size);
}

/* The chunk's bytes in version `to`; NULL if they are known to be those of `from`. */
static const char *bytes_if_different(const struct chunk *chunk, uint32_t from, uint32_t to) {
    if (chunk->changed <= MIN(from, to)) return NULL;
    const struct value *value = chunk->latest;
    while (value && value->since > to) value = value->older;
    if (!value) return original_bytes(chunk);
    return value->since <= from && from < value->until ? NULL : value->bytes;
}

void globals_visit_difference(struct globals *globals, uint32_t from, uint32_t to,
                              piece_visitor *visit, void *state) {
    pthread_mutex_lock(&globals->lock);
    array_each (chunk, &globals->chunks) {
        const char *bytes = bytes_if_different(chunk, from, to);
        if (!bytes && !from) bytes = chunk->original;
        if (bytes)
            visit(state, variables_find(&globals->variables, chunk->address), chunk->address,
                  (rdd_bytes){bytes, chunk->size});
    }
    pthread_mutex_unlock(&globals->lock);
}

uint32_t globals_patches(struct globals *globals, uint32_t from, uint32_t to, uint32_t cursor,
                         struct buffer *patches) {
    pthread_mutex_lock(&globals->lock);
    for (; cursor < globals->chunks.count && patches->size < PATCH_BYTES_PER_REPLY; cursor++) {
        const struct chunk *chunk = &globals->chunks.items[cursor];
        const char *bytes = bytes_if_different(chunk, from, to);
        if (bytes) add_patch(chunk, bytes, patches);
    }
    if (cursor >= globals->chunks.count) cursor = 0;
    pthread_mutex_unlock(&globals->lock);
    return cursor;
}

bool globals_describe_changes(struct globals *globals, uint32_t version,
                              struct error *description) {
    const struct variable *named = NULL;
    size_t count = 0;
    *description = (struct error){0};
    pthread_mutex_lock(&globals->lock);
    array_each (chunk, &globals->chunks) {
        if (chunk->changed <= version) continue;
        const struct variable *variable = variables_find(&globals->variables, chunk->address);
        if (variable == named) continue;
        named = variable;
        if (++count <= MOST_NAMES)
            error_set(description, "%s%s%s", description->message, count > 1 ? " and " : "",
                      variable_describe(variable, chunk->address).text);
    }
    pthread_mutex_unlock(&globals->lock);
    if (count > MOST_NAMES)
        error_set(description, "%s and %zu more", description->message, count - MOST_NAMES);
    return count > 0;
}

void globals_visit_changed(struct globals *globals, piece_visitor *visit, void *state) {
    pthread_mutex_lock(&globals->lock);
    array_each (chunk, &globals->chunks)
        for (const struct value *value = chunk->latest; value; value = value->older)
            visit(state, variables_find(&globals->variables, chunk->address), chunk->address,
                  (rdd_bytes){value->bytes, chunk->size});
    pthread_mutex_unlock(&globals->lock);
}
