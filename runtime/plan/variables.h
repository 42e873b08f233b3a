/* The program's global variables, as the ELF files of its modules list them. A module takes part if
 * one of its source files includes <rdd.h>, which leaves a note in it. Any thread. */
#ifndef RUNTIME_PLAN_VARIABLES_H
#define RUNTIME_PLAN_VARIABLES_H

#include "runtime/base/arena.h"
#include "runtime/base/array.h"
#include "runtime/base/error.h"
#include "runtime/plan/address.h"

struct variable {
    char *address;
    size_t size;
    const char *symbol; /* NULL for memory that no symbol covers, as in a stripped program */
    bool travels;       /* false for a function's own static variable */
};

/* Leaves out what belongs to librdd, the compiler's runtime and other libraries, and what is marked
 * RDD_PER_PROCESS. */
struct variables {
    ARRAY(struct variable) list; /* by address, with no overlap */
    struct arena symbols;
};

/* If a module's file cannot be read, lists the other modules' variables and returns false. */
bool variables_init(struct variables *variables, struct error *error);
void variables_fini(struct variables *variables);
/* NULL if no variable holds the address. */
const struct variable *variables_find(const struct variables *variables, const char *address);

/* For messages: "the global variable `table`". `address` lies in the variable, and stands for its
 * name if it has none. */
struct variable_description {
    char text[240];
};
struct variable_description variable_describe(const struct variable *variable, const char *address);

/* As memcpy, but unseen by sanitizers. They would object to the gaps between variables, and to
 * variables that the program's other threads are using. */
void copy_unchecked(void *to, const void *from, size_t size);

/* Variables are compared and sent in chunks of at most this many bytes, and each chunk in words of
 * eight, so that no number or pointer is pieced together from two processes' values. */
enum { GLOBALS_CHUNK_BYTES = 4096, GLOBALS_CHUNK_WORDS = GLOBALS_CHUNK_BYTES / 8 };

/* One chunk on its way to an executor. Its bytes follow. */
struct chunk_patch {
    struct portable_address address;
    uint64_t size;
    /* A bit for each word that differs from what the driver had at rdd_start. For the other words,
     * each process keeps what it had there itself. */
    uint64_t changed[GLOBALS_CHUNK_WORDS / 64];
};

/* The version of the globals that every process has when rdd_start returns. 0 stands for none. */
enum { FIRST_GLOBALS = 1 };

#endif
