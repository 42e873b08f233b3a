/* A workspace is the memory of one statement or DataFrame call, with all that its plans borrow:
 * other workspaces, RDDs and files. One thread fills it; then any thread may read, retain and
 * release it. */
#ifndef DRIVER_SQL_WORKSPACE_H
#define DRIVER_SQL_WORKSPACE_H

#include "runtime/base/arena.h"
#include "runtime/base/array.h"

#include <stdatomic.h>

struct cleanup {
    void (*release)(void *resource);
    void *resource;
};

struct workspace {
    struct arena arena;
    ARRAY(struct workspace *) borrowed;
    ARRAY(struct cleanup) cleanups;
    atomic_size_t references;
};

struct workspace *workspace_new(void);
struct workspace *workspace_retain(struct workspace *workspace);
/* `workspace` may be NULL. */
void workspace_release(struct workspace *workspace);
/* Keeps `other` alive as long as `workspace`. */
void workspace_borrow(struct workspace *workspace, struct workspace *other);
void workspace_own(struct workspace *workspace, void (*release)(void *), void *resource);

#endif
