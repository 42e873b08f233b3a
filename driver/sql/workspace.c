#include "driver/sql/workspace.h"

struct workspace *workspace_new(void) {
    struct workspace *workspace = xcalloc(1, sizeof *workspace);
    atomic_init(&workspace->references, 1);
    return workspace;
}

struct workspace *workspace_retain(struct workspace *workspace) {
    atomic_fetch_add(&workspace->references, 1);
    return workspace;
}

/* A chain of borrowing may be any length, so this does not recurse. */
void workspace_release(struct workspace *workspace) {
    ARRAY(struct workspace *) waiting = {0};
    if (workspace) array_push(&waiting, workspace);
    while (waiting.count) {
        workspace = array_pop(&waiting);
        if (atomic_fetch_sub(&workspace->references, 1) > 1) continue;
        array_each (other, &workspace->borrowed) array_push(&waiting, *other);
        array_each (cleanup, &workspace->cleanups) cleanup->release(cleanup->resource);
        array_fini(&workspace->borrowed);
        array_fini(&workspace->cleanups);
        arena_fini(&workspace->arena);
        free(workspace);
    }
    array_fini(&waiting);
}

void workspace_borrow(struct workspace *workspace, struct workspace *other) {
    array_push(&workspace->borrowed, workspace_retain(other));
}

void workspace_own(struct workspace *workspace, void (*release)(void *), void *resource) {
    array_push(&workspace->cleanups, (struct cleanup){release, resource});
}
