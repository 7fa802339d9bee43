// Blocking calls to a ledger, over one kept-alive connection. For one thread at a time.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "adapters/http/websocket.hpp"
#include "ledger/admin_api.hpp"

namespace spillway::ledger {

struct Endpoint {
  std::string url;  // Or several, with commas between. Plain http only to loopback.
  std::string ca_file;
  std::string
      daemon;  // In a site's own calls: what tells its daemon from another with the same key.
};

std::vector<std::string> urls_in(std::string_view list);  // At least one.

enum class Until { ended, started, answered };  // The last is of a job's amendment.
constexpr auto names_of(Until) { return words("ended", "started", "answered"); }

// A ledger that cannot be reached, or whose reply was cut off, is `unavailable`. Every call is safe
// to repeat, and none is repeated here. An empty `after` asks for a list's first page.
class Client {
 public:
  // Without a key, only `info` and `offers` work. Setting `*abort` ends a call within moments.
  Client(Endpoint endpoint, std::optional<SecretKey> key, const std::atomic<bool>* abort = nullptr);
  ~Client();

  // With a connection of its own, for another thread.
  [[nodiscard]] Client twin() const;

  [[nodiscard]] const std::string& url() const;  // Of the ledger that last answered.

  Result<Info> info();
  Result<Page<Offer>> offers(const std::string& after);
  Result<Party> whoami();
  Result<Balance> balance();

  // For the admin. A repeated `reference` credits nothing more.
  Result<Party> add_party(const Party& party);
  Result<Page<Balance>> balances(const std::string& after);
  Result<Balance> credit(const std::string& tenant, Money amount, const std::string& reference);
  Result<TrialBalance> trial_balance();
  Result<Balance> withdraw(Role role, const Withdrawal& withdrawal);
  Result<Balance> reverse(const std::string& reference);
  Result<Party> change_key(const KeyChange& change);
  Result<Page<Entry>> entries(const std::string& after);
  Result<Page<Standing>> parties(const std::string& after);
  Result<Party> suspend(const std::string& name, const std::string& reason);
  Result<Party> resume(const std::string& name);
  Result<Job> close_job(const std::string& id, const std::string& reason);
  Result<std::vector<Balance>> transfer(const DisputeTransfer& transfer);
  Result<Fee> set_fee(Fee fee);
  Result<Page<AdminAct>> audit(const std::string& after);

  Result<Party> hand_over(const std::string& handover);  // It needs no key.
  Result<Party> rotate(const Rotation& rotation);
  Result<Page<std::string>> live_grants(const std::string& after);
  Result<HeadAnswer> head(const UsageQuery& query);
  Result<Page<SetAside>> set_aside(const std::string& after);
  Result<Token> log_in(const Login& login);
  Result<std::vector<MonthlyAccount>> monthly_accounts(const std::string& name);
  Result<Page<Payment>> payments(const std::string& name, const std::string& periods,
                                 const std::string& after);
  Result<SignedDetails> billing_details(const std::string& tenant);
  Result<Nothing> set_billing_details(const std::string& compact);
  Result<Page<std::string>> statements(const UsageQuery& query,
                                       const std::string& after);  // The newest first.

  Result<Member> add_member(const std::string& grant);
  Result<Page<Member>> members(const std::string& after);
  Result<std::vector<Member>> revoke_member(const std::string& name);

  // A tenant sees its own jobs, a site those posted to it, and the admin all.
  Result<Job> post(const Posting& posting);
  Result<Posting> posting_of(const std::string& id);  // For the job's present site.
  Result<std::optional<Job>> job_by_request_id(const std::string& request_id);
  Result<Page<Job>> jobs(const std::string& after) { return search({.after = after}); }
  Result<Page<Job>> search(const JobQuery& query);
  // Lingers for up to `wait` while the job has no final state, and has not got so far.
  Result<Job> job(const std::string& id, Seconds wait = {}, Until until = Until::ended);
  Result<Job> amend(const std::string& id, const std::string& signed_amendment);
  Result<Page<Task>> tasks(const std::string& id, const std::string& after);
  Result<Task> task(const std::string& id, TaskIndex index, Seconds wait = {});
  Result<Job> cancel(const std::string& id);
  Result<Task> cancel_task(const std::string& id, TaskIndex index);
  Result<Job> set_hold(const std::string& id, bool on_hold);
  // Takes a parcel to a site, and brings back its answer.
  Result<std::string> send_file_call(const std::string& site, std::string_view parcel);
  // For a job's tenant and for its site, each of which is then passed the other's bytes.
  Result<std::shared_ptr<http::Carrier>> join_stream(const std::string& id,
                                                     const std::string& name);
  // For the tenant. Asks the site for news of a running task, and lingers for up to `wait` while
  // the log has nothing at `offset` and is not complete, or until the site has answered.
  Result<Log> log(const std::string& id, TaskIndex task, Stream stream, std::int64_t offset,
                  Seconds wait);

  // Adding an address has the ledger mail it a code.
  Result<MailAddress> add_address(const std::string& address);
  Result<MailAddress> confirm_address(const std::string& code);
  Result<void> remove_address(const std::string& address);
  Result<std::vector<MailAddress>> addresses();

  // Signed records in order: a site's whole chain or a tenant's own, site by site.
  Result<Page<std::string>> usage(const UsageQuery& query, const std::string& after);

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace spillway::ledger
