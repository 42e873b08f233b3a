/* The files that RDD_RESUME keeps: their names, and the records that they consist of. Any thread.
 *
 * A file is a sequence of records. Each is a `struct state_record`, then a payload, padded with
 * zeros to a multiple of 16 bytes. Each checksum is seeded with the one before, so a reader gets a
 * prefix of what was written, or nothing. The first record is a STATE_HEADER. The format is stored:
 * changing it needs a new STATE_VERSION. */
#ifndef STORAGE_CODEC_RESUME_STATE_H
#define STORAGE_CODEC_RESUME_STATE_H

#include "runtime/base/wire.h"

enum { STATE_VERSION = 1 };

enum state_kind {
    STATE_HEADER = 0x53444452, /* "RDDS". index: STATE_VERSION; key: the job's or the output's */

    /* In the journal. `index` is a partition, where there is one. */
    STATE_RESULT = 1, /* key: a job's. The updates, with their size before them, then the rows */
    STATE_COMPUTED,   /* key: a stored RDD's. A struct computed_block, then the updates */
    STATE_SAVED,      /* key: a stored RDD's. The partition's file is complete */
    STATE_DROPPED,    /* key: a stored RDD's. The partition's file is being removed */
    STATE_GLOBALS,    /* a 64-bit hash for each variable that has a new value */
    STATE_CHOICE,     /* a 64-bit value that the next run must use too */

    /* In the file of one block or map output. */
    STATE_FRAMES, /* index: the reducer, for a map output */
    STATE_END     /* the updates */
};

struct state_record {
    uint32_t kind;
    uint32_t index;
    uint64_t key;
    uint64_t size; /* of the payload */
    uint64_t checksum;
};

struct computed_block {
    uint64_t digest;
    uint64_t reader; /* 1 if the first action that read its RDD computed it, and so on */
};

static inline rdd_bytes state_payload(const struct state_record *record) {
    return (rdd_bytes){(const char *)(record + 1), record->size};
}

/* Starts a record, whose payload the caller then appends. Returns its offset, for state_end. */
size_t state_begin(struct buffer *to, enum state_kind kind, uint64_t key, uint32_t index);
/* `checksum` is that of the file's previous record, or 0, and becomes this one's. */
void state_end(struct buffer *to, size_t start, uint64_t *checksum);
/* Both, around one payload. */
void state_append(struct buffer *to, struct state_record record, const void *payload,
                  uint64_t *checksum);

struct state_reader {
    rdd_bytes rest; /* aligned to 16 */
    uint64_t checksum;
};

/* NULL at the end, and at the first record that is torn or corrupt. */
const struct state_record *state_next(struct state_reader *reader);
/* The first record, if it is the header of this version with that key; otherwise NULL. */
const struct state_record *state_header(struct state_reader *reader, uint64_t key);

/* A file's bytes, mapped with PADDING after them. Empty if it cannot be read. */
rdd_bytes state_map(const char *path);
void state_unmap(rdd_bytes file);
/* Writes the buffer and empties it. Sets errno on failure. */
bool state_write(int descriptor, struct buffer *records);

/* `job` identifies the build and the command. Free the results. */
char *state_journal_path(const char *folder, uint64_t job);
char *state_output_path(const char *folder, uint64_t job, uint64_t key, uint32_t partition);

struct state_name {
    uint64_t job;
    uint64_t key; /* 0 for the journal */
    uint32_t partition;
};

/* False unless one of the two functions above could have made that file name. */
bool state_parse_name(const char *name, struct state_name *parsed);

#endif
