"""Puts one mistake into about half of the programs, and keeps it if the oracle finds it clear.

Each kind of mistake is a function of a program and of one statement's place in it. It yields
the ways to make the mistake there: the array, and a function that changes the program.
"""

import copy
from dataclasses import dataclass
from functools import partial
from random import Random
from typing import NamedTuple

from oracle import Oracle, Verdict
from programs import Generator
from statements import (Array, BlockCopy, Kernel, Program, Region, TimeLoop, Update, When, walk)

ATTEMPTS = 5


class Place(NamedTuple):
    program: Program
    random: Random
    statement: object
    body: list
    around: tuple

    def remove(self):
        self.body.remove(self.statement)

    def shortened(self, section):
        """Without one or two elements, mostly at the end."""
        count = self.random.randint(1, min(2, len(section) - 1))
        return section[:-count] if self.random.random() < 0.7 else section[count:]

    def new_maps(self):
        """The statement's items that make a mapping."""
        present = {item.array for each in self.around for item in getattr(each, "maps", ())}
        return [item for item in getattr(self.statement, "maps", ())
                if item.array not in present and item.array.storage != "declared"]


def update_left_out(place):
    if isinstance(place.statement, Update):
        yield place.statement.array, place.remove


def update_left_out_late(place):
    update = place.statement
    loops = [each for each in place.around if isinstance(each, TimeLoop)]
    if not isinstance(update, Update) or not loops:
        return
    tests = [each for each in place.around if isinstance(each, When)]
    steps = [step for step in range(loops[0].steps) if all(each.holds(step) for each in tests)]

    def change():
        step = place.random.choice(steps[len(steps) * 2 // 3:])
        place.body[place.body.index(update)] = When("except", step, [update])

    if len(steps) > 1:
        yield update.array, change


def update_reversed(place):
    if isinstance(update := place.statement, Update):
        yield update.array, partial(setattr, update, "destination", 1 - update.destination)


def update_too_short(place):
    if isinstance(update := place.statement, Update) and len(update.section) > 1:
        yield update.array, partial(setattr, update, "section", place.shortened(update.section))


def update_too_long(place):
    update = place.statement
    if isinstance(update, Update) and update.section != update.array.window:
        yield update.array, partial(setattr, update, "section", update.array.window)


def copy_in_left_out(place):
    for item in place.new_maps():
        if item.to:
            yield item.array, partial(setattr, item, "to", False)


def copy_back_left_out(place):
    for item in place.new_maps():
        if item.back:
            yield item.array, partial(setattr, item, "back", False)


def copy_back_added(place):
    if isinstance(place.statement, Region) and place.statement.form == "associate":
        return
    for item in place.new_maps():
        if not item.back:
            yield item.array, partial(setattr, item, "back", True)


def always_left_out(place):
    for item in getattr(place.statement, "maps", ()):
        if item.always:
            yield item.array, partial(setattr, item, "always", False)


def section_too_short(place):
    def change(array, section):
        """Shortens the mapping, and all that names it, so that only a kernel goes past it."""
        for statement, body, _ in list(walk([place.statement])):
            items = [statement] if isinstance(statement, Update) else getattr(statement, "maps", ())
            for item in [each for each in items if each.array is array]:
                inside = range(max(item.section.start, section.start),
                               min(item.section.stop, section.stop))
                if item is statement and not inside:
                    body.remove(statement)
                elif item is statement:
                    item.section = inside
                else:
                    item.section, item.implicit = inside or section, False

    for item in place.new_maps():
        if len(item.section) > 1:
            yield item.array, partial(change, item.array, place.shortened(item.section))


def map_left_out(place):
    # A slice of a pool may begin where a mapped slice ends, and then either may be named.
    for item in place.new_maps() if isinstance(place.statement, Kernel) else ():
        if item.array.is_pointer and item.array.storage != "pool":
            yield item.array, partial(place.statement.maps.remove, item)


def block_not_filled(place):
    filler = place.statement
    loops = [filler.loop] if isinstance(filler, BlockCopy) else getattr(filler, "loops", [])
    if len(loops) == 1 and loops[0].target and loops[0].target.storage == "block":
        yield loops[0].target, place.remove


def block_copy_too_short(place):
    if isinstance(place.statement, BlockCopy):
        loop = place.statement.loop
        if loop.target.storage == "block" and len(loop.indices) > 1:
            yield loop.target, partial(setattr, loop, "indices", place.shortened(loop.indices))


def block_too_short(place):
    def accesses(loop):
        return (loop.target, loop.indices), (loop.source, loop.source_indices)

    # A copy that leaves the block is another mistake, with a rule of its own.
    for loop in getattr(place.statement, "loops", ()):
        for array, indices in accesses(loop):
            if array and array.storage == "block" and indices[-1] == array.length - 1 and not any(
                copied is array and indices[-1] in section
                for each, _, _ in walk(place.program.body) if isinstance(each, BlockCopy)
                for copied, section in accesses(each.loop)
            ):
                yield array, partial(place.program.allocated.update, {array: array.length - 1})


# Each kind, and how often it is chosen where the program has a place for it.
KINDS = {
    update_left_out: 3, update_left_out_late: 6, update_reversed: 2, update_too_short: 3,
    update_too_long: 3, copy_in_left_out: 1.5, copy_back_left_out: 1.5, copy_back_added: 1.5,
    always_left_out: 3, section_too_short: 1.5, map_left_out: 1, block_not_filled: 3,
    block_copy_too_short: 4, block_too_short: 2,
}
# Where these do no harm, what remains is a program that nobody would question.
MAY_BE_HARMLESS = {update_left_out, update_left_out_late, update_too_short}


@dataclass
class Case:
    program: Program
    verdict: Verdict
    mistake: str = "none"
    array: Array = None


def with_mistake(original, random):
    """Returns a case, or None if the mistake that was drawn is not a clear one."""
    program = copy.deepcopy(original)
    places = [Place(program, random, *each) for each in walk(program.body)]
    kinds = dict(KINDS)
    while kinds:
        [kind] = random.choices(list(kinds), kinds.values())
        if ways := [way for place in places for way in kind(place)]:
            break
        del kinds[kind]
    else:
        return None
    array, change = random.choice(ways)
    change()
    verdict, name = Oracle(program).verdict(), kind.__name__.replace("_", " ")
    if verdict.kind == "faulty":
        return Case(program, verdict, name, array)
    if verdict.kind == "correct" and kind in MAY_BE_HARMLESS and random.random() < 0.3:
        return Case(program, verdict, f"harmless: {name}", array)
    return None


def attempt(seed, random):
    """Returns a case, or None if a checker might warn of the program that was drawn."""
    program = Generator(seed, random).program()
    for _ in range(ATTEMPTS if random.random() < 0.62 else 0):
        if case := with_mistake(program, random):
            return case
    verdict = Oracle(program).verdict()
    assert verdict.kind != "faulty", f"the generator's program for seed {seed} is faulty"
    return Case(program, verdict) if verdict.kind == "correct" else None


def generate(seed):
    random = Random(seed)
    while not (case := attempt(seed, random)):
        pass
    return case
