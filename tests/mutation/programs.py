"""Generates correct offload programs from a seed, and mutants with one clause or update weakened.

A program is a few arrays, perhaps made resident by a data region or by enter and exit data, and a
series of kernels and host loops. The generator keeps track of which side of each array is current,
and adds exactly the updates and map types that this calls for.
"""

import random
from dataclasses import dataclass, field, replace

WEAKER = {"tofrom": ["to", "from", "alloc"], "to": ["alloc"], "from": ["alloc"]}


@dataclass(frozen=True)
class Clause:
    kind: str
    array: int
    halved: bool = False

    def text(self, directive):
        section = f"a{self.array}[0:N{self.array}{' / 2' if self.halved else ''}]"
        if directive == "target update":
            return f"{self.kind}({section})"
        released = directive == "target exit data" and self.kind == "alloc"
        return f"map({'release' if released else self.kind}: {section})"


@dataclass(frozen=True)
class Line:
    code: str = ""
    directive: str = ""
    clauses: tuple = ()

    def text(self):
        # A data construct needs a clause, while a kernel does not.
        if not self.directive or not (self.clauses or "data" not in self.directive):
            return self.code
        if self.directive == "target update" and not self.clauses:
            return ""
        clauses = " ".join(clause.text(self.directive) for clause in self.clauses)
        return f"#pragma omp {self.directive} {clauses}\n{self.code}"


@dataclass
class Program:
    sizes: list
    element: str
    on_stack: bool
    lines: list = field(default_factory=list)

    def function(self, name):
        text = [f"static unsigned long {name}(void) {{", "unsigned long sum = 0;"]
        for index, size in enumerate(self.sizes):
            storage = f"s{index}" if self.on_stack else f"malloc({size} * sizeof({self.element}))"
            text += [f"enum {{ N{index} = {size} }};",
                     f"{self.element} s{index}[N{index}], *a{index} = {storage};",
                     f"for (int k = 0; k < N{index}; k++) a{index}[k] = k % 17 + {index + 1};"]
        text += [line.text() for line in self.lines]
        return "\n".join([*text, "return sum;", "}", ""])


def checksum(array):
    return Line(f"for (int k = 0; k < N{array}; k++) sum = sum * 31 + (long)a{array}[k];")


def loop(rng, target, source, accumulates):
    value = f"a{source}[k % N{source}] + {rng.randint(1, 9)}"
    first, last = rng.choice([("0", f"N{target}")] * 3 + [(f"N{target} / 3", f"N{target}")])
    if not accumulates:
        first = "0"
    operator = "+=" if accumulates else "="
    return f"for (int k = {first}; k < {last}; k++) a{target}[k] {operator} {value};"


class Builder:
    def __init__(self, rng, count):
        self.rng = rng
        self.resident = [array for array in range(count) if rng.random() < 0.7]
        self.current = {array: {"host", "device"} for array in self.resident}
        self.needs_initial = {}
        self.lines = []

    def use(self, array, side, reads):
        """Makes the array current on `side` if it is read there."""
        if array not in self.resident:
            return
        self.needs_initial.setdefault(array, side == "device" and reads)
        if not self.needs_initial[array] and self.current[array] == {"host", "device"}:
            self.current[array] = {"host"}
        if reads and side not in self.current[array]:
            kind = "to" if side == "device" else "from"
            self.lines.append(Line(directive="target update", clauses=(Clause(kind, array),)))
            self.current[array] = {"host", "device", "copied"}

    def step(self, count):
        target, source = self.rng.sample(range(count), 2)
        accumulates = self.rng.random() < 0.5
        side = self.rng.choice(["device", "device", "host"])
        if side == "host" and self.rng.random() < 0.4:
            self.use(source, side, True)
            self.lines.append(checksum(source))
            return
        self.use(source, side, True)
        self.use(target, side, accumulates)
        if target in self.resident:
            self.current[target] = {side}
        code = loop(self.rng, target, source, accumulates)
        if side == "host":
            self.lines.append(Line(code))
            return
        kinds = {source: "to", target: "tofrom" if accumulates else "from"}
        clauses = tuple(Clause(kind, array) for array, kind in kinds.items()
                        if array not in self.resident)
        directive = self.rng.choice(["target", "target teams distribute parallel for"])
        self.lines.append(Line(code, directive, clauses))

    def enclose(self):
        to = {array for array in self.resident if self.needs_initial.get(array)}
        back = {array for array in self.resident if "host" not in self.current[array]}
        if self.rng.random() < 0.5:
            kinds = {(True, True): "tofrom", (True, False): "to", (False, True): "from"}
            clauses = tuple(Clause(kinds.get((array in to, array in back), "alloc"), array)
                            for array in self.resident)
            return [Line("{", "target data", clauses), *self.lines, Line("}")]
        enter = tuple(Clause("to" if array in to else "alloc", array) for array in self.resident)
        leave = tuple(Clause("from" if array in back else "alloc", array)
                      for array in self.resident)
        return [Line("", "target enter data", enter), *self.lines,
                Line("", "target exit data", leave)]


def generate(seed):
    rng = random.Random(seed)
    count = rng.randint(2, 5)
    program = Program([rng.choice([7, 50, 300, 1024, 2500]) for _ in range(count)],
                      rng.choice(["int", "long", "float", "double"]), rng.random() < 0.3)
    builder = Builder(rng, count)
    for _ in range(rng.randint(3, 7)):
        builder.step(count)
    program.lines = builder.enclose() + [checksum(array) for array in range(count)]
    return program


def mutants(program):
    """Yields each mutant with the kind of its change."""
    for at, line in enumerate(program.lines):
        for index, clause in enumerate(line.clauses):
            changes = [("removed", ()), ("halved", (replace(clause, halved=True),))]
            if line.directive != "target update":
                changes += [(f"made {kind}", (replace(clause, kind=kind),))
                            for kind in WEAKER.get(clause.kind, [])]
            for change, instead in changes:
                clauses = line.clauses[:index] + instead + line.clauses[index + 1:]
                lines = list(program.lines)
                lines[at] = replace(line, clauses=clauses)
                where = "update" if line.directive == "target update" else "map"
                yield f"{where} {clause.kind} {change}", replace(program, lines=lines)
