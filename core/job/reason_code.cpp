#include "core/job/reason_code.hpp"

namespace spillway {

void describe_reason(Json& json, std::string& text, ReasonCode& code) {
  std::optional<std::string> sentence;
  std::optional<std::string> word;
  if (!text.empty()) {
    sentence = text;
    word = name_of(code == ReasonCode::none ? ReasonCode::other : code);
  }
  json.field("reason", sentence);
  json.field("reason_code", word);
  if (!json.reading()) return;
  text = sentence.value_or("");
  code = from_name<ReasonCode>(word.value_or("")).value_or(ReasonCode::none);
  if (text.empty() != (code == ReasonCode::none))
    code = text.empty() ? ReasonCode::none : ReasonCode::other;
}

void describe(Json& json, Explanation& why) { describe_reason(json, why.text, why.code); }

}  // namespace spillway
