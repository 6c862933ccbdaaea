"""Reads the traffic, launches and syncs of a compiled GPU program off its HLO, and estimates its time."""

import dataclasses
import math
import re

import numpy as np

BANDWIDTH = 2.5e12  # Bytes a second: three quarters of an H100's peak.
SYNC = 20e-6
# From scans timed on an H100: an empty iteration took 14 us, and one of 18 small kernels 29 us.
LAUNCH, ITERATION = 1.6e-6, 14e-6

_KERNELS = ("fusion", "copy", "copy-start", "custom-call", "sort")
_PARTIAL_READS = ("slice", "dynamic-slice", "gather")
_UPDATE_OPERAND = {"dynamic-update-slice": 1, "scatter": 2}
_HEADER = re.compile(r"(?:ENTRY )?%(\S+) \(.*\{$")
_LINE = re.compile(r"\s+(?:ROOT )?%(\S+) = (.*?) ([\w-]+)\((.*?)\)(,.*)?$")


@dataclasses.dataclass(frozen=True)
class Cost:
    bytes: float = 0
    launches: int = 0
    syncs: int = 0
    seconds: float = 0

    def __add__(self, other):
        return Cost(*(a + b for a, b in zip(vars(self).values(), vars(other).values())))

    def __rmul__(self, times):
        return Cost(*(times * x for x in vars(self).values()))


_WAIT = Cost(syncs=1, seconds=SYNC)


@dataclasses.dataclass(frozen=True)
class Instruction:
    name: str
    bytes: int
    op: str
    operands: list[str]
    attributes: str

    def named(self, key):
        return re.search(rf"{key}=%([\w.-]+)", self.attributes)[1]


class Program:
    """A compiled program, from its text.

    In `cost`, `rounds` maps each number of lanes to the search's rounds of each kind at that width. Any other
    loop of unknown length is charged `length` iterations, so that one over time cannot hide, and any other
    conditional its dearest branch.
    """

    def __init__(self, text):
        self.computations = {}
        for line in text.splitlines():
            if header := _HEADER.match(line):
                body = self.computations[header[1]] = {}
                if line.startswith("ENTRY"):
                    self.entry = header[1]
            elif found := _LINE.match(line):
                name, kind, op, operands, attributes = found.groups("")
                body[name] = Instruction(
                    name, _bytes(kind), op, re.findall(r"%([\w.-]+)", operands), attributes
                )

    def cost(self, rounds, length, name=None, kind=None):
        body, total = self.computations[name or self.entry], Cost()
        for each in body.values():
            if each.op in _KERNELS:
                moved = self.traffic(body, each)
                total += Cost(moved, 1, 0, max(moved / BANDWIDTH, LAUNCH))
            elif each.op == "while":
                total += self._loop(each, rounds, length)
            elif each.op in ("conditional", "call"):
                callees = [x for x in re.findall(r"%([\w.-]+)", each.attributes) if x in self.computations]
                costs = [self.cost(rounds, length, callee) for callee in callees]
                total += max(costs, key=lambda x: x.seconds) if kind is None else costs[kind]
                total += (each.op == "conditional") * _WAIT
        return total

    def _loop(self, loop, rounds, length):
        def iteration(kind=None):
            once = self.cost(rounds, length, loop.named("body"), kind)
            return dataclasses.replace(once, seconds=max(once.seconds, ITERATION))

        if known := re.search(r'known_trip_count":\{"n":"(\d+)', loop.attributes):
            return int(known[1]) * iteration()
        test = self.cost(rounds, length, loop.named("condition")) + _WAIT
        if width := re.search(r'lanes_(\d+)\)*/while"', loop.attributes):
            return sum((n * (iteration(kind) + test) for kind, n in enumerate(rounds[int(width[1])])), test)
        return length * (iteration() + test)

    def traffic(self, body, kernel):
        """Each operand and result counts once; a slice, gather or update counts by what it touches."""
        if kernel.op != "fusion":
            return kernel.bytes + sum(body[name].bytes for name in kernel.operands)
        fused = self.computations[kernel.named("calls")]
        reads = sum(_read(fused, each) for each in fused.values() if each.op == "parameter")
        return reads + _written(fused, list(fused.values())[-1])


def _bytes(kind):
    arrays = re.findall(r"(?:pred|[a-z]+(\d+))\[([\d,]*)\]", kind)
    return sum(int(bits or 8) // 8 * math.prod(map(int, re.findall(r"\d+", axes))) for bits, axes in arrays)


def _read(fused, value):
    def touched(user):
        is_source = user.operands[0] == value.name
        if user.op == "bitcast":
            return _read(fused, user)
        if is_source and user.op in _UPDATE_OPERAND:
            return 0
        return user.bytes if is_source and user.op in _PARTIAL_READS else value.bytes

    return min(sum(touched(user) for user in fused.values() if value.name in user.operands), value.bytes)


def _written(fused, value):
    if value.op in ("tuple", "bitcast"):
        return sum(_written(fused, fused[name]) for name in value.operands)
    return (
        fused[value.operands[_UPDATE_OPERAND[value.op]]].bytes if value.op in _UPDATE_OPERAND else value.bytes
    )


def rounds_of(evaluations, widths):
    """The rounds of each kind at each width, from the (series, kinds) evaluations that a search needs.

    As in the driver, a round takes the first waiting series of the commonest kind. The order in which a
    series changes kind is not recorded, so each of its kinds waits here as a series of its own.
    """
    queues, rounds = [column[column > 0] for column in evaluations.T], {}
    for width, narrower in zip(widths, [*widths[1:], 0]):
        rounds[width] = [0] * len(queues)
        while sum(map(len, queues)) > narrower:
            kind = np.argmax([len(queue) for queue in queues])
            queues[kind][:width] -= 1
            queues[kind] = queues[kind][queues[kind] > 0]
            rounds[width][kind] += 1
    return rounds
