import pytest

from ortdoctor import platforms
from ortdoctor.platforms import Platform, System, platform_of_system

WINDOWS, LINUX = map(platform_of_system, (System.WINDOWS, System.LINUX))


@pytest.mark.parametrize(
    ("here", "named", "expected"),
    [(WINDOWS, None, WINDOWS), (WINDOWS, System.LINUX, LINUX), (Platform("arm64"), None, LINUX)],
)
def test_a_pack_is_exported_for_the_named_system_or_this_one_or_linux(monkeypatch, here, named, expected):
    monkeypatch.setattr(platforms, "this_platform", lambda: here)
    assert platforms.platform_to_export_for(named) == expected
