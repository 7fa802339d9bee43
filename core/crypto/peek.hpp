// Reads a signed document without checking its signature.
#pragma once

#include "core/base/json.hpp"
#include "core/crypto/jws.hpp"

namespace spillway {

template <class Document>
Result<Document> peek_as(Signed type, std::string_view compact) {
  const auto jws = peek_jws(type, compact);
  return jws ? from_json<Document>(jws->payload) : fail(jws.error());
}

}  // namespace spillway
