#include "interpose/llvm/dialect.h"

#include <gtest/gtest.h>

#include <set>

#include "interpose/llvm/decode.h"

namespace mapsan::llvm {
namespace {

Dialect library(std::string_view soname, std::set<std::string> exports = {"__tgt_target_kernel"}) {
  return recognise(soname, [&](const char* name) { return exports.contains(name); });
}

Dialect rocm(std::string_view soname) { return library(soname, {"ompx_get_team_procs"}); }

Construct decoded(const Dialect& dialect, ConstructKind kind, std::int64_t type,
                  std::uint32_t version = 0, void* begin = nullptr, std::int64_t size = 8) {
  void* base = HostAddress(8192).pointer();
  Strings strings;
  Construct construct{.kind = kind};
  decode(nullptr, 0, {1, &base, &begin, &size, &type, nullptr, nullptr, version}, dialect, strings,
         construct);
  return construct;
}

TEST(Dialect, EachReleaseHasItsOwnTraits) {
  for (int version = 15; version <= 23; ++version) {
    const Dialect dialect = library("libomptarget.so." + std::to_string(version) + ".1");
    EXPECT_EQ(dialect.traits.version, version);
    EXPECT_TRUE(dialect.rules_are_known);
  }
  EXPECT_EQ(library("libomptarget.so", {}).name, "LLVM 14");
}

TEST(Dialect, OnlyTheReleasesThatTheTestsRunGoWithoutAnAudit) {
  EXPECT_TRUE(library("libomptarget.so.22.1").traits.tested);
  for (const char* soname : {"libomptarget.so.21.1", "libomptarget.so.22.0git", "libomptarget.so",
                             "libomptarget.so.13", "libomptarget.so.24.1"})
    EXPECT_FALSE(library(soname).traits.tested) << soname;
  EXPECT_FALSE(rocm("libomptarget.so.19.1").traits.tested);
  EXPECT_FALSE(library("libomptarget.so", {"omp_target_alloc_shared"}).traits.tested);
}

TEST(Dialect, TheSameBitMeansAnotherThingToEachRuntime) {
  const auto meaning = [](const Dialect& dialect, std::int64_t bit) -> std::string {
    const Construct construct = decoded(dialect, ConstructKind::enter_data, bit);
    if (construct.unknown_map_bits != 0) return construct.items[0].maps() ? "mapped" : "unknown";
    return construct.items[0].attach ? "attach" : "plain";
  };
  EXPECT_EQ(meaning(dialect_of_release(22), 0x4000), "attach");
  EXPECT_EQ(meaning(dialect_of_release(22), 0x8000), "plain");
  EXPECT_EQ(meaning(dialect_of_release(21), 0x4000), "unknown");
  EXPECT_EQ(meaning(rocm("libomptarget.so.22.0git"), 0x4000), "plain");
  EXPECT_EQ(meaning(rocm("libomptarget.so.22.0git"), 0x8000), "attach");
  EXPECT_EQ(meaning(rocm("libomptarget.so.20.0git"), 0x8000), "unknown");
}

TEST(Dialect, SaysWhereAKernelHasItsParameters) {
  const auto kernel = [](int release, std::uint32_t version) {
    const Construct construct =
        decoded(dialect_of_release(release), ConstructKind::kernel, 0x120, version);
    return std::pair(construct.leading_parameters, construct.passing);
  };
  EXPECT_EQ(kernel(17, 2), std::pair(0UL, Passing::one_by_one));
  EXPECT_EQ(kernel(18, 2), std::pair(1UL, Passing::one_by_one));
  EXPECT_EQ(kernel(22, 3), std::pair(1UL, Passing::one_by_one));
  EXPECT_EQ(kernel(23, 5), std::pair(0UL, Passing::array_of_addresses));
}

// The records are clang 23's for m[1:2:2][2:3] of an int m[4][6].
TEST(Dialect, AStridedSectionHasItsBoundsInBytesFrom23On) {
  std::array<NonContiguousDimension, 3> records = {{{24, 2, 48}, {8, 3, 4}, {0, 1, 4}}};
  const auto update = [&](const Dialect& dialect) {
    return decoded(dialect, ConstructKind::update, map_type::kNonContiguous | map_type::kTo, 0,
                   records.data(), records.size());
  };
  const Construct construct = update(dialect_of_release(23));
  ASSERT_EQ(construct.items.size(), 2);
  EXPECT_EQ(construct.items[0].range, (HostRange{HostAddress(8192 + 32), 12}));
  EXPECT_EQ(construct.items[1].range, (HostRange{HostAddress(8192 + 80), 12}));
  EXPECT_EQ(construct.strided.at(0).span, (HostRange{HostAddress(8192 + 32), 60}));
  // A build from the way to 23 may have either meaning.
  EXPECT_EQ(update(rocm("libomptarget.so.23.0git")).unknown_map_bits, map_type::kNonContiguous);
}

}  // namespace
}  // namespace mapsan::llvm
