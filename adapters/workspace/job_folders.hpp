// A job's folder belongs to the first job that ran in it, and its reruns share it. In `control`:
//
//   FIRST/inputs/HASH     each page of a file list that was put into the folder
//   FIRST/sharers/RERUN   each rerun that has not expired
//   FIRST/expired         the first job has, so the folder goes with its last sharer
//   RERUN/shares          a link that holds FIRST
#pragma once

#include "adapters/files/folder.hpp"

namespace spillway::workspace {

// With it, a restored journal does not unpack over what the job has since written.
inline constexpr const char* staged_mark = "staged";

// The name under `jobs` of the folder that this job works in.
std::string folder_used_by(const Folder& scratch, const std::string& name);

// It is `not_found` if the first job's folder is gone.
Result<Folder> share_folder(const Folder& scratch, const std::string& rerun,
                            const std::string& first);

// Once the job's retention is over. It is safe to repeat.
Result<void> release_folder(const Folder& scratch, const std::string& name);

Result<void> keep_input_page(const Folder& scratch, const std::string& name,
                             const std::string& hash);

struct InputPage {
  std::string text;  // Empty past the last.
  bool more = false;
};
// In the order of their hashes. It is `not_found` if the folder got inputs, and their list is gone.
Result<InputPage> input_page_after(const Folder& scratch, const std::string& name,
                                   const std::string& hash);

}  // namespace spillway::workspace
