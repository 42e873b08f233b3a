#include "driver/engine/resume/earlier_runs.h"

#include "runtime/base/random.h"

static uint64_t word_at(rdd_bytes payload, size_t offset) {
    uint64_t word;
    memcpy(&word, payload.data + offset, sizeof word);
    return word;
}

rdd_bytes record_updates(const struct state_record *record) {
    struct reader from = {.rest = state_payload(record)};
    if (record->kind == STATE_RESULT) return read_bytes(&from);
    read_span(&from, sizeof(struct computed_block));
    return from.rest;
}

rdd_bytes record_rows(const struct state_record *record) {
    struct reader from = {.rest = state_payload(record)};
    read_bytes(&from);
    return from.rest;
}

static bool is_well_formed(const struct state_record *record) {
    bool whole_updates = record_updates(record).size % sizeof(struct accumulator_update) == 0;
    switch (record->kind) {
    case STATE_RESULT:
        return record->size >= 8 && word_at(state_payload(record), 0) <= record->size - 8 &&
               whole_updates;
    case STATE_COMPUTED: return record->size >= sizeof(struct computed_block) && whole_updates;
    case STATE_GLOBALS: return record->size % 8 == 0;
    case STATE_CHOICE: return record->size == 8;
    default: return record->kind == STATE_SAVED || record->kind == STATE_DROPPED;
    }
}

struct record_list earlier_records(const struct earlier_runs *runs, uint64_t key) {
    const struct record_list *records = map_get(&runs->records, key);
    return records ? *records : (struct record_list){0};
}

bool earlier_is_saved(const struct earlier_runs *runs, uint64_t key, uint32_t partition) {
    return map_get(&runs->saved, random_stream(key, partition)) != NULL;
}

static void add_by_key(struct earlier_runs *runs, const struct state_record *record) {
    struct record_list *records = map_get(&runs->records, record->key);
    if (!records) {
        records = xcalloc(1, sizeof *records);
        map_put(&runs->records, record->key, records);
        runs->job_count += record->kind == STATE_RESULT;
    }
    array_push(&records->list, record);
}

static void add_values(struct earlier_runs *runs, const struct state_record *record) {
    for (size_t at = 0; at < record->size; at += 8)
        map_put(&runs->values, word_at(state_payload(record), at), (void *)record);
}

/* A computed block binds this run only if it has a file, or if something that is reused may derive
 * from it: a later result, or a later file of another RDD. Until then its record waits in
 * `unbound`. */
static void bind_blocks(struct earlier_runs *runs, struct record_list *unbound, uint64_t except) {
    size_t kept = 0;
    array_each (record, &unbound->list) {
        if ((*record)->key == except && !earlier_is_saved(runs, except, (*record)->index))
            unbound->list.items[kept++] = *record;
        else
            add_by_key(runs, *record);
    }
    unbound->list.count = kept;
}

static void add_record(struct earlier_runs *runs, const struct state_record *record,
                       struct record_list *unbound) {
    switch (record->kind) {
    case STATE_RESULT:
        bind_blocks(runs, unbound, 0);
        add_by_key(runs, record);
        break;
    case STATE_COMPUTED: array_push(&unbound->list, record); break;
    case STATE_SAVED:
        map_put(&runs->saved, random_stream(record->key, record->index), (void *)record);
        bind_blocks(runs, unbound, record->key);
        break;
    case STATE_DROPPED: map_remove(&runs->saved, random_stream(record->key, record->index)); break;
    case STATE_CHOICE:
        map_put(&runs->choices, record->key, (void *)record);
        add_values(runs, record);
        break;
    default: add_values(runs, record);
    }
}

void earlier_runs_init(struct earlier_runs *runs, rdd_bytes journal, uint64_t job) {
    *runs = (struct earlier_runs){0};
    struct state_reader reader = {.rest = journal};
    const struct state_record *record = state_header(&reader, job);
    if (!record) return;
    struct reader from = {.rest = state_payload(record)};
    uint32_t threads = read_u32(&from);
    uint64_t memory = read_u64(&from);
    uint64_t working_memory = read_u64(&from);
    if (from.failed || !threads || !working_memory) return;
    runs->capacity =
        (struct capacity){.threads = threads, .memory = memory, .working_memory = working_memory};
    struct record_list unbound = {0};
    do {
        if (record->kind != STATE_HEADER) add_record(runs, record, &unbound);
        runs->valid_bytes = journal.size - reader.rest.size;
        runs->checksum = reader.checksum;
    } while ((record = state_next(&reader)) && is_well_formed(record));
    array_fini(&unbound.list);
}

void earlier_runs_fini(struct earlier_runs *runs) {
    map_each (entry, &runs->records) {
        array_fini(&((struct record_list *)entry->value)->list);
        free(entry->value);
    }
    map_fini(&runs->records);
    map_fini(&runs->saved);
    map_fini(&runs->choices);
    map_fini(&runs->values);
    *runs = (struct earlier_runs){0};
}
