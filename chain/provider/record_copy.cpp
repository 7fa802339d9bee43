#include "chain/provider/record_copy.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <fstream>

#include "adapters/files/files.hpp"
#include "adapters/log/log.hpp"

namespace spillway::chain {
namespace {

constexpr Seconds check_interval{10};

std::string path_of(const ProviderSettings& settings, std::string_view kind) {
  const std::string owner = fmt::format("{} {} {} {}", settings.market_id(), settings.site,
                                        settings.fees.denom, settings.currency);
  return fmt::format("{}/{:.16}.{}.jws", settings.copy_folder, sha256_hex(owner), kind);
}

std::unexpected<Error> cannot(std::string_view verb, const std::string& path) {
  return fail(Reason::unavailable, fmt::format("cannot {} {}: {}", verb, path, errno_text()));
}

// Where anyone may make folders in the workspace, a tenant could have made this one.
Result<void> check_folder(const std::string& path) {
  mkdir(path.c_str(), 0700);
  struct stat status{};
  if (lstat(path.c_str(), &status) != 0) return cannot("create", path);
  if (S_ISDIR(status.st_mode) && status.st_uid == geteuid() && (status.st_mode & 0022) == 0)
    return {};
  return fail(Reason::forbidden, path + " is not a folder that only the daemon's user can write");
}

// A last line without its end is what a crash left of a write.
std::vector<std::string> read_lines(std::istream& stream, std::size_t most) {
  std::vector<std::string> lines;
  for (std::string line; lines.size() < most && std::getline(stream, line) && !stream.eof();)
    lines.push_back(line);
  return lines;
}

}  // namespace

RecordCopy::RecordCopy(Shared& shared, const ProviderSettings& settings)
    : shared_(shared),
      settings_(settings),
      files_{{{path_of(settings, "records"), &Book::records_after, &Report::usage},
              {path_of(settings, "statements"), &Book::statements_after, &Report::statement}}} {}

void RecordCopy::run() {
  while (!shared_.closing) {
    Result<void> done = check_folder(settings_.copy_folder);
    for (File& file : files_) {
      if (done) done = synchronise(file);
    }
    // A new book must not begin a second chain beside one that it cannot read just now.
    const bool may_hold_lost_records = !done && access(settings_.copy_folder.c_str(), F_OK) == 0 &&
                                       page_after(files_.front(), 0).value_or(Lines{}).empty();
    {
      const std::scoped_lock lock(shared_.backlog_mutex);
      shared_.copy_problem =
          done ? ""
               : fmt::format(
                     "the chain's signed records have no second copy, since {}; give the "
                     "daemon's user the folder {}, with mode 0700",
                     done.error().cause, settings_.copy_folder);
    }
    std::unique_lock lock(shared_.mutex);
    if (!shared_.copy_was_read && (done || !may_hold_lost_records)) {
      shared_.copy_was_read = true;
      shared_.changed.notify_all();
    }
    shared_.changed.wait_for(lock, check_interval,
                             [&] { return shared_.closing || shared_.copy_is_behind; });
    shared_.copy_is_behind = false;
  }
}

Result<void> RecordCopy::synchronise(File& file) {
  // A purge of the workspace may have removed it.
  struct stat status{};
  if (stat(file.path.c_str(), &status) != 0 && errno != ENOENT) return cannot("read", file.path);
  if (status.st_size == file.bytes) return append(file);
  auto read = read_back(file);
  if (!read && read.error().reason != Reason::unavailable) {
    const std::string aside = file.path + ".differs-" + random_hex(4);
    if (rename(file.path.c_str(), aside.c_str()) != 0) return cannot("move", file.path);
    log::warn("{}; the copy is kept as {}, and a new one begins", read.error().cause, aside);
    read = read_back(file);
  }
  if (!read) file.bytes = -1;
  return read ? append(file) : read;
}

Result<RecordCopy::Lines> RecordCopy::page_after(const File& file, std::int64_t seq) {
  const std::scoped_lock lock(shared_.mutex);
  return shared_.book.read([&] { return Result<Lines>{(shared_.book.*file.page_after)(seq)}; });
}

// Compares the lines that both have, and gives the book the rest.
Result<void> RecordCopy::read_back(File& file) {
  file.lines = file.bytes = 0;
  std::ifstream stream{file.path};
  if (!stream) return errno == ENOENT ? Result<void>{} : cannot("read", file.path);
  while (!shared_.closing) {
    const auto held = page_after(file, file.lines);
    if (!held) return fail(held.error());
    const Lines lines = read_lines(stream, held->empty() ? limits::report_batch : held->size());
    if (stream.bad()) break;
    if (lines.empty())
      return truncate(file.path.c_str(), file.bytes) == 0 ? Result<void>{}
                                                          : cannot("write", file.path);
    if (held->empty()) {
      if (auto given = give_back(file, lines); !given) return given;
      log::warn("took {} lines that chain.db lacked back from {}", lines.size(), file.path);
    } else if (!std::equal(lines.begin(), lines.end(), held->begin())) {
      return fail(Reason::conflict, file.path + " differs from the records in chain.db");
    }
    file.lines += std::ssize(lines);
    for (const std::string& line : lines) file.bytes += std::ssize(line) + 1;
  }
  return cannot("read", file.path);
}

Result<void> RecordCopy::give_back(const File& file, const Lines& lines) {
  const std::scoped_lock lock(shared_.mutex);
  return shared_.book.write([&]() -> Result<void> {
    for (const std::string& line : lines) {
      Report report;
      report.*file.field = line;
      if (auto taken = shared_.book.take_signed(report, false, settings_.rate); !taken)
        return taken;
    }
    return {};
  });
}

Result<void> RecordCopy::append(File& file) {
  while (!shared_.closing) {
    const auto page = page_after(file, file.lines);
    if (!page) return fail(page.error());
    if (page->empty()) break;
    const std::string text = fmt::format("{}\n", fmt::join(*page, "\n"));
    const Fd out{open(file.path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600)};
    if (!out || !write_fully(out.get(), text) || fdatasync(out.get()) != 0)
      return cannot("write", file.path);
    file.lines += std::ssize(*page);
    file.bytes += std::ssize(text);
  }
  return {};
}

}  // namespace spillway::chain
