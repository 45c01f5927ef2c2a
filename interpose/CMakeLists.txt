# The decoders, which the tests use without the hooks.
mapsan_folder(USES engine SOURCES gomp/decode.cpp llvm/decode.cpp llvm/dialect.cpp llvm/strings.cpp)

add_library(mapsan_preload SHARED
  api_hooks.cpp
  children.cpp
  device_hooks.cpp
  hooked_runtime.cpp
  host_threads.cpp
  interruptions.cpp
  next.cpp
  pending.cpp
  rebuilt_hooks.cpp
  redirects.cpp
  session.cpp
  stream_hooks.cpp
  tasks.cpp
  transfer.cpp
  unsupported.cpp
  waiting_hooks.cpp
  gomp/calls.cpp
  gomp/descriptor.cpp
  gomp/device_number_hooks.cpp
  gomp/device_routines.cpp
  gomp/devices.cpp
  gomp/fortran_objects.cpp
  gomp/fortran_sections.cpp
  gomp/hooks.cpp
  gomp/runtime.cpp
  gomp/task_hooks.cpp
  gomp/variables.cpp
  gomp/versions.cpp
  gomp/virtual_calls.cpp
  libc/aio_hooks.cpp
  libc/bypass.cpp
  libc/exec_hooks.cpp
  libc/fatal_signal.cpp
  libc/io_hooks.cpp
  libc/last_allocator.cpp
  libc/malloc_hooks.cpp
  libc/memory_hooks.cpp
  libc/new_hooks.cpp
  libc/own_pages.cpp
  libc/signal_room_hooks.cpp
  libc/signals.cpp
  libc/system_call_hooks.cpp
  libc/thread_hooks.cpp
  libc/tracking.cpp
  llvm/construct_hooks.cpp
  llvm/library_hooks.cpp
  llvm/runtime.cpp
  llvm/task_hooks.cpp
  llvm/zero_copy.cpp
  mpi/buffers.cpp
  mpi/datatypes.cpp
  mpi/hooks.cpp
  mpi/library.cpp
  mpi/operations.cpp
  mpi/partitions.cpp
  mpi/windows.cpp
  openacc/declared_arrays.cpp
  openacc/devices.cpp
  openacc/directives.cpp
  openacc/queues.cpp
  openacc/routines.cpp)
# mapsan itself calls the routines that these define, and the compiler must not inline them there.
set_source_files_properties(
  libc/io_hooks.cpp libc/malloc_hooks.cpp libc/new_hooks.cpp libc/signals.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# A sanitizer follows the frame pointers to find out who has allocated a block.
set_source_files_properties(libc/malloc_hooks.cpp libc/new_hooks.cpp libc/own_pages.cpp
  PROPERTIES COMPILE_OPTIONS -fno-omit-frame-pointer)
target_link_libraries(mapsan_preload PRIVATE mapsan_interpose)
# Before glibc 2.34 this library has the aio_* routines, which the hooks look up at the start.
target_link_libraries(mapsan_preload PRIVATE -Wl,--push-state,--no-as-needed,-lrt,--pop-state)
target_precompile_headers(mapsan_preload REUSE_FROM mapsan_fmt)
target_link_options(mapsan_preload PRIVATE
  LINKER:--wrap=_Znwm,--wrap=_Znam,--wrap=_ZdlPv,--wrap=_ZdaPv,--wrap=_ZdlPvm
  LINKER:--exclude-libs,ALL)
# mapsan's own calls of these must reach an allocator in the executable, as the C library's do.
foreach(name malloc calloc realloc free posix_memalign aligned_alloc)
  target_link_options(mapsan_preload PRIVATE LINKER:--export-dynamic-symbol=${name})
endforeach()
set_target_properties(mapsan_preload PROPERTIES OUTPUT_NAME mapsan)
mapsan_loadable(mapsan_preload ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
add_dependencies(mapsan_preload mapsan_modules)
install(TARGETS mapsan_preload)
