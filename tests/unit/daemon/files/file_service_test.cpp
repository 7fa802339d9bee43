// The market only relays file calls, so it must be unable to forge or repeat one.
#include "daemon/files/file_service.hpp"

#include "core/crypto/jws.hpp"
#include "core/request/grant.hpp"
#include "core/request/secrets.hpp"
#include "tests/unit/catch.hpp"

namespace spillway::test {
namespace {

struct FakePorts final : FileCallSource, TenantFiles, Clock {
  void fetch(Reply<std::string> reply) override { waiting = std::move(reply); }
  void answer(std::string, std::string parcel, Reply<void> reply) override {
    text = std::move(parcel);
    last = ok(from_json<FileAnswer>(is_signed_answer(text) ? unwrap(text).data : text));
    reply({});
  }
  void run(const std::string& tenant, const std::string&, const FileCall& file_call,
           std::string_view, Reply<std::string> reply) override {
    served.push_back(tenant);
    delegate = file_call.delegate;
    reply(outcome);
  }
  [[nodiscard]] Timestamp now() const override { return {}; }
  [[nodiscard]] Ticks ticks() const override { return time; }

  FileAnswer relay(const std::string& tenant, const FileCall& file_call, const SecretKey& key) {
    file_service.step();
    waiting(wrap({to_json(FileCallLabel{.id = "1", .tenant = tenant, .grants = grants}),
                  sign_jws(Signed::file_call, to_json(file_call), key)}));
    return last;
  }

  bool serves(const SecretKey& key, FileCall file_call) {
    file_call.ticket = relay("acme", file_call, key).ticket;
    file_call.number = 1;
    served.clear();
    relay("acme", file_call, key);
    return !served.empty();
  }

  SecretKey acme = SecretKey::generate();
  SecretKey bolt = SecretKey::generate();
  Site site{.config = {.tenants = {{"acme", {}}, {"bolt", {}}}},
            .key = SecretKey::generate(),
            .tenant_keys = {{"acme", acme.public_key()}, {"bolt", bolt.public_key()}}};
  std::vector<std::string> leased;
  FileService file_service{
      {[this] { return std::make_shared<const Site>(site); },
       [this](const std::string& tenant, const PublicKey&) {
         leased.push_back(tenant);
         return true;
       },
       [this](const std::string&, const std::string& folder) -> Result<std::optional<JobAuthor>> {
         if (folder == "unreadable") return fail(Reason::unavailable, "stalled");
         return authors.contains(folder) ? std::optional{authors.at(folder)} : std::nullopt;
       }},
      *this,
      *this,
      *this,
      [this](const JobCaller& caller, const JobCall&, const Reply<JobAnswer>& reply) {
        served.push_back("a job call on " + caller.folder);
        reply(JobAnswer{});
      }};
  Reply<std::string> waiting;
  std::string text;
  FileAnswer last;
  Result<std::string> outcome = "{}";
  Ticks time{};
  std::map<std::string, JobAuthor> authors;
  std::string delegate;
  std::vector<std::string> served;
  std::vector<std::string> grants;
};

TEST_CASE("A file call runs once, and only for the tenant that signed it") {
  FakePorts ports;
  FileCall file_call{.action = FileAction::remove, .number = 1};
  file_call.ticket = ports.relay("acme", file_call, ports.acme).ticket;
  REQUIRE(ports.served.empty());

  CHECK(ports.relay("acme", file_call, ports.bolt).error->reason == Reason::forbidden);
  CHECK(ports.relay("nobody", file_call, ports.acme).error->reason == Reason::forbidden);
  CHECK_FALSE(ports.relay("bolt", file_call, ports.bolt).ticket.empty());
  CHECK(ports.relay("acme", file_call, ports.acme).ticket.empty());
  CHECK_FALSE(ports.relay("acme", file_call, ports.acme).ticket.empty());
  CHECK(ports.served == std::vector<std::string>{"acme"});
}

TEST_CASE("A member's file call needs a live grant from that very tenant") {
  FakePorts ports;
  const SecretKey ana = SecretKey::generate();
  const auto is_let_in = [&](const SecretKey& issuer, Seconds life) {
    ports.grants = {sign_grant({"L", "acme", "ana", ana.public_key(), ports.now() + life}, issuer)};
    return !ports.relay("acme", {}, ana).error;
  };
  CHECK(is_let_in(ports.acme, Seconds{1}));
  CHECK_FALSE(is_let_in(ports.acme, Seconds{0}));
  CHECK_FALSE(is_let_in(ports.bolt, Seconds{1}));
}

TEST_CASE("A file call that the market has held back for long does not run") {
  FakePorts ports;
  FileCall file_call{.action = FileAction::remove, .number = 1};
  file_call.ticket = ports.relay("acme", file_call, ports.acme).ticket;
  for (; file_call.number < 3; ++file_call.number) {
    ports.time += std::chrono::minutes{9};
    CHECK(ports.relay("acme", file_call, ports.acme).ticket.empty());
  }
  ports.time += std::chrono::minutes{11};
  CHECK_FALSE(ports.relay("acme", file_call, ports.acme).ticket.empty());
  CHECK(ports.served.size() == 2);
}

TEST_CASE("An answer is signed for its file call alone, and only if that asks") {
  FakePorts ports;
  FileCall file_call;
  ports.relay("acme", file_call, ports.acme);
  CHECK_FALSE(is_signed_answer(ports.text));
  file_call.challenge = "1";
  ports.relay("acme", file_call, ports.acme);
  const auto asked = [&] { return sign_jws(Signed::file_call, to_json(file_call), ports.acme); };
  const PublicKey site = ports.site.key.public_key();
  CHECK(ok(open_answer(asked(), ports.text, site)) == to_json(ports.last));
  CHECK_FALSE(open_answer(asked(), ports.text + "\nmore", site));
  CHECK_FALSE(open_answer(asked(), ports.text, ports.bolt.public_key()));
  file_call.challenge = "2";
  CHECK_FALSE(open_answer(asked(), ports.text, site));
}

TEST_CASE("A member reaches its own jobs' folders, and a workflow its head's and children's") {
  FakePorts ports;
  const SecretKey ana = SecretKey::generate();
  const SecretKey head = SecretKey::generate();
  const Grant member{"L", "acme", "ana", ana.public_key(), ports.now() + Seconds{9}};
  Grant workflow = member;
  workflow.key = head.public_key();
  workflow.head = "h";
  ports.authors = {{"tenant", {"t"}},
                   {"ben", {"b", {.member = "ben"}}},
                   {"ben-child", {"c", {.member = "ben", .head = "h"}}},
                   {"ana", {"a", member}},
                   {"head", {"h", member}},
                   {"child", {"d", workflow}},
                   {"other-child", {"e", {.member = "ana", .head = "i"}}}};
  const auto reach_of = [&](const SecretKey& key) {
    std::string reached;
    for (const char* folder : {"", "tenant", "ben", "ben-child", "ana", "head", "child",
                               "other-child", "unknown", "unreadable"}) {
      if (ports.serves(key, {.job_folder = folder, .delegate = "chosen"}))
        reached += std::string{"/"} + folder;
    }
    return reached;
  };
  CHECK(has(reach_of(ports.acme), "/ben/ben-child/ana/head/child/other-child/unknown"));
  CHECK(ports.delegate.empty());
  ports.grants = {sign_grant(member, ports.acme)};
  CHECK(reach_of(ana) == "//ana/head/child/other-child");
  const std::string anas = ports.delegate;
  CHECK(anas.size() == 32);

  // The market would write the file call, and a member could sign the pass.
  ports.file_service.step();
  const std::string pass =
      sign_jws(Signed::pass, to_json(ReadingPass{"acme", member.expires_at}), ana);
  ports.waiting(wrap(
      {to_json(FileCallLabel{.id = "1", .tenant = "acme", .pass = pass, .grants = ports.grants}),
       to_json(FileCall{.job_folder = "ben"})}));
  CHECK(has(ports.last.error.value().cause, "no job of member ana"));

  ports.grants.push_back(sign_grant(workflow, ana));
  CHECK(reach_of(head) == "//head/child");
  CHECK(ports.delegate != anas);
}

TEST_CASE("Of a fault of the site's the tenant learns only whether to try again") {
  const Reason reason = GENERATE(Reason::unavailable, Reason::forbidden, Reason::not_found);
  FakePorts ports;
  ports.outcome = fail(reason, "cannot open /srv/workspace", "mount it");
  REQUIRE(ports.serves(ports.acme, {}));
  CHECK(ports.last.error.value().reason ==
        (reason == Reason::unavailable ? reason : Reason::internal));
  CHECK_FALSE(has(ports.text, "/srv"));
  CHECK_FALSE(has(ports.text, "mount"));
}

TEST_CASE("A stranger gets a user of the pool for an upload, but not for a look") {
  FakePorts ports;
  ports.site.config.pool.users = {"market1"};
  const SecretKey stranger = SecretKey::generate();
  CHECK(ports.relay("cleo", {.action = FileAction::list}, stranger).error->reason ==
        Reason::not_found);
  CHECK(ports.relay("acme", {.action = FileAction::reserve}, stranger).error->reason ==
        Reason::forbidden);
  CHECK(ports.relay("../x", {.action = FileAction::reserve}, stranger).error->reason ==
        Reason::forbidden);
  CHECK(ports.leased.empty());
  CHECK(ports.relay("cleo", {.action = FileAction::reserve}, stranger).error->reason ==
        Reason::unavailable);
  CHECK(ports.leased == std::vector<std::string>{"cleo"});
  CHECK(ports.served.empty());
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
