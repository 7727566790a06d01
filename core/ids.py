import os
import threading
import time
from uuid import UUID

_lock = threading.Lock()
_last_tick = 0


def new_id() -> UUID:
    """A version 7 UUID. Within one process each is greater than the last, so ids sort by creation."""
    global _last_tick
    with _lock:
        # 4096 ticks to a millisecond: the timestamp and the 12 bits that follow the version.
        tick = _last_tick = max(time.time_ns() * 4096 // 1_000_000, _last_tick + 1)
    randomness = int.from_bytes(os.urandom(8)) >> 2
    return UUID(int=(tick >> 12) << 80 | 7 << 76 | (tick & 0xFFF) << 64 | 2 << 62 | randomness)
