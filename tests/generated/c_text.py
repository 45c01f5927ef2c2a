"""Writes programs as C. A source file holds many, and its argument is the seed to run."""

from statements import (DECLARED_LENGTHS, DEVICE, MODULUS, SIZES, BlockCopy, Kernel, Loop, Region,
                        TimeLoop, Update, When)

HEADERS = ["omp.h", "stdio.h", "stdlib.h", "string.h", "sys/mman.h"]
MAP_TYPES = {(False, False): "alloc", (True, False): "to", (False, True): "from",
             (True, True): "tofrom"}
# An associated array lies this many bytes into its block, with as many to spare after it.
ASSOCIATION_OFFSET = 24


def indented(lines):
    return [line if line.startswith("#") else f"  {line}" for line in lines]


def braced(head, lines):
    return [f"{head} {{".lstrip(), *indented(lines), "}"]


def size(array, count):
    return f"{count} * sizeof({array.type})"


def list_item(array, section):
    if section == array.whole and not array.is_pointer:
        return array.name
    return f"{array.name}[{section.start}:{len(section)}]"


def clause(item, map_type=None):
    map_type = map_type or MAP_TYPES[item.to, item.back]
    return f"map({'always, ' * item.always}{map_type}: {list_item(item.array, item.section)})"


def directive(*words):
    return " ".join(["#pragma omp", *words])


def for_loop(loop):
    """It must agree with results() in oracle.py."""
    index = f"i {'+' if loop.shift > 0 else '-'} {abs(loop.shift)}" if loop.shift else "i"
    x = loop.source and f"{loop.source.name}[{index}]"
    work = {
        "fill": f"(7 * i + step + {loop.constant}) % {MODULUS}",
        "zero": "0",
        "compute": f"(3u * (int){x} + step + {loop.constant}) % {MODULUS}",
        "rewrite": f"(int){x} % {MODULUS}",
        "copy": x,
        "sum": f"sum += (long){x} * (i + step + 1)",
        "count": f"if ({x} > {MODULUS // 2}) sum += i + 1",
    }[loop.operation]
    if loop.target:
        work = f"{loop.target.name}[i] = {work}"
    indices = loop.indices
    advance = "i++" if indices.step == 1 else f"i += {indices.step}"
    end = f"{indices[-1] + 1}{' + nought' * loop.hides_end}"
    return f"for (int i = {indices.start}; i < {end}; {advance}) {work};"


def reduction(loop):
    return [] if loop.target else ["reduction(+: sum)"]


def host_loop(loop):
    if loop.form == "parallel":
        return [directive("parallel for", *reduction(loop)), for_loop(loop)]
    if loop.form == "serial":
        return [for_loop(loop)]
    if loop.operation == "fill":
        return [f"fill_{loop.target.type}({loop.target.name}, {loop.indices.start}, "
                f"{loop.indices.stop}, step + {loop.constant});"]
    target, count = f"{loop.target.name} + {loop.indices.start}", len(loop.indices)
    if loop.operation == "zero":
        return [f"memset({target}, 0, {size(loop.target, count)});"]
    source = f"{loop.source.name} + {loop.source_indices.start}"
    return [f"memcpy({target}, {source}, {size(loop.target, count)});"]


def kernel(maps, loops):
    clauses = [clause(item) for item in maps if not item.implicit]
    blocks = {array.name for loop in loops for array in (loop.target, loop.source)
              if array and array.storage == "block"}
    if blocks:
        clauses.append(f"is_device_ptr({', '.join(sorted(blocks))})")
    if not all(loop.target for loop in loops):
        clauses.append("map(tofrom: sum)")
    first = loops[0]
    if first.form != "serial":
        clauses = ["teams distribute parallel for", *["num_teams(2)"] * (first.form == "teams"),
                   *clauses, *reduction(first)]
    lines = [for_loop(loop) for loop in loops]
    return [directive("target", *clauses), *(lines if len(lines) == 1 else braced("", lines))]


def region(form, maps, lines):
    if form == "data":
        return [directive("target data", *map(clause, maps)), *braced("", lines)]
    if form == "associate":
        array, section = maps[0].array, maps[0].section
        start = f"{array.name} + {section.start}" if section.start else array.name
        return [
            f"omp_target_associate_ptr({start}, {array.name}_device, {size(array, len(section))}, "
            f"{ASSOCIATION_OFFSET}, 0);",
            *lines,
            f"omp_target_disassociate_ptr({start}, 0);",
        ]
    entries = [clause(item, "to" if item.to else "alloc") for item in maps]
    exits = [clause(item, "from" if item.back else form) for item in maps]
    return [directive("target enter data", *entries), *lines, directive("target exit data", *exits)]


def block_copy(loop):
    target, host = loop.target, "omp_get_initial_device()"
    devices = f"0, {host}" if target.storage == "block" else f"{host}, 0"
    counts = len(loop.indices), loop.indices.start, loop.source_indices.start
    sizes = ", ".join(size(target, count) for count in counts)
    return [f"omp_target_memcpy({target.name}, {loop.source.name}, {sizes}, {devices});"]


def statement(each):
    match each:
        case Loop():
            return host_loop(each)
        case Kernel(maps, loops):
            return kernel(maps, loops)
        case Region(form, maps, body):
            return region(form, maps, statements(body))
        case Update(array, section, destination):
            motion = "to" if destination == DEVICE else "from"
            return [directive("target update", f"{motion}({list_item(array, section)})")]
        case BlockCopy(loop):
            return block_copy(loop)
        case TimeLoop(steps, body):
            return braced(f"for (int step = 0; step < {steps}; step++)", statements(body))
        case When("every", number, body):
            return braced(f"if (step % {number} == {number - 1})", statements(body))
        case When(test, number, body):
            return braced(f"if (step {'==' if test == 'at' else '!='} {number})", statements(body))


def statements(body):
    return [line for each in body for line in statement(each)]


def storage(program):
    """Returns the lines that allocate a program's arrays, and the lines that free them."""
    before, after, pool_size = [], [], 0
    for array in program.arrays:
        name, type = array.name, array.type
        pointer = f"{type} *{name} ="
        bytes = size(array, program.allocated.get(array, array.length))
        match array.storage:
            case "stack":
                before.append(f"{type} {name}[{array.length}];")
            case "malloc" | "associated":
                before.append(f"{pointer} malloc({bytes});")
                after.append(f"free({name});")
            case "calloc":
                before.append(f"{pointer} calloc({array.length}, sizeof({type}));")
                after.append(f"free({name});")
            case "mmap":
                before.append(f"{pointer} mmap(NULL, {bytes}, PROT_READ | PROT_WRITE, "
                              "MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);")
                after.append(f"munmap({name}, {bytes});")
            case "pool":
                pool_size += -pool_size % SIZES[type]
                before.append(f"{pointer} ({type} *)(pool + {pool_size});")
                pool_size += array.length * SIZES[type]
            case "block":
                before.append(f"{pointer} omp_target_alloc({bytes}, 0);")
                after.append(f"omp_target_free({name}, 0);")
        if array.storage == "associated":
            before.append(
                f"void *{name}_device = omp_target_alloc({bytes} + {2 * ASSOCIATION_OFFSET}, 0);")
            after.append(f"omp_target_free({name}_device, 0);")
    if pool_size:
        before.insert(0, f"char *pool = malloc({pool_size});")
        after.append("free(pool);")
    return before, after


def function(program):
    before, after = storage(program)
    body = ["long sum = 0;", "const int step = 0;", *before, *statements(program.body), *after,
            "return sum;"]
    return [
        *(f"{array.type} {array.name}[{array.length}];"
          for array in program.arrays if array.storage == "global"),
        *braced(f"static long program_{program.seed}(int nought)", body),
        "",
    ]


def fill_function(type):
    parameters = f"{type} *array, int begin, int end, int offset"
    loop = f"for (int i = begin; i < end; i++) array[i] = (7 * i + offset) % {MODULUS};"
    return [*braced(f"__attribute__((noinline)) void fill_{type}({parameters})", [loop]), ""]


def source_file(programs):
    lines = [f"#include <{header}>" for header in HEADERS] + [""]
    types = {array.type for program in programs for array in program.arrays
             if array.storage == "declared"}
    if types:
        lines += [directive("declare target"),
                  *(f"{type} declared_{type}[{DECLARED_LENGTHS[type]}];" for type in sorted(types)),
                  directive("end declare target"), ""]
    for type in sorted({array.type for program in programs for array in program.arrays}):
        lines += fill_function(type)
    for program in programs:
        lines += function(program)
    first = programs[0].seed
    # Through a table, the programs are not inlined into main, and each has its own stack frame.
    lines += ["long (*programs[])(int) = {",
              *(f"  program_{program.seed}," for program in programs), "};", ""]
    lines += braced("int main(int argc, char **argv)",
                    [f'printf("%ld\\n", programs[argc > 1 ? atoi(argv[1]) - {first} : 0](0));'])
    return "\n".join(lines) + "\n"
