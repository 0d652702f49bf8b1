"""Cuts a stretch of nodes out of a graph, as a model of its own whose inputs are the tensors at the cut."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass

from onnx import GraphProto, NodeProto, TensorProto, ValueInfoProto, helper

from ortdoctor.models.bench import Values, opened
from ortdoctor.models.flow.tensors import FLOATS
from ortdoctor.models.graphs import draws_random, reachable, reads, weight_names
from ortdoctor.models.tensor_types import Types, element, is_tensor

_NOTHING = "ortdoctor/nothing"
_QUANTIZED = re.compile("QuantizeLinear|^QLinear")


@dataclass(frozen=True)
class Piece:
    """Some nodes by their places in the graph, and the tensors that go in and come out."""

    nodes: tuple[int, ...]
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]


class Stretches:
    """`steps` are the places of the nodes that may be at fault, and a stretch is a range of them.

    Only the nodes from the place `first` on are suspect. With `same_draws` those that draw random numbers are not:
    every trial then gets the numbers that the CPU drew.
    """

    def __init__(
        self, graph: GraphProto, types: Types, wanted: Collection[str], *, same_draws: bool, first: int = 0
    ) -> None:
        self.graph, self.types, self.wanted, self.same_draws = graph, types, wanted, same_draws
        self.nodes: list[NodeProto] = list(graph.node)
        self._reads = [reads(node) for node in self.nodes]
        self._maker = {name: place for place, node in enumerate(self.nodes) for name in node.output if name}
        self._weights = weight_names(graph)
        self._drawing = {place for place, node in enumerate(self.nodes) if draws_random(node)}
        self.draws_random = bool(self._drawing)
        self._constants = set(self._weights)
        for place, node in enumerate(self.nodes):
            if place not in self._drawing and self._constants.issuperset(self._reads[place]):
                self._constants.update(node.output)
        behind = self.behind(wanted) if same_draws else range(len(self.nodes))
        passed_over = self._drawing if same_draws else set()
        self.steps = [
            place
            for place in behind
            if place >= first and place not in passed_over and self.nodes[place].op_type != "Constant"
        ]
        self._last_read = {name: step for step, place in enumerate(self.steps) for name in self._reads[place]}

    def node(self, step: int) -> NodeProto:
        return self.nodes[self.steps[step]]

    def behind(self, names: Iterable[str], known: Callable[[str], bool] = lambda name: False) -> list[int]:
        """The places of the nodes that make these tensors from those that are `known`."""

        def makers(tensors: Iterable[str]) -> list[int]:
            return [self._maker[name] for name in tensors if name in self._maker and not known(name)]

        return sorted(reachable(makers(names), lambda place: makers(self._reads[place])))

    def can_be_given(self, name: str) -> bool:
        """A constant has to stay one, and NumPy has no form for a sequence or for the newer types."""
        return name not in self._constants and is_tensor(self.types.get(name)) and self._can_be_saved(name)

    def _can_be_saved(self, name: str) -> bool:
        return element(self.types.get(name)) < TensorProto.COMPLEX64

    def stretch(self, start: int, end: int, given: Collection[str], *, every_output: bool = False) -> Piece:
        """Its outputs are those that later steps read. `given` has any weights that the user's inputs replace."""
        own = self.steps[start:end]
        needed = [name for place in own for name in self._reads[place]]
        places = sorted({*own, *self.behind(needed, self.can_be_given)})
        outputs = []
        for place in own:
            made = [name for name in self.nodes[place].output if name]
            used = [name for name in made if name in self.wanted or name in self._last_read]
            leaving = [name for name in used if name in self.wanted or every_output or self._last_read[name] >= end]
            outputs += leaving if used else made
        return self._piece(places, outputs, given)

    def making(self, names: Sequence[str], stored: Collection[str]) -> Piece:
        """What computes these tensors from those that are stored. Any random numbers come out too, to be kept."""
        places = self.behind(names, lambda name: name in stored and self.can_be_given(name))
        drawn = [name for place in places if place in self._drawing for name in self.nodes[place].output if name]
        return self._piece(places, list(dict.fromkeys([*names, *drawn])), stored)

    def _piece(self, places: Sequence[int], outputs: Sequence[str], given: Collection[str]) -> Piece:
        made = {name for place in places for name in self.nodes[place].output}
        needed = dict.fromkeys(name for place in places for name in self._reads[place] if name not in made)
        inputs = (name for name in needed if name not in self._weights or name in given)
        return Piece(tuple(places), tuple(inputs), tuple(outputs))

    def may_tip(self, piece: Piece) -> bool:
        """Whether rounding can change a whole number here: by a step of its own, or by one before a decision."""
        nodes = [self.nodes[place] for place in piece.nodes]
        on_floats = [node for node in nodes if any(element(self.types.get(name)) in FLOATS for name in node.output)]
        computed = [node for node in on_floats if not self._constants.issuperset(node.output)]
        return (len(nodes) > 1 and bool(computed)) or any(_QUANTIZED.search(node.op_type) for node in nodes)

    def saved(self, piece: Piece) -> list[str]:
        """The outputs to ask for. ORT runs every node whichever they are, but takes none to mean all."""
        plain = [name for name in piece.outputs if self._can_be_saved(name)]
        return [*plain, *self._as_float32(piece)] or [_NOTHING]

    def _as_float32(self, piece: Piece) -> dict[str, str]:
        """Where results are compared, a bfloat16 one comes out under a second name too."""
        brain_floats = (name for name in piece.outputs if element(self.types.get(name)) == TensorProto.BFLOAT16)
        return {f"{name} as float32": name for name in brain_floats if self.same_draws}

    def as_graph(self, piece: Piece, values: Values) -> GraphProto:
        whole = self.graph
        graph = GraphProto(name=whole.name or "stretch", node=[self.nodes[place] for place in piece.nodes])
        needed = {name for place in piece.nodes for name in self._reads[place]}.union(piece.outputs)
        needed.difference_update(piece.inputs)
        graph.initializer.extend(tensor for tensor in whole.initializer if tensor.name in needed)
        graph.sparse_initializer.extend(sparse for sparse in whole.sparse_initializer if sparse.values.name in needed)
        inner = needed.difference(piece.outputs)
        graph.value_info.extend(value for value in whole.value_info if value.name in inner)
        declared = {value.name: value for value in (*whole.output, *whole.input)}
        graph.input.extend(self._input(name, values) for name in piece.inputs)
        graph.output.extend(declared.get(name) or ValueInfoProto(name=name) for name in piece.outputs)
        for name, source in self._as_float32(piece).items():
            graph.node.append(helper.make_node("Cast", [source], [name], to=TensorProto.FLOAT))
            graph.output.add(name=name)
        if self.saved(piece) == [_NOTHING]:
            nothing = helper.make_tensor("", TensorProto.FLOAT, [], [0])
            graph.node.append(helper.make_node("Constant", [], [_NOTHING], value=nothing))
            graph.output.add(name=_NOTHING)
        return graph

    def _input(self, name: str, values: Values) -> ValueInfoProto:
        """An axis that is free in the whole model stays free, since a provider may fail on just that."""
        array = opened(values[name])
        dtype = TensorProto.STRING if array.dtype.kind == "U" else helper.np_dtype_to_tensor_dtype(array.dtype)
        shape: list[int | str | None] = list(array.shape)
        dims = self.types[name].tensor_type.shape.dim if name in self.types else ()
        if len(dims) == array.ndim and not self._all_inputs_fixed():
            shape = [size if dim.dim_value > 0 else None for size, dim in zip(array.shape, dims, strict=True)]
        return helper.make_tensor_value_info(name, dtype, shape)

    def _all_inputs_fixed(self) -> bool:
        return all(dim.dim_value > 0 for value in self.graph.input for dim in value.type.tensor_type.shape.dim)
