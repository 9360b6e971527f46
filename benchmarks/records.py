"""Long streams of records, made by repeating elec2."""

from itertools import cycle, islice

import msgspec
from support.data import stream


def encoded(count, labelled=True, extra=lambda index: {}):
    for index, (x, y) in enumerate(islice(cycle(stream("elec2")), count)):
        yield msgspec.json.encode(x | ({"label": y} if labelled else {}) | extra(index))


def write(path, lines):
    with open(path, "wb") as file:
        file.writelines(line + b"\n" for line in lines)
    return path
