// Lists some users' jobs by whichever way costs the controller less. With 50,000 jobs queued, one
// user's list costs it a hundredth of the whole. With few, each call costs as much as the whole.
#include <malloc.h>

#include <ranges>

#include "adapters/loop/loop.hpp"
#include "adapters/slurm/worker/session.hpp"

namespace spillway::slurm {
namespace {

using Micros = std::chrono::microseconds;

// For so few, it does not pay to find out what the whole costs.
constexpr std::int64_t few_users = 16;
constexpr Micros always_by_user{10'000};
constexpr std::chrono::minutes whole_cost_lifetime{10};
constexpr std::uint32_t many_records = 1000;

Result<Micros> list_once(const Session& session, std::optional<uid_t> user, const JobTaker& take) {
  constexpr std::uint16_t flags = SHOW_ALL | SHOW_LOCAL;
  const auto asked = std::chrono::steady_clock::now();
  job_info_msg_t* answer = nullptr;
  const int result =
      user ? slurm_load_job_user(&answer, *user, flags) : slurm_load_jobs(0, &answer, flags);
  if (result != SLURM_SUCCESS || answer == nullptr) return session.failure("list Slurm's jobs");
  const auto took = std::chrono::ceil<Micros>(std::chrono::steady_clock::now() - asked);
  const bool is_large = answer->record_count > many_records;
  take(*Owned<job_info_msg_t, free_jobs>{answer});
  if (is_large) malloc_trim(0);
  return took;
}

bool is_cheaper_by_user(const ListingCosts& costs, std::int64_t users) {
  const Micros by_user = costs.one_user * users;
  return users <= few_users || by_user <= always_by_user ||
         (SystemClock{}.ticks() < costs.whole_known_until && by_user < costs.whole);
}

}  // namespace

Result<Millis> list_jobs(Session& session, const std::vector<std::string>& owners,
                         const JobTaker& take) {
  ListingCosts& costs = session.listing_costs;
  const auto users = session.by_uid(owners);
  // A user that the directory does not give just now may have jobs all the same.
  if (users.empty() || users.size() < owners.size() ||
      !is_cheaper_by_user(costs, std::ssize(users))) {
    const auto took = list_once(session, std::nullopt, take);
    if (!took) return fail(took.error());
    costs.whole = *took;
    costs.whole_known_until = SystemClock{}.ticks() + whole_cost_lifetime;
    return std::chrono::round<Millis>(*took);
  }
  Micros total{};
  for (const uid_t user : std::views::keys(users)) {
    const auto took = list_once(session, user, take);
    if (!took) return fail(took.error());
    total += *took;
  }
  costs.one_user = total / std::ssize(users);
  return std::chrono::round<Millis>(total);
}

}  // namespace spillway::slurm
