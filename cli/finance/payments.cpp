// spillway payments
#include "cli/finance/payments.hpp"

#include "cli/finance/commands.hpp"
#include "cli/finance/selection.hpp"
#include "cli/framework/paging.hpp"
#include "finance/csv.hpp"

namespace spillway::cli {
namespace {

using enum Parameter::Kind;

int payments(const Arguments& arguments) {
  periods_of(arguments);
  auto client = connect(arguments);
  const std::string name = arguments.get("NAME");
  const std::string periods = arguments.get("--period");
  const auto fetch = [&](const std::string& after) {
    return client.payments(name, periods, after);
  };
  if (!arguments.has("--csv") && !arguments.has("--excel")) {
    print_list(arguments, fetch, payments_table(), add_payment, "No payment matches.");
    return 0;
  }
  // The header waits for the first answer, so that a refusal leaves an empty file.
  std::string header = std::string{arguments.has("--excel") ? finance::byte_order_mark : ""} +
                       finance::header_of(finance::cells_of(Payment{}));
  for_each_item(fetch, [&](const Payment& payment) {
    print(std::exchange(header, "") + finance::row_of(finance::cells_of(payment)));
  });
  print(header);
  return 0;
}

}  // namespace

Table payments_table() {
  return Table{{"BOOKED AT", "ACCOUNT", "WHAT", ">AMOUNT", "REFERENCE", "THE ADMIN'S REASON"}};
}

void add_payment(Table& table, const Payment& payment) {
  table.add({to_rfc3339(payment.at), payment.party, in_words(payment), to_string(payment.gain),
             payment.reference, payment.reason});
}

Command payments_command() {
  return {.name = "payments",
          .summary = "List each deposit, refund, payout and transfer of an account",
          .parameters =
              with_connection({{optional_word, "NAME", "For a key that reads the whole market"},
                               {option, "--period", "Only 2026-03, or 2026-01..2026-03", "MONTHS"},
                               {flag, "--csv", "Print CSV"},
                               excel_flag(),
                               json_flag()}),
          .example = "spillway payments --period 2026-03",
          .run = payments};
}

}  // namespace spillway::cli
