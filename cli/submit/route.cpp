#include "cli/submit/route.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "cli/framework/paging.hpp"
#include "cli/submit/kept_data.hpp"
#include "cli/submit/paid_runs.hpp"
#include "core/base/input_limits.hpp"

namespace spillway::cli {
namespace {

bool is_head(const std::optional<ledger::Party>& caller) {
  return caller && caller->delegation && !caller->delegation->head.empty();
}

void bind_to_site(JobDraft& draft, ledger::Client& client,
                  const std::optional<ledger::Party>& caller) {
  Retry& retry = draft.retry;
  if (draft.site.empty() && is_head(caller))
    draft.site = must(retry([&] { return client.job(caller->delegation->head); })).site;
  for (Dependency& each : draft.job.spec.conditions.dependencies) {
    const auto job = value_of("--dependency", retry([&] { return client.job(each.job); }));
    each.request = job.request;
    if (draft.site.empty()) draft.site = job.site;
  }
  if (!draft.site.empty()) return;
  Chosen usual = setting_of(draft.options, site_setting);
  draft.site = std::move(usual.value);
  draft.site_source = std::move(usual.source);
}

void check_ceiling(const JobDraft& draft, const Candidate& choice) {
  if (draft.ceiling.value_or(money_max) >= choice.quote->ceiling) return;
  throw Failure{
      Reason::not_offered,
      fmt::format("one full run could cost {}, which is over the --ceiling of {}",
                  with_currency(choice.quote->ceiling, choice.currency), to_string(*draft.ceiling)),
      "raise it, or ask for less time or fewer resources"};
}

// A cheaper site that is busy is better than a refusal.
void pass_over_dear_sites(std::vector<Candidate>& candidates, Money ceiling) {
  const auto fits = [&](const Candidate& each) {
    return each.could_run() && each.quote->ceiling <= ceiling;
  };
  if (std::ranges::none_of(candidates, fits)) return;
  for (Candidate& each : candidates) {
    if (each.could_run() && !fits(each)) {
      each.quote = fail(
          Reason::not_offered,
          fmt::format("it could cost {}, which is over --ceiling", to_string(each.quote->ceiling)));
    }
  }
}

// The ledger checks again, when the time has come, that a site would take the job.
void add_stops(Route& route, const JobDraft& draft, std::span<const ledger::Offer> offers) {
  const auto allows_moves = [&](const Candidate& each) {
    return supports(offer_of(offers, each.site).offering.features, Feature::moves);
  };
  if (!allows_moves(route.first())) {
    throw Failure{Reason::not_offered,
                  fmt::format("no job can move from site '{}'", route.first().site),
                  "leave out --move-after, or ask its operator to upgrade Spillway"};
  }
  const auto others = std::span{route.candidates}.subspan(1);
  const auto unfit = std::ranges::stable_partition(others, [&](const Candidate& each) {
    return each.could_run() && allows_moves(each) && (each.online || !draft.upload) &&
           each.quote->ceiling <= draft.ceiling.value_or(money_max) &&
           (!risks_loss(*each.quote) || risks_loss(*route.first().quote));
  });
  const auto next =
      others.first(std::min<std::size_t>(others.size() - unfit.size(), limits::moves));
  std::vector<std::string> names;
  for (const Candidate& each : next) {
    route.ceiling = std::max(route.ceiling, each.quote->ceiling);
    const bool lacks_home = route.first().has_home && !each.has_home;
    names.push_back(
        fmt::format("'{}'{}", each.site, lacks_home ? " (which lacks your home data)" : ""));
  }
  route.stops += next.size();
  draft.tell(
      {next.empty()
           ? "no other site fits the job just now, so it will not move"
           : fmt::format("unless it starts in time, it moves to {}; its ceiling is {} at each",
                         fmt::join(names, ", then to "),
                         with_currency(route.ceiling, route.first().currency))});
}

}  // namespace

Route plan_route(JobDraft& draft, ledger::Client& client,
                 const std::optional<ledger::Party>& caller,
                 std::span<const ledger::Offer> offers) {
  bind_to_site(draft, client, caller);
  JobSpec spec = draft.job.spec;
  if (draft.move_after) must(check_movable(spec));
  // Until the files are read, any page will do to rule out the sites that take none.
  if (draft.upload && !spec.inputs) spec.inputs = Inputs{.pages = {sha256_hex("")}};
  const bool has_choice = draft.site.empty() || draft.move_after;
  std::vector<ledger::Offer> named;
  std::ranges::copy_if(offers, std::back_inserter(named),
                       [&](const ledger::Offer& each) { return each.offering.site == draft.site; });
  const Lineage tenant = caller ? lineage_for(*caller, draft.options) : Lineage{};
  auto candidates =
      candidates_for(spec, has_choice || named.empty() ? offers : named,
                     {tenant, draft.job.labels.qos, draft.any_gpu, draft.is_interactive});
  if (draft.ceiling && draft.site.empty()) pass_over_dear_sites(candidates, *draft.ceiling);
  if (has_choice && caller && std::ranges::count_if(candidates, &Candidate::could_run) > 1)
    ask_what_is_kept(candidates, draft, client, offers);
  auto ranked = choose_among(std::move(candidates), draft.site);
  if (!ranked) {
    Error why = ranked.error();
    if (!draft.site_source.empty())
      why.cause += fmt::format(" ({} names that site)", draft.site_source);
    throw Failure{std::move(why)};
  }

  Route route{std::move(*ranked)};
  Quote& quote = *route.candidates.front().quote;
  if (is_head(caller)) add_runs_from_budget(quote, draft, client);
  route.ceiling = draft.ceiling.value_or(quote.ceiling);
  const std::int64_t runs = quote.spec.runs.value_or(
      quote.ceiling > Money{} ? route.ceiling.micros / quote.ceiling.micros : 1);
  if (spec.script.data.contains("scontrol requeue") && !spec.max_cost && runs < 2) {
    quote.notices.emplace_back(
        "the script may requeue its job, but the ceiling covers one run; --runs pays for more");
  }
  if (quote.preemptible && spec.requeue && !spec.max_cost && quote.ceiling > Money{} &&
      route.ceiling >= quote.ceiling) {
    quote.notices.push_back(
        fmt::format("its ceiling of {} covers {} full run(s), and does not grow when it is "
                    "requeued; --ceiling raises it",
                    with_currency(route.ceiling, route.first().currency), runs));
  }
  draft.tell(quote.notices);
  check_ceiling(draft, route.first());
  if (draft.move_after) add_stops(route, draft, offers);
  return route;
}

}  // namespace spillway::cli
