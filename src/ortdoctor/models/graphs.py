"""Walking, ordering and naming the nodes of an ONNX graph. Recursion follows subgraphs only, never a chain of nodes."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import deepcopy
from typing import TypeVar

from onnx import AttributeProto, FunctionProto, GraphProto, ModelProto, NodeProto, TensorProto, helper

from ortdoctor.facts.model_faults import NamedNode

Item = TypeVar("Item")
_RANDOM = {"Bernoulli", "Multinomial", "RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"}


class BrokenGraph(ValueError):
    """The nodes cannot be run in any order, and the message says why."""


def reachable(starts: Iterable[Item], following: Callable[[Item], Iterable[Item]]) -> set[Item]:
    """These, and all that follows from them."""
    seen, pending = set(), list(starts)
    while pending:
        if (item := pending.pop()) not in seen:
            seen.add(item)
            pending += following(item)
    return seen


def domain_of(name: str) -> str:
    return "" if name == "ai.onnx" else name


def opsets(model: ModelProto | FunctionProto) -> dict[str, int]:
    return {domain_of(entry.domain): entry.version for entry in model.opset_import}


def subgraphs(node: NodeProto) -> list[GraphProto]:
    return [attribute.g for attribute in node.attribute if attribute.type == AttributeProto.GRAPH]


def nodes_within(nodes: Iterable[NodeProto]) -> Iterator[NodeProto]:
    for node in nodes:
        yield node
        for graph in subgraphs(node):
            yield from nodes_within(graph.node)


def all_nodes(model: ModelProto) -> Iterator[NodeProto]:
    yield from nodes_within(model.graph.node)
    for function in model.functions:
        yield from nodes_within(function.node)


def all_graphs(model: ModelProto) -> Iterator[GraphProto]:
    yield model.graph
    for node in all_nodes(model):
        yield from subgraphs(node)


def all_tensors(model: ModelProto) -> Iterator[TensorProto]:
    """Every stored tensor: weights, and those in attributes."""
    for graph in all_graphs(model):
        yield from graph.initializer
        for sparse in graph.sparse_initializer:
            yield from (sparse.values, sparse.indices)
    for node in all_nodes(model):
        for attribute in node.attribute:
            if attribute.type == AttributeProto.TENSOR:
                yield attribute.t
            elif attribute.type == AttributeProto.TENSORS:
                yield from attribute.tensors


def names_are_text(model: ModelProto) -> bool:
    """Protobuf hands out a string that is not UTF-8 as bytes, so a damaged name would surprise every reader."""
    names = [entry.domain for entry in model.opset_import]
    names += [text for function in model.functions for text in (function.domain, function.name)]
    for node in all_nodes(model):
        names += (node.name, node.op_type, node.domain, *node.output)
    for graph in all_graphs(model):
        for value in (*graph.input, *graph.output):
            names += (value.name, *(dim.dim_param for dim in value.type.tensor_type.shape.dim))
        for tensor in graph.initializer:
            names += (tensor.name, *(entry.value for entry in tensor.external_data))
    return all(isinstance(name, str) for name in names)


def _is_random(node: NodeProto) -> bool:
    return node.op_type in _RANDOM and not domain_of(node.domain)


def random_nodes(model: ModelProto) -> list[NodeProto]:
    return [node for node in all_nodes(model) if _is_random(node)]


def seeded(model: ModelProto) -> ModelProto:
    """A copy that draws the same numbers on every run."""
    copy = deepcopy(model)
    for index, node in enumerate(random_nodes(copy)):
        if not any(attribute.name == "seed" for attribute in node.attribute):
            node.attribute.append(helper.make_attribute("seed", float(index + 1)))
    return copy


def draws_random(node: NodeProto) -> bool:
    return any(map(_is_random, nodes_within([node])))


def weight_names(graph: GraphProto) -> set[str]:
    return {tensor.name for tensor in graph.initializer} | {sparse.values.name for sparse in graph.sparse_initializer}


def reads(node: NodeProto) -> list[str]:
    """The tensors that a node needs, with those that its subgraphs take from outside."""
    names = [name for name in node.input if name]
    for graph in subgraphs(node):
        own = _given(graph).union(name for inner in graph.node for name in inner.output)
        used = [name for inner in graph.node for name in reads(inner)] + [output.name for output in graph.output]
        names += [name for name in used if name not in own]
    return names


def nodes_behind(model: ModelProto, outputs: Iterable[str]) -> list[NodeProto]:
    """The nodes that these outputs depend on, with those of every function. The graph is in running order."""
    needed, nodes = set(outputs), [node for function in model.functions for node in function.node]
    for node in reversed(model.graph.node):
        if not needed.isdisjoint(node.output):
            needed.update(reads(node))
            nodes.append(node)
    return list(nodes_within(nodes))


def operator_name(node: NodeProto) -> str:
    return ".".join(filter(None, (domain_of(node.domain), node.op_type)))


def describe(node: NodeProto) -> str:
    if node.name:
        return f"{node.op_type} '{node.name}'"
    return f"the unnamed {node.op_type} that makes '{next(iter(node.output), '')}'"


def named(node: NodeProto) -> NamedNode:
    return NamedNode(node.name, node.op_type, next(iter(node.output), ""))


def replace_nodes(graph: GraphProto, nodes: Sequence[NodeProto]) -> None:
    holder = GraphProto(node=nodes)  # `nodes` may point into the list that is about to be cleared.
    graph.ClearField("node")
    graph.node.extend(holder.node)


def put_in_order(graph: GraphProto, outer: Sequence[set[str]] = ()) -> None:
    """Sort the nodes so that each follows what it reads. ORT accepts any order, so exporters do not all keep one."""
    nodes, given = list(graph.node), _given(graph)
    maker: dict[str, int] = {}
    for index, node in enumerate(nodes):
        for name in node.output:
            if name and maker.setdefault(name, index) != index:
                raise BrokenGraph(f"'{name}' is made by both {describe(nodes[maker[name]])} and {describe(node)}")
    scopes = (given.union(maker), *outer)
    in_order = True
    for index, node in enumerate(nodes):
        for inner in subgraphs(node):
            put_in_order(inner, scopes)
        for name in reads(node):
            if name in maker:
                in_order = in_order and (maker[name] < index or name in given)
            elif not any(name in scope for scope in scopes):
                raise BrokenGraph(f"{describe(node)} reads '{name}', which nothing in the model provides")
    for output in graph.output:
        if not any(output.name in scope for scope in scopes):
            raise BrokenGraph(f"nothing in the model provides the output '{output.name}'")
    if not in_order:
        replace_nodes(graph, _sorted(nodes, maker))


def _sorted(nodes: list[NodeProto], maker: dict[str, int]) -> list[NodeProto]:
    readers, waiting = defaultdict(list), []
    for index, node in enumerate(nodes):
        sources = {maker[name] for name in reads(node) if name in maker}
        waiting.append(len(sources))
        for source in sources:
            readers[source].append(index)
    ready, order = [index for index, count in enumerate(waiting) if not count], []
    while ready:
        index = heapq.heappop(ready)
        order.append(nodes[index])
        for reader in readers[index]:
            waiting[reader] -= 1
            if not waiting[reader]:
                heapq.heappush(ready, reader)
    if len(order) < len(nodes):
        stuck = next(node for node, count in zip(nodes, waiting, strict=True) if count)
        raise BrokenGraph(f"its nodes form a cycle, on which {describe(stuck)} depends")
    return order


def _given(graph: GraphProto) -> set[str]:
    return weight_names(graph).union(value.name for value in graph.input)
