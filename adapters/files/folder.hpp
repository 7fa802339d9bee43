// Work inside a folder that others can change goes one name at a time, so that it follows no link.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "adapters/files/files.hpp"

namespace spillway {

// Errors are `not_found` where its content can have caused them (a name is missing, of another kind
// or closed to its owner), and `unavailable` where the file system has.
class Folder {
 public:
  // The one path that may lead through links, which are its owner's.
  static Result<Folder> at(const std::string& path);

  // For a folder whose user must not learn where it lies. Errors that its content can have caused
  // then start their paths with `name`, here and in the folders below.
  [[nodiscard]] Folder shown_as(std::string name) &&;

  [[nodiscard]] Result<Folder> enter(const std::string& name) const;
  [[nodiscard]] Result<Folder> make(const std::string& name,
                                    mode_t mode = 0700) const;  // Or enters it.
  // These take a relative path, of which "" is this folder.
  [[nodiscard]] Result<Folder> enter_path(std::string_view path) const;
  [[nodiscard]] Result<Folder> make_path(std::string_view path) const;

  [[nodiscard]] Result<std::vector<std::string>> names() const;
  [[nodiscard]] Result<std::string> read_link(const std::string& name) const;

  // `path` is relative, and must lead through real folders to a plain file.
  [[nodiscard]] Result<Fd> open_file(std::string_view path) const;
  [[nodiscard]] Result<std::string> read(std::string_view path, std::int64_t offset,
                                         std::size_t bytes_max) const;

  // The error for `errno`.
  [[nodiscard]] std::unexpected<Error> failure(std::string_view doing, std::string_view name) const;

  [[nodiscard]] int fd() const { return fd_.get(); }
  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  using Step = Result<Folder> (*)(const Folder& outer, const std::string& name);
  [[nodiscard]] Result<Folder> descend(std::string_view path, Step step) const;

  Folder(Fd fd, std::string path, std::string shown)
      : fd_(std::move(fd)), path_(std::move(path)), shown_(std::move(shown)) {}

  Fd fd_;
  std::string path_;
  std::string shown_;
};

// "a/b/c" is "a/b" and "c".
std::pair<std::string_view, std::string> split_last(std::string_view path);

// Fewer bytes only at the file's end. Nothing, with `errno` set, for a failure.
std::optional<std::string> read_at(const Fd& file, std::int64_t offset, std::size_t bytes);

// Whether this is one name in a folder, and not a way out of it.
bool is_plain_name(std::string_view name);

}  // namespace spillway
