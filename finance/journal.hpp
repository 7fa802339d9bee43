// The books as a plain-text journal, which hledger and Ledger read.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/billing/statement.hpp"

namespace spillway::finance {

// From "KIND" or "KIND/NAME" to an account's name, in which "{name}" stands for the party.
using AccountNames = std::map<std::string, std::string>;
Result<void> check_account_key(std::string_view key);
Result<void> check_account_name(std::string_view name);

// Money that went from one of the ledger's accounts to another, each written "KIND/NAME".
struct Movement {
  Timestamp at;
  std::string period;
  std::string description;
  std::string from;
  std::string to;
  Money amount;
  std::int64_t id = 0;
  bool is_dispute = false;
};

// Each call gives the text to add, which may be empty.
class Journal {
 public:
  // Without a `party` these are the market's own books, in which the parties' money is a debt.
  Journal(std::string party, std::string currency, AccountNames names)
      : party_(std::move(party)), currency_(std::move(currency)), names_(std::move(names)) {}

  [[nodiscard]] std::string header() const;
  [[nodiscard]] std::string entry(const Movement& movement) const;
  // For a party's books, since the market has no part in it.
  [[nodiscard]] std::string tax(const Statement& statement) const;

  void carry_forward(const Movement& movement);
  void carry_forward(const Statement& statement);
  [[nodiscard]] std::string opening(const std::string& period) const;

 private:
  using Postings = std::map<std::string, Money>;  // A debit is above zero.

  [[nodiscard]] Postings postings_of(const Movement& movement, bool is_carried) const;
  [[nodiscard]] Postings postings_of(const Statement& statement, const Invoice& invoice) const;
  void carry(const Postings& postings);
  [[nodiscard]] bool is_own(std::string_view account) const;
  [[nodiscard]] std::string name_for(std::string_view key, std::string_view standard) const;
  [[nodiscard]] std::string name_of(std::string_view account, bool is_dispute) const;
  [[nodiscard]] std::string transaction(Timestamp at, const std::string& code,
                                        std::string_view description, Postings postings) const;

  std::string party_;
  std::string currency_;
  AccountNames names_;
  Postings carried_;
};

}  // namespace spillway::finance
