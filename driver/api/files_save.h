/* Saving an RDD's records in any format, for the public calls and for tables. Any thread. */
#ifndef DRIVER_API_FILES_SAVE_H
#define DRIVER_API_FILES_SAVE_H

#include "driver/api/files_commit.h"
#include "driver/api/results.h"
#include "storage/formats/parameters.h"

struct save {
    rdd *source;
    const char *action;    /* the user's call, for messages */
    struct save_plan plan; /* without `attempts` */
    bool overwrites;
    /* An overwrite refuses a target that `source` reads. These are checked too, since a planner may
     * have run a part of the query already, and kept only its result. */
    ARRAY(rdd *) other_inputs;
    bool is_checkpoint;
    /* NULL, or appends what describes the parts once they are written. That becomes a file in the
     * folder, or else the start of the one file. */
    bool (*summarise)(const struct save *save, struct buffer *to, struct error *error);
    const char *summary_name;

    /* save_run fills these in. */
    uint64_t token;
    struct commit commit;
    ARRAY(struct saved_part) parts;
};

/* A failure goes to `error` and nowhere else. */
bool save_run(struct save *save, struct error *error);

#endif
