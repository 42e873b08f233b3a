/* The program's references to RDDs, and the scopes that release them for it. Any thread.
 *
 * Each reference that a call returns to the program is noted in the thread's innermost scope, if it
 * has one. The program may still release that reference itself, so rdd_retain and rdd_release keep
 * the notes up to date. The library's own references go through handle_retain and handle_release,
 * which scopes never see. */
#ifndef DRIVER_API_SCOPE_H
#define DRIVER_API_SCOPE_H

#include "driver/api/handle.h"

/* Notes a reference that is about to be returned to the program, and returns it. */
rdd *scope_adopt(rdd *handle);

#endif
