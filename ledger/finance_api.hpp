// The API's documents for accountants and the portal.
#pragma once

#include "core/billing/payment.hpp"
#include "ledger/api.hpp"

namespace spillway::ledger {

// Money that leaves the ledger: a refund to a tenant, or a payout to a site.
struct Withdrawal {
  std::string party;
  Money amount;
  std::string reference;
};
void describe(Json& json, Withdrawal& withdrawal);

struct Reversal {
  std::string reference;  // Of the credit, refund or payout.
};
void describe(Json& json, Reversal& reversal);

// For a tenant, closing = opening + deposits - charges + credits + transfers - payouts, and it
// includes `held` and `owed`. For a site, closing = opening + charges - credits - fees + transfers
// - payouts. The market's own is like a site's, whose charges are its fees.
struct MonthlyAccount {
  std::string name;
  std::string period;
  std::string currency;
  Money opening;
  Money deposits;
  Money charges;
  Money credits;  // Use that was given back.
  Money payouts;  // For a tenant, refunds.
  Money held;
  Money closing;
  Money owed;  // By the site, or by sites to the tenant, at the month's end.
  Money fees;
  Money transfers;
  Money unpaid;  // Use that no escrow covered. It moves no money.

  // What the month's records add up to.
  [[nodiscard]] Money billed() const { return charges - credits + unpaid; }
};
void describe(Json& json, MonthlyAccount& account);

// One line of the books.
struct Entry {
  std::int64_t id = 0;
  Timestamp at;
  std::string period;
  std::string purpose;
  std::string from;
  std::string to;
  Money amount;
  std::string job;
  std::int64_t seq = 0;
  std::string reference;
  std::int64_t reverses = 0;
  std::string reason;
};
void describe(Json& json, Entry& entry);

// Without a key, it only revokes the one that the party has.
struct KeyChange {
  std::string name;
  std::optional<PublicKey> key;
};
void describe(Json& json, KeyChange& change);

struct SignedHandover {
  std::string handover;
};
void describe(Json& json, SignedHandover& signed_handover);

// A tenant's new key, with its live grants and billing details as that key has signed them anew.
struct Rotation {
  std::string handover;  // Empty where the ledger has the key already.
  std::vector<std::string> grants;
  std::string billing_details;
};
void describe(Json& json, Rotation& rotation);

struct SignedDetails {
  std::string details;                 // `BillingDetails`, or empty if the tenant has given none.
  std::vector<std::string> handovers;  // Only in answers: those of the tenant's key.
};
void describe(Json& json, SignedDetails& details);

struct HeadAnswer {
  std::string head;  // A `SignedHead`.
};
void describe(Json& json, HeadAnswer& answer);

struct UsageQuery {
  std::string site;  // Empty for all, as is the next.
  std::string tenant;
  std::string periods;  // As `parse_periods` reads them.
};

// What one day is billed for by one tenant, site or partition. An empty key stands for all the
// smaller ones.
struct DailyUse {
  std::string day;
  std::string key;
  Money amount;
  std::int64_t cpu_seconds = 0;
  std::int64_t gpu_seconds = 0;
};
void describe(Json& json, DailyUse& use);

struct MonthlyUse {
  std::string site;
  std::string tenant;
  std::string partition;
  Money amount;
  std::int64_t cpu_seconds = 0;
  std::int64_t gpu_seconds = 0;
};
void describe(Json& json, MonthlyUse& use);

struct ChainState {
  std::string site;
  ChainHead head;  // For a tenant, of its own records.
  std::optional<Timestamp> last_use;
  std::string closed_through;
  std::vector<PublicKey> keys;  // The oldest first.
};
void describe(Json& json, ChainState& chain);

struct Login {
  std::string pass;  // A tenant's signed `ReadingPass`, if the portal may fetch results.
};
void describe(Json& json, Login& login);

// A login's code, or the session's token that it buys.
struct Token {
  std::string token;
  Timestamp expires_at;
};
void describe(Json& json, Token& token);

struct Rendering {
  std::string html;
};
void describe(Json& json, Rendering& rendering);

}  // namespace spillway::ledger
