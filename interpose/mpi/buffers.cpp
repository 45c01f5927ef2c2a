// Which bytes a call of MPI uses. Arguments that MPI ignores in this process are not looked at.
#include <optional>

#include "interpose/mpi/call.h"
#include "interpose/mpi/datatypes.h"

namespace mapsan::mpi {
namespace {

using Ranges = std::vector<HostRange>;

// The outgoing or the incoming buffer of a call. It may have a block for each process.
class Side {
 public:
  Side(const Call& call, bool incoming, CallBuffers& buffers)
      : call_(call), incoming_(incoming), buffers_(buffers) {
    buffer = call.word(call.has('x') ? 'x' : own('b'));
  }

  [[nodiscard]] bool exists() const { return call_.has('x') || call_.has(own('b')); }
  [[nodiscard]] bool is_in_place() const { return buffer == implementation().in_place; }
  [[nodiscard]] bool has_null_peer() const {
    const char letter = call_.has(own('p')) ? own('p') : 'p';
    return call_.has(letter) && call_.number(letter) == implementation().proc_null;
  }

  [[nodiscard]] std::int64_t count(int block = 0) const {
    if (call_.has(own('v'))) return element(own('v'), block, call_.large);
    const char letter = shared('n');
    if (!call_.has(letter)) return 1;
    return call_.large ? static_cast<std::int64_t>(call_.word(letter)) : call_.number(letter);
  }

  // So many elements from the start of the buffer.
  void add_elements(Ranges& ranges, std::int64_t elements) {
    if (elements > 0) add(ranges, type(0), HostAddress(buffer), elements);
  }
  void add_whole(Ranges& ranges) { add_elements(ranges, count()); }

  void add_block(Ranges& ranges, int block) {
    const std::int64_t elements = count(block);
    if (elements <= 0) return;
    const Datatype& of_block = type(block);
    std::int64_t offset = block * elements;
    if (call_.has(own('a'))) offset = element(own('a'), block, true);
    if (call_.has(own('d'))) offset = element(own('d'), block, call_.large);
    // With a type for each block, the displacements are in bytes.
    if (!call_.has(own('w'))) offset *= of_block.extent();
    add(ranges, of_block, HostAddress(buffer) + offset, elements);
  }
  // Block `kept` stays where it is, though MPI may look at it.
  void add_blocks(Ranges& ranges, int blocks, int kept = -1) {
    for (int block = 0; block < blocks; ++block)
      add_block(block == kept ? buffers_.other : ranges, block);
  }

  Word buffer;

 private:
  [[nodiscard]] char own(char letter) const {
    return incoming_ ? static_cast<char>(letter - 'a' + 'A') : letter;
  }
  [[nodiscard]] char shared(char letter) const {
    return call_.has(own(letter)) ? own(letter) : letter;
  }
  [[nodiscard]] std::int64_t element(char letter, int index, bool wide) const {
    const Word array = call_.word(letter);
    if (array == 0) return 0;
    return wide ? pointer<std::int64_t>(array)[index] : pointer<int>(array)[index];
  }

  const Datatype& type(int block) {
    if (call_.has(own('w'))) {
      const Word types = call_.word(own('w'));
      return type_.emplace(types == 0 ? 0 : implementation().handle_at(types, block));
    }
    return type_ ? *type_ : type_.emplace(call_.handle(shared('t')));
  }

  void add(Ranges& ranges, const Datatype& of_elements, HostAddress origin, std::int64_t elements) {
    if (of_elements.append_to(ranges, origin, elements)) return;
    buffers_.other.push_back(of_elements.hull(origin, elements));
    buffers_.has_unknown_layout = true;
  }

  const Call& call_;
  bool incoming_;
  CallBuffers& buffers_;
  std::optional<Datatype> type_;
};

// This process's place in a collective.
struct Group {
  explicit Group(const Call& call) {
    const Implementation& mpi = implementation();
    const Handle comm = call.handle('c');
    int is_inter = 0;
    mpi.comm_test_inter(comm, &is_inter);
    mpi.comm_rank(comm, &rank);
    mpi.comm_size(comm, &size);
    peers = size;
    if (is_inter != 0) mpi.comm_remote_size(comm, &peers);
    if (!call.has('r')) return;
    const int root = call.number('r');
    is_root = root == (is_inter != 0 ? mpi.root : rank);
    contributes = is_inter == 0 || root >= 0;
  }

  int rank = 0, size = 0;
  // On an intercommunicator, the size of the other group.
  int peers = 0;
  bool is_root = false;
  // Whether it has a block of its own to give to the root or to get from it.
  bool contributes = true;
};

// In the order of their blocks.
struct Neighbours {
  std::vector<int> sources, destinations;
};

Neighbours neighbours_of(Handle comm, int rank) {
  const Implementation& mpi = implementation();
  int topology = kUndefined, count = 0;
  mpi.topo_test(comm, &topology);
  std::vector<int> ranks;
  if (topology == mpi.cartesian) {
    mpi.cartdim_get(comm, &count);
    for (int axis = 0; axis < count; ++axis) {
      int before = 0, after = 0;
      mpi.cart_shift(comm, axis, 1, &before, &after);
      ranks.insert(ranks.end(), {before, after});
    }
  } else if (topology == mpi.graph) {
    mpi.graph_neighbors_count(comm, rank, &count);
    ranks.resize(count);
    mpi.graph_neighbors(comm, rank, count, ranks.data());
  } else if (topology != kUndefined) {
    int outgoing = 0, weighted = 0;
    mpi.dist_graph_neighbors_count(comm, &count, &outgoing, &weighted);
    // MPI wants arrays even for no neighbours.
    Neighbours found{std::vector<int>(count + 1), std::vector<int>(outgoing + 1)};
    Neighbours weights = found;
    mpi.dist_graph_neighbors(comm, count, found.sources.data(), weights.sources.data(), outgoing,
                             found.destinations.data(), weights.destinations.data());
    found.sources.pop_back();
    found.destinations.pop_back();
    return found;
  }
  return {ranks, ranks};
}

class Decoder {
 public:
  Decoder(const Call& call, CallBuffers& buffers)
      : call_(call),
        sent_(buffers.outgoing),
        filled_(buffers.incoming),
        lent_(buffers.other),
        out_(call, false, buffers),
        in_(call, true, buffers) {}

  void decode() {
    using enum Action;
    const Action action = call_.routine.action;
    if (action == direct) return between_two();
    if (action == pack) return packing(out_, sent_, in_, filled_);
    if (action == unpack) return packing(in_, filled_, out_, lent_);
    if (!implementation().is_valid(call_.handle('c'))) return;
    const Group group(call_);
    if (action == neighbour_gather || action == neighbour_to_all) return with_neighbours(group);
    if (call_.has('r')) return with_root(group);
    among_all(group);
  }

 private:
  void between_two() {
    const bool only_fetches = call_.has('o') && call_.handle('o') == implementation().no_op;
    if (out_.exists() && !out_.has_null_peer() && !only_fetches) {
      out_.add_whole(sent_);
      if (call_.has('y')) {
        out_.buffer = call_.word('y');
        out_.add_whole(sent_);
      }
    }
    // Open MPI over UCX loads the operand of MPI_Fetch_and_op even so.
    if (only_fetches && !call_.has('n')) out_.add_whole(lent_);
    if (in_.exists() && !in_.has_null_peer()) in_.add_whole(filled_);
  }

  void packing(Side& typed, Ranges& typed_ranges, const Side& packed, Ranges& packed_ranges) {
    const int* position = pointer<int>(call_.word('k'));
    if (!position) return;
    typed.add_whole(typed_ranges);
    std::size_t size = 0;
    for (const HostRange range : typed_ranges) size += range.size;
    const std::int64_t offset = call_.large ? *pointer<std::int64_t>(call_.word('k')) : *position;
    packed_ranges.push_back({HostAddress(packed.buffer) + offset, size});
  }

  void with_root(const Group& group) {
    const auto own_block_if = [&](bool in_place) { return in_place ? group.rank : -1; };
    switch (call_.routine.action) {
      case Action::broadcast:
        if (group.is_root || group.contributes) out_.add_whole(group.is_root ? sent_ : filled_);
        return;
      case Action::gather:
        if (group.contributes && !out_.is_in_place()) out_.add_whole(sent_);
        if (group.is_root) in_.add_blocks(filled_, group.peers, own_block_if(out_.is_in_place()));
        return;
      case Action::scatter:
        if (group.is_root) out_.add_blocks(sent_, group.peers, own_block_if(in_.is_in_place()));
        if (group.contributes && !in_.is_in_place()) in_.add_whole(filled_);
        return;
      default:
        if (group.contributes) input().add_whole(sent_);
        if (group.is_root) in_.add_whole(filled_);
    }
  }

  void among_all(const Group& group) {
    const int kept = out_.is_in_place() ? group.rank : -1;
    switch (call_.routine.action) {
      case Action::all_gather:
        out_.is_in_place() ? in_.add_block(sent_, group.rank) : out_.add_whole(sent_);
        return in_.add_blocks(filled_, group.peers, kept);
      case Action::all_to_all:
        input().add_blocks(sent_, group.peers, kept);
        return in_.add_blocks(filled_, group.peers, kept);
      case Action::reduce_scatter: {
        std::int64_t total = 0;
        for (int block = 0; block < group.size; ++block) total += in_.count(block);
        input().add_elements(sent_, total);
        return in_.add_elements(filled_, in_.count(group.rank));
      }
      default:
        input().add_whole(sent_);
        if (call_.routine.action != Action::exclusive_scan || group.rank != 0)
          in_.add_whole(filled_);
    }
  }

  // The block of a neighbour that is MPI_PROC_NULL is not used.
  void with_neighbours(const Group& group) {
    const Neighbours neighbours = neighbours_of(call_.handle('c'), group.rank);
    const auto exists = [](int rank) { return rank != implementation().proc_null; };
    const auto add_blocks = [&](Side& side, Ranges& ranges, const std::vector<int>& ranks) {
      for (int block = 0; block < std::ssize(ranks); ++block) {
        if (exists(ranks[block])) side.add_block(ranges, block);
      }
    };
    if (call_.routine.action == Action::neighbour_to_all) {
      add_blocks(out_, sent_, neighbours.destinations);
    } else if (std::ranges::any_of(neighbours.destinations, exists)) {
      out_.add_whole(sent_);
    }
    add_blocks(in_, filled_, neighbours.sources);
  }

  Side& input() { return out_.is_in_place() ? in_ : out_; }

  const Call& call_;
  Ranges& sent_;
  Ranges& filled_;
  Ranges& lent_;
  Side out_, in_;
};

}  // namespace

CallBuffers buffers_of(const Call& call) {
  CallBuffers buffers{call.routine.name.view(),
                      call.has('f') ? Buffer::Use::written_to_file : Buffer::Use::sent};
  Decoder(call, buffers).decode();
  for (Ranges* ranges : {&buffers.outgoing, &buffers.incoming, &buffers.other})
    std::erase_if(*ranges, [](HostRange range) { return range.empty() || range.wraps(); });
  return buffers;
}

}  // namespace mapsan::mpi
