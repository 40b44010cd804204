"""Lets rules replace some of a trace's operator calls by others that have the same result.

A replacement is only noted at first, since a later rule may take it further. In the end, those
that the outputs need are made, and put in the place of the old nodes. No other call is repeated.
"""

import inspect
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from lanewise.core.errors import ValidationError
from lanewise.graph.array import Array
from lanewise.graph.nodes import Node, replace_all
from lanewise.graph.trace import Call
from lanewise.ops.elementwise.arithmetic import add, squared_difference
from lanewise.ops.elementwise.multiplication import multiply
from lanewise.ops.movement.shaping import copy


class Rule(NamedTuple):
    """For a call of one of `operators`, `apply` may plan another that has the same result.

    It need not check what that operator checks: if the new call is refused, the old one stays.
    """

    operators: tuple[Any, ...]
    apply: "Callable[[Call, Graph], Call | None]"


def rule(*operators: Any) -> Callable[[Callable[[Call, "Graph"], Call | None]], Rule]:
    return partial(Rule, operators)


def planned(operator: Any, **arguments: Any) -> Call:
    """A call that is not yet made, with the defaults of the keywords that are left out."""
    keywords = inspect.unwrap(operator).__kwdefaults__ or {}
    return Call(operator, keywords | arguments, None)


def changed(call: Call, **arguments: Any) -> Call:
    return Call(call.operator, call.arguments | arguments, None)


def _nodes(items: Any) -> list[Node]:
    listed = (x for item in items for x in (item if isinstance(item, list) else [item]))
    return [x.node for x in listed if isinstance(x, Array)]


class Graph:
    """What rules can ask about the calls before the one that they look at."""

    def __init__(self, calls: list[Call], outputs: Sequence[Array], rules: Sequence[Rule]) -> None:
        """`calls` is the trace's own list, which grows when a rule calls an operator."""
        self._calls, self._rules = calls, rules
        self._uses = Counter(_nodes(outputs))
        for call in calls:
            given = _nodes(call.arguments.values())
            self._uses.update(x for x in given if x is not getattr(call.result, "node", None))
        self._producers: dict[Node, Call] = {}
        self._replacements: dict[Node, Call] = {}
        self._take_from(0)

    def producer(self, x: Any, *operators: Any) -> Call | None:
        """The call that gives `x`, if it is of one of `operators`."""
        call = self._producers.get(x.node) if isinstance(x, Array) else None
        return call if call is not None and call.operator in operators else None

    def private(self, x: Any, *operators: Any) -> Call | None:
        """The same, if nothing else uses `x`."""
        call = self.producer(x, *operators)
        return call if call is not None and self._uses[x.node] <= 1 else None

    def operands(self, x: Any, operator: Any) -> list[tuple[Any, Any]]:
        """`operands_of` the call that gives `x`, or nothing if that is not of `operator`."""
        call = self.producer(x, operator)
        return [] if call is None else operands_of(call)

    def _take_from(self, start: int) -> None:
        calls = self._calls[start:]
        del self._calls[start:]
        for call in calls:
            result = call.result
            if not isinstance(result, Array) or result.node in _nodes(call.arguments.values()):
                continue
            while (better := self._improved(call)) is not None:
                call, better.result = better, result
                self._replacements[result.node] = call
            if call.operator is copy:
                call = self._producers.get(call.arguments["x"].node, call)
            self._producers[result.node] = call

    def _improved(self, call: Call) -> Call | None:
        for apply in (x.apply for x in self._rules if call.operator in x.operators):
            start, better = len(self._calls), None
            with suppress(ValidationError):
                better = apply(call, self)
            self._take_from(start)
            if better is not None:
                return better
        return None

    def rewritten(self, outputs: Sequence[Node]) -> list[Node]:
        new: dict[Node, Node] = {}
        seen: set[Node] = set()
        waiting = list(outputs) if self._replacements else []
        while waiting:
            if (node := waiting.pop()) not in seen:
                seen.add(node)
                if (made := self._made(node)) is not node:
                    new[node] = made
                waiting += node.inputs if made is node else [made]
        for node in new:
            while new[node] in new:
                new[node] = new[new[node]]
        return replace_all(new, seen, outputs)

    def _made(self, node: Node) -> Node:
        if (call := self._replacements.get(node)) is None:
            return node
        try:
            made: Node = call.operator(**call.arguments).node
        except ValidationError:
            return node
        return made


def operands_of(call: Call) -> list[tuple[Any, Any]]:
    """Its two operands as they are written, and then swapped if that gives the same result."""
    a, b = call.arguments["a"], call.arguments["b"]
    return [(a, b), (b, a)] if call.operator in (add, multiply, squared_difference) else [(a, b)]
