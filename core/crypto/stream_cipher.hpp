// Keys for one stream, and its encryption: libsodium's key exchange and secretstream.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "core/base/json.hpp"

namespace spillway {

struct StreamKeys {
  Bytes sending;
  Bytes receiving;
};
void describe(Json& json, StreamKeys& keys);

// It proves nothing about its owner, so its public half must travel under a signature.
class EphemeralKey {
 public:
  EphemeralKey();

  [[nodiscard]] Bytes public_key() const;

  enum class Side { client, server };
  [[nodiscard]] Result<StreamKeys> agree(Side side, const Bytes& theirs) const;

 private:
  std::array<unsigned char, 32> public_{};
  std::array<unsigned char, 32> secret_{};
};

// One direction. A message that is changed, repeated, left out or out of its place does not open.
class StreamCipher {
 public:
  static constexpr std::size_t header_bytes = 24;
  static constexpr std::size_t added_bytes = 17;

  static StreamCipher for_sending(const Bytes& key, std::string& header);
  static StreamCipher for_receiving(const Bytes& key, std::string_view header);

  void seal(std::string_view message, std::string& appended_to);
  bool open(std::string_view sealed, std::string& message);

 private:
  alignas(8) std::array<unsigned char, 52> state_{};
};

}  // namespace spillway
