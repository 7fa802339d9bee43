#include "daemon/intake.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <ranges>
#include <set>

#include "core/jws.hpp"
#include "core/limits.hpp"
#include "core/quote.hpp"
#include "core/secrets.hpp"
#include "core/text.hpp"
#include "daemon/admission/rules.hpp"
#include "daemon/delegation.hpp"
#include "daemon/request_store.hpp"

namespace spillway {
namespace {

constexpr std::size_t id_bytes_max = 64;

// The ceiling still bounds a job of which we cannot tell the signed size.
Allocation any_size() {
  return {limits::nodes,
          limits::tasks,
          limits::nodes * limits::memory_mib,
          {{untyped_gpu, limits::tasks}}};
}

// It becomes part of a folder's name.
bool is_plain_id(std::string_view id) {
  return !id.empty() && id.size() <= id_bytes_max && id[0] != '-' &&
         std::ranges::all_of(id,
                             [](unsigned char each) { return std::isalnum(each) || each == '-'; });
}

Result<Quote> check_any(const JobRequest& request, std::span<const Offering> offerings) {
  for (const Offering& older : offerings.first(offerings.size() - 1)) {
    if (auto quoted = check_terms(request, older)) return quoted;
  }
  return check_terms(request, offerings.back());
}

// The types that Slurm could choose from for this job.
std::vector<std::string> gpu_types_of(const JobSpec& spec, std::span<const Offering> offerings) {
  const auto asked = spelled_out(spec.resources).value().gpus;
  if (asked && !asked->type.empty() && !spec.resources.exclusive) return {asked->type};
  std::set<std::string> types;
  for (const Offering& offering : offerings) {
    const Partition* partition = find_partition(offering, spec.partition);
    if (!partition) continue;
    for (const NodeShape& shape : partition->shapes) {
      for (const auto& [type, count] : shape.gpus) types.insert(type);
    }
  }
  return {types.begin(), types.end()};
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
  return need;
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

std::unexpected<Error> too_new(const Site& site, const Error& error) {
  return fail(Reason::invalid,
              fmt::format("site '{}' runs Spillway {}, which does not understand the request: {}",
                          site.config.site.name, SPILLWAY_VERSION, error.cause),
              "do without what is new, or ask its operator to upgrade");
}

Result<JobRequest> open_signed(Job& job, const FeedEntry& entry, const PublicKey& signer,
                               const Terms& terms, const Site& site) {
  auto request = open_tenants_request(entry, signer);
  if (request || request.error().reason == Reason::too_large) return request;
  const auto jws = peek_jws(Signed::request, entry.signed_request);
  if (const auto read = from_json<JobRequest>(jws ? jws->payload : "", UnknownFields::refuse);
      jws && !read)
    return too_new(site, read.error());
  if (request.error().reason != Reason::unauthenticated) return request;

  const auto retired = site.retired_keys.find(entry.tenant);
  if (!terms.notary && retired != site.retired_keys.end())
    request = open_tenants_request(entry, retired->second);
  if (!request) {
    return fail(Reason::forbidden,
                fmt::format("the request is not signed with the key that site '{}' has for '{}'",
                            site.config.site.name, entry.tenant),
                "ask its operator to check your public key");
  }
  const Error error{
      Reason::forbidden,
      "the request or its grant is signed with a key that the tenant has since handed over",
      "post it with the new key; 'spillway key announce' signs members' grants anew"};
  // A journal that has lost it may have taken it before the handover. It can go on, but not start.
  if (!terms.history_lost) return fail(error);
  job.barred = to_string(error);
  return request;
}

Result<void> verify(Job& job, const FeedEntry& entry, const Terms& terms, const Site& site,
                    Journal& journal) {
  const std::string& name = site.config.site.name;
  if (entry.unreadable) return too_new(site, {Reason::invalid, entry.unreadable->cause});
  if (!is_plain_id(entry.job))
    return fail(Reason::invalid, "the market gave the job an unusable id");
  const auto signer = signer_of(entry, terms, site);
  if (!signer) {
    return fail(Reason::forbidden,
                fmt::format("site '{}' does not serve tenant {}", name, in_quotes(entry.tenant)),
                site.config.pool.users.empty()
                    ? "ask its operator to add your public key"
                    : "its pool of users is used up; ask its operator to enlarge it");
  }
  auto request = open_signed(job, entry, *signer, terms, site);
  if (!request) return fail(request.error());
  if (request->tenant != entry.tenant || request->site != name ||
      request->ledger != terms.market_id) {
    return fail(Reason::forbidden, "the request was signed for another tenant, site or ledger");
  }
  if (const auto first = journal.job_with_request_id(
          {.market = terms.market, .tenant = entry.tenant, .request_id = request->request_id})) {
    return fail(Reason::conflict,
                fmt::format("the site has already taken request id {}, as job {}",
                            in_quotes(request->request_id), *first),
                "use a new request id to run it again");
  }
  if (const auto secrets = site.secrets_of(*request); !secrets) return fail(secrets.error());
  auto quoted = check_any(*request, terms.offerings);
  // A restored journal may lack the offering under which the job is already running.
  const bool may_be_running = terms.history_lost && request->spec.resources.minutes > 0;
  if (!quoted && !may_be_running) return fail(quoted.error());
  if (!quoted) job.barred = to_string(quoted.error());

  if (auto within = check_allowance(job, *request, journal, terms.now); !within && !may_be_running)
    return within;
  Need need = need_of(*request, quoted ? std::move(quoted->largest) : any_size(), terms.offerings);
  if (auto fits = check_bounds(site.config, entry.tenant, request->spec.partition, need);
      !fits && !may_be_running)
    return fits;

  if (auto room = make_room(journal, entry.tenant, std::ssize(entry.signed_request));
      !room && !may_be_running)
    return room;

  job.posted_at = entry.posted_at;
  job.row.history_lost = terms.history_lost;
  job.row.request_id = request->request_id;
  job.row.partition = request->spec.partition;
  job.row.user = site.config.tenants.at(entry.tenant).user;
  job.row.expires_at = request->expires_at;
  job.row.name = request->spec.name;
  job.row.staging = request->spec.inputs.has_value();
  job.row.blocked = true;  // Until it has been reviewed.
  job.hearsay = entry.precedents;
  job.hearsay.resize(request->spec.conditions.dependencies.size());

  job.request = std::move(*request);
  job.row.need = std::move(need);
  job.signed_request = entry.signed_request;
  return {};
}

}  // namespace

Job take_request(const FeedEntry& entry, const Terms& terms, Context& context) {
  const auto user =
      check_party_name(entry.tenant) ? context.regime.vacancy_for(entry.tenant) : std::nullopt;
  const auto key = user ? claimed_tenant_key(entry.signed_request) : std::nullopt;
  if (!key) return take_request(entry, terms, context.site, context.ports.journal);
  Regime trial = context.regime;
  trial.lease(entry.tenant, {*user, *key});
  Job job = take_request(entry, terms, trial.site(), context.ports.journal);
  if (!job.stop) context.lease(entry.tenant, *key);
  return job;
}

Job take_request(const FeedEntry& entry, const Terms& terms, const Site& site, Journal& journal) {
  Job job{.row = {.digest = digest_of(entry.signed_request),
                  .market = terms.market,
                  .id = shortened(entry.job, id_bytes_max),
                  .tenant = shortened(entry.tenant, id_bytes_max)}};
  if (const auto verified = verify(job, entry, terms, site, journal); !verified) {
    request_stop(job, JobState::rejected, to_string(verified.error()));
  }
  for (const TaskIndex index : tasks_of(job.request.spec)) job.tasks[index];
  return job;
}

}  // namespace spillway
