#include <fmt/core.h>

#include "adapters/http/client.hpp"
#include "core/crypto/handover.hpp"
#include "core/crypto/jws.hpp"
#include "tests/unit/ledger/running.hpp"

namespace spillway::ledger {
namespace {

struct Operation {
  std::vector<std::string> roles;
  std::int64_t body_bytes_max = 0;
};

void describe(Json& json, Operation& operation) {
  json.field("x-roles", operation.roles);
  json.sparse("x-body-bytes-max", operation.body_bytes_max);
}

struct Schema {
  std::vector<std::string> words;
};

void describe(Json& json, Schema& schema) { json.field("enum", schema.words); }

struct Schemas {
  Schema known_reason_code;
};

void describe(Json& json, Schemas& schemas) {
  json.field("KnownReasonCode", schemas.known_reason_code);
}

struct Components {
  Schemas schemas;
};

void describe(Json& json, Components& components) { json.field("schemas", components.schemas); }

struct OpenApi {
  std::map<std::string, std::map<std::string, Operation>> paths;
  Components components;
};

void describe(Json& json, OpenApi& api) {
  json.field("paths", api.paths);
  json.field("components", api.components);
}

OpenApi open_api() { return ok(from_json<OpenApi>(ok(read_file(OPENAPI_FILE, limits::mib)))); }

template <class Each>
void for_each_documented_route(Each each) {
  const OpenApi api = open_api();
  for (const auto& [path, operations] : api.paths) {
    for (const auto& [word, operation] : operations) {
      std::string method = word;
      for (char& letter : method) letter = static_cast<char>(std::toupper(letter));
      each(method, path, operation);
    }
  }
}

struct Guarded : Running {
  Guarded() { start(); }

  // "200", "401" or "401 stale".
  std::string outcome(const http::Request& request) {
    http::Client http({.base_url = url, .response_bytes_max = limits::mib});
    const http::Response response = ok(http.send(request));
    const bool stale = response.status != 200 && ok(from_json<Problem>(response.body)).stale;
    return std::to_string(response.status) + (stale ? " stale" : "");
  }

  std::string outcome(const Call& signed_call, const std::string& name) {
    return outcome({signed_call.method, signed_call.target, authorization(signed_call, name)});
  }
};

}  // namespace

TEST_CASE("The OpenAPI file has exactly the server's routes, with their roles and limits") {
  using Line = std::tuple<std::string, std::vector<std::string>, std::size_t>;
  std::set<Line> documented;
  for_each_documented_route([&](const auto& method, const auto& path, const Operation& operation) {
    documented.emplace(method + " " + path, operation.roles, operation.body_bytes_max);
  });
  for (const Route& route : routes()) {
    std::vector<std::string> roles;
    roles.reserve(route.roles.size());
    for (const Role role : route.roles) roles.emplace_back(name_of(role));
    const std::string name = fmt::format("{} {}", route.method, route.path);
    CAPTURE(name);
    CHECK(documented.erase({name, roles, route.body_bytes_max}) == 1);
  }
  CHECK(documented.empty());
}

TEST_CASE_METHOD(Guarded, "Each route lets in the roles that are documented for it, and no other") {
  const std::map<std::string, std::string> names{
      {"admin", "admin"}, {"site", "hilltop"}, {"tenant", "acme"}, {"finance", "clerk"}};
  ok(client("admin").add_party(party(Role::finance, "clerk")));
  for_each_documented_route([&](const auto& method, std::string path, const Operation& operation) {
    for (const std::string_view part : {"{id}", "{task}", "{name}", "{seq}"}) {
      if (path.contains(part))
        path.replace(path.find(part), part.size(), part == "{name}" ? "hilltop" : "1");
    }
    CAPTURE(method, path);
    const bool is_public = operation.roles.empty();
    // The public calls that take a body are given none.
    const char* for_anyone = method == "GET" ? "200" : "400";
    CHECK(outcome({method, path}) == (is_public ? for_anyone : "401"));
    CHECK(outcome(call(method, path), "stranger") == (is_public ? for_anyone : "401"));
    for (const auto& [role, name] : names) {
      const std::string status = outcome(call(method, path), name);
      CAPTURE(role, status);
      CHECK((status == "403") == (!is_public && std::ranges::count(operation.roles, role) == 0));
      CHECK(has("200 400 403 404", status));
    }
  });
}

TEST_CASE_METHOD(Guarded, "A login works once, and its session can only look and cancel") {
  const auto redeem = [&](const Token& code) {
    http::Client http({.base_url = url, .response_bytes_max = limits::mib});
    return from_json<Token>(ok(http.send({"POST", "/v1/sessions", "", to_json(code)})).body);
  };
  const Token code = ok(client("acme").log_in({}));
  CHECK(outcome({"GET", "/v1/balance", "Bearer " + code.token}) == "401");
  const std::string bearer = "Bearer " + ok(redeem(code)).token;
  CHECK_FALSE(redeem(code));
  CHECK(outcome({"GET", "/v1/balance", bearer}) == "200");
  CHECK(outcome({"POST", "/v1/jobs/1/cancel", bearer}) == "404");
  for (const char* path : {"/v1/jobs", "/v1/logins", "/v1/jobs/1/hold"})
    CHECK(outcome({"POST", path, bearer}) == "403");
  SECTION("until it is ended") { CHECK(outcome({"POST", "/v1/logout", bearer}) == "200"); }
  SECTION("until its key is revoked") { ok(client("admin").change_key({"acme"})); }
  SECTION("for eight hours") {
    const Token late = ok(client("acme").log_in({}));
    clock.advance(121s);
    CHECK_FALSE(redeem(late));
    clock.advance(8h);
  }
  CHECK(outcome({"GET", "/v1/balance", bearer}) == "401");
}

TEST_CASE_METHOD(Guarded, "A signed call passes once") {
  const Call once = call("GET", "/v1/balance");
  CHECK(outcome(once, "acme") == "200");
  SECTION("at once") {}
  SECTION("after its nonce is forgotten") { clock.advance(61s); }
  SECTION("after a restart") {
    stop();
    start();
  }
  CHECK(outcome(once, "acme") == "401 stale");
}

TEST_CASE_METHOD(Guarded, "A call is dated by the ledger's uptime, and no wall clock matters") {
  Call early = call("GET", "/v1/balance");
  clock.step_wall(GENERATE(-1000h, 1000h));
  CHECK(outcome(early, "acme") == "200");
  for (const Millis uptime : {Millis{5001}, Millis::max(), Millis::min()}) {
    early.uptime = uptime;
    CHECK(outcome(early, "acme") == "401 stale");
  }
}

TEST_CASE_METHOD(Guarded, "A signature covers the method, the target and the body") {
  const std::string body = to_json(Credit{"acme", units(1), "wire"});
  const auto header = [&] { return authorization(call("POST", "/v1/credits", body), "admin"); };
  const std::string raised = to_json(Credit{"acme", units(9), "wire"});
  CHECK(outcome({"POST", "/v1/credits", header(), raised}) == "401");
  CHECK(outcome({"POST", "/v1/credits?x=1", header(), body}) == "401");
  CHECK(outcome({"GET", "/v1/jobs", authorization(call("POST", "/v1/jobs"), "acme")}) == "401");

  const std::string payload = to_json(call("POST", "/v1/credits", body));
  const std::string of_other_type = sign_jws(Signed::usage, payload, key_of("admin"));
  CHECK(outcome({"POST", "/v1/credits", "Spillway " + of_other_type, body}) == "401");
  const std::string by_admin = header();
  const std::string by_acme = sign_jws(Signed::call, payload, key_of("acme"));
  const std::string forged =
      by_admin.substr(0, by_admin.find('.')) + by_acme.substr(by_acme.find('.'));
  CHECK(outcome({"POST", "/v1/credits", forged, body}) == "401");

  CHECK(ok(client("acme").balance()).available == units(100));
  CHECK(outcome({"POST", "/v1/credits", header(), body}) == "200");
  CHECK(ok(client("acme").balance()).available == units(101));
}

TEST_CASE_METHOD(Guarded, "The client dates its calls anew by itself") {
  Client tenant = client("acme");
  ok(tenant.balance());
  SECTION("when its idea of the uptime is off") { clock.advance(1h); }
  SECTION("when the ledger has restarted") {
    stop();
    CHECK(reason_of(tenant.balance()) == "unavailable");
    start();
  }
  // So large that the refusal comes while it is still being sent.
  JobRequest large = request("large");
  large.spec.script.data.append(4'000'000, '#');
  CHECK(ok(tenant.post({sign_request(large, key_of("acme"))})).id == "1");
}

TEST_CASE_METHOD(World, "A full nonce cache lets no replay in, and locks no other party out") {
  Authenticator authenticator(*books, clock, 2);
  const auto passes = [&](const std::string& name, Millis uptime) {
    const Call call{"GET", "/", "", "nonce", authenticator.epoch(), uptime};
    return authenticator
        .check({.method = "GET", .target = "/", .authorization = authorization(call, name)})
        .has_value();
  };
  for (const Millis uptime : {1s, 2s, 3s, 4s}) CHECK(passes("acme", uptime));
  authenticator.forget_old();
  for (const Millis uptime : {1s, 2s, 3s, 4s}) CHECK_FALSE(passes("acme", uptime));
  CHECK(passes("bolt", 0s));
}

TEST_CASE("The OpenAPI file lists every reason code") {
  const auto names = names_of(ReasonCode{});
  std::vector<std::string> codes{names.begin(), names.end()};
  std::erase(codes, "none");  // It is null in JSON.
  CHECK(open_api().components.schemas.known_reason_code.words == codes);
}

TEST_CASE_METHOD(Running, "A caller hears that the database fails, but not its path or its cure",
                 "[sqlite]") {
  SECTION("while the key is looked up") { database.run("ALTER TABLE parties RENAME TO gone"); }
  SECTION("while the call is served") { database.run("ALTER TABLE accounts RENAME TO gone"); }
  CHECK(has(why(books->balance("acme")), ":memory:"));
  start();
  CHECK(why(client("acme").balance()) ==
        "the ledger cannot use its database just now; try again later, and tell the ledger's admin "
        "if it lasts");
}

TEST_CASE_METHOD(World, "Only the admin is told of the ledger's flags") {
  const auto refusal = [&](const std::string& name) {
    return why(
        books->hand_over(sign_handover(key_of(name), key_of("next").public_key(), clock.now())));
  };
  ok(books->change_key({"acme"}));
  CHECK_FALSE(has(refusal("acme"), "--"));
  CHECK(has(refusal("admin"), "--admin-key"));
}

}  // namespace spillway::ledger
