#include "cli/submit/site_choice.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "adapters/loop/loop.hpp"
#include "cli/framework/wording.hpp"
#include "core/base/text.hpp"

namespace spillway::cli {
namespace {

std::unexpected<Error> no_offer(std::span<const ledger::Offer> offers, const std::string& site) {
  if (offers.empty()) {
    return fail(Reason::not_offered, "no site has published an offer",
                "try again once `spillway offers` lists one");
  }
  std::vector<std::string> sites;
  for (const ledger::Offer& offer : offers) sites.push_back(offer.offering.site);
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

// A home cluster's QOS is no reason to refuse a script.
Result<Quote> quote_for(JobSpec spec, const Offering& offering, const Lineage& tenant,
                        const std::string& qos) {
  if (auto able =
          check_features(spec, false, offering.features, fmt::format("site '{}'", offering.site));
      !able)
    return fail(able.error());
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

std::unexpected<Error> no_fit(const std::vector<std::pair<std::string, Error>>& refusals) {
  if (refusals.size() == 1) return fail(refusals.front().second);
  std::string cause = "the job fits no site";
  for (const auto& [site, error] : refusals)
    cause += fmt::format(". At {}: {}", site, to_string(error));
  return fail(Reason::not_offered, cause);
}

}  // namespace

Result<SiteChoice> choose_site(const JobSpec& spec, std::span<const ledger::Offer> offers,
                               const std::string& site, const Lineage& tenant,
                               const std::string& qos, const std::string& any_gpu) {
  std::optional<SiteChoice> best;
  bool served = false;
  bool online = false;
  bool any_risk = false;
  std::string pause;
  std::size_t fitting = 0;
  std::size_t willing = 0;
  std::vector<std::pair<std::string, Error>> refusals;
  for (const ledger::Offer& offer : offers) {
    if (!site.empty() && offer.offering.site != site) continue;
    auto quoted =
        quote_for(with_gpu_type(spec, offer.offering, any_gpu), offer.offering, tenant, qos);
    if (!quoted) {
      refusals.emplace_back(offer.offering.site, quoted.error());
      continue;
    }
    ++fitting;
    any_risk |= risks_loss(*quoted);
    const bool serving = tenant.empty() || serves(offer.offering, tenant);
    willing += serving ? 1 : 0;
    std::string paused = pause_of(offer.offering, *quoted);
    if (!best ||
        std::tuple{!serving, !offer.online, !paused.empty(), risks_loss(*quoted), quoted->ceiling} <
            std::tuple{!served, !online, !pause.empty(), risks_loss(best->quote),
                       best->quote.ceiling}) {
      pause = std::move(paused);
      served = serving;
      best = {offer.offering.site, offer.offering.currency, std::move(*quoted)};
      online = offer.online;
    }
  }
  if (!best) return refusals.empty() ? no_offer(offers, site) : no_fit(refusals);

  auto& notices = best->quote.notices;
  if (!served) {
    notices.push_back(
        fmt::format("site '{}' does not list your key, so it will reject the job", best->site));
  } else if (fitting + refusals.size() > 1) {
    notices.push_back(
        willing == 1
            ? fmt::format("chose site '{}', the only one that fits and serves you", best->site)
            : fmt::format(
                  "chose site '{}', the cheapest {}of {} that fit{}; --site "
                  "names another",
                  best->site, online ? "online one " : "", willing,
                  any_risk && !risks_loss(best->quote) ? ", leaving out the preemptible" : ""));
  }
  if (!online && pause.empty()) {
    notices.push_back(
        fmt::format("site '{}' is offline, so the job waits for its return", best->site));
  }
  if (!pause.empty())
    notices.push_back(fmt::format("the job will wait at site '{}': {}", best->site, pause));
  return std::move(*best);
}

}  // namespace spillway::cli
