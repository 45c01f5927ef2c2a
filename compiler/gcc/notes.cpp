#include "compiler/gcc/notes.h"

#include "compiler/gcc/item_names.h"

namespace mapsan::rebuilt {
namespace {

// The clauses that GCC has added and that have no note yet, with their variables.
std::map<tree, std::string> implicit_clauses;
decltype(lang_hooks.decls.omp_finish_clause) finish_clause = nullptr;

// GCC makes the same clause for a pointer that a kernel only uses.
bool is_section(tree clause) {
  return OMP_CLAUSE_MAP_MAYBE_ZERO_LENGTH_ARRAY_SECTION(clause) &&
         !implicit_clauses.contains(clause);
}

std::string notes_of_map(const Statement& construct, tree clause) {
  tree item = OMP_CLAUSE_DECL(clause);
  if (gimple_omp_target_kind(construct.code) == GF_OMP_TARGET_KIND_OACC_UPDATE) {
    if (!VAR_P(item) || !is_global_var(item)) return "";
    return directive_note(
        GOMP_MAP_COPY_TO_P(OMP_CLAUSE_MAP_KIND(clause)) ? kUpdatesDeviceNote : kUpdatesHostNote,
        name_of(item));
  }
  // The section's pointer comes next.
  tree next = OMP_CLAUSE_CHAIN(clause);
  return is_section(clause) && next && OMP_CLAUSE_CODE(next) == OMP_CLAUSE_MAP
             ? directive_note(kSectionNote, path_of(OMP_CLAUSE_DECL(next)))
             : "";
}

std::string notes_of(const Outline& outline, const Statement& construct) {
  constexpr unsigned kUnifiedSharedMemory = 0x20;
  constexpr unsigned kSelfMaps = 0x400;
  std::string notes;
  if ((omp_requires_mask & (kUnifiedSharedMemory | kSelfMaps)) != 0)
    notes += directive_note(kUnifiedMemoryNote);
  for (tree each = construct.clauses(); each; each = OMP_CLAUSE_CHAIN(each)) {
    if (OMP_CLAUSE_CODE(each) == OMP_CLAUSE_MAP) notes += notes_of_map(construct, each);
    const auto implicit = implicit_clauses.extract(each);
    if (implicit && is_gimple_omp_oacc(construct.code))
      notes += directive_note(kImplicitNote, implicit.mapped());
  }
  return construct.is_kernel() ? notes + lost_scalar_notes(outline, construct) : notes;
}

}  // namespace

// Nothing else tells such a clause from one that the user has written.
void watch_implicit_clauses() {
  finish_clause = std::exchange(lang_hooks.decls.omp_finish_clause,
                                [](tree clause, gimple_seq* before, bool is_openacc) {
                                  if (OMP_CLAUSE_CODE(clause) == OMP_CLAUSE_MAP ||
                                      OMP_CLAUSE_CODE(clause) == OMP_CLAUSE_FIRSTPRIVATE)
                                    implicit_clauses[clause] = path_of(OMP_CLAUSE_DECL(clause));
                                  finish_clause(clause, before, is_openacc);
                                });
}

void add_directive_notes(const Outline& outline) {
  for (const Statement& each : outline.all()) {
    if (!is_a<gomp_target*>(each.code)) continue;
    tree notes = text_constant(notes_of(outline, each));
    tree type = build_function_type_list(void_type_node, TREE_TYPE(notes), nullptr);
    Addition(each, Addition::kBefore)
        .add(gimple_build_call(declare(kDirectiveSymbol, type), 1, notes));
  }
}

}  // namespace mapsan::rebuilt
