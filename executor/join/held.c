#include "executor/join/held.h"

#include <pthread.h>

void held_init(struct held *held, struct schema record, uint32_t key_columns,
               size_t working_memory) {
    struct schema key = schema_slice(record, 0, key_columns);
    *held = (struct held){.required = required_types_new(key), .key = key};
    key_table_init(&held->table, (struct schema){held->required, key_columns}, working_memory);
    builder_init(&held->values, schema_from(record, key_columns), NULL);
}

/* A reader has the same memory, but for the scratch space that looking at it writes to. */
static void borrow(struct held *reader, const struct held *owner) {
    *reader = *owner;
    reader->is_borrowed = true;
    reader->values.view = reader->table.keys.view = (struct batch_view){0};
    struct schema key = owner->table.encoder.key;
    key_encoder_init(&reader->table.encoder, key, key.count, NULL);
}

void held_fini(struct held *held) {
    if (held->is_borrowed) {
        batch_view_fini(&held->values.view);
        batch_view_fini(&held->table.keys.view);
        key_encoder_fini(&held->table.encoder);
        return;
    }
    key_table_fini(&held->table);
    free(held->required);
    builder_fini(&held->values);
    batch_view_fini(&held->grouped);
    buffer_fini(&held->ids);
    buffer_fini(&held->starts);
    buffer_fini(&held->by_key);
}

/* Enters the keys again with their own types. They keep their ids. */
static void allow_absent_keys(struct held *held) {
    struct key_table old = held->table;
    key_table_init(&held->table, held->key, old.working_memory);
    rdd_batch keys = key_table_keys(&old);
    struct batch_view part = {0};
    for (uint32_t from = 0; from < keys.count; from += BATCH_ROWS) {
        uint32_t count = MIN(keys.count - from, BATCH_ROWS), ids[BATCH_ROWS], fresh[BATCH_ROWS];
        key_table_insert(&held->table, batch_view_slice(&part, &keys, from, count), ids, fresh);
    }
    batch_view_fini(&part);
    key_table_fini(&old);
    free(held->required);
    held->required = NULL;
}

void held_find(struct held *held, const rdd_batch *batch, uint32_t *ids) {
    key_table_find(&held->table, batch, ids);
    for (uint32_t i = 0; held->required && i < held->key.count; i++) {
        const uint8_t *nulls = batch->columns[i].nulls;
        for (uint32_t row = 0, count = nulls ? batch->count : 0; row < count; row++)
            ids[row] = nulls[row] ? RDD__SKIP : ids[row];
    }
}

void held_add(struct held *held, const rdd_batch *batch, bool one_for_each_key) {
    if (held->required && has_absent_key(batch, held->key.count)) allow_absent_keys(held);
    uint32_t ids[BATCH_ROWS];
    uint32_t fresh[BATCH_ROWS];
    uint32_t added = key_table_insert(&held->table, batch, ids, fresh);
    uint32_t count = one_for_each_key ? added : batch->count;
    for (uint32_t i = 0; one_for_each_key && i < added; i++) ids[i] = ids[fresh[i]];
    buffer_append(&held->ids, ids, count * sizeof *ids);
    struct pick values = {batch->columns + held->table.encoder.key.count, held->values.schema.count,
                          NULL, 0};
    builder_add_picks(&held->values, &values, 1, count);
}

static size_t widest_value(const rdd_column *column, uint32_t count) {
    uint32_t widest = column->width;
    for (uint32_t row = 0; column->starts && row < count; row++)
        widest = MAX(widest, column->ends[row] - column->starts[row]);
    return widest;
}

/* A counting sort. */
void held_group(struct held *held) {
    if (held->is_borrowed) return;
    const rdd_batch *values = builder_batch(&held->values);
    held->widest = 0;
    rdd_column *columns = batch_view_reset(&held->grouped, values->count, values->column_count);
    for (uint32_t i = 0; i < values->column_count; i++) {
        columns[i] = values->columns[i];
        held->widest += widest_value(&columns[i], values->count);
        if (columns[i].nulls && !memchr(columns[i].nulls, 1, values->count))
            columns[i].nulls = NULL;
    }
    if (!held_keys_repeat(held)) return;
    size_t keys = key_table_count(&held->table);
    uint32_t count = held->values.out.count;
    const uint32_t *ids = (const void *)held->ids.data;
    uint32_t *starts = buffer_reset(&held->starts, (keys + 2) * sizeof *starts);
    uint32_t *by_key = buffer_reset(&held->by_key, count * sizeof *by_key);
    memset(starts, 0, held->starts.size);
    for (uint32_t row = 0; row < count; row++) starts[ids[row] + 2]++;
    for (size_t id = 0; id < keys; id++) starts[id + 2] += starts[id + 1];
    for (uint32_t row = 0; row < count; row++) by_key[starts[ids[row] + 1]++] = row;
}

size_t held_bytes(const struct held *held) {
    return key_table_bytes(&held->table) +
           growing_bytes(builder_bytes(&held->values) + 2 * held->ids.size);
}

/* ---- Shared tables ---- */

struct shared_table {
    uint32_t node;
    const struct node *right; /* retained, since the table borrows its types */
    enum { TABLE_MISSING, TABLE_BUILDING, TABLE_BUILT } state;
    struct held held;
    size_t users; /* the tasks that have acquired it */
    bool is_listed;
};

/* The lock covers the list and every table's fields but `held`. The least recently used come first.
 */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t offered = PTHREAD_COND_INITIALIZER;
static ARRAY(struct shared_table *) tables;

static void free_if_unused(struct shared_table *shared) {
    if (shared->users || shared->is_listed) return;
    if (shared->state == TABLE_BUILT) held_fini(&shared->held);
    node_release(shared->right);
    free(shared);
}

static struct shared_table *unlist(size_t index) {
    struct shared_table *shared = tables.items[index];
    memmove(tables.items + index, tables.items + index + 1,
            (--tables.count - index) * sizeof *tables.items);
    shared->is_listed = false;
    return shared;
}

struct shared_table *shared_table_acquire(const struct step *step, const struct node *right,
                                          struct held *held) {
    pthread_mutex_lock(&lock);
    size_t index = 0;
    while (index < tables.count && tables.items[index]->node != step->node->id) index++;
    struct shared_table *shared = index < tables.count ? unlist(index) : xcalloc(1, sizeof *shared);
    shared->node = step->node->id;
    shared->is_listed = true;
    shared->users++;
    array_push(&tables, shared);
    while (shared->state == TABLE_BUILDING) pthread_cond_wait(&offered, &lock);
    bool is_built = shared->state == TABLE_BUILT;
    if (!is_built) {
        shared->state = TABLE_BUILDING;
        node_release(shared->right);
        shared->right = node_retain(right);
    }
    pthread_mutex_unlock(&lock);
    if (is_built) {
        held_fini(held);
        borrow(held, &shared->held);
    }
    return shared;
}

void shared_table_offer(struct shared_table *shared, struct held *held, bool is_whole) {
    if (is_whole) {
        held_group(held);
        key_table_settle(&held->table);
        /* An empty builder allocates when it is first looked at, which a reader must not do. */
        key_table_keys(&held->table);
        shared->held = *held;
        borrow(held, &shared->held);
    }
    pthread_mutex_lock(&lock);
    shared->state = is_whole ? TABLE_BUILT : TABLE_MISSING;
    pthread_cond_broadcast(&offered);
    pthread_mutex_unlock(&lock);
}

void shared_table_release(struct shared_table *shared, size_t budget) {
    pthread_mutex_lock(&lock);
    shared->users--;
    free_if_unused(shared);
    size_t idle = 0;
    for (size_t i = tables.count; i-- > 0;) {
        const struct shared_table *each = tables.items[i];
        if (each->users) continue;
        if (each->state == TABLE_BUILT) idle += held_bytes(&each->held);
        if (each->state != TABLE_BUILT || idle > budget) free_if_unused(unlist(i));
    }
    pthread_mutex_unlock(&lock);
}

void shared_tables_drop(uint32_t node) {
    pthread_mutex_lock(&lock);
    for (size_t i = tables.count; i-- > 0;)
        if (!node || tables.items[i]->node == node) free_if_unused(unlist(i));
    if (!tables.count) array_fini(&tables);
    pthread_mutex_unlock(&lock);
}
