// An input is a node's reply, and also the value in one: a store's JSON or a protobuf message.
#include "chain/address.hpp"
#include "chain/bytes.hpp"
#include "chain/fees.hpp"
#include "chain/input_limits.hpp"
#include "chain/provider/receipt.hpp"
#include "chain/replies.hpp"
#include "chain/wire.hpp"
#include "tests/fuzz/target.hpp"

namespace spillway::fuzz {
namespace {

using namespace chain;

bool is_number(std::int64_t value) { return value >= 0 && value <= limits::chain::number; }

void check_answer(const Answer& answer) {
  require(is_number(answer.height), "a height is in range");
  const std::string shown = to_string(answer);
  require(printable(shown) == shown, "a node's words are printable", shown);
}

void try_reply(std::string_view text) {
  if (const auto status = parse_status(text); accepted(status)) {
    require(is_number(status->height), "a height is in range", text);
    require(printable(status->chain_id) == status->chain_id, "a chain's id is printable", text);
  }
  for (const auto& answer : {parse_query(text), parse_broadcast(text)}) {
    if (accepted(answer)) check_answer(*answer);
  }
  if (const auto answer = parse_tx(text); accepted(answer) && *answer) check_answer(**answer);
}

void try_stored(std::string_view text) {
  document<Cluster>(text);
  document<Offer>(text);
  document<Payment>(text);
  document<JobRules>(text);
  document<Rewards>(text);
  if (const auto receipt = read_receipt(text)) {
    JobRequest request{.expires_at = receipt->expires_at, .prices = receipt->prices};
    request.spec.resources = receipt->resources;
    const auto again = read_receipt(write_receipt(request, receipt->request, receipt->rate));
    require(again && again->rate > Money{} && again->prices == receipt->prices,
            "a receipt reads back", text);
  }
  if (const auto job = document<Job>(text)) {
    require(document<JobHead>(text).has_value(), "a job's head can be read alone", text);
    if (const auto number = number_of(Series::job, job->job_id)) {
      require(is_number(*number) && id_of(Series::job, *number) == job->job_id, "an id", text);
    }
  }
  if (const auto escrow = document<Escrow>(text)) {
    const std::int64_t coins = amount_of(escrow->balance, "uve").value_or(0);
    require(coins >= 0 && coins <= limits::chain::coins, "an amount is in range", text);
  }
  if (const auto next = parse_counter(text); accepted(next)) {
    require(*next > 0 && is_number(*next), "a counter is in range", text);
  }
  if (const auto address = parse_address(text); accepted(address)) {
    require(parse_address(*address) == address, "an address has one spelling", text);
  }
}

void try_protobuf(const std::string& bytes) {
  if (const auto decoded = from_base64(bytes)) {
    require(to_base64(*decoded) == bytes, "bytes have one spelling in base64", bytes);
  }
  accepted(parse_account(bytes));
  if (const auto coin = parse_balance(bytes); accepted(coin)) {
    require(amount_of({*coin}, coin->denom).value_or(0) >= 0, "a balance is in range", bytes);
  }
  if (const auto gas = parse_gas_used(bytes); accepted(gas)) {
    require(*gas > 0 && with_margin(*gas) >= *gas, "gas keeps its size", bytes);
  }
  if (const auto versions = parse_versions(bytes); accepted(versions)) {
    require(accepted(check_release(*versions)) == (versions->hpc == 1 && versions->settlement == 1),
            "only one release is spoken", bytes);
  }
  if (const auto id = parse_new_id(bytes); accepted(id)) {
    require(!id->empty() && printable(*id) == *id, "an id is printable", bytes);
  }
}

}  // namespace
}  // namespace spillway::fuzz

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace spillway::fuzz;
  const std::string_view text = text_of(data, size);
  try_reply(text);
  try_stored(text);
  try_protobuf(std::string{text});
  return 0;
}
