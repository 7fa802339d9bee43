// Variables that only the site can read. Each is sealed together with its name and its request, so
// that nobody can copy it into a job of their own and have the site open it there.
#pragma once

#include "core/request/request.hpp"

namespace spillway {

using Variables = std::map<std::string, std::string>;

// Sets the request's secrets. Its ledger, tenant and request id must be final.
Result<void> seal_secrets(JobRequest& request, const Variables& secrets, const PublicKey& site_key);

// A job that waited through a rotation, or a rerun of an older one, has them sealed to the key
// before. Whether a rerun may have an earlier request's secrets is for the caller to check.
Result<Variables> open_secrets(const JobRequest& request, const SecretKey& site_key,
                               const std::optional<SecretKey>& previous_key = {});

}  // namespace spillway
