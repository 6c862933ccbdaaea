"""Compiles for the GPU that JAX has or, without one, for an H100 that XLA knows only by description."""

import jax
from jax.experimental import topologies

# The H100 SXM with 80 GB, as a GpuTargetConfigProto of XLA.
_DEVICE = dict(
    core_count=132,
    fpus_per_core=128,
    clock_rate_ghz=1.98,
    device_memory_size=84_942_979_072,
    memory_bandwidth=3_352_320_000_000,
    l2_cache_size=50 << 20,
    threads_per_warp=32,
    threads_per_block_limit=1024,
    threads_per_core_limit=2048,
    registers_per_block_limit=1 << 16,
    registers_per_core_limit=1 << 16,
    shared_memory_per_block=48 << 10,
    shared_memory_per_block_optin=227 << 10,
    shared_memory_per_core=228 << 10,
    block_dim_limit_x=2**31 - 1,
    block_dim_limit_y=65_535,
    block_dim_limit_z=65_535,
    cuda_compute_capability="{ major: 9 }",
)
_TARGET = f"""
platform_name: "CUDA"
device_description_str: "NVIDIA H100 80GB HBM3"
dnn_version_info {{ major: 9 minor: 10 }}
gpu_device_info {{ {" ".join(f"{name}: {value}" for name, value in _DEVICE.items())} }}
"""
# Machine code that will never run need not be good. These leave the fusions as they are.
_NEVER_RUN = {
    "xla_backend_optimization_level": 0,
    "xla_gpu_disable_gpuasm_optimizations": True,
    "xla_gpu_autotune_level": 0,
}


def has_card():
    return jax.default_backend() == "gpu"


def compiled(function, *arguments):
    """The executable for arguments with the shapes and dtypes of those given."""
    if has_card():
        device, options = jax.devices()[0], None
    else:
        topology = topologies.get_topology_desc(platform="cuda", topology="1x1x1", target_config=_TARGET)
        device, options = topology.devices[0], _NEVER_RUN
    sharding = jax.sharding.SingleDeviceSharding(device)
    types = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=sharding), arguments)
    return jax.jit(function).lower(*types).compile(options)
