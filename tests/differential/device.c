// The offload library of the differential test: one empty kernel and two declare target variables.
#ifdef UNIFIED
#pragma omp requires unified_shared_memory
const int is_unified = 1;
#else
const int is_unified = 0;
#endif

// Under unified memory, clang 14 and 15 leave these out of the CPU image's table of entries, and
// the runtime reads past its end.
#if defined(UNIFIED) && __clang_major__ < 16
void launch(void) {
#pragma omp target
  ;
}
#else
#pragma omp declare target
int counter;
double table[12];
#pragma omp end declare target

void launch(void) {
#pragma omp target
  table[0] = counter;
}
#endif
