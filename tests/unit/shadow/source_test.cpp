#include "shadow/source.h"

#include <gtest/gtest.h>

namespace mapsan {
namespace {

TEST(Names, HaveARootAndALastIdentifier) {
  EXPECT_EQ(root_variable("mesh.nodes[0:n]"), "mesh");
  EXPECT_EQ(root_variable("this->cells[0:n]"), "cells");
  EXPECT_EQ(root_variable("(*grid)[1]"), "grid");
  EXPECT_EQ(last_identifier("mesh.nodes[index[0]:n]"), "nodes");
  EXPECT_EQ(last_identifier("]]"), "");
}

TEST(Names, TakeTheirSectionFromTheDirective) {
  EXPECT_EQ(with_its_section("target map(to : mu[0 : 2], u[0 : n[1]]) depend(in : u[0])", "u"),
            "u[0:n[1]]");
  EXPECT_EQ(with_its_section("update to(s->u[:n][0:3])", "s->u"), "s->u[:n][0:3]");
  EXPECT_EQ(with_its_section("update to(u[0:1], u[9:1])", "u"), "u");
  EXPECT_EQ(with_its_section("update to(u[0:1].x) from(u[0:", "u"), "u");
}

TEST(Names, TellMembersFromSections) {
  EXPECT_TRUE(names_member("cell->weight"));
  EXPECT_FALSE(names_member("cell.values[0:cell.count]"));
  EXPECT_FALSE(names_member("cell"));
}

TEST(Names, ComeFromAFortranAssignmentOnlyIfItIsPlain) {
  EXPECT_EQ(assigned_array("  10  x(i, j) = y(i)"), "x");
  EXPECT_EQ(assigned_array("if (n > 0) x(i) = 1"), "");
  EXPECT_EQ(assigned_array("if(n == 0) call f(x)"), "");
  EXPECT_EQ(assigned_array("cell(k)%u(i) = 1"), "");
  EXPECT_EQ(assigned_array("call fill(x)"), "");
}

TEST(Names, SelectAnElementOnlyByConstants) {
  EXPECT_EQ(element_path("cells[2].id"), "[2]");
  EXPECT_EQ(element_path("cells[k]->id"), "");
  EXPECT_EQ(element_path("cells[k].id"), std::nullopt);
}

}  // namespace
}  // namespace mapsan
