// The market's rules and its memory. No HTTP and no threads: one thread calls it, each call is one
// transaction, and whoever calls has already established who is asking.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ledger/admin_api.hpp"
#include "ledger/books/opened_request.hpp"
#include "ledger/input_limits.hpp"
#include "ledger/store/store.hpp"

namespace spillway::ledger {

// Changes a backup that is being restored, so that no job id of the lost time is given out again.
// `highest_id` is that of the lost books, if it is known.
Result<void> skip_lost_ids(Store& backup, std::optional<std::int64_t> highest_id, Timestamp now);
// The highest job id of the books that the backup replaces, if they are a later state of it.
std::optional<std::int64_t> highest_lost_id(Store& backup, Store& replaced);

// For a store that no books have open.
Result<TrialBalance> trial_balance_in(Store& store);
void note_act(Store& store, const AdminAct& act);  // Inside a transaction.

// What the transfers up to one id have added to each account. It can pass 64 bits.
struct Postings {
  std::int64_t through = 0;
  std::map<std::string, __int128> by_account;
};

struct Settings {
  PublicKey admin_key;
  std::string currency;  // Empty for the one that the books have, which for new books is USD.
  Seconds site_timeout = std::chrono::days{7};
  std::int64_t tenant_bytes = limits::tenant_bytes;
  bool sends_mail = false;
  // Makes the ledger's id and the marks in feed cursors, of letters and digits. A simulation passes
  // a seeded one, which must not repeat itself after a restore.
  std::function<std::string()> random_token = [] { return random_hex(12); };
};

// Told of what may have changed, before it is committed.
struct Listener {
  std::function<void(const std::string& site)> feed_grew = [](const std::string&) {};
  std::function<void(const std::string& job)> job_changed = [](const std::string&) {};
  std::function<void(const std::string& text)> warn_admin = [](const std::string&) {};
};

struct LogPlace {
  std::string job;
  TaskIndex task = 0;
  Stream stream = Stream::out;
  std::int64_t offset = 0;
  bool with_end = false;  // The reader knows that a long log has a gap.
};

struct Message {
  std::int64_t number = 0;
  std::string address;
  std::string subject;
  std::string body;
  std::string mark;
  Timestamp made_at;
};

// A job that the ledger ended by itself.
struct Closed {
  std::string job;
  Status status;
};

// For the metrics. Amounts are in the ledger's currency.
struct Figures {
  std::int64_t sites = 0;
  std::int64_t sites_online = 0;
  std::int64_t open_jobs = 0;
  std::int64_t waiting_mail = 0;
  std::int64_t set_aside = 0;
  double escrow = 0;
  double unpaid = 0;
  double fees = 0;
};

struct BooksState;

class Books {
 public:
  // One boot of the ledger: opening the same store again is a restart. The store and the
  // clock must outlive the books.
  static Result<Books> open(Store& store, const Clock& clock, Settings settings);
  Books(Books&&) noexcept;
  Books& operator=(Books&&) noexcept;
  ~Books();

  [[nodiscard]] const std::string& id() const;
  [[nodiscard]] const std::string& currency() const;
  [[nodiscard]] Features features() const;
  void listen(Listener listener);

  // The calls that `work` makes share one commit. Their successes hold only if this succeeds.
  Result<void> together(const std::function<void()>& work);

  // Parties and money. An empty `after` asks for a list's first page.
  Result<Party> add_party(const Party& party);
  Result<std::optional<Party>> party_with(const PublicKey& key);
  Result<Balance> credit(const Credit& credit);
  Result<Balance> balance(const std::string& name);
  Result<Page<Balance>> balances(const std::string& after);
  // It reads every transfer. The first reads only some more, and has no result until it has all.
  Result<std::optional<TrialBalance>> continue_trial_balance(Postings& postings);
  Result<TrialBalance> trial_balance();
  Result<Page<Offer>> offers(const std::string& after);
  Result<Balance> withdraw(Role role, const Withdrawal& withdrawal);
  Result<Balance> reverse(const std::string& reference);

  // The admin's oversight. Each of its acts that changes something goes into the audit log.
  Result<Page<Standing>> parties(const std::string& after);
  void note_contact(const std::string& party);
  Result<Party> suspend(const std::string& name, const std::string& reason);
  Result<Party> resume(const std::string& name);
  Result<Job> close_job(const std::string& id, const std::string& reason);
  Result<std::vector<Balance>> transfer(const DisputeTransfer& transfer);
  Result<Fee> set_fee(Fee fee);
  Result<Page<AdminAct>> audit(const std::string& after);
  Result<Figures> figures();

  // Keys. A handover proves itself, so anyone may bring it.
  Result<Party> hand_over(const std::string& handover);
  Result<Party> rotate(const std::string& tenant, const Rotation& rotation);
  // Those that the tenant has signed itself, and that can still post.
  Result<Page<std::string>> live_grants(const std::string& tenant, const std::string& after);
  Result<Party> change_key(const KeyChange& change);
  Result<std::vector<std::string>> handovers(const std::string& name);

  // Members. Adding a member's key again renews it, and what it has spent still counts.
  Result<Member> add_member(const std::string& tenant, const std::string& grant);
  Result<std::vector<Member>> revoke_member(const std::string& tenant, const std::string& name);
  Result<Page<Member>> members(const std::string& tenant, const std::string& after);
  // Of a key that a tenant has granted to: its own jobs' escrow, and what it may still spend.
  Result<Balance> allowance(const PublicKey& key);

  // Whose books a caller reads: its own, unless it is finance.
  Result<Party> viewer_for(const Party& caller);

  // For finance.
  Result<std::vector<MonthlyAccount>> monthly_accounts(const Party& viewer,
                                                       const std::string& name);
  // For a party, a page can be short or empty, and still have a next.
  Result<Page<Entry>> entries(const Party& viewer, const std::string& after);
  Result<Page<Payment>> payments(const Party& viewer, const std::string& name,
                                 const std::string& periods, const std::string& after);
  Result<SignedDetails> billing_details(const Party& viewer, const std::string& tenant);
  Result<void> set_billing_details(const Party& tenant, const std::string& compact);
  Result<Page<MonthlyUse>> monthly_use(const Party& viewer, const UsageQuery& query,
                                       const std::string& after);
  Result<Page<std::string>> statements(const Party& viewer, const UsageQuery& query,
                                       const std::string& after);
  Result<std::string> statement(const Party& viewer, const std::string& site, std::int64_t seq);
  Result<std::vector<DailyUse>> daily_use(const Party& viewer, const std::string& by,
                                          std::int64_t days);
  Result<std::vector<ChainState>> chains(const Party& viewer);
  Result<HeadAnswer> head(const Party& viewer, const UsageQuery& query);
  Result<Page<SetAside>> set_aside(const Party& viewer, const std::string& after);

  // Jobs. One that `viewer` may not see is `not_found`.
  Result<Job> post(const std::string& tenant, const std::string& signed_request,
                   const std::optional<PublicKey>& signer = {});  // By default, the tenant's own.
  Result<Job> post(const std::string& tenant, const OpenedPosting& posting);
  Result<Posting> posting_of(const Party& viewer, const std::string& id);
  Result<Job> cancel(const std::string& tenant, const std::string& id);
  Result<Task> cancel_task(const std::string& tenant, const std::string& id, TaskIndex index);
  Result<Job> set_hold(const std::string& tenant, const std::string& id, bool on_hold);
  Result<Job> amend(const Party& caller, const std::string& id, const std::string& text);
  Result<Task> task(const Party& viewer, const std::string& id, TaskIndex index);
  Result<std::optional<Job>> job_by_request_id(const std::string& tenant,
                                               const std::string& request_id);
  Result<Job> job(const Party& viewer, const std::string& id);
  Result<Page<Job>> jobs(const Party& viewer, JobQuery query);
  Result<Page<Task>> tasks(const Party& viewer, const std::string& id, const std::string& after,
                           std::optional<JobState> only = {});
  Result<std::map<std::string, std::int64_t>> task_counts(const Party& viewer,
                                                          const std::string& id);  // By state.
  Result<Page<std::string>> usage(const Party& viewer, const UsageQuery& query,
                                  const std::string& after);
  // Also asks the site for news, through its feed.
  Result<Log> log(const std::string& tenant, const LogPlace& place);

  // Mail. A member has addresses of its own, and its tenant sees and can remove those too.
  Result<MailAddress> add_address(const Party& caller, const std::string& address);
  Result<MailAddress> confirm_address(const Party& caller, const std::string& code);
  Result<void> remove_address(const Party& caller, const std::string& address);
  Result<std::vector<MailAddress>> addresses(const Party& caller);
  Result<std::vector<Message>> due_messages();  // A few, the oldest first.
  Result<void> note_sent(std::int64_t number);
  Result<void> note_refused(std::int64_t number);  // It is tried again later, for some days.

  // One daemon serves a site at a time. Another takes its place only once it has fallen silent,
  // and only by a greeting.
  Result<void> admit_daemon(const std::string& site, const std::string& daemon, bool greets);

  // A site's calls, as `Market` describes them. Each shows that the site has not vanished.
  Result<Greeting> greet(const std::string& site);
  Result<void> publish(const std::string& site, const Offering& offering);
  Result<FeedPage> feed(const std::string& site, const std::string& cursor,
                        const Features& features = {});
  Result<std::vector<Digest>> take_back(const std::string& site,
                                        const std::vector<ReturnedJob>& jobs);
  Result<void> report(const std::string& site, const ReportBatch& batch);
  Result<std::vector<std::string>> records_after(const std::string& site, std::int64_t seq);
  Result<std::vector<std::string>> statements_after(const std::string& site, std::int64_t seq);
  Result<std::vector<std::int64_t>> store_logs(const std::string& site,
                                               const std::vector<LogChunk>& chunks);

  // Ends the jobs whose end no site confirms, moves those that are due, collects arrears, and
  // drops what is old. It does a bounded amount, so call it about once a second.
  Result<std::vector<Closed>> sweep();

 private:
  explicit Books(std::unique_ptr<BooksState> state);
  std::unique_ptr<BooksState> state_;
};

}  // namespace spillway::ledger
