// Local files on their way to a site: listed and hashed first, then sent as far as the site lacks
// them.
#pragma once

#include <set>
#include <span>

#include "cli/files/remote.hpp"
#include "cli/files/sifting.hpp"

namespace spillway::cli {

struct Source {
  std::string local;
  std::string name;  // At the site. Empty to take a folder's content.
};

// A path inside the current folder keeps its place, and any other its last name.
Source source_for_job(const std::string& path);
std::string last_name(const std::string& path);

class Upload {
 public:
  // Leaves out, with a notice, `own_keys` and what could not be made safely at the site.
  Upload(std::span<const Source> sources, std::vector<std::string> own_keys, Ignores ignores,
         bool quiet);

  [[nodiscard]] const std::vector<std::string>& notices() const { return notices_; }

  struct Local {
    std::string path;
    FileEntry entry;  // Under its name at the site.
  };
  [[nodiscard]] const Local* named(const std::string& name) const;
  [[nodiscard]] bool is_named_outright(const std::string& name) const;
  void leave_out(const std::set<std::string>& names);  // Before `hash`.

  // Whether there will be something to read under that name.
  [[nodiscard]] bool has(const std::string& name) const;

  enum class Into { job, home };
  // Refuses a large upload that cannot fit from its sizes alone, before any of it is read.
  void check_room(Remote& remote, Into into) const;

  [[nodiscard]] bool is_large() const;

  void hash();  // It reads every file. All that follows needs it.
  [[nodiscard]] const Inputs& inputs() const { return inputs_; }
  // A hash of the names and contents, without the times.
  [[nodiscard]] std::string fingerprint() const {
    return whole_fingerprint_.value_or(fingerprint_);
  }
  [[nodiscard]] std::int64_t bytes_missing_at(Remote& remote) const;
  // Returns a line that says what was sent. A job's files stay packed until the job arrives.
  std::string send(Remote& remote, Into into) const;

 private:
  // Where a chunk's content is: in a file, or else it is the page `offset`.
  struct ChunkSource {
    Chunk chunk;
    const Local* file = nullptr;
    std::int64_t offset = 0;
  };

  void find(const Source& source, Ignores ignores);
  void tell_what_stays();
  void add(std::string path, FileEntry entry);
  [[nodiscard]] std::vector<Local>::const_iterator first_from(const std::string& name) const;
  void settle_links();
  [[nodiscard]] FileCall room_for_files(Into into) const;
  void reserve(Remote& remote, FileCall room) const;
  void hash_chunks();
  void add_to_page(FileListItem item);
  void close_page();
  [[nodiscard]] std::vector<const ChunkSource*> missing_at(Remote& remote) const;
  [[nodiscard]] std::string content_of(const ChunkSource& source) const;

  std::vector<std::string> own_keys_;
  bool quiet_;
  std::vector<std::string> tops_;  // The sources' names.
  std::vector<Local> found_;       // In the order of their names.
  std::vector<Local> links_;       // Until they are settled.
  std::vector<Local> ignored_;
  std::vector<ChunkSource> chunks_;
  std::vector<std::string> pages_;
  FileListPage open_page_;
  std::int64_t page_data_bytes_ = 0;
  std::size_t page_path_bytes_ = 0;
  std::int64_t weight_ = 0;
  Inputs inputs_;
  std::string fingerprint_;
  std::optional<std::string> whole_fingerprint_;  // By sizes and times, from before `leave_out`.
  std::vector<std::string> notices_;
};

}  // namespace spillway::cli
