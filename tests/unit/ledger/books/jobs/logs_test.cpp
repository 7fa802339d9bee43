#include "core/base/input_limits.hpp"
#include "tests/unit/ledger/world.hpp"

namespace spillway::ledger {
namespace {

struct LogWorld : World {
  Log read(std::int64_t offset = 0) { return ok(books->log("acme", {job.id, 0, {}, offset})); }
  std::int64_t push(LogChunk chunk) {
    chunk.request = job.request;
    return ok(books->store_logs("hilltop", {std::move(chunk)})).at(0);
  }

  Job job = fetched();
};

}  // namespace

TEST_CASE_METHOD(LogWorld, "A log takes what is new in each chunk, and leaves no gap") {
  CHECK(push({.data = {"abc"}}) == 3);
  CHECK(push({.offset = 1, .data = {std::string{"bc\0\xff", 4}}}) == 5);
  CHECK(push({.offset = 6, .data = {"gap"}, .complete = true}) == 5);
  CHECK(push({.data = {"a"}}) == 5);
  CHECK(push({.stream = Stream::err, .data = {"oops"}}) == 4);
  CHECK(read().data.data == std::string{"abc\0\xff", 5});
  CHECK(read(2).data.data == std::string{"c\0\xff", 3});
  CHECK(read(99).data.data.empty());
  CHECK_FALSE(read().complete);

  CHECK(push({.offset = 5, .complete = true}) == 5);
  CHECK(push({.offset = 5, .data = {"late"}}) == 5);
  CHECK(read().complete);
  CHECK(read().fresh);
}

TEST_CASE_METHOD(LogWorld, "A long log keeps its start and its end") {
  const std::string piece(limits::log_chunk_bytes, 'x');
  const auto push_up_to = [&](std::int64_t from, std::int64_t size) {
    for (; from < size; from += std::ssize(piece)) push({.offset = from, .data = {piece}});
  };
  const auto past_start = [&] {
    return ok(books->log("acme", {job.id, 0, {}, limits::log_bytes, true}));
  };
  CHECK(push({.offset = 9, .data = {"early"}, .skips = true}) == 0);
  push_up_to(0, limits::log_bytes + limits::log_end_bytes + limits::mib);
  CHECK(past_start().skipped == std::int64_t{limits::mib});
  const std::int64_t far = 100 * limits::mib;
  CHECK(push({.offset = far, .data = {"Error"}, .skips = true}) == far + 5);
  CHECK(past_start().skipped == far - limits::log_bytes);
  CHECK(past_start().data.data == "Error");
  CHECK(past_start().received_at == clock.now());
  // A reader that knows of no gap gets the start alone.
  CHECK((read().size == limits::log_bytes && read().truncated));
}

TEST_CASE_METHOD(LogWorld, "A log of no job of this site counts as stored, and is not") {
  const LogChunk chunk{.request = job.request, .offset = 0, .data = {"abc"}};
  CHECK(ok(books->store_logs("valley", {chunk})) == std::vector<std::int64_t>{3});
  CHECK(push({.task = 7, .offset = 4, .data = {"abc"}}) == 7);
  CHECK(read().data.data.empty());
  CHECK(reason_of(books->log("acme", {job.id, 7})) == "not_found");
}

TEST_CASE_METHOD(LogWorld, "Reading a running task's log asks the site, at most every 20 s") {
  read();
  CHECK(news().empty());
  set_state(job, JobState::running);
  CHECK_FALSE(read().fresh);
  clock.advance(19s);
  read();
  const auto entries = news();
  REQUIRE(entries.size() == 1);
  CHECK(entries[0].kind == FeedKind::logs);

  push({.data = {"ab"}});
  CHECK_FALSE(read().fresh);
  push({.offset = 2, .at_end = true});
  CHECK(read().fresh);
  clock.advance(1s);
  CHECK_FALSE(read().fresh);
  CHECK(news().size() == 1);
}

TEST_CASE_METHOD(LogWorld, "A final state completes only the log of a task that never started") {
  const bool started = GENERATE(true, false);
  set_state(job, started ? JobState::completed : JobState::rejected);
  CHECK(read().complete == !started);
  CHECK(news().size() == (started ? 1 : 0));
}

TEST_CASE_METHOD(LogWorld, "A log stops at its limit, and is read in parts") {
  const Bytes full{std::string(limits::log_chunk_bytes, 'x')};
  std::int64_t size = push({.data = {"1"}});
  while (size < limits::log_bytes) size = push({.offset = size, .data = full});
  CHECK(size == limits::log_bytes);
  CHECK(read(1).data.data.size() == limits::log_chunk_bytes);
  CHECK(read(1).more);
  CHECK_FALSE(read(size - 1).more);
  CHECK(read(size).truncated);
  CHECK(reason_of(books->store_logs("hilltop", {{.offset = -1}})) == "invalid");
}

TEST_CASE_METHOD(LogWorld, "Logs are dropped 30 days after their job's end") {
  const auto pieces = [&] { return count("SELECT count(*) FROM log_pieces"); };
  for (std::int64_t offset = 0; offset < 300; ++offset) push({.offset = offset, .data = {"x"}});
  set_state(job, JobState::completed);
  clock.advance(30 * 24h - 1s);
  ok(books->sweep());
  CHECK(read().data.data.size() == 300);
  clock.advance(1s);
  ok(books->sweep());
  ok(books->sweep());
  CHECK(push({.data = {"late"}}) == 4);
  CHECK(pieces() == 0);
  CHECK(has(why(books->log("acme", {job.id})), "30 days"));
}

}  // namespace spillway::ledger
