"""Recognises a worker that ran short of what the system gives a process. That says nothing of the GPU."""

from __future__ import annotations

import re

from ortdoctor import words
from ortdoctor.findings import Cause, Finding, error
from ortdoctor.standalone.platforms import this_process

_MEMORY = re.compile(r"\bMemoryError|\[Errno 12\]|OpenBLAS.*(?:allocation|malloc)|WinError (?:8|1450|1455)\]")
_THREADS = re.compile(r"can't start new thread|pthread_create failed|\[Errno 11\]")
_FILES = re.compile(r"Too many open files|\[Errno 2[34]\]|system error number 2[34]\b")
# Without a limit, these have other causes: a folder that may hold no programs, or the GPU's own memory.
_UNDER_A_LIMIT = re.compile(r"failed to map segment|cannot map zero-fill|[Cc]annot allocate memory|bad_alloc")


def shortage(text: str, *evidence: str) -> Finding | None:
    """`text` is the worker's error and output."""
    limit = this_process.memory_limit()
    if limit and any(sign.search(text) for sign in (_MEMORY, _THREADS, _UNDER_A_LIMIT)):
        summary = f"The worker ran out of address space, which is limited to {words.size(limit)} for each process."
        remedy = "Raise or remove that limit (ulimit -v or -d, or a service's LimitAS). CUDA needs there to be none."
    elif _MEMORY.search(text):
        summary, remedy = "The worker ran out of main memory.", "Close other programs, or use a smaller input."
    elif _THREADS.search(text):
        summary = "The system allows this program no more threads or processes."
        remedy = "Close sessions that are not needed, or raise the limit on processes."
    elif _FILES.search(text):
        summary = "The system allows this program no more open files."
        remedy = "Close files and sessions that are not needed, or raise the limit on open files."
    else:
        return None
    return error(Cause.OUT_OF_MEMORY, summary, *evidence, remedy=remedy)
