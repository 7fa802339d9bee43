// Going back to a backup, and taking back from the sites the jobs that it lacks.
#include <fmt/core.h>

#include <algorithm>

#include "adapters/sqlite/backup.hpp"
#include "core/base/text.hpp"
#include "core/crypto/jws.hpp"
#include "ledger/books/store.hpp"
#include "ledger/input_limits.hpp"

namespace spillway::ledger {
namespace {

// Where the lost books are unreadable, the lost time is taken to have had at most so many jobs.
constexpr std::int64_t lost_jobs = 100'000;
constexpr std::int64_t lost_jobs_per_second = 100;
// How far a site can move the ids ahead, where the books were put back by other means.
constexpr std::int64_t id_lead_max = 1'000'000;
constexpr Seconds hand_back_window = std::chrono::days{30};

std::int64_t highest_id_in(sqlite::Database& database) {
  return database
      .integer("SELECT max(first_new_job - 1, (SELECT coalesce(max(id), 0) FROM jobs)) FROM ledger")
      .value_or(0);
}

std::vector<std::string> identity_of(sqlite::Database& database) {
  return first_column(database.query("SELECT id FROM ledger"));
}

std::optional<std::int64_t> highest_id_of_replaced(const std::string& path,
                                                   sqlite::Database& backup) {
  auto replaced = sqlite::Database::open_to_read(path, schema());
  if (!replaced) return std::nullopt;
  const auto highest = backup.read([&] {
    return replaced->read([&]() -> Result<std::optional<std::int64_t>> {
      // The same id may also be that of a backup that was copied into place.
      const std::int64_t id = highest_id_in(*replaced);
      const bool is_later =
          identity_of(*replaced) == identity_of(backup) && id > highest_id_in(backup);
      return is_later ? std::optional{id} : std::nullopt;
    });
  });
  return highest.value_or(std::nullopt);
}

std::unexpected<Error> refused(std::string cause) {
  return fail(Reason::forbidden, std::move(cause));
}

// A site hands back all that it has before it reports again.
bool is_of_lost_time(Store& store, const std::string& site, std::int64_t id) {
  return id < store.first_new_job &&
         store.database.integer(
             "SELECT 1 FROM ledger, sites WHERE name = ? AND NOT has_reported AND restored_at > ?",
             site, to_unix(store.clock.now() - hand_back_window));
}

// The site's word counts for nothing. A key that cannot post today vouches only for an id that a
// restore has left free, and that was given out before the key's handover.
Result<void> check_tenant(Store& store, const std::string& tenant, const PublicKey& key,
                          const ReturnedJob& job, std::int64_t id, bool in_lost_time) {
  if (in_lost_time && !owner_of(store, key) && check_party_name(tenant) &&
      !store.database.integer("SELECT 1 FROM parties WHERE name = ?", tenant)) {
    if (auto enrolled = enrol_unconfirmed(store, tenant, key); !enrolled) return enrolled;
  }
  if (auto known = party_named(store, Role::tenant, tenant); !known) return fail(known.error());
  for (const std::string& handover : job.handovers) std::ignore = take_handover(store, handover);
  if (store.database.integer("SELECT 1 FROM keys JOIN parties ON name = party WHERE party = ?1 AND "
                             "keys.key = ?2 AND revoked <> ?3"
                             " AND (parties.key = keys.key OR (?4 AND ?5 < retired_before))",
                             tenant, key.text(), key_revoked, in_lost_time, id))
    return {};
  return refused("its tenant's key is unknown, retired or revoked");
}

// The grant to the key that signed it, if that is not the tenant's own. A lost member comes back.
Result<std::optional<GrantRow>> signer_of(Store& store, const JobRequest& request,
                                          const std::vector<Grant>& grants, bool in_lost_time) {
  std::optional<GrantRow> signer;
  for (std::size_t at = 0; at < grants.size(); ++at) {
    const Grant& grant = grants[at];
    if (grant.head.empty() && !owner_of(store, grant.key)) {
      if (auto added = add_grant(store, request.grants[at]); !added) return fail(added.error());
    }
    // A site holds the key of each workflow, which must end with its head.
    const auto number = store.database.integer(
        "SELECT number FROM grants LEFT JOIN jobs ON id = head WHERE key = ? AND grants.tenant = ?"
        " AND NOT revoked AND closed_at IS NULL AND cancel_requested IS NOT TRUE",
        grant.key.text(), request.tenant);
    if (!number ||
        grant.expires_at + (in_lost_time ? hand_back_window : Seconds{}) <= store.clock.now())
      return refused(fmt::format("the key of {} is unknown, or has ended", holder_of(grant)));
    signer = grant_numbered(store, *number);
  }
  return signer;
}

std::int64_t id_for(Store& store, const ReturnedJob& job) {
  const std::int64_t next = next_job_id(store);
  const std::int64_t id = parse_integer(job.job).value_or(0);
  return id > 0 && id < next + id_lead_max && !job_numbered(store, id) ? id : next;
}

Result<void> take_job(Store& store, const std::string& site, const ReturnedJob& job) {
  const auto key = claimed_signer(Signed::request, job.signed_request);
  if (!key || job.handovers.size() > limits::handovers)
    return refused("it is not a signed request");
  const OpenedRequest opened{job.signed_request, *key};
  if (!opened.request) return fail(opened.request.error());
  const JobRequest& request = *opened.request;
  if (opened.digest != job.request || request.ledger != store.id || request.site != site ||
      request.currency != store.settings.currency)
    return refused("it was signed for another ledger, site or currency");
  const auto root =
      request.grants.empty() ? key : claimed_signer(Signed::grant, request.grants.front());
  const auto grants = open_grants(request.grants, root.value_or(*key));
  if (!grants) return fail(grants.error());
  if (!grants->empty() && grants->back().key != key) return refused("no grant leads to its key");
  if (auto granted = check_granted(request, *grants, *key); !granted) return granted;

  const std::int64_t id = id_for(store, job);
  const bool in_lost_time = is_of_lost_time(store, site, id);
  if (auto vouched = check_tenant(store, request.tenant, *root, job, id, in_lost_time); !vouched)
    return vouched;
  const auto signer = signer_of(store, request, *grants, in_lost_time);
  if (!signer) return fail(signer.error());
  // The tenant may have posted it anew since the restore.
  const bool id_is_taken = job_of_tenant(store, request.tenant, request.request_id).has_value();
  const auto added = add_job(
      store, opened, *signer,
      {.id = id,
       .request_id = id_is_taken ? fmt::format("{:.200}~{:.16}", request.request_id, opened.digest)
                                 : request.request_id,
       .posted_at =
           std::clamp(job.posted_at,
                      std::min(request.expires_at - limits::request_lifetime, store.clock.now()),
                      store.clock.now()),
       .on_hold = job.held});
  if (!added) return fail(added.error());
  JobRow row = *job_numbered(store, id);
  if (!job.ended) draw_escrow(store, row, row.uncovered);
  save(store, row);
  std::int64_t& handed_through = store.sites.at(site).handed_through;
  handed_through = std::max(handed_through, id);
  return {};
}

}  // namespace

Result<void> skip_lost_ids(sqlite::Database& backup, std::optional<std::int64_t> highest_id,
                           Timestamp now) {
  return backup.write([&]() -> Result<void> {
    const auto newest = backup.integer("SELECT at FROM transfers ORDER BY id DESC LIMIT 1");
    const std::int64_t lost_seconds =
        std::max<std::int64_t>(to_unix(now) - newest.value_or(to_unix(now)), 0);
    const std::int64_t bound =
        highest_id_in(backup) + lost_jobs + lost_jobs_per_second * lost_seconds;
    backup.run("UPDATE ledger SET first_new_job = ?, restored_at = ?",
               highest_id.value_or(bound) + 1, to_unix(now));
    backup.run("UPDATE sites SET has_reported = 0");
    return {};
  });
}

Result<std::string> restore(const std::string& folder, const std::string& file, Timestamp now) {
  const std::string path = database_in(folder);
  return sqlite::restore(path, schema(), file, [&](const std::string& copy) -> Result<void> {
    auto backup = sqlite::Database::open(copy, schema());
    if (!backup) return fail(backup.error());
    return skip_lost_ids(*backup, highest_id_of_replaced(path, *backup), now);
  });
}

Result<std::vector<Digest>> Books::take_back(const std::string& site,
                                             const std::vector<ReturnedJob>& jobs) {
  Store& store = *store_;
  heard_from(store, site);
  if (jobs.size() > limits::returned_jobs) {
    return fail(Reason::too_large, fmt::format("the list has {} jobs", jobs.size()),
                fmt::format("send at most {} at a time", limits::returned_jobs));
  }
  return store.database.write([&]() -> Result<std::vector<Digest>> {
    std::vector<Digest> lacking;
    for (const ReturnedJob& job : jobs) {
      if (job_of_site(store, site, job.request)) continue;
      if (job.signed_request.empty()) {
        lacking.push_back(job.request);
        continue;
      }
      const auto taken = store.database.write([&] { return take_job(store, site, job); });
      if (!taken && taken.error().reason == Reason::unavailable) return fail(taken.error());
      if (!taken) lacking.push_back(job.request);
      store.listener.noteworthy(
          fmt::format("site {} handed back job {}{}", site, in_quotes(job.job),
                      taken ? "" : ", which is refused: " + taken.error().cause));
    }
    return lacking;
  });
}

}  // namespace spillway::ledger
