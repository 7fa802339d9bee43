// The name of one attempt in Slurm: its argv[0] and its submit line.
#pragma once

#include <optional>
#include <string>

#include "core/crypto/crypto.hpp"

namespace spillway {

// "spillway.DIGEST.NUMBER.RANDOM". Naming the request lets a restored journal find its jobs again.
std::string make_token(const Digest& digest, std::int64_t number, const std::string& random);

// Only the site can make the token's last part, which also names the user whose job it is.
std::string sealed(const std::string& token, const std::string& user, const SecretKey& key);
bool has_seal(const std::string& token, const std::string& user, const SecretKey& key);

struct TokenParts {
  Digest digest;
  std::int64_t number = 0;
};
std::optional<TokenParts> parse_token(std::string_view token);

}  // namespace spillway
