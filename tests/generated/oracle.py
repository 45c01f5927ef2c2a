"""Runs a program on its real values, element by element, and says what a checker must find.

There are three memories: the host's, the device's, and the single one that a machine with shared
memory would have. The first two also hold what is wrong with each element. A program is faulty
if it uses such an element and the checksum shows it, so that no compiler can drop the use.
The oracle shares no code with mapsan's model, or with the generator's masks.

Two ways of overwriting newer values are also idioms of correct programs, so a program whose result
depends on one is left out as unclear:
- The host sends the same input again, unchanged, and has not fetched the results of that mapping.
- The host overwrites a result that it has not fetched, and fetches it before any further kernel.
So is one that uses what a block has kept from an association, if the array was mapped in between.
"""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from statements import (DEVICE, HOST, MODULUS, BlockCopy, Kernel, Loop, Region, TimeLoop, Update,
                        When)

STALE_READ = {HOST: "stale-host-read", DEVICE: "stale-device-read"}
STALE_READS = frozenset(STALE_READ.values())
LOST_WRITES = STALE_READS | {"lost-device-write", "overwritten-host-write"}
UNSET_READ = "uninitialized-read"
OUTSIDE = frozenset({"device-out-of-bounds", "unmapped-pointer"})


class Flaw(NamedTuple):
    """The rules that fit a use of an element, and the arrays that a finding may name."""

    rules: frozenset
    arrays: frozenset


# The other side has stored since. Whether that is a flaw depends on the two values.
STALE = "stale"
# A stale element, where the other side has stored an unset value, which may be equal or not.
UNKNOWN = Flaw(frozenset(), frozenset())


@cache
def widened(flaw, rules=frozenset(), array=None):
    if flaw is UNKNOWN:
        return flaw
    return Flaw(flaw.rules | rules, flaw.arrays | ({array} if array else set()))


@cache
def flaw_of(array, *rules):
    return Flaw(frozenset(rules), frozenset({array}))


def carried(flaw, array):
    """The flaw of a copy in `array`. A copy of a stale value may be used on either side."""
    if flaw is None:
        return None
    return widened(flaw, frozenset() if UNSET_READ in flaw.rules else STALE_READS, array)


@dataclass
class Verdict:
    # correct, faulty or unclear.
    kind: str
    # None where it depends on unset memory, or on memory outside a section.
    checksum: int
    # A faulty program must get a finding that fits one of these.
    flaws: set


class LeftSection(Exception):
    pass


class Memory:
    """One array. An unset value is None."""

    def __init__(self, array):
        self.array = array
        start = [0 if array.starts_as_zero else None] * array.length
        self.values = [list(start), list(start)]
        self.shared = start
        self.flaws = [[None] * array.length, [None] * array.length]
        self.section, self.references = range(0), 0
        # The elements that have a device copy. That of an association outlasts the section.
        self.on_device = range(0)
        self.is_association = self.has_used_block = False
        # The map items that have made this mapping and the last one, and those that were fetched.
        self.maker = self.earlier_maker = None
        self.fetched = set()
        self.sent = set(array.whole if array.storage == "declared" else ())
        # What the host has stored over the device's newer values, since the last kernel.
        self.wiped = set()

    def allocate(self, section, maker=None, is_association=False):
        self.section, self.sent, self.wiped = section, set(), set()
        self.earlier_maker, self.maker = self.maker, maker
        was_association, self.is_association = self.is_association, is_association
        # A section always begins at the same place in an associated block, which keeps its values.
        if is_association and was_association and section.start == self.on_device.start:
            self.on_device = max(section, self.on_device, key=len)
            self.wiped = {index for index in section if self.flaws[DEVICE][index] is STALE}
            return
        self.lose_device_copy()
        self.on_device = section
        self.values[DEVICE] = [None] * self.array.length
        is_unknown = is_association and not was_association and self.has_used_block
        flaw = UNKNOWN if is_unknown else flaw_of(self.array, UNSET_READ)
        self.flaws[DEVICE] = [flaw] * self.array.length
        self.has_used_block |= is_association

    def lose_device_copy(self):
        for index in self.on_device:
            self.flaws[HOST][index] = self.flaw(HOST, index)
        self.on_device = range(0)

    def release(self):
        if not self.is_association:
            self.lose_device_copy()
        self.section = range(0)

    def flaw(self, side, index):
        flaw = self.flaws[side][index]
        if flaw is not STALE:
            return flaw
        newer = self.values[1 - side][index]
        if newer is None:
            return UNKNOWN
        return None if newer == self.values[side][index] else flaw_of(self.array, STALE_READ[side])

    def flaws_in(self, side, indices):
        flaws = self.flaws[side][indices.start:indices.stop:indices.step]
        return [self.flaw(side, index) for index in indices] if STALE in flaws else flaws

    def store(self, side, indices, values, shared, flaws):
        part = slice(indices.start, indices.stop, indices.step)
        if side == HOST:
            self.wiped.update(index for index in indices if self.flaws[HOST][index] is STALE)
        self.values[side][part], self.shared[part], self.flaws[side][part] = values, shared, flaws
        if self.array.storage == "block":
            return
        other, other_values = self.flaws[1 - side], self.values[1 - side]
        for index in indices:
            if other[index] is STALE or index not in self.on_device:
                continue
            if other_values[index] is None and other[index]:
                # It is both unset and stale, and either may be reported.
                other[index] = widened(other[index], LOST_WRITES)
            else:
                other[index] = STALE

    def may_be_meant(self, destination, section):
        """The elements whose older values the program may be sending on purpose."""
        if destination == HOST:
            self.fetched.add(self.maker)
            return self.wiped
        is_again = self.maker == self.earlier_maker or (
            self.sent and min(self.sent) <= section[0] and section[-1] <= max(self.sent))
        self.sent.update(section)
        if any(self.flaws[DEVICE][index] is STALE and self.flaw(DEVICE, index)
               for index in section):
            self.fetched.discard(self.maker)
            return ()
        return section if is_again and self.maker not in self.fetched else ()

    def transfer(self, destination, section):
        """Returns whether it has overwritten a newer value with a different, older one."""
        source, lost = 1 - destination, False
        assert section.start in self.section and section[-1] in self.section
        values, flaws = self.values, self.flaws
        meant = self.may_be_meant(destination, section)
        for index in section:
            flaw = flaws[source][index]
            if flaw is STALE:
                flaw = self.flaw(source, index)
                if flaw:
                    flaw, lost = widened(flaw, LOST_WRITES), True
                elif flaws[destination][index] is not STALE:
                    flaw = flaws[destination][index]
                flaws[source][index] = flaw
            elif flaw:
                lost |= flaws[destination][index] is None
                flaw = carried(flaw, self.array)
            if flaw and index in meant and UNSET_READ not in flaw.rules:
                flaw = flaws[source][index] = UNKNOWN
            values[destination][index], flaws[destination][index] = values[source][index], flaw
        return lost


def results(loop, inputs, step):
    """What a loop stores or adds up. It must agree with c_text.py."""
    operation, constant = loop.operation, loop.constant
    if operation == "fill":
        return [(7 * index + step + constant) % MODULUS for index in loop.indices]
    if operation == "zero":
        return [0] * len(loop.indices)
    if operation in ("copy", "rewrite"):
        return inputs
    if operation == "compute":
        return [x if x is None else (3 * x + step + constant) % MODULUS for x in inputs]
    if None in inputs:
        return [None]
    if operation == "sum":
        return [x * (index + step + 1) for index, x in zip(loop.indices, inputs)]
    return [index + 1 for index, x in zip(loop.indices, inputs) if x > MODULUS // 2]


def added(total, terms):
    return None if total is None or None in terms else total + sum(terms)


class Oracle:
    def __init__(self, program):
        self.program = program
        self.memories = {array: Memory(array) for array in program.arrays}
        for array, memory in self.memories.items():
            if array.storage == "block":
                memory.allocate(range(program.allocated.get(array, array.length)))
            elif array.storage == "declared":
                memory.section = memory.on_device = array.whole
                memory.references = 1
        self.step = self.checksum = self.shared_checksum = 0
        self.used = set()
        # It does something legal that a checker may warn of.
        self.is_questionable = False
        # The flaws and the shared memory disagree on whether its first wrong value is wrong.
        self.is_ambiguous = False

    def verdict(self):
        try:
            self.run(self.program.body)
        except LeftSection as left:
            return Verdict("faulty", None, {Flaw(OUTSIDE, frozenset(left.args))})
        if self.is_ambiguous:
            kind = "unclear"
        elif self.used:
            shows = self.checksum is None or self.checksum != self.shared_checksum
            kind = "faulty" if shows else "unclear"
        else:
            kind = "unclear" if self.is_questionable else "correct"
        return Verdict(kind, self.checksum, self.used - {UNKNOWN})

    def run(self, body):
        for statement in body:
            match statement:
                case Loop():
                    self.loop(statement, HOST, HOST)
                case Update(array, section, destination):
                    self.transfer(array, destination, section)
                case Kernel(maps, loops):
                    self.enter(maps)
                    for loop in loops:
                        self.loop(loop, DEVICE, DEVICE)
                    self.leave(maps)
                case When():
                    if statement.holds(self.step):
                        self.run(statement.body)
                case BlockCopy(loop):
                    side = DEVICE if loop.target.storage == "block" else HOST
                    self.loop(loop, side, 1 - side)
                case Region(form, maps, inner):
                    self.enter(maps, form == "associate")
                    self.run(inner)
                    self.leave(maps)
                case TimeLoop(steps, inner):
                    for self.step in range(steps):
                        self.run(inner)
                    self.step = 0

    def transfer(self, array, destination, section):
        self.is_questionable |= self.memories[array].transfer(destination, section)

    def enter(self, maps, is_association=False):
        for item in maps:
            memory = self.memories[item.array]
            memory.references += 1
            if memory.references == 1:
                memory.allocate(item.section, id(item), is_association)
            if item.to and (item.always or memory.references == 1):
                self.transfer(item.array, DEVICE, item.section)
            elif item.to and any(memory.flaws_in(DEVICE, item.section)):
                self.is_questionable = True

    def leave(self, maps):
        for item in maps:
            memory = self.memories[item.array]
            memory.references -= 1
            if item.back and (item.always or memory.references == 0):
                self.transfer(item.array, HOST, item.section)
            if memory.references == 0:
                memory.release()

    def reach(self, array, side, indices):
        memory = self.memories[array]
        if side == DEVICE:
            memory.wiped.clear()
        if side == DEVICE and not (indices[0] in memory.section and indices[-1] in memory.section):
            raise LeftSection(array)
        return memory

    def loop(self, loop, target_side, source_side):
        values = shared = None
        flaws = [None] * len(loop.indices)
        if loop.source:
            indices = loop.source_indices
            source = self.reach(loop.source, source_side, indices)
            part = slice(indices.start, indices.stop, indices.step)
            values, shared = source.values[source_side][part], source.shared[part]
            source_flaws = source.flaws_in(source_side, indices)
            if loop.operation == "copy":
                flaws = [carried(flaw, loop.target) for flaw in source_flaws]
            else:
                self.use(values, shared, source_flaws)
        outputs = results(loop, values, self.step)
        shared = outputs if shared == values else results(loop, shared, self.step)
        if loop.target:
            target = self.reach(loop.target, target_side, loop.indices)
            target.store(target_side, loop.indices, outputs, shared, flaws)
        else:
            self.checksum = added(self.checksum, outputs)
            self.shared_checksum = added(self.shared_checksum, shared)

    def use(self, values, shared, flaws):
        if not self.used and (values != shared or any(flaws)):
            self.is_ambiguous |= any(
                flaw is UNKNOWN or bool(flaw) != (value is None or value != right)
                for value, right, flaw in zip(values, shared, flaws)
            )
        self.used.update(filter(None, flaws))
