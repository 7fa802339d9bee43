// spillway key
#include <fmt/format.h>

#include "adapters/files/keys.hpp"
#include "adapters/loop/loop.hpp"
#include "cli/framework/connection.hpp"
#include "cli/framework/paging.hpp"
#include "cli/framework/retry.hpp"
#include "cli/keys/commands.hpp"
#include "cli/keys/key_files.hpp"
#include "core/base/text.hpp"
#include "core/billing/legal_entity.hpp"
#include "core/request/grant.hpp"

namespace spillway::cli {
namespace {

int make_key(const Arguments& arguments) {
  const std::string path = arguments.get("FILE");
  write_key_pair(path);
  print(
      fmt::format("Wrote the private key {0} and the public key {0}.pub. Share only the latter.\n",
                  printable(path)));
  return 0;
}

// Each of the ledger's must prove itself, or a ledger could have a grant of its own making signed.
std::vector<Grant> live_grants(ledger::Client& client, const Lineage& own) {
  std::vector<Grant> grants;
  for_each_item([&](const std::string& after) { return client.live_grants(after); },
                [&](const std::string& compact) {
                  const auto payload = verify_among(own, Signed::grant, compact);
                  if (!payload) return;
                  if (auto grant = from_json<Grant>(*payload, UnknownFields::refuse))
                    grants.push_back(std::move(*grant));
                });
  return grants;
}

std::string billing_details_anew(ledger::Client& client, const ledger::Info& info,
                                 const std::string& tenant, const Lineage& own,
                                 const SecretKey& next) {
  if (!supports(info.features, Feature::billing)) return "";
  const auto details =
      open_billing_details(must(client.billing_details(tenant)).details, own, info.id, tenant);
  return details ? sign_billing_details(*details, next) : "";
}

// Calls with `caller`, and has `next` sign a tenant's live grants anew in the same step as the
// handover, if there is one. Returns false, having done nothing, for another party or an older
// ledger.
bool carry_grants_over(const Arguments& arguments, const SecretKey& caller, const SecretKey& next,
                       const Lineage& own, const std::string& handover) {
  ledger::Client client{endpoint_of(arguments), caller};
  Retry retry = Retry::brief();
  const auto self = retry([&] { return client.whoami(); });
  if (!self && self.error().reason != Reason::unauthenticated) throw Failure{self.error()};
  if (!self || self->role != ledger::Role::tenant || self->delegation) return false;
  const ledger::Info info = must(client.info());
  if (!supports(info.features, Feature::tenant_keys)) {
    if (!handover.empty() && !must(client.members({})).items.empty())
      say("this ledger is too old to carry members over: run 'spillway member add' again for each");
    return false;
  }
  ledger::Rotation rotation{
      handover, {}, billing_details_anew(client, info, self->name, own, next)};
  std::vector<std::string> members;
  for (const Grant& grant : live_grants(client, own)) {
    rotation.grants.push_back(sign_grant(grant, next));
    members.push_back(holder_of(grant));
  }
  auto done = retry([&] { return client.rotate(rotation); });
  // A repeat finds the caller's key retired, if the first try took effect.
  if (!done && done.error().reason == Reason::unauthenticated) return false;
  must(std::move(done));
  if (!members.empty())
    print(printable(fmt::format("Signed anew the grants to {}.", fmt::join(members, ", "))) + "\n");
  return true;
}

void announce(const Arguments& arguments, const std::vector<std::string>& handovers) {
  auto client = connect(arguments, Caller::anyone);
  for (const std::string& handover : handovers)
    must(Retry::brief()([&] { return client.hand_over(handover); }));
}

// The next key is on disk before the ledger hears of it, and takes the old one's place last. So
// wherever this is cut off, running it again finishes the same rotation.
int rotate(const Arguments& arguments) {
  const std::string path = arguments.get("FILE");
  const SecretKey old = must(read_secret_key(path));
  auto handovers = must(read_handovers(path, old.public_key()));
  const std::string next_path = path + ".next";
  endpoint_of(arguments);
  if (access(next_path.c_str(), F_OK) != 0)
    replace_file(next_path, SecretKey::generate().pem(), 0600);
  const SecretKey next_key = must(read_secret_key(next_path));
  const PublicKey next = next_key.public_key();
  handovers.push_back(sign_handover(old, next, SystemClock{}.now()));
  if (!carry_grants_over(arguments, old, next_key, lineage_of(next, handovers), handovers.back()))
    announce(arguments, {handovers.back()});

  if (handovers.size() == 1) replace_file(path + ".first.pub", old.public_key().pem(), 0644);
  replace_file(path + ".handovers", fmt::format("{}\n", fmt::join(handovers, "\n")), 0644);
  replace_file(path + ".previous", old.pem(), 0600);
  replace_file(path + ".pub", next.pem(), 0644);
  if (rename(next_path.c_str(), path.c_str()) != 0)
    throw Failure{Reason::unavailable, fmt::format("cannot replace {}: {}", path, errno_text())};
  print(fmt::format(
      "{0} is a new key, and the ledger no longer takes the old one. Back up {0}.handovers with "
      "it.\n"
      "If it is a site's, restart spillwayd now; all records still verify with {0}.first.pub.\n",
      printable(path)));
  return 0;
}

int announce_again(const Arguments& arguments) {
  const std::string path = arguments.get("FILE");
  const SecretKey key = must(read_secret_key(path));
  const auto handovers = must(read_handovers(path, key.public_key()));
  announce(arguments, handovers);
  carry_grants_over(arguments, key, key, lineage_of(key.public_key(), handovers), {});
  print(
      fmt::format("The ledger has the {} handover(s) that lead to this key.\n", handovers.size()));
  return 0;
}

}  // namespace

Group key_group() {
  auto own = with_connection(
      {{Parameter::Kind::word, "FILE", "A site's, a tenant's or finance's private key"}});
  std::erase_if(own, [](const Parameter& each) { return each.name == "--key"; });
  return {
      "key",
      "Make and rotate keys",
      {{.name = "new",
        .summary = "Make an Ed25519 key: FILE, which only you can read, and FILE.pub",
        .parameters = {{Parameter::Kind::word, "FILE", "Where to write; never overwritten"}},
        .example = "spillway key new acme.key",
        .run = make_key},
       {.name = "rotate",
        .summary = "Replace a key with a new one, for which the old one signs",
        .parameters = own,
        .example = "spillway key rotate acme.key",
        .run = rotate},
       {.name = "announce",
        .summary = "Tell the ledger of a key's rotations again, and sign a tenant's grants anew",
        .parameters = own,
        .example = "spillway key announce acme.key",
        .run = announce_again}}};
}

}  // namespace spillway::cli
