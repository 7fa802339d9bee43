// Signed records and statements from the site's own journal.
#pragma once

#include "cli/finance/source.hpp"
#include "daemon/journal/journal.hpp"

namespace spillway::cli {

class JournalSource final : public RecordSource {
 public:
  explicit JournalSource(const Arguments& arguments) : arguments_(arguments) {}

  [[nodiscard]] Selection selection() const override;
  void read_records(const Selection& selection, const TakeRecord& take) const override;
  void read_statements(const Selection& selection, const TakeStatement& take) const override;
  [[nodiscard]] std::string signed_head(const Selection& selection) const override;

 private:
  const Arguments& arguments_;
};

Journal journal_of(const Arguments& arguments);

// Which of the site's markets a command means.
std::string market_of(const Arguments& arguments);

void for_each_record(Journal& journal, const std::string& market, const Selection& selection,
                     const TakeRecord& take);

}  // namespace spillway::cli
