"""An old form: use `providers.mounted_driver`."""

from .providers.mounted_driver import off_path_folder

__all__ = ["off_path_folder"]
