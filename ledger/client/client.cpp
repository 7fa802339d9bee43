#include "ledger/client/client.hpp"

#include <fmt/core.h>

#include "ledger/client/caller.hpp"
#include "ledger/input_limits.hpp"

namespace spillway::ledger {
namespace {

using http::escaped;

std::string page_of(const std::string& path, const std::string& after) {
  return path + "?after=" + escaped(after);
}

std::string path_of(const std::string& job) { return "/v1/jobs/" + escaped(job); }

std::string filters_of(const UsageQuery& query) {
  return fmt::format("&site={}&tenant={}&period={}", escaped(query.site), escaped(query.tenant),
                     escaped(query.periods));
}

Seconds bounded(Seconds wait) { return std::clamp(wait, {}, limits::long_poll); }

}  // namespace

struct Client::Parts : Caller {
  Parts(Endpoint its_endpoint, const std::optional<SecretKey>& its_key,
        const std::atomic<bool>* its_abort)
      : Caller(its_endpoint, its_key, its_abort),
        endpoint(std::move(its_endpoint)),
        key(its_key),
        abort(its_abort) {}

  Endpoint endpoint;
  std::optional<SecretKey> key;
  const std::atomic<bool>* abort;
};

Client::Client(Endpoint endpoint, std::optional<SecretKey> key, const std::atomic<bool>* abort)
    : parts_(std::make_unique<Parts>(std::move(endpoint), key, abort)) {}

Client Client::twin() const { return {parts_->endpoint, parts_->key, parts_->abort}; }

Client::~Client() = default;

Result<Info> Client::info() { return parts_->info(); }

Result<Page<Offer>> Client::offers(const std::string& after) {
  return parts_->get_public<Page<Offer>>(page_of("/v1/offers", after));
}

Result<Party> Client::whoami() { return parts_->get<Party>("/v1/whoami"); }

Result<Balance> Client::balance() { return parts_->get<Balance>("/v1/balance"); }

Result<Party> Client::add_party(const Party& party) {
  return parts_->send<Party>("POST", "/v1/parties", party);
}

Result<Page<Balance>> Client::balances(const std::string& after) {
  return parts_->get<Page<Balance>>(page_of("/v1/balances", after));
}

Result<Balance> Client::credit(const std::string& tenant, Money amount,
                               const std::string& reference) {
  return parts_->send<Balance>("POST", "/v1/credits", Credit{tenant, amount, reference});
}

Result<TrialBalance> Client::trial_balance() {
  return parts_->get<TrialBalance>("/v1/trial-balance");
}

const std::string& Client::url() const { return parts_->url(); }

Result<Page<Standing>> Client::parties(const std::string& after) {
  return parts_->get<Page<Standing>>(page_of("/v1/parties", after));
}

Result<Party> Client::suspend(const std::string& name, const std::string& reason) {
  return parts_->send<Party>("POST", "/v1/parties/" + escaped(name) + "/suspend",
                             AdminReason{reason});
}

Result<Party> Client::resume(const std::string& name) {
  return parts_->send<Party>("POST", "/v1/parties/" + escaped(name) + "/resume", Nothing{});
}

Result<Job> Client::close_job(const std::string& id, const std::string& reason) {
  return parts_->send<Job>("POST", path_of(id) + "/close", AdminReason{reason});
}

Result<std::vector<Balance>> Client::transfer(const DisputeTransfer& transfer) {
  return parts_->send<std::vector<Balance>>("POST", "/v1/transfers", transfer);
}

Result<Fee> Client::set_fee(Fee fee) { return parts_->send<Fee>("PUT", "/v1/fee", fee); }

Result<Page<AdminAct>> Client::audit(const std::string& after) {
  return parts_->get<Page<AdminAct>>(page_of("/v1/audit", after));
}

Result<Job> Client::post(const Posting& posting) {
  return parts_->send<Job>("POST", "/v1/jobs", posting);
}

Result<Posting> Client::posting_of(const std::string& id) {
  return parts_->get<Posting>(path_of(id) + "/request");
}

Result<MailAddress> Client::add_address(const std::string& address) {
  return parts_->send<MailAddress>("POST", "/v1/addresses", MailAddress{address});
}

Result<MailAddress> Client::confirm_address(const std::string& code) {
  return parts_->send<MailAddress>("POST", "/v1/addresses/confirm", MailCode{code});
}

Result<void> Client::remove_address(const std::string& address) {
  return parts_->send<void>("POST", "/v1/addresses/remove", MailAddress{address});
}

Result<std::vector<MailAddress>> Client::addresses() {
  return parts_->get<std::vector<MailAddress>>("/v1/addresses");
}

Result<std::optional<Job>> Client::job_by_request_id(const std::string& request_id) {
  auto page = parts_->get<Page<Job>>("/v1/jobs?request_id=" + escaped(request_id));
  if (!page) return fail(page.error());
  if (page->items.empty()) return std::nullopt;
  return std::move(page->items.front());
}

Result<Page<Job>> Client::search(const JobQuery& query) {
  std::string target = page_of("/v1/jobs", query.after);
  if (query.newest_first) target += "&order=newest";
  if (query.only_open || query.only_unsuccessful)
    target += query.only_open ? "&state=open" : "&state=unsuccessful";
  if (query.limit > 0) target += fmt::format("&limit={}", query.limit);
  if (!query.text.empty()) target += "&q=" + escaped(query.text);
  if (query.since) target += "&since=" + escaped(to_rfc3339(*query.since));
  if (!query.parent.empty()) target += "&parent=" + escaped(query.parent);
  return parts_->get<Page<Job>>(target);
}

Result<Member> Client::add_member(const std::string& grant) {
  return parts_->send<Member>("POST", "/v1/members", SignedGrant{grant});
}

Result<Page<Member>> Client::members(const std::string& after) {
  return parts_->get<Page<Member>>(page_of("/v1/members", after));
}

Result<std::vector<Member>> Client::revoke_member(const std::string& name) {
  return parts_->send<std::vector<Member>>("POST", "/v1/members/" + escaped(name) + "/revoke",
                                           Nothing{});
}

Result<Job> Client::job(const std::string& id, Seconds wait, Until until) {
  wait = bounded(wait);
  const std::string goal = until == Until::ended ? "" : fmt::format("&until={}", name_of(until));
  return parts_->get<Job>(fmt::format("{}?wait={}{}", path_of(id), wait.count(), goal), wait);
}

Result<std::shared_ptr<http::Carrier>> Client::join_stream(const std::string& id,
                                                           const std::string& name) {
  return parts_->upgrade(path_of(id) + "/streams/" + escaped(name));
}

Result<Job> Client::amend(const std::string& id, const std::string& signed_amendment) {
  return parts_->send<Job>("POST", path_of(id) + "/amendments", SignedAmendment{signed_amendment});
}

Result<Page<Task>> Client::tasks(const std::string& id, const std::string& after) {
  return parts_->get<Page<Task>>(page_of(path_of(id) + "/tasks", after));
}

Result<Job> Client::cancel(const std::string& id) {
  return parts_->send<Job>("POST", path_of(id) + "/cancel", Nothing{});
}

Result<Task> Client::task(const std::string& id, TaskIndex index, Seconds wait) {
  wait = bounded(wait);
  return parts_->get<Task>(fmt::format("{}/tasks/{}?wait={}", path_of(id), index, wait.count()),
                           wait);
}

Result<Task> Client::cancel_task(const std::string& id, TaskIndex index) {
  return parts_->send<Task>("POST", fmt::format("{}/tasks/{}/cancel", path_of(id), index),
                            Nothing{});
}

Result<Job> Client::set_hold(const std::string& id, bool on_hold) {
  return parts_->send<Job>("POST", path_of(id) + (on_hold ? "/hold" : "/release"), Nothing{});
}

Result<std::string> Client::send_file_call(const std::string& site, std::string_view parcel) {
  return parts_->exchange("POST", "/v1/sites/" + escaped(site) + "/errands", parcel,
                          limits::long_poll);
}

Result<Log> Client::log(const std::string& id, TaskIndex task, Stream stream, std::int64_t offset,
                        Seconds wait) {
  wait = bounded(wait);
  return parts_->get<Log>(fmt::format("{}/log?task={}&stream={}&offset={}&wait={}&end=1",
                                      path_of(id), task, name_of(stream), offset, wait.count()),
                          wait);
}

Result<Page<std::string>> Client::usage(const UsageQuery& query, const std::string& after) {
  return parts_->get<Page<std::string>>(page_of("/v1/usage", after) + filters_of(query));
}

Result<Page<std::string>> Client::statements(const UsageQuery& query, const std::string& after) {
  return parts_->get<Page<std::string>>(page_of("/v1/statements", after) + filters_of(query));
}

Result<Balance> Client::withdraw(Role role, const Withdrawal& withdrawal) {
  return parts_->send<Balance>("POST", role == Role::site ? "/v1/payouts" : "/v1/refunds",
                               withdrawal);
}

Result<Balance> Client::reverse(const std::string& reference) {
  return parts_->send<Balance>("POST", "/v1/reversals", Reversal{reference});
}
Result<Party> Client::change_key(const KeyChange& change) {
  return parts_->send<Party>("POST", "/v1/keys", change);
}
Result<Page<Entry>> Client::entries(const std::string& after) {
  return parts_->get<Page<Entry>>(page_of("/v1/entries", after));
}
Result<Party> Client::hand_over(const std::string& handover) {
  return parts_->post_public<Party>("/v1/handovers", to_json(SignedHandover{handover}));
}
Result<Party> Client::rotate(const Rotation& rotation) {
  return parts_->send<Party>("POST", "/v1/rotations", rotation);
}

Result<Page<std::string>> Client::live_grants(const std::string& after) {
  return parts_->get<Page<std::string>>(page_of("/v1/grants", after));
}

Result<HeadAnswer> Client::head(const UsageQuery& query) {
  return parts_->get<HeadAnswer>(
      fmt::format("/v1/usage/head?site={}&tenant={}", escaped(query.site), escaped(query.tenant)));
}

Result<Page<SetAside>> Client::set_aside(const std::string& after) {
  return parts_->get<Page<SetAside>>(page_of("/v1/set-aside", after));
}

Result<Token> Client::log_in(const Login& login) {
  return parts_->send<Token>("POST", "/v1/logins", login);
}

Result<std::vector<MonthlyAccount>> Client::monthly_accounts(const std::string& name) {
  return parts_->get<std::vector<MonthlyAccount>>("/v1/accounts?name=" + escaped(name));
}

Result<Page<Payment>> Client::payments(const std::string& name, const std::string& periods,
                                       const std::string& after) {
  return parts_->get<Page<Payment>>(fmt::format(
      "{}&name={}&period={}", page_of("/v1/payments", after), escaped(name), escaped(periods)));
}

Result<SignedDetails> Client::billing_details(const std::string& tenant) {
  return parts_->get<SignedDetails>("/v1/billing-details/" + escaped(tenant));
}

Result<Nothing> Client::set_billing_details(const std::string& compact) {
  return parts_->send<Nothing>("PUT", "/v1/billing-details", SignedDetails{compact});
}

}  // namespace spillway::ledger
