/* What the SQL layer shares with the public file calls. Any thread. */
#ifndef DRIVER_API_FILES_H
#define DRIVER_API_FILES_H

#include "driver/api/results.h"

struct text_output {
    const char *action; /* the user's call, for messages */
    rdd_bytes header;   /* if not empty, the first line of every part, without its line end */
    const char *suffix; /* NULL, or as ".csv"; ".gz" is added after it */
    bool gzip;
};

/* As rdd_save_text. Failures go to `error` only. */
bool save_text(rdd *source, const char *folder, const struct text_output *output,
               struct error *error);

#endif
