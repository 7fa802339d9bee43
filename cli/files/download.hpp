// Copies files from a site. The site is not trusted with where they go.
#pragma once

#include "cli/files/remote.hpp"

namespace spillway::cli {

// Makes `local` a copy of `path`, as far as it is none yet. With an empty path it is the whole
// folder. It fails at its end if a file could not be fetched.
void download(Remote& remote, const std::string& path, const std::string& local, bool quiet);

}  // namespace spillway::cli
