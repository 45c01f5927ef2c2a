// The table of rules. A row has: the rule's name in the code and for the user, its level, its
// severities, a summary, an explanation, a wrong example and a right one.

RULE(map_extension, "map-extension", map, "error",
"An item overlaps a mapping without fitting inside it, or maps more of a struct.",
R"(A mapping cannot grow. On entry the runtime aborts; on exit or update it silently
ignores the item. Likewise, while some data members of a struct are present, no
others may be mapped: they would live in separate device blocks. Pointer and
descriptor members mapped one by one are ordinary deep copy, and exempt.)",
R"(#pragma omp target enter data map(to: grid[0:100])
#pragma omp target map(tofrom: grid[0:200]))",
R"(#pragma omp target enter data map(to: grid[0:200])
#pragma omp target map(tofrom: grid[0:100]))")

RULE(parent_mapped_twice, "parent-mapped-twice", map, "error",
"One construct or mapper counts the same storage twice, and a copy back is lost.",
R"(Data returns only for the item that drops the last reference. When two items of
one construct name the same storage, the other item's `from` copies nothing. Name the
storage once: a kernel finds it through any pointer that points into it.)",
R"(double *in = a, *out = a;
#pragma omp target map(to: in[0:n]) map(tofrom: out[0:n]))",
R"(double *in = a, *out = a;
#pragma omp target map(tofrom: out[0:n]))")

RULE(padding_overlap, "padding-overlap", map, "warning",
"An item or query reaches only another mapping's alignment padding.",
R"(LLVM 14 to 16 extend a partly mapped struct downward to a multiple of 8 bytes.
What lies in that padding passes for present but was never copied, and what
collides with it aborts the program. Later versions do not behave so.)",
R"(struct { int id, row; double weight; } c;
#pragma omp target enter data map(to: c.row, c.weight)
#pragma omp target update to(c.id))",
R"(struct { int id, row; double weight; } c;
#pragma omp target enter data map(to: c.id, c.row, c.weight)
#pragma omp target update to(c.id))")

RULE(not_present, "not-present", map, "error, warning",
"An item needs storage that is not mapped.",
R"(With the `present` modifier the runtime aborts: an error. An update, or a `from`
on exit, silently does nothing: a warning. Releasing absent data is legal.)",
R"(#pragma omp target exit data map(release: a[0:n])
#pragma omp target update from(a[0:n]))",
R"(#pragma omp target update from(a[0:n])
#pragma omp target exit data map(release: a[0:n]))")

RULE(section_out_of_bounds, "section-out-of-bounds", map, "error",
"A section leaves its heap block, global or stack frame, or its size is negative.",
R"(The runtime copies whatever lies there, and a copy back overwrites it. This is
reported before anything is copied. A block bounds a section but is not one
object, so arrays carved from a pool are fine.)",
R"(int *a = malloc(n * sizeof *a);
#pragma omp target map(tofrom: a[1:n]))",
R"(int *a = malloc(n * sizeof *a);
#pragma omp target map(tofrom: a[1:n - 1]))")

RULE(freed_while_mapped, "freed-while-mapped", map, "warning",
"Mapped storage is given to free, delete, realloc, munmap or deallocate.",
R"(The mapping stays. Whatever is allocated at that address next passes for present,
and gets the old device data.)",
R"(free(a);
#pragma omp target exit data map(delete: a[0:n]))",
R"(#pragma omp target exit data map(delete: a[0:n])
free(a);)")

RULE(stale_mapping, "stale-mapping", map, "error, note",
"A construct meets a mapping whose host storage has died, and suffers from it.",
R"(The storage was freed, or its function returned, and a later construct on the same
addresses aborts, skips a copy, or copies through the dead mapping. LLVM itself
leaves objects behind that were mapped through a mapper; when that does harm, the
finding blames the runtime. A local or a parameter that stays mapped after its
function has returned is a note even if no construct meets it, since the directive
was often meant for a member, or for the caller's variable.)",
R"(void step(void) {
  double work[64];
#pragma omp target enter data map(alloc: work)
})",
R"(void step(void) {
  double work[64];
#pragma omp target enter data map(alloc: work)
#pragma omp target exit data map(release: work)
})")

RULE(pending_transfer, "pending-transfer", map, "error",
"Storage dies before anything has waited for a nowait construct that copies it.",
R"(A nowait construct copies when its task runs, not when it is met. This is
reported even if the task has happened to finish first.)",
R"(#pragma omp target enter data map(to: a[0:n]) nowait
free(a);)",
R"(#pragma omp target nowait map(to: a[0:n])
use(a);
#pragma omp taskwait
free(a);)")

RULE(missing_wait, "missing-wait", map, "error, warning",
"Nothing waits for a nowait construct before its storage is used again.",
R"(mapsan judges by the order that the program guarantees, with taskwait,
taskgroup, depend and barriers, and not by the order of this run. The later use
is another construct, the end of the data region, the end of the program or, at
level access, the host's own read or write. It may also be a call of MPI that sends
what the construct writes. In a rebuilt program, two kernels conflict if one has written
a byte that the other has read or written. In an existing binary only changes are seen, and
the conflict is a warning, since both kernels may use atomic operations. So is a conflict
between tasks that the program may order in some way that mapsan cannot see.)",
R"(#pragma omp target data map(tofrom: a[0:n])
{
  #pragma omp target nowait
  fill(a);
})",
R"(#pragma omp target data map(tofrom: a[0:n])
{
  #pragma omp target nowait
  fill(a);
  #pragma omp taskwait
})")

RULE(racing_copy, "racing-copy", data, "warning",
"Threads copy the same storage, and one's copy can undo the other's write.",
R"(A map clause copies all of its section, not only what the kernel has changed.
If the program uses locks, critical sections or MPI, which may order its threads,
only constructs that really run at the same time are reported.)",
R"(#pragma omp parallel for
for (int i = 0; i < n; i++) {
  #pragma omp target map(tofrom: a[0:n])
  a[i] = f(i);
})",
R"(#pragma omp parallel for
for (int i = 0; i < n; i++) {
  #pragma omp target map(tofrom: a[i:1])
  a[i] = f(i);
})")

RULE(unmapped_pointer, "unmapped-pointer", map, "error, warning, note",
"A kernel is handed a host pointer that nothing maps.",
R"(A pointer that a kernel uses is translated only if it points into mapped storage.
The CPU device can follow the host address by luck; a GPU cannot. Null pointers,
pointers to the end of a mapping and, on the CPU device, pointers that the kernel
only stores or compares are not reported. A host pointer inside a mapped struct is a
note (level data), unless the kernel itself replaces it. Either kind is an error once a kernel is seen to follow it (level
access). In an existing binary, only the first, middle and last byte of the block show that.
In a rebuilt program, a pointer that the kernel does not follow in this run is a note.
On a GPU that can use host memory, such as an H100 with HMM or an MI300A, an unmapped
pointer that the runtime passes on is only a note: the program works, but is not portable.)",
R"(#pragma omp target
for (int k = 0; k < n; k++) a[k] = k;)",
R"(#pragma omp target map(from: a[0:n])
for (int k = 0; k < n; k++) a[k] = k;)")

RULE(kernel_crash, "kernel-crash", map, "error",
"A kernel dies of a signal, and no other rule explains it.",
R"(This covers a wrong address, a division of integers by zero, an illegal instruction, a failed
assertion and a stack that overflows, on the CPU device and the virtual device. The finding
has the kernel's directive, the line that has crashed, and the address with the nearest
mapping or unmapped pointer. After a stack overflow it has only the directive, and only if
the launcher has started the program itself.)",
R"(#pragma omp target map(tofrom: a[0:n])
for (int k = 0; k < n; k++) a[k] /= k;)",
R"(#pragma omp target map(tofrom: a[0:n])
for (int k = 1; k < n; k++) a[k] /= k;)")

RULE(wrong_device, "wrong-device", map, "error, warning",
"Memory of one device is used, copied or freed as another's.",
R"(For a kernel argument this is a warning, since the value may be an integer.)",
R"(int *block = omp_target_alloc(size, 0);
omp_target_free(block, 1);)",
R"(int *block = omp_target_alloc(size, 0);
omp_target_free(block, 0);)")

RULE(address_mixup, "address-mixup", map, "error, warning",
"A device address stands where a host address belongs, or the reverse.",
R"(For a kernel argument this is a warning, since the value may be an integer.
In a rebuilt program, a load or a store by the host in device memory is an error.
Capturing the device's own pointer in a kernel is legal. It is also a warning where the
program is right and Flang 22 is not: for use_device_addr of an assumed-shape dummy
argument, Flang gives the host address unless the same directive maps the argument.)",
R"(omp_target_memcpy(block, a, size, 0, 0, host, device);)",
R"(omp_target_memcpy(block, a, size, 0, 0, device, host);)")

RULE(invalid_free, "invalid-free", map, "error",
"What is freed is not a live block of that routine.",
R"(A second free, a pointer into a block, host memory or a mapping's device copy in
omp_target_free, or a device block in free.)",
R"(int *block = omp_target_alloc(size, 0);
free(block);)",
R"(int *block = omp_target_alloc(size, 0);
omp_target_free(block, 0);)")

RULE(use_after_free, "use-after-free", map, "error, warning",
"Device memory is used after it was freed or unmapped.",
R"(In a copy, through an association, or as a kernel argument; that last is a warning,
since the value may be an integer. In a rebuilt program, a kernel's access to a freed
block is an error.)",
R"(omp_target_free(block, device);
omp_target_memcpy(a, block, size, 0, 0, host, device);)",
R"(omp_target_memcpy(a, block, size, 0, 0, host, device);
omp_target_free(block, device);)")

RULE(copy_out_of_bounds, "copy-out-of-bounds", map, "error",
"A copy or memset leaves its block, on either side.",
R"(Covers omp_target_memcpy and omp_target_memset, and their rect and async forms.)",
R"(int *block = omp_target_alloc(n, device);
omp_target_memcpy(block, a, n * sizeof *a, 0, 0, device, host);)",
R"(int *block = omp_target_alloc(n * sizeof *a, device);
omp_target_memcpy(block, a, n * sizeof *a, 0, 0, device, host);)")

RULE(bad_association, "bad-association", map, "error",
"An association overlaps a mapping, exceeds its storage, or is not there to undo.",
R"(The runtime refuses some of these with a result that few programs check, and accepts
the others, which corrupts its table.)",
R"(omp_target_associate_ptr(a, block, size, 0, device);
omp_target_disassociate_ptr(a + 1, device);)",
R"(omp_target_associate_ptr(a, block, size, 0, device);
omp_target_disassociate_ptr(a, device);)")

RULE(invalid_device, "invalid-device", map, "error",
"A construct or routine names a device that does not exist.",
R"(Devices count from 0, and omp_get_initial_device() is the host. LLVM's routines do
not take -1, except omp_target_is_accessible.)",
R"(void *block = omp_target_alloc(size, rank);)",
R"(void *block = omp_target_alloc(size, rank % omp_get_num_devices());)")

RULE(wrong_accessibility, "wrong-accessibility", map, "warning",
"The runtime gives a wrong answer to omp_target_is_accessible or _is_present.",
R"(The program is right and gets the wrong answer unchanged; the finding gives the
right one. The whole range counts, not only its first byte. The CPU device is
judged as a discrete one. Under unified memory, either answer to is_present stands.)",
R"(void *block = omp_target_alloc(size, 0);
if (!omp_target_is_accessible(block, size, 0)) abort();)",
R"(void *block = omp_target_alloc(size, 0);
if (!block) abort();)")

RULE(unified_memory, "unified-memory", map, "warning",
"The runtime breaks its side of `requires unified_shared_memory`.",
R"(The program is right, but the runtime changes a shared pointer in use_device_ptr
(LLVM 14 to 19 make it null), hands out host storage from omp_target_alloc, or
keeps a `close` copy that the program has released.)",
R"(#pragma omp requires unified_shared_memory
#pragma omp target data use_device_ptr(p)
solve(p);)",
R"(#pragma omp requires unified_shared_memory
solve(p);)")

RULE(host_fallback, "host-fallback", map, "warning",
"A kernel meant for a device ran on the host.",
R"(With no usable device the runtime runs kernels on the host and ignores every map
clause, so a wrong one goes unnoticed. Choosing the host with `if` or `device`
while devices exist is not reported.)",
R"(OMP_TARGET_OFFLOAD=disabled mapsan ./app)",
R"(OMP_TARGET_OFFLOAD=mandatory mapsan ./app)")

RULE(leak, "leak", map, "note",
"Mappings or device allocations are left at exit.",
R"(Harmless in itself, but often the trace of a missing exit, whose copy back never
happened. Leaks are grouped by the place that made them. Declare-target variables,
associations and the runtime's own leftovers are not leaks.)",
R"(#pragma omp target enter data map(to: a[0:n])
return 0;)",
R"(#pragma omp target enter data map(to: a[0:n])
#pragma omp target exit data map(release: a[0:n])
return 0;)")

RULE(skipped_copy_to, "skipped-copy-to", data, "warning, note",
"An explicit `to` copied nothing, although the host had changed the data.",
R"(A map clause copies only when it creates the mapping. This is judged after the next
kernel, and not reported if that changes the data or an update comes first. Where
level access has caught the kernel's read, that is the finding, and this one is a note.)",
R"(#pragma omp target enter data map(to: a[0:n])
a[0] = 1;
#pragma omp target map(to: a[0:n]))",
R"(#pragma omp target enter data map(to: a[0:n])
a[0] = 1;
#pragma omp target map(always, to: a[0:n]))")

RULE(skipped_copy_back, "skipped-copy-back", data, "warning, note",
"An explicit `from` copied nothing, and the device's changes were dropped later.",
R"(A map clause copies back only when it drops the last reference. For `tofrom` this is
a note. So it is beside a stale-host-read that it has caused.)",
R"(#pragma omp target data map(to: a[0:n])
#pragma omp target map(from: a[0:n]))",
R"(#pragma omp target data map(tofrom: a[0:n])
#pragma omp target map(from: a[0:n]))")

RULE(overwritten_host_write, "overwritten-host-write", data, "warning",
"A copy back overwrites what the host wrote since the last transfer.",
R"(It is reported where the host alone has changed the data. In a rebuilt program it is a
note, and becomes a warning when the older value is used.)",
R"(#pragma omp target data map(tofrom: a[0:n])
a[0] = 1;)",
R"(#pragma omp target data map(to: a[0:n])
a[0] = 1;)")

RULE(lost_device_write, "lost-device-write", data, "warning, note",
"The device changed data that is unmapped without a copy back, or that an update overwrites.",
R"(Scratch arrays, and arrays that are reset, do this on purpose.
Level access tells whether the host then reads it. A rebuilt program also gets a warning
if an update has overwritten a kernel's result and the older value is then used.)",
R"(#pragma omp target map(to: a[0:n])
a[0] = 1;)",
R"(#pragma omp target map(tofrom: a[0:n])
a[0] = 1;)")

RULE(device_out_of_bounds, "device-out-of-bounds", access, "error",
"A kernel touches memory outside a mapped section, or after it was unmapped.",
R"(The access is then let through, to memory of its own. In a rebuilt program, blocks from
omp_target_alloc and acc_malloc, and the slices of a pool, have bounds too.)",
R"(#pragma omp target map(tofrom: a[0:n / 2])
for (int k = 0; k < n; k++) a[k] += k;)",
R"(#pragma omp target map(tofrom: a[0:n])
for (int k = 0; k < n; k++) a[k] += k;)")

RULE(uninitialized_read, "uninitialized-read", access, "error, warning",
"A kernel reads device memory that nothing has written.",
R"(`alloc` and `from` copy nothing to the device. It is an error if a kernel computes with
such a value, if the value reaches a result, or if it is copied back and the host then
uses it. A copy is followed to its use in a rebuilt program, and gets a warning in an
existing binary. Values that optimised code loads
and throws away, bit-field stores, and copies of partly set structs are not reported.)",
R"(#pragma omp target map(from: sum[0:n])
for (int k = 0; k < n; k++) sum[k] += k;)",
R"(#pragma omp target map(tofrom: sum[0:n])
for (int k = 0; k < n; k++) sum[k] += k;)")

RULE(stale_device_read, "stale-device-read", access, "error, warning",
"A kernel reads what the host has since changed.",
R"(An error if an explicit `to` was skipped. Otherwise, also for `tofrom`, a warning: a
program may want the old value.)",
R"(a[0] = 1;
#pragma omp target map(from: b)
b = a[0];)",
R"(a[0] = 1;
#pragma omp target update to(a[0:1])
#pragma omp target map(from: b)
b = a[0];)")

RULE(stale_host_read, "stale-host-read", access, "error, warning",
"The host reads what a kernel has since changed.",
R"(From level data on, this is found where the host hands such bytes to MPI or writes them
to a file. Level access finds any read. It is an error if an explicit `from` was skipped.
Otherwise, also for `tofrom`, it is a warning: a program may want the old value.)",
R"(#pragma omp target map(to: a[0:n])
a[0] = 1;
print(a[0]);)",
R"(#pragma omp target map(tofrom: a[0:n])
a[0] = 1;
print(a[0]);)")

RULE(kernel_race, "kernel-race", access, "error, warning",
"Two iterations, threads or teams of one kernel use the same storage, one changes it, and nothing orders them.",
R"(This is found in a rebuilt program, from what the directives allow to run at the same
time, so one core finds what many would. Barriers, atomic and ordered constructs,
reductions and private storage are taken into account. So are locks and critical
constructs, which hold only within a team. Iterations that all store the same value
are no race. It is a warning where the thread has first learnt something from another
through a lock or an atomic operation, which may order the two; where a plain read
meets an atomic or locked update; and where iterations read a flag that is changed once.)",
R"(#pragma omp target teams distribute parallel for map(to: a[0:n]) map(tofrom: bins)
for (int k = 0; k < n; k++)
  bins[a[k]]++;)",
R"(#pragma omp target teams distribute parallel for map(to: a[0:n]) map(tofrom: bins)
for (int k = 0; k < n; k++)
#pragma omp atomic
  bins[a[k]]++;)")

RULE(lost_scalar_write, "lost-scalar-write", access, "warning",
"A kernel's result goes to a scalar that was passed by value, and is dropped.",
R"(A scalar that no clause of the target directive names is firstprivate, even inside a
data region that maps it. A reduction maps its variable only on a combined target
directive. This is reported in a rebuilt program, when the kernel does nothing with
the scalar but store or accumulate a result, and the code after the construct may read
the scalar. An explicit `firstprivate` is not reported.)",
R"(#pragma omp target map(to: a[0:n])
#pragma omp teams distribute parallel for reduction(+: sum)
for (int k = 0; k < n; k++) sum += a[k];
print(sum);)",
R"(#pragma omp target map(to: a[0:n]) map(tofrom: sum)
#pragma omp teams distribute parallel for reduction(+: sum)
for (int k = 0; k < n; k++) sum += a[k];
print(sum);)")

RULE(needless_copy, "needless-copy", data, "note",
"A copy brings what the other side already has, or what nothing uses.",
R"(Only with --transfers. This covers values that the other side has, that the device had
when the storage was last unmapped, and that are overwritten or unmapped before any
kernel has run on them; and a whole array that is copied for a few changed sections.
Level access adds a copy back that the host never reads, and a copy to the device that
no kernel reads. In a rebuilt program mapsan sees that no access needs the copy; elsewhere the
fix says what it assumes. The note is about this run: other input may need the copy.)",
R"(#pragma omp target map(tofrom: in[0:n], out[0:n])
for (int k = 0; k < n; k++) out[k] = 2 * in[k];)",
R"(#pragma omp target map(to: in[0:n]) map(from: out[0:n])
for (int k = 0; k < n; k++) out[k] = 2 * in[k];)")

RULE(needless_allocation, "needless-allocation", map, "note",
"Storage is mapped and unmapped again and again, or no kernel uses it.",
R"(Only with --transfers. Each new mapping allocates device memory, which is slow on a GPU.)",
R"(for (int step = 0; step < steps; step++) {
  #pragma omp target map(alloc: work[0:n])
  solve(work);
})",
R"(#pragma omp target data map(alloc: work[0:n])
for (int step = 0; step < steps; step++) {
  #pragma omp target
  solve(work);
})")
