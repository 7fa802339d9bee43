#include "cli/files/git.hpp"

#include <fmt/core.h>
#include <spawn.h>
#include <sys/wait.h>

#include <algorithm>
#include <cstdio>
#include <fstream>
#include <memory>

#include "adapters/files/folder.hpp"
#include "cli/framework/programs.hpp"
#include "core/base/input_limits.hpp"
#include "core/base/text.hpp"

namespace spillway::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t answer_bytes_max = 256 * limits::mib;
constexpr std::size_t ignore_file_bytes_max = limits::mib;
constexpr const char* way_round = "or send everything, with --no-ignore";

// Below it, each folder has its whole path.
constexpr const char* work_tree = "tree";

class Scrap {
 public:
  explicit Scrap(std::string_view content = {}) {
    if (!file_ || !write_fully(fd(), content) || lseek(fd(), 0, SEEK_SET) != 0)
      throw Failure{Reason::unavailable, "cannot write a temporary file: " + errno_text()};
  }
  [[nodiscard]] int fd() const { return fileno(file_.get()); }
  [[nodiscard]] std::string content() const {
    lseek(fd(), 0, SEEK_SET);
    return must(read_to_end(fd(), "git's answer", answer_bytes_max));
  }

 private:
  std::unique_ptr<FILE, int (*)(FILE*)> file_{std::tmpfile(), std::fclose};
};

// A hook's variables would point git at another repository.
std::vector<std::string> environment_for_git() {
  std::vector<std::string> kept;
  for (char* const* each = environ; *each != nullptr; ++each) {
    const std::string_view entry = *each;
    if (!entry.starts_with("GIT_") || entry.starts_with("GIT_CONFIG")) kept.emplace_back(entry);
  }
  return kept;
}

Paths run_git(const fs::path& folder, std::vector<std::string> words, std::string_view input = {}) {
  words.insert(words.begin(), {"git", "-C", folder, "-c", "core.fsmonitor="});
  std::vector<std::string> variables = environment_for_git();
  const std::array streams{Scrap{input}, Scrap{}, Scrap{}};
  posix_spawn_file_actions_t actions{};
  posix_spawn_file_actions_init(&actions);
  for (int number = 0; const Scrap& stream : streams)
    posix_spawn_file_actions_adddup2(&actions, stream.fd(), number++);
  pid_t pid = 0;
  const int problem = posix_spawnp(&pid, "git", &actions, nullptr, argv_of(words).data(),
                                   argv_of(variables).data());
  posix_spawn_file_actions_destroy(&actions);
  if (problem != 0) {
    errno = problem;
    throw Failure{Reason::unavailable, "cannot run git, to tell what is ignored: " + errno_text(),
                  fmt::format("install it, {}", way_round)};
  }
  int status = -1;
  while (waitpid(pid, &status, 0) < 0 && errno == EINTR) continue;
  // It exits with 1 if no path matches.
  if (!WIFEXITED(status) || WEXITSTATUS(status) > 1) {
    const std::string complaint = streams[STDERR_FILENO].content();
    throw Failure{Reason::invalid,
                  fmt::format("git cannot tell what is ignored in {}: {}", folder.string(),
                              complaint.substr(0, complaint.find('\n'))),
                  fmt::format("mend that, {}", way_round)};
  }
  const std::string answer = streams[STDOUT_FILENO].content();
  Paths paths;
  for (std::string_view path : split_at(answer, '\0')) {
    if (path.starts_with("./")) path.remove_prefix(2);
    if (!path.empty()) paths.emplace(path);
  }
  return paths;
}

}  // namespace

Paths tracked_by_git(const fs::path& top) { return run_git(top, {"ls-files", "-z"}); }

// With the index, git would take time in its size for each path.
Paths matched_by_git(const fs::path& top, const Paths& paths) {
  std::string input;
  for (const std::string& path : paths) input += "./" + path + '\0';  // A ':' could start magic.
  return run_git(top, {"check-ignore", "--no-index", "--stdin", "-z"}, input);
}

IgnoreFiles::~IgnoreFiles() {
  std::error_code gone;
  if (!repository_.empty()) fs::remove_all(repository_, gone);
}

std::string IgnoreFiles::patterns_in(const fs::path& folder) const {
  const fs::path file = folder / name_;
  if (std::error_code absent; !is_regular_file(file, absent)) return {};
  const std::string patterns = must(read_file(file, ignore_file_bytes_max));
  // To git, lines that end in a bare carriage return are one pattern that matches nothing.
  if (!patterns.contains('\0') && (patterns.contains('\n') || !patterns.contains('\r')))
    return std::string{without_bom(patterns)};
  throw Failure{Reason::invalid, file.string() + " is not plain text",
                "save it as UTF-8, with Unix or Windows line ends"};
}

void IgnoreFiles::read_in(const fs::path& folder) { add(folder, patterns_in(folder)); }

void IgnoreFiles::pass_down(const fs::path& folder, const fs::path& inner) {
  const std::string all = patterns_in(folder);
  std::string patterns;
  for (const std::string_view line : split_at(all, '\n')) {
    if (trimmed(line).find_first_not_of("*/") != std::string_view::npos) (patterns += line) += '\n';
  }
  add(inner, patterns);
}

void IgnoreFiles::add(const fs::path& folder, const std::string& patterns) {
  if (patterns.empty()) return;
  if (repository_.empty()) {
    repository_ = fs::temp_directory_path() / ("spillway-" + random_hex(8));
    must(must(Folder::at(repository_.parent_path())).make(repository_.filename()));
    run_git(repository_, {"init", "--template="});
    run_git(repository_, {"config", "core.excludesFile", "/dev/null"});
  }
  expect_folder(folder);
  const fs::path copy = repository_ / work_tree / folder.relative_path() / ".gitignore";
  if (std::ofstream{copy, std::ios::app} << patterns << '\n' << std::flush) return;
  throw Failure{Reason::unavailable, "cannot write " + copy.string(),
                "set TMPDIR to a folder with room"};
}

void IgnoreFiles::expect_folder(const fs::path& folder) const {
  if (!repository_.empty()) create_directories(repository_ / work_tree / folder.relative_path());
}

Paths IgnoreFiles::matched(const Paths& paths) const {
  if (repository_.empty() || paths.empty()) return {};
  Paths asked;
  for (const std::string& path : paths) asked.insert(work_tree + path);
  Paths found;
  for (const std::string& path : matched_by_git(repository_, asked))
    found.insert(path.substr(std::string_view{work_tree}.size()));
  return found;
}

}  // namespace spillway::cli
