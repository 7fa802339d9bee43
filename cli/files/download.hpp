// Copies files from a site. The site is not trusted with where they go.
#pragma once

#include "cli/files/job_inputs.hpp"

namespace spillway::cli {

struct Fetching {
  std::string path;  // At the site. Empty for the whole folder.
  std::string local;
  bool quiet = false;
  const KnownSites* memory = nullptr;  // Without it, each local file counts as the tenant's work.

  // For a job's folder.
  std::string job;
  std::string folder;  // Its name at the site, by which absolute links into it are known.
  JobInputs inputs;
  bool with_inputs = true;  // Else only those come that a result's link leads to.
  bool only_news = false;  // What was fetched before and has been changed here does not come again.
};

// Makes `local` a copy of `path`, as far as it is none yet and nothing is lost by it. It fails at
// its end if a file could not be fetched.
void download(Remote& remote, const Fetching& fetching);

}  // namespace spillway::cli
