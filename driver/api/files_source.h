/* How any source of files is planned: listing and pinning the files, surveying them, and making the
 * RDD that reads them. RDDs and tables share it. Any thread; these may run jobs. */
#ifndef DRIVER_API_FILES_SOURCE_H
#define DRIVER_API_FILES_SOURCE_H

#include "driver/api/results.h"
#include "storage/formats/parameters.h"
#include "storage/formats/survey.h"

struct file_source {
    rdd_context *context;
    const char *label; /* the user's call, for messages */
    /* Its `files` and `survey_starts` are filled in from the rest. */
    struct scan_plan plan;
    struct schema schema;
    uint32_t partitions;   /* asked for; 0 for the default */
    bool keeps_partitions; /* it must have exactly that many, as after a refresh */
    bool whole_files;      /* no file may be split, whatever the format allows */
    struct file_list list;
};

/* The working folder, for a plan's `base`. */
const char *current_folder(struct arena *arena);

/* Lists the plan's path into `list`, makes BGZF files seekable, and has the format check each file.
 */
bool source_list(struct file_source *source, struct error *error);
uint32_t source_partitions(const struct file_source *source);
/* `estimated_bytes` is 0 for the files' own length. */
rdd *source_rdd(const struct file_source *source, uint64_t estimated_bytes);
/* Makes an existing RDD read these files, as handle_become_source does. */
void handle_become_files(rdd *handle, const struct file_source *source,
                         enum source_records records);

/* What a survey found in one range. */
struct surveyed_range {
    struct file_range range;
    uint32_t partition;
    uint64_t first_line; /* how many lines of the file come before it */
    struct survey_report report;
    const char *problem;
    rdd_bytes findings; /* aligned to 8; empty if no record starts in the range */
};

/* A zeroed one is empty. */
struct survey_result {
    /* In order. Those after one whose report has `stopped` are empty, up to the next file. */
    ARRAY(struct surveyed_range) ranges;
    struct arena arena;
};

/* Surveys the listed files, and gives each its record marks. A bad row is not a failure here. */
bool source_survey(struct file_source *source, struct survey_result *result, struct error *error);
void survey_result_fini(struct survey_result *result);

#endif
