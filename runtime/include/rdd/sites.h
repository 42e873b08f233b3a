/* Notes the source line that made each RDD, for error messages and the report, and adds the RDD to
 * the current scope. Part of <rdd.h>. */
#ifndef RDD_SITES_H
#define RDD_SITES_H

#include "functions.h"
#include "storage.h"

RDD__BEGIN
RDD_API rdd *rdd__at(rdd *made, const char *file, int line);
RDD_API rdd_broadcast *rdd__scoped_broadcast(rdd_broadcast *made);
RDD__END

#ifndef RDD__LIBRARY
#define RDD__HERE(call) rdd__at(call, __FILE__, __LINE__)
#define rdd_broadcast_new(...) rdd__scoped_broadcast(rdd_broadcast_new(__VA_ARGS__))
#define rdd_table_cached_rdd(...) rdd__at(rdd_table_cached_rdd(__VA_ARGS__), NULL, 0)
#define rdd_table_to_rdd(...) rdd__at(rdd_table_to_rdd(__VA_ARGS__), NULL, 0)
#define rdd_parallelize(...) RDD__HERE(rdd_parallelize(__VA_ARGS__))
#define rdd_parallelize_pairs(...) RDD__HERE(rdd_parallelize_pairs(__VA_ARGS__))
#define rdd_parallelize_batch(...) RDD__HERE(rdd_parallelize_batch(__VA_ARGS__))
#define rdd_range(...) RDD__HERE(rdd_range(__VA_ARGS__))
#define rdd_generate(...) RDD__HERE(rdd_generate(__VA_ARGS__))
#define rdd_map(...) RDD__HERE(rdd_map(__VA_ARGS__))
#define rdd_flat_map(...) RDD__HERE(rdd_flat_map(__VA_ARGS__))
#define rdd_try_map(...) RDD__HERE(rdd_try_map(__VA_ARGS__))
#define rdd_filter(...) RDD__HERE(rdd_filter(__VA_ARGS__))
#define rdd_map_partitions(...) RDD__HERE(rdd_map_partitions(__VA_ARGS__))
#define rdd_union(...) RDD__HERE(rdd_union(__VA_ARGS__))
#define rdd_union_all(...) RDD__HERE(rdd_union_all(__VA_ARGS__))
#define rdd_select(...) RDD__HERE(rdd_select(__VA_ARGS__))
#define rdd_coalesce(...) RDD__HERE(rdd_coalesce(__VA_ARGS__))
#define rdd_sample(...) RDD__HERE(rdd_sample(__VA_ARGS__))
#define rdd_cartesian(...) RDD__HERE(rdd_cartesian(__VA_ARGS__))
#define rdd_zip(...) RDD__HERE(rdd_zip(__VA_ARGS__))
#define rdd_zip_partitions(...) RDD__HERE(rdd_zip_partitions(__VA_ARGS__))
#define rdd_zip_with_index(...) RDD__HERE(rdd_zip_with_index(__VA_ARGS__))
#define rdd_key_by(...) RDD__HERE(rdd_key_by(__VA_ARGS__))
#define rdd_keys(...) RDD__HERE(rdd_keys(__VA_ARGS__))
#define rdd_values(...) RDD__HERE(rdd_values(__VA_ARGS__))
#define rdd_map_values(...) RDD__HERE(rdd_map_values(__VA_ARGS__))
#define rdd_flat_map_values(...) RDD__HERE(rdd_flat_map_values(__VA_ARGS__))
#define rdd_repartition(...) RDD__HERE(rdd_repartition(__VA_ARGS__))
#define rdd_partition_by(...) RDD__HERE(rdd_partition_by(__VA_ARGS__))
#define rdd_partition_with(...) RDD__HERE(rdd_partition_with(__VA_ARGS__))
#define rdd_reduce_by_key(...) RDD__HERE(rdd_reduce_by_key(__VA_ARGS__))
#define rdd_aggregate_by_key(...) RDD__HERE(rdd_aggregate_by_key(__VA_ARGS__))
#define rdd_combine_by_key(...) RDD__HERE(rdd_combine_by_key(__VA_ARGS__))
#define rdd_group_by_key(...) RDD__HERE(rdd_group_by_key(__VA_ARGS__))
#define rdd_map_groups(...) RDD__HERE(rdd_map_groups(__VA_ARGS__))
#define rdd_cogroup(...) RDD__HERE(rdd_cogroup(__VA_ARGS__))
#define rdd_join(...) RDD__HERE(rdd_join(__VA_ARGS__))
#define rdd_left_outer_join(...) RDD__HERE(rdd_left_outer_join(__VA_ARGS__))
#define rdd_right_outer_join(...) RDD__HERE(rdd_right_outer_join(__VA_ARGS__))
#define rdd_full_outer_join(...) RDD__HERE(rdd_full_outer_join(__VA_ARGS__))
#define rdd_subtract_by_key(...) RDD__HERE(rdd_subtract_by_key(__VA_ARGS__))
#define rdd_distinct(...) RDD__HERE(rdd_distinct(__VA_ARGS__))
#define rdd_intersection(...) RDD__HERE(rdd_intersection(__VA_ARGS__))
#define rdd_subtract(...) RDD__HERE(rdd_subtract(__VA_ARGS__))
#define rdd_sort_by_key(...) RDD__HERE(rdd_sort_by_key(__VA_ARGS__))
#define rdd_sort_by(...) RDD__HERE(rdd_sort_by(__VA_ARGS__))
#define rdd_sort_with(...) RDD__HERE(rdd_sort_with(__VA_ARGS__))
#define rdd_text_file(...) RDD__HERE(rdd_text_file(__VA_ARGS__))
#define rdd_delimited_file(...) RDD__HERE(rdd_delimited_file(__VA_ARGS__))
#define rdd_multiline_file(...) RDD__HERE(rdd_multiline_file(__VA_ARGS__))
#define rdd_binary_records(...) RDD__HERE(rdd_binary_records(__VA_ARGS__))
#define rdd_whole_files(...) RDD__HERE(rdd_whole_files(__VA_ARGS__))
#define rdd_binary_records_after(...) RDD__HERE(rdd_binary_records_after(__VA_ARGS__))
#define rdd_npy_file(...) RDD__HERE(rdd_npy_file(__VA_ARGS__))
#define rdd_load(...) RDD__HERE(rdd_load(__VA_ARGS__))
#define rdd_pipe(...) RDD__HERE(rdd_pipe(__VA_ARGS__))
#endif

#endif
