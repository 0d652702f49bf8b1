"""What each JetPack brings, and where the builds of ONNX Runtime for it are published. No file on a Jetson tells."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from ortdoctor.facts.machine import Capability, Survey
from ortdoctor.findings import MakersPage

if TYPE_CHECKING:
    from ortdoctor.providers.nvidia.fatbin import GpuCode

JETPACK_PAGE = MakersPage("JetPack", "https://developer.nvidia.com/embedded/jetpack-archive")
JETSON_ZOO = MakersPage("ONNX Runtime for this JetPack", "https://elinux.org/Jetson_Zoo#ONNX_Runtime")
INSTALL_LIBRARIES = "sudo apt install nvidia-jetpack"
FIRST_WITH_ORDINARY_CUDA = 7  # From this JetPack on, CUDA is that of Arm servers, for which ONNX Runtime has wheels.
ORIN = (8, 7)
_AI_LAB = "https://pypi.jetson-ai-lab.io"


class JetPack(NamedTuple):
    name: str  # Several releases of one name may bring the same libraries.
    l4t: tuple[int, ...]  # The first release of Jetson Linux that it stands for.
    cuda: tuple[int, int]
    cudnn: int
    python: str  # The system's own, for which the wheels are built.
    package_index: str | None = None  # One that has onnxruntime-gpu for it. Without one, see JETSON_ZOO.
    image: str | None = None  # A container image with its CUDA and cuDNN.

    @property
    def major(self) -> int:
        return int(self.name.partition(".")[0])

    @property
    def builds_url(self) -> str:
        return self.package_index or JETSON_ZOO.url

    @property
    def has_own_builds(self) -> bool:
        """Whether only an ONNX Runtime that was built for it can use the GPU."""
        return self.major < FIRST_WITH_ORDINARY_CUDA


JETPACKS = (
    JetPack("4", (31,), (10, 2), 8, "3.6", image="nvcr.io/nvidia/l4t-base:r32.7.1"),
    JetPack("5", (34,), (11, 4), 8, "3.8", image="nvcr.io/nvidia/l4t-jetpack:r35.4.1"),
    JetPack("6.0", (36,), (12, 2), 8, "3.10", image="nvcr.io/nvidia/l4t-jetpack:r36.3.0"),
    JetPack("6", (36, 4), (12, 6), 9, "3.10", f"{_AI_LAB}/jp6/cu126", "nvcr.io/nvidia/l4t-jetpack:r36.4.0"),
    JetPack("7", (38,), (13, 0), 9, "3.12"),
    JetPack("7.2", (39,), (13, 2), 9, "3.12"),
)
# The first release of Jetson Linux in each release of JetPack.
_RELEASES = {
    (31,): "4",
    (32, 4, 2): "4.4",
    (32, 5): "4.5",
    (32, 6): "4.6",
    (34,): "5.0",
    (35, 2): "5.1",
    (36,): "6.0",
    (36, 4): "6.1",
    (36, 4, 3): "6.2",
    (37,): None,
    (38,): "7.0",
    (38, 3): "7.1",
    (39,): "7.2",
    (39, 3): None,
}


class Chip(NamedTuple):
    name: str
    number: int  # As in "nvidia,tegra234".
    soc_id: int  # In /sys/devices/soc0.
    capability: Capability
    last_jetpack: int | None  # None while it gets new ones.


CHIPS = (
    Chip("Nano or TX1", 210, 0x21, (5, 3), 4),
    Chip("TX2", 186, 0x18, (6, 2), 4),
    Chip("Xavier", 194, 0x19, (7, 2), 5),
    Chip("Orin", 234, 0x23, ORIN, None),
    Chip("Thor", 264, 0x26, (11, 0), None),
)


def jetpack_of_l4t(l4t: tuple[int, ...]) -> JetPack:
    return next((jetpack for jetpack in reversed(JETPACKS) if jetpack.l4t <= l4t), JETPACKS[0])


def jetpack_of_cuda(cuda: tuple[int, int]) -> JetPack:
    return next((jetpack for jetpack in reversed(JETPACKS) if jetpack.cuda <= cuda), JETPACKS[0])


def cuda_of_driver(version: str) -> tuple[int, int] | None:
    """Only JetPack 6 has the branch 540: driver 540.4 is that of Jetson Linux 36.4. A bare 540 is taken as that."""
    branch, _, rest = version.partition(".")
    return jetpack_of_l4t((36, int(rest.partition(".")[0] or 4))).cuda if branch == "540" else None


def jetpack_named(name: str | None) -> JetPack | None:
    """By a release such as "6.2". A major alone stands for the releases that have no row of their own."""
    names = (name, name.partition(".")[0]) if name else ()
    return next((jetpack for wanted in names for jetpack in JETPACKS if jetpack.name == wanted), None)


def own_jetpack(survey: Survey) -> JetPack | None:
    """This Jetson's, named for its very release, if only an ONNX Runtime that was built for it can use the GPU."""
    release = survey.jetson.jetpack if survey.jetson else None
    jetpack = jetpack_named(release)
    return jetpack._replace(name=release) if release and jetpack and jetpack.has_own_builds else None


def is_orin(survey: Survey) -> bool:
    return survey.jetson is not None and survey.jetson.capability == ORIN


def lacks_own_code(code: GpuCode, capability: Capability) -> bool:
    """Under JetPack 6 an Orin does not run machine code for 8.0, as every other GPU of its family does."""
    targets = (target for module in code.modules for target in module if target.fits(capability))
    return bool(code.modules) and not any(target.isa or target.capability == capability for target in targets)


def release_of_l4t(l4t: tuple[int, ...]) -> str | None:
    """Such as "6.2". Of a release that is newer than the table, only the major is given."""
    if l4t < min(_RELEASES):
        return None
    return _RELEASES[max(first for first in _RELEASES if first <= l4t)] or str(jetpack_of_l4t(l4t).major)
