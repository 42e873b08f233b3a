"""Checks that every system gives the first one's answer."""

import math
import re
import zlib

from runner import BenchError


def parts(folder):
    return sorted(folder.glob("part-*"))


def ordered_bytes(folder):
    """The size and checksum of the parts, joined."""
    size = checksum = 0
    for part in parts(folder):
        with part.open("rb") as file:
            while chunk := file.read(1 << 20):
                size += len(chunk)
                checksum = zlib.crc32(chunk, checksum)
    return [f"{size} bytes with CRC {checksum:08x}"] if size else []


def unordered_lines(folder):
    return sorted(line for part in parts(folder) for line in part.read_bytes().splitlines())


def number_or_text(field):
    try:
        return float(field)
    except ValueError:
        return field


def fields(text):
    return [number_or_text(field) for field in re.split(r"[\s,]+", text.strip()) if field]


def keyed_numbers(folder):
    """The fields of `key<TAB>number` lines, in the keys' order."""
    flat = b"\t".join(unordered_lines(folder)).split()
    flat[1::2] = map(float, flat[1::2])
    return flat


class Agreement:
    """Numbers may differ by one part in 10^9, or by `margin` where they were printed rounded."""

    def __init__(self, margin=0.0):
        self.margin = margin
        self.first = None

    def same(self, a, b):
        if isinstance(a, float) and isinstance(b, float):
            return math.isclose(a, b, rel_tol=1e-9, abs_tol=self.margin)
        return a == b

    def check(self, system, answer):
        if not answer:
            raise BenchError(f"{system} gave no answer")
        self.first = self.first or (system, answer)
        first_system, expected = self.first
        if answer == expected:
            return
        if len(answer) != len(expected):
            raise BenchError(f"{system} gave {len(answer)} values, {first_system} {len(expected)}")
        for got, wanted in zip(answer, expected):
            if not self.same(got, wanted):
                raise BenchError(f"{system} gave {got!r} where {first_system} gave {wanted!r}")
