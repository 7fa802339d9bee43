// All the work on a posted request that needs no books, so that another thread can do it.
#pragma once

#include "core/request/request.hpp"

namespace spillway::ledger {

struct OpenedRequest {
  OpenedRequest(std::string signed_request, const PublicKey& key)
      : text(std::move(signed_request)),
        signer(key),
        request(open_request(text, signer)),
        digest(digest_of(text)),
        spec_sha256(request ? sha256_hex(to_json(request->spec)) : "") {}

  std::string text;
  PublicKey signer;
  Result<JobRequest> request;
  Digest digest;
  std::string spec_sha256;
};

}  // namespace spillway::ledger
