#include "runtime/text/powers.h"

#include <pthread.h>

/* Room for 5^HIGHEST_POWER, and for 128 bits of 2^1023 / 5^-LOWEST_POWER. */
enum { LIMBS = 16 };

static uint128 table[HIGHEST_POWER - LOWEST_POWER + 1];

/* The 128 most significant bits of a number of LIMBS words, which must be longer than two words. */
static uint128 first_bits(const uint64_t *limbs) {
    int top = LIMBS - 1;
    while (top > 2 && limbs[top] == 0) top--;
    int shift = __builtin_clzll(limbs[top]);
    uint128 high = (uint128)limbs[top] << 64 | limbs[top - 1];
    return high << shift | (uint128)limbs[top - 2] << shift >> 64;
}

/* 10^n is 5^n times a power of two, so the significant bits are computed from powers of five. */
static void fill_table(void) {
    uint64_t rising[LIMBS] = {[2] = 1};
    for (int power = 0; power <= HIGHEST_POWER; power++) {
        table[power - LOWEST_POWER] = first_bits(rising);
        uint128 carry = 0;
        for (int i = 0; i < LIMBS; i++) {
            carry = (carry >> 64) + (uint128)rising[i] * 5;
            rising[i] = (uint64_t)carry;
        }
    }
    uint64_t falling[LIMBS] = {[LIMBS - 1] = (uint64_t)1 << 63};
    for (int power = -1; power >= LOWEST_POWER; power--) {
        uint128 rest = 0;
        for (int i = LIMBS - 1; i >= 0; i--) {
            rest = rest << 64 | falling[i];
            falling[i] = (uint64_t)(rest / 5);
            rest -= (uint128)falling[i] * 5;
        }
        table[power - LOWEST_POWER] = first_bits(falling);
    }
}

uint128 power_of_ten(int power) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_table);
    return table[power - LOWEST_POWER];
}
