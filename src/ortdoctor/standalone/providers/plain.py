"""What a provider may do differently inside a process. The defaults suit one that is described by its pack alone."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..installed import InstalledPack


class ProviderCalls:
    sequential_only = False  # Whether it supports neither memory patterns nor parallel execution.
    c_appender: str | None = None  # The function by which the C API adds it, if it cannot be added by name.

    def device_identities(self) -> list[str]:
        """The lasting name of each device, in the order of ORT's `device_id`."""
        return []

    def load_libraries(self, pack: InstalledPack) -> None:
        """Load what ORT would not find by itself. Raises OSError."""
        if pack.libraries:
            from ..platforms import linker

            linker.load_libraries(pack.libraries)

    def warning(self, pack: InstalledPack) -> str | None:
        """What puts the pack in doubt in this program, and would be mended by setting up for its Python."""
        return None
