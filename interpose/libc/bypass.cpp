#include "interpose/libc/bypass.h"

#include <dlfcn.h>

#include "interpose/libc/own_pages.h"
#include "interpose/libc/tracking.h"
#include "interpose/session.h"
#include "observe/pages/judging.h"
#include "process/imports.h"

namespace mapsan::heap {
namespace {

// A closed page that was unmapped unseen would later be put in the place of other storage.
void give_up_closed_pages() {
  using pages::Table, pages::table;
  for (std::size_t part = 0; part < Table::kSideSize / Table::kPart; ++part) {
    const std::uintptr_t first = table.parts_in_place[part];
    if (table.parts_aside[first >> Table::kPartShift] != table.side + (part * Table::kPart)) break;
    if (table.is_device_memory(first)) continue;
    for (std::uintptr_t page = first; page < first + Table::kPart; page += kPageSize) {
      AnyRange run{AnyAddress(page), 0};
      for (; page < first + Table::kPart && table.has(page, Table::kMayClose); page += kPageSize)
        run.size += kPageSize;
      if (!run.empty()) pages::give_up(run, true);
    }
  }
}

}  // namespace

void watch_imports() {
  const std::optional<LoadedModule> own = module_holding(&watched_imports);
  if (!own) return;
  const auto watch = [&](const char* name, const void* forwards_to_hook) {
    void* const* slot = slot_for(*own, name);
    const bool is_hook = slot && own->contains(HostAddress(*slot).value());
    return WatchedImport{slot, is_hook ? *slot : forwards_to_hook};
  };
  // A program's own free may pass its calls on. Its own munmap cannot, since dlsym does not find that hook.
  watched_imports = {watch("free", look_up(RTLD_DEFAULT, "free")),
                     watch("munmap", look_up(RTLD_DEFAULT, "munmap"))};
  sees_munmap = own->contains(HostAddress(watched_imports.back().expected).value());
}

void notice_bypass() {
  Session* session = Session::running();
  static constinit std::atomic<bool> has_named_munmap = false;
  if (session && tracks_malloc && !sees_munmap && !has_named_munmap.exchange(true)) {
    session->leave_unchecked(
        {"the bounds and lifetimes of memory from mmap, and some accesses to it",
         "the program or a library has a munmap of its own"});
  }
  if (!session || !hooks_are_bypassed() || !tracks_malloc.exchange(false)) return;
  tracks_new = gives_own_pages = false;
  // The pages are given up as if the program had asked for it.
  if (pages::are_in_use()) HookScope().run_program(give_up_closed_pages);
  session->emit(event::ReleasesUnseen{});
  session->leave_unchecked(
      {.what = "the bounds and lifetimes of heap blocks, and some accesses at level access",
       .why = "the calls of malloc or mmap no longer reach mapsan, as happens with "
              "UCX_MEM_MMAP_HOOK_MODE=reloc",
       .fails_strict = true,
       .is_at_cap = true});
}

}  // namespace mapsan::heap
