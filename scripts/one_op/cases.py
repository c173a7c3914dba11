"""The one-op models, as expressions over `inputs.py`. `{a|b}` stands for a case with each choice.

`P` is `paddle`, `F` its functional API, `C` its table of ops and `L` is `fluid.layers`. `op(type, outputs, ...)`
appends an op of the protobuf format itself, for attributes that no function sets; an output marked `_` is not fetched.
`w(*shape)` is a random weight. In `A ~ B`, Paddle has no CPU kernel for A: it saves A, and runs B for the answer.
"""

from __future__ import annotations

import itertools
import re

_UNARY = "abs|acos|asin|atan|ceil|cos|erf|exp|floor|log|log1p|reciprocal|round|rsqrt|sign|sin|sqrt|square|tanh"

#: For 2.6 and later.
_MODERN = (
    f"P.{{{_UNARY}}}({{edges|wild}})"
    + """
P.{acosh|asinh|atanh|cosh|digamma|erfinv|expm1|lgamma|log10|log2|sinh|tan|trunc}(edges)
P.{isnan|isinf|isfinite}(wild)
P.round(edges, {1|-1})
P.round(midway{|.astype("float64")})
P.{abs|sign|bitwise_not|round|floor|square}(counts)
P.{logical_not|bitwise_not}(mask)
F.{relu|relu6|sigmoid|silu|softsign|log_sigmoid|tanhshrink|swish|mish|hardswish|hardsigmoid|selu}({edges|wild})
F.{leaky_relu|elu|celu}(edges, {0.1|2.0|-0.5})
F.{hardshrink|softshrink|thresholded_relu}(edges, {0.5|1.5})
F.{hardshrink|softshrink|thresholded_relu|hardtanh|leaky_relu|elu|gelu|softplus}(wild)
F.thresholded_relu(edges, 1.0, 4.0)
F.hardtanh(edges, -1.5, 2.5)
F.hardsigmoid(edges, 0.3, 0.2)
F.gelu(edges, {True|False})
F.softplus(edges, {1|2|-1}, {20|1})
F.prelu(even, {four|factor})
F.prelu(cube, four, "NLC")
P.stanh(edges, 0.5, 2.0)
F.maxout(even, 2, {1|3|-1})
F.{softmax|log_softmax}(cube{| * 60}, {0|-1})
P.{add|subtract|multiply|divide|maximum|minimum|remainder|floor_divide|pow}({left, right|whole_left, whole_right})
P.{maximum|minimum|fmax|fmin|heaviside|atan2|divide|remainder|pow|equal|not_equal|less_equal}(wild_column, wild)
P.{less_than|greater_than|greater_equal|heaviside|atan2|fmax}(left, right)
P.{logical_and|logical_or|logical_xor|bitwise_and}(mask, other_mask)
P.{bitwise_and|bitwise_or|bitwise_xor}(whole_left, whole_right)
P.{pow|remainder|subtract|divide|less_than|atan2|heaviside}(positive, P.abs(matrix))
P.floor_divide(lengths, column + 1)
P.{equal|not_equal}(left, left + 1e-9)
P.{dot|kron}(matrix, other_matrix)
P.bmm(cube, stacked)
P.scale({edges|counts}, {2.0|0.5}, {0.0|1.5}, {True|False})
P.scale(edges, factor)
P.pow({edges|counts}, {0|2|0.5|-1})
P.increment({factor|two} * 1, 2.5)
P.clip({edges|wild|counts}, {-1, 2|None, 1|0.5, None})
P.add_n([matrix, other_matrix, matrix])
P.cast(edges, "{int32|int64|bool|float64|float16}")
P.cast({counts|mask}, "{uint8|float32|int8}")
P.where(mask, matrix, four)
P.lerp(matrix, other_matrix, {four|0.3})
P.matmul({matrix, other_matrix, True|matrix, other_matrix, False, True|cube, four|four, four|four, stacked})
F.linear(cube, square, four)
C.linear_v2(cube, square, four, {False|True})
P.addmm(four, matrix, square, 0.5, 2.0)
P.einsum("{abc,cd->abd|...c,cd|abc,cc->a}", cube, square)
P.full([2, 2], {0.1|-2.7|2**40 + 1}, "{float32|float64|int64}")
P.full(sizes, factor)
P.full_like({matrix|counts|mask}, {0|2.7})
P.assign(np.array([0.1, -2, 2**24 + 1], "{float32|float64|int64|bool}"))
P.arange({0, 5, 2|5, -1, -2|0.0, 1.0, 0.1|1, 1.3, 0.1|two, 7, 2}, dtype="{float32|int64}")
P.arange(0.0, {0.3|0.6|0.7|0.9|2.1}, {0.1|0.3}, dtype="{float32|float64}")
P.range({0, 4, 2|0, 5, 2|1, 0, -0.25|two, 6, 2})
P.linspace({0, 1, 5|-3, 4, 4|2, 5, 1}, "{float32|int32}")
P.eye({3|2, 4})
F.one_hot({rows|column}, 4)
F.sequence_mask(rows, {None|4|1})
P.{uniform|randn}([2, 3]) * 0
P.{sum|mean|max|min|amax|amin|prod|logsumexp}(cube, {None|-1|[0, 2], keepdim=True})
P.{sum|mean|max|min|prod|logsumexp|argmax|argmin|cumsum|sort}(wild)
P.{sum|max|prod|mean}(counts, 1)
P.sum({mask|counts.astype("int32")}, 0)
P.sum(matrix * 3, dtype="{int64|float64}")
P.{all|any}(mask, {None|1|0, True})
C.mean_all(cube)
P.{argmax|argmin}(ties, {None|0|-1}, {True|False})
P.linalg.norm(ties, {0|1|2|3|-1|np.inf|-np.inf}, {1|None})
P.linalg.norm(cube, "fro", [1, 2], {True|False})
C.frobenius_norm(cube, [1, 2], False, False)
C.norm(ties, 1, 1e-3, True)[0]
F.normalize(ties, {1|2})
P.cumsum({cube|counts}, {None|0|-1})
C.cumsum(cube, 1, False, {True|False}, {True|False})
P.cumprod(matrix, {0|-1})
P.topk({matrix|ties}, {2|two}, {0|-1}, {True|False})
P.{argsort|sort}({ties|matrix}, {0|-1}, {True|False})
P.{shape|numel|assign|flatten|squeeze}(thin)
P.reshape(cube, {[0, -1]|[-1]|sizes|[two, -1]})
P.transpose(cube, {[2, 0, 1]|[-1, 1, 0]})
P.flatten(cube, {0, 1|1, -1|1, 1})
P.{squeeze|unsqueeze}(thin, {0|-1|1|[0, 2]|[2, 0]|[-1, -3]})
P.{concat|stack}([matrix, other_matrix], {0|-1})
P.split(cube, {2|[1, -1]|[1, 3]}, -1)
P.{unstack|unbind}(cube, {0|-1})
P.tile(matrix, {[2]|[2, 1, 2]|sizes})
P.expand(thin, {[2, -1, 4]|[2, 1, 3, 2]})
P.expand_as(thin, cube)
P.{broadcast_tensors|meshgrid}([four, {factor|positive}])
P.flip(cube, {0|[-1, 1]})
P.roll(cube, {1|-7, 1|[1, 2], [0, -1]})
P.repeat_interleave(matrix, {2|2, 1|rows, 0})
P.{tril|triu}(cube, {0|1|-1|9})
F.pad(image, [1, 2, 0, 3], "{constant|reflect|replicate|circular}", 1.5, "{NCHW|NHWC}")
F.pad(matrix, [1, 0, 2, 1], value=-1.0)
cube[{1|-1|:, 1:|..., -9:9|::-1|:, ::2|..., 3:0:-2|..., 2::-1|..., :-1:-1|..., -1:-9:-1|None, 0|1, 2, 3|:, 2:1}]
matrix[{rows|mask|rows, distinct|:, rows}]
P.slice(cube, [2], [two], [100])
P.strided_slice(cube, [2], [{3|-1|9}], [{-1|0|-5}], [-1])
P.static.setitem(cube * 1, np.s_[{0|:, 1:|..., ::2|..., ::-1|None, 1|-1, -1}], {2.5|factor})
P.static.setitem(cube * 1, np.s_[..., {2:|:-1|-1:-9}:-1], {2.5|factor})
P.static.setitem(cube * 1, np.s_[{0|..., ::-1|:, ::-2|..., 3::-1}], four)
P.gather(matrix, {rows|column}, {0|1})
P.gather_nd(matrix, {pairs|column})
P.index_select(matrix, rows, {0|-1})
P.index_sample(matrix, pairs)
P.take_along_axis(matrix, {pairs|column}, 1)
P.put_along_axis(matrix, pairs, 2.0, 1, "{assign|add|mul|mean|amax|amin}", {True|False}, False)
P.scatter(matrix, {rows|distinct}, other_matrix, {True|False})
P.scatter_nd_add(matrix, {pairs, three|column, other_matrix})
P.index_put(matrix, (rows, rows), three, {True|False})
P.masked_select(matrix, mask)
P.masked_fill(matrix, mask, 2.0)
P.nonzero({mask|ties})
F.gather_tree(beams * 3, beams)
F.conv2d(image, filters, four, {1|2}, {0|[1, 2]|[0, 1, 2, 1]|"SAME"|"VALID"}, {1|2})
F.conv2d(image, {halves, groups=2|singles, groups=4}, padding=1)
F.conv2d(even.transpose([0, 2, 3, 1]), filters, padding=[1, 0], data_format="NHWC")
F.conv3d(volume, solids, None, {1|2}, {0|[1, 0, 1]|"SAME"})
F.conv2d_transpose(image, filters, None, {1|2}, {0|[0, 1, 2, 1]|"SAME"|"VALID"}, dilation={1|2})
F.conv2d_transpose(image, {halves, groups=2|singles, groups=4}, stride=2, {output_padding=1|output_size=[12, 15]})
F.conv3d_transpose(volume, solids, None, 2, {0|1|"SAME"})
P.vision.ops.deform_conv2d(image, offsets, halves, padding=1, groups=2, mask={None|gates})
F.max_pool2d(image, {2|3}, {2|3}, {0|1|"SAME"|[0, 1, 1, 0]}, ceil_mode={True|False})
F.avg_pool2d(image, {2|3}, 2, {0|1|"SAME"|[0, 1, 1, 0]|[1, 0, 0, 1]}, {True|False}, {True|False})
F.avg_pool3d(volume, {2|3}, 2, {0|1|"SAME"}, {True|False}, {True|False})
F.{avg|max}_pool2d(image, {3, 2, 1, data_format="NHWC"|6, 2})
F.avg_pool2d(image, 3, 2, 1, divisor_override=2)
F.avg_pool1d(signal, 2, 2, {0|"SAME"}, {True|False}, {True|False})
F.max_pool{2d(image|3d(volume}, {2, 2|3, 2, 1}, return_mask=True, ceil_mode={True|False})
F.adaptive_{avg|max}_pool{2d(image|3d(volume}, {1|3|8})
F.max_unpool2d(*F.max_pool2d(even, 2, return_mask=True), 2)
F.interpolate(image, {[1, 1]|[1, 4]|[3, 1]|[8, 9]|[5, 3]|sizes}, mode="{nearest|bilinear|bicubic}")
F.interpolate(image, {[1, 4]|[8, 9]}, mode="{bilinear|bicubic}", align_corners=True)
F.interpolate(image, {[1, 4]|[8, 9]}, mode="bilinear", align_mode=1)
F.interpolate(image, None, {0.3|1.1|1.7|[1.1, 2.5]|[0.2, 0.6]|factor}, "{nearest|bilinear|bicubic}")
F.interpolate(image, None, 1.7, "bilinear", {True|False, 1|data_format="NHWC"})
F.interpolate(dot, [3, 5], mode="{bilinear|bicubic}", align_corners={True|False})
F.interpolate(signal, [{1|4|10}], None, "linear", {True, 0|False, 0|False, 1}, "NCW")
F.interpolate(volume, {[1, 1, 1]|[4, 1, 7]|[2, 7, 3]}, mode="{nearest|trilinear|area}", data_format="NCDHW")
F.grid_sample(image, grid, "{bilinear|nearest}", "{zeros|border|reflection}", {True|False})
F.affine_grid(theta, [2, 1, {3|1}, 4], {True|False})
F.unfold(image, [2, 3], {1|2}, {0|[1, 0]|[1, 2, 0, 1]})
F.{pixel_shuffle|pixel_unshuffle|channel_shuffle}(even, 2)
F.{pixel_shuffle|pixel_unshuffle|channel_shuffle}(even.transpose([0, 3, 1, 2]), 2, "NHWC")
F.temporal_shift(even, 2, {0.25|0.4}, data_format="{NCHW|NHWC}")
F.batch_norm({even|matrix}, four, positive, positive, four, epsilon={1e-5|1e-3})
F.batch_norm(cube, four, positive, positive, four, data_format="NLC")
F.layer_norm({cube, 4, four, positive|cube, [3, 4]|ties, 4}, epsilon=1e-3)
F.instance_norm(even, weight=four, bias=positive, eps=1e-3)
F.group_norm(even, 2, 0.1, four, positive)
P.nn.GroupNorm(2, 6, data_format="NHWC")(even)
F.local_response_norm(even, {2|3}, 0.5)
F.dropout(matrix, {0.3|1.0}, training=False, mode="{upscale_in_train|downscale_in_infer}")
F.embedding(pairs, matrix, {None|0|-1})
P.nn.{LSTM|GRU|SimpleRNN}(3, 2, {1|2, "bidirect"})(stacked.transpose([1, 0, 2])[:3], None, {None|lengths})[0]
P.nn.LSTM(4, 2)(cube)[1]
P.vision.ops.yolo_box(head, picture_size, [4, 6, 9, 7], 2, 0.4, 8, {True|False}, scale_x_y={1.0|1.2})
P.vision.ops.prior_box(dot, image, [2.0], [4.0], [2.0], flip={True|False}, min_max_aspect_ratios_order={True|False})
P.vision.ops.box_coder(priors, [0.1, 0.1, 0.2, 0.2], boxes, box_normalized={True|False})
P.vision.ops.box_coder(priors, boxes, deltas * 0.1, "decode_center_size", {True|False}, {0|1})
P.vision.ops.roi_align(image, boxes, box_count, 2, {1.0|0.3}, {-1|2}, {True|False})
P.vision.ops.matrix_nms(boxes[None], scores, 0.2, 0.1, 4, 5, {True|False}, normalized={True|False})
P.vision.ops.nms(boxes, {0.1|0.4})
C.multiclass_nms3(boxes[None], scores, None, 0.2, 4, 5, 0.2, {True|False}, 1.0, {0|-1})[0]
P.tensor.array_read(P.tensor.array_write(matrix, P.zeros([1], "int64")), P.zeros([1], "int64"))
P.tensor.array_length(P.tensor.array_write(matrix, P.zeros([1], "int64")))
P.tensor.manipulation.tensor_array_to_tensor(P.tensor.array_write(matrix, P.zeros([1], "int64")), 1, {True|False})
"""
)

#: For 1.8.
_FLUID = (
    f"L.{{{_UNARY}}}({{edges|wild}})"
    + """
L.{relu|relu6|sigmoid|softsign|logsigmoid|tanh_shrink|softplus|gelu|selu|hard_swish|hard_sigmoid|mish}({edges|wild})
L.{leaky_relu|elu|swish|relu6|pow}(edges, {0.1|2.0|-0.5})
L.{hard_shrink|softshrink|thresholded_relu}(edges, {0.5|1.5})
L.{brelu|stanh|hard_sigmoid}(edges, 0.3, 2.0)
L.hard_swish(edges, 4.0, 5.0, 2.0)
L.round(midway{|.astype("float64")|[:3]})
L.prelu(even, "{all|channel|element}")
L.maxout(even, 2, axis={1|3})
L.softmax(cube{| * 60}, axis={0|-1})
L.elementwise_{add|sub|mul|div|max|min|mod|floordiv|pow}({left, right|whole_left, whole_right})
L.elementwise_{max|min|div|mod|pow}(wild_column, wild)
L.elementwise_{add|sub|div|pow|max}({cube, three, 1|three, cube, 1|cube, matrix|four, cube})
L.elementwise_{pow|mod}({factor, L.abs(left) + 1|L.abs(left) + 1, factor})
L.elementwise_{pow|mod}({positive, L.abs(matrix)|L.abs(thin), L.abs(cube)})
L.elementwise_{mod|floordiv}({counts, lengths, 0|lengths, counts * 2 + 1, 0})
L.{equal|not_equal|less_than|less_equal|greater_than|greater_equal}({left, right|ties, factor|left, left + 1e-9})
L.logical_{and|or|xor}(mask, other_mask)
L.{less_than|less_equal|greater_than}({four, matrix|factor, ties})
L.logical_not(mask)
L.scale({edges|counts}, {2.0|0.5}, {0.0|1.5}, {True|False})
L.increment({factor|two}, 2.5, False)
L.clip({edges|wild}, -1.0, 2.0)
L.sums([matrix, other_matrix])
L.cast(edges, "{int32|int64|bool|float64}")
L.matmul({matrix, other_matrix, True|cube, four|four, four|four, stacked|cube, matrix, False, True}, alpha={1.0|0.5})
L.mul({cube, square, 2|cube, L.reshape(cube, [3, 4, 2]), 1, 2})
L.fill_constant([2, 2], "{float32|float64|int64}", {0.1|-2.7|2**40 + 1})
L.fill_constant_batch_size_like(cube, [1, 2], "{float32|int64}", 2.5, {0|2}, {0|1})
L.{zeros_like|ones_like|shape|size|assign|mean}(cube)
L.assign(np.array([0.1, -2], "{float32|int32}"))
L.range({0, 5, 2|5, -1, -2|0.0, 1.0, 0.1|1, 1.3, 0.1}, "float32")
L.linspace({0, 1, 5|2, 5, 1}, "float32")
L.eye({3|2, 4})
{L|P.fluid}.one_hot(column, 4)
L.sequence_mask(rows, {None|4})
L.{uniform|gaussian}_random([2, 3]) * 0
L.reduce_{sum|mean|max|min|prod}({cube|counts}, {None|-1|[0, 1]}, {True|False})
L.reduce_{all|any}(mask, {None|1})
L.{argmax|argmin}({ties|four}, {0|-1})
L.l2_normalize(ties, {0|-1}, {1e-12|0.5})
L.cumsum(cube, {0|-1}, {True|False}, {True|False})
L.topk({matrix|ties}, {2|two})
L.argsort({matrix|ties}, {0|-1}, {True|False})
L.reshape(cube, {[0, -1]|sizes|[two, -1]})
L.transpose(cube, [2, 0, 1])
L.flatten(cube, {0|1|2})
L.{squeeze|unsqueeze}(thin, {[]|[0]|[-1]|[0, 2]|[2, 0]})
L.{concat|stack}([matrix, other_matrix], {0|-1})
L.split(cube, {2|[1, -1]}, -1)
L.unstack(cube, {0|-1})
L.expand(matrix, {[2, 1]|sizes})
L.expand_as(thin, cube)
L.reverse(cube, {0|[1, 2]})
L.pad(matrix, [1, 0, 2, 1], -1.0)
L.pad2d(image, [1, 2, 0, 3], "{constant|reflect|edge}", 1.5, "{NCHW|NHWC}")
cube[{1|-1|:, 1:|:, :, -9:9|::-1|:, ::2|1, 2, 3}]
L.strided_slice(cube, [2], [{3|-1|9}], [{-1|0|-5}], [-1])
L.gather(matrix, {rows|column})
L.gather_nd(matrix, {pairs|column})
L.scatter(matrix, rows, other_matrix, overwrite={True|False})
L.scatter_nd_add(matrix, pairs, three)
L.where(mask)
L.gather_tree(beams * 3, beams)
L.conv2d(image, 4, [3, 2], {1|2}, {[1, 2]|[0, 1, 2, 1]|"SAME"}, {1|2})
L.conv2d(image, 4, 3, groups={2|4}, use_cudnn=False)
L.conv3d(volume, 2, 2, 2, {1|"SAME"})
L.conv2d_transpose(image, 4, {None|[12, 15]}, 3, {0|"SAME"}, 2, groups={1|4}, use_cudnn=False)
L.conv3d_transpose(volume, 2, None, 2, {0|1}, 2)
L.deformable_conv(image, offsets, gates, 2, 3, padding=1, groups=1, deformable_groups=1, im2col_step=1, modulated=True)
L.deformable_conv(image, offsets, None, 2, 3, padding=1, groups=1, deformable_groups=1, im2col_step=1, modulated=False)
L.pool2d(image, {2|3}, "avg", 2, {0|1|"SAME"|[0, 1, 1, 0]}, ceil_mode={True|False}, exclusive={True|False})
L.pool3d(volume, {2|3}, "avg", 2, {0|1|"SAME"}, ceil_mode={True|False}, exclusive={True|False})
L.pool2d(image, {3|6}, "max", 2, {0|1|"SAME"}, ceil_mode={True|False})
L.pool2d(image, 2, "{max|avg}", 1, 1, True, data_format="{NCHW|NHWC}")
L.adaptive_pool{2d(image|3d(volume}, {1|3}, {"avg"|"max"|"max", True})
L.resize_nearest(image, {[1, 4]|[8, 9]|[9, 13]|sizes|None, 1.7}, align_corners={True|False})
L.resize_bilinear(image, {[1, 1]|[1, 4]|[8, 9]|None, 1.7|None, 0.3}, align_corners={True|False}, align_mode={0|1})
L.resize_trilinear(volume, {[1, 4, 1]|[2, 7, 3]}, align_corners={True|False}, align_mode={0|1})
L.grid_sampler(L.slice(image, [2, 3], [0, 0], [2, 4]), grid)
L.affine_grid(theta, [2, 1, {3|1}, 4])
L.unfold(image, [2, 3], 2, {0|[1, 2, 0, 1]})
L.{pixel_shuffle|shuffle_channel}(even, 2)
L.temporal_shift(even, 2, {0.25|0.4})
L.batch_norm({even|matrix}, epsilon=1e-3, data_layout="{NCHW|NHWC}")
L.layer_norm(cube, {True|False}, {True|False}, {1|2}, 1e-3)
L.instance_norm(even, 1e-3)
L.group_norm(even, 2, 0.1, data_layout="{NCHW|NHWC}")
L.lrn(even, {3|5}, 2.0, 0.5, data_format="{NCHW|NHWC}")
L.affine_channel({even, four, positive|matrix, four, positive})
L.dropout(matrix, 0.3, dropout_implementation="{upscale_in_train|downgrade_in_infer}")
{L|P.fluid}.embedding(column, [3, 2], padding_idx={None|0|-1})
L.yolo_box(head, picture_size, [4, 6, 9, 7], 2, 0.4, 8, {True|False})
L.prior_box(dot, image, [2.0], [4.0], [2.0], flip={True|False}, clip={True|False})
L.box_coder(priors, [0.1, 0.1, 0.2, 0.2], {boxes, "encode_center_size"|deltas, "decode_center_size"}, {True|False})
L.multiclass_nms(L.unsqueeze(boxes, [0]), scores, 0.2, 4, 5, {0.2|0.6}, {True|False}, {1.0|0.5}, {0|-1})
L.array_read(L.array_write(matrix, L.zeros([1], "int64")), L.zeros([1], "int64"))
L.array_length(L.array_write(matrix, L.zeros([1], "int64")))
L.tensor_array_to_tensor(L.array_write(matrix, L.zeros([1], "int64")), 1, use_stack={True|False})
"""
)

#: For 1.8 and 2.6, each of which has some of these ops.
_PROTOBUF = """
op("{relu6|hard_swish|swish|mish|softplus|leaky_relu|hard_sigmoid|brelu|stanh|selu|elu|pow}", X=edges)
op("{relu6|mish|hard_swish}", X=edges, threshold=2.0)
op("swish", X=edges, beta=2.0)
op("hard_swish", X=edges, scale=5.0, offset=2.0)
op("elementwise_{div|floordiv|mod}", X={whole_left|-whole_left}, Y=whole_right)
op("elementwise_{add|sub|mul}", X=cube, Y={three|L.reshape(three, [3, 1])}, axis=1)
op("mul", X=cube, Y=square, x_num_col_dims=2)
op("matmul", X=cube, Y=matrix, transpose_Y=True, alpha=0.5)
op("{flatten|flatten2}", "Out XShape", X=cube, axis={0|2})
op({"reshape", shape=[3, 1]|"transpose", axis=[2, 0, 1]|"squeeze", axes=[0]|"unsqueeze", axes=[0]}, X=thin)
op("{share_data|fill_zeros_like|fill_any_like|log_softmax|tril_triu|sinh|cosh}", X=matrix)
op("{dot|kron}", X=four, Y=positive)
op({"flip"|"roll", shifts=[1]}, X=cube, {dims|axis}=[1])
op("{p_norm|frobenius_norm}", X=ties, {porder=3.0, axis=1|dim=[0, 1]})
op("top_k", "Out Indices", X=ties, k=2)
op("reduce_{sum|mean|max}", X=cube, dim={[]|[1]}, reduce_all={True|False})
op("index_select", X=matrix, Index=rows, dim=1)
op("lookup_table", Ids=column, W=matrix, padding_idx={-1|2})
op("lrn", "Out MidOut", X=even, n={3|4}, k=2.0, alpha=0.5, beta=0.75)
op("{nearest|bilinear|bicubic}_interp", X=image, {out_h=1, out_w=4|out_h=8, out_w=9|scale=1.7}, \
align_corners={True|False}, align_mode=0)
op("linear_interp", X=signal, out_w={1|10}, align_corners={True|False}, align_mode=0)
op("nearest_interp_v2", X=image, {out_h=1, out_w=4|out_h=9, out_w=13|scale=[1.7, 1.7]}, align_corners=True)
op("pool2d", X=image, pooling_type="{max|avg}", ksize=[3, 3], adaptive=True, exclusive={True|False})
op("max_pool2d_with_index", "Out Mask", X=image, ksize=[2, 2], paddings=[1, 1], global_pooling={True|False})
op("multiclass_nms2", "Out Index", BBoxes=L.unsqueeze(boxes, [0]), Scores=scores, score_threshold=0.2, \
nms_top_k=4, keep_top_k=5)[0]
"""

_GRU = '"Hidden _BatchGate _BatchResetHiddenPrev _BatchHidden", Input=steps, Weight=w(4, 12)'
_LSTM = 'Cell _BatchGate _BatchCellPreAct", Input=steps'
_FUSED_LSTM = '"Hidden Cell _XX _BatchedInput _BatchedHidden _BatchedCell _ReorderedH0 _ReorderedC0 _CheckedCell"'

#: For 1.8 and 2.6.
_SEQUENCES = (
    """
op("sequence_pool", "Out _MaxIndex", X=gapped, pooltype="{SUM|AVERAGE|SQRT|MAX|FIRST|LAST}", pad_value=2.0)
op("sequence_pool", "Out _MaxIndex", X=nested)
op("sequence_conv", X=steps, Filter=w(36, 2), contextLength=3, contextStart={-1|0|-3})
op("row_conv", X=steps, Filter=w(3, 12))
op("row_conv", X=cube, Filter=w(2, 4))
op("sequence_softmax", X=marks)
op("sequence_reverse", "Y", X=steps)
op("sequence_expand", X={matrix|gapped}, Y=steps)
op("sequence_expand", X=w(2, 3), Y=nested, ref_level=0)
op("sequence_expand_as", X=matrix, Y=steps)
op("sequence_concat", X=[marks, marks * 2])
op("sequence_pad", "Out Length", X=steps, PadValue=factor, padded_length={-1|6})
op("sequence_unpad", X=cube, Length=L.assign(np.array([3, 1], "int32")).astype("int64"))
op("sequence_reshape", X=steps, new_dim=4)
op("sequence_slice", X=steps, Offset=L.zeros([3, 1], "int64"), Length=L.ones([3, 1], "int64"))
op("sequence_scatter", X=matrix, Ids=words, Updates=marks)
op("sequence_enumerate", X=words, win_size=2, pad_value=9)
op("sequence_erase", X=words, tokens=[0, 3])
op("lod_reset", X=steps, {target_lod=[0, 3, 7]|Y=nested|target_lod=[0, 1, 2, 3, 4, 5, 6, 7], append=True})
op("im2sequence", X=pictures, kernels=[2, 3], strides=[2, 1], paddings={[0, 0, 0, 0]|[1, 0, 2, 1]})
op("fill_constant_batch_size_like", Input=steps, shape=[1, 2], value=1.5, dtype=5)
op("gru", GRU{|, Bias=w(1, 12), H0=matrix, is_reverse=True|, origin_mode=True, activation="relu"})
op("gru_unit", "Hidden ResetHiddenPrev Gate", Input=steps, HiddenPrev=w(7, 4), Weight=w(4, 12), \
{Bias=w(1, 12)|origin_mode=True, activation=3})
op("lstm", "Hidden LSTM, Weight=w(3, 12), {Bias=w(1, 21)|Bias=w(1, 12), use_peepholes=False, is_reverse=True})
op("lstm", "Hidden LSTM, Weight=w(3, 12), Bias=w(1, 21), H0=w(3, 3), C0=w(3, 3), {cell|candidate}_activation="relu")
op("lstmp", "Projection _BatchHidden LSTM, Weight=w(2, 12), ProjWeight=w(3, 2), Bias=w(1, 21), \
{cell_clip=0.3, proj_clip=0.1|proj_activation="relu"|proj_activation="identity"})
op("lstm_unit", "H C", X=steps, C_prev=w(7, 3), forget_bias=0.5)
op("crf_decoding", "ViterbiPath", Emission=steps, Transition=w(14, 12){|, Label=words})
op("crf_decoding", "ViterbiPath", Emission=L.transpose(cube, [1, 0, 2]), Transition=w(6, 4), Length=lengths)
op("ctc_align", "Output", Input=words, blank=0, merge_repeated={True|False})
op("ctc_align", "Output OutputLength", Input=pairs, InputLength=L.reshape(lengths, [3, 1]), padding_value=7)
op("cos_sim", "Out _XNorm _YNorm", X={matrix, Y=other_matrix|steps, Y=w(1, 12)})
op("bilinear_tensor_product", X=matrix, Y=other_matrix, Weight=w(2, 4, 4), Bias=w(1, 2))
op("add_position_encoding", X={cube|steps}, alpha=0.5, beta=2.0)
op("space_to_depth", X=even, blocksize=2)
op("fusion_gru", "Hidden _XX _ReorderedH0 _BatchedInput _BatchedOut", X=steps, WeightX=w(12, 12), WeightH=w(4, 12), \
Bias=w(1, 12){|, H0=matrix, is_reverse=True|, origin_mode=True})
op("fusion_lstm", FUSED, X=steps, WeightX=w(12, 12), WeightH=w(3, 12), \
{Bias=w(1, 21)|Bias=w(1, 12), use_peepholes=False, is_reverse=True|Bias=w(1, 21), cell_activation="relu"})
op("fusion_seqconv_eltadd_relu", "Out _ColMat", X=steps, Filter=w(36, 2), Bias=w(1, 2), contextLength=3, \
contextStart=-1)
op("fusion_seqpool_concat", X=[steps, steps * 2], pooltype="{SUM|SQRT}")
op("fusion_seqexpand_concat_fc", "Out _FCOut", X=[steps, op("lod_reset", X=matrix, target_lod=[0, 1, 2, 3])[0]], \
FCWeight=w(16, 2), FCBias=w(1, 2), fc_activation="tanh")
op("fused_embedding_seq_pool", W=square, Ids=L.unsqueeze(words, [2]), padding_idx={-1|2})
""".replace("GRU", _GRU)
    .replace("LSTM", _LSTM)
    .replace("FUSED", _FUSED_LSTM)
)

#: For 1.8 and 2.6.
_DEPLOYED = """
op("fake_quantize{|_dequantize}_abs_max", "Out OutScale", X=cube, bit_length={8|4})
op("fake_channel_wise_quantize{|_dequantize}_abs_max", "Out OutScale", X=cube{|, quant_axis=1})
op("fake_quantize_{range|moving_average|dequantize_moving_average}_abs_max", "Out _OutScale", X=halfway, \
InScale=factor * 0 + 7, bit_length=4, is_test=True{|, round_type=0})
op("moving_average_abs_max_scale", "Out _OutScale", X=matrix, is_test=True)
op({"fake_dequantize_max_abs", X=matrix|"dequantize_abs_max", X=codes}, Scale=factor, max_range=127.0)
op("fake_channel_wise_dequantize_max_abs", X={matrix, Scales=[three]|cube, Scales=[three, factor], quant_bits=[8, 4]})
op("fake_channel_wise_dequantize_max_abs", X={matrix, Scales=[four]|cube, Scales=[four, factor], x_num_col_dims=2}, \
quant_axis=1, quant_bits=[8, 8])
op("{quantize|dequantize}_linear", "Y", X=matrix, ZeroPoint=factor, \
{Scale=factor, quant_axis=-1|Scale=positive, quant_axis=1, bit_length=4|Scale=factor, only_observer=True})
op("quantize_linear", "Y", X=halfway, Scale=factor * 0 + 7, ZeroPoint=factor, quant_axis=-1, bit_length=4, \
round_type={0|1})
op("dequantize_linear", "Y", X=codes, Scale=three, ZeroPoint=three)
op("fc", Input=cube, {W=w(12, 5), Bias=w(5)|W=w(4, 5), Bias=w(5), in_num_col_dims=2, activation_type="relu"})
op("fusion_repeated_fc_relu", "Out _ReluOut", X=matrix, W=[square, w(4, 2)], Bias=[four, w(2)])
op("fusion_squared_mat_sub", "Out _SquaredX _SquaredY _SquaredXY", X=matrix, Y=square, scalar=0.5)
op("fused_elemwise_activation", "Out _IntermediateOut", X=cube, Y={four|three, axis=1}, scale=0.5, \
functor_list={["relu", "elementwise_add"]|["elementwise_mul", "tanh"]|["elementwise_add", "scale"]})
op("fused_elemwise_activation", "Out _IntermediateOut", X=cube, Y=four, functor_list=["gelu", "elementwise_add"])
op("fused_elemwise_add_activation", "Out _IntermediateOut", X=cube, Y=four, functor_list=["relu", "elementwise_add"])
op("density_prior_box", "Boxes Variances", Input=dot, Image=even, variances=[0.1, 0.1, 0.2, 0.2], \
fixed_sizes=[1.0, 2.0], fixed_ratios=[1.0, 2.0], densities=[2, 1]{|, step_w=5.0, step_h=4.0, flatten_to_2d=True})
op("anchor_generator", "Anchors Variances", Input=dot, anchor_sizes=[32.0, 50.0], aspect_ratios=[0.5, 2.0], \
variances=[0.1, 0.1, 0.2, 0.2], stride=[16.0, 8.0])
op("iou_similarity", X=regions, Y=boxes, box_normalized={True|False})
op("box_clip", "Output", Input={regions * 3|region_boxes * 9}, ImInfo=picture_info)
op({"roi_align"|"roi_pool", "Out _Argmax"}, X=pictures, ROIs=regions, pooled_height=2, pooled_width=3, \
spatial_scale=0.25)
op({"psroi_pool", output_channels=2|"prroi_pool"}, X=pictures, ROIs=regions, pooled_height=2, pooled_width=1, \
spatial_scale=0.25)
op({"generate_proposals", ImInfo=picture_info|"generate_proposals_v2", ImShape=picture_sizes}, \
outputs="RpnRois RpnRoiProbs", Scores=objectness, BboxDeltas=moves, Anchors=anchors, Variances=anchors * 0 + 0.5, \
pre_nms_topN=12, post_nms_topN=5, nms_thresh=0.4, min_size={0.0|7.0}, eta=1.0)
op("distribute_fpn_proposals", "MultiFpnRois MultiFpnRois MultiFpnRois RestoreIndex", FpnRois=regions, min_level=2, \
max_level=4, refer_level=3, refer_scale=5)
op("collect_fpn_proposals", "FpnRois", MultiLevelRois=[regions, regions * 2], \
MultiLevelScores=[region_scores, 1 - region_scores], post_nms_topN={5|50})
op({"multiclass_nms"|"multiclass_nms2", "Out Index"}, \
BBoxes={image_boxes, Scores=image_scores|region_boxes, Scores=region_classes}, score_threshold=0.2, nms_top_k=4, \
keep_top_k=4)
op("multiclass_nms3", "Out Index NmsRoisNum", BBoxes=class_boxes, Scores=class_scores, RoisNum=box_counts, \
score_threshold=0.2, nms_top_k=4, keep_top_k=4)
op("retinanet_detection_output", BBoxes=[image_boxes * 0.1, image_boxes * -0.1], Anchors=[boxes * 4, priors * 6], \
Scores=[L.transpose(image_scores, [0, 2, 1]), L.transpose(1 - image_scores, [0, 2, 1])], ImInfo=picture_info, \
score_threshold=0.7, nms_top_k=8, nms_threshold=0.3, nms_eta=1.0, keep_top_k={6|50})
"""

#: For 2.6.
_GPU_ONLY = """
op("skip_layernorm", X=cube, Y=tokens, Scale=four, Bias=positive, epsilon=1e-3, begin_norm_axis=2) \
~ F.layer_norm(cube + tokens, 4, four, positive, 1e-3)
op("fused_fc_elementwise_layernorm", X=cube, W=square, Y=tokens, Bias0=four, Scale=positive, Bias1=four, \
x_num_col_dims=2, begin_norm_axis=2, activation_type="relu") \
~ F.layer_norm(F.relu(cube @ square + four) + tokens, 4, positive, four)
op("fused_embedding_eltwise_layernorm", Ids=[pairs.unsqueeze(2)] * 2, Embs=[matrix, square], Bias=four, \
Scale=positive) ~ F.layer_norm(F.embedding(pairs, matrix) + F.embedding(pairs, square), 4, positive, four)
op("multihead_matmul", Input=tokens, W=projections.reshape([4, 3, 4]), Bias=twelve.reshape([3, 4]), \
BiasQK=penalties.expand([2, 2, 3, 3]), alpha=0.3, head_number=2) \
~ attend(tokens @ projections + twelve, penalties, 0.3)
op("fusion_transpose_flatten_concat", X=[cube, tokens], trans_axis=[0, 2, 1], flatten_axis=1, concat_axis=1) \
~ P.concat([cube.transpose([0, 2, 1]).flatten(1), tokens.transpose([0, 2, 1]).flatten(1)], 1)
op("fused_conv2d_add_act", "Output", Input=image, Filter=halves, Bias=four, ResidualData=image, groups=2, \
paddings=[1, 1]) ~ F.relu(F.conv2d(image, halves, four, padding=1, groups=2) + image)
op("fused_bias_dropout_residual_layer_norm", "Y", X=cube, \
Residual=tokens, Bias=four, LnScale=positive, LnBias=four) \
~ F.layer_norm((cube + four) * 0.5 + tokens, 4, positive, four)
op("conv2d_fusion", "Output", Input=image, Filter=filters, Bias=four, activation="identity") \
~ F.conv2d(image, filters, four)
op("fused_gemm_epilogue", X=matrix, Y=square, Bias=four, activation="relu") ~ F.relu(matrix @ square + four)
op("flash_attn", "out", **dict(zip("qkv", P.unbind((tokens @ projections).reshape([2, 3, 3, 2, 2]), 2))), causal=True) \
~ attend(tokens @ projections, P.triu(P.full([3, 3], -1e9), 1), 0.5**0.5).reshape([2, 3, 2, 2])
op("fused_attention", "Y", X=tokens, QKVW=projections.T.reshape([3, 2, 2, 4]), QKVBias=twelve.reshape([3, 2, 2]), \
OutLinearW=square, Ln2Scale=positive, Ln2Bias=four, SrcMask=penalties, dropout_implementation="upscale_in_train") \
~ F.layer_norm(tokens + attend(tokens @ projections + twelve, penalties, 0.5**0.5) @ square, 4, positive, four)
op("fused_attention", "Y", X=tokens, QKVW=projections, OutLinearW=square, OutLinearBias=four, LnScale=positive, \
LnBias=four, pre_layer_norm=True, num_heads=2, transpose_qkv_wb=True, dropout_rate=0.0) \
~ tokens + attend(F.layer_norm(tokens, 4, positive, four) @ projections, 0, 0.5**0.5) @ square + four
op("fused_feedforward", X=tokens, Linear1Weight=projections, Linear1Bias=twelve, Linear2Weight=projections.T, \
Ln2Scale=positive, Ln2Bias=four, act_method="gelu", dropout1_rate=0.0, dropout2_rate=0.0) \
~ F.layer_norm(tokens + F.gelu(tokens @ projections + twelve) @ projections.T, 4, positive, four)
op("sync_batch_norm", "Y", X=even, Scale=four, Bias=four, Mean=four, \
Variance=positive, is_test=True) ~ F.batch_norm(even, four, positive, four, four)
"""

#: For 2.6 and later. Only 3.x has most of these functions.
_MODERN_DEPLOYED = """
F.bilinear(matrix, other_matrix, w(2, 4, 4), w(1, 2))
P.digamma(positive)
P.vision.ops.{roi_pool|psroi_pool}(pictures, boxes, box_counts, (2, 1), 0.5)
P.vision.ops.generate_proposals(objectness, moves, picture_sizes, anchors, anchors * 0 + 0.5, 12, 5, 0.4, 6.0, 1.0, \
{True|False}, True)
P.vision.ops.distribute_fpn_proposals(boxes * 2, 2, 4, 3, 5, {True|False}, box_counts)
[P.static.nn.control_flow.Assert(P.any(mask)), mask * 1][1:]
"""

#: For 3.x.
_PIR = """
C.multiclass_nms3({image_boxes, image_scores, None|class_boxes, class_scores, box_counts}, 0.2, 4, 4, 0.3, True, 1.0, 0)
C.collect_fpn_proposals([boxes, priors], [class_scores[:, :1], class_scores[:, 1:2]], [box_counts, box_counts], 5)
C.anchor_generator(dot, [32.0, 50.0], [0.5, 2.0], [0.1, 0.1, 0.2, 0.2], [16.0, 8.0], 0.5)
C.add_position_encoding(cube, 0.5, 2.0)
C.fake_quantize{|_dequantize}_abs_max(cube, 4, {0|1})
C.fake_channel_wise_quantize_dequantize_abs_max(cube, 8, 1, {0|1})
C.fake_quantize{|_dequantize}_moving_average_abs_max{|_}(cube, factor * 1, factor * 1, factor * 1, \
0.9, 8, True, 1)[0] + cube
C.fake_quantize_range_abs_max(cube, factor, None, 100, 8, True, 1)[0]
C.moving_average_abs_max_scale(cube, factor, factor, 0.9, True)[0]
C.{fake_dequantize_max_abs(matrix|dequantize_abs_max(codes}, factor, 127.0)
C.fake_channel_wise_dequantize_max_abs(cube, [three, factor], [8, 4], 1, 1)
C.{quantize|dequantize}_linear(matrix, {factor, factor, factor, factor, -1|positive, positive, factor, factor, 1}, \
{8, -128, 127|4, -8, 7|8, -8, 7}, 0, True, False)[0]
C.fc(cube, square, four, 2, "relu", False)
C.fusion_repeated_fc_relu(matrix, [square, square], [four, positive])[1]
C.fusion_squared_mat_sub(matrix, square, 0.5)
C.fused_gemm_epilogue(matrix, square, four, False, True, "none")[0] ~ matrix @ square.T + four
C.affine_channel(even, four, positive, "NCHW")
C.{shape|share_data}(cube)
C.increment(factor, 2.0)
C.reverse(cube, [1])
C.shuffle_channel(even, 2)
C.{memcpy|memcpy_d2h}(cube, 0)
C.memcpy_h2d(cube, 1) ~ cube * 1
C.full_(cube * 1, [2, 3, 4], 1.5, P.float32, P.CPUPlace())
C.full_batch_size_like(cube, [1, 2], P.float32, 1.5, 0, 0, P.CPUPlace())
C.assign_out_(matrix, other_matrix * 1)
C.slice_array_dense(P.tensor.array_write(matrix, P.zeros([1], "int64")), P.zeros([1], "int64"))
"""

_TEXTS = {
    "1.8": _FLUID + _PROTOBUF + _SEQUENCES + _DEPLOYED,
    "2.6": _MODERN + _PROTOBUF + _SEQUENCES + _DEPLOYED + _GPU_ONLY + _MODERN_DEPLOYED,
    **dict.fromkeys(["3.0", "3.1", "3.2", "3.3"], _MODERN + _MODERN_DEPLOYED + _PIR),
}
VERSIONS = tuple(_TEXTS)


def cases(version: str) -> list[str]:
    """Every expression to try on this version. Paddle itself rejects some of them."""
    found = []
    for line in filter(None, _TEXTS[version].splitlines()):
        pieces = re.split(r"\{(.*?)\}", line)
        choices = [piece.split("|") if at % 2 else [piece] for at, piece in enumerate(pieces)]
        found += map("".join, itertools.product(*choices))
    return list(dict.fromkeys(found))
