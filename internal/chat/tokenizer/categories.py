"""Print categories.txt: the code point ranges of each general category. Requires Unicode 16, as in Python 3.14."""

import collections
import itertools
import sys
import unicodedata


def get_category(code_point: int) -> str:
    return unicodedata.category(chr(code_point))


assert unicodedata.unidata_version == "16.0.0", unicodedata.unidata_version
ranges_by_category = collections.defaultdict(list)
for category, group in itertools.groupby(range(sys.maxunicode + 1), get_category):
    code_points = list(group)
    low, high = code_points[0], code_points[-1]
    ranges_by_category[category].append(f"{low:x}" if low == high else f"{low:x}-{high:x}")
for category in sorted(ranges_by_category):
    print(category, *ranges_by_category[category])
