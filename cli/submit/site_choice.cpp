#include "cli/submit/site_choice.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "adapters/loop/loop.hpp"
#include "cli/framework/wording.hpp"
#include "core/base/byte_sizes.hpp"
#include "core/base/input_limits.hpp"
#include "core/base/text.hpp"

namespace spillway::cli {
namespace {

constexpr Seconds unknown_wait = std::chrono::hours{1};
constexpr std::int64_t sent_a_second = 10 * limits::mib;

std::unexpected<Error> no_offer(std::span<const Candidate> candidates, const std::string& site) {
  if (candidates.empty()) {
    return fail(Reason::not_offered, "no site has published an offer",
                "try again once `spillway offers` lists one");
  }
  std::vector<std::string> sites;
  for (const Candidate& each : candidates) sites.push_back(each.site);
  return fail(Reason::not_offered, fmt::format("no site {} has an offer", in_quotes(site)),
              fmt::format("choose from {}", fmt::join(sites, ", ")));
}

const PriorityClass* class_meant_by(const std::string& qos, const Offering& offering) {
  if (const PriorityClass* own = find_class(offering, lower_case(qos))) return own;
  for (const PriorityClass& each : offering.classes) {
    if (std::ranges::count(each.aliases, lower_case(qos), lower_case) > 0) return &each;
  }
  return nullptr;
}

// A manifest names a GPU by its resource, device class or product, which the site maps to a type.
JobSpec with_gpu_type(JobSpec spec, const Offering& offering, const std::string& any_gpu) {
  auto& gpus = spec.resources.gpus;
  if (!gpus || !offering.containers || spec.images.empty()) return spec;
  const auto& types = offering.containers->gpu_types;
  const auto type = types.find(gpus->type.empty() ? any_gpu : gpus->type);
  if (type == types.end()) return spec;
  gpus->type = type->second;
  for (Gpus& more : spec.resources.more_gpus) more.type = type->second;
  return spec;
}

// A home cluster's QOS is no reason to refuse a script.
Result<Quote> quote_for(JobSpec spec, const Offering& offering, const SiteWishes& wishes) {
  const Lineage& tenant = wishes.tenant;
  const std::string& qos = wishes.qos;
  if (auto able =
          check_features(spec, false, offering.features, fmt::format("site '{}'", offering.site));
      !able)
    return fail(able.error());
  if (wishes.interactive && !offering.interactive) {
    return fail(
        Reason::not_offered,
        fmt::format("site '{}' does not let tenants into their running jobs", offering.site),
        "use sbatch, or ask its operator to make it interactive");
  }
  const bool by_qos = spec.priority_class.empty() && !qos.empty();
  const PriorityClass* named = by_qos ? class_meant_by(qos, offering) : nullptr;
  if (named) spec.priority_class = named->name;
  auto quoted = quote(std::move(spec), tenant.empty() ? offering : offered_to(offering, tenant));
  if (quoted && quoted->preemptible)
    quoted->notices.push_back(preemption_notice(*quoted, offering));
  if (!quoted || !by_qos) return quoted;
  quoted->notices.push_back(
      named ? fmt::format("--qos picks the priority class '{}', at {} times the prices",
                          named->name, short_price(named->price_factor))
            : fmt::format("--qos is ignored: site '{}' has no priority class {}", offering.site,
                          in_quotes(qos)));
  return quoted;
}

// Why a job that is posted now would wait.
std::string pause_of(const Offering& offering, const Quote& quoted) {
  if (!offering.trouble.empty()) return "it is not working, since " + offering.trouble;
  const auto now = SystemClock{}.now();
  if (const Maintenance* window = window_at(offering.maintenance, now))
    return "it is down for maintenance until " + to_rfc3339(window->end);
  const Timestamp end = now + std::chrono::minutes{*quoted.spec.resources.minutes};
  for (const Maintenance& window : offering.maintenance) {
    if (window.start > now && window.start < end)
      return fmt::format("it could not end before the maintenance from {} to {}",
                         to_rfc3339(window.start), to_rfc3339(window.end));
  }
  return offering.draining ? "it is draining"
                           : find_partition(offering, quoted.spec.partition)->closed;
}

Seconds wait_for(const Quote& quoted, const Partition& partition) {
  const auto& [room, wait] = partition.crowding;
  Amounts need = held_by(quoted.largest, {});
  need[resource::jobs] = 1;
  const bool is_full = std::ranges::any_of(
      room, [&](const auto& left) { return amount_of(need, left.first) > left.second; });
  if (is_full) return wait > Seconds{} ? wait : unknown_wait;
  // What is free is known only every few seconds, so it counts only while jobs run there.
  const Allocation& free = partition.free;
  const bool lacks = quoted.largest.cpus > free.cpus ||
                     quoted.largest.memory_mib > free.memory_mib ||
                     gpu_count(quoted.largest) > gpu_count(free);
  return lacks ? wait : Seconds{};
}

// Twice the price is worth half the time until the result.
double burden_of(const Candidate& each) {
  const Seconds until_done = each.wait + Seconds{each.bytes_to_send / sent_a_second} +
                             std::chrono::minutes{*each.quote->spec.resources.minutes};
  return static_cast<double>(each.quote->task_ceiling.micros + 1) *
         static_cast<double>(until_done.count());
}

auto rank_of(const Candidate& each) {
  return std::tuple{!each.quote,
                    !each.serves,
                    !each.has_home,
                    !each.online,
                    !each.pause.empty(),
                    each.quote && risks_loss(*each.quote),
                    each.quote ? burden_of(each) : 0};
}

std::string why_not(const Candidate& loser, const Candidate& best, bool is_named) {
  if (!loser.quote) return loser.quote.error().cause;
  if (!loser.serves) return "it does not serve you";
  if (is_named) return fmt::format("you named '{}'", best.site);
  if (best.has_home && !loser.has_home) return fmt::format("your home data is at '{}'", best.site);
  if (!loser.pause.empty() && best.pause.empty()) return loser.pause;
  if (!loser.online && best.online) return "it is offline";
  if (risks_loss(*loser.quote) && !risks_loss(*best.quote))
    return "a preemption there could lose the job";
  if (loser.quote->task_ceiling > best.quote->task_ceiling)
    return loser.wait < best.wait ? "its shorter wait is not worth its price" : "it is dearer";
  if (loser.wait > best.wait) return "it is full, so the job would wait longer";
  if (loser.bytes_to_send > best.bytes_to_send)
    return fmt::format("it lacks {} of the job's files", format_bytes(loser.bytes_to_send));
  return "it is no better";
}

std::unexpected<Error> no_fit(std::span<const Candidate> candidates) {
  if (candidates.size() == 1) return fail(candidates.front().quote.error());
  std::string cause = "the job fits no site";
  for (const Candidate& each : candidates)
    cause += fmt::format(". At {}: {}", each.site, to_string(each.quote.error()));
  return fail(Reason::not_offered, cause);
}

void tell_of_choice(std::vector<Candidate>& ranked, bool is_named) {
  const Candidate& best = ranked.front();
  auto& notices = ranked.front().quote->notices;
  if (!best.serves) {
    notices.push_back(
        fmt::format("site '{}' does not list your key, so it will reject the job", best.site));
  } else if (!is_named && ranked.size() > 1) {
    const Candidate& next = ranked[1];
    notices.push_back(
        next.could_run()
            ? fmt::format(
                  "chose site '{}' over '{}': {}; --dry-run shows all, and --site names one",
                  best.site, next.site, next.why_not)
            : fmt::format("chose site '{}', the only one that fits and serves you", best.site));
  }
  if (!best.online && best.pause.empty()) {
    notices.push_back(
        fmt::format("site '{}' is offline, so the job waits for its return", best.site));
  }
  if (!best.pause.empty())
    notices.push_back(fmt::format("the job will wait at site '{}': {}", best.site, best.pause));
}

}  // namespace

std::string preemption_notice(const Quote& quoted, const Offering& offering) {
  const Partition& partition = *find_partition(offering, quoted.spec.partition);
  const std::string terms =
      partition.preemptible
          ? fmt::format("partition '{}' is {}", partition.name, preemption_of(partition))
          : fmt::format("class '{}' is preemptible", quoted.spec.priority_class);
  const std::string least =
      fmt::format(" if it has lasted {} minutes", least_charged_yield / std::chrono::minutes{1});
  return fmt::format("{}; a preempted run is charged{}, and the job {}", terms,
                     partition.grace > Seconds{} ? least : "",
                     quoted.spec.requeue ? "then runs again" : "fails unless it has --requeue");
}

std::vector<Candidate> candidates_for(const JobSpec& spec, std::span<const ledger::Offer> offers,
                                      const SiteWishes& wishes) {
  std::vector<Candidate> candidates;
  for (const ledger::Offer& offer : offers) {
    const Offering& offering = offer.offering;
    Candidate each{offering.site, offering.currency,
                   quote_for(with_gpu_type(spec, offering, wishes.any_gpu), offering, wishes),
                   wishes.tenant.empty() || serves(offering, wishes.tenant), offer.online};
    if (!offer.suspension.empty()) {
      each.quote = fail(Reason::not_offered,
                        fmt::format("the market's admin has suspended site '{}': {}", offering.site,
                                    offer.suspension),
                        "choose another site");
    }
    if (each.quote) {
      each.pause = pause_of(offering, *each.quote);
      each.wait = wait_for(*each.quote, *find_partition(offering, each.quote->spec.partition));
    }
    candidates.push_back(std::move(each));
  }
  return candidates;
}

Result<std::vector<Candidate>> choose_among(std::vector<Candidate> candidates,
                                            const std::string& site) {
  const bool is_named = !site.empty();
  if (candidates.empty() ||
      (is_named && std::ranges::count(candidates, site, &Candidate::site) == 0))
    return no_offer(candidates, site);
  std::ranges::stable_sort(candidates, {}, [&](const Candidate& each) {
    return std::pair{each.site != site, rank_of(each)};
  });
  if (!candidates.front().quote)
    return no_fit(std::span{candidates}.first(is_named ? 1 : candidates.size()));
  for (Candidate& each : std::span{candidates}.subspan(1))
    each.why_not = why_not(each, candidates.front(), is_named);
  tell_of_choice(candidates, is_named);
  return candidates;
}

std::string wait_at(const Candidate& candidate) {
  if (!candidate.quote || !candidate.online || !candidate.pause.empty()) return "-";
  return candidate.wait == Seconds{} ? "none" : "about " + format_duration(candidate.wait);
}

}  // namespace spillway::cli
