// Writes the files of a party's own key and settings.
#pragma once

#include <sys/types.h>

#include <string>

namespace spillway::cli {

// A new key, as `path` and `path`.pub. It replaces neither.
void write_key_pair(const std::string& path);

void replace_file(const std::string& path, const std::string& text, mode_t mode);

}  // namespace spillway::cli
