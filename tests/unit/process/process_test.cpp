#include <gtest/gtest.h>

#include <mutex>
#include <thread>

#include "process/directives.h"
#include "process/libraries.h"
#include "process/locks.h"
#include "process/modules.h"

namespace mapsan {
namespace {

TEST(Libraries, AreKnownByTheirFileNameAlone) {
  EXPECT_EQ(library_named("/usr/lib/llvm-22/lib/libomptarget.so.22.1"), Library::llvm_offload);
  EXPECT_EQ(library_named("libgomp.so.1"), Library::gcc_openmp);
  EXPECT_EQ(library_named("/opt/libgomp/libsolver.so"), Library::program);
  EXPECT_EQ(library_named(""), Library::program);
}

TEST(Libraries, WithACommonPrefixAreToldApart) {
  EXPECT_EQ(library_named("libomp.so.5"), Library::llvm_openmp);
  EXPECT_EQ(library_named("libomptarget.rtl.x86_64.so"), Library::llvm_cpu_plugin);
  EXPECT_EQ(library_named("libomptarget.rtl.cuda.so"), Library::llvm_gpu_plugin);
  EXPECT_EQ(library_named("libgomp-plugin-nvptx.so.1"), Library::gcc_plugin);
  EXPECT_EQ(library_named("libcuda.so.1"), Library::cuda_driver);
  EXPECT_EQ(library_named("libcudart.so.12"), Library::system);
  EXPECT_EQ(library_named("libhsa-runtime64.so.1"), Library::hsa_driver);
  EXPECT_EQ(library_named("libhsakmt.so.1"), Library::driver_part);
}

TEST(Libraries, AreFoundByAddress) {
  const LoadedModule cxx = find_library(Library::cxx_gnu).value_or(LoadedModule());
  EXPECT_EQ(library_holding(cxx.begin), Library::cxx_gnu);
  EXPECT_EQ(library_holding(reinterpret_cast<std::uintptr_t>(&library_named)), Library::program);
  const int on_stack = 0;
  EXPECT_FALSE(module_holding(&on_stack));
}

TEST(Libraries, AreFoundInTheLoadersListAsBeforeGlibc235) {
  for (const LoadedModule& module : loaded_modules()) {
    for (const std::uintptr_t address : {module.begin, module.end - 1}) {
      const FoundModule found = search_loaders_list(reinterpret_cast<const void*>(address));
      ASSERT_TRUE(found.map) << module.path;
      EXPECT_EQ(found.map->l_ld, module.dynamic);
    }
  }
  const int on_stack = 0;
  EXPECT_FALSE(search_loaders_list(&on_stack).map);
  const LibraryCloses closing;
  EXPECT_TRUE(search_loaders_list(reinterpret_cast<const void*>(&library_named)).map);
  EXPECT_FALSE(search_loaders_list(&on_stack).map);
}

TEST(Clauses, HaveTheirItemsFoundOnEveryLine) {
  ClauseReader reader;
  std::vector<std::string> found;
  for (const char* line : {"#pragma omp target map (to : a[0:f(n, m)], \\", "  s.b ) if(c)"}) {
    for (const auto& [clause, text] : reader.read(line))
      found.push_back(clause + ' ' + std::string(text));
  }
  EXPECT_EQ(found, (std::vector<std::string>{"map a[0:f(n, m)]", "map s.b", "if c"}));
}

TEST(Clauses, GiveAnItemAsItIsWrittenIfThereIsOnlyOne) {
  EXPECT_EQ(item_as_written("#pragma omp target map(to : a[0 : n], \\ b[: m])", "b"), "b[:m]");
  EXPECT_EQ(item_as_written("!$ACC data copy(p, & !$acc& U(1:n))", "u"), "U(1:n)");
  EXPECT_EQ(item_as_written("#pragma acc update self(a[0:1], a[n:1])", "a"), "");
}

TEST(Locks, KnowWhatTheCallingThreadHolds) {
  EXPECT_TRUE(holds_no_lock());
  const std::scoped_lock held(lock_named(LockName::model));
  EXPECT_FALSE(holds_no_lock());
  EXPECT_TRUE(lock_named(LockName::names).held_from_here_on());
  EXPECT_FALSE(lock_named(LockName::publisher).held_from_here_on());
  std::thread([] {
    EXPECT_TRUE(holds_no_lock());
    EXPECT_FALSE(locks.are_free());
  }).join();
}

TEST(Locks, AreAllTakenForAFork) {
  locks.lock();
  for (const Lock& lock : locks.all) EXPECT_FALSE(lock.is_free());
  locks.unlock();
  EXPECT_TRUE(locks.are_free());
}

#ifndef NDEBUG
TEST(LocksDeathTest, AssertTheirOrderInADebugBuild) {
  const std::scoped_lock held(lock_named(LockName::model));
  EXPECT_DEATH(lock_named(LockName::names).lock(), "held_from_here_on");
  EXPECT_DEATH(lock_named(LockName::model).lock(), "held_from_here_on");
}
#endif

}  // namespace
}  // namespace mapsan
