#include "interpose/mpi/library.h"

#include <atomic>
#include <optional>

#include "interpose/redirects.h"
#include "interpose/session.h"

namespace mapsan::mpi {
namespace {

constinit std::atomic<const Implementation*> known = nullptr;

std::optional<Implementation> constants_for(const LoadedModule& importer) {
  const auto address = [&](const char* name) {
    return reinterpret_cast<Word>(definition_for(importer, name));
  };
  if (address("ompi_mpi_comm_world") != 0) {
    return Implementation{.is_mpich = false,
                          .in_place = 1,
                          .status_ignore = 0,
                          .status_size = 24,
                          .proc_null = -2,
                          .root = -4,
                          .order_c = 0,
                          .first_combiner = 0,
                          .cartesian = 1,
                          .graph = 2,
                          .no_put = 4,
                          .no_precede = 2,
                          .no_op = address("ompi_mpi_op_no_op"),
                          .null_type = address("ompi_mpi_datatype_null"),
                          .null_comm = address("ompi_mpi_comm_null")};
  }
  if (address("MPIR_Dup_fn") == 0) return {};
  return Implementation{.is_mpich = true,
                        .in_place = UINTPTR_MAX,
                        .status_ignore = 1,
                        .status_size = 20,
                        .proc_null = -1,
                        .root = -3,
                        .order_c = 56,
                        .first_combiner = 1,
                        .cartesian = 2,
                        .graph = 1,
                        .no_put = 4096,
                        .no_precede = 8192,
                        .no_op = 0x5800000e};
}

bool bind_queries(Implementation& mpi, const LoadedModule& importer) {
  const auto find = [&]<typename Function>(Function*& function, const char* name) {
    function = reinterpret_cast<Function*>(definition_for(importer, name));
    return function != nullptr;
  };
  find(mpi.type_get_envelope_c, "PMPI_Type_get_envelope_c");
  find(mpi.win_shared_query, "PMPI_Win_shared_query");
  return find(mpi.comm_rank, "PMPI_Comm_rank") && find(mpi.comm_size, "PMPI_Comm_size") &&
         find(mpi.comm_remote_size, "PMPI_Comm_remote_size") &&
         find(mpi.comm_test_inter, "PMPI_Comm_test_inter") &&
         find(mpi.topo_test, "PMPI_Topo_test") && find(mpi.cartdim_get, "PMPI_Cartdim_get") &&
         find(mpi.graph_neighbors_count, "PMPI_Graph_neighbors_count") &&
         find(mpi.cart_shift, "PMPI_Cart_shift") &&
         find(mpi.graph_neighbors, "PMPI_Graph_neighbors") &&
         find(mpi.dist_graph_neighbors, "PMPI_Dist_graph_neighbors") &&
         find(mpi.dist_graph_neighbors_count, "PMPI_Dist_graph_neighbors_count") &&
         find(mpi.type_size, "PMPI_Type_size_x") &&
         find(mpi.type_get_extent, "PMPI_Type_get_extent_x") &&
         find(mpi.type_get_true_extent, "PMPI_Type_get_true_extent_x") &&
         find(mpi.type_get_envelope, "PMPI_Type_get_envelope") &&
         find(mpi.type_get_contents, "PMPI_Type_get_contents") &&
         find(mpi.type_free, "PMPI_Type_free");
}

// The library for the standard ABI of MPI 5 has other constants, whoever has built it.
bool has_standard_abi(const void* routine) {
  return module_holding(routine).value_or(LoadedModule()).soname().starts_with("libmpi_abi");
}

}  // namespace

std::size_t Implementation::bytes_in(Word status) const {
  const auto* fields = pointer<const std::uint32_t>(status);
  if (!is_mpich) return fields[3] != 0 ? 0 : pointer<const std::size_t>(status)[2];
  return (fields[1] & 1) != 0 ? 0 : fields[0] + (std::size_t{fields[1] >> 1} << 32);
}

bool recognise(const LoadedModule& importer) {
  const void* rank = definition_for(importer, "PMPI_Comm_rank");
  if (!known && rank && !has_standard_abi(rank)) {
    std::optional<Implementation> found = constants_for(importer);
    if (found && bind_queries(*found, importer)) known = new Implementation(*found);
  }
  if (known && reinterpret_cast<void*>(implementation().comm_rank) == rank) return true;
  static constinit std::atomic<bool> said = false;
  if (Session* session = Session::running(); session && !said.exchange(true)) {
    session->leave_unchecked({"the buffers that go to MPI",
                              "mapsan follows one library for each process, which must have the "
                              "binary interface of Open MPI or of MPICH"});
  }
  return false;
}

const Implementation& implementation() { return *known; }

}  // namespace mapsan::mpi
