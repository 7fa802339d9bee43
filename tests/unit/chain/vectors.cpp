// chain-vectors FILE: holds the product's encoder, signer and readers against a file of vectors,
// and exits 1 on a difference.
#include <cosmos.pb.h>
#include <fmt/format.h>
#include <google/protobuf/util/json_util.h>
#include <hpc.pb.h>
#include <settlement.pb.h>

#include <map>
#include <memory>
#include <nlohmann/json.hpp>
#include <stdexcept>

#include "adapters/files/files.hpp"
#include "chain/address.hpp"
#include "chain/bytes.hpp"
#include "chain/view.hpp"
#include "core/base/input_limits.hpp"
#include "core/base/text.hpp"

namespace spillway::chain {
namespace {

namespace protobuf = google::protobuf;
using Value = nlohmann::json;

constexpr std::size_t file_bytes = 64 * limits::mib;

template <class T>
T must(Result<T> result) {
  if (!result) throw std::runtime_error{to_string(result.error())};
  return std::move(*result);
}

// A number is the same whether or not it is in quotes.
std::string text_of(const Value& value) {
  return value.is_string() ? value.get<std::string>() : value.dump();
}

std::int64_t integer_of(const Value& value) { return parse_integer(text_of(value)).value(); }
std::string base64_at(const Value& value) { return from_base64(text_of(value)).value(); }

Value parsed(std::string_view text) {
  Value document = Value::parse(text, nullptr, false);
  if (!document.is_object()) throw std::runtime_error{"the text is not a JSON object"};
  return document;
}

const Value& array_at(const Value& entry, const char* name) {
  const Value& found = entry.at(name);
  if (!found.is_array()) throw std::runtime_error{fmt::format("{} is not an array", name)};
  return found;
}

Message message_of(const Value& entry) {
  // Else the linker would leave out the types that only reflection finds.
  std::ignore = virtengine::hpc::v1::Partition::descriptor();
  std::ignore = virtengine::settlement::v1::MsgSettleOrder::descriptor();
  const auto* type = protobuf::DescriptorPool::generated_pool()->FindMessageTypeByName(
      text_of(entry.at("type_url")).substr(1));
  if (type == nullptr) throw std::runtime_error{"the type is unknown"};
  Value fields = entry.at("value");
  for (auto& [name, value] : fields.get_ref<Value::object_t&>()) {
    const auto* field = type->FindFieldByName(name);
    if (field != nullptr && field->type() == protobuf::FieldDescriptor::TYPE_BYTES)
      value = to_base64(from_hex(text_of(value)).value());
  }
  const std::unique_ptr<protobuf::Message> message{
      protobuf::MessageFactory::generated_factory()->GetPrototype(type)->New()};
  if (const auto read = protobuf::util::JsonStringToMessage(fields.dump(), message.get());
      !read.ok())
    throw std::runtime_error{read.ToString()};
  return pack(*message);
}

class Checker {
 public:
  int run(const Value& file) {
    const std::vector<std::pair<const char*, void (Checker::*)(const Value&)>> sections{
        {"keys", &Checker::key},
        {"invalid_addresses", &Checker::invalid_address},
        {"messages", &Checker::message},
        {"transactions", &Checker::transaction},
        {"account_queries", &Checker::account},
        {"tx_results", &Checker::result},
        {"stored_jobs", &Checker::job},
        {"stored_clusters", &Checker::cluster},
        {"stored_offerings", &Checker::offer},
        {"job_sequence", &Checker::sequence},
        {"job_subspace", &Checker::subspace}};
    for (const auto& [name, check] : sections) {
      if (!file.contains(name)) continue;
      const Value& section = file.at(name);
      for (std::size_t index = 0; index < (section.is_array() ? section.size() : 1); ++index) {
        place_ = fmt::format("{}[{}]", name, index);
        try {
          (this->*check)(section.is_array() ? section[index] : section);
        } catch (const std::exception& error) {
          same("the entry", error.what(), "readable");
        }
      }
    }
    fmt::print("{} values compared, {} differ\n", compared_, differences_);
    return differences_ > 0 || compared_ == 0 ? 1 : 0;
  }

 private:
  void same(std::string_view what, const std::string& ours, const std::string& theirs) {
    ++compared_;
    if (ours == theirs) return;
    ++differences_;
    fmt::print(stderr, "{}: {} differs\n  ours:   {}\n  wanted: {}\n", place_, what,
               printable(ours), printable(theirs));
  }
  void same_field(const Value& entry, const char* field, const std::string& ours) {
    same(field, ours, text_of(entry.at(field)));
  }

  // NOLINTNEXTLINE(misc-no-recursion): no deeper than our own types.
  void same_tree(const std::string& path, const Value& ours, const Value& theirs) {
    if (ours.is_object() && theirs.is_object()) {
      same(path + "'s number of fields", std::to_string(ours.size()),
           std::to_string(theirs.size()));
      for (const auto& [name, value] : ours.items())
        same_tree(fmt::format("{}.{}", path, name), value, theirs.at(name));
    } else if (ours.is_array() && theirs.is_array() && ours.size() == theirs.size()) {
      for (std::size_t index = 0; index < ours.size(); ++index)
        same_tree(fmt::format("{}[{}]", path, index), ours[index], theirs[index]);
    } else {
      same(path, text_of(ours), text_of(theirs));
    }
  }

  void key(const Value& entry) {
    const Key made = must(Key::from_secret(sha256(text_of(entry.at("label")))));
    keys_.emplace(text_of(entry.at("name")), made);
    same_field(entry, "public_key_hex", to_hex(made.public_key()));
    same_field(entry, "address_bytes_hex", to_hex(address_bytes_of(made.public_key())));
    same_field(entry, "address", must(parse_address(made.address())));
    same_field(entry, "public_key_any_hex", to_hex(public_key_any(made)));
  }

  void invalid_address(const Value& entry) {
    same("the verdict", parse_address(text_of(entry.at("address"))).value_or("invalid"), "invalid");
  }

  void message(const Value& entry) {
    const Message& made = messages_[text_of(entry.at("name"))] = message_of(entry);
    same_field(entry, "type_url", made.type_url);
    same_field(entry, "hex", to_hex(made.value));
  }

  void transaction(const Value& entry) {
    Transaction wanted{.chain_id = text_of(entry.at("chain_id")),
                       .account = {.number = std::stoull(text_of(entry.at("account_number"))),
                                   .sequence = std::stoull(text_of(entry.at("sequence")))},
                       .memo = text_of(entry.at("memo")),
                       .timeout_height = integer_of(entry.at("timeout_height")),
                       .fee = must(from_json<Coins>(entry.at("fee").dump())),
                       .gas_limit = integer_of(entry.at("gas_limit"))};
    for (const Value& name : array_at(entry, "messages"))
      wanted.messages.push_back(messages_.at(text_of(name)));
    const Key& signer = keys_.at(text_of(entry.at("signer")));
    const SignedTransaction made = sign(wanted, signer);
    same_field(entry, "tx_body_hex", to_hex(made.body));
    same_field(entry, "auth_info_hex", to_hex(made.auth_info));
    same_field(entry, "sign_doc_hex", to_hex(made.sign_doc));
    same_field(entry, "sign_doc_sha256_hex", to_hex(sha256(made.sign_doc)));
    same_field(entry, "signature_hex", to_hex(made.signature));
    same_field(entry, "tx_raw_hex", to_hex(made.bytes));
    same_field(entry, "tx_raw_base64", to_base64(made.bytes));
    same_field(entry, "tx_hash", hash_of(made.bytes));
    same_field(entry, "tx_hash_base64", to_base64(sha256(made.bytes)));
    for (const auto& [field, verdict] :
         {std::pair{"signature_hex", "true"}, {"rejected_high_s_signature_hex", "false"}})
      same(field,
           fmt::to_string(
               signer.signed_this(made.sign_doc, from_hex(text_of(entry.at(field))).value())),
           verdict);
  }

  void account(const Value& entry) {
    same_field(entry, "path", account_path);
    same_field(entry, "request_hex",
               to_hex(account_query(keys_.at(text_of(entry.at("account"))).address())));
    const Account read = must(parse_account(base64_at(entry.at("response_value_base64"))));
    const Value& expected = entry.at("expected");
    same_field(expected, "address", read.address);
    same_field(expected, "has_public_key", fmt::to_string(read.has_public_key));
    same_field(expected, "account_number", std::to_string(read.number));
    same_field(expected, "sequence", std::to_string(read.sequence));
  }

  void result(const Value& entry) {
    std::string ours;
    std::string theirs;
    for (const auto& [type, value] : must(parse_responses(base64_at(entry.at("data_base64")))))
      ours += fmt::format("{} {};", type, to_hex(value));
    for (const Value& each : array_at(entry, "expected"))
      theirs += fmt::format("{} {};", text_of(each.at("type_url")), to_hex(message_of(each).value));
    same("the responses", ours, theirs);
  }

  void stored(const Value& entry, const std::string& key, const std::string& read) {
    same_field(entry, "store_key_hex", to_hex(key));
    same_field(entry, "value_json", base64_at(entry.at("value_base64")));
    const Value ours = parsed(read);
    same_tree("expected", ours, entry.at("expected"));
    for (const auto& [name, value] :
         entry.at("expected_unix_nanos").get_ref<const Value::object_t&>()) {
      const auto instant = must(from_json<std::optional<Instant>>(ours.at(name).dump()));
      same(name,
           instant ? fmt::to_string(__int128{to_unix(instant->second)} * 1'000'000'000 +
                                    instant->nanoseconds)
                   : "null",
           text_of(value));
    }
  }

  void job(const Value& entry) {
    const Job read = must(must(parse_job(text_of(entry.at("value_json")))).job);
    stored(entry, key_of(Series::job, read.job_id), to_json(read));
  }

  void cluster(const Value& entry) {
    const auto read = must(from_json<Cluster>(text_of(entry.at("value_json"))));
    stored(entry, key_of(Series::cluster, read.cluster_id), to_json(read));
  }

  void offer(const Value& entry) {
    const auto read = must(from_json<Offer>(text_of(entry.at("value_json"))));
    stored(entry, key_of(Series::offer, read.offering_id), to_json(read));
  }

  void sequence(const Value& entry) {
    const std::string value = base64_at(entry.at("value_base64"));
    same_field(entry, "store_key_hex", to_hex(counter_key(Series::job)));
    same_field(entry, "value_hex", to_hex(value));
    same_field(entry, "next_job_number", std::to_string(must(parse_counter(value))));
  }

  // The product never asks for this, but its reader must take each job in it.
  void subspace(const Value& entry) {
    same_field(entry, "request_hex", to_hex(key_of(Series::job, "")));
    cosmos::Pairs pairs;
    if (!pairs.ParseFromString(base64_at(entry.at("response_value_base64"))))
      throw std::runtime_error{"it is no list of pairs"};
    std::vector<std::string> ids;
    for (const cosmos::Pair& pair : pairs.pairs()) {
      ids.push_back(must(must(parse_job(pair.value())).job).job_id);
      same("a key", key_of(Series::job, ids.back()), pair.key());
    }
    same_field(entry, "expected_job_ids", to_json(ids));
  }

  std::string place_;
  int compared_ = 0;
  int differences_ = 0;
  std::map<std::string, Key> keys_;
  std::map<std::string, Message> messages_;
};

}  // namespace
}  // namespace spillway::chain

int main(int argc, char** argv) try {
  using namespace spillway::chain;
  if (argc != 2) throw std::runtime_error{"usage: chain-vectors FILE"};
  return Checker{}.run(parsed(must(spillway::read_file(argv[1], file_bytes))));
} catch (const std::exception& error) {
  std::ignore = std::fprintf(stderr, "chain-vectors: %s\n", error.what());
  return 1;
}
