#include "cli/submit/post.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "cli/framework/paging.hpp"
#include "cli/framework/retry.hpp"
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

// The choice of a site knew nothing yet of what signing adds to the job.
void check_support(const JobDraft& draft, const SiteChoice& choice, const ledger::Party& tenant,
                   const ledger::Offer& offer) {
  JobSpec added;
  if (!draft.secrets.empty() || draft.budget) added.secrets[head_key_variable];
  must(check_features(added, tenant.delegation.has_value(), offer.offering.features,
                      fmt::format("site '{}'", choice.site)));
}

// Nobody should wait for an upload only to hear that the job is too dear.
void send_files(JobDraft& draft, SiteChoice& choice, ledger::Client& client, Retry& retry,
                Remote remote) {
  const Money available = must(retry([&] { return client.balance(); })).available;
  if (available < choice.quote.ceiling) {
    throw Failure{
        Reason::insufficient_credit,
        fmt::format("the job may cost up to {}, but the available credit is {}",
                    with_currency(choice.quote.ceiling, choice.currency), to_string(available)),
        "ask for less, or have the ledger's admin add credit"};
  }
  draft.upload->check_room(remote, Upload::Into::job);
  hash_files(draft);
  choice.quote.spec.inputs = draft.job.spec.inputs;
  draft.tell({draft.upload->send(remote, Upload::Into::job)});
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

std::string signed_form(JobDraft& draft, SiteChoice choice, const TrustedSite& site,
                        const ledger::Party& tenant, const ledger::Info& info,
                        const std::string& request_id) {
  const auto delegation =
      tenant.delegation.value_or(ledger::Delegation{.expires_at = Timestamp::max()});
  const Timestamp expiry = expiry_of(draft, info.now);
  JobRequest request{.ledger = info.id,
                     .site = choice.site,
                     .tenant = tenant.name,
                     .request_id = request_id,
                     .intent = draft.intent(),
                     .expires_at = std::min(expiry, delegation.expires_at),
                     .spec = std::move(choice.quote.spec),
                     .prices = choice.quote.prices,
                     .preemptible = choice.quote.preemptible,
                     .currency = choice.currency,
                     .ceiling = choice.quote.ceiling,
                     .grants = delegation.grants};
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
  bind_to_site(draft, client, tenant);
  const auto offers = all_offers(client);
  SiteChoice choice = choose(draft, offers);
  const ledger::Offer& offer = *std::ranges::find(
      offers, choice.site, [](const ledger::Offer& each) { return each.offering.site; });
  check_support(draft, choice, tenant, offer);
  Trust trust{draft.options, client};
  const TrustedSite site = trust.site(offer);
  if (draft.upload)
    send_files(draft, choice, client, retry, {client, trust, caller_key(draft.options), site});
  const std::string request_id = draft.options.get("--request-id", random_hex(16));
  const std::string signed_request =
      signed_form(draft, std::move(choice), site, tenant,
                  must(retry([&] { return client.info(); })), request_id);
  last_moment();
  auto job = retry([&] { return client.post(signed_request); });
  if (!job && job.error().reason == Reason::unavailable) {
    job.error().fix =
        "the job may have been posted; to repeat the command safely, pass --request-id " +
        request_id;
  }
  if (job) trust.note_job(job->id, site.name, digest_of(signed_request));
  return must(std::move(job));
}

void announce(const ledger::Job& job, std::string_view text) try {
  print(text);
  flush();
} catch (Failure& failure) {
  failure.error.fix = fmt::format("job {} was posted all the same", job.id);
  throw;
}

}  // namespace spillway::cli
