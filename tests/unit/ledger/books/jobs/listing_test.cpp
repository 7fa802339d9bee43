#include "ledger/input_limits.hpp"
#include "tests/unit/ledger/world.hpp"

namespace spillway::ledger {
namespace {

// "3 1", and "3 1 >1" if a page follows.
std::string ids_in(const Result<Page<Job>>& found) {
  const Page<Job> page = ok(found);
  std::string ids;
  for (const Job& job : page.items) ids += (ids.empty() ? "" : " ") + job.id;
  return page.next ? ids + " >" + *page.next : ids;
}

}  // namespace

TEST_CASE_METHOD(World,
                 "A search finds ids, names, projects and tenants, within the caller's sight") {
  for (const auto& [name, project] :
       {std::pair{"Train 100%", ""}, {"", "ATLAS"}, {"retrain", "x"}}) {
    JobRequest wanted = request(std::string{name} + project);
    wanted.spec.name = name;
    wanted.spec.project = project;
    ok(post(wanted));
  }
  const auto found = [&](const Party& viewer, const char* text) {
    return ids_in(books->jobs(viewer, {.newest_first = true, .text = text}));
  };
  CHECK(found(acme, "TRAIN") == "3 1");
  CHECK(found(acme, "atlas") == "2");
  CHECK(found(acme, "%") == "1");
  CHECK(found(acme, "3") == "3");
  CHECK(found(acme, "#2") == "2");
  CHECK(found(acme, "acm").empty());
  CHECK(found(admin, "acm") == "3 2 1");
  CHECK(found(party(Role::tenant, "bolt"), "train").empty());
  CHECK(found(party(Role::site, "valley"), "#2").empty());
}

TEST_CASE_METHOD(World, "The unsuccessful jobs are those that went wrong") {
  using enum JobState;
  for (const JobState state : {running, completed, failed, timeout, cancelled, rejected, lost})
    set_state(fetched(), state);
  CHECK(ids_in(books->jobs(acme, {.only_unsuccessful = true})) == "3 4 6 7");
  CHECK(ids_in(books->jobs(acme, {.limit = 2, .only_unsuccessful = true})) == "3 4 >4");
  CHECK(ids_in(books->jobs(acme, {.only_unsuccessful = true, .text = "6"})) == "6");
}

TEST_CASE_METHOD(World, "A search stops at its bound, and the next call goes on from there") {
  ok(books->credit({"acme", units(10 * limits::jobs_searched), "more"}));
  for (std::int64_t made = 0; made <= limits::jobs_searched; ++made) posted();
  CHECK(ids_in(books->jobs(acme, {.newest_first = true, .text = "#1"})) == " >2");
  CHECK(ids_in(books->jobs(acme, {.after = "2", .newest_first = true, .text = "#1"})) == "1");
}

}  // namespace spillway::ledger
