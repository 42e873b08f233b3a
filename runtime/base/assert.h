/* Checks of the library's own invariants. A failed one is a bug in librdd, never bad input, so it
 * prints the place and aborts. Any thread. */
#ifndef RUNTIME_BASE_ASSERT_H
#define RUNTIME_BASE_ASSERT_H

_Noreturn void assertion_failed(const char *condition, const char *file, int line)
    __attribute__((cold));

/* Checked in every build, so the condition must be cheap. */
#define ASSERT(condition)                         \
    (__builtin_expect(!!(condition), 1) ? (void)0 \
                                        : assertion_failed(#condition, __FILE__, __LINE__))

/* For conditions that are costly or lie in an inner loop. Release builds only compile them. */
#ifdef NDEBUG
#define DEBUG_ASSERT(condition) ((void)sizeof(!(condition)))
#else
#define DEBUG_ASSERT(condition) ASSERT(condition)
#endif

#endif
