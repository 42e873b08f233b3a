/* The ending of a counted noun in a message. Any thread. */
#ifndef RUNTIME_TEXT_PLURAL_H
#define RUNTIME_TEXT_PLURAL_H

#include <stdint.h>

static inline const char *plural(uint64_t count) { return count == 1 ? "" : "s"; }

#endif
