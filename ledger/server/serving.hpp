// What the functions that serve routes share.
#pragma once

#include "ledger/server/routes.hpp"

namespace spillway::ledger {

inline std::string parameter(const http::Head& head, const std::string& name) {
  const auto found = head.query.find(name);
  return found == head.query.end() ? "" : found->second;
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

}  // namespace spillway::ledger
