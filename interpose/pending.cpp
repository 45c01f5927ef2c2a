#include "interpose/pending.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>

namespace mapsan::pending {
namespace {

// An entry is never destroyed under the lock, since that may close pages.
struct Tables {
  std::multimap<Key, Entry> active;
  std::map<std::uintptr_t, Persistent> persistent;
  std::vector<Entry> abandoned;
};

// Never destroyed, since MPI may be called to the very end.
constinit Tables* all_tables = nullptr;

constexpr std::size_t kKinds = static_cast<std::size_t>(Key::Kind::aio) + 1;
constinit std::array<std::atomic<std::size_t>, kKinds> counts{};

std::atomic<std::size_t>& count_of(Key::Kind kind) {
  return counts[static_cast<std::size_t>(kind)];
}

template <typename Work>
auto with_tables(const Work& work) {
  const std::scoped_lock held(lock_named(LockName::pending_transfers));
  if (!all_tables) all_tables = new Tables;
  return work(*all_tables);
}

std::vector<Entry> take_between(Key first, Key last, std::size_t most = SIZE_MAX) {
  if (!any(first.kind)) return {};
  return with_tables([&](Tables& tables) {
    std::vector<Entry> taken;
    auto each = tables.active.lower_bound(first);
    while (each != tables.active.end() && each->first <= last && taken.size() < most) {
      taken.push_back(std::move(each->second));
      each = tables.active.erase(each);
    }
    count_of(first.kind) -= taken.size();
    return taken;
  });
}

}  // namespace

bool any(Key::Kind kind) { return count_of(kind) != 0; }

void add(Key key, Entry entry) {
  with_tables([&](Tables& tables) {
    tables.active.emplace(key, std::move(entry));
    ++count_of(key.kind);
  });
}

std::optional<Entry> take(Key key) {
  std::vector<Entry> taken = take_between(key, key, 1);
  if (taken.empty()) return {};
  return std::move(taken.front());
}

std::vector<Entry> take_all(Key::Kind kind, std::uintptr_t handle,
                            std::optional<std::uintptr_t> part) {
  return take_between({kind, handle, part.value_or(0)}, {kind, handle, part.value_or(UINTPTR_MAX)});
}

void abandon(Entry entry) {
  with_tables([&](Tables& tables) {
    // A loop that sends one buffer and frees each request needs only one entry.
    const auto same = [&](const Entry& each) {
      return each.transfer->buffers == entry.transfer->buffers;
    };
    if (std::ranges::none_of(tables.abandoned, same)) tables.abandoned.push_back(std::move(entry));
  });
}

void define(std::uintptr_t request, Persistent persistent) {
  with_tables([&](Tables& tables) { tables.persistent[request] = std::move(persistent); });
}

std::optional<Persistent> definition(std::uintptr_t request) {
  return with_tables([&](Tables& tables) -> std::optional<Persistent> {
    const auto found = tables.persistent.find(request);
    if (found == tables.persistent.end()) return {};
    return found->second;
  });
}

void undefine(std::uintptr_t request) {
  with_tables([&](Tables& tables) { tables.persistent.erase(request); });
}

void lend_late() {
  const std::vector<Entry> all = with_tables([](Tables& tables) {
    std::vector<Entry> copies = tables.abandoned;
    for (const auto& [key, entry] : tables.active) copies.push_back(entry);
    return copies;
  });
  for (const Entry& entry : all) entry.transfer->lend_late();
}

void end_all_of_mpi() {
  using enum Key::Kind;
  for (const Key::Kind kind : {request, window_access, window_memory, file})
    take_between({kind, 0, 0}, {kind, UINTPTR_MAX, UINTPTR_MAX});
  with_tables([](Tables& tables) {
    tables.persistent.clear();
    return std::exchange(tables.abandoned, {});
  });
}

}  // namespace mapsan::pending
