"""Run by test_devices.py, with four CPU devices."""

import functools
from pathlib import Path

import jax
import numpy as np
import pytest
from dualmode.distributed.fleet.meta_parallel import LayerDesc, PipelineLayer, SharedLayerDesc

import dualmode as paddle
from dualmode import distributed as dist
from dualmode import nn, static
from dualmode.distributed import Partial, ProcessMesh, Replicate, Shard, fleet, topology
from dualmode.distributed.sharding import group_sharded_parallel, save_group_sharded_model
from dualmode.errors import FileFormatError, KernelFault
from dualmode.incubate.optimizer import PipelineOptimizer
from tests.distributed.scripts import gpt

LINE, SQUARE = ProcessMesh([0, 1, 2, 3], ["x"]), ProcessMesh([[0, 1], [2, 3]], ["x", "y"])
X = np.arange(32, dtype="float32").reshape(4, 8)
one_device = functools.cache(gpt.on_one_device)
slow = functools.partial(pytest.param, marks=pytest.mark.slow)


@pytest.fixture(autouse=True)
def no_fleet():
    yield
    topology.current.clear()


def start_fleet(accumulate_steps=1, **degrees):
    strategy = fleet.DistributedStrategy()
    strategy.hybrid_configs = {"dp_degree": 1} | {f"{name}_degree": each for name, each in degrees.items()}
    strategy.pipeline_configs = {"accumulate_steps": accumulate_steps}
    fleet.init(is_collective=True, strategy=strategy)


def assert_ends_as_one_device(losses, net, wanted):
    assert wanted[0][-1] < 0.8 * wanted[0][0]
    np.testing.assert_allclose(losses, wanted[0][-len(losses) :], atol=1e-4)
    np.testing.assert_allclose(gpt.weights_of(net), wanted[1], atol=1e-4)


def share(tensors):
    """Of the bytes, on one device."""
    tensors = [each for each in tensors if isinstance(each, paddle.Tensor)]
    return sum(np.prod(each._local_shape) for each in tensors) / sum(each.size for each in tensors)


def test_a_sharded_tensor_has_its_whole_value_and_gradient():
    x = dist.shard_tensor(X, SQUARE, [Shard(0), Shard(-1)], stop_gradient=False)
    assert (x.shape, x._local_shape, x.placements, x.process_mesh) == ([4, 8], [2, 4], [Shard(0), Shard(1)], SQUARE)
    y = dist.reshard(x * x, LINE, [Shard(1)])
    assert y.is_dist() and y._local_shape == [4, 2] and (y + 1).placements == [Shard(1)]
    dist.unshard_dtensor(y).sum().backward()
    np.testing.assert_array_equal(y.numpy(), X * X)
    np.testing.assert_array_equal(x.grad.numpy(), 2 * X)
    partial = dist.shard_tensor(X, LINE, [Partial()])
    assert partial.placements[0].is_partial() and not paddle.ones([1]).is_dist()
    np.testing.assert_array_equal(dist.reshard(partial, LINE, [Replicate()]).numpy(), X)


def test_a_parameter_stays_sharded_through_writes():
    layer = nn.Linear(4, 8)
    layer.weight = dist.shard_tensor(layer.weight, LINE, [Shard(1)])
    layer.set_state_dict({"weight": X, "bias": X[0]})
    with paddle.no_grad():
        layer.weight[0] = 5
    assert layer.weight._local_value().tolist() == [[5, 5], [8, 9], [16, 17], [24, 25]]


@pytest.mark.parametrize(
    ("attempt", "words"),
    [
        (lambda: dist.shard_tensor(X, ProcessMesh([0, 4]), []), "only 4"),
        (lambda: dist.shard_tensor(X[:3], LINE, [Shard(0)]), "multiple of 4"),
        (lambda: dist.shard_tensor(X, LINE, [Shard(2)]), "lacks"),
        (lambda: dist.shard_tensor(X, LINE, [Shard(0), Shard(1)]), "for each axis"),
        (lambda: ProcessMesh([0, 0]), "different device numbers"),
        (lambda: start_fleet(dp=2, mp=4), "8 devices"),
        (lambda: start_fleet(mp=4) or fleet.meta_parallel.ColumnParallelLinear(4, 6), "multiple of 4"),
    ],
)
def test_what_does_not_fit_is_refused(attempt, words):
    with pytest.raises(ValueError, match=words):
        attempt()


@pytest.mark.slow
def test_data_parallelism_with_a_sharded_loader():
    wanted, net = one_device(), dist.shard_layer(gpt.fresh(), LINE)
    batches = list(dist.shard_dataloader([gpt.batch(step) for step in range(gpt.STEPS)], LINE, shard_dims="x"))
    assert batches[0][0]._local_shape == [2, gpt.LENGTH]
    before = paddle.profiler.compile_report(limit=0).split()[0]
    losses = gpt.train(net, dist.shard_optimizer(gpt.optimizer_for(net)), batches=batches.__getitem__)
    assert int(paddle.profiler.compile_report(limit=0).split()[0]) - int(before) <= 2
    assert_ends_as_one_device(losses, net, wanted)


@pytest.mark.parametrize("degrees", [slow({"mp": 4}), {"dp": 2, "mp": 2}, slow({"sharding": 2, "mp": 2})], ids=str)
def test_fleets_degrees_with_dropout(degrees):
    build = functools.partial(gpt.GPT, 0.1)
    wanted = gpt.on_one_device(build)
    start_fleet(**degrees)
    net = fleet.distributed_model(gpt.fresh(build))
    optimizer = fleet.distributed_optimizer(gpt.optimizer_for(net))
    assert_ends_as_one_device(gpt.train(net, optimizer), net, wanted)
    assert fleet.get_hybrid_communicate_group().get_model_parallel_world_size() == degrees["mp"]
    assert share(net.parameters()) < 1 / degrees["mp"] + 0.03
    assert share(optimizer.state_dict().values()) < 1 / degrees["mp"] / degrees.get("sharding", 1) + 0.03


@pytest.mark.parametrize("level", [slow("os"), slow("os_g"), "p_g_os"])
def test_each_level_of_group_sharding(level):
    wanted, net = one_device(), gpt.fresh()
    net, optimizer, _ = group_sharded_parallel(net, gpt.optimizer_for(net), level)
    assert_ends_as_one_device(gpt.train(net, optimizer), net, wanted)
    assert share(optimizer.state_dict().values()) < 0.26
    assert share(net.parameters()) == (0.25 if level == "p_g_os" else 1)
    if level == "os_g":
        gpt.loss_of(net(gpt.batch(0)[0]), gpt.batch(0)[1]).backward()
        assert share(each.grad for each in net.parameters()) == 0.25
        save_group_sharded_model(net, "out", optimizer)
        assert paddle.load("out/model.pdmodel").keys() == net.state_dict().keys()


@pytest.mark.parametrize(("degrees", "interval"), [slow({"pp": 4}, 0), ({"pp": 2, "mp": 2}, 1)], ids=str)
def test_a_pipeline_trains_as_the_whole_batch(degrees, interval):
    wanted = one_device()
    start_fleet(accumulate_steps=2, **degrees)
    layers = [SharedLayerDesc("words", gpt.Embedder), LayerDesc(gpt.Block), LayerDesc(gpt.Block)]
    layers.append(SharedLayerDesc("words", gpt.Embedder, gpt.scores_of))
    net = fleet.distributed_model(
        gpt.fresh(lambda: PipelineLayer(layers, None, None, gpt.loss_of, "uniform", interval))
    )
    optimizer = fleet.distributed_optimizer(gpt.optimizer_for(net))
    losses = [float(net.train_batch(gpt.batch(step), optimizer)) for step in range(gpt.STEPS)]
    assert_ends_as_one_device(losses, net, wanted)
    homes = {tuple(each.process_mesh.process_ids) for each in net.parameters()}
    assert homes == ({(0,), (1,), (2,)} if degrees["pp"] == 4 else {(0, 1), (2, 3)})
    with pytest.raises(ValueError, match="2 equal micro-batches"):
        net.train_batch(gpt.batch(0, slice(3)), optimizer)


@pytest.mark.parametrize("reduce", [paddle.mean, paddle.sum])
def test_a_placed_program_in_micro_batches(reduce):
    def trained(parts):
        main, startup = static.Program(), static.Program()
        with static.program_guard(main, startup), static.scope_guard(static.Scope()), paddle.utils.unique_name.guard():
            paddle.seed(0)
            with static.device_guard("cpu:1" if parts > 1 else None):
                hidden = static.nn.fc(static.data("x", [None, 8]), 4, activation="tanh")
            with static.device_guard("cpu:2" if parts > 1 else None):
                loss = reduce(static.nn.fc(hidden, 1) ** 2)
            PipelineOptimizer(paddle.optimizer.Momentum(0.01), parts).minimize(loss)
            static.Executor().run(startup)
            runs = [static.Executor().run(main, {"x": np.sin(X + step)}, [loss, hidden]) for step in range(3)]
            homes = [str(static.global_scope()._find(each.name).place) for each in main.all_parameters()]
            return runs, homes

    paddle.enable_static()
    (wanted, _), (got, homes) = trained(1), trained(2)
    jax.tree.map(functools.partial(np.testing.assert_allclose, atol=1e-6), got, wanted)
    assert homes == ["Place(cpu:1)"] * 2 + ["Place(cpu:2)"] * 2


@pytest.mark.slow
def test_a_checkpoint_resumes_on_another_mesh_and_on_one_device():
    wanted, net = one_device(), gpt.fresh()
    net, optimizer, _ = group_sharded_parallel(net, gpt.optimizer_for(net), "p_g_os")
    gpt.train(net, optimizer, range(10))
    dist.save_state_dict({"model": net.state_dict(), "optimizer": optimizer.state_dict(), "step": 10}, "saved")
    paddle.jit.save(net, "whole", [static.InputSpec([None, gpt.LENGTH], "int64")])
    np.testing.assert_allclose(paddle.jit.load("whole")(gpt.batch(0)[0]), net(gpt.batch(0)[0]), atol=1e-5)
    for degrees in ({}, {"dp": 2, "mp": 2}):
        start_fleet(**degrees)
        net = fleet.distributed_model(gpt.fresh())
        state = {"model": net.state_dict(), "optimizer": (optimizer := gpt.optimizer_for(net)).state_dict(), "step": 0}
        dist.load_state_dict(state, "saved")
        optimizer.set_state_dict(state["optimizer"])
        assert_ends_as_one_device(gpt.train(net, optimizer, range(state["step"], gpt.STEPS)), net, wanted)


def test_a_failed_save_or_load_changes_nothing(monkeypatch):
    def state(value):
        return {name: dist.shard_tensor(X + value, LINE, [Shard(0)]).astype(name) for name in ("bfloat16", "int64")}

    dist.save_state_dict(state(0), "saved")
    with monkeypatch.context() as patch, pytest.raises(OSError, match="full"):
        patch.setattr(Path, "replace", lambda *_: (_ for _ in ()).throw(OSError("The disk is full.")))
        dist.save_state_dict(state(1), "saved")
    dist.load_state_dict(loaded := state(2), "saved")
    assert [each.astype("float32").tolist() for each in loaded.values()] == [X.tolist()] * 2
    dist.save_state_dict(state(3), "saved")
    (part,) = Path("saved").glob("*.safetensors")
    part.write_bytes(part.read_bytes()[:-1] + b"\1")
    with pytest.raises(FileFormatError, match="checksum"):
        dist.load_state_dict(loaded, "saved")
    assert [each.astype("float32").tolist() for each in loaded.values()] == [X.tolist()] * 2
    with pytest.raises(KeyError, match="no other"):
        dist.load_state_dict({"other": paddle.ones([1])}, "saved")


def test_layers_go_to_the_device_that_they_are_given():
    layers = nn.Embedding(3, 2, device="cpu:2"), nn.LayerNorm(2, device="cpu:2"), nn.GroupNorm(1, 2, device="cpu:2")
    assert {str(each.place) for layer in layers for each in layer.parameters()} == {"Place(cpu:2)"}


def test_a_step_on_another_device_waits_for_nothing_and_uploads_only_its_batch(monkeypatch):
    """The second CPU device is driven as an accelerator is."""
    paddle.set_device("cpu:1")
    paddle.set_flags({"FLAGS_engine": "xla"})
    net, scaler = nn.Sequential(nn.Embedding(5, 4), nn.LayerNorm(4), nn.Linear(4, 3)), paddle.amp.GradScaler()
    net[1].weight.stop_gradient = True
    optimizer = paddle.optimizer.Adam(0.1, parameters=net.parameters())

    def step(word):
        loss = nn.functional.cross_entropy(net(paddle.to_tensor([1, word])), paddle.to_tensor([0, 2]))
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        optimizer.clear_grad()
        return loss

    for _ in range(4):
        step(2)
    uploads, put = [], jax.device_put
    monkeypatch.setattr(jax, "device_put", lambda array, *place: uploads.append(array.shape) or put(array, *place))
    before = gpt.weights_of(net)
    loss = step(7)
    assert sorted(uploads) == [(), (2,), (2,)]  # the rate, the ids and the labels
    np.testing.assert_array_equal(gpt.weights_of(net), before)
    with pytest.raises(KernelFault, match="7"):
        float(loss)


def test_tensors_and_batches_are_made_on_the_chosen_mesh():
    dist.set_mesh(LINE)
    try:
        made = dist.dtensor_from_fn(paddle.arange, dist.get_mesh(), [Shard(0)], 8)
    finally:
        dist.set_mesh(None)
    assert (made.tolist(), share([made])) == (list(range(8)), 0.25)
    loader = paddle.io.DataLoader(paddle.io.TensorDataset([paddle.to_tensor(X)]), batch_size=4)
    [(batch,)] = dist.shard_dataloader(loader, LINE, shard_dims="x")
    assert (batch.tolist(), share([batch])) == (X.tolist(), 0.25)


def test_a_scaled_step_with_divided_gradients_is_saved_whole():
    net = dist.shard_layer(nn.Linear(8, 4, nn.initializer.Constant(1), False), LINE)
    optimizer = dist.shard_optimizer(
        paddle.optimizer.Momentum(0.5, 0.9, net.parameters()), dist.ShardingStage2("x", LINE)
    )
    scaler = dist.shard_scaler(fleet.distributed_scaler(paddle.amp.GradScaler()))
    scaler.scale(net(paddle.to_tensor(X)).sum()).backward()
    assert share([net.weight.grad]) == 0.25
    scaler.step(optimizer)
    save_group_sharded_model(net, "out")
    np.testing.assert_array_equal(paddle.load("out/model.pdmodel")["weight"], 1 - 0.5 * X.T @ np.ones((4, 4)))


def test_a_pipeline_called_directly_runs_its_stages_in_order():
    strategy = fleet.DistributedStrategy()
    strategy.hybrid_configs = {"dp_degree": 1, "pp_degree": 4}
    fleet.init(fleet.PaddleCloudRoleMaker(is_collective=True), strategy=strategy)
    stages = [LayerDesc(nn.Linear, 8, 8, nn.initializer.Assign(np.eye(8, k=1) * n), False) for n in (1, 2, 3, 4)]
    net = fleet.distributed_model(PipelineLayer(stages))
    np.testing.assert_array_equal(net(paddle.to_tensor(X)), 24 * X @ np.eye(8, k=4))
