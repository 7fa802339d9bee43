// Where signed records come from: the ledger or, with --config, the site's own journal.
#pragma once

#include <functional>

#include "cli/finance/selection.hpp"
#include "cli/framework/programs.hpp"

namespace spillway::cli {

using TakeRecord = std::function<void(const std::string& compact, const UsageRecord& record)>;
using TakeStatement = std::function<void(const std::string& compact)>;

using TakePayment = std::function<void(const Payment& payment, const std::string& market)>;

class RecordSource {
 public:
  virtual ~RecordSource() = default;

  // What the command's options select of this source.
  [[nodiscard]] virtual Selection selection() const = 0;
  virtual void read_records(const Selection& selection, const TakeRecord& take) const = 0;
  // It may also hand over statements that are not selected.
  virtual void read_statements(const Selection& selection, const TakeStatement& take) const = 0;
  // Payments belong to no site, so a selection that names one, or a part of one, has none.
  virtual void read_payments(const Selection&, const TakePayment&) const {}
  [[nodiscard]] virtual std::string signed_head(const Selection& selection) const = 0;
};

class LedgerSource final : public RecordSource {
 public:
  explicit LedgerSource(const Arguments& arguments) : arguments_(arguments) {}

  [[nodiscard]] Selection selection() const override { return Selection::of(arguments_); }
  void read_records(const Selection& selection, const TakeRecord& take) const override;
  void read_statements(const Selection& selection, const TakeStatement& take) const override;
  void read_payments(const Selection& selection, const TakePayment& take) const override;
  [[nodiscard]] std::string signed_head(const Selection& selection) const override;

 private:
  const Arguments& arguments_;
};

// Only spillway-site can read a journal.
template <int (*run)(const Arguments&, const RecordSource&)>
int from_ledger_or_journal(const Arguments& arguments) {
  if (arguments.has("--config")) return run_in_site_program(arguments);
  return run(arguments, LedgerSource{arguments});
}

// Whose books the key reads. The whole market has the role of its admin, and no name.
ledger::Party viewer_of(ledger::Client& client);

void for_each_record(ledger::Client& client, const Selection& selection, const TakeRecord& take);

}  // namespace spillway::cli
