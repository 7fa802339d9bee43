#include "core/request/secrets.hpp"

#include <fmt/core.h>

#include "core/base/text.hpp"

namespace spillway {
namespace {

// What stands before the value: the format's version, and a hash of where the secret belongs.
std::string heading(const JobRequest& request, const std::string& name) {
  const auto earlier = request.spec.sealed_for.find(name);
  const std::string& id =
      earlier == request.spec.sealed_for.end() ? request.request_id : earlier->second.request_id;
  const std::vector place{request.ledger, request.tenant, id, name};
  return fmt::format("1 {} ", sha256_hex(to_json(place)));
}

}  // namespace

Result<void> seal_secrets(JobRequest& request, const Variables& secrets,
                          const PublicKey& site_key) {
  for (const auto& [name, value] : secrets) {
    auto sealed = site_key.seal(heading(request, name) + value);
    if (!sealed) return fail(sealed.error());
    request.spec.secrets[name].data = std::move(*sealed);
  }
  return {};
}

Result<Variables> open_secrets(const JobRequest& request, const SecretKey& site_key,
                               const std::optional<SecretKey>& previous_key) {
  Variables secrets;
  for (const auto& [name, sealed] : request.spec.secrets) {
    const std::string start = heading(request, name);
    auto text = site_key.unseal(sealed.data);
    if (!text && previous_key) text = previous_key->unseal(sealed.data);
    if (!text || !text->starts_with(start) || text->contains('\0') || !is_utf8(*text)) {
      return fail(Reason::invalid,
                  fmt::format("the secret {} is not text sealed to this site for this request",
                              in_quotes(name)),
                  "submit the job again, and check any --site-key");
    }
    secrets[name] = text->substr(start.size());
  }
  return secrets;
}

}  // namespace spillway
