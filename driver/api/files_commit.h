/* Makes a saved folder or file appear whole or not at all. It is put together in a hidden folder
 * beside its target, and one rename publishes it. The thread that runs the save.
 *
 * Each save works in a folder of its own inside `.NAME._temporary`, which records its host and
 * process. A lock on the hidden folder turns a second save away at once. Some file systems lock
 * only within a host; then both saves run, and the first to publish wins. So the lock is never
 * trusted to show that another save is dead: its folder is removed only if its process is known to
 * have ended, or once this save has won. */
#ifndef DRIVER_API_FILES_COMMIT_H
#define DRIVER_API_FILES_COMMIT_H

#include "runtime/base/arena.h"
#include "runtime/base/error.h"

#include <rdd/records.h>

#define PART_NAME "part-%05u"

struct commit {
    /* The caller sets these. */
    bool durable;    /* tasks sync their files, and the result is on the disk once published */
    bool overwrites; /* an earlier save's result may be replaced */
    bool one_file;
    bool keeps_attempts; /* commit_end leaves them, for a resumed run */

    const char *target;   /* the user's path, absolute */
    const char *hidden;   /* shared by all saves to the target */
    const char *own;      /* this save's folder in that, which holds the next two */
    const char *attempts; /* the folder for tasks' files */
    const char *staged;   /* the folder or file that becomes the target */
    struct arena arena;
    int lock;
    bool published;
};

/* Only chooses the paths; `token` names the save's own folder. Call commit_end whatever the result.
 */
bool commit_init(struct commit *commit, const char *target, uint64_t token, struct error *error);
/* Whether a killed save with the same token left its attempts, and had not begun to stage them. */
bool commit_can_continue(const struct commit *commit);
/* Refuses a target that may not be replaced. Keeps the attempts made under the same token. */
bool commit_begin(struct commit *commit, struct error *error);
/* Moves a file, which must have `size` bytes, to the relative path `name` in the staged folder. */
bool commit_part(struct commit *commit, const char *from, uint64_t size, const char *name,
                 struct error *error);
bool commit_publish(struct commit *commit, struct error *error);
/* Removes whatever was not published. If the save lost to another, `error` comes to say so. */
void commit_end(struct commit *commit, struct error *error);

/* Says that the save failed, with errno's reason, and returns false. */
bool commit_fail(const struct commit *commit, struct error *error);

/* Identifies the finished result at `path`, which is `staged` or `target`. 0 if there is none. */
uint64_t commit_stamp(const struct commit *commit, const char *path);
/* Writes a new file. */
bool commit_write(const struct commit *commit, const char *path, rdd_bytes contents,
                  struct error *error);

#endif
