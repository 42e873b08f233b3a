/* A survey is a parallel first pass over files, for formats in which a reader that starts in the
 * middle cannot know where it is: whether a line end is inside quotes, or which line of a group
 * comes next. Each range guesses where its first record starts, and reports where it stopped. The
 * driver has a range surveyed again unless it began where the one before it stopped. What the
 * survey leaves is marks: places where a reader may start, each with its line number. */
#ifndef STORAGE_FORMATS_SURVEY_H
#define STORAGE_FORMATS_SURVEY_H

#include "storage/formats/format.h"

/* Marks inside a range let later scans cut the file in other places, as after pruning. */
enum { MARKS_PER_RANGE = 16 };
#define CLOSEST_MARKS (256 * KIB)

/* Lines are counted from `start`. */
struct survey_report {
    uint64_t file;
    uint64_t start;
    struct file_mark end;
    uint64_t rows;
    uint64_t bad_rows;
    uint64_t first_bad_line;
    uint64_t empty_rows; /* CSV's that have separators and nothing else */
    uint64_t first_empty_line;
    uint32_t stopped; /* at the first bad row, so `end` means nothing */
    uint32_t mark_count;
    struct file_mark marks[MARKS_PER_RANGE];
};

/* The survey of one range. It begins with `report.start` set. */
struct survey {
    bool guesses; /* `report.start` is only the range's start, and the format moves it on */
    struct survey_report report;
    struct error problem;   /* what is wrong with the first bad row */
    struct buffer findings; /* the format's own */
    uint64_t mark_spacing, next_mark;
    uint64_t ascii_end; /* for survey_check_utf8 */
};

static inline void survey_init(struct survey *survey, const struct file_scan *scan, bool guesses,
                               uint64_t start) {
    const struct file_range *range = &scan->range;
    uint64_t spacing = MAX((range->end - range->start) / MARKS_PER_RANGE, CLOSEST_MARKS);
    *survey = (struct survey){.guesses = guesses,
                              .report = {.file = range->file, .start = start},
                              .mark_spacing = spacing,
                              .next_mark = range->start + spacing};
}

/* Offers the start of a record as a mark. */
static inline void survey_mark(struct survey *survey, struct file_mark mark) {
    if (mark.offset < survey->next_mark || survey->report.mark_count == MARKS_PER_RANGE) return;
    survey->report.marks[survey->report.mark_count++] = mark;
    survey->next_mark = mark.offset + survey->mark_spacing;
}

/* Spark's modes FAILFAST, DROPMALFORMED and PERMISSIVE. */
enum bad_row_mode { STOP_AT_BAD_ROWS, DROP_BAD_ROWS, KEEP_BAD_ROWS };

/* Counts a bad record that has `line` lines before it. Returns whether the survey goes on. */
static inline bool survey_bad_record(struct survey *survey, uint64_t line, enum bad_row_mode mode,
                                     const char *problem) {
    if (survey->report.bad_rows++ == 0) {
        survey->report.first_bad_line = line;
        error_set(&survey->problem, "%s", problem);
    }
    survey->report.stopped = mode == STOP_AT_BAD_ROWS;
    return !survey->report.stopped;
}

/* The first marked record that starts at or after `offset`. A scan reads from the mark of its
 * range's start up to the mark of its range's end. */
static inline struct file_mark mark_from(const struct pinned_file *file, uint64_t offset) {
    if (offset == 0) return (struct file_mark){0};
    size_t before = array_partition_point(mark, &file->records, mark->offset < offset);
    return before < file->records.count ? file->records.items[before]
                                        : (struct file_mark){END_OF_FILE, 0};
}

#endif
