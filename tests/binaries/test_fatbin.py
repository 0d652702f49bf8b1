import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ortdoctor.binaries.library import BadBinary
from ortdoctor.providers.nvidia.fatbin import CodeTarget, GpuCode, Support, read_gpu_code
from tests.support import environments
from tests.support.binaries import fatbin, write_elf, write_pe


@pytest.mark.parametrize(
    ("module", "capability", "driver", "expected"),
    [
        ("sm_80", (8, 9), None, Support.NATIVE),
        ("sm_80", (9, 0), None, Support.NONE),
        ("sm_61", (6, 0), None, Support.NONE),
        ("sm_37 compute_37@7.4", (3, 5), None, Support.NONE),
        ("sm_100f", (10, 3), None, Support.NATIVE),
        ("sm_100a", (10, 3), None, Support.NONE),
        ("sm_90a compute_90a@8.2", (12, 0), None, Support.NONE),
        ("compute_100f@8.8", (12, 0), None, Support.NONE),
        ("compute_90@8.7", (12, 0), None, Support.JIT),
        ("compute_90@8.7", (12, 0), (12, 8), Support.JIT),
        ("compute_90@8.7", (9, 0), (12, 7), Support.NEEDS_NEWER_DRIVER),
        ("sm_90 compute_90@8.7", (9, 0), (12, 0), Support.NATIVE),
    ],
)
def test_what_a_gpu_can_run(module, capability, driver, expected):
    assert GpuCode.from_text([module]).support(capability, driver) is expected


@pytest.mark.parametrize("write", [write_elf, write_pe])
@pytest.mark.parametrize("padding", [0, 8, 5000])
def test_modules_are_judged_one_by_one_and_special_ones_left_out(tmp_path, write, padding):
    ordinary = ["sm_75 sm_80 sm_86 sm_89 sm_120a", "sm_75 sm_80 sm_86 sm_89 compute_120@9.0"]
    special = ["sm_90a", "sm_80 sm_86 sm_89 sm_90a", "sm_50"]
    code = read_gpu_code(write(tmp_path / "x", gpu_code=fatbin(*special, *ordinary * 2, padding=padding)))
    assert code.to_text() == ordinary
    assert [code.support(one) for one in ((7, 5), (9, 0), (12, 0))] == [Support.NATIVE, Support.NONE, Support.JIT]
    assert (code.jit_cuda((12, 0)), code.jit_cuda((8, 6))) == ((13, 0), None)


@pytest.mark.parametrize("modules", [["sm_61 sm_86", "sm_86"], ["compute_61@8.0", "compute_86@8.0"]])
def test_a_build_for_few_gpus_is_judged_too(tmp_path, modules):
    assert read_gpu_code(write_elf(tmp_path / "x", gpu_code=fatbin(*modules))).to_text() == modules[:1]


def test_gpu_code_that_is_cut_off_is_refused(tmp_path):
    with pytest.raises(BadBinary, match="past the end"):
        read_gpu_code(write_elf(tmp_path / "x", gpu_code=fatbin("sm_75 sm_80")[:-30]))


def test_the_real_provider():
    (path,) = environments.environment("b").glob("lib/*/site-packages/onnxruntime/capi/*_cuda.so")
    code = read_gpu_code(path)
    supported = [code.support(capability, (13, 0)) for capability in ((6, 1), (7, 5), (9, 0), (10, 3), (12, 0))]
    assert supported == [Support.NONE, Support.NATIVE, Support.NATIVE, Support.NONE, Support.JIT]


ISAS = st.just(()) | st.tuples(st.integers(6, 9), st.integers(0, 12))
TARGETS = st.builds(CodeTarget, ISAS, st.integers(30, 130), st.sampled_from(["", "a", "f"]))


@settings(derandomize=True, database=None)
@given(st.lists(st.lists(TARGETS, min_size=1)))
def test_the_text_form_round_trips(modules):
    code = GpuCode.of(modules)
    assert GpuCode.from_text(code.to_text()) == code


@pytest.mark.parametrize("line", ["", "sm_", "75", "compute_75", "sm_75@8.0"])
def test_other_text_is_refused(line):
    with pytest.raises(ValueError, match="GPU target"):
        GpuCode.from_text([line])
