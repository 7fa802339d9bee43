// The market only relays errands, so it must be unable to forge or repeat one.
#include "daemon/courier.hpp"

#include "core/grant.hpp"
#include "core/jws.hpp"
#include "core/secrets.hpp"
#include "tests/unit/catch.hpp"

namespace spillway::test {
namespace {

struct Desk final : ErrandSource, FileKeeper, Clock {
  void fetch(Reply<std::string> reply) override { waiting = std::move(reply); }
  void answer(std::string, std::string parcel, Reply<void> reply) override {
    last = ok(from_json<ErrandAnswer>(parcel));
    reply({});
  }
  void run(const std::string& tenant, const std::string&, const Errand&, std::string_view,
           Reply<std::string> reply) override {
    served.push_back(tenant);
    reply("{}");
  }
  [[nodiscard]] Timestamp now() const override { return {}; }
  [[nodiscard]] Ticks ticks() const override { return {}; }

  ErrandAnswer relay(const std::string& tenant, const Errand& errand, const SecretKey& key) {
    courier.step();
    waiting(wrap({to_json(Consignment{.id = "1", .tenant = tenant, .grants = grants}),
                  sign_jws(Signed::errand, to_json(errand), key)}));
    return last;
  }

  SecretKey acme = SecretKey::generate();
  SecretKey bolt = SecretKey::generate();
  Site site{.config = {.tenants = {{"acme", {}}, {"bolt", {}}}},
            .key = SecretKey::generate(),
            .tenant_keys = {{"acme", acme.public_key()}, {"bolt", bolt.public_key()}}};
  std::vector<std::string> leased;
  Courier courier{{[this] { return std::make_shared<const Site>(site); },
                   [this](const std::string& tenant, const PublicKey&) {
                     leased.push_back(tenant);
                     return true;
                   }},
                  *this,
                  *this,
                  *this};
  Reply<std::string> waiting;
  ErrandAnswer last;
  std::vector<std::string> served;
  std::vector<std::string> grants;
};

TEST_CASE("An errand runs once, and only for the tenant that signed it") {
  Desk desk;
  Errand errand{.deed = Deed::remove, .number = 1};
  errand.ticket = desk.relay("acme", errand, desk.acme).ticket;
  REQUIRE(desk.served.empty());

  CHECK(desk.relay("acme", errand, desk.bolt).error->reason == Reason::forbidden);
  CHECK(desk.relay("nobody", errand, desk.acme).error->reason == Reason::forbidden);
  CHECK_FALSE(desk.relay("bolt", errand, desk.bolt).ticket.empty());
  CHECK(desk.relay("acme", errand, desk.acme).ticket.empty());
  CHECK_FALSE(desk.relay("acme", errand, desk.acme).ticket.empty());
  CHECK(desk.served == std::vector<std::string>{"acme"});
}

TEST_CASE("A member's errand needs a live grant from that very tenant") {
  Desk desk;
  const SecretKey ana = SecretKey::generate();
  const auto is_let_in = [&](const SecretKey& issuer, Seconds life) {
    desk.grants = {sign_grant({"L", "acme", "ana", ana.public_key(), desk.now() + life}, issuer)};
    return !desk.relay("acme", {}, ana).error;
  };
  CHECK(is_let_in(desk.acme, Seconds{1}));
  CHECK_FALSE(is_let_in(desk.acme, Seconds{0}));
  CHECK_FALSE(is_let_in(desk.bolt, Seconds{1}));
}

TEST_CASE("A stranger gets a user of the pool for an upload, but not for a look") {
  Desk desk;
  desk.site.config.pool.users = {"market1"};
  const SecretKey stranger = SecretKey::generate();
  CHECK(desk.relay("cleo", {.deed = Deed::list}, stranger).error->reason == Reason::not_found);
  CHECK(desk.relay("acme", {.deed = Deed::reserve}, stranger).error->reason == Reason::forbidden);
  CHECK(desk.relay("../x", {.deed = Deed::reserve}, stranger).error->reason == Reason::forbidden);
  CHECK(desk.leased.empty());
  CHECK(desk.relay("cleo", {.deed = Deed::reserve}, stranger).error->reason == Reason::unavailable);
  CHECK(desk.leased == std::vector<std::string>{"cleo"});
  CHECK(desk.served.empty());
}

TEST_CASE("A secret opens only at its site, in its request and under its name") {
  const SecretKey site = SecretKey::generate();
  const Variables secrets{{"TOKEN", "s3cret"}};
  JobRequest request{.ledger = "L", .tenant = "acme", .request_id = "r"};
  ok(seal_secrets(request, secrets, site.public_key()));
  CHECK(ok(open_secrets(request, site)) == secrets);
  CHECK_FALSE(open_secrets(request, SecretKey::generate()));

  JobRequest copied = request;
  copied.tenant = "bolt";
  CHECK_FALSE(open_secrets(copied, site));
  request.spec.secrets["OTHER"] = request.spec.secrets.at("TOKEN");
  CHECK_FALSE(open_secrets(request, site));
}

}  // namespace
}  // namespace spillway::test
