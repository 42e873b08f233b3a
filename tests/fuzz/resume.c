/* The decoder of RDD_RESUME's journal. Checksums would stop nearly every input at its first record,
 * so the input is read twice: as it is, and as a list of records that are given right checksums. */
#include "driver/engine/resume/earlier_runs.h"
#include "runtime/base/assert.h"

enum { JOB = 7 };

static void check_inside(rdd_bytes part, rdd_bytes whole) {
    ASSERT(part.size == 0 ||
           (part.data >= whole.data && part.data + part.size <= whole.data + whole.size));
}

static void decode(rdd_bytes bytes) {
    rdd_bytes journal = {xmemdup(bytes.data, bytes.size), bytes.size};
    struct earlier_runs runs;
    earlier_runs_init(&runs, journal, JOB);
    ASSERT(runs.valid_bytes <= journal.size && runs.valid_bytes % 16 == 0);
    map_each (entry, &runs.records) {
        struct record_list records = earlier_records(&runs, entry->key);
        array_each (record, &records.list) {
            rdd_bytes updates = record_updates(*record);
            ASSERT(updates.size % sizeof(struct accumulator_update) == 0);
            check_inside(updates, state_payload(*record));
            check_inside(state_payload(*record), (rdd_bytes){journal.data, runs.valid_bytes});
            if ((*record)->kind == STATE_RESULT)
                check_inside(record_rows(*record), state_payload(*record));
        }
    }
    /* A run appends to the valid part, so that part alone must read the same. */
    struct earlier_runs again;
    earlier_runs_init(&again, (rdd_bytes){journal.data, runs.valid_bytes}, JOB);
    ASSERT(again.valid_bytes == runs.valid_bytes && again.checksum == runs.checksum);
    earlier_runs_fini(&again);
    earlier_runs_fini(&runs);
    free((void *)journal.data);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    rdd_bytes input = {(const char *)data, size};
    decode(input);

    struct buffer sealed = {0};
    uint64_t checksum = 0;
    for (struct reader from = {.rest = input}; from.rest.size && !from.failed;) {
        uint8_t head[4]; /* kind, index, key and size */
        read_into(&from, head, sizeof head);
        rdd_bytes payload = read_span(&from, head[3]);
        struct state_record record = {head[0] % 10, head[1], head[2], payload.size, 0};
        if (sealed.size == 0)
            record = (struct state_record){STATE_HEADER, STATE_VERSION, JOB, payload.size, 0};
        state_append(&sealed, record, payload.data, &checksum);
    }
    decode(buffer_bytes(&sealed));
    buffer_fini(&sealed);

    char *name = xformat("%.*s", (int)size, input.data);
    struct state_name parsed;
    ASSERT(!state_parse_name(name, &parsed) || !strchr(name, '/'));
    free(name);
    return 0;
}
