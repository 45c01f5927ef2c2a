// Arrays from mmap, beside an MPI library that overwrites mmap, munmap and mremap to learn when memory goes.
// With an argument, the program makes the mistakes that are marked with their rules.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { N = 1 << 16, BYTES = N * sizeof(int) };
static int faulty, wrong;

static int* new_pages(void* where, size_t bytes) {
  return mmap(where, bytes, PROT_READ | PROT_WRITE,
              MAP_PRIVATE | MAP_ANONYMOUS | (where ? MAP_FIXED : 0), -1, 0);
}

// Two arrays' worth of addresses, of which the second half has been mapped anew.
static int* two_halves(void) {
  int* a = new_pages(NULL, 2 * BYTES);
  munmap(a + N, BYTES);
  new_pages(a + N, BYTES);
  return a;
}

// The host's copy is left stale, so its pages are closed at level access.
static void scribble(int* a, int count) {
#pragma omp target map(to : a[0 : count])
  for (int k = 0; k < count; k++) a[k] = 7;
}

// A longer array takes the addresses of one that has been used.
static void replace(int* a) {
  munmap(a, 2 * BYTES);
  a = new_pages(a, 2 * BYTES);
  int sum = 0;
  for (int k = 0; k < 2 * N; k++) a[k] += 1;
#pragma omp target map(to : a[0 : 2 * N]) map(tofrom : sum)
  for (int k = 0; k < 2 * N; k++) sum += a[k];
  wrong += sum != 2 * N;
  munmap(a, 2 * BYTES);
}

static void mistakes(void) {
  int* a = new_pages(NULL, BYTES);
#pragma omp target enter data map(alloc : a[0 : N])  // BUG freed-while-mapped
#pragma omp target exit data map(delete : a[0 : N]) if (!faulty)
  int* b = new_pages(NULL, 2 * BYTES);
  munmap(a, BYTES);
#pragma omp target exit data map(delete : a[0 : N]) if (faulty)

#pragma omp target enter data map(alloc : b[0 : 2 * N])  // BUG freed-while-mapped
#pragma omp target exit data map(delete : b[0 : 2 * N]) if (!faulty)
  mremap(b, 2 * BYTES, BYTES, 0);
#pragma omp target exit data map(delete : b[0 : 2 * N]) if (faulty)
  munmap(b, BYTES);
}

static char* volatile awaited;
static volatile int was_told;

static void tell(char* begin, size_t size) {
  was_told |= begin <= awaited && awaited < begin + size;
}
static void from_open_mpi(void* begin, size_t size, void* own, int in_allocator) {
  tell(begin, size);
}
static void from_ucx(int kind, void** event, void* own) { tell(event[0], (size_t)event[1]); }

// As the library's cache of registered memory does.
static void listen_to_library(void) {
  enum { UCM_EVENT_VM_UNMAPPED = 1 << 17 };
  int (*open_mpi)(void*, void*) = dlsym(RTLD_DEFAULT, "opal_mem_hooks_register_release");
  int (*ucx)(int, int, void*, void*) = dlsym(RTLD_DEFAULT, "ucm_set_event_handler");
  if (open_mpi) {
    open_mpi(from_open_mpi, NULL);
  } else if (ucx) {
    ucx(UCM_EVENT_VM_UNMAPPED, 0, from_ucx, NULL);
  }
}

static void library_is_told(void) {
  awaited = (char*)new_pages(NULL, BYTES);
  munmap(awaited, BYTES);
  printf("munmap %s\n", was_told ? "seen" : "missed");
  // The C library gives a block of this size back to the system at once.
  awaited = malloc(64 << 20);
  was_told = 0;
  free(awaited);
  printf("free %s\n", was_told ? "seen" : "missed");
}

int main(int argc, char** argv) {
  faulty = argc > 1;
  int *early = two_halves(), *on_heap = calloc(N, sizeof(int));
  scribble(early, N);
  scribble(on_heap, N);
  MPI_Init(&argc, &argv);
  listen_to_library();
  free(on_heap);
  replace(early);

  int* late = two_halves();
  scribble(late, N);
  replace(late);
  mistakes();
  library_is_told();
  puts(wrong ? "wrong" : "right");
  return MPI_Finalize();
}
