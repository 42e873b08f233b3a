/* Explains a crash that came from following one of the driver's pointers on an executor. */
#ifndef DRIVER_ENGINE_STRAY_POINTERS_H
#define DRIVER_ENGINE_STRAY_POINTERS_H

#include "driver/core/core.h"
#include "driver/engine/globals.h"
#include "driver/engine/inputs.h"

/* A function of that node crashed on touching `address`. If a global variable, an environment or a
 * broadcast holds a pointer that leads there, says which and what to do, and returns true. */
bool stray_pointer_explain(struct globals *globals, const struct core *core,
                           const struct inputs *inputs, uint32_t node, uintptr_t address,
                           struct error *explanation);

#endif
