"""Random correct programs.

The generator chooses computations at random, and adds the transfers that they need. For that it
keeps bit masks of the elements that are sure to be current on each side, whatever the step. The
masks are cautious and know no values: the oracle has the last word.
"""

from collections import defaultdict

from statements import (DECLARED_LENGTHS, DEVICE, HOST, MODULUS, SIZES, Array, BlockCopy, Kernel,
                        Loop, Map, Program, Region, TimeLoop, Update, When)

STORAGES = ["malloc", "calloc", "stack", "global", "declared", "mmap", "pool", "associated",
            "block"]
# Kernels take most of the time to compile. Past this many, only those are added that are needed.
ENOUGH_KERNELS = 3


def mask(indices):
    return sum(1 << index for index in indices)


def hull(bits):
    return range((bits & -bits).bit_length() - 1, bits.bit_length())


def runs(bits):
    """Yields the mask of each run of set bits."""
    while bits:
        rest = bits & (bits + (bits & -bits))
        yield bits ^ rest
        bits = rest


class Generator:
    def __init__(self, seed, random):
        self.seed, self.random = seed, random
        self.large = self.chance(0.02)
        self.arrays = self.choose_arrays()
        self.on_host = [array for array in self.arrays if array.storage != "block"]
        self.present = {each for each in self.arrays if each.storage in ("declared", "block")}
        # Each element is current on one side at least.
        self.current = {}
        for array in self.arrays:
            self.current[array, HOST] = mask(array.whole) * (array.storage != "block")
            self.current[array, DEVICE] = mask(array.whole) * (array in self.present)
        # Elements that may be copied, but must be stored to before they are used.
        self.junk = {each: mask(each.whole) * (not each.starts_as_zero) for each in self.arrays}
        self.body = []
        self.kernels = 0

    def chance(self, probability):
        return self.random.random() < probability

    def choose_arrays(self):
        choice, arrays = self.random.choice, []
        usual_type = choice(list(SIZES))
        for name in "uvwz"[:choice([2, 2, 3, 3, 4])]:
            storage = choice(STORAGES if arrays else STORAGES[:-1])
            if arrays and arrays[-1].storage == "pool" and self.chance(0.6):
                storage = "pool"
            type = usual_type if self.chance(0.6) else choice(list(SIZES))
            length = self.random.randint(*((500, 1300) if self.large else (5, 37)))
            if storage == "declared":
                if any(each.name == f"declared_{type}" for each in arrays):
                    storage = "global"
                else:
                    name, length = f"declared_{type}", DECLARED_LENGTHS[type]
            if storage == "global":
                name = f"{name}_{self.seed}"
            if storage == "block":
                type = arrays[0].type
            window = range(length)
            if storage not in ("declared", "block") and self.chance(0.3):
                margin = (length - 3) // 2
                window = range(self.random.randint(0, margin),
                               length - self.random.randint(0, margin))
            arrays.append(Array(name, type, length, storage, window))
        return arrays

    def program(self):
        for array in self.on_host:
            if not array.starts_as_zero or self.chance(0.6):
                self.fill(HOST, array, array.whole)
        shape = self.random.random()
        if shape < 0.7:
            self.actions(0, 1)
            self.region(self.around_time_loop)
        elif shape < 0.85:
            self.time_loop(lambda: self.region(self.step))
        else:
            self.region(lambda: self.actions(2, 4))
            self.region(lambda: self.actions(1, 3))
        self.actions(0, 1)
        for array in self.on_host:
            for run in list(runs(mask(array.whole) & ~self.junk[array]))[:2]:
                self.host_loop(Loop("sum", hull(run), source=array))
        return Program(self.seed, self.arrays, self.body)

    # Control flow and regions

    def nested(self, generate):
        outer, self.body = self.body, []
        generate()
        inner, self.body = self.body, outer
        return inner

    def around_time_loop(self):
        self.actions(0, 1)
        if self.chance(0.2):
            self.region(lambda: self.time_loop(self.step))
        else:
            self.time_loop(self.step)
        self.actions(0, 1)

    def time_loop(self, generate):
        spans = [(2, 12)] * 6 + [(13, 60)] * 2 + [(130, 400)]
        self.steps = self.random.randint(*((2, 4) if self.large else self.random.choice(spans)))
        # Relying on one side only lets the other side stay stale from step to step.
        for array in self.on_host:
            if array in self.present and self.chance(0.85):
                home = DEVICE if self.chance(0.8) else HOST
                self.current[array, 1 - home] &= ~self.current[array, home]
        current, junk = dict(self.current), dict(self.junk)

        def step_and_restore():
            generate()
            for array in self.arrays:
                if spoiled := self.junk[array] & ~junk[array]:
                    self.fill(HOST if array in self.on_host else DEVICE, array, hull(spoiled))
                for side in HOST, DEVICE:
                    self.update(side, array, current[array, side])

        self.body.append(TimeLoop(self.steps, self.nested(step_and_restore)))

    def step(self):
        parts = [self.kernel_action] + [
            self.random.choice([self.action, self.sometimes])
            for _ in range(self.random.randint(1, 3))
        ]
        self.random.shuffle(parts)
        for part in parts:
            part()

    def sometimes(self):
        current, junk = dict(self.current), dict(self.junk)

        def act_and_restore():
            self.action(on_device=0.2)
            # What follows must find each element on the same side, whether this ran or not.
            for array in self.arrays:
                for side in HOST, DEVICE:
                    self.update(side, array, current[array, side] & ~current[array, 1 - side])

        if self.chance(0.5):
            test = "every", self.random.randint(2, max(2, min(50, self.steps // 2)))
        else:
            test = "at", self.random.randrange(self.steps * 2 // 3, self.steps)
        self.body.append(When(*test, self.nested(act_and_restore)))
        self.current = {key: bits & current[key] for key, bits in self.current.items()}
        self.junk = {array: bits | junk[array] for array, bits in self.junk.items()}

    def region(self, generate):
        absent = [array for array in self.arrays if array not in self.present]
        associated = [array for array in absent if array.storage == "associated"]
        if associated:
            form, maps = "associate", [Map(associated[0], associated[0].window)]
        else:
            form = self.random.choice(["data", "data", "release", "delete"])
            maps = [Map(array, array.window, to=self.chance(0.8))
                    for array in absent if self.chance(0.8)]
        if not maps:
            return generate()
        for item in maps:
            self.enter(item)

        def body_and_exit():
            if associated:
                self.region(generate)
            else:
                generate()
            for item in maps:
                array, section = item.array, mask(item.section)
                is_scratch = self.chance(0.15)
                if not is_scratch and not associated and self.chance(0.7):
                    if self.chance(0.3):
                        self.update(DEVICE, array, section)
                    item.back = not section & ~self.current[array, DEVICE]
                if not is_scratch and not item.back:
                    self.update(HOST, array, section)
                self.leave(item)

        self.body.append(Region(form, maps, self.nested(body_and_exit)))

    def enter(self, item):
        self.present.add(item.array)
        self.current[item.array, DEVICE] = mask(item.section) * item.to

    def leave(self, item):
        array = item.array
        self.present.remove(array)
        if not item.back:
            self.junk[array] |= mask(array.whole) & ~self.current[array, HOST]
        self.current[array, HOST], self.current[array, DEVICE] = mask(array.whole), 0

    # Computations

    def actions(self, least, most):
        for _ in range(self.random.randint(least, most)):
            self.action()

    def action(self, on_device=0.45):
        blocks = [array for array in self.arrays if array.storage == "block"]
        if blocks and self.chance(0.3):
            block = self.random.choice(blocks)
            host = self.random.choice([each for each in self.on_host if each.type == block.type])
            target, source = (host, block) if self.chance(0.7) else (block, host)
            self.block_copy(self.between("copy", target, target.whole, source, source.whole))
        elif self.kernels < ENOUGH_KERNELS and self.chance(on_device):
            self.kernel_action()
        else:
            self.host_loop(self.loop(HOST))

    def kernel_action(self):
        loops = [self.loop(DEVICE)]
        if self.chance(0.4):
            loops[0].form = self.random.choice(["parallel", "teams"])
        elif self.chance(0.4):
            # The compiler could drop a first loop whose stores the second loop repeats.
            second = self.loop(DEVICE)
            if second.target is not loops[0].target:
                loops.append(second)
        self.kernel(loops)

    def part(self, indices):
        kind = self.random.random()
        if kind < 0.5:
            return indices
        start = self.random.randrange(len(indices))
        if kind < 0.6:
            return indices[start:start + 1]
        if kind < 0.75:
            return indices[start % 3::self.random.randint(2, 4)] or indices
        return indices[start:self.random.randint(start + 1, len(indices))]

    def between(self, operation, target, written, source, read):
        count = min(len(written), len(read))
        written = written[self.random.randint(0, len(written) - count):][:count]
        shift = read[self.random.randint(0, len(read) - count)] - written.start
        return Loop(operation, self.part(written), target, source, shift)

    def loop(self, side):
        choice = self.random.choice
        arrays = self.arrays if side == DEVICE else self.on_host
        operation = choice(["compute"] * 5 + ["copy"] * 3 + ["fill", "zero", "rewrite", "count"]
                           + ["sum"] * (1 if side == DEVICE else 5))
        target, source = choice(arrays), choice(arrays)
        if operation == "copy":
            alike = [each for each in arrays if each.type == target.type and each is not target]
            operation, source = ("copy", choice(alike)) if alike else ("compute", source)
        if operation == "rewrite":
            source = target
        written, read = (each.window if side == DEVICE else each.whole for each in (target, source))
        if operation in ("fill", "zero"):
            loop = Loop(operation, self.part(written), target)
        elif operation in ("sum", "count"):
            loop = Loop(operation, self.part(read), source=source)
        else:
            loop = self.between(operation, target, written, source, read)
        loop.constant = self.random.randrange(1, MODULUS)
        loop.hides_end = self.chance(0.4)
        return loop

    def fill(self, side, array, indices):
        loop = Loop("fill", indices, array, constant=self.random.randrange(1, MODULUS))
        if side == HOST:
            # A call is quicker to compile than one more loop.
            loop.form = "library"
            self.single_loop(loop, loop, HOST, HOST, may_copy_junk=False)
            return
        first = self.arrays[0]
        if array.storage == "block" and len(indices) <= first.length and self.chance(0.6):
            copy = Loop("copy", indices, array, first, -indices.start)
            self.block_copy(copy, may_copy_junk=False)
        else:
            self.kernel([loop])

    def host_loop(self, loop):
        if loop.operation in ("copy", "zero") and loop.indices.step == 1 and self.chance(0.6):
            loop.form = "library"
        elif self.chance(0.08):
            loop.form = "parallel"
        self.single_loop(loop, loop, HOST, HOST, may_copy_junk=True)

    def block_copy(self, loop, may_copy_junk=True):
        loop.indices = hull(mask(loop.indices))
        side = DEVICE if loop.target.storage == "block" else HOST
        self.single_loop(BlockCopy(loop), loop, side, 1 - side, may_copy_junk)

    def single_loop(self, statement, loop, target_side, source_side, may_copy_junk):
        copies_junk = may_copy_junk and loop.operation == "copy" and self.chance(0.2)
        if loop.source and not copies_junk:
            self.define(source_side, loop.source, mask(loop.source_indices))
            self.update(source_side, loop.source, mask(loop.source_indices))
        self.prepare_stride(target_side, loop)
        self.body.append(statement)
        self.note_stores(target_side, loop, copies_junk)

    def kernel(self, loops):
        self.kernels += 1
        copies_junk = len(loops) == 1 and loops[0].operation == "copy" and self.chance(0.2)
        needed, stored, touched = defaultdict(int), defaultdict(int), defaultdict(int)
        for loop in loops:
            if loop.source:
                touched[loop.source] |= mask(loop.source_indices)
                if not copies_junk:
                    needed[loop.source] |= mask(loop.source_indices) & ~stored[loop.source]
            if loop.target:
                touched[loop.target] |= mask(loop.indices)
                stored[loop.target] |= mask(loop.indices)
        for array in touched:
            self.define(HOST if array in self.on_host else DEVICE, array, needed[array])
        for loop in loops:
            self.prepare_stride(DEVICE, loop)
        new, kept = [], []
        for array in filter(self.on_host.__contains__, touched):
            if array in self.present:
                kept.append(self.map_present(array, hull(touched[array]), needed[array]))
                continue
            section = array.window if self.chance(0.5) else hull(touched[array])
            back = self.chance(0.9 if stored[array] else 0.2)
            leaves_gaps = back and stored[array] != mask(section)
            to = bool(needed[array]) or leaves_gaps or self.chance(0.2)
            new.append(Map(array, section, to, back))
            self.enter(new[-1])
        self.body.append(Kernel(new + kept, loops))
        for loop in loops:
            self.note_stores(DEVICE, loop, copies_junk)
        for item in new:
            self.leave(item)
        for item in kept:
            array, section = item.array, mask(item.section)
            may_copy_back = stored[array] and not section & ~self.current[array, DEVICE]
            if may_copy_back and (item.always or not item.to) and self.chance(0.15):
                item.always, item.back, item.implicit = True, True, False
                self.current[array, HOST] |= section

    def map_present(self, array, section, needed):
        """A kernel's clause for an array that is present, and the updates before the kernel."""
        bits = mask(section)
        host_has_all = not bits & ~self.current[array, HOST]
        if needed & ~self.current[array, DEVICE] and host_has_all and self.chance(0.25):
            self.current[array, DEVICE] |= bits
            return Map(array, section, to=True, always=True)
        self.update(DEVICE, array, needed)
        # An implicit map takes a whole array, or looks for the element that a pointer points to.
        is_found = array.window.start == 0 if array.is_pointer else array.window == array.whole
        if is_found and self.chance(0.6):
            return Map(array, section, implicit=True)
        if not bits & (self.junk[array] | ~self.current[array, DEVICE]) and self.chance(0.5):
            return Map(array, section, to=True, back=self.chance(0.5))
        return Map(array, section)

    # What is current where

    def define(self, side, array, bits):
        if junk := bits & self.junk[array]:
            self.fill(side, array, hull(junk))

    def update(self, side, array, bits):
        """Makes these elements current on a side, and overwrites nothing newer."""
        missing = bits & ~self.current[array, side]
        for run in runs(self.current[array, 1 - side] & mask(array.window) if missing else 0):
            if run & missing:
                section = hull(run if self.chance(0.4) else run & missing)
                self.body.append(Update(array, section, side))
                self.current[array, side] |= mask(section)

    def prepare_stride(self, side, loop):
        """If the two sides' newest elements alternated, each would need an update of its own."""
        if loop.target in self.present and loop.indices.step > 1:
            self.update(side, loop.target, mask(hull(mask(loop.indices))))

    def note_stores(self, side, loop, is_junk):
        if not loop.target:
            return
        array, bits = loop.target, mask(loop.indices)
        self.current[array, side] |= bits
        # After a rewrite the other side is stale but equal, and the program goes on to use it.
        if loop.operation != "rewrite":
            self.current[array, 1 - side] &= ~bits
        self.junk[array] = self.junk[array] | bits if is_junk else self.junk[array] & ~bits
