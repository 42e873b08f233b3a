/* The driver's record of the program's global variables. Each action captures them, which makes a
 * new version if any has changed, and executors ask for the difference between two versions. Any
 * thread. */
#ifndef DRIVER_ENGINE_GLOBALS_H
#define DRIVER_ENGINE_GLOBALS_H

#include "runtime/base/wire.h"
#include "runtime/plan/variables.h"

/* Records the present values as FIRST_GLOBALS. */
struct globals *globals_new(struct error *error);
void globals_free(struct globals *globals);

/* The version that has the present values. It is kept until globals_release. */
uint32_t globals_capture(struct globals *globals);
/* Keeps a version that is being kept already. 0 is ignored, here and in globals_release. */
void globals_retain(struct globals *globals, uint32_t version);
void globals_release(struct globals *globals, uint32_t version);
/* Returns the latest version. Unless that is `reusable`, the next capture gives a later one even if
 * nothing has changed. */
uint32_t globals_close_version(struct globals *globals, uint32_t reusable);

/* Appends a few megabytes at most of the patches that turn version `from` into `to`, starting at
 * `cursor`, which is 0 at first. Returns the next cursor, or 0 after the last patch. `from` is 0 if
 * the executor's version is unknown. */
uint32_t globals_patches(struct globals *globals, uint32_t from, uint32_t to, uint32_t cursor,
                         struct buffer *patches);

/* Whether some variable changed after that version. If so, describes the first few. */
bool globals_describe_changes(struct globals *globals, uint32_t version, struct error *description);

/* Calls `visit` with each piece of a variable that changed after rdd_start, in each kept version.
 * `address` is where the piece lies. */
typedef void piece_visitor(void *state, const struct variable *variable, const char *address,
                           rdd_bytes value);
void globals_visit_changed(struct globals *globals, piece_visitor *visit, void *state);
/* Calls `visit` with each piece that may differ between two versions, as it is in `to`, in order of
 * address. With a `from` of 0, that is each piece that may hold anything but zeros. */
void globals_visit_difference(struct globals *globals, uint32_t from, uint32_t to,
                              piece_visitor *visit, void *state);

#endif
