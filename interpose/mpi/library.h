#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "process/modules.h"

// What differs between the binary interfaces: Open MPI's, that of MPICH and its relatives, and the standard
// one of MPI 5.
namespace mapsan::mpi {

// An argument of a routine. Each is an integer or a pointer.
using Word = std::uintptr_t;
// An int in MPICH's interface, and a pointer in the others.
using Handle = std::uintptr_t;

template <typename Value>
Value* pointer(Word word) {
  return reinterpret_cast<Value*>(word);
}

constexpr int kUndefined = -32766;

enum class Abi : std::uint8_t { open_mpi, mpich, standard };

// How a datatype was made. `same_bytes` is for a duplicate, and for a type with another extent.
enum class Combiner : std::uint8_t {
  predefined,
  same_bytes,
  contiguous,
  vector,
  hvector,
  indexed,
  hindexed,
  indexed_block,
  hindexed_block,
  structure,
  subarray,
  unknown,
};

struct Implementation {
  [[nodiscard]] Handle handle(Word word) const {
    return abi == Abi::mpich ? static_cast<std::uint32_t>(word) : word;
  }
  [[nodiscard]] Handle handle_at(Word array, std::size_t index = 0) const {
    return abi == Abi::mpich ? pointer<std::uint32_t>(array)[index] : pointer<Handle>(array)[index];
  }
  // A question about a null handle would end a program that expects its own call to return an error.
  [[nodiscard]] bool is_valid(Handle handle) const {
    return abi == Abi::mpich ? handle >> 30 != 0
                             : handle != 0 && handle != null_type && handle != null_comm;
  }
  // Of a receive or of a read from a file; 0 if it was cancelled.
  [[nodiscard]] std::size_t bytes_in(Word status) const;

  Abi abi;
  Word in_place;
  Word status_ignore;
  std::size_t status_size;
  int proc_null;
  int root;
  int order_c;
  int first_combiner;
  // In the order of their numbers.
  std::span<const Combiner> combiners;
  int cartesian;
  int graph;
  int no_put;
  int no_precede;
  Handle no_op;
  Handle null_type;
  Handle null_comm;

  // By their PMPI names, so that a profiler does not count these calls.
  int (*comm_rank)(Handle, int*);
  int (*comm_size)(Handle, int*);
  int (*comm_remote_size)(Handle, int*);
  int (*comm_test_inter)(Handle, int*);
  int (*topo_test)(Handle, int*);
  int (*cartdim_get)(Handle, int*);
  int (*cart_shift)(Handle, int, int, int*, int*);
  int (*graph_neighbors)(Handle, int, int, int*);
  int (*dist_graph_neighbors)(Handle, int, int*, int*, int, int*, int*);
  int (*graph_neighbors_count)(Handle, int, int*);
  int (*dist_graph_neighbors_count)(Handle, int*, int*, int*);
  int (*type_size)(Handle, std::int64_t*);
  int (*type_get_extent)(Handle, std::int64_t*, std::int64_t*);
  int (*type_get_true_extent)(Handle, std::int64_t*, std::int64_t*);
  int (*type_get_envelope)(Handle, int*, int*, int*, int*);
  // These two are null before MPI 4.
  int (*type_get_envelope_c)(Handle, std::int64_t*, std::int64_t*, std::int64_t*, std::int64_t*,
                             int*);
  int (*type_get_contents_c)(Handle, std::int64_t, std::int64_t, std::int64_t, std::int64_t, int*,
                             std::int64_t*, std::int64_t*, void*);
  int (*type_get_contents)(Handle, int, int, int, int*, std::int64_t*, void*);
  int (*type_free)(void*);
  int (*test_cancelled)(Word, int*);
  int (*get_elements)(Word, Handle, std::int64_t*);
  // Null before MPI 3.
  int (*win_shared_query)(Handle, int, std::int64_t*, int*, void**);
};

// Whether the MPI that `importer` calls is of a known kind, and the only one in the process.
bool recognise(const LoadedModule& importer);
// Once `recognise` has returned true.
const Implementation& implementation();

}  // namespace mapsan::mpi
