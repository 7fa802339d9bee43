#include "cli/post.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/text.hpp"
#include "core/request/grant.hpp"

namespace spillway::cli {
namespace {

std::optional<ledger::Job> earlier_job(const Order& order, ledger::Client& client,
                                       Patience& patience) {
  if (!order.options.has("--request-id")) return std::nullopt;
  const std::string id = order.options.get("--request-id");
  auto job = must(patience([&] { return client.job_by_request_id(id); }));
  if (!job) return job;
  if (job->intent != order.intent || order.ceiling.value_or(job->ceiling) != job->ceiling) {
    throw Failure{Reason::conflict,
                  fmt::format("the request id {} belongs to job {}, whose script or options differ",
                              in_quotes(id), job->id),
                  "use a new request id for a new job"};
  }
  order.tell(
      {fmt::format("job {} already has this request id, so nothing new was posted", job->id)});
  return job;
}

// The choice of a site knew nothing yet of what signing adds to the job.
void check_support(const Order& order, const Choice& choice, const ledger::Party& tenant,
                   const ledger::Offer& offer) {
  JobSpec added;
  if (!order.secrets.empty() || order.budget) added.secrets[head_key_variable];
  must(check_features(added, tenant.delegation.has_value(), offer.offering.features,
                      fmt::format("site '{}'", choice.site)));
}

// Nobody should wait for an upload only to hear that the job is too dear.
void send_files(const Order& order, const Choice& choice, ledger::Client& client,
                Patience& patience, Remote remote) {
  const Money available = must(patience([&] { return client.balance(); })).available;
  if (available < choice.quote.ceiling) {
    throw Failure{
        Reason::insufficient_credit,
        fmt::format("the job may cost up to {}, but the available credit is {}",
                    with_currency(choice.quote.ceiling, choice.currency), to_string(available)),
        "ask for less, or have the ledger's admin add credit"};
  }
  order.tell({order.upload->send(remote, Upload::Into::job)});
}

// The key exists only here and, sealed to the site, in the request.
void give_head_a_key(JobRequest& request, Order& order, const ledger::Delegation& delegation,
                     const TrustedSite& site) {
  const SecretKey key = SecretKey::generate();
  const Timestamp latest_end =
      request.expires_at + std::chrono::minutes{request.spec.resources.minutes.value_or(0)};
  order.secrets[head_key_variable] = key.pem();
  order.secrets[heads_site_variable] = to_json(HeadsSite{key.public_key(), site});
  request.head_grant =
      sign_grant({request.ledger, request.tenant, delegation.member, key.public_key(),
                  latest_end + usual_lifetime, *order.budget, request.request_id},
                 caller_key(order.options));
}

std::string signed_form(Order& order, Choice choice, const TrustedSite& site,
                        const ledger::Party& tenant, const ledger::Info& info,
                        const std::string& request_id) {
  const auto delegation =
      tenant.delegation.value_or(ledger::Delegation{.expires_at = Timestamp::max()});
  const Timestamp expiry = expiry_of(order, info.now);
  JobRequest request{.ledger = info.id,
                     .site = choice.site,
                     .tenant = tenant.name,
                     .request_id = request_id,
                     .intent = order.intent,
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
  if (order.budget) give_head_a_key(request, order, delegation, site);
  must(seal_secrets(request, order.secrets, site.key));
  must(check_spec(request.spec));
  return sign_request(request, caller_key(order.options));
}

}  // namespace

ledger::Job post(Order& order, ledger::Client& client, const std::function<void()>& last_moment) {
  Patience& patience = order.patience;
  const auto tenant = must(patience([&] { return client.whoami(); }));
  if (tenant.role != ledger::Role::tenant) {
    throw Failure{
        Reason::forbidden,
        fmt::format("only a tenant can submit, and this is the {}'s key", name_of(tenant.role)),
        "set SPILLWAY_KEY to a tenant's key"};
  }
  if (auto job = earlier_job(order, client, patience)) {
    last_moment();
    return std::move(*job);
  }
  if (order.site.empty() && tenant.delegation && !tenant.delegation->head.empty()) {
    order.site = must(patience([&] { return client.job(tenant.delegation->head); })).site;
  }
  order.tenant = lineage_for(tenant, order.options);
  resolve_dependencies(order, client);
  const auto offers = all_offers(client);
  Choice choice = choose(order, offers);
  const ledger::Offer& offer = *std::ranges::find(
      offers, choice.site, [](const ledger::Offer& each) { return each.offering.site; });
  check_support(order, choice, tenant, offer);
  Trust trust{order.options, client};
  const TrustedSite site = trust.site(offer);
  if (order.upload)
    send_files(order, choice, client, patience, {client, trust, caller_key(order.options), site});
  const std::string request_id = order.options.get("--request-id", random_hex(16));
  const std::string signed_request =
      signed_form(order, std::move(choice), site, tenant,
                  must(patience([&] { return client.info(); })), request_id);
  last_moment();
  auto job = patience([&] { return client.post(signed_request); });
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
