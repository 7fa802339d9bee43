#include <fmt/format.h>

#include "chain/address.hpp"
#include "chain/bytes.hpp"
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

TEST_CASE("An amount is known only if it is plain and within bounds") {
  CHECK(amount_of({{"a", "5"}, {"uve", "7"}}, "uve") == 7);
  CHECK(amount_of({{"a", "5"}}, "uve") == 0);
  CHECK_FALSE(amount_of({{"uve", "7"}, {"uve", "7"}}, "uve"));
  for (const char* amount : {"", "-1", "1.5", "1000000000000000001", "99999999999999999999999"})
    CHECK_FALSE(amount_of({{"uve", amount}}, "uve"));
}

}  // namespace
}  // namespace spillway::chain
