#include "tests/sim/mutants.hpp"

#include <optional>
#include <utility>

namespace spillway {
namespace {

std::optional<Guard> switched_off;

}  // namespace

bool is_on(Guard guard) { return guard != switched_off; }

void sim::switch_off(Guard guard) { switched_off = guard; }

sim::Promise sim::promise_kept_by(Guard guard) {
  switch (guard) {
    case Guard::fence:
    case Guard::note_after_crash:
    case Guard::commit_first:
      return Promise::true_state;
    case Guard::run_without_claim:
    case Guard::operators_cancel:
    case Guard::withdrawal:
      return Promise::one_start;
    case Guard::record_user:
    case Guard::ceiling:
    case Guard::vouching:
    case Guard::free_setup:
    case Guard::free_hang:
    case Guard::unseen_stretch:
    case Guard::late_cancel:
    case Guard::short_yield:
      return Promise::one_charge;
    case Guard::current_journal:
      return Promise::verifiable_usage;
    case Guard::tenant_signature:
    case Guard::retired_key:
    case Guard::local_first:
    case Guard::cost_bound:
    case Guard::saved_change:
      return Promise::signed_work;
  }
  std::unreachable();
}

}  // namespace spillway
