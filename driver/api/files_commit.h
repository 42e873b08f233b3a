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
    bool keeps_attempts;
};

/* Only chooses the paths; `token` names the staged folder. A `durable` save, whose tasks sync their
 * files, is on the disk once it is published. Call commit_end whatever the result. */
bool commit_init(struct commit *commit, const char *folder, uint64_t token, bool durable,
                 struct error *error);
/* Whether a killed save with the same token left its attempts, and had not begun to commit them. */
bool commit_can_continue(const struct commit *commit);
/* Refuses a folder that exists. Keeps the attempts that were made under the same token. */
bool commit_begin(struct commit *commit, struct error *error);
/* Keeps one attempt's file, which must have `size` bytes, as a part. */
bool commit_part(struct commit *commit, uint64_t attempt, uint64_t size, uint32_t partition,
                 const char *suffix, struct error *error);
bool commit_file(struct commit *commit, const char *name, rdd_bytes contents, struct error *error);
/* Completes the staged folder. Only the rename in commit_publish remains. */
bool commit_seal(struct commit *commit, struct error *error);
bool commit_publish(struct commit *commit, struct error *error);
/* Identifies a sealed folder, under either name. 0 if there is none. */
uint64_t commit_stamp(const char *folder);
/* Removes whatever was not published, unless `keeps_attempts` is set. */
void commit_end(struct commit *commit);

#endif
