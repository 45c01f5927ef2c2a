#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <string_view>

// The one table of the MPI routines that mapsan follows.
namespace mapsan::mpi {

enum class Action : std::uint8_t {
  // These have buffers.
  direct,
  broadcast,
  gather,
  scatter,
  all_gather,
  all_to_all,
  reduce,
  all_reduce,
  exclusive_scan,
  reduce_scatter,
  neighbour_gather,
  neighbour_to_all,
  pack,
  unpack,
  // These begin or end what other routines have set up.
  define_partitions,
  send_partitions,
  ask_for_partition,
  start,
  complete,
  free_request,
  expose_memory,
  expose_shared_memory,
  withdraw_memory,
  complete_accesses,
  free_window,
  complete_file,
  initialize,
  finalize,
  // These only tell when other ranks may store into windows, and when they have done so.
  expose_window,
  end_exposure,
  synchronise,
};

// `parameters` has one letter for each. Of a pair, the small letter is for the outgoing buffer and the
// capital for the incoming one; a count or a type that has no partner serves both.
//   b B  buffer      n N  count          t T  datatype     p P  rank of the other process
//   v V  counts      d D  displacements  w W  datatypes    a A  displacements as MPI_Aint
//   x    a buffer that is sent and then replaced           y    a second outgoing buffer
//   c    communicator    r  root      o  operation         k    position in packed data
//   q    requests        s  statuses  g  flag              i    indices    j  number of indices
//   h    window          H  its address   m  memory        M    its address    z  its size
//   e    assertions about puts into the own window
//   Q    one request, by value         l  number of partitions    u U  first and last partition
//   f    file            .  anything else
struct Row {
  std::string_view name;
  Action action;
  std::string_view parameters;
  // Whether there are also MPI_Iname and MPI_Name_init, which end in a request instead of a status.
  bool nonblocking = false;
  bool persistent = false;
};

constexpr Row point_to_point(std::string_view name, std::string_view parameters) {
  return {name, Action::direct, parameters, true, true};
}
constexpr Row collective(std::string_view name, Action action, std::string_view parameters) {
  return {name, action, parameters, true, true};
}

inline constexpr std::array kRows = [] {
  using enum Action;
  return std::to_array<Row>({
      point_to_point("Send", "bntp.c"),
      point_to_point("Bsend", "bntp.c"),
      point_to_point("Rsend", "bntp.c"),
      point_to_point("Ssend", "bntp.c"),
      point_to_point("Recv", "BNTP.cs"),
      {"Mrecv", direct, "BNT.s", true},
      {"Sendrecv", direct, "bntp.BNTP.cs", true},
      {"Sendrecv_replace", direct, "xntp.P.cs", true},
      {"Pack", pack, "bntB.kc"},
      {"Unpack", unpack, "b.kBNTc"},

      collective("Bcast", broadcast, "xntrc"),
      collective("Gather", gather, "bntBNTrc"),
      collective("Gatherv", gather, "bntBVDTrc"),
      collective("Scatter", scatter, "bntBNTrc"),
      collective("Scatterv", scatter, "bvdtBNTrc"),
      collective("Allgather", all_gather, "bntBNTc"),
      collective("Allgatherv", all_gather, "bntBVDTc"),
      collective("Alltoall", all_to_all, "bntBNTc"),
      collective("Alltoallv", all_to_all, "bvdtBVDTc"),
      collective("Alltoallw", all_to_all, "bvdwBVDWc"),
      collective("Reduce", reduce, "bBnt.rc"),
      collective("Allreduce", all_reduce, "bBnt.c"),
      collective("Scan", all_reduce, "bBnt.c"),
      collective("Exscan", exclusive_scan, "bBnt.c"),
      collective("Reduce_scatter", reduce_scatter, "bBVt.c"),
      collective("Reduce_scatter_block", reduce_scatter, "bBnt.c"),
      collective("Neighbor_allgather", neighbour_gather, "bntBNTc"),
      collective("Neighbor_allgatherv", neighbour_gather, "bntBVDTc"),
      collective("Neighbor_alltoall", neighbour_to_all, "bntBNTc"),
      collective("Neighbor_alltoallv", neighbour_to_all, "bvdtBVDTc"),
      collective("Neighbor_alltoallw", neighbour_to_all, "bvawBVAWc"),

      {"Put", direct, "bntp...h"},
      {"Rput", direct, "bntp...hq"},
      {"Get", direct, "BNTp...h"},
      {"Rget", direct, "BNTp...hq"},
      {"Accumulate", direct, "bntp...oh"},
      {"Raccumulate", direct, "bntp...ohq"},
      {"Get_accumulate", direct, "bntBNTp...oh"},
      {"Rget_accumulate", direct, "bntBNTp...ohq"},
      {"Fetch_and_op", direct, "bBtp.oh"},
      {"Compare_and_swap", direct, "byBtp.h"},
      {"Win_create", expose_memory, "mz...H"},
      {"Win_allocate", expose_memory, "z...MH"},
      {"Win_allocate_shared", expose_shared_memory, "z..cMH"},
      {"Win_attach", expose_memory, "hmz"},
      {"Win_detach", withdraw_memory, "hm"},
      {"Win_fence", complete_accesses, "eh"},
      {"Win_complete", complete_accesses, "h"},
      {"Win_unlock", complete_accesses, "ph"},
      {"Win_unlock_all", complete_accesses, "h"},
      {"Win_flush", complete_accesses, "ph"},
      {"Win_flush_all", complete_accesses, "h"},
      {"Win_flush_local", complete_accesses, "ph"},
      {"Win_flush_local_all", complete_accesses, "h"},
      {"Win_free", free_window, "H"},
      {"Win_post", expose_window, ".eh"},
      {"Win_wait", end_exposure, "h"},
      {"Win_test", end_exposure, "hg"},
      {"Win_start", synchronise, "..h"},
      {"Win_lock", synchronise, "...h"},
      {"Win_lock_all", synchronise, ".h"},
      {"Win_sync", synchronise, "h"},
      {"Barrier", synchronise, "."},
      {"Probe", synchronise, "...."},
      {"Iprobe", synchronise, "....."},
      {"Mprobe", synchronise, "....."},
      {"Improbe", synchronise, "......"},

      {"File_write", direct, "fbnts", true},
      {"File_write_all", direct, "fbnts", true},
      {"File_write_shared", direct, "fbnts", true},
      {"File_write_ordered", direct, "fbnts"},
      {"File_write_at", direct, "f.bnts", true},
      {"File_write_at_all", direct, "f.bnts", true},
      {"File_write_all_begin", direct, "fbnt"},
      {"File_write_ordered_begin", direct, "fbnt"},
      {"File_write_at_all_begin", direct, "f.bnt"},
      {"File_write_all_end", complete_file, "f.s"},
      {"File_write_ordered_end", complete_file, "f.s"},
      {"File_write_at_all_end", complete_file, "f.s"},
      {"File_read", direct, "fBNTs", true},
      {"File_read_all", direct, "fBNTs", true},
      {"File_read_shared", direct, "fBNTs", true},
      {"File_read_ordered", direct, "fBNTs"},
      {"File_read_at", direct, "f.BNTs", true},
      {"File_read_at_all", direct, "f.BNTs", true},
      {"File_read_all_begin", direct, "fBNT"},
      {"File_read_ordered_begin", direct, "fBNT"},
      {"File_read_at_all_begin", direct, "f.BNT"},
      {"File_read_all_end", complete_file, "f.s"},
      {"File_read_ordered_end", complete_file, "f.s"},
      {"File_read_at_all_end", complete_file, "f.s"},

      {"Psend_init", define_partitions, "blntp...q"},
      {"Precv_init", define_partitions, "Blntp...q"},
      {"Pready", send_partitions, "uQ"},
      {"Pready_range", send_partitions, "uUQ"},
      {"Pready_list", send_partitions, "niQ"},
      {"Parrived", ask_for_partition, "Qug"},

      {"Start", start, "q"},
      {"Startall", start, "nq"},
      {"Wait", complete, "qs"},
      {"Waitall", complete, "nqs"},
      {"Waitany", complete, "nqis"},
      {"Waitsome", complete, "nqjis"},
      {"Test", complete, "qgs"},
      {"Testall", complete, "nqgs"},
      {"Testany", complete, "nqigs"},
      {"Testsome", complete, "nqjis"},
      {"Request_get_status", complete, "Qgs"},
      {"Request_get_status_all", complete, "nqgs"},
      {"Request_get_status_any", complete, "nqigs"},
      {"Request_get_status_some", complete, "nqjis"},
      {"Request_free", free_request, "q"},
      {"Init", initialize, ".."},
      {"Init_thread", initialize, "...."},
      {"Session_init", initialize, "..."},
      {"Finalize", finalize, ""},
  });
}();

// A string that can be put together while compiling.
template <std::size_t kRoom>
class Text {
 public:
  constexpr Text() = default;
  constexpr Text(std::initializer_list<std::string_view> parts) {
    for (const std::string_view part : parts) {
      for (const char letter : part) letters_[size_++] = letter;
    }
  }
  [[nodiscard]] constexpr std::string_view view() const { return {letters_.data(), size_}; }

 private:
  std::array<char, kRoom> letters_{};
  std::uint8_t size_ = 0;
};

constexpr std::size_t kMostParameters = 13;

struct Routine {
  Text<32> name;
  Text<kMostParameters> parameters;
  Action action = Action::direct;
  bool persistent = false;
};

// The rows, each with its nonblocking and its persistent form.
inline constexpr std::array kRoutines = [] {
  constexpr std::size_t kCount = kRows.size() + std::ranges::count(kRows, true, &Row::nonblocking) +
                                 std::ranges::count(kRows, true, &Row::persistent);
  std::array<Routine, kCount> routines;
  auto* next = routines.begin();
  for (const auto& [name, action, parameters, nonblocking, persistent] : kRows) {
    *next++ = {{"MPI_", name}, {parameters}, action};
    const std::string_view common = parameters.substr(0, parameters.find('s'));
    if (nonblocking && name.starts_with("File_")) {
      *next++ = {{"MPI_File_i", name.substr(5)}, {common, "q"}, action};
    } else if (nonblocking) {
      const char initial = static_cast<char>(name[0] - 'A' + 'a');
      *next++ = {{"MPI_I", {&initial, 1}, name.substr(1)}, {common, "q"}, action};
    }
    // A persistent collective has an info argument too.
    const std::string_view last = action == Action::direct ? "q" : ".q";
    if (persistent) *next++ = {{"MPI_", name, "_init"}, {common, last}, action, true};
  }
  return routines;
}();

}  // namespace mapsan::mpi
