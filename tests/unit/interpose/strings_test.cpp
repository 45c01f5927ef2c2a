#include "interpose/llvm/strings.h"

#include <gtest/gtest.h>

namespace mapsan::llvm {
namespace {

Name name_in(std::string_view text) { return parse_name(text).value_or(Name{"none"}); }

TEST(Strings, ReadsASite) {
  const Site site = parse_site(";odd;name.c;main;41;3;;");
  EXPECT_EQ(site.file, "odd;name.c");
  EXPECT_EQ(site.function, "main");
  EXPECT_EQ(site.line, 41);
  EXPECT_EQ(site.column, 3);
}

TEST(Strings, TakesNothingFromWhatIsUnknownOrMalformed) {
  for (const char* text : {";unknown;unknown;0;0;;", "", ";;", ";;;", ";a;1;;", "no fields"}) {
    EXPECT_EQ(parse_site(text).line, 0) << text;
    EXPECT_EQ(name_in(text).expression, "none") << text;
  }
}

TEST(Strings, ReadsNamesInClangsOrderAndInFlangs) {
  EXPECT_EQ(name_in(";s.f;heat.c;4;2;;").expression, "s.f");
  EXPECT_EQ(name_in(";heat.f90;grid;4;2;;").expression, "grid");
  EXPECT_EQ(name_in(";state.mod;grid(1:int(x*0.5));4;2;;").expression, "grid(1:int(x*0.5))");
  EXPECT_EQ(name_in(";s.mod;/usr/include/vector;4;2;;").expression, "s.mod");
}

TEST(Strings, DropsTheKindsOfFlangsSubscripts) {
  EXPECT_EQ(name_in(";a.f90;c2_8(12_8)%u_1;4;2;;").expression, "c2_8(12)%u_1");
}

TEST(Strings, TakesAMissingLineFromTheKernel) {
  Strings strings;
  strings.add_kernel(&strings, "__omp_offloading_fe00_1__QPheat_loop_l41");
  EXPECT_EQ(strings.site(1, ";unknown;unknown;0;0;;", &strings)->line, 41);
}

}  // namespace
}  // namespace mapsan::llvm
