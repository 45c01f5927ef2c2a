#pragma once

#include "compiler/gcc/calls.h"
#include "compiler/gcc/updates.h"

// A function while it still has its directives, as one list of statements.
namespace mapsan::rebuilt {

struct Statement {
  gimple* code;
  // What holds it, and the innermost scope and directive around it. The directive may be null.
  gimple_seq* sequence;
  gbind* scope;
  const Statement* directive;
  // The statements within it.
  std::span<const Statement> inner;

  // Null unless it is a directive that can have any.
  [[nodiscard]] tree clauses() const;
  [[nodiscard]] tree clause(omp_clause_code kind) const { return omp_find_clause(clauses(), kind); }
  // The first clause of one of these kinds that names the variable, or null.
  [[nodiscard]] tree clause_with(tree variable, std::initializer_list<omp_clause_code> kinds) const;
  // Whether it gives the code within it a copy of its own.
  [[nodiscard]] bool privatises(tree variable) const;
  [[nodiscard]] bool is_kernel() const;
  // Whether some directive other than a data region is around it, so that variables may be shared or copied.
  [[nodiscard]] bool is_in_parallel_code() const;
  // The one around it, or null.
  [[nodiscard]] const Statement* kernel() const;
};

class Outline final : public Origins {
 public:
  explicit Outline(function* body);

  [[nodiscard]] std::span<const Statement> all() const { return all_; }
  // Null for a label of another function, and for the address of a computed jump.
  [[nodiscard]] const Statement* with_label(tree label) const {
    return labels_.contains(label) ? labels_.at(label) : nullptr;
  }

  [[nodiscard]] gimple* definition(tree value, gimple* user) const override;
  [[nodiscard]] std::pair<gcond*, bool> condition(gimple* statement) const override;

 private:
  void add(gimple_seq* sequence, gbind* scope, const Statement* directive);

  std::vector<Statement> all_;
  std::map<gimple*, std::size_t> places_;
  std::map<tree, const Statement*> labels_;
};

// Whether it is a dummy argument or a reference, and so holds an address.
bool is_reference(tree variable);
// The user's scalar that an operand or a list item is, also where it is a dummy argument or a reference. Or null.
tree scalar_in(tree operand);
// As the user writes it.
std::string scalar_name(tree variable);

// What a statement itself does with scalars and with the compiler's temporaries.
struct ScalarUses {
  explicit ScalarUses(gimple* statement);

  std::set<tree> read;
  std::set<tree> addressed;
  tree stored = nullptr;
};

// New statements for one place. They have the line of the statement that they are made for.
class Addition {
 public:
  enum Place : std::uint8_t { kBefore, kAfter, kAtStart, kAtEnd };

  Addition(const Statement& at, Place place);
  ~Addition();
  Addition(const Addition&) = delete;
  Addition& operator=(const Addition&) = delete;

  void add(gimple* statement);
  tree variable(tree type);
  // These give a variable of the size of a pointer.
  tree word(tree value);
  tree stack_top();
  tree step(Step step, tree first = nullptr, tree second = nullptr);

 private:
  const Statement& at_;
  Place place_;
  gimple_seq* sequence_;
  gbind* scope_;
  gimple_seq made_ = nullptr;
};

inline tree number(std::uintptr_t value) { return build_int_cst(pointer_sized_int_node, value); }

}  // namespace mapsan::rebuilt
