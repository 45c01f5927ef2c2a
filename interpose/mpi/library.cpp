#include "interpose/mpi/library.h"

#include <array>
#include <atomic>
#include <optional>

#include "interpose/redirects.h"
#include "interpose/session.h"

namespace mapsan::mpi {
namespace {

constinit std::atomic<const Implementation*> known = nullptr;

constexpr auto kTraditionalCombiners = [] {
  using enum Combiner;
  return std::array{predefined, same_bytes, contiguous, vector,         hvector,
                    hvector,    indexed,    hindexed,   hindexed,       indexed_block,
                    structure,  structure,  subarray,   unknown,        predefined,
                    predefined, predefined, same_bytes, hindexed_block, predefined};
}();
constexpr auto kStandardCombiners = [] {
  using enum Combiner;
  return std::array{predefined, same_bytes,    contiguous,     vector,     hvector,   indexed,
                    hindexed,   indexed_block, hindexed_block, structure,  subarray,  unknown,
                    predefined, predefined,    predefined,     same_bytes, predefined};
}();
constexpr Handle kStandardByte = 0x247;

// A library that translates between interfaces has the other library's routines beside it, which say nothing.
std::optional<Abi> abi_of(const LoadedModule& library, const LoadedModule& importer) {
  const auto own = [&](const char* name) {
    void* found = definition_for(importer, name);
    return library.contains(HostAddress(found).value()) ? found : nullptr;
  };
  if (library.soname().starts_with("libmpi_abi")) {
    // The name alone may be that of a draft, or of a later version with other constants.
    const auto get_version = reinterpret_cast<int (*)(int*, int*)>(own("PMPI_Abi_get_version"));
    int major = 0, minor = 0;
    if (get_version && own("PMPI_Abi_get_fortran_info")) get_version(&major, &minor);
    return major == 1 ? std::optional(Abi::standard) : std::nullopt;
  }
  if (own("OMPI_C_MPI_DUP_FN")) return Abi::open_mpi;
  if (own("MPIR_Dup_fn")) return Abi::mpich;
  return {};
}

Implementation constants_for(Abi abi, const LoadedModule& importer) {
  const auto address = [&](const char* name) {
    return reinterpret_cast<Word>(definition_for(importer, name));
  };
  if (abi == Abi::standard) {
    return Implementation{.abi = abi,
                          .in_place = 1,
                          .status_ignore = 0,
                          .status_size = 32,
                          .proc_null = -3,
                          .root = -4,
                          .order_c = 12,
                          .first_combiner = 101,
                          .combiners = kStandardCombiners,
                          .cartesian = 211,
                          .graph = 212,
                          .no_put = 4096,
                          .no_precede = 2048,
                          .no_op = 0x3d,
                          .null_type = 0x200,
                          .null_comm = 0x100};
  }
  if (abi == Abi::open_mpi) {
    return Implementation{.abi = abi,
                          .in_place = 1,
                          .status_ignore = 0,
                          .status_size = 24,
                          .proc_null = -2,
                          .root = -4,
                          .order_c = 0,
                          .first_combiner = 0,
                          .combiners = kTraditionalCombiners,
                          .cartesian = 1,
                          .graph = 2,
                          .no_put = 4,
                          .no_precede = 2,
                          .no_op = address("ompi_mpi_op_no_op"),
                          .null_type = address("ompi_mpi_datatype_null"),
                          .null_comm = address("ompi_mpi_comm_null")};
  }
  return Implementation{.abi = abi,
                        .in_place = UINTPTR_MAX,
                        .status_ignore = 1,
                        .status_size = 20,
                        .proc_null = -1,
                        .root = -3,
                        .order_c = 56,
                        .first_combiner = 1,
                        .combiners = kTraditionalCombiners,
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
  if (find(mpi.type_get_contents_c, "PMPI_Type_get_contents_c"))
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
         find(mpi.type_free, "PMPI_Type_free") && find(mpi.test_cancelled, "PMPI_Test_cancelled") &&
         find(mpi.get_elements, "PMPI_Get_elements_x");
}

}  // namespace

std::size_t Implementation::bytes_in(Word status) const {
  if (abi == Abi::standard) {
    // Each library keeps the length in a way of its own.
    int is_cancelled = 0;
    std::int64_t bytes = 0;
    test_cancelled(status, &is_cancelled);
    if (is_cancelled == 0) get_elements(status, kStandardByte, &bytes);
    return std::max<std::int64_t>(bytes, 0);
  }
  const auto* fields = pointer<const std::uint32_t>(status);
  if (abi == Abi::open_mpi) return fields[3] != 0 ? 0 : pointer<const std::size_t>(status)[2];
  return (fields[1] & 1) != 0 ? 0 : fields[0] + (std::size_t{fields[1] >> 1} << 32);
}

bool recognise(const LoadedModule& importer) {
  const void* rank = definition_for(importer, "PMPI_Comm_rank");
  const std::optional<LoadedModule> library = known ? std::nullopt : module_holding(rank);
  if (const std::optional<Abi> abi = library ? abi_of(*library, importer) : std::nullopt) {
    Implementation found = constants_for(*abi, importer);
    if (bind_queries(found, importer)) known = new Implementation(found);
  }
  if (known && reinterpret_cast<void*>(implementation().comm_rank) == rank) return true;
  static constinit std::atomic<bool> said = false;
  if (Session* session = Session::running(); session && !said.exchange(true)) {
    session->leave_unchecked({"the buffers that go to MPI",
                              "mapsan follows one library for each process, which must have the "
                              "binary interface of Open MPI, of MPICH or of MPI 5"});
  }
  return false;
}

const Implementation& implementation() { return *known; }

}  // namespace mapsan::mpi
