// What a release signed still verifies, and is written today byte for byte as it was then.
#include <algorithm>
#include <set>

#include "adapters/files/files.hpp"
#include "core/base/input_limits.hpp"
#include "core/base/text.hpp"
#include "core/billing/statement.hpp"
#include "core/pricing/offering.hpp"
#include "core/request/grant.hpp"
#include "core/request/secrets.hpp"
#include "core/transfer/file_call.hpp"
#include "ledger/wire.hpp"
#include "tests/unit/catch.hpp"

namespace spillway::test {
namespace {

std::string released(const std::string& name) {
  return ok(read_file(RELEASED "/0.1.0/documents/" + name, limits::mib));
}

SecretKey key_of(const std::string& name) { return SecretKey::from_seed("released " + name); }

std::optional<SecretKey> seeded(const PublicKey& key) {
  for (const char* name :
       {"hilltop", "hilltop next", "acme", "ana", "zenith", "zenith next", "stranger"}) {
    if (key_of(name).public_key() == key) return key_of(name);
  }
  return std::nullopt;
}

// `open` is how the programs read that kind.
template <class Open>
auto reopened(const std::string& file, Signed type, const Open& open) {
  std::vector<typename std::invoke_result_t<Open, std::string_view, PublicKey>::value_type> all;
  const std::string lines = released(file);
  std::size_t signed_again = 0;
  for (const std::string_view compact : split_at(trimmed(lines), '\n')) {
    const PublicKey signer = claimed_signer(type, compact).value();
    const std::string payload = to_json(all.emplace_back(ok(open(compact, signer))));
    CHECK(payload == ok(verify_jws(type, compact, signer)));
    if (const auto key = seeded(signer)) {  // A workflow's key was random.
      CHECK(sign_jws(type, payload, *key) == compact);
      ++signed_again;
    }
  }
  CHECK(signed_again + 1 >= all.size());
  CHECK(signed_again > 0);
  return all;
}

template <class T>
std::vector<T> reopened(const std::string& file, Signed type) {
  return reopened(file, type, [&](std::string_view compact, const PublicKey& key) {
    return from_json<T>(ok(verify_jws(type, compact, key)), UnknownFields::refuse);
  });
}

TEST_CASE("Released requests keep their bytes, grants and secrets") {
  const auto requests = reopened("request.jws", Signed::request, open_request);
  const auto named = [&](const char* name) {
    return requests.at(static_cast<std::size_t>(
        std::ranges::find(requests, name, [](const auto& each) { return each.spec.name; }) -
        requests.begin()));
  };
  CHECK(ok(open_secrets(named("held"), key_of("hilltop"))) == Variables{{"TOKEN", "sealed"}});
  const auto grants = ok(open_grants(named("child").grants, key_of("acme").public_key()));
  REQUIRE(grants.size() == 2);
  CHECK(ok(open_grant(named("head").head_grant, grants.front().key)).key == grants.back().key);
}

TEST_CASE("Released usage records and statements keep their bytes") {
  std::set<std::string_view> kinds;
  for (const UsageRecord& record : reopened("usage.jws", Signed::usage, open_usage))
    kinds.insert(kind_of(record));
  CHECK(kinds == std::set<std::string_view>{"usage", "credit", "correction"});
  reopened("statement.jws", Signed::statement, [](std::string_view compact, const PublicKey&) {
    return open_statement(compact, {key_of("hilltop").public_key()});
  });
}

TEST_CASE("The other released documents keep their bytes") {
  reopened("grant.jws", Signed::grant, open_grant);
  reopened("handover.jws", Signed::handover,
           [](std::string_view compact, const PublicKey&) { return open_handover(compact); });
  reopened<ledger::Call>("call.jws", Signed::call);
  reopened<ReadingPass>("pass.jws", Signed::pass);
  CHECK(reopened<FileCall>("errand.jws", Signed::file_call).size() == 8);

  // A request signs its file list's hash.
  const std::string page = released("manifest");
  CHECK(to_json(ok(from_json<FileListPage>(page, UnknownFields::refuse))) == page);
  const auto offering = ok(from_json<Offering>(released("offering"), UnknownFields::refuse));
  ok(check_offering(offering));
  CHECK(offering.partitions.size() == 2);
}

}  // namespace
}  // namespace spillway::test
