#include <fmt/format.h>

#include "chain/address.hpp"
#include "chain/bytes.hpp"
#include "chain/fees.hpp"
#include "chain/input_limits.hpp"
#include "chain/view.hpp"
#include "chain/wallet.hpp"
#include "tests/unit/catch.hpp"

namespace spillway::chain {
namespace {

using test::has;
using test::ok;
using test::why;

std::string error_with(const std::string& data) {
  return fmt::format(R"({{"error":{{"code":-32603,"message":"Internal error","data":"{}"}}}})",
                     data);
}

TEST_CASE("An address is read in either case, and any one wrong character shows") {
  const std::string address = Key::generate().address();
  std::string upper = address;
  for (char& each : upper) each = static_cast<char>(std::toupper(each));
  CHECK(ok(parse_address(upper)) == address);
  for (std::size_t at = 0; at < address.size(); ++at) {
    std::string changed = address;
    changed[at] = changed[at] == 'q' ? 'p' : 'q';
    CHECK_FALSE(parse_address(changed));
    CHECK_FALSE(parse_address(address.substr(0, at)));
  }
}

TEST_CASE("A key in hex is imported however it was pasted, and no error quotes it") {
  const std::string hex = to_hex(sha256("a test's key"));
  const std::string address = ok(Key::from_secret(sha256("a test's key"))).address();
  const auto imported = [](const std::string& text) { return import_key(text, [] { return ""; }); };
  for (const std::string& text : {hex, "0x" + hex + "\r\n", "\xEF\xBB\xBF " + hex})
    CHECK(ok(imported(text)).address() == address);
  CHECK_FALSE(has(why(imported(hex + "0")), hex));
  CHECK(has(why(imported(std::string(64, '0'))), "not a secp256k1"));
  CHECK(has(why(imported(std::string(64, 'f'))), "not a secp256k1"));
  CHECK(has(why(imported("a b c d e f g h i j k l")), "recovery phrase"));
  CHECK(has(why(imported("-----BEGIN TENDERMINT PRIVATE KEY-----\nkdf: bcrypt\n")), "bcrypt"));
  CHECK(has(why(imported("-----BEGIN TENDERMINT PRIVATE KEY-----\nkdf: argon2\n")), "cut short"));
}

TEST_CASE("A node's errors are told apart") {
  CHECK(ok(parse_broadcast(error_with("tx already exists in cache"))).code == 0);
  CHECK(ok(parse_broadcast(error_with("mempool is full: 5000"))).is_sdk(sdk::mempool_full));
  CHECK_FALSE(ok(parse_tx(error_with("tx (AB) not found"))));
  CHECK(has(why(parse_tx(error_with("transaction indexing is disabled"))), "disabled"));
  const auto failed = ok(parse_tx(
      R"({"result":{"height":"9","tx_result":{"code":2107,"data":null,"log":"x; message index: 12: \u001b"}}})"));
  CHECK(failed->culprit == 12);
  CHECK(failed->height == 9);
  CHECK_FALSE(has(failed->log, "\x1b"));
}

TEST_CASE("A reply that is not a node's is an error, never an empty answer") {
  for (const char* reply :
       {"", "<html>", "{}", "[]", R"({"result":null})", R"({"result":{"response":7}})",
        R"({"result":{"response":{"value":"%%"}}})", R"({"result":{"response":{"height":"-1"}}})",
        R"({"result":{"response":{"height":"99999999999999999999"}}})"}) {
    CAPTURE(reply);
    CHECK_FALSE(parse_query(reply));
    CHECK_FALSE(parse_status(reply));
    CHECK_FALSE(parse_tx(reply));
    CHECK_FALSE(parse_job(reply));
  }
  CHECK(parse_query(std::string(limits::chain::reply_bytes + 1, ' ')).error().reason ==
        Reason::too_large);
  CHECK_FALSE(parse_counter(std::string(8, '\xff')));
  CHECK_FALSE(parse_counter("\x01"));
  CHECK_FALSE(parse_account("\xff"));
  CHECK_FALSE(parse_gas_used(""));
  CHECK_FALSE(parse_gas_used(R"({"gas_info":{"gas_used":"18446744073709551616"}})"));
  CHECK_FALSE(parse_new_id(""));
}

TEST_CASE("A job that cannot be read whole still has a head, so that it can be failed") {
  Job job;
  job.job_id = "JOB-3";
  job.workload_spec.command.assign(limits::chain::job_bytes, 'x');
  const Posting posting = ok(parse_job(to_json(job)));
  CHECK(posting.head.job_id == "JOB-3");
  CHECK(has(why(posting.job), "too large"));
}

TEST_CASE("An account's numbers and a trial's gas keep all of their 64 bits") {
  const std::string most = std::string(9, '\xff') + '\x01';
  const auto field = [](char tag, const std::string& bytes) {
    return std::string{tag, static_cast<char>(bytes.size())} + bytes;
  };
  const Account account =
      ok(parse_account(field('\x0a', field('\x0a', "/cosmos.auth.v1beta1.BaseAccount") +
                                         field('\x12', '\x18' + most + '\x20' + most))));
  CHECK((account.number == UINT64_MAX && account.sequence == UINT64_MAX));
  const SignedTransaction made = sign({.account = account}, Key::generate());
  CHECK((made.sign_doc.ends_with(most) && has(made.auth_info, most)));
  const std::uint64_t gas =
      ok(parse_gas_used(R"({"gas_info":{"gas_used":"18446744073709551615"}})"));
  CHECK(fmt::format("{} {}", gas, with_margin(gas)) == "18446744073709551615 25825441703193372261");
}

TEST_CASE("A stored number keeps its whole range") {
  for (const std::int64_t number : {INT64_MIN, INT64_MAX}) {
    Job job;
    job.max_runtime_seconds = job.block_height = number;
    CHECK(ok(ok(parse_job(to_json(job))).job).max_runtime_seconds == number);
    CHECK(ok(from_json<Offer>(to_json(Offer{.max_runtime_seconds = number}))).max_runtime_seconds ==
          number);
  }
}

TEST_CASE("A release is known by its modules' versions") {
  CHECK(check_release({1, 1}));
  CHECK(has(why(check_release({1, 2})), "v1.5.0"));
  CHECK(has(why(check_release({2, 2})), "v1.6.0"));
  CHECK(has(why(check_release({3, 3})), "v1.7.0"));
  CHECK(has(why(check_release({3, 4})), "v1.8.0 or later"));
  CHECK(has(why(check_release(ok(parse_versions("")))), "not VirtEngine"));
}

TEST_CASE("A site closes while a payment still fits its gas and its coins") {
  const Fees fees;
  constexpr std::int64_t rich = limits::chain::coins;
  CHECK(check_can_bill(payment_gas(2200), rich, fees));
  CHECK(has(why(check_can_bill(payment_gas(2300), rich, fees)), "about 6706000 gas"));
  CHECK_FALSE(check_can_bill(payment_gas(INT64_MAX), rich, {.max_gas = limits::chain::gas}));
  CHECK(check_can_bill(payment_gas(0), 61'600, fees));
  CHECK(has(why(check_can_bill(payment_gas(0), 61'599, fees)), "needs 61600uve"));
}

TEST_CASE("An amount is known only if it is plain and within bounds") {
  CHECK(amount_of({{"a", "5"}, {"uve", "7"}}, "uve") == 7);
  CHECK(amount_of({{"a", "5"}}, "uve") == 0);
  CHECK_FALSE(amount_of({{"uve", "7"}, {"uve", "7"}}, "uve"));
  for (const char* amount : {"", "-1", "1.5", "1000000000000000001", "99999999999999999999999"})
    CHECK_FALSE(amount_of({{"uve", amount}}, "uve"));
}

}  // namespace
}  // namespace spillway::chain
