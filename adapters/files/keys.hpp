// What lies beside a private key FILE once it has been rotated:
//
//   FILE.handovers   one signed handover a line, the oldest first
//   FILE.first.pub   the key from which they all start
//   FILE.previous    the last private key, for secrets that were sealed to it
#pragma once

#include <string>
#include <vector>

#include "adapters/files/files.hpp"

namespace spillway {

// Those that lead to `present`. One that an interrupted rotation has added is left out.
Result<std::vector<std::string>> read_handovers(const std::string& key_path,
                                                const PublicKey& present);

}  // namespace spillway
