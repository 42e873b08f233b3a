/* Decides whether data is worth compressing on its way through a slow link or disk, by comparing
 * what compression has lately cost and saved with that medium's measured speed. One thread at a
 * time. */
#ifndef STORAGE_CODEC_PAYOFF_H
#define STORAGE_CODEC_PAYOFF_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* For one kind of data. A zeroed one is ready. */
struct payoff {
    double seconds, saved_bytes; /* decaying sums */
    uint32_t pieces_skipped;
};

/* Speeds are in bytes a second, and 0 if they are not known. No codec keeps up with a medium that
 * is not slow. */
static inline bool medium_is_slow(double speed) { return speed > 0 && speed <= 1e9; }

/* Whether to compress the next piece. Data that did not pay is still tried now and then, since it
 * may have changed. */
bool payoff_favours_compressing(struct payoff *payoff, double speed);
/* Records a compression that this thread began at `start`, by clock_thread_time. */
void payoff_record(struct payoff *payoff, uint64_t start, size_t plain_size, size_t coded_size);

#endif
