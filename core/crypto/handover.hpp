// How a party's key passes to the next: the old one signs for the new.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/base/json.hpp"
#include "core/crypto/jws.hpp"

namespace spillway {

struct Handover {
  PublicKey from;
  PublicKey to;
  Timestamp at;
};
void describe(Json& json, Handover& handover);

std::string sign_handover(const SecretKey& from, const PublicKey& to, Timestamp at);

// It shows only that `from` signed it. Whether that key is trusted is the caller's to know.
Result<Handover> open_handover(std::string_view compact);

// A party's keys, the oldest first.
using Lineage = std::vector<PublicKey>;

// Adds each key that one from `first` on has handed over to. Handovers of other keys are passed by.
Result<void> extend(Lineage& keys, std::span<const std::string> handovers, std::size_t first = 0);

// The keys that one's own handovers lead through, up to the present one.
Lineage lineage_of(const PublicKey& present, std::span<const std::string> handovers);

// The key that the text names, if the pinned one is or has handed over to it. Else the pinned one.
PublicKey signer_among(const PublicKey& pinned, std::span<const std::string> handovers, Signed type,
                       std::string_view compact);

// The payload, if one of the keys signed it.
Result<std::string> verify_among(const Lineage& keys, Signed type, std::string_view compact);

}  // namespace spillway
