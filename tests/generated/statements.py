"""What a generated program is made of. Sections and loops are ranges of element numbers."""

from dataclasses import dataclass, field

HOST, DEVICE = 0, 1
SIZES = {"char": 1, "short": 2, "int": 4, "float": 4, "double": 8}
# Every value is a whole number below this, which each element type holds exactly.
MODULUS = 101
# The declare-target globals: one of each type, which all programs of a source file share.
DECLARED_LENGTHS = {"char": 23, "short": 13, "int": 17, "float": 9, "double": 11}


@dataclass(frozen=True, eq=False)
class Array:
    """Storage `block` comes from omp_target_alloc, and has no host copy."""

    name: str
    type: str
    length: int
    storage: str
    # The part that kernels use and regions map.
    window: range

    def __deepcopy__(self, memo):
        return self

    @property
    def whole(self):
        return range(self.length)

    @property
    def is_pointer(self):
        return self.storage not in ("stack", "global", "declared")

    @property
    def starts_as_zero(self):
        return self.storage in ("calloc", "mmap", "global", "declared")


@dataclass(eq=False)
class Loop:
    """For each i, with x = source[i + shift]. On its own, a Loop runs on the host.

    fill      target[i] = a function of i and the step
    zero      target[i] = 0
    compute   target[i] = a function of x and the step
    rewrite   target[i] = x % MODULUS, which is x again
    copy      target[i] = x
    sum       adds a function of x to the checksum
    count     adds to the checksum if x is large
    """

    operation: str
    indices: range
    target: Array = None
    source: Array = None
    shift: int = 0
    constant: int = 0
    # serial, parallel, library (memcpy, memset or a function that fills), or teams in a kernel.
    form: str = "serial"
    # The compiler does not know where the loop ends, and so cannot unroll all of it.
    hides_end: bool = False

    @property
    def source_indices(self):
        indices = self.indices
        return range(indices.start + self.shift, indices.stop + self.shift, indices.step)


@dataclass(eq=False)
class Map:
    array: Array
    section: range
    to: bool = False
    back: bool = False
    always: bool = False
    # No clause names the array, so it must be present already.
    implicit: bool = False


@dataclass(eq=False)
class Kernel:
    maps: list
    loops: list


@dataclass(eq=False)
class Region:
    """The form is data, release or delete (enter data and exit data), or associate."""

    form: str
    maps: list
    body: list


@dataclass(eq=False)
class Update:
    array: Array
    section: range
    destination: int


@dataclass(eq=False)
class BlockCopy:
    """omp_target_memcpy between a block and a host array. The loop is a `copy`."""

    loop: Loop


@dataclass(eq=False)
class TimeLoop:
    steps: int
    body: list


@dataclass(eq=False)
class When:
    """The test is every (number-th step), at (step number) or except (at step number)."""

    test: str
    number: int
    body: list

    def holds(self, step):
        if self.test == "every":
            return step % self.number == self.number - 1
        return (step == self.number) == (self.test == "at")


@dataclass
class Program:
    seed: int
    arrays: list
    body: list
    # The elements that omp_target_alloc is asked for, where that is not the array's length.
    allocated: dict = field(default_factory=dict)


def walk(body, around=()):
    """Yields each statement, the list that holds it, and the statements around it."""
    for statement in body:
        yield statement, body, around
        yield from walk(getattr(statement, "body", ()), (*around, statement))
