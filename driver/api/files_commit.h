/* Makes a saved folder appear whole or not at all. Parts gather in a hidden folder beside it, and
 * one rename publishes them. The thread that runs the save. */
#ifndef DRIVER_API_FILES_COMMIT_H
#define DRIVER_API_FILES_COMMIT_H

#include "runtime/base/error.h"

#include <rdd/records.h>

struct commit {
    char *folder;   /* the user's, absolute */
    char *hidden;   /* locked while the save runs; what a killed save left in it is cleared */
    char *staged;   /* inside that, and becomes `folder` */
    char *attempts; /* inside that, for tasks' files */
    int lock;
    bool durable;
};

/* Refuses a folder that exists. A `durable` one, whose tasks sync their files, is on the disk once
 * it is published. Call commit_end whatever the result. */
bool commit_begin(struct commit *commit, const char *folder, bool durable, struct error *error);
/* Keeps one attempt's file, which must have `size` bytes, as a part. */
bool commit_part(struct commit *commit, uint64_t attempt, uint64_t size, uint32_t partition,
                 const char *suffix, struct error *error);
bool commit_file(struct commit *commit, const char *name, rdd_bytes contents, struct error *error);
bool commit_publish(struct commit *commit, struct error *error);
/* Removes whatever was not published. */
void commit_end(struct commit *commit);

/* A number that no other save, in any job, has. */
unsigned long long unique_token(void);

#endif
