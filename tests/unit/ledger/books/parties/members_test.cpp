// Keys that a tenant grants to, and the workflows that use them.
#include "core/crypto/handover.hpp"
#include "core/request/grant.hpp"
#include "tests/unit/ledger/running.hpp"

namespace spillway::ledger {
namespace {

struct Team : Running {
  Grant grant_to(const std::string& name, std::int64_t budget) {
    return {
        books->id(),  "acme", name, key_of(name).public_key(), clock.now() + std::chrono::days{60},
        units(budget)};
  }
  Result<Member> add(const std::string& name, std::int64_t budget) {
    return books->add_member("acme", sign_grant(grant_to(name, budget), key_of("acme")));
  }
  Result<std::optional<Party>> caller(const std::string& name) {
    return books->party_with(key_of(name).public_key());
  }

  Result<Job> post_as(const std::string& name, JobRequest asked) {
    const auto party = caller(name);
    if (!party) return fail(party.error());
    asked.grants = party->value().delegation.value_or(Delegation{}).grants;
    return books->post("acme", sign_request(asked, key_of(name)), key_of(name).public_key());
  }
  JobRequest fresh() { return request(std::to_string(++requests_made)); }
  Result<Job> post_as(const std::string& name) { return post_as(name, fresh()); }

  // Its own key is that of `workflow`.
  Result<Job> post_head(const std::string& name, const std::string& workflow, std::int64_t budget) {
    JobRequest asked = fresh();
    Grant grant = grant_to(workflow, budget);
    grant.member = name == "acme" ? "" : name;
    grant.head = asked.request_id;
    asked.spec.workflow = true;
    asked.spec.secrets[head_key_variable] = {"sealed"};
    asked.head_grant = sign_grant(grant, key_of(name));
    return post_as(name, asked);
  }

  std::string ids_seen_by(const std::string& name, const JobQuery& query = {}) {
    std::string ids;
    for (const Job& job : ok(books->jobs(ok(caller(name)).value(), query)).items) ids += job.id;
    return ids;
  }
};

TEST_CASE_METHOD(Team, "A member that calls too often leaves its tenant's own calls alone") {
  ok(add("ana", 25));
  calls_per_second = 1;
  start();
  Client flooding = client("ana");
  for (Seconds used{}; used < limits::call_burst; ++used) ok(flooding.whoami());
  CHECK(has(why(flooding.whoami()), "1 calls a second"));
  ok(client("acme").whoami());
}

TEST_CASE_METHOD(Team, "A member's budget counts what is paid and what is held, across a renewal") {
  ok(add("ana", 25));
  const Job first = ok(post_as("ana"));
  ok(post_as("ana"));
  CHECK(has(why(post_as("ana")), "member ana has 5.000000 left"));
  news();
  charge(first, units(4));
  set_state(first, JobState::completed);
  CHECK(ok(books->allowance(key_of("ana").public_key())).available == units(11));
  ok(post_as("ana"));
  const Member renewed = ok(add("ana", 30));
  CHECK(renewed.spent == units(4));
  CHECK(renewed.held == units(20));
  CHECK(renewed.open_jobs == 2);
  CHECK(reason_of(post_as("ana")) == "insufficient_credit");
  CHECK(balanced());
}

TEST_CASE_METHOD(Team, "A member's key ends, and its workflow's with it") {
  ok(add("ana", 100));
  ok(post_head("ana", "flow", 50));
  SECTION("by time") { clock.advance(std::chrono::days{60}); }
  SECTION("by the tenant's word, for good") {
    ok(books->revoke_member("acme", "ana"));
    CHECK(reason_of(add("ana", 100)) == "conflict");
  }
  SECTION("with the tenant's own key") { ok(books->change_key({"acme"})); }
  SECTION("when the admin replaces the tenant's key") {
    ok(books->change_key({"acme", key_of("new").public_key()}));
  }
  CHECK(reason_of(post_as("ana")) == "unauthenticated");
  CHECK(reason_of(post_as("flow")) == "unauthenticated");
}

TEST_CASE_METHOD(Team, "A grant is the tenant's own, and takes no key that is known") {
  CHECK(reason_of(books->add_member("acme", sign_grant(grant_to("ana", 1), key_of("bolt")))) ==
        "invalid");
  CHECK(reason_of(books->add_member("bolt", sign_grant(grant_to("ana", 1), key_of("bolt")))) ==
        "invalid");
  for (const char* taken : {"acme", "bolt", "hilltop", "admin"})
    CHECK(reason_of(add(taken, 1)) == "conflict");
  ok(add("ana", 100));
  CHECK(reason_of(books->add_party(party(Role::tenant, "ana"))) == "conflict");
  CHECK(reason_of(books->revoke_member("bolt", "ana")) == "not_found");
  CHECK(reason_of(books->post("acme", sign_request(fresh(), key_of("ana")),
                              key_of("ana").public_key())) == "conflict");

  JobRequest late = fresh();
  late.expires_at += std::chrono::days{40};
  CHECK(has(why(post_as("ana", late)), "could start later"));
  JobRequest elsewhere = fresh();
  elsewhere.spec.site_folder = "/etc";
  CHECK(reason_of(post_as("ana", elsewhere)) == "forbidden");
}

TEST_CASE_METHOD(Team, "A member sees its own jobs, and a workflow its children") {
  ok(add("ana", 100));
  ok(add("ben", 100));
  const Job own = posted();
  const Job leader = ok(post_head("ana", "flow", 50));
  const Job bens = ok(post_as("ben"));
  CHECK(ok(post_as("flow")).parent == leader.id);
  CHECK(ids_seen_by("acme") == "1234");
  CHECK(ids_seen_by("acme", {.parent = leader.id}) == "4");
  CHECK(ids_seen_by("ana") == "24");
  CHECK(ids_seen_by("ben") == "3");
  CHECK(ids_seen_by("flow", {.only_open = true}) == "4");
  CHECK(reason_of(books->jobs(ok(caller("ben")).value(), {.parent = leader.id})) == "not_found");
  CHECK(reason_of(books->job(ok(caller("flow")).value(), bens.id)) == "not_found");
  CHECK(reason_of(post_as("ben", request(own.request_id))) == "conflict");

  ok(books->cancel("acme", own.id));
  clock.advance(1h);
  ok(books->cancel("acme", bens.id));
  CHECK(ids_seen_by("acme", {.since = clock.now()}) == "234");
}

TEST_CASE_METHOD(Team, "Every viewer's list comes in both orders, and with the open jobs alone") {
  ok(add("ana", 100));
  posted();
  ok(post_head("ana", "flow", 50));
  for (int child = 0; child < 3; ++child) ok(post_as("flow"));
  ok(books->cancel("acme", "4"));
  for (const auto& [name, all] : std::map<std::string, std::string>{{"admin", "12345"},
                                                                    {"hilltop", "12345"},
                                                                    {"acme", "12345"},
                                                                    {"ana", "2345"},
                                                                    {"flow", "345"}}) {
    for (const bool only_open : {false, true}) {
      std::string ids = all;
      if (only_open) std::erase(ids, '4');
      CHECK(ids_seen_by(name, {.only_open = only_open}) == ids);
      std::ranges::reverse(ids);
      CHECK(ids_seen_by(name, {.newest_first = true, .only_open = only_open}) == ids);
    }
  }
}

TEST_CASE_METHOD(Team, "A workflow's jobs count against its own budget and its member's") {
  ok(add("ana", 45));
  ok(post_head("ana", "small", 10));
  ok(post_head("ana", "large", 100));
  ok(post_as("small"));
  CHECK(has(why(post_as("small")), "the workflow has"));
  ok(post_as("large"));
  CHECK(has(why(post_as("large")), "member ana has"));
}

TEST_CASE_METHOD(Team, "Children outlive only a head that completes, and its key never does") {
  const Job leader = ok(post_head("acme", "flow", 50));
  CHECK(reason_of(post_head("flow", "inner", 1)) == "forbidden");
  const Job at_site = ok(post_as("flow"));
  news();
  const Job unfetched = ok(post_as("flow"));
  const JobState end =
      GENERATE(JobState::completed, JobState::failed, JobState::timeout, JobState::cancelled);
  if (end == JobState::cancelled) {
    ok(books->cancel("acme", leader.id));
  } else {
    set_state(leader, end);
  }
  const bool orphaned = end != JobState::completed;
  CHECK(seen(at_site).cancel_requested == orphaned);
  CHECK((seen(unfetched).status.state == JobState::cancelled) == orphaned);
  CHECK((seen(unfetched).status.reason_code == ReasonCode::head_ended) == orphaned);
  CHECK(std::ranges::count(news(), FeedKind::orphaned, &FeedEntry::kind) == (orphaned ? 1 : 0));
  CHECK(has(why(post_as("flow")), "ended with its head"));
  CHECK(balanced());
}

TEST_CASE_METHOD(Team, "A workflow's key sends no file call to another site") {
  ok(post_head("acme", "flow", 50));
  start();
  CHECK(has(why(client("flow").send_file_call("valley", "list")), "only at its own site"));
}

TEST_CASE_METHOD(Team, "A vanished site's workflow frees each escrow once") {
  ok(post_head("acme", "flow", 50));
  news();
  ok(post_as("flow"));
  clock.advance(std::chrono::days{8});
  ok(books->sweep());
  CHECK(balance().available == units(100));
  CHECK(balanced());
}

TEST_CASE_METHOD(Team, "A tenant that rotates its key signs its live grants anew") {
  ok(add("ana", 50));
  ok(add("ben", 50));
  ok(books->revoke_member("acme", "ben"));
  ok(post_head("acme", "flow", 20));
  Rotation rotation{sign_handover(key_of("acme"), key_of("next").public_key(), clock.now())};
  for (const std::string& grant : ok(books->live_grants("acme", "")).items)
    rotation.grants.push_back(sign_grant(ok(peek_grant(grant)), key_of("next")));
  CHECK(rotation.grants.size() == 2);
  ok(books->rotate("acme", rotation));
  CHECK(ok(books->live_grants("acme", "")).items == rotation.grants);
  ok(post_as("ana"));
}

}  // namespace
}  // namespace spillway::ledger
