// Backing up and restoring a database that has a folder of its own.
#pragma once

#include <functional>
#include <string>

#include "adapters/sqlite/database.hpp"

namespace spillway::sqlite {

// Works beside a running writer, and never replaces a file. The copy has the version of the
// original, so the program that wrote that can restore it.
Result<void> back_up(const std::string& path, const Schema& schema, const std::string& file);

// It is a `conflict` while a program has the folder locked. `adjust` may change the copy, given its
// path, before it takes the database's place. Returns the folder to which the replaced database was
// moved, if there was one.
Result<std::string> restore(const std::string& path, const Schema& schema, const std::string& file,
                            const std::function<Result<void>(const std::string&)>& adjust = {});

}  // namespace spillway::sqlite
