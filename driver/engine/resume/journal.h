/* The resume folder as the driver uses it: its lock, the journal, and the removal of files. Records
 * are appended in memory, and a thread of the journal's own writes them. Any thread. */
#ifndef DRIVER_ENGINE_RESUME_JOURNAL_H
#define DRIVER_ENGINE_RESUME_JOURNAL_H

#include "driver/engine/resume/earlier_runs.h"

enum journal_status { JOURNAL_OPEN, JOURNAL_UNUSABLE, JOURNAL_IN_USE };

struct journal_opening {
    enum journal_status status;
    struct error error;   /* unless it is open */
    bool has_other_state; /* of this program, from another build or command */
};

/* The top bits of a job's identity stand for the program's name alone. */
enum { JOB_BITS_BELOW_PROGRAM = 48 };

/* Locks the folder, reads the journal, and removes what the journal does not vouch for. NULL unless
 * the status is JOURNAL_OPEN. */
struct journal *journal_open(const char *folder, uint64_t job, struct journal_opening *opening);
const struct earlier_runs *journal_earlier(const struct journal *journal);

enum journal_ending {
    JOURNAL_KEEP,
    JOURNAL_REMOVE /* with every file of this program, whichever build or command made it */
};

/* Writes what is left, and unlocks the folder. */
void journal_close(struct journal *journal, enum journal_ending ending);

/* The payload is the concatenation of `parts`. A STATE_DROPPED also removes the file, once the
 * record is on the disk. */
void journal_append(struct journal *journal, enum state_kind kind, uint64_t key, uint32_t index,
                    const rdd_bytes *parts, size_t part_count);
/* While held, records are written a little later, so that they reach the disk with later ones. */
void journal_hold(struct journal *journal, bool held);
/* Waits until the records so far are written, and also synced unless the run has just begun. */
void journal_sync(struct journal *journal);
/* Removes the journal, so that the next run starts afresh, and ignores further records. */
void journal_abandon(struct journal *journal);
/* The errno of a failed write, or 0. After a failure, further records are ignored. */
int journal_failure(struct journal *journal);

#endif
