#include "storage/codec/payoff.h"

#include "runtime/base/clock.h"

/* Decoding costs the reader about half of what encoding costs the writer. */
#define COST_FACTOR 1.5
/* How much of a running sum remains after each measurement. */
#define DECAY 0.9

enum { PIECES_PER_TRIAL = 64 };

bool payoff_favours_compressing(struct payoff *payoff, double speed) {
    if (!medium_is_slow(speed)) return false;
    bool pays = payoff->saved_bytes / speed >= COST_FACTOR * payoff->seconds;
    return pays || ++payoff->pieces_skipped % PIECES_PER_TRIAL == 0;
}

void payoff_record(struct payoff *payoff, uint64_t start, size_t plain_size, size_t coded_size) {
    payoff->seconds = DECAY * payoff->seconds + (double)(clock_thread_time() - start) / SECOND;
    payoff->saved_bytes = DECAY * payoff->saved_bytes + (double)plain_size - (double)coded_size;
}
