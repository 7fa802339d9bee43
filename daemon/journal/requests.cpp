// The signed requests, which can be large, and how much of the journal each tenant's take.
#include "daemon/journal/journal.hpp"

namespace spillway {

void Journal::save_request(const Digest& digest, const std::string& signed_request) {
  if (database_.run("INSERT OR IGNORE INTO requests VALUES (?, ?)", digest, signed_request) == 0)
    return;
  database_.run("INSERT INTO request_sizes SELECT tenant, number, ? FROM jobs WHERE digest = ?",
                std::ssize(signed_request), digest);
}

std::string Journal::request(const Digest& digest) {
  auto rows = database_.query("SELECT signed FROM requests WHERE digest = ?", digest);
  return rows.next() ? rows.text(0) : std::string{};
}

std::string Journal::outline(const Digest& digest) {
  auto rows = database_.query("SELECT outline FROM outlines WHERE digest = ?", digest);
  return rows.next() ? rows.text(0) : std::string{};
}

void Journal::remove_request(const Digest& digest) {
  for (const char* removal :
       {"DELETE FROM requests WHERE digest = ?", "DELETE FROM outlines WHERE digest = ?",
        "DELETE FROM request_sizes WHERE (tenant, number) = (SELECT tenant, number FROM jobs WHERE "
        "digest = ?)"}) {
    database_.run(removal, digest);
  }
}

void Journal::reduce_request(const Digest& digest, const std::string& outline) {
  remove_request(digest);
  database_.run("INSERT INTO outlines VALUES (?, ?)", digest, outline);
}

std::int64_t Journal::request_bytes(const std::string& tenant) {
  return database_.integer("SELECT bytes FROM storage WHERE tenant = ?", tenant).value_or(0);
}

std::optional<Digest> Journal::oldest_ended_request(const std::string& tenant) {
  auto rows = database_.query(
      "SELECT digest FROM request_sizes CROSS JOIN jobs USING (number)"
      " WHERE request_sizes.tenant = ? AND phase = 2 ORDER BY request_sizes.number LIMIT 1",
      tenant);
  return rows.next() ? std::optional{rows.text(0)} : std::nullopt;
}

}  // namespace spillway
