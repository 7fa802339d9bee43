// A real ledger in a scratch folder, with a funded tenant and a site that the test plays.
#pragma once

#include <sys/wait.h>

#include <csignal>
#include <filesystem>
#include <thread>

#include "adapters/files/files.hpp"
#include "core/base/input_limits.hpp"
#include "ledger/client/caller.hpp"
#include "tests/unit/catch.hpp"
#include "tests/unit/cli/chain.hpp"

namespace spillway::test {

struct Outcome {
  int status = 0;
  std::string out;
  std::string err;
};

// A shell command in the background. It is killed unless it is waited for.
class Shell {
 public:
  Shell(const std::string& folder, const std::string& url, const std::string& command)
      : files_(folder + "/" + random_hex(4)) {
    const std::string script =
        "cd " + folder + "; exec </dev/null >" + files_ + ".out 2>" + files_ +
        ".err; export PATH='" PROGRAMS "':/usr/bin:/bin SPILLWAY_KEY=acme.key" +
        " SPILLWAY_LEDGER=" + url + "; " + command;
    pid_ = fork();
    if (pid_ < 0) FAIL("cannot fork");
    if (pid_ != 0) return;
    const std::array<char*, 1> no_variables{};
    execle("/bin/sh", "sh", "-c", script.c_str(), nullptr, no_variables.data());
    _exit(127);
  }
  Shell(const Shell&) = delete;
  Shell& operator=(const Shell&) = delete;
  ~Shell() {
    if (pid_ <= 0) return;
    kill(pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
  }

  [[nodiscard]] std::string read(const char* suffix) const {
    return read_file(files_ + suffix, 64 * limits::mib).value_or("");
  }

  void await(const char* suffix, std::string_view text) const {
    for (int tries = 0; tries < 3000 && !has(read(suffix), text); ++tries) {
      std::this_thread::sleep_for(Millis{20});
    }
    REQUIRE(has(read(suffix), text));
  }

  Outcome finish() {
    int status = 0;
    waitpid(std::exchange(pid_, 0), &status, 0);
    return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, read(".out"), read(".err")};
  }

 private:
  std::string files_;
  pid_t pid_ = 0;
};

class TestMarket {
 public:
  TestMarket() {
    std::filesystem::create_directory(folder_);
    ok(write_new_file(folder_ + "/site.key.pub", chain_.key.public_key().pem(), 0600));
    out("spillway key new admin.key && spillway key new acme.key");
    start_ledger();
    out("export SPILLWAY_KEY=admin.key; spillway ledger add-site hilltop site.key.pub && "
        "spillway ledger add-tenant acme acme.key.pub && spillway ledger credit acme 100");
    publish(Money{3'600'000});
  }
  TestMarket(const TestMarket&) = delete;
  TestMarket& operator=(const TestMarket&) = delete;
  ~TestMarket() {
    kill_ledger();
    std::error_code ignored;
    std::filesystem::remove_all(folder_, ignored);
  }

  void start_ledger() {
    const std::string address = url_.empty() ? "127.0.0.1:0" : url_.substr(url_.rfind('/') + 1);
    ledger_.emplace(
        folder_, "",
        "exec spillway-ledger --data books --admin-key admin.key.pub --listen " + address);
    ledger_->await(".err", "listening");
    const std::string log = ledger_->read(".err");
    const std::size_t at = log.find("http://");
    url_ = log.substr(at, log.find('\n', at) - at);
  }
  void kill_ledger() { ledger_.reset(); }

  [[nodiscard]] Shell start(const std::string& command) const { return {folder_, url_, command}; }
  [[nodiscard]] Outcome run(const std::string& command) const { return start(command).finish(); }

  // What a command that must succeed prints, and what one that must fail says.
  // NOLINTNEXTLINE(modernize-use-nodiscard): it asserts.
  std::string out(const std::string& command) const {
    const Outcome outcome = run(command);
    CAPTURE(command, outcome.err);
    REQUIRE(outcome.status == 0);
    return outcome.out;
  }
  [[nodiscard]] std::string refusal(const std::string& command) const {
    const Outcome outcome = run(command);
    CAPTURE(command);
    CHECK(outcome.status > 0);
    CHECK(outcome.out.empty());
    return outcome.err;
  }
  [[nodiscard]] ledger::Job job(const std::string& id) const {
    return ok(from_json<ledger::Job>(out("spillway show --json " + id)));
  }

  void publish(Money cpu_hour) {
    const Partition batch{.name = "batch",
                          .is_default = true,
                          .prices = {.cpu_hour = cpu_hour},
                          .max_nodes = 2,
                          .max_minutes = 60,
                          .default_minutes = 1,
                          .default_memory = {100, Per::cpu},
                          .shapes = {{.count = 2, .cpus = 4, .memory_mib = 4000}}};
    ok(site().send<void>("PUT", "/v1/site/offering", Offering{"hilltop", "USD", 1001, {batch}}));
  }

  void report(const std::string& id, Status status, std::vector<TaskStatus> tasks = {}) {
    const Timestamp now = ok(site().info()).now;
    status.started_at = now;
    for (TaskStatus& each : tasks) each.status.started_at = now;
    send({.status = StatusReport{job(id).request, now, std::move(status), std::move(tasks)}});
  }

  void charge(const std::string& id, std::int64_t seconds) {
    const ledger::Job charged = job(id);
    send({.usage = chain_.add({.ledger = ok(site().info()).id,
                               .tenant = "acme",
                               .job = id,
                               .request = charged.request,
                               .name = charged.name},
                              seconds)});
  }

  void send_log(const std::string& id, LogChunk chunk) {
    chunk.request = job(id).request;
    chunk.at_end = true;
    ok(site().send<std::vector<std::int64_t>>("POST", "/v1/site/logs", std::vector{chunk}));
  }

 private:
  ledger::Caller site() { return {{.url = url_}, chain_.key, nullptr}; }

  void send(Report report) {
    report.number = ++reports_;
    ok(site().send<void>("POST", "/v1/site/reports", ReportBatch{reports_ - 1, {report}}));
  }

  std::string folder_ = std::filesystem::temp_directory_path() / ("spillway-cli-" + random_hex(8));
  std::string url_;
  std::optional<Shell> ledger_;
  Chain chain_;
  std::int64_t reports_ = 0;
};

}  // namespace spillway::test
