/* What earlier runs of the job wrote in its journal, indexed by key. It borrows the journal's
 * bytes, and does not change after earlier_runs_init. */
#ifndef DRIVER_ENGINE_RESUME_EARLIER_RUNS_H
#define DRIVER_ENGINE_RESUME_EARLIER_RUNS_H

#include "driver/core/core.h"
#include "runtime/base/array.h"
#include "runtime/base/map.h"
#include "storage/codec/resume_state.h"

struct record_list {
    ARRAY(const struct state_record *) list;
};

struct earlier_runs {
    struct capacity capacity; /* of the first run; zeros if there was none */
    size_t valid_bytes;       /* of the journal */
    uint64_t checksum;        /* of its last valid record */
    struct map records;       /* by key, a record_list of STATE_RESULT or STATE_COMPUTED */
    struct map saved;         /* the STATE_SAVED of each partition that has a file */
    struct map choices;       /* by key, its latest STATE_CHOICE */
    struct map values;        /* by each hash of a STATE_GLOBALS, and each value of a choice */
    size_t job_count;         /* that have some result */
};

/* Any bytes are safe. The records that it keeps have well-formed payloads. */
void earlier_runs_init(struct earlier_runs *runs, rdd_bytes journal, uint64_t job);
void earlier_runs_fini(struct earlier_runs *runs);
/* In the order written. */
struct record_list earlier_records(const struct earlier_runs *runs, uint64_t key);
bool earlier_is_saved(const struct earlier_runs *runs, uint64_t key, uint32_t partition);

/* The parts of a STATE_RESULT or STATE_COMPUTED. */
rdd_bytes record_updates(const struct state_record *record);
rdd_bytes record_rows(const struct state_record *record);

#endif
