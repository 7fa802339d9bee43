// Going back to a backup, and taking back from the sites the jobs that it lacks.
#include <fmt/core.h>

#include <algorithm>

#include "core/base/text.hpp"
#include "core/crypto/jws.hpp"
#include "ledger/books/books.hpp"
#include "ledger/books/jobs/job_rows.hpp"
#include "ledger/books/jobs/moves.hpp"
#include "ledger/books/jobs/posting.hpp"
#include "ledger/books/money/arrears.hpp"
#include "ledger/books/parties/keys.hpp"
#include "ledger/books/parties/members.hpp"
#include "ledger/books/parties/parties.hpp"
#include "ledger/books/sites/sites.hpp"
#include "ledger/input_limits.hpp"

namespace spillway::ledger {
namespace {

// Where the lost books are unreadable, the lost time is taken to have had at most so many jobs.
constexpr std::int64_t lost_jobs = 100'000;
constexpr std::int64_t lost_jobs_per_second = 100;
// How far a site can move the ids ahead, where the books were put back by other means.
constexpr std::int64_t id_lead_max = 1'000'000;
constexpr Seconds hand_back_window = std::chrono::days{30};

std::int64_t highest_id_in(Store& store) {
  return std::max(store.integer("SELECT first_new_job - 1 FROM ledger").value_or(0),
                  store.integer("SELECT max(id) FROM jobs").value_or(0));
}

std::vector<std::string> identity_of(Store& store) {
  return first_column(store.query("SELECT id FROM ledger"));
}

std::unexpected<Error> not_taken_back(std::string cause) {
  return fail(Reason::forbidden, std::move(cause));
}

// A site hands back all that it has before it reports again.
bool is_of_lost_time(BooksState& books, const std::string& site, std::int64_t id) {
  return id < books.first_new_job && books.store.integer(
                                         "SELECT 1 FROM ledger, sites WHERE name = $1 AND "
                                         "has_reported = 0 AND restored_at > $2",
                                         site, to_unix(books.clock.now() - hand_back_window));
}

// The site's word counts for nothing. A key that cannot post today vouches only for an id that a
// restore has left free, and that was given out before the key's handover.
Result<void> check_tenant(BooksState& books, const std::string& tenant, const PublicKey& key,
                          const ReturnedJob& job, std::int64_t id, bool in_lost_time) {
  if (in_lost_time && !owner_of(books, key) && check_party_name(tenant) &&
      !books.store.integer("SELECT 1 FROM parties WHERE name = $1", tenant)) {
    if (auto enrolled = enrol_unconfirmed(books, tenant, key); !enrolled) return enrolled;
  }
  if (auto known = party_named(books, Role::tenant, tenant); !known) return fail(known.error());
  for (const std::string& handover : job.handovers) std::ignore = take_handover(books, handover);
  if (books.store.integer(
          "SELECT 1 FROM keys JOIN parties ON name = party"
          " WHERE party = $1 AND keys.key = $2 AND revoked <> $3 AND (parties.key = keys.key"
          " OR ($4 = 1 AND $5 < retired_before))",
          tenant, key.text(), key_revoked, in_lost_time, id))
    return {};
  return not_taken_back("its tenant's key is unknown, retired or revoked");
}

// The grant to the key that signed it, if that is not the tenant's own. A lost member comes back.
Result<std::optional<GrantRow>> signer_of(BooksState& books, const JobRequest& request,
                                          const std::vector<Grant>& grants, bool in_lost_time) {
  std::optional<GrantRow> signer;
  for (std::size_t at = 0; at < grants.size(); ++at) {
    const Grant& grant = grants[at];
    if (grant.head.empty() && !owner_of(books, grant.key)) {
      if (auto added = add_grant(books, request.grants[at]); !added) return fail(added.error());
    }
    // A site holds the key of each workflow, which must end with its head.
    const auto number = books.store.integer(
        "SELECT number FROM grants LEFT JOIN jobs ON id = head"
        " WHERE key = $1 AND grants.tenant = $2 AND revoked = 0 AND closed_at IS NULL"
        " AND coalesce(cancel_requested, 0) = 0",
        grant.key.text(), request.tenant);
    if (!number ||
        grant.expires_at + (in_lost_time ? hand_back_window : Seconds{}) <= books.clock.now())
      return not_taken_back(
          fmt::format("the key of {} is unknown, or has ended", holder_of(grant)));
    signer = grant_numbered(books, *number);
  }
  return signer;
}

std::int64_t id_for(BooksState& books, const ReturnedJob& job) {
  const std::int64_t next = next_job_id(books);
  const std::int64_t id = parse_integer(job.job).value_or(0);
  return id > 0 && id < next + id_lead_max && !job_numbered(books, id) ? id : next;
}

void note_at_site(BooksState& books, JobRow row, const ReturnedJob& job) {
  if (!job.ended) draw_escrow(books, row, row.uncovered);
  save(books, row);
  std::int64_t& handed_through = books.sites.at(row.site).handed_through;
  handed_through = std::max(handed_through, row.id);
}

Result<void> take_job(BooksState& books, const std::string& site, const ReturnedJob& job) {
  const auto key = claimed_signer(Signed::request, job.signed_request);
  if (!key || job.handovers.size() > limits::handovers)
    return not_taken_back("it is not a signed request");
  const OpenedRequest opened{job.signed_request, *key};
  if (!opened.request) return fail(opened.request.error());
  const JobRequest& request = *opened.request;
  if (opened.digest != job.request || request.ledger != books.id || request.site != site ||
      request.currency != books.settings.currency)
    return not_taken_back("it was signed for another ledger, site or currency");
  const auto root =
      request.grants.empty() ? key : claimed_signer(Signed::grant, request.grants.front());
  const auto grants = open_grants(request.grants, root.value_or(*key));
  if (!grants) return fail(grants.error());
  if (!grants->empty() && grants->back().key != key)
    return not_taken_back("no grant leads to its key");
  if (auto granted = check_granted(request, *grants, *key); !granted) return granted;

  auto namesake = job_of_tenant(books, request.tenant, request.request_id);
  const auto is_move = [&] {
    if (!namesake || !take_back_move(books, *namesake, opened)) return false;
    if (namesake->site == site) note_at_site(books, *namesake, job);
    return true;
  };
  // What the books hold themselves needs nobody to vouch for its key.
  if (namesake && holds_move(books, namesake->id, opened.text) && is_move()) return {};

  const std::int64_t id = id_for(books, job);
  const bool in_lost_time = is_of_lost_time(books, site, id);
  if (auto vouched = check_tenant(books, request.tenant, *root, job, id, in_lost_time); !vouched)
    return vouched;
  const auto signer = signer_of(books, request, *grants, in_lost_time);
  if (!signer) return fail(signer.error());
  if (is_move()) return {};
  // The tenant may have posted it anew since the restore.
  const bool id_is_taken = namesake.has_value();
  const auto added = add_job(
      books, opened, *signer,
      {.id = id,
       .request_id = id_is_taken ? fmt::format("{:.200}~{:.16}", request.request_id, opened.digest)
                                 : request.request_id,
       .posted_at =
           std::clamp(job.posted_at,
                      std::min(request.expires_at - limits::request_lifetime, books.clock.now()),
                      books.clock.now()),
       .on_hold = job.held});
  if (!added) return fail(added.error());
  note_at_site(books, *job_numbered(books, id), job);
  return {};
}

}  // namespace

Result<void> skip_lost_ids(Store& backup, std::optional<std::int64_t> highest_id, Timestamp now) {
  return backup.write([&]() -> Result<void> {
    const auto newest = backup.integer("SELECT at FROM transfers ORDER BY id DESC LIMIT 1");
    const std::int64_t lost_seconds =
        std::max<std::int64_t>(to_unix(now) - newest.value_or(to_unix(now)), 0);
    const std::int64_t bound =
        highest_id_in(backup) + lost_jobs + lost_jobs_per_second * lost_seconds;
    backup.run("UPDATE ledger SET first_new_job = $1, restored_at = $2",
               highest_id.value_or(bound) + 1, to_unix(now));
    backup.run("UPDATE sites SET has_reported = 0");
    note_act(backup,
             {.at = now, .act = "restore", .detail = "the books may lack their latest acts"});
    return {};
  });
}

std::optional<std::int64_t> highest_lost_id(Store& backup, Store& replaced) {
  const auto highest = backup.read([&] {
    return replaced.read([&]() -> Result<std::optional<std::int64_t>> {
      // The same id may also be that of a backup that was copied into place.
      const std::int64_t id = highest_id_in(replaced);
      const bool is_later =
          identity_of(replaced) == identity_of(backup) && id > highest_id_in(backup);
      return is_later ? std::optional{id} : std::nullopt;
    });
  });
  return highest.value_or(std::nullopt);
}

Result<std::vector<Digest>> Books::take_back(const std::string& site,
                                             const std::vector<ReturnedJob>& jobs) {
  BooksState& books = *state_;
  heard_from(books, site);
  if (jobs.size() > limits::returned_jobs) {
    return fail(Reason::too_large, fmt::format("the list has {} jobs", jobs.size()),
                fmt::format("send at most {} at a time", limits::returned_jobs));
  }
  return books.store.write([&]() -> Result<std::vector<Digest>> {
    std::vector<Digest> lacking;
    for (const ReturnedJob& job : jobs) {
      if (job_of_site(books, site, job.request)) continue;
      if (job.signed_request.empty()) {
        lacking.push_back(job.request);
        continue;
      }
      const auto taken = books.store.write([&] { return take_job(books, site, job); });
      if (!taken && taken.error().reason == Reason::unavailable) return fail(taken.error());
      if (!taken) lacking.push_back(job.request);
      books.listener.warn_admin(
          fmt::format("site {} handed back job {}{}", site, in_quotes(job.job),
                      taken ? "" : ", which is refused: " + taken.error().cause));
    }
    return lacking;
  });
}

}  // namespace spillway::ledger
