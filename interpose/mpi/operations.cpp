// How long MPI has a buffer: until the call returns, its request completes or its window is synchronised.
#include <absl/container/inlined_vector.h>

#include "interpose/libc/bypass.h"
#include "interpose/mpi/call.h"
#include "interpose/mpi/partitions.h"
#include "interpose/mpi/windows.h"
#include "interpose/pending.h"

namespace mapsan::mpi {
namespace {

using Kind = pending::Key::Kind;

class Operation {
 public:
  explicit Operation(Call& call) : call_(call) {}

  int run() {
    switch (call_.routine.action) {
      case Action::define_partitions:
        return define_partitions();
      case Action::send_partitions:
        partitions::send(call_);
        return forward();
      case Action::ask_for_partition:
        return ask_for_partition();
      case Action::start:
        return start();
      case Action::complete:
        return complete();
      case Action::free_request:
        return free_request();
      case Action::expose_memory:
      case Action::expose_shared_memory:
        return expose_memory();
      case Action::withdraw_memory:
      case Action::complete_accesses:
      case Action::free_window:
        return synchronise_window();
      case Action::complete_file:
        return complete_file();
      case Action::initialize:
        return initialize();
      case Action::finalize:
        return finalize();
      case Action::expose_window:
      case Action::end_exposure:
      case Action::synchronise:
        return forward();
      default:
        return call_.has('q') ? with_request() : without_request();
    }
  }

 private:
  int forward() {
    const int error = forward_transfer(scope_, [&] { return call_.forward(); });
    if (error == 0) windows::after_call(call_);
    return error;
  }

  // A message may be shorter than its buffer, and only its status tells.
  void ask_for_statuses(std::size_t count) {
    if (call_.word('s') != mpi_.status_ignore) return;
    own_statuses_.resize(count * mpi_.status_size / sizeof(Word) + 1);
    call_.arguments.at(call_.position('s')) = reinterpret_cast<Word>(own_statuses_.data());
  }
  [[nodiscard]] std::size_t bytes_in_status(std::size_t index = 0) const {
    return mpi_.bytes_in(call_.word('s') + index * mpi_.status_size);
  }

  [[nodiscard]] std::shared_ptr<Transfer> lend(CallBuffers buffers) const {
    return std::make_shared<Transfer>(std::move(buffers), call_.pc);
  }

  int without_request() {
    const bool outlasts_call = call_.has('h') || (call_.has('f') && !call_.has('s'));
    CallBuffers buffers = buffers_of(call_);
    if (buffers.empty()) return forward();
    const bool counts_bytes = call_.has('s') && !buffers.incoming.empty();
    if (counts_bytes) ask_for_statuses(1);
    std::shared_ptr<Transfer> transfer = lend(std::move(buffers));
    if (const int error = forward()) return error;
    if (!outlasts_call) {
      transfer->arrived(counts_bytes ? bytes_in_status() : Transfer::kAllBytes, call_.pc);
    } else if (call_.has('h')) {
      pending::add({Kind::window_access, call_.handle('h'), target()}, {std::move(transfer)});
    } else {
      pending::add({Kind::file, call_.word('f')}, {std::move(transfer)});
    }
    return 0;
  }

  int with_request() {
    CallBuffers buffers = buffers_of(call_);
    if (buffers.empty()) return forward();
    // MPICH leaves the status of MPI_Isendrecv unset.
    const bool counts_bytes = call_.routine.action == Action::direct && call_.has('B') &&
                              !call_.has('b') && !call_.has('h');
    if (call_.routine.persistent) {
      if (const int error = forward()) return error;
      pending::define(request(0), {std::move(buffers), counts_bytes});
      return 0;
    }
    std::shared_ptr<Transfer> transfer = lend(std::move(buffers));
    if (const int error = forward()) return error;
    pending::add({Kind::request, request(0)}, {std::move(transfer), counts_bytes});
    return 0;
  }

  int define_partitions() {
    if (const int error = forward()) return error;
    if (std::optional<CallBuffers> buffers = partitions::define(request(0), call_))
      pending::define(request(0), {std::move(*buffers)});
    return 0;
  }

  int ask_for_partition() {
    if (const int error = forward()) return error;
    if (*pointer<int>(call_.word('g')) != 0) partitions::receive_one(call_);
    return 0;
  }

  [[nodiscard]] int request_count() const {
    if (call_.has('Q')) return 1;
    if (call_.word('q') == 0) return 0;
    return call_.has('n') ? std::max(call_.number('n'), 0) : 1;
  }
  [[nodiscard]] Handle request(int index) const {
    return call_.has('Q') ? call_.handle('Q') : mpi_.handle_at(call_.word('q'), index);
  }

  int start() {
    struct Started {
      int index;
      Handle request;
      pending::Persistent definition;
      std::shared_ptr<Transfer> transfer;
    };
    std::vector<Started> all;
    for (int index = 0; index < request_count(); ++index) {
      std::optional<pending::Persistent> definition = pending::definition(request(index));
      if (!definition) continue;
      CallBuffers buffers = definition->buffers;
      buffers.routine = call_.routine.name.view();
      all.push_back({index, request(index), std::move(*definition), lend(std::move(buffers))});
    }
    if (const int error = forward()) return error;
    for (Started& each : all) {
      const Handle now = request(each.index);
      partitions::start(now);
      pending::add({Kind::request, now}, {std::move(each.transfer), each.definition.counts_bytes});
      // Open MPI replaces a request whose last buffered message is still on its way.
      if (now == each.request) continue;
      pending::undefine(each.request);
      pending::define(now, std::move(each.definition));
    }
    return 0;
  }

  int complete() {
    const int count = request_count();
    if (count == 0 || !pending::any(Kind::request)) return forward();
    absl::InlinedVector<Handle, 16> before(count);
    for (int index = 0; index < count; ++index) before[index] = request(index);
    ask_for_statuses(count);
    if (const int error = forward()) {
      for (int index = 0; index < count; ++index) {
        if (request(index) != before[index]) pending::take({Kind::request, before[index]});
      }
      return error;
    }
    if (call_.has('g') && *pointer<int>(call_.word('g')) == 0) return 0;
    const int done = call_.has('j') ? *pointer<int>(call_.word('j')) : call_.has('i') ? 1 : count;
    for (int place = 0; place < done; ++place) {
      const int index = call_.has('i') ? pointer<int>(call_.word('i'))[place] : place;
      if (index < 0 || index >= count) continue;
      if (const auto entry = pending::take({Kind::request, before[index]})) {
        entry->transfer->arrived(entry->counts_bytes ? bytes_in_status(place) : Transfer::kAllBytes,
                                 call_.pc);
        partitions::complete(before[index], call_);
      }
    }
    return 0;
  }

  int free_request() {
    if (request_count() == 0) return forward();
    pending::undefine(request(0));
    partitions::undefine(request(0));
    if (auto entry = pending::take({Kind::request, request(0)}))
      pending::abandon(std::move(*entry));
    return forward();
  }

  // Other processes may read and write a window's memory at any time, so it stays lent.
  int expose_memory() {
    const auto lend_all = [&](std::vector<HostRange> memory) {
      std::erase_if(memory, [](HostRange range) { return range.empty() || range.wraps(); });
      return lend({.routine = call_.routine.name.view(), .other = std::move(memory)});
    };
    const auto own_part = [&](Word base) { return HostRange{HostAddress(base), call_.word('z')}; };
    const bool is_shared = call_.routine.action == Action::expose_shared_memory;
    std::shared_ptr<Transfer> transfer =
        call_.has('m') ? lend_all({own_part(call_.word('m'))}) : nullptr;
    if (const int error = forward()) return error;
    const Word base = transfer ? call_.word('m') : *pointer<Word>(call_.word('M'));
    if (!transfer)
      transfer = lend_all(is_shared ? parts_of_all_ranks() : std::vector{own_part(base)});
    windows::add(window(), transfer->buffers.other, is_shared);
    pending::add({Kind::window_memory, window(), base}, {std::move(transfer)});
    return 0;
  }

  // The program need not ask for the other ranks' parts of a shared window, which may follow its own.
  [[nodiscard]] std::vector<HostRange> parts_of_all_ranks() const {
    int ranks = 0;
    mpi_.comm_size(call_.handle('c'), &ranks);
    std::vector<HostRange> parts;
    for (int rank = 0; mpi_.win_shared_query && rank < ranks; ++rank) {
      std::int64_t size = 0;
      int unit = 0;
      void* base = nullptr;
      mpi_.win_shared_query(window(), rank, &size, &unit, &base);
      parts.push_back({HostAddress(base), static_cast<std::size_t>(size)});
    }
    return parts;
  }

  [[nodiscard]] Handle window() const {
    if (call_.has('h')) return call_.handle('h');
    return call_.word('H') == 0 ? 0 : mpi_.handle_at(call_.word('H'));
  }
  [[nodiscard]] Word target() const { return static_cast<unsigned>(call_.number('p')); }

  // The entries are taken first, since another thread may begin an access that this call does not end.
  int synchronise_window() {
    const Action action = call_.routine.action;
    // MPI_Win_free replaces the handle.
    const Handle handle = window();
    std::vector<pending::Entry> memory, accesses;
    if (action == Action::withdraw_memory) {
      memory = pending::take_all(Kind::window_memory, handle, call_.word('m'));
    } else {
      if (action == Action::free_window) memory = pending::take_all(Kind::window_memory, handle);
      accesses = pending::take_all(Kind::window_access, handle,
                                   call_.has('p') ? std::optional(target()) : std::nullopt);
    }
    if (const int error = forward()) return error;
    if (action == Action::withdraw_memory) windows::remove(handle, HostAddress(call_.word('m')));
    if (action == Action::free_window) windows::remove(handle);
    for (const pending::Entry& entry : accesses)
      entry.transfer->arrived(Transfer::kAllBytes, call_.pc);
    return 0;
  }

  int complete_file() {
    const std::optional<pending::Entry> entry = pending::take({Kind::file, call_.word('f')});
    ask_for_statuses(1);
    if (const int error = forward()) return error;
    if (entry) entry->transfer->arrived(bytes_in_status(), call_.pc);
    return 0;
  }

  int initialize() {
    const int error = forward();
    heap::notice_bypass();
    return error;
  }

  int finalize() {
    const int error = forward();
    pending::end_all_of_mpi();
    return error;
  }

  HookScope scope_;
  Call& call_;
  const Implementation& mpi_ = implementation();
  absl::InlinedVector<Word, 16> own_statuses_;
};

}  // namespace

int carry_out(Call& call) { return Operation(call).run(); }

}  // namespace mapsan::mpi
