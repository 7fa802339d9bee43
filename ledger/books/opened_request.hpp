// All the work on a posted request that needs no books, so that another thread can do it.
#pragma once

#include <ranges>

#include "core/base/input_limits.hpp"
#include "core/request/request.hpp"
#include "ledger/api.hpp"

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

struct OpenedPosting {
  OpenedPosting(Posting posting, const PublicKey& key)
      : first(std::move(posting.signed_request), key),
        mail(std::move(posting.mail)),
        labels(within_limits(std::move(posting.labels))) {
    // One too many is enough to refuse it.
    for (std::string& text : posting.moves | std::views::take(limits::moves + 1))
      moves.emplace_back(std::move(text), key);
  }

  OpenedRequest first;
  std::vector<OpenedRequest> moves;
  std::optional<MailWish> mail;
  Labels labels;
};

}  // namespace spillway::ledger
