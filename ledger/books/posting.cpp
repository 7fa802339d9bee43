// Turns a tenant's signed request into a job with its ceiling in escrow.
#include <fmt/core.h>

#include "core/quote.hpp"
#include "core/text.hpp"
#include "ledger/books/store.hpp"

namespace spillway::ledger {
namespace {

std::string hash_of(const JobSpec& spec) { return sha256_hex(to_json(spec)); }

Result<JobRequest> open_own_request(Store& store, const std::string& tenant,
                                    const std::string& signed_request) {
  const auto party = party_named(store, Role::tenant, tenant);
  if (!party) return fail(party.error());
  auto request = open_request(signed_request, party->key);
  if (!request) return fail(as_bad_document("the request", request.error()));
  if (request->ledger != store.id || request->tenant != tenant) {
    return fail(
        Reason::invalid,
        fmt::format("the request is for tenant {} on ledger {}, but this is '{}' on '{}'",
                    in_quotes(request->tenant), in_quotes(request->ledger), tenant, store.id),
        "sign a new request for this ledger");
  }
  return request;
}

Result<Job> repeat_of(Store& store, const JobRow& first, const JobRequest& request) {
  Job job = document_of(store, first);
  if (!request.intent.empty() && request.intent == job.intent) return job;
  if (request.site == job.site &&
      store.database.integer("SELECT 1 FROM requests WHERE job = ? AND spec_sha256 = ?", first.id,
                             hash_of(request.spec))) {
    return job;
  }
  return fail(Reason::conflict,
              fmt::format("the request id {} names job {}, whose script or options differ",
                          in_quotes(request.request_id), job.id),
              "use a new request id for a new job");
}

// Only the job's own site can see a dependency met.
Result<void> check_dependencies(Store& store, const JobRequest& request) {
  for (const Dependency& each : request.spec.conditions.dependencies) {
    const auto job = job_seen_by(store, {.role = Role::tenant, .name = request.tenant}, each.job);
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
    if (each.task && (!job->is_array || !has_task(store, *job, *each.task))) {
      return fail(Reason::not_found,
                  fmt::format("the dependency {} names no task of that job", to_string(each)),
                  fmt::format("'spillway show {}' lists its tasks", each.job));
    }
  }
  return {};
}

Result<void> check_acceptable(Store& store, const JobRequest& request) {
  const std::string& currency = store.settings.currency;
  if (request.currency != currency) {
    return fail(Reason::invalid, fmt::format("the request is in {}, but the ledger keeps {}",
                                             in_quotes(request.currency), currency));
  }
  const Timestamp now = store.clock.now();
  if (request.expires_at <= now || request.expires_at > now + limits::request_lifetime) {
    return fail(Reason::invalid,
                fmt::format("the request expires at {}, and the ledger's time is {}",
                            to_rfc3339(request.expires_at), to_rfc3339(now)),
                fmt::format("choose an expiry within the next {} days, and check your clock",
                            limits::request_lifetime / std::chrono::days{1}));
  }
  const auto offering = offering_of(store, request.site);
  if (!offering) return fail(offering.error());
  if (auto terms = check_terms(request, *offering); !terms) return fail(terms.error());
  if (auto known = check_dependencies(store, request); !known) return known;
  const Money available = balance_of(store, account(Kind::available, request.tenant));
  if (available < request.ceiling) {
    return fail(Reason::insufficient_credit,
                fmt::format("the job may cost up to {} {}, but the available credit is {}",
                            to_string(request.ceiling), currency, to_string(available)),
                "ask for less time or fewer resources, wait for your other jobs to end, or have "
                "the ledger's admin add credit");
  }
  return {};
}

JobRow add_job(Store& store, const JobRequest& request, const std::string& signed_request) {
  const JobSpec& spec = request.spec;
  const Timestamp now = store.clock.now();
  const std::int64_t id = store.database.integer("SELECT max(id) FROM jobs").value_or(0) + 1;
  store.database.run(
      "INSERT INTO jobs (id, tenant, site, request_id, request, is_array, expires_at, status, held,"
      " on_hold) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
      id, request.tenant, request.site, request.request_id, digest_of(signed_request),
      spec.array.has_value(), to_unix(request.expires_at), to_json(Status{}),
      request.ceiling.micros, spec.conditions.held);
  const Terms terms{.intent = request.intent,
                    .name = spec.name,
                    .project = spec.project,
                    .partition = spec.partition,
                    .resources = spec.resources,
                    .array = spec.array,
                    .ceiling = request.ceiling,
                    .posted_at = now,
                    .conditions = spec.conditions};
  store.database.run("INSERT INTO requests VALUES (?, ?, ?, ?)", id, hash_of(spec), to_json(terms),
                     signed_request);
  book(store, {Purpose::hold, account(Kind::available, request.tenant),
               account(Kind::held, request.tenant), request.ceiling, id});
  add_event(store, id, {.at = now});
  JobRow job = *job_numbered(store, id);
  add_to_feed(store, FeedKind::request, job);
  return job;
}

}  // namespace

Result<Job> Books::post(const std::string& tenant, const std::string& signed_request) {
  Store& store = *store_;
  return store.database.write([&]() -> Result<Job> {
    const auto request = open_own_request(store, tenant, signed_request);
    if (!request) return fail(request.error());
    // Before whatever may have changed since: the time, the offer and the credit.
    if (const auto first = job_of_tenant(store, tenant, request->request_id)) {
      return repeat_of(store, *first, *request);
    }
    if (auto checked = check_acceptable(store, *request); !checked) return fail(checked.error());
    return document_of(store, add_job(store, *request, signed_request));
  });
}

}  // namespace spillway::ledger
