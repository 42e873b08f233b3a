"""Writes the Parquet files beside it with PyArrow, so that the reader is tested against another
writer. The tests know the values by the same formulas."""

import datetime
import decimal
import uuid
from pathlib import Path

import numpy
import pyarrow as pa
import pyarrow.parquet as pq

HERE = Path(__file__).parent
ROWS = 300


def column(value, kind=None):
    return pa.array([None if i % 7 == 3 else value(i) for i in range(ROWS)], kind)


def write(name, table, **options):
    pq.write_table(table, HERE / f"{name}.parquet", store_schema=False, **options)


rows = pa.table({"id": pa.array(range(ROWS), pa.int32()),
                 "big": column(lambda i: (i * i - 9000) * 10**12),
                 "real": column(lambda i: i / 4),
                 "flag": column(lambda i: i % 3 == 0),
                 "word": column(lambda i: f"word{i // 5}")})
rows = rows.cast(rows.schema.set(0, pa.field("id", pa.int32(), nullable=False)))
small_pages = {"data_page_size": 256, "write_batch_size": 50, "row_group_size": 200}
delta = {"id": "DELTA_BINARY_PACKED", "big": "DELTA_BINARY_PACKED", "word": "DELTA_BYTE_ARRAY"}
split = {"id": "BYTE_STREAM_SPLIT", "big": "BYTE_STREAM_SPLIT", "real": "BYTE_STREAM_SPLIT",
         "flag": "RLE", "word": "DELTA_LENGTH_BYTE_ARRAY"}
write("dictionary-snappy", rows, compression="snappy", write_page_checksum=True, **small_pages)
write("plain-gzip", rows, compression="gzip", use_dictionary=False, **small_pages)
write("delta-v2", rows, compression="none", use_dictionary=False, column_encoding=delta,
      data_page_version="2.0", **small_pages)
write("split-zstd-v2", rows, compression="zstd", use_dictionary=False, column_encoding=split,
      data_page_version="2.0", **small_pages)
write("overflow-lz4", rows, compression="lz4", dictionary_pagesize_limit=64, **small_pages)
write("brotli", rows.slice(0, 1).select(["id"]), compression="brotli")

moment = datetime.datetime(1969, 12, 31, 23, 59, 58, 765432)
types = {"i8": (-128, pa.int8()), "u32": (2**32 - 1, pa.uint32()), "u64": (2**64 - 1, pa.uint64()),
         "f16": (numpy.float16(-1.5), pa.float16()), "f32": (0.25, pa.float32()),
         "narrow": (decimal.Decimal("-12.34"), pa.decimal128(5, 2)),
         "wide": (decimal.Decimal("-" + "9" * 30 + ".5"), pa.decimal128(38, 1)),
         "day": (datetime.date(2024, 2, 29), pa.date32()),
         "millis": (moment.replace(microsecond=765000), pa.timestamp("ms", "UTC")),
         "nanos": (-1234567001, pa.timestamp("ns")), "clock": (moment.time(), pa.time64("us")),
         "fixed": (b"abc", pa.binary(3)), "uuid": (uuid.UUID(int=0xABC).bytes, pa.uuid()),
         "nothing": (None, pa.null()), "nested": ([1], pa.list_(pa.int64())), "last": ("é", None)}
write("types", pa.table({name: pa.array([value, None], kind) for name, (value, kind) in types.items()}))
write("int96", pa.table({"moment": [moment, None]}), use_deprecated_int96_timestamps=True)
