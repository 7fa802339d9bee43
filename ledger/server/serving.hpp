// What the functions that serve routes share.
#pragma once

#include "ledger/server/routes.hpp"

namespace spillway::ledger {

inline std::string parameter(const http::Head& head, const std::string& name) {
  const auto found = head.query.find(name);
  return found == head.query.end() ? "" : found->second;
}

inline std::string after(const Visit& visit) { return parameter(visit.head, "after"); }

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
Result<Body> body_of(const Visit& visit) {
  auto body = from_json<Body>(visit.body);
  if (body) return body;
  return fail(Reason::invalid, "in the call's body, " + body.error().cause,
              "send what the ledger's OpenAPI file describes");
}

template <class Body, class Act>
Result<Answer> with_body(const Visit& visit, Act act) {
  const auto body = body_of<Body>(visit);
  if (!body) return fail(body.error());
  return answer(act(*body));
}

}  // namespace spillway::ledger
