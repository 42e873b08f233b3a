/* Turns a job's options into its command line and environment. Part of the harness in job.h. */
#ifndef SUPPORT_JOB_COMMAND_H
#define SUPPORT_JOB_COMMAND_H

#include "runtime/base/array.h"
#include "support/job.h"

/* Ends with NULL. */
typedef ARRAY(const char *) word_list;

/* Where one job's own files go. */
struct job_paths {
    const char *scratch;
    const char *temporary;
    const char *event_log;
    const char *sanitizer_log; /* each process adds its pid */
};

word_list job_command_words(const struct job_options *options);
word_list job_command_settings(const struct job_options *options, const struct job_paths *paths);

#endif
