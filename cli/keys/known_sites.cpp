#include "cli/keys/known_sites.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

#include "adapters/files/files.hpp"
#include "core/base/input_limits.hpp"
#include "core/base/text.hpp"

namespace spillway::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t keys_max = 1000;
constexpr off_t log_bytes = 2 * limits::mib;  // One older log is kept too.

std::unexpected<Error> unwritable(const std::string& path) {
  return fail(Reason::unavailable, fmt::format("cannot write {}: {}", path, errno_text()),
              "set XDG_STATE_HOME to a folder that you can write");
}

Result<void> publish(const fs::path& path, std::string_view text) {
  fs::path folder;
  for (const fs::path& name : path.parent_path()) {
    folder /= name;
    if (mkdir(folder.c_str(), 0700) != 0 && access(folder.c_str(), F_OK) != 0) break;
  }
  const std::string draft = fmt::format("{}.{}.part", path.string(), random_hex(8));
  if (auto written = write_new_file(draft, text, 0644); !written) {
    return fail(Reason::unavailable, written.error().cause, unwritable(path).error().fix);
  }
  Result<void> done;
  if (link(draft.c_str(), path.c_str()) != 0) {
    // Some file systems have no links.
    done = errno == EEXIST ? fail(Reason::conflict, path.string() + " exists")
                           : write_new_file(path, text, 0644);
  }
  unlink(draft.c_str());
  return done;
}

// A fault of the disk must not pass for a site that is new.
Result<bool> exists(const std::string& path) {
  if (access(path.c_str(), F_OK) == 0) return true;
  if (errno == ENOENT || errno == ENOTDIR || errno == EACCES) return false;
  return fail(Reason::internal, fmt::format("cannot read {}: {}", path, errno_text()),
              "check that its file system is mounted");
}

Result<void> set_mark(const std::string& path, bool is_set) {
  if (!is_set)
    return unlink(path.c_str()) == 0 || errno == ENOENT ? Result<void>{} : unwritable(path);
  const auto made = access(path.c_str(), F_OK) == 0 ? Result<void>{} : publish(path, "");
  return made || made.error().reason == Reason::conflict ? Result<void>{} : made;
}

void append_to(const std::string& path, std::string_view text) {
  const Fd log{open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600)};
  if (log && write_fully(log.get(), text) && lseek(log.get(), 0, SEEK_CUR) > log_bytes)
    rename(path.c_str(), (path + ".1").c_str());
}

}  // namespace

Result<KnownSites> KnownSites::open(const std::string& folder, std::string url,
                                    const std::function<std::string()>& ledger_id) {
  while (url.ends_with('/')) url.pop_back();
  const std::string pointer = fmt::format("{}/urls/{}", folder, sha256_hex(lower_case(url)));
  const auto at = [&](std::string_view name) {
    return KnownSites{fmt::format("{}/ledgers/{:.32}", folder, name)};
  };
  const auto seen = exists(pointer);
  if (!seen) return fail(seen.error());
  if (!*seen) {
    const std::string name = sha256_hex(ledger_id());
    if (const auto made = publish(pointer, name + "\n");
        made || made.error().reason != Reason::conflict)
      return at(name);
  }
  const auto text = read_file(pointer, limits::kib);
  if (!text) return fail(text.error());
  if (const auto name = trimmed(without_bom(*text)); is_sha256(name)) return at(name);
  return fail(Reason::invalid, pointer + " is damaged", "remove it");
}

std::vector<std::string> KnownSites::names() const {
  std::vector<std::string> found;
  std::error_code none;
  for (const auto& entry : fs::directory_iterator{folder_, none}) {
    if (entry.is_directory(none)) found.push_back(entry.path().filename());
  }
  std::ranges::sort(found);
  return found;
}

std::string KnownSites::key_file(const std::string& site, std::int64_t number) const {
  return fmt::format("{}/{}/{}.pub", folder_, site, number);
}

Result<std::optional<KnownSite>> KnownSites::find(const std::string& site) const {
  if (auto plain = check_party_name(site); !plain) return fail(plain.error());
  KnownSite known;
  for (; known.keys < keys_max; ++known.keys) {
    const auto more = exists(key_file(site, known.keys + 1));
    if (!more) return fail(more.error());
    if (!*more) break;
  }
  if (known.keys == 0) return std::nullopt;
  const auto key = read_public_key(key_file(site, known.keys));
  if (!key) {
    return fail(
        key.error().reason, key.error().cause,
        fmt::format("remove the folder {}/{}, and accept the site's key anew", folder_, site));
  }
  const auto signs = exists(fmt::format("{}/{}/signs", folder_, site));
  if (!signs) return fail(signs.error());
  return KnownSite{*key, known.keys, *signs,
                   exists(fmt::format("{}/{}/home", folder_, site)).value_or(false)};
}

Result<void> KnownSites::add_key(const std::string& site, std::int64_t number,
                                 const PublicKey& key) const {
  if (number <= keys_max) return publish(key_file(site, number), key.pem());
  return fail(Reason::too_large, fmt::format("site '{}' has had {} keys", site, keys_max),
              fmt::format("remove the folder {}/{}", folder_, site));
}

Result<void> KnownSites::set_signs(const std::string& site, bool signs) const {
  return set_mark(fmt::format("{}/{}/signs", folder_, site), signs);
}

void KnownSites::note_home(const std::string& site, bool has_data) const {
  std::ignore = set_mark(fmt::format("{}/{}/home", folder_, site), has_data);
}

// Each entry has both its ends marked, so one that a full disk cut short counts as absent.
void KnownSites::note_job(const std::string& id, const std::string& place) const {
  append_to(folder_ + "/jobs.log", fmt::format("\n{} {} ;", printable(id), place));
}

void KnownSites::note_fetched(const std::vector<std::string>& marks) const {
  append_to(folder_ + "/fetched.log", fmt::format("\n{}", fmt::join(marks, "\n")));
}

std::unordered_set<std::string> KnownSites::fetched() const {
  std::unordered_set<std::string> marks;
  for (const char* name : {"/fetched.log", "/fetched.log.1"}) {
    const std::string log = read_file(folder_ + name, 2 * log_bytes).value_or("");
    for (const std::string_view mark : split_at(log, '\n')) marks.emplace(mark);
  }
  return marks;
}

std::optional<std::string> KnownSites::place_of(const std::string& id) const {
  const std::string start = fmt::format("\n{} ", id);
  for (const char* name : {"/jobs.log", "/jobs.log.1"}) {
    const std::string log = read_file(folder_ + name, 2 * log_bytes).value_or("");
    const std::size_t at = log.rfind(start);
    if (at == std::string::npos) continue;
    const std::string_view rest = std::string_view{log}.substr(at + start.size());
    const std::string_view entry = trimmed(rest.substr(0, rest.find('\n')));
    if (entry.ends_with(" ;")) return std::string{entry.substr(0, entry.size() - 2)};
  }
  return std::nullopt;
}

}  // namespace spillway::cli
