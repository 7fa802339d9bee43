#include "daemon/state/audit_log.hpp"

namespace spillway {

void AuditLog::add(AuditEntry entry) {
  entry.at = clock_.now();
  count(entry.event);
  unsaved_.push_back(std::move(entry));
}

void AuditLog::add(std::string event, std::string tenant, std::string job, std::string detail,
                   ReasonCode code) {
  add({.event = std::move(event),
       .tenant = std::move(tenant),
       .job = std::move(job),
       .detail = std::move(detail),
       .reason_code = code});
}

void AuditLog::save() {
  for (const AuditEntry& entry : unsaved_) journal_.add_audit(entry);
}

void lease_user(LiveConfig& live_config, AuditLog& audit, const std::string& tenant,
                const PublicKey& key) {
  const auto user = live_config.vacancy_for(tenant);
  if (!user) return;
  live_config.lease(tenant, {*user, key});
  audit.add("leased", tenant, {}, "Unix user " + *user + " to the key " + key.text());
}

}  // namespace spillway
