/* What the rules that give advice share. advice.c has those on storage levels. */
#ifndef DRIVER_REPORT_ADVISER_H
#define DRIVER_REPORT_ADVISER_H

#include "driver/report/advice.h"

struct adviser {
    struct arena *arena;
    const struct history *history;
    uint64_t memory; /* of all executors */
    advice_list list;
};

/* Adds an entry. A loop makes many RDDs on one line; they share an entry, that of the worst. */
void advise(struct adviser *adviser, struct advice advice);

/* Finds a stage that left threads idle, because one task was slow or there was only one. */
void find_imbalance(struct adviser *adviser, const struct logged_stage *stage);
/* Finds loops whose blocks and map outputs pile up. */
void find_unreleased(struct adviser *adviser);

#endif
