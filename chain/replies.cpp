#include "chain/replies.hpp"

#include <fmt/format.h>

#include <charconv>

#include "chain/bytes.hpp"
#include "chain/input_limits.hpp"
#include "chain/lenient.hpp"
#include "chain/stored.hpp"
#include "core/base/text.hpp"

namespace spillway::chain {
namespace {

// Reads an object's fields with a function, which spares a type for each level of a reply.
struct Fields {
  Json::Visit visit;
};
void describe(Json& json, Fields& fields) { fields.visit(json); }

void within(Json& json, std::string_view name, Json::Visit visit) {
  Fields fields{std::move(visit)};
  json.field(name, fields);
}

std::string words_at(Json& json, std::string_view name) {
  std::string text;
  lenient(json, name, text);
  return printable(shortened(text, limits::chain::log_bytes));
}

std::int64_t height_at(Json& json, std::string_view name) {
  std::string text = "0";
  lenient(json, name, text);
  const auto height = parse_integer(text);
  if (height < 0 || height > limits::chain::number) json.refuse("has a bad height");
  return *height;
}

std::string bytes_at(Json& json, std::string_view name) {
  std::string text;
  lenient(json, name, text);
  auto bytes = from_base64(text);
  if (!bytes) json.refuse("has a value that is not base64");
  return std::move(*bytes);
}

void read_verdict(Json& json, Answer& answer) {
  lenient(json, "code", answer.code);
  answer.codespace = words_at(json, "codespace");
  answer.log = words_at(json, "log");
  constexpr std::string_view mark = "message index: ";
  const std::size_t found = answer.log.find(mark);
  if (found == std::string::npos) return;
  const std::string_view rest = std::string_view{answer.log}.substr(found + mark.size());
  if (const auto index = parse_integer(rest.substr(0, rest.find_first_not_of("0123456789"))))
    answer.culprit = *index;
}

struct RpcError {
  std::string text;
};
void describe(Json& json, RpcError& error) {
  error.text = words_at(json, "message");
  error.text += ": " + words_at(json, "data");
}

// A reply that holds an error is `unavailable`, and any other fault `invalid` or `too_large`.
Result<void> read_result(std::string_view reply, const Json::Visit& visit) {
  if (reply.size() > limits::chain::reply_bytes)
    return fail(Reason::too_large, "its reply is too large");
  std::optional<RpcError> error;
  const auto read = Json::read(
      reply,
      [&](Json& json) {
        json.field("error", error);
        if (!error) within(json, "result", visit);
      },
      UnknownFields::skip);
  if (!read) return fail(Reason::invalid, "its reply is not CometBFT's: " + read.error().cause);
  if (error) return fail(Reason::unavailable, "it says " + error->text);
  return {};
}

bool says(const Result<void>& read, std::string_view words) {
  return !read && read.error().reason == Reason::unavailable && read.error().cause.contains(words);
}

}  // namespace

std::string to_string(const Answer& answer) {
  return fmt::format("{} ({} {})", answer.log, answer.codespace, answer.code);
}

Result<NodeStatus> parse_status(std::string_view reply) {
  NodeStatus status;
  const auto read = read_result(reply, [&](Json& result) {
    within(result, "node_info", [&](Json& info) {
      status.chain_id = words_at(info, "network");
      within(info, "other",
             [&](Json& other) { status.indexes = words_at(other, "tx_index") == "on"; });
    });
    within(result, "sync_info", [&](Json& sync) {
      Instant time;
      sync.field("latest_block_time", time);
      status.time = time.second;
      status.height = height_at(sync, "latest_block_height");
      lenient(sync, "catching_up", status.catching_up);
    });
  });
  if (!read) return fail(read.error());
  return status;
}

Result<Answer> parse_query(std::string_view reply) {
  Answer answer;
  const auto read = read_result(reply, [&](Json& result) {
    within(result, "response", [&](Json& response) {
      read_verdict(response, answer);
      answer.value = bytes_at(response, "value");
      answer.height = height_at(response, "height");
    });
  });
  if (!read) return fail(read.error());
  return answer;
}

Result<std::uint64_t> parse_gas_used(std::string_view value) {
  std::string text;
  const auto read = Json::read(
      value,
      [&](Json& json) {
        within(json, "gas_info", [&](Json& gas) { gas.field("gas_used", text); });
      },
      UnknownFields::skip);
  std::uint64_t gas = 0;
  const char* end = text.data() + text.size();
  if (read && std::from_chars(text.data(), end, gas).ptr == end && gas > 0) return gas;
  return fail(Reason::invalid, "it sent a malformed simulation");
}

Result<Answer> parse_broadcast(std::string_view reply) {
  Answer answer;
  const auto read = read_result(reply, [&](Json& result) { read_verdict(result, answer); });
  if (says(read, "mempool is full")) return Answer{sdk::mempool_full, "sdk", "the mempool is full"};
  if (!read && !says(read, "already exists in cache")) return fail(read.error());
  return answer;
}

Result<std::optional<Answer>> parse_tx(std::string_view reply) {
  Answer answer;
  const auto read = read_result(reply, [&](Json& result) {
    answer.height = height_at(result, "height");
    within(result, "tx_result", [&](Json& outcome) {
      read_verdict(outcome, answer);
      answer.value = bytes_at(outcome, "data");
    });
  });
  if (says(read, ") not found")) return std::nullopt;
  if (!read) return fail(read.error());
  return answer;
}

}  // namespace spillway::chain
