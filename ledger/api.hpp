// The documents of the ledger's HTTP API, beside those in core/ports/market.hpp.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/job/labels.hpp"
#include "core/job/mail.hpp"
#include "core/ports/market.hpp"

namespace spillway::ledger {

struct Info {
  std::string id;
  std::string currency;
  std::string version;
  Timestamp now;
  std::string epoch;  // New at each start. With `uptime` it dates a signed call.
  Millis uptime{};
  Features features;
};
void describe(Json& json, Info& info);

enum class Role { admin, site, tenant, finance };
constexpr auto names_of(Role) { return words("admin", "site", "tenant", "finance"); }

// What a key may do that a tenant has granted to, directly or through a member.
struct Delegation {
  std::string member;
  std::string head;  // For a workflow's key: the job that it ends with.
  Timestamp expires_at;
  std::vector<std::string> grants;     // What its requests must carry.
  std::vector<PublicKey> tenant_keys;  // A site knows the tenant by one of these.
  std::int64_t number = 0;             // In the books. It is not in JSON.
};
void describe(Json& json, Delegation& delegation);

struct Party {
  Role role = Role::tenant;
  std::string name;
  PublicKey key;
  std::string reads;  // For finance: the site or tenant whose books it sees. Empty for all.
  std::optional<Delegation> delegation;
  std::string suspension;  // Why the admin has stopped its new jobs or sales.
};
void describe(Json& json, Party& party);

struct SignedGrant {
  std::string grant;
};
void describe(Json& json, SignedGrant& body);

// One key of a member.
struct Member {
  std::string name;
  PublicKey key;
  Timestamp expires_at;
  bool revoked = false;
  Money budget;
  Money spent;
  Money held;
  std::int64_t open_jobs = 0;
};
void describe(Json& json, Member& member);

struct Balance {
  std::string name;
  Role role = Role::tenant;
  std::string currency;
  Money available;  // A tenant's free credit, or what a site has earned.
  Money held;       // In escrow for a tenant's open jobs.
  Money unpaid;     // Signed usage that no escrow covered.
  Money owed;       // Credits that a site gave after a payout, until its earnings cover them.
};
void describe(Json& json, Balance& balance);

struct Credit {
  std::string tenant;
  Money amount;
  std::string reference;  // Of the payment. It names one credit in the whole ledger.
};
void describe(Json& json, Credit& credit);

// Each account kind's sum. `balanced` says that the postings sum to zero, that each account's
// stored balance is the sum of its postings, and that escrow is what the open jobs hold.
struct TrialBalance {
  std::string currency;
  Money deposits;  // Less refunds and payouts.
  Money tenants_available;
  Money tenants_held;
  Money tenants_owed;  // By sites, whose earnings are lower by as much.
  Money sites_earned;
  Money fees;
  Money unpaid;
  bool balanced = false;
};
void describe(Json& json, TrialBalance& trial);

struct Offer {
  Offering offering;  // In JSON its fields stand beside the others.
  PublicKey key;      // The site's, as the ledger has it.
  Timestamp published_at;
  bool online = false;                 // The site has called lately, and says that it works.
  std::vector<std::string> handovers;  // Of the site's keys.
  Money
      fee_percent;  // Of what a job that is posted now pays, which the market takes from the site.
  std::string suspension;
};
void describe(Json& json, Offer& offer);

struct Posting {
  std::string signed_request;
  std::vector<std::string> moves;  // The same job, signed for each site that it may move to.
  std::optional<MailWish> mail;
  Labels labels;
  std::string amendment;  // Only in answers: the signed one that is in force.
};
void describe(Json& json, Posting& posting);

struct SignedAmendment {
  std::string amendment;
};
void describe(Json& json, SignedAmendment& body);

enum class AmendmentOutcome { proposed, applied, refused };
constexpr auto names_of(AmendmentOutcome) { return words("proposed", "applied", "refused"); }

struct AmendmentState {
  std::int64_t number = 0;
  Digest digest;
  AmendmentOutcome outcome = AmendmentOutcome::proposed;
  Explanation refusal;
};
void describe(Json& json, AmendmentState& state);

struct Event {
  Timestamp at;
  JobState state = JobState::posted;
  std::string reason;
  ReasonCode reason_code = ReasonCode::none;
};
void describe(Json& json, Event& event);

// A job's own words for where it reads and writes. Each is empty for the default.
struct Places {
  std::string folder;
  std::string input;
  std::string output;
  std::string error;
  bool operator==(const Places&) const = default;
};
void describe(Json& json, Places& places);

struct Job {
  std::string id;  // Decimal digits.
  std::string request_id;
  Digest request;
  std::string intent;
  std::string tenant;
  std::string member;
  std::string parent;     // The job that heads its workflow.
  bool workflow = false;  // It is a head itself.
  std::string site;
  std::string name;
  std::string project;
  std::string partition;
  Resources resources;
  std::optional<Array> array;
  Conditions conditions;
  Places places;
  Labels labels;
  Status status;  // In JSON its fields stand beside the others, and an empty reason is null.
  bool cancel_requested = false;
  bool on_hold = false;
  std::optional<Money> cost;  // Paid so far; null until the first record or the final state.
  Money held;
  Money ceiling;
  std::string currency;
  Timestamp posted_at;
  Timestamp expires_at;
  std::optional<Money> max_cost;
  std::string rerun_of;      // The job whose folder it works in.
  std::string site_trouble;  // While it is open: why its site can do nothing for it.
  // These are left out of lists.
  std::optional<Prices> prices;
  std::vector<std::string> next_sites;
  std::optional<Timestamp> moves_at;
  std::optional<AmendmentState> amendment;  // The last.
  std::vector<Event> timeline;
};
void describe(Json& json, Job& job);

struct JobQuery {
  std::string after;
  bool newest_first = false;
  bool only_open = false;
  std::int64_t limit = 0;  // 0 for a full page.
  // With the next three a page can be short or empty, and still have a next.
  bool only_unsuccessful = false;  // Ended, and neither completed nor cancelled.
  std::string text;                // The id, or a part of the name, the project or the tenant.
  std::optional<Timestamp> since;  // Leaves out what ended earlier.
  std::string parent;
};

struct Task {
  TaskStatus status;  // In JSON its fields stand beside "cost".
  std::optional<Money> cost;
};
void describe(Json& json, Task& task);

// `next` is the cursor of the following page, and null on the last.
template <class T>
struct Page {
  std::vector<T> items;
  std::optional<std::string> next;
};
template <class T>
void describe(Json& json, Page<T>& page) {
  json.field("items", page.items);
  json.field("next", page.next);
}

struct Log {
  Bytes data;             // From the offset that was asked for.
  std::int64_t size = 0;  // Of all that the ledger has.
  bool more = false;      // The ledger has further bytes already.
  bool fresh = false;     // The site has sent all that there was, just now or for good.
  bool complete =
      false;  // The log will not grow. A task that never ran has an empty, complete log.
  bool truncated = false;    // The rest is only at the site.
  std::int64_t skipped = 0;  // Bytes before `data` that are only at the site, from that offset on.
  std::optional<Timestamp> received_at;  // When the site last sent any of it.
  bool site_offline = false;
};
void describe(Json& json, Log& log);

// Where a tenant, or one of its members, gets mail.
struct MailAddress {
  std::string address;
  std::string member;
  bool confirmed = false;
};
void describe(Json& json, MailAddress& address);

struct MailCode {
  std::string code;
};
void describe(Json& json, MailCode& body);

// A report of a site that the ledger could not read, and keeps for a version that can.
struct SetAside {
  std::string site;
  std::int64_t report = 0;
  Timestamp at;
  std::string job;  // If that much could be read.
  std::string cause;
};
void describe(Json& json, SetAside& item);

}  // namespace spillway::ledger
