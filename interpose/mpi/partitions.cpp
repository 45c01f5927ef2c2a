#include "interpose/mpi/partitions.h"

#include <map>
#include <memory>
#include <mutex>
#include <numeric>
#include <span>

#include "interpose/mpi/datatypes.h"
#include "interpose/pending.h"

namespace mapsan::mpi::partitions {
namespace {

// The part of a request's key under which they stay lent until it completes.
constexpr std::uintptr_t kSentPartitions = 1;

class Partitioned {
 public:
  explicit Partitioned(const Call& call)
      : is_incoming(call.has('B')),
        count(std::max(call.number('l'), 0)),
        begin_(call.word(is_incoming ? 'B' : 'b')),
        elements_(static_cast<std::int64_t>(call.word('n'))),
        type_(call.handle('t')) {}

  [[nodiscard]] HostRange hull() const {
    return count > 0 && elements_ > 0 ? type_.hull(begin_, count * elements_) : HostRange();
  }

  void send(std::span<const int> numbers, const Call& call) const {
    pending::add({pending::Key::Kind::request, call.handle('Q'), kSentPartitions},
                 {std::make_shared<Transfer>(buffers_of(numbers, call), call.pc)});
  }

  void start() {
    const std::scoped_lock held(receiving_);
    is_awaited_.assign(is_incoming ? count : 0, true);
  }

  // A partition arrives once. The program may have passed it on to a device before the request completes.
  void receive(std::vector<int> numbers, const Call& call) {
    // A second thread that asks for the same partition must not use it before the first has announced it.
    const std::scoped_lock held(receiving_);
    std::erase_if(numbers, [&](int number) {
      return number < 0 || number >= std::ssize(is_awaited_) || !is_awaited_[number];
    });
    if (numbers.empty()) return;
    for (const int number : numbers) is_awaited_[number] = false;
    Transfer(buffers_of(numbers, call), call.pc).arrived(Transfer::kAllBytes, call.pc);
  }

  // As far as they exist.
  [[nodiscard]] std::vector<int> numbers_between(int first, int last) const {
    first = std::max(first, 0);
    last = std::min(last, count - 1);
    std::vector<int> numbers(first <= last ? last - first + 1 : 0);
    std::iota(numbers.begin(), numbers.end(), first);
    return numbers;
  }

  const bool is_incoming;
  const int count;

 private:
  [[nodiscard]] CallBuffers buffers_of(std::span<const int> numbers, const Call& call) const {
    CallBuffers buffers{call.routine.name.view()};
    std::vector<HostRange>& ranges = is_incoming ? buffers.incoming : buffers.outgoing;
    for (const int number : numbers) {
      if (number < 0 || number >= count) continue;
      if (!type_.append_to(ranges, begin_ + (number * elements_ * type_.extent()), elements_))
        buffers.has_unknown_layout = true;
    }
    return buffers;
  }

  HostAddress begin_;
  // Of each partition.
  std::int64_t elements_;
  Datatype type_;
  std::mutex receiving_;
  std::vector<bool> is_awaited_;
};

using Requests = std::map<Handle, std::shared_ptr<Partitioned>>;
// Never destroyed, since MPI may be called to the very end.
constinit std::atomic<Requests*> all_requests = nullptr;

Lock& requests_lock() { return lock_named(LockName::pending_transfers); }

std::shared_ptr<Partitioned> find(Handle request) {
  if (!all_requests) return nullptr;
  const std::scoped_lock held(requests_lock());
  const auto found = all_requests.load()->find(request);
  return found == all_requests.load()->end() ? nullptr : found->second;
}

}  // namespace

std::optional<CallBuffers> define(Handle request, const Call& call) {
  if (call.number('p') == implementation().proc_null) return {};
  auto partitioned = std::make_shared<Partitioned>(call);
  const HostRange hull = partitioned->hull();
  if (hull.empty() || hull.wraps()) return {};
  // The program fills what it sends while the request is active, and those accesses must be seen.
  CallBuffers needed{call.routine.name.view()};
  if (partitioned->is_incoming) needed.other = {hull};
  const std::scoped_lock held(requests_lock());
  if (!all_requests) all_requests = new Requests;
  all_requests.load()->insert_or_assign(request, std::move(partitioned));
  return needed;
}

void undefine(Handle request) {
  if (!all_requests) return;
  const std::scoped_lock held(requests_lock());
  all_requests.load()->erase(request);
}

void start(Handle request) {
  if (const auto partitioned = find(request)) partitioned->start();
}

void send(const Call& call) {
  const auto partitioned = find(call.handle('Q'));
  if (!partitioned || partitioned->is_incoming) return;
  if (call.has('u')) {
    const int first = call.number('u');
    partitioned->send(partitioned->numbers_between(first, call.has('U') ? call.number('U') : first),
                      call);
  } else if (call.word('i') != 0 && call.number('n') > 0) {
    partitioned->send(std::span(pointer<const int>(call.word('i')), call.number('n')), call);
  }
}

void receive_one(const Call& call) {
  if (const auto partitioned = find(call.handle('Q')))
    partitioned->receive({call.number('u')}, call);
}

void complete(Handle request, const Call& call) {
  pending::take_all(pending::Key::Kind::request, request, kSentPartitions);
  if (const auto partitioned = find(request); partitioned && partitioned->is_incoming)
    partitioned->receive(partitioned->numbers_between(0, partitioned->count - 1), call);
}

}  // namespace mapsan::mpi::partitions
