/* The file that RDD_JOIN_FILE names, through which `rdd join` and `rdd drain` find a running job.
 * It holds the job's secret, so only its owner may read it. It is a series of terminated strings: a
 * heading with the version, the contact in hexadecimal, the driver's first directory, the program's
 * path, and its arguments. Main thread. */
#ifndef RUNTIME_LAUNCH_JOIN_FILE_H
#define RUNTIME_LAUNCH_JOIN_FILE_H

#include "runtime/launch/bootstrap.h"

/* The file appears whole, and replaces an earlier job's. */
bool join_file_write(const char *path, const struct contact *contact, struct error *error);
/* Leaves the file alone if another job has replaced it. */
void join_file_remove(const char *path, const struct contact *contact);

struct join_file {
    struct contact contact;
    const char *directory, *program;
    char *const *arguments; /* from the program's name on; ends with NULL */
    char **words;           /* owns the strings */
};

/* On success, free `file->words`. */
bool join_file_read(const char *path, struct join_file *file, struct error *error);

#endif
