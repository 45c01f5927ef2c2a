#include "observe/pages/closed_pages.h"

#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "observe/rebuilt/address_space.h"
#include "observe/rebuilt/thread.h"
#include "process/heap.h"
#include "process/modules.h"
#include "process/remap.h"
#include "shadow/spin_lock.h"

// Null unless the program has LeakSanitizer.
extern "C" [[gnu::weak, gnu::visibility("default")]] void __lsan_do_leak_check();

namespace mapsan::pages {
namespace {

constexpr std::uint32_t kHolds = ~(Table::kOneHold - 1);

constinit std::atomic<const void*> holder = nullptr;
constinit int depth = 0;
constinit std::uint64_t mask_of_holder = 0;

// The next three need an Exclusive. An edge lies between an open page and a closed one.
constinit std::ptrdiff_t edges = 0;
constinit std::size_t parts_used = 0;
constinit std::array<PageList, 2> kept_open;

constinit std::atomic<std::uint64_t> opening_count = 0;
constinit std::atomic<bool> had_shortage = false;
constinit AnyRange own_variables;

// Of what lies in the table.
AnyRange pages_of(AnyRange range) {
  const bool is_valid = !range.empty() && !range.wraps() &&
                        range.end().value() < WordStates::kAllAddresses - kPageSize &&
                        range.begin.value() >= kPageSize;
  return is_valid ? pages_around(range) : AnyRange();
}

template <typename Test>
bool any_page(AnyRange range, const Test& test) {
  const AnyRange pages = pages_of(range);
  for (AnyAddress page = pages.begin; page < pages.end(); page = page + kPageSize) {
    if (test(page.value())) return true;
  }
  return false;
}

template <typename Visit>
void each_page(AnyRange range, const Visit& visit) {
  any_page(range, [&](std::uintptr_t page) { return visit(page), false; });
}

bool can_be_closed(std::uintptr_t page) {
  return table.is_device_memory(page) || table.has(page, Table::kMayClose);
}

bool is_guarded(std::uintptr_t page) {
  return can_be_closed(page) && !table.has(page, Table::kStaysOpen);
}

// All of these go by system call, since mapsan has hooks on them.
bool protect(std::uintptr_t begin, std::size_t size, long protection) {
  return syscall(SYS_mprotect, begin, size, protection) == 0;
}

// At no moment can the bytes be used in two places, or in the wrong one.
bool move_pages(std::uintptr_t from, std::uintptr_t to, std::size_t size) {
  const bool has_moved = protect(from, size, PROT_NONE) && remap_pages(from, to, size);
  protect(has_moved ? to : from, size, PROT_READ | PROT_WRITE);
  return has_moved;
}

bool find_room_aside(std::uintptr_t address) {
  std::uintptr_t& part = table.parts_aside[address >> Table::kPartShift];
  if (part == 0 && parts_used < Table::kSideSize / Table::kPart) {
    table.parts_in_place[parts_used] = address / Table::kPart * Table::kPart;
    part = table.side + (parts_used++ * Table::kPart);
  }
  return part != 0;
}

bool has_room_aside(std::uintptr_t address) {
  if (table.parts_aside[address >> Table::kPartShift] != 0) return true;
  const Exclusive exclusive;
  return find_room_aside(address);
}

// For pages of one part that are all closed or all open. With `must`, however many edges there are.
void switch_run(AnyRange run, bool must) {
  const std::uintptr_t begin = run.begin.value();
  const bool opens = table.is_closed(begin);
  std::ptrdiff_t more_edges = 0;
  for (const std::uintptr_t neighbour : {begin - 1, begin + run.size})
    more_edges += table.is_closed(neighbour) == opens ? 1 : -1;
  const bool may_move = must || more_edges <= 0 || edges < caps::kEdgesOfClosedPages;
  const std::uintptr_t aside = table.aside(begin);
  if (!may_move ||
      !(opens ? move_pages(aside, begin, run.size) : move_pages(begin, aside, run.size))) {
    if (!opens) had_shortage = true;
    return;
  }
  edges += more_edges;
  each_page(run, [](std::uintptr_t page) { table.entry(page) ^= Table::kSwitched; });
  if (!opens) return;
  table.states->expect_unseen_stores(run);
  ++opening_count;
  // What is left aside would not merge with the memory mappings next to it.
  if (!table.is_device_memory(begin)) {
    syscall(SYS_mmap, aside, run.size, long{PROT_NONE},
            long{MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED}, -1L, 0L);
  }
}

// Opens or closes each page of the range that the test selects.
template <typename Test>
void switch_pages(AnyRange range, bool must, const Test& selects) {
  const int saved = errno;
  AnyRange run;
  each_page(range, [&](std::uintptr_t page) {
    const bool is_selected = selects(page);
    if (!run.empty() && (!is_selected || page % Table::kPart == 0 ||
                         table.is_closed(page) != table.is_closed(run.begin.value())))
      switch_run(std::exchange(run, {}), must);
    if (is_selected) run = {run.empty() ? AnyAddress(page) : run.begin, run.size + kPageSize};
  });
  if (!run.empty()) switch_run(run, must);
  errno = saved;
}

void open(AnyRange range) {
  switch_pages(range, true, [](std::uintptr_t page) { return table.is_closed(page); });
}

// In device memory, the bytes between the blocks must not be used either.
bool has_bad_word(std::uintptr_t page) {
  const bool is_device_memory = table.is_device_memory(page);
  const bool has_stores = table.has(page, Table::kWritten);
  for (AnyRange rest{AnyAddress(page), kPageSize}; !rest.empty();) {
    const auto [run, state] = table.states->first_run(rest);
    rest = after(run, rest);
    if (is_device_memory && !state.on_device()) return true;
    if (state.load_matters() &&
        (!has_stores || std::memchr(table.stores_at(run.begin.value()), 0, run.size)))
      return true;
  }
  return false;
}

bool should_be_closed(std::uintptr_t page) {
  return is_guarded(page) && !table.has(page, kHolds) &&
         (table.has(page, Table::kAwaitsRead) || has_bad_word(page));
}

// The pages between two that must be closed are closed too if they are few, since each edge takes a memory mapping.
void follow_record_in(AnyRange pages) {
  constexpr std::size_t kShortGap = 8 * kPageSize;
  std::uintptr_t closed_up_to = 0;
  std::uintptr_t latest_bad = 0;
  switch_pages(pages, false, [&](std::uintptr_t page) {
    table.entry(page) &= ~Table::kChanged;
    if (page >= closed_up_to) {
      const std::uintptr_t reach = std::min(
          pages.end().value(), page + (latest_bad + kPageSize == page ? kShortGap : kPageSize));
      std::uintptr_t next = page;
      while (next < reach && !should_be_closed(next)) next += kPageSize;
      if (next < reach) closed_up_to = (latest_bad = next) + kPageSize;
    }
    const bool closes = page < closed_up_to && is_guarded(page) && !table.has(page, kHolds);
    return closes != table.is_closed(page);
  });
}

void note_change(AnyRange range, bool may_be_bad) {
  each_page(range, [&](std::uintptr_t page) {
    if (table.is_closed(page) || (may_be_bad && can_be_closed(page)) ||
        table.is_device_memory(page))
      table.enlist(page, Table::kChanged, table.changed);
  });
}

// A library could be unloaded with its pages closed.
AnyRange variables_of_executable() {
  for (const LoadedModule& module : loaded_modules()) {
    if (*module.path == '\0' && module.data_begin != 0)
      return AnyRange::between(AnyAddress(module.data_begin), AnyAddress(module.end));
  }
  return {};
}

// A page must hold nothing but one heap block or one array. Pages of a stack are never closed: they soon
// hold other things, and the system writes signal frames there.
AnyRange closable_pages(AnyRange storage) {
  if (own_variables.contains(storage)) return pages_inside(storage);
  const std::optional<heap::Block> block = heap::block_holding(HostAddress(storage.begin.value()));
  if (!block || (block->pages && !block->own_pages) ||
      block->range.contains(HostAddress(__builtin_frame_address(0))))
    return {};
  heap::watch_block(block->range.begin);
  const AnyRange whole = any_side(block->range);
  return pages_around(storage).intersection(block->own_pages ? pages_around(whole)
                                                             : pages_inside(whole));
}

template <typename Element>
bool reserve(Element*& first, std::size_t count) {
  return (first = static_cast<Element*>(zeroed_pages(count * sizeof(Element)))) != nullptr;
}

}  // namespace

const char* start(Words& words, AnyRange device_memory) {
  std::byte* side = nullptr;
  std::atomic<std::uint32_t>* entries = nullptr;
  if (!reserve(side, (2 * Table::kSideSize) + Table::kPart) ||
      !reserve(entries, WordStates::kAllAddresses / kPageSize) ||
      !reserve(table.parts_aside, WordStates::kAllAddresses / Table::kPart) ||
      !reserve(table.parts_in_place, Table::kSideSize / Table::kPart) ||
      !reserve(table.written.slots, PageList::kRoom) ||
      !reserve(table.changed.slots, PageList::kRoom) ||
      !reserve(kept_open[0].slots, PageList::kRoom) ||
      !reserve(kept_open[1].slots, PageList::kRoom))
    return rebuilt::kAddressesAreRefused;
  table.side = (AnyAddress(side).value() + Table::kPart - 1) / Table::kPart * Table::kPart;
  table.device_memory = device_memory.begin.value();
  table.states = &words.states;
  for (std::size_t done = 0; done <= device_memory.size; done += Table::kPart)
    find_room_aside(table.device_memory + done);
  // Two pages at the end of the side area, which only the host's last part can need.
  const std::uintptr_t spare = table.side + Table::kSideSize - (2 * kPageSize);
  if (!remap_pages(spare, spare + kPageSize, kPageSize))
    return "the system cannot move pages in place, which takes Linux 5.7";
  protect(table.device_memory, device_memory.size, PROT_NONE);
  own_variables = variables_of_executable();
  words.states.tell_of_changes(note_change);
  words.place_of = place_of;
  words.keeps_equal_values = true;
  table.entries = entries;
  return nullptr;
}

void Exclusive::begin() {
  // A fault cannot wait.
  constexpr std::uint64_t kOthers =
      ~((1UL << (SIGSEGV - 1)) | (1UL << (SIGBUS - 1)) | (1UL << (SIGTRAP - 1)));
  if (holder.load(std::memory_order_relaxed) != __builtin_thread_pointer()) {
    std::uint64_t mask = 0;
    syscall(SYS_rt_sigprocmask, long{SIG_BLOCK}, &kOthers, &mask, sizeof mask);
    for (const void* none = nullptr;
         !holder.compare_exchange_strong(none, __builtin_thread_pointer()); none = nullptr)
      wait_for_holder();
    mask_of_holder = mask;
  }
  ++depth;
}

void Exclusive::end() {
  if (--depth > 0) return;
  const std::uint64_t mask = mask_of_holder;
  holder = nullptr;
  syscall(SYS_rt_sigprocmask, long{SIG_SETMASK}, &mask, 0L, sizeof mask);
}

void allow(AnyRange storage) {
  // It reads all heap blocks and variables, with signals blocked.
  if (__lsan_do_leak_check) return;
  if (!any_page(storage, [](std::uintptr_t page) { return !can_be_closed(page); })) return;
  each_page(closable_pages(storage), [](std::uintptr_t page) {
    if (!can_be_closed(page) && has_room_aside(page)) table.entry(page) |= Table::kMayClose;
  });
}

bool are_guarded(AnyRange range) {
  return !any_page(range, [](std::uintptr_t page) { return !is_guarded(page); });
}

AnyRange alike_in_guard(AnyRange range) {
  AnyAddress end = range.end();
  any_page(range, [&, first = is_guarded(range.begin.value())](std::uintptr_t page) {
    return is_guarded(page) != first && (end = AnyAddress(page), true);
  });
  return AnyRange::between(range.begin, end);
}

bool any_is_closed(AnyRange range) {
  return any_page(range, [](std::uintptr_t page) { return table.is_closed(page); });
}

void follow_record() {
  if (table.changed.empty()) return;
  const Exclusive exclusive;
  table.changed.take(follow_record_in);
}

void open_if_fine(AnyAddress address) {
  const auto is_fine = [](AnyAddress page) {
    return table.is_closed(page.value()) && !should_be_closed(page.value());
  };
  AnyRange run = pages_of({address, 1});
  if (!is_fine(run.begin)) return;
  const Exclusive exclusive;
  while (is_fine(run.begin - kPageSize)) run = {run.begin - kPageSize, run.size + kPageSize};
  while (is_fine(run.end())) run.size += kPageSize;
  switch_pages(run, false, [&](std::uintptr_t page) { return is_fine(AnyAddress(page)); });
}

std::uint64_t openings() { return opening_count; }

bool take_shortage() {
  return had_shortage.load(std::memory_order_relaxed) && had_shortage.exchange(false);
}

void keep_open(AnyRange range, bool for_good) {
  const Exclusive exclusive;
  each_page(range, [&](std::uintptr_t page) {
    table.entry(page) &= ~Table::kAwaitsRead;
    if (!has_room_aside(page)) return;
    table.enlist(page, Table::kStaysOpen, kept_open[table.is_device_memory(page) ? 1 : 0]);
    if (for_good) table.entry(page) |= Table::kStaysOpenForGood;
  });
  open(range);
}

void guard_again(bool device_memory) {
  PageList& list = kept_open[device_memory ? 1 : 0];
  if (list.empty()) return;
  const Exclusive exclusive;
  list.take([](AnyRange pages) {
    each_page(pages, [](std::uintptr_t page) {
      if (!table.has(page, Table::kStaysOpenForGood)) table.entry(page) &= ~Table::kStaysOpen;
    });
    note_change(pages, true);
  });
}

void release(AnyRange range) {
  constexpr std::uint32_t kOfStorage =
      Table::kMayClose | Table::kStaysOpen | Table::kStaysOpenForGood | Table::kAwaitsRead;
  const auto is_known = [](std::uintptr_t page) { return table.has(page, kOfStorage); };
  if (!are_in_use() || table.is_device_memory(range.begin.value())) return;
  for (AnyRange rest = pages_of(range); !rest.empty();) {
    const AnyRange part = first_piece(rest, Table::kPart);
    rest = after(part, rest);
    if (table.parts_aside[part.begin.value() >> Table::kPartShift] == 0 ||
        !any_page(part, is_known))
      continue;
    const Exclusive exclusive;
    open(part);
    each_page(part, [&](std::uintptr_t page) {
      if (is_known(page)) table.entry(page) &= ~kOfStorage;
    });
  }
}

bool hold(AnyRange range) {
  // A call may be given a wild length. No storage that can be closed reaches so far.
  range.size = std::min(range.size, caps::kLongestHeldBuffer);
  if (!are_in_use() || pages_of(range).empty()) return false;
  each_page(range, [](std::uintptr_t page) {
    if ((table.entry(page).fetch_add(Table::kOneHold) & Table::kAwaitsRead) != 0)
      note_read(AnyAddress(page));
  });
  // Another thread may be closing one of them.
  if (!any_page(range, can_be_closed) || (!holder && !any_is_closed(range))) return true;
  const Exclusive exclusive;
  open(range);
  return true;
}

void let_go(AnyRange range) {
  range.size = std::min(range.size, caps::kLongestHeldBuffer);
  each_page(range, [](std::uintptr_t page) {
    table.entry(page) -= Table::kOneHold;
    if (should_be_closed(page)) table.enlist(page, Table::kChanged, table.changed);
  });
  follow_record();
}

void await_read(AnyRange range) {
  each_page(range, [](std::uintptr_t page) { table.entry(page) |= Table::kAwaitsRead; });
  note_change(range, true);
}

bool end_awaiting_read(AnyRange range) {
  bool is_unread = true;
  each_page(range, [&](std::uintptr_t page) {
    is_unread &= (table.entry(page).fetch_and(~Table::kAwaitsRead) & Table::kAwaitsRead) != 0;
  });
  note_change(range, false);
  return is_unread;
}

void note_read(AnyAddress address) {
  AnyRange run = pages_of({address, 1});
  if (run.empty() || !table.has(run.begin.value(), Table::kAwaitsRead)) return;
  while (table.has(run.begin.value() - 1, Table::kAwaitsRead))
    run = {run.begin - kPageSize, run.size + kPageSize};
  while (table.has(run.end().value(), Table::kAwaitsRead)) run.size += kPageSize;
  end_awaiting_read(run);
}

void give_back_aside(AnyRange range) {
  rebuilt::give_back({AnyAddress(table.aside(range.begin.value())), range.size});
  rebuilt::give_back({AnyAddress(table.stores_at(range.begin.value())), range.size});
}

std::byte* place_of(AnyRange range) {
  const std::uintptr_t begin = range.begin.value();
  const bool is_aside =
      are_in_use() && !pages_of(range).empty() && first_piece(range, Table::kPart) == range &&
      !any_page(range, [](std::uintptr_t page) { return !table.is_closed(page); });
  return reinterpret_cast<std::byte*>(is_aside ? table.aside(begin) : begin);
}

void move_bytes(AnyAddress to, AnyRange from) {
  const auto move = [&](AnyRange part) {
    std::memmove(place_of({to + (part.begin - from.begin), part.size}), place_of(part), part.size);
  };
  if (!are_in_use()) return move(from);
  const rebuilt::Busy busy;
  if (!any_is_closed(from) && !any_is_closed({to, from.size})) return move(from);
  const bool goes_back = from.contains(to);
  for (AnyRange rest = from; !rest.empty();) {
    const std::uintptr_t source = (goes_back ? rest.end() - 1 : rest.begin).value();
    const std::uintptr_t target = to.value() + (source - from.begin.value());
    const std::size_t size = std::min(
        rest.size, goes_back ? std::min(source % kPageSize, target % kPageSize) + 1
                             : kPageSize - std::max(source % kPageSize, target % kPageSize));
    move({goes_back ? rest.end() - size : rest.begin, size});
    rest = {goes_back ? rest.begin : rest.begin + size, rest.size - size};
  }
}

}  // namespace mapsan::pages
