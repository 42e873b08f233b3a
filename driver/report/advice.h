/* What to persist, or stop persisting, judged from a history's measured times and sizes. */
#ifndef DRIVER_REPORT_ADVICE_H
#define DRIVER_REPORT_ADVICE_H

#include "driver/report/history.h"

struct advice {
    const char *heading; /* the kind, such as "Persist" */
    const struct logged_rdd *rdd;
    const char *text;
    double seconds;  /* at stake */
    size_t repeated; /* further cases of this kind from the same source line */
};

typedef ARRAY(struct advice) advice_list;

#define NO_ADVICE "Nothing to change was found."

/* The most seconds first. The caller finishes the list; its text lives in the arena. */
advice_list advice_find(struct arena *arena, const struct history *history);

#endif
