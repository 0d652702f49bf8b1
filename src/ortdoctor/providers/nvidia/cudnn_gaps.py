"""The old place of `inventory.foreign_parts`."""

from ortdoctor.providers.nvidia.inventory import foreign_parts as foreign_parts
