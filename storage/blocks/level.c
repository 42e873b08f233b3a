#include "storage/blocks/level.h"

#include "runtime/base/alloc.h"

#define NAMED(name) {RDD_##name, #name}

static const struct {
    rdd_level level;
    const char *name;
} named_levels[] = {
    NAMED(NONE),
    NAMED(MEMORY_ONLY),
    NAMED(MEMORY_ONLY_2),
    NAMED(MEMORY_ONLY_SER),
    NAMED(MEMORY_ONLY_SER_2),
    NAMED(MEMORY_AND_DISK),
    NAMED(MEMORY_AND_DISK_2),
    NAMED(MEMORY_AND_DISK_SER),
    NAMED(MEMORY_AND_DISK_SER_2),
    NAMED(DISK_ONLY),
    NAMED(DISK_ONLY_2),
    NAMED(DISK_ONLY_3),
    NAMED(OFF_HEAP),
    /* rdd_named_level lists only the levels above, which Spark has too. */
    NAMED(AUTO),
    NAMED(AUTO_2),
};

_Static_assert(COUNT_OF(named_levels) == RDD_NAMED_LEVEL_COUNT + 2, "every named level is listed");

rdd_level rdd_named_level(uint32_t index) {
    return index < RDD_NAMED_LEVEL_COUNT ? named_levels[index].level : RDD_NONE;
}

const char *rdd_level_name(rdd_level level) {
    for (size_t i = 0; i < COUNT_OF(named_levels); i++)
        if (named_levels[i].level == level) return named_levels[i].name;
    return "CUSTOM";
}

/* strcasecmp follows the locale, and in Turkish "disk" is not "DISK". */
static bool equals_ignoring_case(const char *text, const char *capitals) {
    for (; *capitals; text++, capitals++) {
        int letter = *text >= 'a' && *text <= 'z' ? *text - 'a' + 'A' : *text;
        if (letter != *capitals) return false;
    }
    return *text == 0;
}

bool rdd_parse_level(const char *name, rdd_level *level) {
    for (size_t i = 0; name && i < COUNT_OF(named_levels); i++) {
        if (!equals_ignoring_case(name, named_levels[i].name)) continue;
        *level = named_levels[i].level;
        return true;
    }
    return false;
}

bool level_check(rdd_level level, struct error *error) {
    const rdd_level places = RDD_USE_MEMORY | RDD_USE_DISK | RDD_USE_OFF_HEAP;
    uint32_t copies = rdd_level_copies(level);
    if (level == RDD_NONE) return true;
    if ((level - RDD_COPIES(copies)) & ~(places | RDD_SERIALIZED | RDD_AUTOMATIC))
        return fail(error, "storage level %#x has a flag that librdd does not know", level);
    if (level & RDD_AUTOMATIC && level - RDD_COPIES(copies) != RDD_AUTO - RDD_COPIES(1))
        return fail(error, "RDD_AUTOMATIC chooses the form itself, so it goes with RDD_USE_MEMORY "
                           "and RDD_USE_DISK and no other flag");
    if (!(level & places))
        return fail(error, "the storage level names no place; add RDD_USE_MEMORY, RDD_USE_DISK or "
                           "RDD_USE_OFF_HEAP");
    if (level & RDD_USE_MEMORY && level & RDD_USE_OFF_HEAP)
        return fail(error, "the storage level has both RDD_USE_MEMORY and RDD_USE_OFF_HEAP; "
                           "choose one");
    if (copies < 1 || copies > RDD_MAX_COPIES)
        return fail(error,
                    "the storage level asks for %u copies; give RDD_COPIES(n) with n from 1 "
                    "to %d",
                    copies, RDD_MAX_COPIES);
    return true;
}
