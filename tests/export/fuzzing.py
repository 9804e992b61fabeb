"""Seeded damage to files. SKSTUMP_FUZZ multiplies the number of rounds, for a longer run."""

import os

SCALE = int(os.environ.get("SKSTUMP_FUZZ", "1"))


def damage(data, rng):
    """Return the bytes with a few of them changed, cut out, repeated or cut off."""
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 5])):
        at, size, how = rng.randrange(len(data)), rng.choice([1, 2, 4, 8]), rng.random()
        if how < 0.45:
            data[at] ^= 1 << rng.randrange(8)
        elif how < 0.7:
            data[at] = rng.choice([0, 1, 2, 0x7F, 0x80, 0xFF, rng.randrange(256)])
        elif how < 0.9:
            size, source = min(size, len(data) - at), rng.randrange(len(data))
            data[at : at + size] = data[source : source + size].ljust(size, b"\xff")
        elif how < 0.97:
            data[at + 1 : at + size] = data[at : at + rng.choice([0, 2 * size])]
        else:
            del data[at + 1 :]
    return bytes(data)
