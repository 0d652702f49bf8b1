"""Which CUDA a release of onnxruntime-gpu, or one of NVIDIA's libraries, belongs to."""

import pytest

from ortdoctor.providers.nvidia.libraries import cuda_of_library
from ortdoctor.providers.nvidia.releases import cuda_of_release


@pytest.mark.parametrize(
    ("version", "cuda"),
    [("1.18.1", 11), ("1.19.0", 12), ("1.26.9+local", 12), ("1.27.0.dev20260401", 13), ("1.19.0rc1", 12), ("2.0", 13)],
)
def test_the_cuda_of_a_release(version, cuda):
    assert cuda_of_release(version) == cuda


@pytest.mark.parametrize(
    ("family", "major", "cuda"),
    [
        ("cublaslt", 12, 12),
        ("cufft", 12, 13),
        ("nvrtc-builtins", 13, 13),
        ("cusolver", 11, None),
        ("cudnn_ops", 9, None),
    ],
)
def test_only_a_library_whose_major_follows_cudas_tells_it(family, major, cuda):
    assert cuda_of_library(family, major) == cuda
