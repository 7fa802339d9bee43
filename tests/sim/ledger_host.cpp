#include "tests/sim/ledger_host.hpp"

#include "core/crypto/jws.hpp"
#include "tests/sim/databases.hpp"

namespace spillway::sim {

const SecretKey& key_of(const std::string& name) {
  static const auto keys = [] {
    std::map<std::string, SecretKey> made;
    for (const char* each :
         {"admin", "hilltop", "seaside", "acme", "acme-next", "bolt", "stranger", "forger"})
      made.emplace(each, SecretKey::from_seed(each));
    return made;
  }();
  return keys.at(name);
}

LedgerHost::LedgerHost(Timeline& timeline)
    : clock(timeline), database(new_database(ledger::schema())), timeline_(timeline) {
  boot();
  for (const std::string& site : timeline.sites)
    books->add_party({ledger::Role::site, site, key_of(site).public_key()}).value();
  for (const std::string& tenant : tenants) {
    books->add_party({ledger::Role::tenant, tenant, key_of(tenant).public_key()}).value();
    books->credit({tenant, credit_each, "payment-" + tenant}).value();
  }
}

void LedgerHost::boot() {
  books.reset();
  books = ledger::Books::open(store, clock,
                              {.admin_key = key_of("admin").public_key(),
                               .site_timeout = timeline_.site_timeout,
                               .random_token = [this] { return timeline_.token(); }})
              .value();
  books->listen({.feed_grew = [this](const std::string&) { ++feed_changes; },
                 .job_changed = [this](const std::string& job) { changed_jobs.insert(job); }});
  ++feed_changes;
}

FeedEntry LedgerHost::signed_anew(FeedEntry entry, const SecretKey& key) {
  JobRequest request = peek_request(entry.signed_request).value();
  request.request_id = timeline_.token();
  request.spec.conditions = {};
  request.move.reset();
  entry.signed_request = sign_request(request, key);
  entry.request = digest_of(entry.signed_request);
  return entry;
}

// It repeats a request under another id, alters it, or makes one up: with a key of its own, or with
// one that the tenant has handed over, as the request before shows.
void LedgerHost::forge_into(FeedPage& page) {
  if (page.entries.empty() || page.entries.back().kind != FeedKind::request ||
      page.entries.back().is_withheld)
    return;
  FeedEntry forged = page.entries.back();
  forged.job = "999";
  if (claimed_signer(Signed::request, forged.signed_request) == key_of("acme-next").public_key() &&
      timeline_.chance(30)) {
    timeline_.note("requests signed with a retired key");
    return page.entries.push_back(signed_anew(std::move(forged), key_of("acme")));
  }
  if (!timeline_.chance(5)) return;
  timeline_.note("forged feed entries");
  const std::int64_t kind = timeline_.pick(0, 2);
  if (kind == 1) forged.signed_request[forged.signed_request.find('.') + 40] ^= 1;
  if (kind == 2) forged = signed_anew(std::move(forged), key_of("forger"));
  page.entries.push_back(std::move(forged));
}

}  // namespace spillway::sim
