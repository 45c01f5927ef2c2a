#include "compiler/gcc/steps.h"

namespace mapsan::rebuilt {
namespace {

using enum Addition::Place;

int loop_kind(const Statement* loop) {
  return loop && is_a<gomp_for*>(loop->code) ? gimple_omp_for_kind(loop->code) : -1;
}

bool shares_out_iterations(const Statement* loop) {
  return loop_kind(loop) == GF_OMP_FOR_KIND_FOR || loop_kind(loop) == GF_OMP_FOR_KIND_DISTRIBUTE;
}

// Its iterations wait for each other in ways of their own.
bool is_scan_or_doacross(const Statement& loop) {
  tree ordered = loop.clause(OMP_CLAUSE_ORDERED);
  return (ordered && OMP_CLAUSE_ORDERED_EXPR(ordered)) ||
         std::ranges::any_of(loop.inner,
                             [](const Statement& each) { return is_a<gomp_scan*>(each.code); });
}

tree operand_of(tree clause) { return clause ? OMP_CLAUSE_OPERAND(clause, 0) : nullptr; }

void add_around(const Statement& construct, Step begin, Step end, unsigned flags = 0) {
  Addition(construct, kBefore).step(begin, number(flags));
  Addition(construct, kAfter).step(end);
}

void add_within(const Statement& construct, Step begin, Step end, unsigned flags = 0) {
  Addition(construct, kAtStart).step(begin, number(flags), number(1));
  Addition(construct, kAtEnd).step(end);
}

tree limit_of_threads(Addition& before, const Statement& region) {
  tree threads = before.word(operand_of(region.clause(OMP_CLAUSE_NUM_THREADS)));
  tree condition = operand_of(region.clause(OMP_CLAUSE_IF));
  if (!condition) return threads;
  tree holds = before.variable(boolean_type_node);
  before.add(gimple_build_assign(holds, NE_EXPR, before.word(condition), number(0)));
  tree limit = before.variable(pointer_sized_int_node);
  before.add(gimple_build_assign(limit, COND_EXPR, holds, threads, number(1)));
  return limit;
}

void add_region(const Statement& region) {
  const bool is_teams = is_a<gomp_teams*>(region.code);
  tree token = nullptr;
  {
    Addition before(region, kBefore);
    before.step(Step::limit, operand_of(region.clause(OMP_CLAUSE_NUM_TEAMS)),
                is_teams ? operand_of(region.clause(OMP_CLAUSE_THREAD_LIMIT))
                         : limit_of_threads(before, region));
    token = before.step(is_teams ? Step::teams : Step::parallel);
  }
  if (!is_teams) {
    tree passes = build_omp_clause(gimple_location(region.code), OMP_CLAUSE_FIRSTPRIVATE);
    OMP_CLAUSE_DECL(passes) = token;
    OMP_CLAUSE_CHAIN(passes) = region.clauses();
    gimple_omp_taskreg_set_clauses(region.code, passes);
  }
  {
    Addition start(region, kAtStart);
    start.step(Step::enter, token, start.stack_top());
  }
  Addition(region, kAtEnd).step(Step::leave, token);
  Addition(region, kAfter).step(Step::join, token);
}

void add_loop(const Statement& loop) {
  const bool is_simd = loop_kind(&loop) == GF_OMP_FOR_KIND_SIMD;
  if (is_simd && gimple_omp_for_combined_into_p(loop.code) &&
      shares_out_iterations(loop.directive) && !is_scan_or_doacross(loop))
    add_iteration(loop);
  if (is_simd && !gimple_omp_for_combined_into_p(loop.code))
    Addition(loop, kBefore).step(Step::simd_loop);
  if (!shares_out_iterations(&loop)) return;
  if (is_scan_or_doacross(loop)) return add_around(loop, Step::unchecked, Step::unchecked_end);
  unsigned flags = kCollapsed * gimple_omp_for_collapse(loop.code);
  flags |= loop_kind(&loop) == GF_OMP_FOR_KIND_FOR ? kAmongThreads : kAmongTeams;
  tree schedule = loop.clause(OMP_CLAUSE_SCHEDULE);
  if (schedule &&
      (OMP_CLAUSE_SCHEDULE_KIND(schedule) & OMP_CLAUSE_SCHEDULE_MASK) != OMP_CLAUSE_SCHEDULE_STATIC)
    flags |= kAnyThread;
  if (!gimple_omp_for_combined_p(loop.code)) {
    add_iteration(loop);
  } else if (std::ranges::any_of(loop.inner,
                                 [](const Statement& each) {
                                   return is_a<gomp_for*>(each.code) &&
                                          gimple_omp_for_combined_into_p(each.code) &&
                                          loop_kind(&each) == GF_OMP_FOR_KIND_FOR;
                                 }) &&
             loop_kind(&loop) == GF_OMP_FOR_KIND_DISTRIBUTE) {
    flags |= kCombined;
  }
  add_around(loop, Step::loop, Step::loop_end, flags);
}

void add_routine(const Statement& call) {
  const std::string_view name = callee_of(call.code);
  tree result = gimple_call_lhs(call.code);
  if (result && (name.starts_with("__atomic_") || name.starts_with("__sync_")))
    Addition(call, kBefore).step(Step::atomic_result);
  const Routine* routine = find_routine(kOpenMpRoutines, name);
  if (!routine || std::cmp_greater_equal(routine->argument, gimple_call_num_args(call.code)))
    return;
  Addition(call, routine->kind == Routine::kBefore ? kBefore : kAfter)
      .step(routine->step,
            routine->argument < 0 ? nullptr : gimple_call_arg(call.code, routine->argument),
            routine->kind == Routine::kIfTrue ? result : number(1));
}

bool uses_atomic_result(const Statement& load) {
  const gimple* store = load.code;
  while (store && !is_a<const gomp_atomic_store*>(store)) store = store->next;
  return gimple_omp_atomic_need_value_p(load.code) ||
         (store && gimple_omp_atomic_need_value_p(store));
}

void add_steps(const Statement& each) {
  switch (gimple_code(each.code)) {
    case GIMPLE_OMP_TARGET:
      if (each.is_kernel() && !is_gimple_omp_oacc(each.code))
        Addition(each, kAtStart).step(Step::kernel);
      break;
    case GIMPLE_OMP_TEAMS:
      if (each.kernel()) add_region(each);
      break;
    case GIMPLE_OMP_PARALLEL:
      add_region(each);
      break;
    case GIMPLE_OMP_FOR:
      add_loop(each);
      break;
    case GIMPLE_OMP_SECTIONS:
      add_around(each, Step::loop, Step::loop_end, kAmongThreads | kAnyThread);
      break;
    case GIMPLE_OMP_SECTION:
      add_iteration(each);
      break;
    case GIMPLE_OMP_SINGLE:
      add_within(each, Step::single, Step::loop_end, kAmongThreads | kAnyThread);
      break;
    case GIMPLE_OMP_MASTER:
#if BUILDING_GCC_MAJOR >= 12
    case GIMPLE_OMP_MASKED:
#endif
      add_within(each, Step::single, Step::loop_end, kAmongThreads | kPrimaryThread);
      break;
    case GIMPLE_OMP_TASK:
      if (!each.inner.empty()) add_within(each, Step::unchecked, Step::unchecked_end);
      break;
    case GIMPLE_OMP_ATOMIC_LOAD:
      if (uses_atomic_result(each)) Addition(each, kBefore).step(Step::atomic_result);
      break;
    case GIMPLE_CALL:
      add_routine(each);
      break;
    default:
      break;
  }
}

}  // namespace

void add_iteration(const Statement& loop) {
  Addition start(loop, kAtStart);
  const std::size_t collapsed = is_a<gomp_for*>(loop.code) ? gimple_omp_for_collapse(loop.code) : 0;
  auto_vec<tree> indices;
  for (std::size_t index = 0; index < kIndicesTold; ++index)
    indices.safe_push(
        start.word(index + 1 < collapsed ? gimple_omp_for_index(loop.code, index) : nullptr));
  tree word = pointer_sized_int_node;
  start.add(gimple_build_call_vec(
      declare(kIterationSymbol, build_function_type_list(void_type_node, word, word, word, nullptr),
              false),
      indices));
}

void add_openmp_steps(const Outline& outline) {
  for (const Statement& each : outline.all()) add_steps(each);
}

}  // namespace mapsan::rebuilt
