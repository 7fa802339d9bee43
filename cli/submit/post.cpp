#include "cli/submit/post.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "cli/framework/paging.hpp"
#include "cli/framework/retry.hpp"
#include "cli/jobs/wait.hpp"
#include "cli/submit/route.hpp"
#include "core/base/text.hpp"
#include "core/request/grant.hpp"

namespace spillway::cli {
namespace {

std::optional<ledger::Job> earlier_job(JobDraft& draft, ledger::Client& client, Retry& retry) {
  if (!draft.options.has("--request-id")) return std::nullopt;
  const std::string id = draft.options.get("--request-id");
  auto job = must(retry([&] { return client.job_by_request_id(id); }));
  if (!job) return job;
  hash_files(draft);
  if (job->intent != draft.intent() || draft.ceiling.value_or(job->ceiling) != job->ceiling) {
    throw Failure{Reason::conflict,
                  fmt::format("the request id {} belongs to job {}, whose script or options differ",
                              in_quotes(id), job->id),
                  "use a new request id for a new job"};
  }
  draft.tell(
      {fmt::format("job {} already has this request id, so nothing new was posted", job->id)});
  return job;
}

// A site at which the job may wait.
struct Stop {
  const Candidate* candidate;
  TrustedSite site;
};

// Nobody should wait for an upload only to hear that the job is too dear.
void check_credit(JobDraft& draft, const Route& route, ledger::Client& client) {
  const Money available = must(draft.retry([&] { return client.balance(); })).available;
  if (available >= route.ceiling) return;
  throw Failure{
      Reason::insufficient_credit,
      fmt::format("the job may cost up to {}, but the available credit is {}",
                  with_currency(route.ceiling, route.first().currency), to_string(available)),
      "ask for less, bound an array with --max-cost, or have the ledger's admin add credit"};
}

TrustedSite prepare_site(JobDraft& draft, const ledger::Offer& offer, const ledger::Party& tenant,
                         ledger::Client& client, Trust& trust) {
  // The choice of a site knew nothing yet of what signing adds to the job.
  JobSpec added;
  if (!draft.secrets.empty() || draft.budget) added.secrets[head_key_variable];
  must(check_features(added, tenant.delegation.has_value(), offer.offering.features,
                      fmt::format("site '{}'", offer.offering.site)));
  TrustedSite site = trust.site(offer);
  if (!draft.upload) return site;
  Remote remote{client, trust, caller_key(draft.options), site};
  draft.upload->check_room(remote, Upload::Into::job);
  hash_files(draft);
  draft.tell({draft.upload->send(remote, Upload::Into::job)});
  return site;
}

// The job will be without its tenant when it moves, so each site gets its files now.
std::vector<Stop> prepare_stops(JobDraft& draft, const Route& route,
                                std::span<const ledger::Offer> offers, const ledger::Party& tenant,
                                ledger::Client& client, Trust& trust) {
  std::vector<Stop> stops;
  for (const Candidate& each : std::span{route.candidates}.first(route.stops)) {
    try {
      stops.push_back(
          {&each, prepare_site(draft, offer_of(offers, each.site), tenant, client, trust)});
    } catch (const Failure& failure) {
      if (stops.empty()) throw;
      say(fmt::format("the job will not move to site '{}': {}", each.site, failure.error.cause));
    }
  }
  return stops;
}

// The key exists only here and, sealed to the site, in the request.
void give_head_a_key(JobRequest& request, JobDraft& draft, const ledger::Delegation& delegation,
                     const TrustedSite& site) {
  const SecretKey key = SecretKey::generate();
  const Timestamp latest_end =
      request.expires_at + std::chrono::minutes{request.spec.resources.minutes.value_or(0)};
  draft.secrets[head_key_variable] = key.pem();
  draft.secrets[heads_site_variable] = to_json(HeadsSite{key.public_key(), site});
  request.head_grant =
      sign_grant({request.ledger, request.tenant, delegation.member, key.public_key(),
                  latest_end + usual_lifetime, *draft.budget, request.request_id},
                 caller_key(draft.options));
}

// `request` has what is the same at each site.
std::string signed_for(const Stop& stop, JobRequest request, JobDraft& draft,
                       const ledger::Delegation& delegation) {
  const Quote& quote = *stop.candidate->quote;
  const TrustedSite& site = stop.site;
  request.site = site.name;
  request.spec = quote.spec;
  request.spec.inputs = draft.job.spec.inputs;
  if (!draft.script_path.empty())
    request.spec.environment[script_path_variable] = draft.script_path;
  request.prices = quote.prices;
  request.preemptible = quote.preemptible;
  request.currency = stop.candidate->currency;
  if (request.spec.conditions.begin >= request.expires_at) {
    throw Failure{Reason::invalid,
                  fmt::format("your key ends at {}, before the job's --begin",
                              to_rfc3339(request.expires_at)),
                  "begin earlier, or have the tenant renew the key"};
  }
  if (draft.budget) give_head_a_key(request, draft, delegation, site);
  must(seal_secrets(request, draft.secrets, site.key));
  must(check_spec(request.spec));
  return sign_request(request, caller_key(draft.options));
}

ledger::Posting posting_for(JobDraft& draft, std::span<const Stop> stops, Money ceiling,
                            const ledger::Party& tenant, const ledger::Info& info,
                            const std::string& request_id) {
  const auto delegation =
      tenant.delegation.value_or(ledger::Delegation{.expires_at = Timestamp::max()});
  JobRequest shared{.ledger = info.id,
                    .tenant = tenant.name,
                    .request_id = request_id,
                    .intent = draft.intent(),
                    .expires_at = std::min(expiry_of(draft, info.now), delegation.expires_at),
                    .ceiling = ceiling,
                    .grants = delegation.grants};
  if (stops.size() > 1) shared.move = Move{draft.move_after.value()};
  ledger::Posting posting{signed_for(stops.front(), shared, draft, delegation)};
  for (const Stop& stop : stops.subspan(1)) {
    shared.move = {shared.move->after, shared.move->number + 1, digest_of(posting.signed_request)};
    posting.moves.push_back(signed_for(stop, shared, draft, delegation));
  }
  return posting;
}

// An older ledger would take the job, and not keep to what it cannot read.
void check_ledger(const JobDraft& draft, const JobSpec& spec, const ledger::Info& info) {
  must(check_features({.max_cost = spec.max_cost, .runs = spec.runs, .rerun_of = spec.rerun_of},
                      false, info.features, "the ledger"));
  if (!draft.move_after || supports(info.features, Feature::moves)) return;
  throw Failure{Reason::not_offered, "this ledger cannot move a job",
                "leave out --move-after, or ask its admin to upgrade Spillway"};
}

}  // namespace

ledger::Job post(JobDraft& draft, ledger::Client& client,
                 const std::function<void()>& last_moment) {
  Retry& retry = draft.retry;
  const auto tenant = must(retry([&] { return client.whoami(); }));
  if (tenant.role != ledger::Role::tenant) {
    throw Failure{
        Reason::forbidden,
        fmt::format("only a tenant can submit, and this is the {}'s key", name_of(tenant.role)),
        "set SPILLWAY_KEY to a tenant's key"};
  }
  if (auto job = earlier_job(draft, client, retry)) {
    last_moment();
    return std::move(*job);
  }
  const auto offers = all_offers(client);
  const Route route = plan_route(draft, client, tenant, offers);
  if (draft.upload) check_credit(draft, route, client);
  Trust trust{draft.options, client};
  const std::vector<Stop> stops = prepare_stops(draft, route, offers, tenant, client, trust);
  const std::string request_id = draft.options.get("--request-id", random_hex(16));
  const ledger::Info info = must(retry([&] { return client.info(); }));
  check_ledger(draft, route.first().quote->spec, info);
  ledger::Posting posting = posting_for(draft, stops, route.ceiling, tenant, info, request_id);
  posting.mail = mail_wish_of(draft, client, info);
  if (supports(info.features, Feature::labels)) posting.labels = within_limits(draft.job.labels);
  last_moment();
  auto job = retry([&] { return client.post(posting); });
  if (!job && job.error().reason == Reason::unavailable) {
    job.error().fix =
        "the job may have been posted; to repeat the command safely, pass --request-id " +
        request_id;
  }
  std::map<std::string, Digest> requests{{route.first().site, digest_of(posting.signed_request)}};
  for (std::size_t at = 1; at < stops.size(); ++at)
    requests[stops[at].site.name] = digest_of(posting.moves[at - 1]);
  if (job) trust.note_job(job->id, requests);
  return must(std::move(job));
}

void announce(const ledger::Job& job, std::string_view text) try {
  print(text);
  flush();
} catch (Failure& failure) {
  failure.error.fix = fmt::format("job {} was posted all the same", job.id);
  throw;
}

int submit_draft(JobDraft& draft) {
  if (ends_in_dry_run(draft)) return 0;
  auto client = connect(draft.options);
  const ledger::Job job = post(draft, client);
  const bool json = draft.options.has("--json");
  if (json && draft.job.wait) {  // Standard output holds one document: the job as it ended.
    draft.tell({fmt::format("waiting for job {}", job.id)});
  } else {
    announce(job, (json ? to_json(job, Layout::indented) : printable(job.id)) + "\n");
  }
  return draft.job.wait ? await_job(client, {job.id}, json) : 0;
}

}  // namespace spillway::cli
