// For each rule that applies to OpenACC: what differs there, a wrong example and a right one.

OPENACC(map_extension,
R"(An update or an exit data that reaches outside its mapping is an error too.)",
R"(#pragma acc enter data copyin(grid[0:100])
#pragma acc parallel loop copy(grid[0:200]))",
R"(#pragma acc enter data copyin(grid[0:200])
#pragma acc parallel loop copy(grid[0:100]))")

OPENACC(parent_mapped_twice,
R"(Each item of a construct counts, and only the last one can copy back.)",
R"(double *in = a, *out = a;
#pragma acc parallel loop copy(out[0:n]) copyin(in[0:n]))",
R"(double *in = a, *out = a;
#pragma acc data copy(out[0:n])
#pragma acc parallel loop present(in[0:n]))")

OPENACC(not_present,
R"(`present`, `default(present)`, `use_device` and an update without `if_present` abort:
an error. `copyout` on exit data does nothing: a warning.)",
R"(#pragma acc exit data delete(a[0:n])
#pragma acc update self(a[0:n]))",
R"(#pragma acc update self(a[0:n])
#pragma acc exit data delete(a[0:n]))")

OPENACC(section_out_of_bounds,
R"(In C the second number of a section is its length.)",
R"(#pragma acc data copy(a[1:n]))",
R"(#pragma acc data copy(a[1:n - 1]))")

OPENACC(freed_while_mapped,
R"(In Fortran, `deallocate` does not take an array off the device.)",
R"(free(a);
#pragma acc exit data delete(a[0:n]))",
R"(#pragma acc exit data delete(a[0:n])
free(a);)")

OPENACC(stale_mapping,
R"(Each enter data needs its exit data, or one exit data with `finalize`.)",
R"(void step(void) {
  double work[64];
#pragma acc enter data create(work)
})",
R"(void step(void) {
  double work[64];
#pragma acc declare create(work)
})")

OPENACC(pending_transfer,
R"(A directive with `async` copies when its queue gets to it.)",
R"(#pragma acc enter data copyin(a[0:n]) async(1)
free(a);)",
R"(#pragma acc parallel loop copyin(a[0:n]) async(1)
for (int k = 0; k < n; k++) use(a[k]);
#pragma acc wait(1)
free(a);)")

OPENACC(missing_wait,
R"(Work on one `async` queue runs in order. Nothing else waits for it, not even a
directive without `async`, until a `wait` directive, clause or routine does.)",
R"(#pragma acc parallel loop present(a[0:n]) async(1)
for (int k = 0; k < n; k++) a[k] = k;
#pragma acc update self(a[0:n]))",
R"(#pragma acc parallel loop present(a[0:n]) async(1)
for (int k = 0; k < n; k++) a[k] = k;
#pragma acc update self(a[0:n]) wait(1))")

OPENACC(racing_copy,
R"(A data clause copies all of its section, too.)",
R"(// Each thread runs this with its own i.
#pragma acc serial copy(a[0:n])
a[i] = f(i);)",
R"(#pragma acc serial copy(a[i:1])
a[i] = f(i);)")

OPENACC(unmapped_pointer,
R"(Only arrays are copied by default. GCC passes a pointer that is in no clause of the
kernel, or of a data construct around it, as a host address even if its data are
present. That is a warning, since NVIDIA's compiler looks the pointer up.)",
R"(#pragma acc parallel loop
for (int k = 0; k < n; k++) a[k] = k;)",
R"(#pragma acc parallel loop copyout(a[0:n])
for (int k = 0; k < n; k++) a[k] = k;)")

OPENACC(kernel_crash,
R"(This holds for each compute construct.)",
R"(#pragma acc parallel loop copy(a[0:n])
for (int k = 0; k < n; k++) a[k] /= k;)",
R"(#pragma acc parallel loop copy(a[0:n])
for (int k = 1; k < n; k++) a[k] /= k;)")

OPENACC(wrong_device,
R"(Each routine and directive goes to the current device.)",
R"(float *block = acc_malloc(size);
acc_set_device_num(1, acc_device_nvidia);
acc_free(block);)",
R"(float *block = acc_malloc(size);
acc_free(block);
acc_set_device_num(1, acc_device_nvidia);)")

OPENACC(address_mixup,
R"(A host address in `deviceptr` is a warning. So is an update or a `copyout` of a whole
struct with an attached pointer, which overwrites that pointer on the other side.)",
R"(#pragma acc enter data copyin(s, s.p[0:n])
#pragma acc update device(s))",
R"(#pragma acc enter data copyin(s, s.p[0:n])
#pragma acc update device(s.count))")

OPENACC(invalid_free,
R"(A block from `acc_malloc` goes to `acc_free`, once.)",
R"(float *block = acc_malloc(size);
free(block);)",
R"(float *block = acc_malloc(size);
acc_free(block);)")

OPENACC(use_after_free,
R"(This covers `acc_memcpy_to_device` and its like, `acc_map_data` and `deviceptr`.)",
R"(acc_free(block);
acc_memcpy_from_device(a, block, size);)",
R"(acc_memcpy_from_device(a, block, size);
acc_free(block);)")

OPENACC(copy_out_of_bounds,
R"(The routines take their lengths in bytes.)",
R"(float *block = acc_malloc(n);
acc_memcpy_to_device(block, a, n * sizeof *a);)",
R"(float *block = acc_malloc(n * sizeof *a);
acc_memcpy_to_device(block, a, n * sizeof *a);)")

OPENACC(bad_association,
R"(`acc_map_data` makes an association, and `acc_unmap_data` undoes it.)",
R"(acc_map_data(a, block, size);
acc_unmap_data(a + 1);)",
R"(acc_map_data(a, block, size);
acc_unmap_data(a);)")

OPENACC(invalid_device,
R"(It is reported at the first directive or routine that uses the device.)",
R"(acc_set_device_num(rank, acc_device_nvidia);)",
R"(acc_set_device_num(rank % acc_get_num_devices(acc_device_nvidia), acc_device_nvidia);)")

OPENACC(leak,
R"(Exit data takes back only what an enter data of OpenACC has counted.)",
R"(#pragma acc enter data copyin(a[0:n])
return 0;)",
R"(#pragma acc enter data copyin(a[0:n])
#pragma acc exit data delete(a[0:n])
return 0;)")

OPENACC(skipped_copy_to,
R"(`copyin` copies only what is not yet present. A note says where GCC has dropped a
variable of a `declare` directive from an update.)",
R"(#pragma acc enter data copyin(a[0:n])
a[0] = 1;
#pragma acc parallel loop copyin(a[0:n]))",
R"(#pragma acc enter data copyin(a[0:n])
a[0] = 1;
#pragma acc update device(a[0:n])
#pragma acc parallel loop present(a[0:n]))")

OPENACC(skipped_copy_back,
R"(`copyout` copies only when it takes the data off the device.)",
R"(#pragma acc data copyin(a[0:n])
#pragma acc parallel loop copyout(a[0:n]))",
R"(#pragma acc data copy(a[0:n])
#pragma acc parallel loop present(a[0:n]))")

OPENACC(overwritten_host_write,
R"(A statement in a data region, but outside a compute construct, runs on the host.)",
R"(#pragma acc data copy(a[0:n])
a[0] = 1;)",
R"(#pragma acc data copyin(a[0:n])
a[0] = 1;)")

OPENACC(lost_device_write,
R"(`copyin`, `create` and `delete` bring nothing back.)",
R"(#pragma acc serial copyin(a[0:n])
a[0] = 1;)",
R"(#pragma acc serial copy(a[0:n])
a[0] = 1;)")

OPENACC(device_out_of_bounds,
R"(`present` of a part of an array does not make the rest present.)",
R"(#pragma acc parallel loop copy(a[0:n / 2])
for (int k = 0; k < n; k++) a[k] += k;)",
R"(#pragma acc parallel loop copy(a[0:n])
for (int k = 0; k < n; k++) a[k] += k;)")

OPENACC(uninitialized_read,
R"(`create` and `copyout` copy nothing to the device.)",
R"(#pragma acc parallel loop copyout(sum[0:n])
for (int k = 0; k < n; k++) sum[k] += k;)",
R"(#pragma acc parallel loop copy(sum[0:n])
for (int k = 0; k < n; k++) sum[k] += k;)")

OPENACC(stale_device_read,
R"(It is an error if a `copyin` was skipped.)",
R"(a[0] = 1;
#pragma acc serial present(a[0:n]) copyout(b)
b = a[0];)",
R"(a[0] = 1;
#pragma acc update device(a[0:1])
#pragma acc serial present(a[0:n]) copyout(b)
b = a[0];)")

OPENACC(stale_host_read,
R"(It is an error if a `copyout` was skipped.)",
R"(#pragma acc serial present(a[0:n])
a[0] = 1;
print(a[0]);)",
R"(#pragma acc serial present(a[0:n])
a[0] = 1;
#pragma acc update self(a[0:1])
print(a[0]);)")

OPENACC(kernel_race,
R"(The iterations of a loop count as running at once unless it is `seq` or `auto`. A scalar
that each iteration sets before it reads it counts as private.)",
R"(#pragma acc parallel loop copy(a[0:n])
for (int k = 0; k < n; k++) {
  work[0] = a[k];
  a[k] = solve(work);
})",
R"(#pragma acc parallel loop copy(a[0:n]) private(work)
for (int k = 0; k < n; k++) {
  work[0] = a[k];
  a[k] = solve(work);
})")

OPENACC(lost_scalar_write,
R"(A scalar that no clause names is firstprivate in `parallel` and `serial`, and is copied
both ways in `kernels`.)",
R"(#pragma acc serial copyin(a[0:n])
sum = a[0] + a[1];
print(sum);)",
R"(#pragma acc serial copyin(a[0:n]) copyout(sum)
sum = a[0] + a[1];
print(sum);)")

OPENACC(needless_copy,
R"(An array in no clause is copied both ways at each compute construct.)",
R"(#pragma acc parallel loop copy(in[0:n], out[0:n])
for (int k = 0; k < n; k++) out[k] = 2 * in[k];)",
R"(#pragma acc parallel loop copyin(in[0:n]) copyout(out[0:n])
for (int k = 0; k < n; k++) out[k] = 2 * in[k];)")

OPENACC(needless_allocation,
R"(A data construct around the loop keeps the storage on the device.)",
R"(for (int step = 0; step < steps; step++) {
  #pragma acc serial create(work[0:n])
  solve(work);
})",
R"(#pragma acc data create(work[0:n])
for (int step = 0; step < steps; step++) {
  #pragma acc serial
  solve(work);
})")
