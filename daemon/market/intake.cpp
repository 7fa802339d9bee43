#include "daemon/market/intake.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "core/base/input_limits.hpp"
#include "core/base/text.hpp"
#include "core/crypto/jws.hpp"
#include "core/pricing/sizing.hpp"
#include "core/request/grant.hpp"
#include "core/request/quote.hpp"
#include "core/request/secrets.hpp"
#include "daemon/admission/rules.hpp"
#include "daemon/job/guard.hpp"
#include "daemon/market/delegation.hpp"
#include "daemon/state/request_store.hpp"

namespace spillway {
namespace {

Result<Quote> check_any(const JobRequest& request, std::span<const Offering> offerings) {
  for (const Offering& older : offerings.first(offerings.size() - 1)) {
    if (auto quoted = check_terms(request, older)) return quoted;
  }
  return check_terms(request, offerings.back());
}

// The types that Slurm could choose from for this job.
std::vector<std::string> gpu_types_of(const JobSpec& spec, std::span<const Offering> offerings) {
  std::set<std::string> types;
  for (const Offering& offering : offerings) {
    const Partition* partition = find_partition(offering, spec.partition);
    for (std::string& type :
         possible_gpu_types(spec.resources, partition ? *partition : Partition{}))
      types.insert(std::move(type));
  }
  return {types.begin(), types.end()};
}

// Whose signature makes the request the tenant's, if the site serves it on this market.
std::optional<PublicKey> signer_of(const FeedEntry& entry, const Terms& terms, const Site& site) {
  const auto key = site.tenant_keys.find(entry.tenant);
  const bool has_key = key != site.tenant_keys.end();
  if (!terms.notary) return has_key ? std::optional{key->second} : std::nullopt;
  // A lease is for the market on which it was taken.
  const auto tenant = site.config.tenants.find(entry.tenant);
  const bool mapped = tenant != site.config.tenants.end() && !tenant->second.addresses.empty();
  return mapped || (has_key && key->second == terms.notary) ? terms.notary : std::nullopt;
}

// All that intake has found out about a request that it takes.
struct Accepted {
  JobRequest request;
  Need need;
  std::string parent;
  Explanation refusal;  // A job that a restored journal lacks can go on, but not start.
};

using Judgement = std::expected<Accepted, Explanation>;

std::unexpected<Explanation> refuse(ReasonCode code, const Error& error) {
  return std::unexpected{Explanation{code, to_string(error)}};
}

std::unexpected<Explanation> refuse(ReasonCode code, std::string cause, std::string fix = {}) {
  return refuse(code, Error{.cause = std::move(cause), .fix = std::move(fix)});
}

std::unexpected<Explanation> too_new(const Site& site, const std::string& cause) {
  return refuse(ReasonCode::request_too_new,
                fmt::format("site '{}' runs Spillway {}, which does not understand the request: {}",
                            site.config.site.name, SPILLWAY_VERSION, cause),
                "do without what is new, or ask its operator to upgrade");
}

Judgement open_signed(const FeedEntry& entry, const PublicKey& signer, const Terms& terms,
                      const Site& site) {
  auto request = open_tenants_request(entry, signer);
  if (request) return Accepted{std::move(*request)};
  const Error error = request.error();
  if (error.reason == Reason::too_large) return refuse(ReasonCode::invalid_request, error);
  const auto jws = peek_jws(Signed::request, entry.signed_request);
  if (const auto read = from_json<JobRequest>(jws ? jws->payload : "", UnknownFields::refuse);
      jws && !read)
    return too_new(site, read.error().cause);
  if (error.reason != Reason::unauthenticated) {
    const bool is_of_grant =
        is_one_of(error.reason, Reason::forbidden, Reason::insufficient_credit);
    return refuse(is_of_grant ? ReasonCode::grant_refused : ReasonCode::invalid_request, error);
  }

  const auto retired = site.retired_keys.find(entry.tenant);
  if (!terms.notary && retired != site.retired_keys.end())
    request = open_tenants_request(entry, retired->second);
  if (!request) {
    return refuse(ReasonCode::bad_signature,
                  fmt::format("the request is not signed with the key that site '{}' has for '{}'",
                              site.config.site.name, entry.tenant),
                  "ask its operator to check your public key");
  }
  const auto handed_over =
      refuse(ReasonCode::key_handed_over,
             "the request or its grant is signed with a key that the tenant has since handed over",
             "post it with the new key; 'spillway key announce' signs members' grants anew");
  if (!is_on(Guard::retired_key)) return Accepted{std::move(*request)};
  // A journal that has lost it may have taken it before the handover.
  if (!terms.history_lost) return handed_over;
  Judgement opened{Accepted{std::move(*request)}};
  opened->refusal = handed_over.error();
  return opened;
}

// A member may take over the folder and the secrets of its own jobs alone, and a workflow of none.
bool may_take_over(const JobRequest& request, Journal& journal) {
  const JobSpec& spec = request.spec;
  if (request.grants.empty() || (spec.sealed_for.empty() && !spec.rerun_of)) return true;
  const Grant own = last_grant_of(request);
  std::set<std::pair<Digest, std::optional<std::string>>> earlier;
  if (spec.rerun_of) earlier.emplace(spec.rerun_of->request, std::nullopt);
  for (const auto& [name, each] : spec.sealed_for) earlier.emplace(each.request, each.request_id);
  return own.head.empty() && std::ranges::all_of(earlier, [&](const auto& each) {
           const JobRequest first = read_request(journal, each.first);
           return first.tenant == request.tenant && last_grant_of(first).member == own.member &&
                  first.request_id == each.second.value_or(first.request_id);
         });
}

// Whether a tenant that the site serves has signed it, for this site and for the first time.
Judgement check_origin(const FeedEntry& entry, const Terms& terms, const Site& site,
                       Journal& journal) {
  const std::string& name = site.config.site.name;
  if (entry.unreadable) return too_new(site, entry.unreadable->cause);
  if (!is_plain_job_id(entry.job))
    return refuse(ReasonCode::invalid_request, "the market gave the job an unusable id");
  if (site.removed.contains(entry.tenant)) {
    return refuse(
        ReasonCode::tenant_not_served,
        fmt::format("site '{}' no longer serves tenant {}", name, in_quotes(entry.tenant)),
        "choose another with --site");
  }
  const auto signer = signer_of(entry, terms, site);
  if (!signer) {
    const char* why_not_leased =
        entry.is_unfunded ? "its pool is for tenants with credit; ask the ledger's admin for some"
                          : "its pool of users is used up; ask its operator to enlarge it";
    return refuse(ReasonCode::tenant_not_served,
                  fmt::format("site '{}' does not serve tenant {}", name, in_quotes(entry.tenant)),
                  site.config.pool.users.empty() ? "ask its operator to add your public key"
                                                 : why_not_leased);
  }
  auto opened = open_signed(entry, *signer, terms, site);
  if (!opened) return opened;
  const JobRequest& request = opened->request;
  if (request.tenant != entry.tenant || request.site != name || request.ledger != terms.market_id) {
    return refuse(ReasonCode::bad_signature,
                  "the request was signed for another tenant, site or ledger");
  }
  if (const auto first = journal.job_with_request_id(
          {.market = terms.market, .tenant = entry.tenant, .request_id = request.request_id})) {
    return refuse(ReasonCode::duplicate_request,
                  fmt::format("the site has already taken request id {}, as job {}",
                              in_quotes(request.request_id), *first),
                  "use a new request id to run it again");
  }
  if (const auto secrets = site.secrets_of(request); !secrets)
    return refuse(ReasonCode::invalid_request, secrets.error());
  if (!may_take_over(request, journal)) {
    return refuse(ReasonCode::grant_refused,
                  "it takes over from a job that the site does not know as this member's",
                  "submit it anew, with its files and secrets");
  }
  return opened;
}

// Whether it keeps to the site's offer, its grants and the site's limits.
Judgement check_fit(Accepted job, const FeedEntry& entry, const Terms& terms, const Site& site,
                    Journal& journal) {
  const JobRequest& request = job.request;
  // A restored journal may lack the offering under which the job is already running.
  const bool may_be_running = terms.history_lost && request.spec.resources.minutes > 0;
  auto quoted = check_any(request, terms.offerings);
  if (!quoted && !may_be_running) return refuse(ReasonCode::not_offered, quoted.error());
  if (!quoted) job.refusal = {ReasonCode::not_offered, to_string(quoted.error())};

  const auto parent = parent_of(request, terms.market, journal, terms.now);
  const auto allowed = parent ? check_budgets(request, journal) : fail(parent.error());
  if (!allowed && !may_be_running) return refuse(ReasonCode::grant_refused, allowed.error());
  job.parent = parent.value_or("");
  job.need = need_of(request, quoted ? std::move(quoted->largest) : any_size(), terms.offerings);
  const auto fits = check_limits(site.config, entry.tenant, request.spec.partition, job.need);
  if (!fits && !may_be_running) return std::unexpected{explain_misfit(fits.error())};
  const auto room = make_room(journal, entry.tenant, std::ssize(entry.signed_request));
  if (!room && !may_be_running) return refuse(ReasonCode::storage_limit, room.error());
  return job;
}

}  // namespace

Allocation any_size() {
  return {limits::nodes,
          limits::tasks,
          limits::nodes * limits::memory_mib,
          {{untyped_gpu, limits::tasks}}};
}

Need need_of(const JobRequest& request, Allocation largest, std::span<const Offering> offerings) {
  const JobSpec& spec = request.spec;
  Need need{.largest = std::move(largest),
            .priority_class = spec.priority_class,
            .minutes = *spec.resources.minutes,
            .tasks = std::ssize(tasks_of(spec)),
            .ceiling = request.ceiling};
  need.track = track_of(request);
  if (gpu_count(need.largest) > 0) need.gpu_types = gpu_types_of(spec, offerings);
  const Money run = cost_of(held_for(need.largest, need.minutes * 60), request.prices);
  if (spec.runs) need.paid_runs = need.tasks * *spec.runs;
  if (spec.max_cost && run > Money{})
    need.paid_runs = std::min(need.paid_runs.value_or(need.tasks),
                              divide_up(request.ceiling.micros, run.micros));
  return need;
}

Job take_request(const FeedEntry& entry, const Terms& terms, LiveConfig& live_config,
                 AuditLog& audit, Journal& journal) {
  const auto user = check_party_name(entry.tenant) && !entry.is_unfunded
                        ? live_config.vacancy_for(entry.tenant)
                        : std::nullopt;
  const auto key = user ? claimed_tenant_key(entry.signed_request) : std::nullopt;
  if (!key) return take_request(entry, terms, live_config.site(), journal);
  LiveConfig trial = live_config;
  trial.lease(entry.tenant, {*user, *key});
  Job job = take_request(entry, terms, trial.site(), journal);
  if (!job.stop()) lease_user(live_config, audit, entry.tenant, *key);
  return job;
}

Job take_request(const FeedEntry& entry, const Terms& terms, const Site& site, Journal& journal) {
  JobRow row{.digest = digest_of(entry.signed_request),
             .market = terms.market,
             .id = shortened(entry.job, job_id_bytes_max),
             .tenant = shortened(entry.tenant, job_id_bytes_max)};
  Judgement taken = check_origin(entry, terms, site, journal);
  if (taken) taken = check_fit(std::move(*taken), entry, terms, site, journal);
  if (!taken) {
    Job refused{std::move(row), {}, {}};
    refused.request_stop({JobState::rejected, std::move(taken.error())});
    return refused;
  }

  const JobSpec& spec = taken->request.spec;
  row.history_lost = terms.history_lost;
  row.request_id = taken->request.request_id;
  row.partition = spec.partition;
  row.user = site.config.tenants.at(entry.tenant).user;
  row.expires_at = taken->request.expires_at;
  row.name = spec.name;
  row.staging = spec.inputs || spec.rerun_of;
  row.blocked = true;  // Until it has been reviewed.
  row.need = std::move(taken->need);
  JobProgress progress{.posted_at = entry.posted_at,
                       .parent = std::move(taken->parent),
                       .dependency_states = entry.precedents,
                       .refusal = std::move(taken->refusal)};
  progress.dependency_states.resize(spec.conditions.dependencies.size());
  return {std::move(row), std::move(progress), std::move(taken->request), entry.signed_request};
}

}  // namespace spillway
