"""Set up, prove and diagnose GPU runtimes for ONNX Runtime."""

from ortdoctor.version import __version__

__all__ = ["__version__"]
