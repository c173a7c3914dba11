"""Calls of the detection layers, for dualmode and Paddle 1.8.5 alike. Each declares its inputs through a `Given`."""

import numpy as np

CASES = {}
IM_INFO = [[40, 48, 1.0], [36, 44, 2.0]]


def case(function):
    CASES[function.__name__] = function
    return function


class Given:
    def __init__(self, fluid, seed):
        self.fluid, self.random, self.feed, self.varied = fluid, np.random.RandomState(seed), {}, []

    def __call__(self, values, *lengths, dtype="float32", varied=False):
        array, name = np.array(values, dtype), f"x{len(self.feed)}"
        shape = [-1, *array.shape[1:]] if lengths else list(array.shape)
        variable = self.fluid.data(name, shape, dtype, lod_level=len(lengths))
        self.feed[name] = (
            self.fluid.create_lod_tensor(array, list(lengths), self.fluid.CPUPlace()) if lengths else array
        )
        variable.stop_gradient = not varied
        self.varied += [variable] * varied
        return variable

    def floats(self, *shape, low=-1.0, high=1.0, **options):
        return self(self.random.uniform(low, high, shape), **options)

    def boxes(self, *shape, reach=14.0):
        corners = self.random.uniform(0, reach, (*shape, 2))
        return np.concatenate([corners, corners + self.random.uniform(0.4 * reach, reach, (*shape, 2))], -1)

    def anchors(self, height=5, width=6):
        return self.fluid.layers.anchor_generator(self.floats(2, 1, height, width), [8, 14], [1.0], stride=[8, 8])

    def quadrilaterals(self, *shape):
        square = np.array([0, 0, 4, 0, 4, 3, 0, 3]) + self.random.uniform(-0.7, 0.7, (*shape, 8))
        return square + np.tile(self.random.uniform(0, 3, (*shape, 2)), 4)


def _anchor_inputs(L, given, classes):
    anchors = [L.reshape(each, [-1, 4]) for each in given.anchors()]
    return [given.floats(2, 60, 4, varied=True), given.floats(2, 60, classes, varied=True), *anchors]


def _crowds(given):
    return given([[0], [1], [0], [0], [0]], [3, 2], dtype="int32")


def _classes(given):
    return given([[1], [2], [2], [1], [2]], [3, 2], dtype="int32")


@case
def rpn_target_assign(L, given):
    inputs = [*_anchor_inputs(L, given, 1), given(given.boxes(5, reach=11), [3, 2]), _crowds(given), given(IM_INFO)]
    loose = L.rpn_target_assign(*inputs, 256, -1.0, 0.5, 0.4, 0.2, use_random=False)
    return [*L.rpn_target_assign(*inputs, 12, use_random=False), *loose]


@case
def retinanet_target_assign(L, given):
    truths = given(given.boxes(5, reach=11), [3, 2]), _classes(given), _crowds(given), given(IM_INFO)
    return L.retinanet_target_assign(*_anchor_inputs(L, given, 2), *truths, 2)


@case
def generate_proposals(L, given):
    inputs = given.floats(2, 2, 5, 6, low=0), given.floats(2, 8, 5, 6, low=-3, high=3), given(IM_INFO), *given.anchors()
    return [*L.generate_proposals(*inputs, 30, 8, 0.3, 4.0), *L.generate_proposals(*inputs, 20, 20, 0.7, eta=0.8)]


@case
def generate_proposal_labels(L, given):
    truths = _classes(given), _crowds(given), given(given.boxes(5), [3, 2]), given(IM_INFO)
    inputs, options = (given(given.boxes(17, reach=20), [9, 8]), *truths), {"class_nums": 3, "use_random": False}
    return [
        *L.generate_proposal_labels(*inputs, 8, 0.5, 0.3, 0.3, **options),
        *L.generate_proposal_labels(*inputs, 8, 0.5, 0.3, 0.3, is_cls_agnostic=True, is_cascade_rcnn=True, **options),
    ]


@case
def generate_mask_labels(L, given):
    points = given(given.quadrilaterals(6).reshape(-1, 2) * 3, [3, 2], [2, 1, 1, 1, 1], [4] * 6)
    regions = given(given.boxes(6), [4, 2]), given([[1], [0], [2], [1], [2], [0]], [4, 2], dtype="int32")
    return L.generate_mask_labels(given(IM_INFO), _classes(given), _crowds(given), points, *regions, 3, 7)


@case
def pyramid_levels(L, given):
    boxes = given.boxes(9) * given.random.uniform(0.2, 4, (9, 1))
    shares, restore = L.distribute_fpn_proposals(given(boxes, [4, 5]), 2, 4, 3, 16)
    rois = [given(given.boxes(5), lengths) for lengths in ([2, 3], [4, 1])]
    scores = [given(given.random.rand(5, 1), lengths) for lengths in ([2, 3], [4, 1])]
    return [*shares, restore, L.collect_fpn_proposals(rois, scores, 2, 3, 6)]


@case
def clipping_and_decoding(L, given):
    inputs = given(given.boxes(4)), given([0.1, 0.1, 0.2, 0.2]), given.floats(4, 12, high=9), given.floats(4, 3, low=0)
    clipped = L.box_clip(given(given.boxes(5, reach=40) - 9, [2, 3]), given(IM_INFO))
    return [clipped, *L.box_decoder_and_assign(*inputs, 1.0), L.polygon_box_transform(given.floats(1, 4, 2, 3))]


@case
def retinanet_detection_output(L, given):
    deltas, scores = ([given.floats(2, n, width, low=low) for n in (12, 5)] for width, low in ((4, -1), (3, 0)))
    anchors = [given(given.boxes(n)) for n in (12, 5)]
    return [L.retinanet_detection_output(deltas, scores, anchors, given(IM_INFO), 0.6, 9, 11, 0.4)]


@case
def matching(L, given):
    likeness = given(given.random.rand(5, 6), [2, 3])
    rows, best = L.bipartite_match(likeness, "per_prediction", 0.7)
    only = L.bipartite_match(likeness)
    truths, negatives = given(given.random.rand(5, 6, 2), [2, 3]), given([[1], [0], [4]], [1, 2], dtype="int32")
    column = given(given.random.rand(5, 1, 1), [2, 3])  # with wider rows, 1.8.5 misplaces the negatives' weights
    return [rows, best, *only, *L.target_assign(truths, rows), *L.target_assign(column, only[0], negatives, 7)]


@case
def ssd(L, given):
    maps = [given.floats(2, 2, size, size, varied=True) for size in (3, 2, 1)]
    head = L.multi_box_head(maps, given.floats(2, 3, 24, 24), 24, 3, [[2.0], [2.0, 3.0], [2.0]], 20, 90, clip=True)
    truths = given(given.boxes(5, reach=0.5), [3, 2]), _classes(given)
    losses = L.ssd_loss(*head[:2], *truths, *head[2:]), L.ssd_loss(*head[:2], *truths, *head[2:], normalize=False)
    return [*head, *losses]


@case
def density_prior_box(L, given):
    return L.density_prior_box(given.floats(1, 1, 2, 3), given.floats(1, 3, 16, 24), [2, 1], [4.0, 8.0], [1.0, 2.0])


@case
def suppression(L, given):
    boxes, scores = given(given.boxes(2, 9, reach=0.5)), given.floats(2, 3, 9, low=0)
    regions = given(given.boxes(7, 3), [3, 4]), given(given.random.rand(7, 3), [3, 4])
    head = given.floats(2, 9, 4), given.floats(2, 9, 3), given(given.boxes(9, reach=0.5)), given.floats(9, 4, low=0)
    return [
        *L.matrix_nms(boxes, scores, 0.2, 0.3, 6, 5, return_index=True),
        *given.fluid.contrib.layers.multiclass_nms2(boxes, scores, 0.2, 6, 5, return_index=True),
        L.multiclass_nms(*regions, 0.2, -1, 4, normalized=False),
        *L.detection_output(*head, keep_top_k=4, return_index=True),
    ]


@case
def suppression_of_outlines(L, given):
    outlines = [given(given.quadrilaterals(2, 8)), given(given.boxes(2, 8))]
    merged = [L.locality_aware_nms(each, given.floats(2, 1, 8, low=0), 0.2, 6, 5, 0.3, False) for each in outlines]
    return [*merged, L.multiclass_nms(given(given.quadrilaterals(2, 8)), given.floats(2, 2, 8, low=0), 0.2, 6, 5)]


@case
def roi_perspective_transform(L, given):
    regions = given(given.quadrilaterals(3) * 2, [1, 2])
    return L.roi_perspective_transform(given.floats(2, 2, 6, 7, varied=True), regions, 3, 5, 0.5)


class Whole(int):
    """1.8.5 divides the channels by the bins with `/`, and then needs an integer."""

    def __rtruediv__(self, other):
        return other // int(self)


@case
def deformable_roi_pooling(L, given):
    inputs = (
        given.floats(2, 8, 6, 7, varied=True),
        given(given.boxes(3, reach=6), [1, 2]),
        given.floats(3, 2, 2, 2, varied=True),
    )
    options = {"spatial_scale": 0.5, "pooled_height": Whole(2), "pooled_width": Whole(2), "sample_per_part": 2}
    return [
        L.deformable_roi_pooling(*inputs, group_size=[2, 2], position_sensitive=True, **options),
        L.deformable_roi_pooling(*inputs, no_trans=True, **options),
    ]


@case
def yolov3_loss(L, given):
    boxes = given.random.uniform(0.1, 0.8, (2, 4, 4))
    boxes[..., 0] = (boxes[..., 0] + np.arange(4)) / 4
    boxes[1, 2:] = 0
    labels, settings = (
        given(given.random.randint(0, 3, (2, 4)), dtype="int32"),
        ([5, 6, 10, 18, 20, 14], [1, 2], 3, 0.4, 8),
    )
    inputs, scores = (given.floats(2, 16, 4, 4, varied=True), given(boxes), labels), given.floats(2, 4, low=0)
    # Of boxes that fall to one place, 1.8.5 keeps only the last one's gradient, so these are compared by value.
    crowded = given.floats(2, 16, 4, 4), given(boxes[:, [0, 0, 1, 1]] + given.random.rand(2, 4, 4) / 99), labels
    return [
        L.yolov3_loss(*inputs, *settings),
        L.yolov3_loss(*inputs, *settings, scores, False, scale_x_y=1.2),
        L.yolov3_loss(*crowded, *settings, scores),
    ]


def as_arrays(fetched, prefix=""):
    """Each result under its position, and its lengths if it has any."""
    arrays = {f"{prefix}{at}": np.array(each) for at, each in enumerate(fetched)}
    lengths = {f"{prefix}{at} lengths": each.recursive_sequence_lengths() for at, each in enumerate(fetched)}
    return {**arrays, **{key: np.array(levels[-1]) for key, levels in lengths.items() if levels}}


def set_weights(fluid, program, spread):
    for at, parameter in enumerate(program.global_block().all_parameters()):
        values = np.random.RandomState(at).uniform(-spread, spread, parameter.shape).astype("float32")
        fluid.global_scope().find_var(parameter.name).get_tensor().set(values, fluid.CPUPlace())


def run(fluid, name, seed=0):
    """The results of a case, and then the gradients of its varied inputs."""
    main, startup, L = fluid.Program(), fluid.Program(), fluid.layers
    with fluid.program_guard(main, startup), fluid.unique_name.guard(), fluid.scope_guard(fluid.Scope()):
        given = Given(fluid, seed)
        outputs = list(CASES[name](L, given))
        if given.varied:
            floats = [each for each in outputs if each.dtype == given.varied[0].dtype]
            outputs += fluid.gradients([L.sums([L.reduce_sum(L.sin(each + 0.3)) for each in floats])], given.varied)
        executor = fluid.Executor(fluid.CPUPlace())
        executor.run(startup)
        set_weights(fluid, main, 1.0)
        return as_arrays(executor.run(main, given.feed, outputs, return_numpy=False))
