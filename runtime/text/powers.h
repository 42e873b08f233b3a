/* The powers of ten that exact parsing and shortest formatting both multiply by. Any thread. */
#ifndef RUNTIME_TEXT_POWERS_H
#define RUNTIME_TEXT_POWERS_H

#include <stdint.h>

__extension__ typedef unsigned __int128 uint128;

enum { LOWEST_POWER = -326, HIGHEST_POWER = 324, LAST_EXACT_POWER = 55 };

/* The first 128 bits of 10^power, rounded down. */
uint128 power_of_ten(int power);

/* The binary exponent of its first bit: floor(power * log2(10)). */
static inline int power_exponent(int power) { return (power * 1741647) >> 19; }

/* The first 128 of the product's 192 bits. */
static inline uint128 multiply_high(uint128 wide, uint64_t factor) {
    return (wide >> 64) * factor + ((uint128)(uint64_t)wide * factor >> 64);
}

#endif
