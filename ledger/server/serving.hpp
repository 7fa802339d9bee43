// What the functions that serve routes share.
#pragma once

#include <fmt/format.h>

#include <algorithm>

#include "core/base/text.hpp"
#include "ledger/server/routes.hpp"

namespace spillway::ledger {

inline std::string parameter(const http::Head& head, const std::string& name) {
  const auto found = head.query.find(name);
  return found == head.query.end() ? "" : found->second;
}

// A query parameter that is one of some words, or empty if it is absent.
inline Result<std::string> word_in(const http::Head& head, const std::string& name,
                                   std::initializer_list<std::string_view> words) {
  std::string word = parameter(head, name);
  if (word.empty() || std::ranges::count(words, word) > 0) return word;
  return fail(Reason::invalid,
              fmt::format("the parameter '{}' cannot be {}", name, in_quotes(word)),
              fmt::format("use {}", fmt::join(words, " or ")));
}

inline std::string after(const ApiCall& call) { return parameter(call.head, "after"); }

template <class T>
Result<Answer> answer(const Result<T>& result, const std::string& awaits = {}) {
  if (!result) return fail(result.error());
  if constexpr (std::is_void_v<T>) {
    return Answer{to_json(Nothing{})};
  } else {
    return Answer{to_json(*result), awaits};
  }
}

template <class Body>
Result<Body> body_of(const ApiCall& call) {
  auto body = from_json<Body>(call.body);
  if (body) return body;
  return fail(Reason::invalid, "in the call's body, " + body.error().cause,
              "send what the ledger's OpenAPI file describes");
}

template <class Body, class Act>
Result<Answer> with_body(const ApiCall& call, Act act) {
  const auto body = body_of<Body>(call);
  if (!body) return fail(body.error());
  return answer(act(*body));
}

template <Result<Answer> (*serve)(ApiCall&)>
Result<Answer> of_whole_market(ApiCall& call) {
  if (call.viewer.role == Role::admin) return serve(call);
  return fail(Reason::forbidden, "this key reads only the books of " + in_quotes(call.viewer.name),
              "use one that reads the whole market");
}

}  // namespace spillway::ledger
