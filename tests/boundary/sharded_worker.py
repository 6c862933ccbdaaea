"""Fits a sharded panel and compares with one device. Arguments: [coordinator address, process id]."""

import sys

import jax

jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_num_cpu_devices", 2)
jax.config.update("jax_enable_x64", True)
if len(sys.argv) > 1:
    jax.distributed.initialize(sys.argv[1], 2, int(sys.argv[2]), coordinator_bind_address=sys.argv[1])

import numpy as np  # noqa: E402
from jax.sharding import AxisType, NamedSharding, PartitionSpec  # noqa: E402

import jts  # noqa: E402

panel = np.random.default_rng(0).normal(size=(8, 32)).cumsum(1)
panel[1, :5] = np.nan
kind = AxisType.Auto if len(sys.argv) > 1 else AxisType.Explicit
sharding = NamedSharding(jax.make_mesh((jax.device_count(),), ("series",), (kind,)), PartitionSpec("series"))
sharded = jax.make_array_from_callback(panel.shape, sharding, panel.__getitem__)
model = jts.AR(1, trend="n")


def check(result, expected):
    assert result.sharding.is_equivalent_to(sharding, result.ndim)
    for shard in result.addressable_shards:
        np.testing.assert_allclose(shard.data, expected[shard.index], rtol=1e-8)


fits, alone = model.fit(sharded, time_axis=1), model.fit(panel, time_axis=1)
check(fits.forecast(2).mean, alone.forecast(2).mean)
if len(sys.argv) > 1:
    check(model.fit_pooled(sharded, time_axis=1).params.ar, model.fit_pooled(panel, time_axis=1).params.ar)
else:
    np.testing.assert_allclose(fits[5].params.ar, alone.params.ar[5], rtol=1e-8)
    with jax.set_mesh(sharding.mesh):
        traced = jax.jit(lambda y: model.fit(y, time_axis=1).params.ar).lower(sharded).compile()
        assert "all-gather" not in traced.as_text()
        check(traced(sharded), alone.params.ar)
        check(jax.jit(jax.vmap(model.fit))(sharded).params.ar, alone.params.ar)

    def work(y):
        return jts.ewma(y, alpha=0.5, time_axis=1) * model.fit(y, time_axis=1).params.ar

    check(jax.jit(jax.shard_map(work, mesh=sharding.mesh, out_specs=sharding.spec))(sharded), work(panel))
