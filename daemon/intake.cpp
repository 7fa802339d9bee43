#include "daemon/intake.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <ranges>

#include "core/limits.hpp"
#include "core/quote.hpp"
#include "core/secrets.hpp"
#include "core/text.hpp"

namespace spillway {
namespace {

constexpr std::size_t id_bytes_max = 64;

// A ceiling needs a limit, where Slurm and the operator set none.
constexpr std::int64_t fallback_max_minutes = std::int64_t{7} * 24 * 60;
constexpr std::int64_t fallback_default_minutes = 60;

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

Result<void> verify(Job& job, const FeedEntry& entry, const Terms& terms, const Site& site,
                    Journal& journal) {
  const std::string& name = site.config.site.name;
  if (!is_plain_id(entry.job))
    return fail(Reason::invalid, "the market gave the job an unusable id");
  const auto key = site.tenant_keys.find(entry.tenant);
  if (key == site.tenant_keys.end()) {
    return fail(Reason::forbidden,
                fmt::format("site '{}' does not serve tenant {}", name, in_quotes(entry.tenant)),
                "ask its operator to add your public key");
  }
  auto request = open_request(entry.signed_request, key->second);
  if (!request && request.error().reason == Reason::unauthenticated) {
    return fail(Reason::forbidden,
                fmt::format("the request is not signed with the key that site '{}' has for '{}'",
                            name, entry.tenant),
                "ask its operator to check your public key");
  }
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
  if (const auto secrets = open_secrets(*request, site.key); !secrets) return fail(secrets.error());
  auto quoted = check_any(*request, terms.offerings);
  // A restored journal may lack the offering under which the job is already running.
  const bool may_be_running = terms.history_lost && request->spec.resources.minutes > 0;
  if (!quoted && !may_be_running) return fail(quoted.error());
  if (!quoted) job.barred = to_string(quoted.error());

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
  job.largest = quoted ? std::move(quoted->largest) : any_size();
  job.signed_request = entry.signed_request;
  return {};
}

std::int64_t minutes_of(std::optional<Seconds> duration) {
  return std::chrono::ceil<std::chrono::minutes>(duration.value_or(Seconds{})).count();
}

}  // namespace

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

Offering make_offering(const Config& config, const Cluster& cluster,
                       std::vector<std::string>& problems) {
  const Config::Storage& storage = config.storage;
  Offering offering{.site = config.site.name,
                    .max_array_size = cluster.max_array_size,
                    .description = config.site.description,
                    .max_jobs = config.limits.max_jobs,
                    .storage = {storage.home_quota, storage.scratch_quota, storage.retention}};
  for (const auto& [name, wanted] : config.partitions) {
    const auto found = std::ranges::find(cluster.partitions, name, &Partition::name);
    if (found == cluster.partitions.end()) {
      problems.push_back(
          fmt::format("partition '{}' is not offered, since Slurm has no nodes in it; check its "
                      "name in the config",
                      name));
      continue;
    }
    Partition partition = *found;
    partition.prices = wanted.prices;
    partition.preemptible = wanted.preemptible;
    partition.aliases = wanted.aliases;

    const std::int64_t slurms = partition.max_minutes > 0 ? partition.max_minutes : limits::minutes;
    std::int64_t longest = minutes_of(wanted.max_walltime);
    if (longest == 0) longest = partition.max_minutes > 0 ? slurms : fallback_max_minutes;
    partition.max_minutes = std::min({longest, slurms, limits::minutes});

    std::int64_t usual = minutes_of(wanted.default_walltime);
    if (usual == 0) usual = partition.default_minutes;
    partition.default_minutes =
        std::min(usual > 0 ? usual : fallback_default_minutes, partition.max_minutes);
    offering.partitions.push_back(std::move(partition));
    if (const auto sane = check_offering(offering); !sane) {
      problems.push_back(sane.error().cause + ", so it is not offered");
      offering.partitions.pop_back();
    }
  }
  return offering;
}

}  // namespace spillway
