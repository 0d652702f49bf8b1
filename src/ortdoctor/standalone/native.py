"""An old form: use `platforms.linker`."""

from .platforms import linker

load_libraries, loaded_libraries = linker.load_libraries, linker.loaded_libraries
