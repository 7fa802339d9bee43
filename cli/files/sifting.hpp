// Which of a folder's content travels with a job.
#pragma once

#include <vector>

#include "core/transfer/file_list.hpp"

namespace spillway::cli {

// Paths start in the folder. What a folder that stays holds is not listed.
struct Sifted {
  std::vector<FileEntry> travels;  // It breaks off once it is longer than an upload may be.
  std::vector<FileEntry> stays;
  bool was_ignored = false;  // Rules would have kept all of it at home.
};

enum class Ignores { honoured, disregarded };

// What git ignores stays, as do `.git` and what a `.spillwayignore` lists. The folder itself has
// been named outright, so rules that would keep all of it at home do not count.
Sifted sift(const std::string& folder, Ignores ignores);

}  // namespace spillway::cli
