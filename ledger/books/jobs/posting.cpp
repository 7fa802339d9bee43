#include "ledger/books/jobs/posting.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/text.hpp"
#include "core/crypto/jws.hpp"
#include "core/request/quote.hpp"
#include "ledger/books/admin/oversight.hpp"
#include "ledger/books/books.hpp"
#include "ledger/books/jobs/amendments.hpp"
#include "ledger/books/jobs/job_rows.hpp"
#include "ledger/books/jobs/lifecycle.hpp"
#include "ledger/books/jobs/moves.hpp"
#include "ledger/books/jobs/storage.hpp"
#include "ledger/books/jobs/tasks.hpp"
#include "ledger/books/mail/job_mail.hpp"
#include "ledger/books/money/accounts.hpp"
#include "ledger/books/money/arrears.hpp"
#include "ledger/books/parties/parties.hpp"
#include "ledger/books/sites/feed.hpp"
#include "ledger/books/sites/sites.hpp"

namespace spillway::ledger {
namespace {

using Grants = std::vector<GrantRow>;

std::optional<std::int64_t> signer_in(const Grants& grants) {
  return grants.empty() ? std::nullopt : std::optional{grants.back().number};
}

Result<void> check_own(BooksState& books, const std::string& tenant,
                       const Result<JobRequest>& request) {
  if (!request) return fail(as_bad_document("the request", request.error()));
  if (request->ledger != books.id || request->tenant != tenant) {
    return fail(
        Reason::invalid,
        fmt::format("the request is for tenant {} on ledger {}, but this is '{}' on '{}'",
                    in_quotes(request->tenant), in_quotes(request->ledger), tenant, books.id),
        "sign a new request for this ledger");
  }
  return {};
}

Result<Job> repeat_of(BooksState& books, const JobRow& first, const OpenedRequest& opened,
                      const Grants& grants) {
  const JobRequest& request = *opened.request;
  if (first.signer != signer_in(grants)) {
    return fail(Reason::conflict,
                fmt::format("another key of tenant {} has used the request id {}", request.tenant,
                            in_quotes(request.request_id)),
                "use a new request id for a new job");
  }
  Job job = document_of(books, first);
  if (!request.intent.empty() && request.intent == job.intent) return job;
  if (request.site == job.site &&
      books.store.integer("SELECT 1 FROM requests WHERE job = $1 AND spec_sha256 = $2", first.id,
                          opened.spec_sha256)) {
    return job;
  }
  return fail(Reason::conflict,
              fmt::format("the request id {} names job {}, whose script or options differ",
                          in_quotes(request.request_id), job.id),
              "use a new request id for a new job");
}

// Only the job's own site can see a dependency met.
Result<void> check_dependencies(BooksState& books, const JobRequest& request) {
  for (const Dependency& each : request.spec.conditions.dependencies) {
    const auto job = job_seen_by(books, {.role = Role::tenant, .name = request.tenant}, each.job);
    if (!job || job->request != each.request) {
      return fail(Reason::not_found,
                  fmt::format("the dependency {} names no job of yours", to_string(each)),
                  "'spillway jobs' lists your jobs");
    }
    if (job->site != request.site) {
      return fail(
          Reason::invalid,
          fmt::format("the dependency {} names a job at site '{}'", to_string(each), job->site),
          "submit both jobs to one site");
    }
    if (each.task && (!job->is_array || !has_task(books, *job, *each.task))) {
      return fail(Reason::not_found,
                  fmt::format("the dependency {} names no task of that job", to_string(each)),
                  fmt::format("'spillway show {}' lists its tasks", each.job));
    }
    if (auto stays = keep_at_site(books, *job, "another job depends on it", ReasonCode::dependency);
        !stays)
      return stays;
  }
  return {};
}

Result<void> check_rerun(BooksState& books, const JobRequest& request) {
  const auto& first = request.spec.rerun_of;
  if (!first) return {};
  const auto job = job_of_site(books, request.site, first->request);
  if (job && job->tenant == request.tenant && std::to_string(job->id) == first->job) return {};
  return fail(Reason::not_found,
              fmt::format("you have no such job {} at site '{}'", first->job, request.site),
              "a rerun goes to its first job's site");
}

Result<void> check_child(BooksState& books, const JobRequest& request, const GrantRow& workflow) {
  if (const std::string site = job_numbered(books, *workflow.head)->site; site != request.site) {
    return fail(Reason::forbidden, fmt::format("a workflow's jobs run at its own site, '{}'", site),
                "leave out --site");
  }
  if (workflow.open_jobs < limits::open_children) return {};
  return fail(Reason::too_large,
              fmt::format("the workflow has {} open jobs, which is the limit", workflow.open_jobs),
              "submit fewer at a time, or as arrays");
}

Result<void> check_delegation(BooksState& books, const JobRequest& request, const Grants& rows,
                              const PublicKey& signer, const PublicKey& tenant) {
  // The site would reject it.
  if (!rows.empty() && claimed_signer(Signed::grant, rows.front().compact) != tenant) {
    return fail(Reason::forbidden, "the tenant has rotated its key since it granted to yours",
                "have it run 'spillway key announce', which signs its grants anew");
  }
  if (!std::ranges::equal(request.grants, rows, {}, {}, &GrantRow::compact)) {
    return fail(Reason::conflict,
                "the request does not carry the grants that the ledger has for its key",
                "sign it again, with those that /v1/whoami gives");
  }
  std::vector<Grant> grants;
  for (const GrantRow& row : rows) {
    const Money used = row.held + row.paid;
    if (request.ceiling > row.grant.budget - used)
      return over_budget(row.grant, used, request.ceiling);
    grants.push_back(row.grant);
  }
  if (auto granted = check_granted(request, grants, signer); !granted) return granted;
  return !rows.empty() && rows.back().head ? check_child(books, request, rows.back())
                                           : Result<void>{};
}

Result<void> check_at_site(BooksState& books, const JobRequest& request) {
  const std::string& currency = books.settings.currency;
  if (request.currency != currency) {
    return fail(Reason::invalid, fmt::format("the request is in {}, but the ledger keeps {}",
                                             in_quotes(request.currency), currency));
  }
  const Timestamp now = books.clock.now();
  if (request.expires_at <= now || request.expires_at > now + limits::request_lifetime) {
    return fail(Reason::invalid,
                fmt::format("the request expires at {}, and the ledger's time is {}",
                            to_rfc3339(request.expires_at), to_rfc3339(now)),
                fmt::format("choose an expiry within the next {} days, and check your clock",
                            limits::request_lifetime / std::chrono::days{1}));
  }
  const auto offering = offering_of(books, request.site);
  if (!offering) return fail(offering.error());
  if (auto terms = check_terms(request, **offering); !terms) return fail(terms.error());
  if (auto able = check_features(request.spec, !request.grants.empty(), (*offering)->features,
                                 fmt::format("site '{}'", request.site));
      !able)
    return able;
  if (!request.move || supports((*offering)->features, Feature::moves)) return {};
  return fail(Reason::not_offered,
              fmt::format("no job can move from or to site '{}'", request.site),
              "leave out --move-after, or ask its operator to upgrade Spillway");
}

Result<void> check_acceptable(BooksState& books, const OpenedPosting& posting) {
  const JobRequest& request = *posting.first.request;
  auto checked = check_at_site(books, request);
  if (checked) checked = check_moves(posting);
  for (const OpenedRequest& next : posting.moves) {
    if (checked) checked = check_at_site(books, *next.request);
  }
  if (checked && posting.mail) checked = check_mail_wish(*posting.mail);
  if (checked) checked = check_rerun(books, request);
  if (checked) checked = check_dependencies(books, request);
  if (!checked) return checked;
  if (auto allowed = check_free_rows(books, request.tenant); !allowed) return allowed;
  cover_jobs(books, request.tenant);
  const Money available = balance_of(books, account(Kind::available, request.tenant));
  if (available < request.ceiling) {
    return fail(Reason::insufficient_credit,
                fmt::format("the job may cost up to {} {}, but the available credit is {}",
                            to_string(request.ceiling), request.currency, to_string(available)),
                "ask for less time or fewer resources, bound an array with --max-cost, wait for "
                "your other jobs to end, or have "
                "the ledger's admin add credit");
  }
  return {};
}

std::int64_t weight_of(const OpenedPosting& posting) {
  std::int64_t bytes = weight_of_request(posting.first.text);
  for (const OpenedRequest& next : posting.moves) bytes += weight_of_request(next.text);
  return bytes;
}

void read_ahead_for(BooksState& books, const std::string& tenant, const JobRequest& request) {
  books.store.read_ahead(
      {[&] { std::ignore = party_named(books, Role::tenant, tenant); },
       [&] { job_of_tenant(books, tenant, request.request_id); },
       [&] { std::ignore = offering_of(books, request.site); },
       [&] { std::ignore = check_free_rows(books, tenant); }, [&] { cover_jobs(books, tenant); },
       [&] { balance_of(books, account(Kind::available, tenant)); },
       [&] { std::ignore = make_room(books, tenant, 0); }, [&] { next_job_id(books); }});
}

Result<Job> add_posting(BooksState& books, const OpenedPosting& posting, const Grants& grants) {
  const JobRequest& request = *posting.first.request;
  const std::int64_t id = next_job_id(books);
  auto job =
      add_job(books, posting.first, grants.empty() ? std::nullopt : std::optional{grants.back()},
              {id, request.request_id, books.clock.now(), request.ceiling,
               request.spec.conditions.held, posting.labels});
  if (!job) return job;
  if (posting.mail) add_mail_wish(books, id, *posting.mail);
  if (posting.moves.empty()) return job;
  add_moves(books, id, posting);
  return document_of(books, *job_numbered(books, id));
}

}  // namespace

std::int64_t next_job_id(BooksState& books) {
  return std::max(books.first_new_job,
                  books.store.integer("SELECT max(id) FROM jobs").value_or(0) + 1);
}

Result<Job> add_job(BooksState& books, const OpenedRequest& opened,
                    const std::optional<GrantRow>& signer, const NewJob& new_job) {
  const JobRequest& request = *opened.request;
  const GrantRow own = signer.value_or(GrantRow{});
  const JobSpec& spec = request.spec;
  const std::int64_t id = new_job.id;
  const std::int64_t weight = weight_of_request(opened.text);
  const Status status = status_with(
      JobState::posted,
      {ReasonCode::awaiting_site, fmt::format("waiting for site '{}' to take it", request.site)});
  books.store.run(
      "INSERT INTO jobs (id, tenant, site, request_id, request, is_array, expires_at, status,"
      " held, on_hold, signer, member, parent, uncovered, name, project, kept, fee_percent)"
      " VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, nullif($11, 0), nullif($12, ''),"
      " $13, $14, $15, $16, $17, (SELECT fee_percent FROM ledger))",
      id, request.tenant, request.site, new_job.request_id, opened.digest, spec.array.has_value(),
      to_unix(request.expires_at), to_json(status), new_job.escrow.micros, new_job.on_hold,
      own.number, own.grant.member, own.head, (request.ceiling - new_job.escrow).micros, spec.name,
      spec.project, weight);
  books.store.run("UPDATE storage SET kept = kept + $1 WHERE tenant = $2", weight, request.tenant);
  if (signer) count_against_grants(books, signer->number, {.held = new_job.escrow, .open_jobs = 1});
  Terms terms = terms_in(request, new_job.posted_at, new_job.labels);
  books.store.run("INSERT INTO requests (job, spec_sha256, terms, signed) VALUES ($1, $2, $3, $4)",
                  id, opened.spec_sha256, to_json(terms), opened.text);
  book(books, {Purpose::hold, account(Kind::available, request.tenant),
               account(Kind::held, request.tenant), new_job.escrow, id});
  const Event posted{new_job.posted_at, status.state, status.reason, status.reason_code};
  books.store.run("INSERT INTO events (job, number, event) VALUES ($1, 1, $2)", id,
                  to_json(posted));
  const JobRow job{.id = id,
                   .tenant = request.tenant,
                   .site = request.site,
                   .request_id = new_job.request_id,
                   .request = opened.digest,
                   .is_array = spec.array.has_value(),
                   .expires_at = request.expires_at,
                   .status = status,
                   .held = new_job.escrow,
                   .on_hold = new_job.on_hold,
                   .signer = signer ? std::optional{signer->number} : std::nullopt,
                   .member = own.grant.member,
                   .parent = own.head};
  add_to_feed(books, FeedKind::request, job);
  if (spec.workflow) {
    if (auto granted = add_grant(books, request.head_grant, job.signer, job.id); !granted)
      return fail(granted.error());
  }
  Job document = summary_of(books, job, std::move(terms));
  document.prices = request.prices;
  document.timeline = {posted};
  return document;
}

Result<Job> Books::post(const std::string& tenant, const std::string& signed_request,
                        const std::optional<PublicKey>& signer) {
  const auto party = state_->store.read([&] { return party_named(*state_, Role::tenant, tenant); });
  if (!party) return fail(party.error());
  return post(tenant, OpenedPosting{{signed_request}, signer.value_or(party->key)});
}

Result<Job> Books::post(const std::string& tenant, const OpenedPosting& posting) {
  BooksState& books = *state_;
  const OpenedRequest& opened = posting.first;
  return books.store.write([&]() -> Result<Job> {
    if (opened.request) read_ahead_for(books, tenant, *opened.request);
    const auto party = party_named(books, Role::tenant, tenant);
    if (!party) return fail(party.error());
    const PublicKey& key = opened.signer;
    const auto grants = key == party->key ? Grants{} : grants_to(books, key);
    if (!grants) return fail(grants.error());
    if (key != party->key && grants->empty())
      return fail(Reason::unauthenticated, "the key has just been replaced");
    const Result<JobRequest>& request = opened.request;
    if (auto own = check_own(books, tenant, request); !own) return fail(own.error());
    // Before whatever may have changed since: the time, the offer and the credit.
    if (const auto first = job_of_tenant(books, tenant, request->request_id)) {
      return repeat_of(books, *first, opened, *grants);
    }
    auto checked = check_not_suspended(*party);
    if (checked) checked = check_delegation(books, *request, *grants, key, party->key);
    if (checked) checked = check_acceptable(books, posting);
    if (checked) checked = make_room(books, tenant, weight_of(posting));
    if (!checked) return fail(checked.error());
    return add_posting(books, posting, *grants);
  });
}

Result<Posting> Books::posting_of(const Party& viewer, const std::string& id) {
  BooksState& books = *state_;
  return books.store.read([&]() -> Result<Posting> {
    const auto job = job_seen_by(books, viewer, id);
    if (!job) return fail(job.error());
    Posting posting{signed_request_of(books, job->id), {}, mail_wish_of(books, job->id)};
    posting.amendment = amendment_in_force(books, job->id);
    if (!posting.signed_request.empty()) return posting;
    return fail(Reason::not_found, fmt::format("the ledger no longer has the script of job {}", id),
                "submit it anew from your own copy");
  });
}

}  // namespace spillway::ledger
