#include "cli/files/local_files.hpp"

#include <fmt/core.h>

#include <climits>

#include "adapters/files/tree.hpp"
#include "core/base/input_limits.hpp"
#include "core/base/text.hpp"

namespace spillway::cli {
namespace {

using Marks = std::unordered_set<std::string>;

constexpr std::size_t notes_per_write = 256;

std::string with_ending(const std::string& path, const std::string& ending) {
  const std::string name = split_last(path).second;
  const std::string folder = path.substr(0, path.size() - name.size());
  if (name.size() + ending.size() <= NAME_MAX) return path + ending;
  return fmt::format("{}{}-{:.8}{}", folder, shortened(name, NAME_MAX / 2), sha256_hex(name),
                     ending);
}

}  // namespace

std::optional<FileEntry> LocalFiles::find(const std::string& name) const {
  const auto found = is_plain_path(name) ? entry_at(root_, name) : fail(Error{});
  return found ? std::optional{*found} : std::nullopt;
}

std::string LocalFiles::mark_of(const FileEntry& entry) const {
  return sha256_hex(fmt::format("{}/{}\n{} {} {}", whole_path_, entry.path.data, entry.size,
                                entry.kind == FileKind::file ? entry.modified_ns : 0,
                                entry.target.data))
      .substr(0, 20);
}

void LocalFiles::note_fetched(const FileEntry& entry) {
  notes_.push_back(mark_of(entry));
  if (fetched_) fetched_->insert(notes_.back());
  if (notes_.size() >= notes_per_write) save_notes();
}

void LocalFiles::save_notes() {
  if (fetching_.memory == nullptr || notes_.empty()) return;
  fetching_.memory->note_fetched(notes_);
  notes_.clear();
}

bool LocalFiles::was_fetched(const FileEntry& entry) {
  if (!fetched_) {
    fetched_ = fetching_.memory != nullptr ? fetching_.memory->fetched() : Marks{};
    fetched_->insert(notes_.begin(), notes_.end());
  }
  return fetched_->contains(mark_of(entry));
}

void LocalFiles::tell(const std::string& text) {
  progress_.clear();
  say(text);
}

bool LocalFiles::is_in_own_folder(const Arrival& arrival) {
  const std::string& name = arrival.name;
  if (!own_folder_.empty() && name.starts_with(own_folder_ + "/")) return true;
  if (fetching_.job.empty() || name.empty()) return false;
  // A `.git` that was sent is not listed itself, unless it is wanted too.
  const std::size_t git = ("/" + lower_case(name) + "/").find("/.git/");
  if (git == std::string::npos && arrival.at_site.kind != FileKind::folder) return false;
  const std::string folder = git == std::string::npos ? name : name.substr(0, git + 4);
  const FileEntry made{.path = {folder}, .kind = FileKind::folder, .target = {fetching_.folder}};
  if (!find(folder)) {
    note_fetched(made);
    return false;
  }
  if ((git == std::string::npos && !find(folder + "/pyvenv.cfg")) || was_fetched(made))
    return false;
  own_folder_ = folder;
  tell(fmt::format("your {} is left as it is; fetch into another folder to get the job's", folder));
  return true;
}

LocalFiles::Need LocalFiles::plan(Arrival& arrival) {
  const std::string& name = arrival.name;
  const FileEntry coming = arrival.as(name);
  arrival.place = name;
  const auto local = find(name);
  if (!local || local->kind == FileKind::folder) return Need::transfer;
  if (is_copy_of(coming, *local)) return Need::is_there;
  const JobInputs& inputs = fetching_.inputs;
  if (inputs.may_be_untouched(arrival.at_site)) {
    if (inputs.is_as_sent(arrival.at_site.path.data, root_, *local)) return Need::is_there;
    tell(fmt::format("your {} stays, since the job has only what was sent", name));
    return Need::none;
  }
  if (fetching_.only_news && was_fetched(coming) && !was_fetched(*local)) {
    tell(fmt::format("your {} stays, since you have changed it after it was fetched", name));
    return Need::none;
  }
  arrival.place = with_ending(name, fetching_.job.empty() ? ".new" : ".job-" + fetching_.job);
  return Need::transfer;
}

void LocalFiles::make_way(const Arrival& arrival) {
  const auto there = find(arrival.place);
  if (there && there->kind != FileKind::folder && !is_copy_of(arrival.at_site, *there) &&
      !was_fetched(*there))
    keep_aside(arrival.place);
}

bool LocalFiles::are_alike(const FileEntry& first, const FileEntry& second) const {
  if (first.kind != second.kind || first.size != second.size || first.target != second.target)
    return false;
  for (std::int64_t offset = 0; offset < first.size; offset += limits::chunk_bytes) {
    const auto piece = root_.read(first.path.data, offset, limits::chunk_bytes);
    if (!piece || root_.read(second.path.data, offset, limits::chunk_bytes) != *piece) return false;
  }
  return true;
}

void LocalFiles::rename(const std::string& from, const std::string& to) const {
  if (renameat(root_.fd(), from.c_str(), root_.fd(), to.c_str()) != 0)
    throw Failure{root_.failure("rename", from).error()};
}

void LocalFiles::keep_aside(const std::string& name) {
  std::string spare = with_ending(name, "~");
  while (find(spare)) spare = with_ending(spare, "~");
  rename(name, spare);
  tell(fmt::format("your {} differs from the site's, and is kept as {}", name, spare));
}

void LocalFiles::settle(const Arrival& arrival) {
  const auto& [at_site, name, place] = arrival;
  const FileEntry come = arrival.as(place);
  const auto local = place == name ? std::nullopt : find(name);
  const JobInputs& inputs = fetching_.inputs;
  const bool is_only_here = local && !was_fetched(*local) && !are_alike(*local, come) &&
                            !inputs.is_as_sent(at_site.path.data, root_, *local);
  if (is_only_here && inputs.is_as_sent(at_site.path.data, root_, come)) {
    unlinkat(root_.fd(), place.c_str(), 0);  // The job has changed only its time.
    return;
  }
  // A hidden file is most often a setting of this machine, or a secret.
  const bool is_hidden = !fetching_.job.empty() && ("/" + name).contains("/.");
  if (is_only_here && (is_hidden || inputs.has(at_site.path.data))) {
    note_fetched(come);
    return tell(fmt::format(
        "both you and the job have changed {}: yours stays, and the job's is {}", name, place));
  }
  if (is_only_here) keep_aside(name);
  if (place != name) rename(place, name);
  note_fetched(arrival.as(name));
}

}  // namespace spillway::cli
