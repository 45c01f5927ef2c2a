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
}

}  // namespace
}  // namespace mapsan::llvm
