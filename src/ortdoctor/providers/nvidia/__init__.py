"""NVIDIA's providers, CUDA and TensorRT for RTX, and all that is known of its GPUs, driver and libraries."""
