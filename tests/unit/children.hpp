// For tests of the adapters that work through child processes.
#pragma once

#include <fmt/core.h>
#include <sys/stat.h>

#include <cstdio>
#include <filesystem>
#include <fstream>
#include <memory>
#include <optional>
#include <thread>

#include "adapters/files/files.hpp"
#include "adapters/loop/loop.hpp"
#include "adapters/process/users.hpp"
#include "core/base/input_limits.hpp"
#include "core/base/text.hpp"
#include "tests/unit/catch.hpp"

namespace spillway::test {

inline constexpr Seconds patience{90};

// A new folder that every user can enter.
class OpenFolder {
 public:
  OpenFolder() {
    if (mkdtemp(path_.data()) == nullptr) throw std::runtime_error(errno_text());
    chmod(path_.c_str(), 0755);
  }
  OpenFolder(const OpenFolder&) = delete;
  ~OpenFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  std::string operator/(std::string_view name) const { return fmt::format("{}/{}", path_, name); }

 private:
  std::string path_ = "/tmp/spillway-XXXXXX";
};

// Whom a test's tenant is: under root an unprivileged user, and else the caller.
inline std::string tenant_user() {
  return geteuid() == 0 ? "daemon" : ok(find_user(geteuid())).name;
}

inline std::string contents(const std::string& path) {
  return read_file(path, limits::mib).value_or("");
}

inline void put(const std::string& path, std::string_view text) { std::ofstream{path} << text; }

// What a command printed, which is also the error if it fails.
inline Result<std::string> shell(const std::string& command) {
  // NOLINTNEXTLINE(bugprone-command-processor): the commands are the tests' own.
  FILE* pipe = popen(("exec 2>&1; " + command).c_str(), "re");
  std::string output;
  for (int letter = 0; (letter = fgetc(pipe)) != EOF;) output += static_cast<char>(letter);
  if (pclose(pipe) != 0) return fail(Reason::internal, command + ": " + output);
  return std::string{trimmed(output)};
}

template <class Condition>
bool eventually(Condition holds) {
  const Ticks deadline = SystemClock{}.ticks() + patience;
  while (!holds()) {
    if (SystemClock{}.ticks() > deadline) return false;
    std::this_thread::sleep_for(Millis{50});
  }
  return true;
}

// The answer to a port's command, once it has come.
template <class T>
class Pending {
 public:
  explicit Pending(Loop& loop) : loop_(loop) {}

  [[nodiscard]] Reply<T> reply() const {
    return [slot = slot_](Result<T> result) { *slot = std::move(result); };
  }

  [[nodiscard]] bool answered() const { return slot_->has_value(); }

  [[nodiscard]] Result<T> get() const {
    const Ticks deadline = SystemClock{}.ticks() + patience;
    while (!answered() && SystemClock{}.ticks() < deadline) loop_.run_ready(Seconds{1});
    REQUIRE(answered());
    return **slot_;
  }

 private:
  Loop& loop_;
  std::shared_ptr<std::optional<Result<T>>> slot_ = std::make_shared<std::optional<Result<T>>>();
};

// Calls a port's method with these arguments and a reply, and waits for the answer.
template <class T, class Port, class Method, class... Arguments>
Result<T> await(Loop& loop, Port& port, Method method, Arguments&&... arguments) {
  const Pending<T> pending{loop};
  (port.*method)(std::forward<Arguments>(arguments)..., pending.reply());
  return pending.get();
}

// Zombies count, as they have not been reaped.
inline bool process_exists(std::int64_t pid) {
  return std::filesystem::exists(fmt::format("/proc/{}", pid));
}

inline std::vector<pid_t> children_of(pid_t parent) {
  std::vector<pid_t> pids;
  const std::string listed = ok(shell(fmt::format("pgrep -P {} ^spillway- || true", parent)));
  for (const std::string_view pid : split_at(listed, '\n')) {
    pids.push_back(static_cast<pid_t>(parse_integer(pid).value()));
  }
  return pids;
}

// The children of this test's only launcher.
inline std::vector<pid_t> launched() { return children_of(children_of(getpid()).at(0)); }

}  // namespace spillway::test
