#include "tests/unit/ledger/world.hpp"

namespace spillway::ledger {
namespace {

struct SmallRoom : World {
  SmallRoom() {
    tenant_bytes = 8 * limits::mib;
    restart();
  }

  Result<Job> post_large() {
    JobRequest large = request("large " + std::to_string(++requests_made));
    large.spec.script.data += std::string(limits::mib, '#');
    return post(large);
  }

  std::int64_t request_bytes() { return count("SELECT sum(length(signed)) FROM requests"); }
  std::int64_t log_bytes() { return count("SELECT sum(length(data)) FROM log_pieces"); }

  void sweep_all() {
    for (int round = 0; round < 5; ++round) ok(books->sweep());
  }
};

TEST_CASE_METHOD(SmallRoom, "A job that ends without running leaves no script behind") {
  for (int round = 0; round < 6; ++round) ok(books->cancel("acme", ok(post_large()).id));
  CHECK(request_bytes() == 0);
}

TEST_CASE_METHOD(SmallRoom, "A tenant's open jobs fill its room, and its ended ones make way") {
  std::vector<Job> jobs(4);
  for (Job& job : jobs) job = ok(post_large());
  CHECK(has(why(post_large()), "8.0 MiB"));
  news();
  for (const Job& job : jobs) {
    clock.advance(1s);
    set_state(job, JobState::completed);
  }
  const Job writer = fetched();
  set_state(writer, JobState::running);
  const auto write = [&](const Job& job, std::int64_t chunks) {
    const std::string data(limits::log_chunk_bytes, 'x');
    for (std::int64_t at = 0; at < chunks; ++at)
      ok(books->store_logs("hilltop",
                           {{job.request, 0, Stream::out, at * std::ssize(data), {data}}}));
  };
  write(writer, 3);
  CHECK(has(why(books->log("acme", {jobs[0].id})), "make room"));
  ok(books->log("acme", {jobs[1].id}));

  write(writer, 20);
  sweep_all();
  CHECK(request_bytes() + log_bytes() <= tenant_bytes);
  CHECK(count("SELECT sum(kept) FROM storage") == count("SELECT sum(kept) FROM jobs"));
  const Log log = ok(books->log("acme", {writer.id}));
  CHECK((log.truncated && log.complete && log.size > tenant_bytes / 2));
  JobRequest other = request("another tenant's");
  other.tenant = "bolt";
  other.spec.script.data += std::string(limits::mib, '#');
  ok(post(other));
}

TEST_CASE_METHOD(SmallRoom, "What a tenant leaves in the books for free is limited by the day") {
  const Job job = fetched();
  ok(books->set_hold("acme", job.id, true));
  own_store->run("UPDATE storage SET free_rows = $1", limits::free_rows_per_day - 1);
  ok(books->cancel("acme", posted().id));
  CHECK(has(why(post(request("one more"))), "midnight"));
  ok(books->set_hold("acme", job.id, false));
  CHECK(reason_of(books->set_hold("acme", job.id, true)) == "too_large");
  clock.advance(24h);
  ok(post(request("one more")));
}

TEST_CASE_METHOD(SmallRoom, "The feed drops long-ended jobs, and still serves a lost journal") {
  const Job open = fetched();
  set_state(open, JobState::running);
  const Job ended = fetched();
  ok(books->cancel("acme", ended.id));
  ok(books->log("acme", {open.id}));
  news();
  set_state(ended, JobState::cancelled);
  const std::string old_cursor = cursor;
  const Job unread = posted();
  ok(books->cancel("acme", unread.id));

  clock.advance(std::chrono::days{31});
  ok(books->feed("hilltop", old_cursor));
  sweep_all();
  // The open job's request, the entry at the cursor, and the two that the site has yet to read.
  CHECK(count("SELECT count(*) FROM feed") == 4);
  CHECK(news().at(0).kind == FeedKind::closed);
  cursor.clear();
  CHECK(news().at(0).request == open.request);
}

}  // namespace
}  // namespace spillway::ledger
