"""The events of the last stretch of time, oldest first."""

from typing import NamedTuple

import numpy as np

from streamjob.engine.compiler import inline
from streamjob.engine.forgetting import Sweep, renumbered
from streamjob.engine.histories import Event
from streamjob.engine.state import Array, Sizes, counter, grown, zeros

_READ = np.dtype([("time", "i8"), ("item", "i8")], align=True)


class Window(NamedTuple):
    duration: int  # 0 for all time, where nothing expires and so nothing is kept
    reads: Array
    head: Array
    tail: Array

    @classmethod
    def empty(cls, duration: int | None) -> "Window":
        return cls(int(duration or 0), zeros(0, _READ), counter(), counter())

    def reserve(self, sizes: Sizes) -> "Window":
        if not self.duration or self.tail[0] + sizes.events <= len(self.reads):
            return self
        kept = self.reads[self.head[0] : self.tail[0]]
        reads = grown(kept, 2 * (len(kept) + sizes.events))
        return Window(self.duration, reads, counter(), counter(len(kept)))

    def sweep(self, sweep: Sweep) -> "Window":
        reads = renumbered(self.reads[self.head[0] : self.tail[0]], sweep)
        return Window(self.duration, reads, counter(), counter(len(reads)))


@inline
def add(window: Window, event: Event) -> None:
    if window.duration:
        read = window.reads[window.tail[0]]
        read.time = event.time
        read.item = event.item
        window.tail[0] += 1


@inline
def has_expired(window: Window, now: int) -> bool:
    """Whether the oldest event has left the window."""
    head = window.head[0]
    return head < window.tail[0] and window.reads[head].time < now - window.duration


@inline
def pop(window: Window) -> int:
    """Remove the oldest event, and return its item."""
    window.head[0] += 1
    return window.reads[window.head[0] - 1].item
