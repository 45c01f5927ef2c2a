# An MPI project with fifty old findings, which docs/ci.md puts under a gate.
cmake_minimum_required(VERSION 3.22)
project(ocean LANGUAGES C)

find_package(MPI REQUIRED)
find_package(mapsan REQUIRED)

add_executable(ocean ocean.c tracers.c)
mapsan_instrument(ocean)
target_link_libraries(ocean PRIVATE MPI::MPI_C)

set(MAPSAN_TEST_OPTIONS --strict --require-exact)
if(EXISTS ${PROJECT_SOURCE_DIR}/mapsan-baseline.json)
  list(APPEND MAPSAN_TEST_OPTIONS --baseline=${PROJECT_SOURCE_DIR}/mapsan-baseline.json)
endif()

enable_testing()
mapsan_add_test(NAME serial COMMAND ocean)
mapsan_add_test(NAME parallel COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 4 $<TARGET_FILE:ocean>)
