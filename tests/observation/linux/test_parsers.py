"""The loader's log and /proc's texts, also damaged."""

from hypothesis import given
from hypothesis import strategies as st

from ortdoctor.observation.platforms.linux import procfs
from ortdoctor.observation.platforms.linux.loader_log import EVENT, Loads

# A file with an odd name loads, and then one that lacks an import does not.
LOG = """\
file=/app/a [0]; b.so [0];  dynamically loaded by ./app [0]
file=/app/a [0]; b.so [0];  generating link map
  dynamic: 0x00007f23558fadd8  base: 0x00007f23558f7000   size: 0x0000000000004018
calling init: /app/a [0]; b.so
opening file=/app/a [0]; b.so [0]; direct_opencount=1
file=./libb.so [0];  dynamically loaded by /app/a [0]; b.so [0]
file=./libb.so [0];  generating link map
file=libgone.so [0];  needed by ./libb.so [0]
find library=libgone.so [0]; searching
  trying file=/opt/x86_64/glibc-hwcaps/x86-64-v3/libgone.so
  trying file=/opt/x86_64/libgone.so
  trying file=libgone.so
file=./libb.so [0];  destroying link map""".splitlines()


def read(lines):
    loads = Loads("/app/app", lambda place, base: f"/app/{place}")
    for event in EVENT.finditer("\n".join(f"     42:\t{line}" for line in lines)):
        loads.add(event)
    loads.settle()
    return loads


def test_the_log_is_read():
    loads = read(LOG)
    [miss] = loads.sought()
    assert list(loads.loaded.values()) == ["/app/a [0]; b.so"]
    assert (miss.name, miss.for_library, miss.searched) == ("libgone.so", "/app/libb.so", ("/opt/x86_64", "/app"))
    assert loads.seeking(None) == "libgone.so"


@given(st.lists(st.sampled_from(LOG) | st.builds("{}{}".format, st.sampled_from(LOG), st.text(max_size=5))))
def test_lines_in_any_order_give_full_paths(lines):
    loads = read(lines)
    paths = [*loads.loaded.values(), *(path for miss in loads.sought() for path in (miss.wanted_by, *miss.searched))]
    assert all(path.startswith("/") for path in paths)


def test_a_gpu_counts_once_an_engine_has_worked():
    idle = (
        "pos:\t0\ndrm-driver:\ti915\ndrm-pdev:\t0000:00:02.0\ndrm-engine-render:\t0 ns\ndrm-engine-capacity-video:\t2\n"
    )
    assert procfs.busy_gpu(idle) is None
    assert procfs.busy_gpu(f"{idle}drm-total-cycles-ccs:\t99\n") is None
    for work in ("drm-engine-compute:\t5100 ns", "drm-cycles-ccs:\t77"):
        assert procfs.busy_gpu(idle + work) == "the i915 GPU at 0000:00:02.0"
