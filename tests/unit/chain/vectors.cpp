// chain-vectors FILE: holds the product's encoder, signer and readers against a file of vectors,
// and exits 1 on a difference.
#include <cosmos.pb.h>
#include <fmt/format.h>
#include <google/protobuf/util/json_util.h>
#include <hpc.pb.h>
#include <settlement.pb.h>

#include <map>
#include <memory>
#include <stdexcept>

// A member that is missing or of the wrong type ends the entry, not the program.
#define RAPIDJSON_ASSERT(holds) \
  ((holds) ? void() : throw std::runtime_error{"a field is missing or of the wrong type"})
#define RAPIDJSON_NOEXCEPT
#include <rapidjson/document.h>
#include <rapidjson/writer.h>

#include "adapters/files/files.hpp"
#include "chain/address.hpp"
#include "chain/bytes.hpp"
#include "chain/view.hpp"
#include "core/base/input_limits.hpp"
#include "core/base/text.hpp"

namespace spillway::chain {
namespace {

namespace protobuf = google::protobuf;
using rapidjson::Value;

constexpr std::size_t file_bytes = 64 * limits::mib;

template <class T>
T must(Result<T> result) {
  if (!result) throw std::runtime_error{to_string(result.error())};
  return std::move(*result);
}

std::string json_of(const Value& value) {
  rapidjson::StringBuffer buffer;
  rapidjson::Writer writer{buffer};
  value.Accept(writer);
  return buffer.GetString();
}

// A number is the same whether or not it is in quotes.
std::string text_of(const Value& value) {
  return value.IsString() ? std::string{value.GetString(), value.GetStringLength()}
                          : json_of(value);
}

std::int64_t integer_of(const Value& value) { return parse_integer(text_of(value)).value(); }
std::string base64_at(const Value& value) { return from_base64(text_of(value)).value(); }

rapidjson::Document parsed(std::string_view text) {
  rapidjson::Document document;
  if (document.Parse<rapidjson::kParseIterativeFlag>(text.begin(), text.size()).HasParseError() ||
      !document.IsObject())
    throw std::runtime_error{"the text is not a JSON object"};
  return document;
}

Message message_of(const Value& entry) {
  // Else the linker would leave out the types that only reflection finds.
  std::ignore = virtengine::hpc::v1::Partition::descriptor();
  std::ignore = virtengine::settlement::v1::MsgSettleOrder::descriptor();
  const auto* type = protobuf::DescriptorPool::generated_pool()->FindMessageTypeByName(
      text_of(entry["type_url"]).substr(1));
  if (type == nullptr) throw std::runtime_error{"the type is unknown"};
  rapidjson::Document fields = parsed(json_of(entry["value"]));
  for (auto& member : fields.GetObject()) {
    const auto* field = type->FindFieldByName(text_of(member.name));
    if (field != nullptr && field->type() == protobuf::FieldDescriptor::TYPE_BYTES)
      member.value.SetString(to_base64(from_hex(text_of(member.value)).value()).c_str(),
                             fields.GetAllocator());
  }
  const std::unique_ptr<protobuf::Message> message{
      protobuf::MessageFactory::generated_factory()->GetPrototype(type)->New()};
  if (const auto read = protobuf::util::JsonStringToMessage(json_of(fields), message.get());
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
        {"simulation", &Checker::simulation},
        {"tx_results", &Checker::result},
        {"stored_jobs", &Checker::job},
        {"stored_clusters", &Checker::cluster},
        {"stored_offerings", &Checker::offer},
        {"job_sequence", &Checker::sequence},
        {"job_subspace", &Checker::subspace}};
    for (const auto& [name, check] : sections) {
      if (!file.HasMember(name)) continue;
      const Value& section = file[name];
      for (rapidjson::SizeType index = 0; index < (section.IsArray() ? section.Size() : 1);
           ++index) {
        place_ = fmt::format("{}[{}]", name, index);
        try {
          (this->*check)(section.IsArray() ? section[index] : section);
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
  void same(const Value& entry, const char* field, const std::string& ours) {
    same(field, ours, text_of(entry[field]));
  }

  // NOLINTNEXTLINE(misc-no-recursion): no deeper than our own types.
  void same_tree(const std::string& path, const Value& ours, const Value& theirs) {
    if (ours.IsObject() && theirs.IsObject()) {
      same(path + "'s number of fields", std::to_string(ours.MemberCount()),
           std::to_string(theirs.MemberCount()));
      for (const auto& member : ours.GetObject())
        same_tree(path + "." + text_of(member.name), member.value, theirs[member.name]);
    } else if (ours.IsArray() && theirs.IsArray() && ours.Size() == theirs.Size()) {
      for (rapidjson::SizeType index = 0; index < ours.Size(); ++index)
        same_tree(fmt::format("{}[{}]", path, index), ours[index], theirs[index]);
    } else {
      same(path, text_of(ours), text_of(theirs));
    }
  }

  void key(const Value& entry) {
    const Key made = must(Key::from_secret(sha256(text_of(entry["label"]))));
    keys_.emplace(text_of(entry["name"]), made);
    same(entry, "public_key_hex", to_hex(made.public_key()));
    same(entry, "address_bytes_hex", to_hex(address_bytes_of(made.public_key())));
    same(entry, "address", must(parse_address(made.address())));
    same(entry, "public_key_any_hex", to_hex(public_key_any(made)));
  }

  void invalid_address(const Value& entry) {
    same("the verdict", parse_address(text_of(entry["address"])).value_or("invalid"), "invalid");
  }

  void message(const Value& entry) {
    const Message& made = messages_[text_of(entry["name"])] = message_of(entry);
    same(entry, "type_url", made.type_url);
    same(entry, "hex", to_hex(made.value));
  }

  void transaction(const Value& entry) {
    Transaction wanted{.chain_id = text_of(entry["chain_id"]),
                       .account = {.number = integer_of(entry["account_number"]),
                                   .sequence = integer_of(entry["sequence"])},
                       .memo = text_of(entry["memo"]),
                       .timeout_height = integer_of(entry["timeout_height"]),
                       .fee = must(from_json<Coins>(json_of(entry["fee"]))),
                       .gas_limit = integer_of(entry["gas_limit"])};
    for (const Value& name : entry["messages"].GetArray())
      wanted.messages.push_back(messages_.at(text_of(name)));
    const Key& signer = keys_.at(text_of(entry["signer"]));
    const SignedTransaction made = sign(wanted, signer);
    transactions_[text_of(entry["name"])] = made.bytes;
    same(entry, "tx_body_hex", to_hex(made.body));
    same(entry, "auth_info_hex", to_hex(made.auth_info));
    same(entry, "sign_doc_hex", to_hex(made.sign_doc));
    same(entry, "sign_doc_sha256_hex", to_hex(sha256(made.sign_doc)));
    same(entry, "signature_hex", to_hex(made.signature));
    same(entry, "tx_raw_hex", to_hex(made.bytes));
    same(entry, "tx_raw_base64", to_base64(made.bytes));
    same(entry, "tx_hash", hash_of(made.bytes));
    same(entry, "tx_hash_base64", to_base64(sha256(made.bytes)));
    for (const auto& [field, verdict] :
         {std::pair{"signature_hex", "true"}, {"rejected_high_s_signature_hex", "false"}})
      same(field,
           fmt::to_string(
               signer.signed_this(made.sign_doc, from_hex(text_of(entry[field])).value())),
           verdict);
  }

  void account(const Value& entry) {
    same(entry, "path", account_path);
    same(entry, "request_hex",
         to_hex(account_query(keys_.at(text_of(entry["account"])).address())));
    const Account read = must(parse_account(base64_at(entry["response_value_base64"])));
    const Value& expected = entry["expected"];
    same(expected, "address", read.address);
    same(expected, "has_public_key", fmt::to_string(read.has_public_key));
    same(expected, "account_number", std::to_string(read.number));
    same(expected, "sequence", std::to_string(read.sequence));
  }

  void simulation(const Value& entry) {
    same(entry, "path", simulate_path);
    same(entry, "request_hex",
         to_hex(simulate_query(transactions_.at(text_of(entry["transaction"])))));
    const std::string value = base64_at(entry["response_value_base64"]);
    same(entry["expected"], "gas_used", std::to_string(must(parse_gas_used(value))));
    cosmos::SimulateResponse response;
    response.ParseFromString(value);
    same(entry["expected"], "gas_wanted", std::to_string(response.gas_info().gas_wanted()));
  }

  void result(const Value& entry) {
    std::string ours;
    std::string theirs;
    for (const auto& [type, value] : must(parse_responses(base64_at(entry["data_base64"]))))
      ours += fmt::format("{} {};", type, to_hex(value));
    for (const Value& each : entry["expected"].GetArray())
      theirs += fmt::format("{} {};", text_of(each["type_url"]), to_hex(message_of(each).value));
    same("the responses", ours, theirs);
  }

  void stored(const Value& entry, const std::string& key, const std::string& read) {
    same(entry, "store_key_hex", to_hex(key));
    same(entry, "value_json", base64_at(entry["value_base64"]));
    const rapidjson::Document ours = parsed(read);
    same_tree("expected", ours, entry["expected"]);
    for (const auto& member : entry["expected_unix_nanos"].GetObject()) {
      const auto instant = must(from_json<std::optional<Instant>>(json_of(ours[member.name])));
      same(text_of(member.name),
           instant ? fmt::to_string(__int128{to_unix(instant->second)} * 1'000'000'000 +
                                    instant->nanoseconds)
                   : "null",
           text_of(member.value));
    }
  }

  void job(const Value& entry) {
    const Job read = must(must(parse_job(text_of(entry["value_json"]))).job);
    stored(entry, key_of(Series::job, read.job_id), to_json(read));
  }

  void cluster(const Value& entry) {
    const auto read = must(from_json<Cluster>(text_of(entry["value_json"])));
    stored(entry, key_of(Series::cluster, read.cluster_id), to_json(read));
  }

  void offer(const Value& entry) {
    const auto read = must(from_json<Offer>(text_of(entry["value_json"])));
    stored(entry, key_of(Series::offer, read.offering_id), to_json(read));
  }

  void sequence(const Value& entry) {
    const std::string value = base64_at(entry["value_base64"]);
    same(entry, "store_key_hex", to_hex(counter_key(Series::job)));
    same(entry, "value_hex", to_hex(value));
    same(entry, "next_job_number", std::to_string(must(parse_counter(value))));
  }

  // The product never asks for this, but its reader must take each job in it.
  void subspace(const Value& entry) {
    same(entry, "request_hex", to_hex(key_of(Series::job, "")));
    cosmos::Pairs pairs;
    if (!pairs.ParseFromString(base64_at(entry["response_value_base64"])))
      throw std::runtime_error{"it is no list of pairs"};
    std::vector<std::string> ids;
    for (const cosmos::Pair& pair : pairs.pairs()) {
      ids.push_back(must(must(parse_job(pair.value())).job).job_id);
      same("a key", key_of(Series::job, ids.back()), pair.key());
    }
    same(entry, "expected_job_ids", to_json(ids));
  }

  std::string place_;
  int compared_ = 0;
  int differences_ = 0;
  std::map<std::string, Key> keys_;
  std::map<std::string, Message> messages_;
  std::map<std::string, std::string> transactions_;
};

}  // namespace
}  // namespace spillway::chain

int main(int argc, char** argv) try {
  using namespace spillway::chain;
  if (argc != 2) throw std::runtime_error{"usage: chain-vectors FILE"};
  return Checker{}.run(
      parsed(spillway::without_bom(must(spillway::read_file(argv[1], file_bytes)))));
} catch (const std::exception& error) {
  std::ignore = std::fprintf(stderr, "chain-vectors: %s\n", error.what());
  return 1;
}
