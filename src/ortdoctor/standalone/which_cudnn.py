"""Asks a cuDNN which CUDA it was built for. One that lacks a part of itself ends the process instead."""

from __future__ import annotations

import ctypes
from typing import Any

from .channel import Channel
from .native import load_libraries


def main(request: dict[str, Any], channel: Channel) -> None:
    load_libraries(request["libraries"])
    ask = ctypes.CDLL(request["libraries"][-1]).cudnnGetCudartVersion
    ask.restype = ctypes.c_size_t
    channel.send("cudnn", cuda=ask())
