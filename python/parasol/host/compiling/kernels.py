"""Puts Parasol's own kernels into a graph, where they are faster than what the compiler makes."""

import operator

import torch
from torch import fx

from parasol.host.compiling.nodes import ALIASES, arguments_of

aten = torch.ops.aten
POOLING = aten.max_pool2d_with_indices.default
POOLING_BACKWARD = aten.max_pool2d_with_indices_backward.default
RELUS = aten.relu.default, aten.relu_.default
#: The pooling kernel takes that many channels at once.
CHANNELS = 8
#: Fewer would leave most of a vector empty.
LEAST_COLUMNS = 8


def _is_plain_pooling(node: fx.Node) -> bool:
    given = arguments_of(node)
    images = given["self"].meta["val"]
    if images.dtype != torch.float32 or images.ndim != 4 or images.shape[1] % CHANNELS:
        return False
    return not any(given["padding"]) and set(given["dilation"]) == {1} and not given["ceil_mode"]


def _users(node: fx.Node) -> list[fx.Node]:
    """Also through the aliases under which autograd saves it."""
    return [u for user in node.users for u in (_users(user) if user.target in ALIASES else [user])]


def _pool_before_relu(pooling: fx.Node) -> None:
    """The values stay the same, and both passes of the ReLU take a fraction of them."""
    graph, relu = pooling.graph, pooling.all_input_nodes[0]
    users = {user.target: user for user in _users(relu)}
    wanted = {pooling.target, POOLING_BACKWARD, aten.threshold_backward.default}
    if relu.target not in RELUS or users.keys() != wanted or len(_users(relu)) != len(wanted):
        return
    before, (values, indices) = relu.all_input_nodes[0], pooling.users
    backward, threshold = users[POOLING_BACKWARD], users[aten.threshold_backward.default]
    if any(
        [*a.users] != [b] for a, b in ((before, relu), (indices, backward), (backward, threshold))
    ):
        return
    pooling.replace_input_with(relu, before)
    backward.replace_input_with(relu, before)
    with graph.inserting_after(values):
        active = graph.call_function(aten.relu.default, (values,))
    values.replace_all_uses_with(active, lambda user: user is not active)
    with graph.inserting_before(backward):
        passed = graph.call_function(aten.threshold_backward.default, (backward.args[0], values, 0))
    active.meta["val"] = passed.meta["val"] = values.meta["val"]
    backward.update_arg(0, passed)
    threshold.replace_all_uses_with(backward)
    # Not in place any more, so that it counts as dead.
    relu.target = aten.relu.default


def _keep_layout(node: fx.Node) -> None:
    """The kernels give their channels last, and a later view counts on the captured layout."""
    if not node.meta["val"].is_contiguous():
        return
    with node.graph.inserting_after(node):
        layout = torch.contiguous_format
        copy = node.graph.call_function(aten.clone.default, (node,), {"memory_format": layout})
    copy.meta["val"] = node.meta["val"]
    node.replace_all_uses_with(copy, lambda user: user is not copy)


def _own_pooling(node: fx.Node) -> None:
    given = arguments_of(node)
    sizes = given["kernel_size"], given["stride"] or given["kernel_size"]
    node.kwargs = {}
    if "indices" in given:
        node.target = torch.ops.parasol.max_pool_backward.default
        node.args = given["grad_output"], given["self"], *sizes, given["indices"]
        _keep_layout(node)
        return
    node.target, node.args = torch.ops.parasol.max_pool.default, (given["self"], *sizes)
    for user in list(node.users):
        if user.target is operator.getitem and user.args[1] == 0:
            _keep_layout(user)


def _own_convolution(node: fx.Node) -> None:
    """Of a first layer on images of one channel."""
    given = arguments_of(node)
    images, filters = given["input"].meta["val"], given["weight"].meta["val"]
    if (
        images.ndim != 4
        or images.shape[1] > 1
        or given["transposed"]
        or filters.dtype != torch.float32
    ):
        return
    sizes = given["stride"], given["padding"], given["dilation"]
    if "output_mask" not in given:
        node.target = torch.ops.parasol.convolution.default
        node.args, node.kwargs = (given["input"], given["weight"], given["bias"], *sizes), {}
        _keep_layout(node)
    elif not given["output_mask"][0]:
        node.target = torch.ops.parasol.convolution_backward.default
        node.args, node.kwargs = (given["grad_output"], given["input"], given["weight"], *sizes), {}
        for user in list(node.users):
            # Nothing uses the images' gradient.
            user.update_arg(1, max(int(str(user.args[1])) - 1, 0))


def _own_product(node: fx.Node) -> None:
    given = arguments_of(node)
    bias = given["self"] if "mat1" in given else None
    left, right = given.get("mat1", given["self"]), given["mat2"]
    result = node.meta["val"]
    if (
        result.dtype != torch.float32
        or result.shape[1] < LEAST_COLUMNS
        or not left.meta["val"].numel()
    ):
        return
    if bias and (
        bias.meta["val"].shape != result.shape[1:] or (given["alpha"], given["beta"]) != (1, 1)
    ):
        return
    node.target, node.args, node.kwargs = torch.ops.parasol.product.default, (left, right, bias), {}


def use_own_kernels(module: fx.GraphModule, *, with_products: bool) -> None:
    for node in module.graph.find_nodes(op="call_function", target=POOLING):
        _pool_before_relu(node)
    for node in list(module.graph.nodes):
        if node.target in (POOLING, POOLING_BACKWARD) and _is_plain_pooling(node):
            _own_pooling(node)
        elif node.target in (aten.convolution.default, aten.convolution_backward.default):
            _own_convolution(node)
        elif node.target in (aten.mm.default, aten.addmm.default) and with_products:
            _own_product(node)
    module.recompile()
