#include "core/crypto/handover.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/input_limits.hpp"

namespace spillway {

void describe(Json& json, Handover& handover) {
  json.version(1);
  json.field("from", handover.from);
  json.field("to", handover.to);
  json.field("at", handover.at);
}

std::string sign_handover(const SecretKey& from, const PublicKey& to, Timestamp at) {
  return sign_jws(Signed::handover, to_json(Handover{from.public_key(), to, at}), from);
}

Result<Handover> open_handover(std::string_view compact) {
  const auto signer =
      compact.size() <= limits::kib ? claimed_signer(Signed::handover, compact) : std::nullopt;
  const auto payload =
      signer ? verify_jws(Signed::handover, compact, *signer) : fail(Reason::invalid, "");
  auto handover = from_json<Handover>(payload.value_or(""), UnknownFields::refuse);
  if (handover && handover->from == signer) return handover;
  return fail(Reason::invalid,
              "a key's handover is damaged, or not signed by the key that it retires");
}

Result<void> extend(Lineage& keys, std::span<const std::string> handovers, std::size_t first) {
  if (handovers.size() > limits::handovers) {
    return fail(Reason::too_large,
                fmt::format("a key can be handed over at most {} times", limits::handovers));
  }
  for (const std::string& compact : handovers) {
    const auto handover = open_handover(compact);
    if (!handover) return fail(handover.error());
    const auto from =
        std::find(keys.begin() + static_cast<std::ptrdiff_t>(first), keys.end(), handover->from);
    if (from != keys.end() && std::ranges::count(keys, handover->to) == 0)
      keys.insert(from + 1, handover->to);
  }
  return {};
}

Lineage lineage_of(const PublicKey& present, std::span<const std::string> handovers) {
  Lineage keys;
  for (const std::string& compact : handovers) {
    if (const auto handover = open_handover(compact)) keys.push_back(handover->from);
  }
  keys.push_back(present);
  return keys;
}

PublicKey signer_among(const PublicKey& pinned, std::span<const std::string> handovers, Signed type,
                       std::string_view compact) {
  Lineage keys{pinned};
  if (handovers.empty() || !extend(keys, handovers)) return pinned;
  const auto signer = claimed_signer(type, compact);
  return signer && std::ranges::count(keys, *signer) > 0 ? *signer : pinned;
}

Result<std::string> verify_among(const Lineage& keys, Signed type, std::string_view compact) {
  const auto signer = std::ranges::find(keys, claimed_signer(type, compact));
  return verify_jws(type, compact, signer == keys.end() ? keys.back() : *signer);
}

}  // namespace spillway
