"""Questions about shared memory, put alike to Paddle and to dualmode. Each takes the framework as `paddle`."""

import copy

import numpy as np

#: How `x`, of shape [4, 4], lies in its storage.
LAYOUTS = {
    "plain": ([4, 4], "base"),
    "rows": ([6, 4], "base[1:5]"),
    "columns": ([4, 6], "base[:, 1:5]"),
    "stepped": ([8, 4], "base[::2]"),
    "transposed": ([4, 4], "base.T"),
    "transposed twice": ([4, 4], "base.T.T"),
}

EXPRESSIONS = """
x[1]; x[1:3]; x[:, 1]; x[::2]; x[::-1]; x[None]; x[...]; x[1, 2]; x[paddle.to_tensor(1)]; x[[0, 1]]; x[x > 5]
x[:, [0, 1]]; x[True]; next(iter(x)); x[1].reshape([2, 2]); x[:, 1].reshape([2, 2]); x[:1].flatten()
x.reshape([16]); x.reshape([4, 4]); x.reshape([2, 2, 4]); x.reshape([4, 2, 2]); x.reshape([2, 8]); x.reshape([4, 1, 4])
x.flatten(); x.flatten(1); x.ravel(); x.unflatten(0, [2, 2]); x.view([16]); x.view([2, 2, 4]); x.view_as(x)
x.unsqueeze(0); x.squeeze(); x[None].squeeze(0); x[None].flatten(0, 1); paddle.atleast_2d(x); paddle.atleast_3d(x)
x.T; x.t(); x.mT; x.transpose([1, 0]); x.moveaxis(0, 1); x.swapaxes(0, 1); x.diagonal(); x.flip(0); x.roll(1)
x.rot90(); x.rot90(2); x.rot90(4); paddle.diag(x); paddle.einsum('ij->ji', x); paddle.einsum('ii->i', x)
paddle.slice(x, [0], [1], [3]); paddle.strided_slice(x, [0], [0], [4], [2]); x.narrow(0, 1, 2); paddle.crop(x, [2, 2])
x.split(2)[1]; x.split([1, 3], 1)[1]; x.chunk(2)[1]; x.chunk(2, 1)[1]; x.unbind()[1]; x.unbind(1)[1]; x.unstack()[1]
x.tensor_split(3)[1]; x.tensor_split([1, 3], 1)[1]; x.hsplit(2)[1]; x.vsplit(2)[1]; x[None].dsplit(2)[1]
x.unfold(0, 2, 2); x.as_strided([2, 2], [4, 1]); x.expand([4, 4]); x.expand([1, 4, 4]); x.expand_as(x)
x.broadcast_to([1, 4, 4]); paddle.broadcast_tensors([x, x])[0]; x.tile([1, 1]); paddle.meshgrid(x[0], x[1])[0]
paddle.concat([x]); paddle.stack([x]); x.gather(paddle.to_tensor([1])); x.index_select(paddle.to_tensor([1]))
x.astype('float32'); x.astype('float64'); x.cast('float32'); paddle.cast(x, 'float32'); x.to('float32'); x.to('cpu')
x.cpu(); x.float(); x.type_as(x); x.view('float32'); x.view('int32'); x.contiguous(); x.clone(); x.detach(); x.data
x.conj(); x.reshape([8, 2]).as_complex(); +x; x + 0; x * 1; x.scale(1.0); paddle.add_n([x])
paddle.assign(x); paddle.to_tensor(x); paddle.Tensor(x); copy.copy(x); copy.deepcopy(x); paddle.to_tensor(x.numpy())
paddle.from_dlpack(x); paddle.from_dlpack(paddle.to_dlpack(x)); paddle.from_dlpack(x, copy=True)
F.dropout(x, 0.0); F.dropout(x, 0.5, training=False); paddle.nn.Identity()(x); paddle.nn.Flatten(0)(x)
"""
EXPRESSIONS = [each.strip() for line in EXPRESSIONS.strip().splitlines() for each in line.split(";")]


def counting(paddle, *shape):
    return paddle.to_tensor(np.arange(np.prod(shape), dtype="float32").reshape(shape))


def sharing(paddle, expression, layout):
    """ "shares" if a write to either of the base and the result shows in the other, and "copies" if neither does."""
    shape, source = LAYOUTS[layout]
    seen = []
    for writes_base in (False, True):
        names = {"paddle": paddle, "F": paddle.nn.functional, "copy": copy, "base": counting(paddle, *shape)}
        names["x"] = eval(source, names)
        result = eval(expression, names)
        written, watched = (names["base"], result) if writes_base else (result, names["base"])
        before = np.array(watched.numpy())
        written[...] = 77
        seen.append(not np.array_equal(before, watched.numpy()))
    return "shares" if all(seen) else "one way" if any(seen) else "copies"


STORIES = {}


def story(function):
    """A generator of tensors, each of which is read when it is yielded."""
    STORIES[function.__name__] = function
    return function


def told(paddle, name):
    return [None if each is None else each.tolist() for each in STORIES[name](paddle)]


def parameter(paddle, *shape):
    weight = paddle.create_parameter(list(shape), "float32")
    weight.set_value(counting(paddle, *shape) + 1)
    return weight


def step(optimizer, weight, **clearing):
    (weight * weight).sum().backward()
    optimizer.step()
    optimizer.clear_grad(**clearing)


@story
def assigning_data_leaves_earlier_handles_behind(paddle):
    weight = parameter(paddle, 2, 2)
    backup, row = weight.data, weight.detach()[0]
    weight.data = paddle.full([2, 2], 5.0)
    yield from (weight, backup, row)
    row.fill_(9)
    yield from (weight, backup)
    weight.data = backup
    yield weight


@story
def assigning_data_shares_with_the_source(paddle):
    weight, source = parameter(paddle, 2), paddle.full([2], 4.0)
    optimizer = paddle.optimizer.SGD(0.25, parameters=[weight])
    weight.data = source
    source.add_(paddle.ones([2]))
    yield weight
    for _ in range(3):
        step(optimizer, weight)
        yield from (weight, source)


@story
def parameters_in_one_flat_buffer(paddle):
    weight, flat = parameter(paddle, 2), counting(paddle, 6)
    optimizer = paddle.optimizer.SGD(0.25, parameters=[weight])
    weight.data = flat[2:4]
    for _ in range(3):
        step(optimizer, weight)
        yield from (weight, flat)
        flat.scale_(3.0)
        yield weight


@story
def assigning_data_to_a_view_leaves_its_base(paddle):
    base = counting(paddle, 2, 2)
    row = base[0]
    row.data = paddle.full([2], 5.0)
    yield from (base, row)


@story
def weights_are_swapped_for_their_average(paddle):
    weight = parameter(paddle, 2)
    optimizer, average = paddle.optimizer.Momentum(0.125, 0.5, parameters=[weight]), weight.detach().clone()
    for _ in range(3):
        step(optimizer, weight)
        average = (average + weight.data) / 2
        weight.data, average = average, weight.data
        yield from (weight, average)
        weight.data, average = average, weight.data
        yield from (weight, average)


@story
def data_is_updated_by_hand(paddle):
    weight = parameter(paddle, 2)
    held = weight.data
    for _ in range(2):
        (weight * weight).sum().backward()
        weight.data.subtract_(weight.grad / 4)
        yield from (weight, held)
        weight.clear_grad()
    weight.data -= 1
    yield from (weight, held)


@story
def handles_follow_a_parameter_through_training(paddle):
    weight = parameter(paddle, 2, 2)
    optimizer = paddle.optimizer.Adam(0.25, parameters=[weight])
    handles = [weight.detach(), weight.data, weight[0], weight.detach().T, weight.unbind(1)[1], weight.clone()]
    for _ in range(3):
        step(optimizer, weight)
        yield from handles
        handles[3][0] = 1.0
        yield weight


@story
def a_state_dict_follows_its_layer(paddle):
    layer = paddle.nn.Linear(1, 2)
    layer.weight.set_value(counting(paddle, 1, 2))
    state, optimizer = layer.state_dict(), paddle.optimizer.SGD(0.25, parameters=layer.parameters())
    step(optimizer, layer.weight)
    yield state["weight"]
    held, source = layer.weight.detach(), paddle.full([1, 2], 3.0)
    layer.set_state_dict({"weight": source, "bias": paddle.zeros([2])})
    yield held
    step(optimizer, layer.weight)
    yield from (source, held)


@story
def running_statistics_are_followed(paddle):
    layer = paddle.nn.BatchNorm1D(2, momentum=0.5)
    held, part = layer._mean.detach(), layer._mean[1:]
    for _ in range(2):
        layer(counting(paddle, 2, 2))
        yield from (held, part)


@story
def whole_writes_keep_the_storage(paddle):
    x, source = counting(paddle, 2), paddle.full([2], 3.0)
    held, part = x.detach(), x[1:]
    for write in (x.set_value, lambda value: x.copy_(value, True), lambda value: paddle.assign(value, x)):
        write(source)
        source.scale_(2.0)
        yield from (x, held, part)


@story
def augmented_assignment_makes_a_new_tensor(paddle):
    x = counting(paddle, 2)
    held = x.detach()
    x += 1
    yield held
    held[:1] += 5
    yield from (held, x)


@story
def a_held_gradient_is_added_to_and_cleared(paddle):
    weight = parameter(paddle, 2)
    (weight * weight).sum().backward()
    held = [weight.grad, weight.grad.detach(), weight.grad[1:], weight.grad.clone()]
    for _ in range(2):
        (weight * 3).sum().backward()
        yield from held
        weight.clear_grad()
        yield from held


@story
def a_held_gradient_over_training_steps(paddle):
    weight = parameter(paddle, 2)
    optimizer, held = paddle.optimizer.SGD(0.25, parameters=[weight]), []
    for _ in range(3):
        (weight * weight).sum().backward()
        held.append(weight.grad)
        yield from held
        optimizer.step()
        optimizer.clear_grad()
        yield from held


@story
def a_copied_gradient_outlives_its_release(paddle):
    weight = parameter(paddle, 2)
    optimizer, held = paddle.optimizer.SGD(0.25, parameters=[weight]), []
    for _ in range(3):
        (weight * weight).sum().backward()
        held.append(weight.grad.clone())
        optimizer.step()
        optimizer.clear_grad(set_to_zero=False)
        yield from (*held, weight.grad)


@story
def a_gradient_is_edited_in_place(paddle):
    weight = parameter(paddle, 2, 2)
    optimizer = paddle.optimizer.SGD(0.25, parameters=[weight])
    for _ in range(2):
        (weight * weight).sum().backward()
        with paddle.no_grad():
            weight.grad[0] = 0.0
            weight.grad.data.scale_(0.5)
            weight.grad.unbind(1)[0].zero_()
        optimizer.step()
        optimizer.clear_grad()
        yield weight


@story
def an_assigned_gradient(paddle):
    weight, given = parameter(paddle, 2), paddle.full([2], 4.0)
    (weight * 3).sum().backward()
    held = weight.grad.detach()
    weight.grad = given
    given.scale_(2.0)
    yield from (weight.grad, held)
    (weight * 3).sum().backward()
    yield from (weight.grad, given)
    weight.clear_grad()
    yield given


@story
def two_gradients_of_one_sum_are_apart(paddle):
    first, second, seed = parameter(paddle, 2), parameter(paddle, 2), paddle.ones([2])
    (first + second).backward(seed)
    first.grad.data.scale_(2.0)
    yield from (first.grad, second.grad, seed)


@story
def a_long_chain_of_slices(paddle):
    base = rest = paddle.zeros([70])
    for count in range(69):
        rest = rest[1:]
        if count > 66:
            rest[0] = count + 1.0
    yield base.nonzero().flatten()
    base.add_(paddle.ones([70]))
    yield rest


@story
def a_long_chain_of_transposes(paddle):
    base = turned = counting(paddle, 2, 3)
    for _ in range(131):
        turned = turned.T
    turned[0] = 9.0
    turned.flatten().fill_(7)
    yield base
    base.scale_(2.0)
    yield turned


@story
def a_base_is_reshaped_in_place(paddle):
    base = counting(paddle, 2, 3)
    row, held = base[0], base.detach()
    changes = [base.flatten_, lambda: base.reshape_([3, 2]), lambda: base.unsqueeze_(0), base.squeeze_]
    for change in changes:
        change()
        row.add_(paddle.ones([3]))
        yield from (base, held)
        base.scale_(2.0)
        yield from (row, held)


@story
def a_base_is_transposed_in_place(paddle):
    base = counting(paddle, 2, 3)
    row = base[0]
    base.transpose_([1, 0])
    row.fill_(9)
    yield base
    base[0] = 7.0
    yield row


@story
def flattening_copies_after_a_transpose_in_place(paddle):
    base = counting(paddle, 2, 3).transpose_([1, 0])
    base.flatten().fill_(9)
    yield base


@story
def a_view_is_reshaped_in_place(paddle):
    base = counting(paddle, 2, 4)
    row = base[1]
    end = row[2:]
    row.reshape_([2, 2])
    row[1] = 9.0
    yield from (base, end)
    end.fill_(3)
    yield from (base, row)


@story
def a_view_of_a_view_that_is_reshaped_in_place(paddle):
    base = counting(paddle, 2, 2)
    turned = base.T
    row = turned[0]
    turned.unsqueeze_(0)
    row.fill_(9)
    yield from (base, turned)


@story
def a_base_is_cast_in_place(paddle):
    base = counting(paddle, 2, 2)
    row = base[0]
    base.cast_("float64")
    base.scale_(2.0)
    yield from (base, row)


@story
def detaching_in_place_keeps_the_storage(paddle):
    base = counting(paddle, 2, 2)
    row, held = base[0], base.detach()
    row.detach_().fill_(9)
    yield base
    base.detach_().scale_(2.0)
    yield from (row, held)


@story
def a_gradient_passes_a_write_to_a_piece(paddle):
    weight = parameter(paddle, 2, 2)
    left, right = (weight * 1).unbind(1)
    (left.scale_(3.0) + right).sum().backward()
    yield weight.grad


@story
def a_parameter_shares_with_its_source(paddle):
    source = counting(paddle, 2) + 1
    weight = paddle.nn.Parameter(source)
    optimizer = paddle.optimizer.SGD(0.25, parameters=[weight])
    for _ in range(2):
        step(optimizer, weight)
        yield from (weight, source)


@story
def clearing_a_gradient_spares_what_was_assigned_to_its_data(paddle):
    weight, given = parameter(paddle, 2), paddle.ones([2])
    (weight * 3).sum().backward()
    weight.grad.data = given
    weight.clear_grad()
    yield given


@story
def a_first_gradient_is_assigned(paddle):
    weight, given = parameter(paddle, 2), paddle.full([2], 4.0)
    weight.grad = given
    given.scale_(2.0)
    yield weight.grad
    (weight * 3).sum().backward()
    yield from (weight.grad, given)
    weight.clear_grad()
    yield given


@story
def a_detached_handle_is_reshaped_with_its_source(paddle):
    base = counting(paddle, 2)
    base.detach().unsqueeze_(0)
    yield base


@story
def the_parts_of_complex_numbers_are_written(paddle):
    numbers = paddle.complex(counting(paddle, 2), counting(paddle, 2))
    parts = numbers.as_real()
    parts[0] = 5.0
    yield numbers.imag()
    numbers.add_(numbers)
    yield parts


@story
def a_numpy_array_is_a_copy(paddle):
    array = np.ones(2, "float32")
    x = paddle.to_tensor(array)
    array[0] = 5
    x.numpy()[1] = 7
    yield x
