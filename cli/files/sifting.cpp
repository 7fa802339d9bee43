#include "cli/files/sifting.hpp"

#include <algorithm>
#include <list>

#include "adapters/files/tree.hpp"
#include "cli/files/git.hpp"
#include "cli/framework/command.hpp"
#include "core/base/input_limits.hpp"
#include "core/base/text.hpp"

namespace spillway::cli {
namespace {

namespace fs = std::filesystem;

bool is_repository(const fs::path& folder) {
  std::error_code absent;
  return is_regular_file(folder / ".git", absent) || is_directory(folder / ".git/objects", absent);
}

bool is_within(const fs::path& path, const fs::path& folder) {
  return std::ranges::mismatch(folder, path).in1 == folder.end();
}

// A download keeps a second version of a file as NAME~ or NAME.job-ID, which no pattern may match.
std::string original_of(std::string path) {
  path.erase(path.find_last_not_of('~') + 1);
  const std::size_t ending = path.rfind(".job-");
  if (ending != std::string::npos && parse_integer(path.substr(ending + 5))) path.erase(ending);
  return path;
}

struct Repository {
  fs::path top;
  Paths tracked = tracked_by_git(top);

  [[nodiscard]] bool tracks(const std::string& path) const {
    const auto below = tracked.lower_bound(path + "/");
    return tracked.contains(path) || (below != tracked.end() && below->starts_with(path + "/"));
  }
};

// The rules of the folders that have been entered. All paths are whole ones.
class Rules {
 public:
  // Returns the repository of what the folder holds, if any.
  const Repository* enter(const fs::path& folder, const Repository* outer) {
    const Repository* inner = is_repository(folder) ? &repositories_.emplace_back(folder) : outer;
    own_.read_in(folder);
    if (inner == nullptr) stray_.read_in(folder);
    return inner;
  }

  void pass_down(const fs::path& folder, const fs::path& inner) {
    own_.pass_down(folder, inner);
    stray_.pass_down(folder, inner);
  }

  void ask_about(const fs::path& path, bool is_folder, const Repository* repository) {
    asked_[repository].insert(path);
    if (!is_folder) return;
    own_.expect_folder(path);
    stray_.expect_folder(path);
  }

  // Of those asked about since the last time.
  Paths ignored() {
    Paths found;
    Paths all;
    for (auto& [repository, paths] : std::exchange(asked_, {})) {
      found.merge(repository == nullptr ? stray_.matched(paths) : ignored_in(*repository, paths));
      all.merge(paths);
    }
    found.merge(own_.matched(all));
    for (const std::string& path : all) {
      if (path.ends_with("/.git") || found.contains(original_of(path))) found.insert(path);
    }
    return found;
  }

 private:
  static Paths ignored_in(const Repository& repository, const Paths& paths) {
    Paths untracked;
    for (const fs::path path : paths) {
      std::string inner = path.lexically_relative(repository.top);
      if (!repository.tracks(inner)) untracked.insert(std::move(inner));
    }
    Paths found;
    if (untracked.empty()) return found;
    for (const std::string& inner : matched_by_git(repository.top, untracked))
      found.insert(repository.top / inner);
    return found;
  }

  IgnoreFiles own_{".spillwayignore"};
  IgnoreFiles stray_{".gitignore"};  // Outside any repository.
  std::list<Repository> repositories_;
  std::map<const Repository*, Paths> asked_;
};

// Where the rules for a folder begin.
fs::path top_above(const fs::path& folder) {
  fs::path named = is_within(folder, fs::current_path()) ? fs::current_path() : folder;
  for (fs::path above = named; above.has_relative_path(); above = above.parent_path()) {
    if (is_repository(above)) return above;
  }
  return named;
}

// A level at a time, so git runs a few times in all, and no ignored folder is read.
class Sieve {
 public:
  explicit Sieve(const std::string& folder)
      : root_(must(Folder::at(folder))), path_(fs::canonical(folder)) {}

  Sifted run() {
    Sifted sifted;
    std::vector<Found> level{{{.kind = FileKind::folder}, enter_from_above()}};
    sifted.was_ignored = was_ignored_;
    while (!level.empty() && std::ssize(sifted.travels) <= limits::files_sent) {
      std::vector<Found> inner = content_of(level);
      const Paths ignored = rules_->ignored();
      level.clear();
      for (Found& each : inner) {
        const bool stays = ignored.contains(path_ / each.entry.path.data);
        each.entry.closed |= !is_plain_path(each.entry.path.data);
        if (!stays && each.entry.kind == FileKind::folder && !each.entry.closed)
          level.push_back(each);
        (stays ? sifted.stays : sifted.travels).push_back(std::move(each.entry));
      }
    }
    return sifted;
  }

 private:
  struct Found {
    FileEntry entry;
    const Repository* repository = nullptr;
  };

  const Repository* enter_from_above() {
    const Repository* repository = nullptr;
    fs::path above = top_above(path_);
    std::vector<fs::path> passed;
    for (const fs::path& name : path_.lexically_relative(above)) {
      if (above == path_) break;
      repository = rules_->enter(above, repository);
      passed.push_back(above);
      above /= name;
      rules_->ask_about(above, true, repository);
      if (rules_->ignored().empty()) continue;
      rules_.emplace();
      repository = nullptr;
      // Whoever merely works in an ignored folder still wants its secrets to stay.
      if (is_within(fs::current_path(), above)) {
        for (const fs::path& outer : passed) rules_->pass_down(outer, above);
      } else {
        was_ignored_ = true;
      }
    }
    return repository;
  }

  std::vector<Found> content_of(const std::vector<Found>& folders) {
    std::vector<Found> content;
    for (const Found& outer : folders) {
      const std::string& name = outer.entry.path.data;
      const Repository* repository =
          rules_->enter(name.empty() ? path_ : path_ / name, outer.repository);
      must(walk_tree(
          must(root_.enter_path(name)), {.recursive = false}, [&](FileEntry entry, const Folder&) {
            if (!name.empty()) entry.path.data.insert(0, name + "/");
            rules_->ask_about(path_ / entry.path.data, entry.kind == FileKind::folder, repository);
            content.push_back({std::move(entry), repository});
            return true;
          }));
    }
    return content;
  }

  Folder root_;
  fs::path path_;
  bool was_ignored_ = false;
  std::optional<Rules> rules_{std::in_place};
};

Sifted all_of(const std::string& folder) {
  Sifted sifted;
  must(walk_tree(must(Folder::at(folder)), {}, [&](const FileEntry& entry, const Folder&) {
    sifted.travels.push_back(entry);
    return std::ssize(sifted.travels) <= limits::files_sent;
  }));
  return sifted;
}

bool is_shown_file(const FileEntry& entry) {
  return entry.kind != FileKind::folder && !split_last(entry.path.data).second.starts_with('.');
}

}  // namespace

Sifted sift(const std::string& folder, Ignores ignores) {
  if (ignores == Ignores::disregarded) return all_of(folder);
  Sifted sifted = Sieve{folder}.run();
  // As with `data/*` in the rules, or with a virtual environment's own `.gitignore`.
  const bool is_emptied = std::ranges::none_of(sifted.travels, is_shown_file) &&
                          std::ranges::any_of(sifted.stays, [](const FileEntry& entry) {
                            return !split_last(entry.path.data).second.starts_with('.');
                          });
  const bool is_a_project =
      is_repository(folder) || is_within(fs::current_path(), fs::canonical(folder));
  if (!is_emptied || is_a_project) return sifted;
  sifted = all_of(folder);
  std::erase_if(sifted.travels, [](const FileEntry& entry) {
    return ("/" + entry.path.data + "/").contains("/.git/");
  });
  sifted.was_ignored = true;
  return sifted;
}

}  // namespace spillway::cli
