/* Reading another executor's copy of a cached block, a few chunks ahead. One thread. */
#ifndef EXECUTOR_BLOCKS_FETCH_H
#define EXECUTOR_BLOCKS_FETCH_H

#include "executor/blocks/service.h"

enum { FETCH_WINDOW = 6 };

/* The caller sets the first five fields, and zeroes the rest. */
struct fetch {
    struct calls *calls;
    struct peer source;
    struct block_id block;
    uint64_t digest; /* a copy with another digest is not read */
    const atomic_bool *cancelled;

    struct call window[FETCH_WINDOW];
    uint32_t asked;
    uint32_t received;
    uint32_t chunk_count; /* known from the first chunk on */
    struct buffer restored;
    struct message *current;
    bool failed;
};

/* Gives verified frames, valid until the next call. Returns false at the end, or if the fetch
 * failed. */
bool fetch_next(struct fetch *fetch, rdd_bytes *frames);
void fetch_fini(struct fetch *fetch);

#endif
