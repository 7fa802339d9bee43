// Changes the text of a config file, and leaves the rest of it as the operator wrote it.
#pragma once

#include "config/config.hpp"

namespace spillway {

// Both check that the new text is a valid config. Of the tenant, only its key, user and account are
// written.
Result<std::string> with_tenant(std::string text, const std::string& path, const std::string& name,
                                const Config::Tenant& tenant);
// It also takes the tenant off the partitions' lists. Lines with only a comment stay.
Result<std::string> without_tenant(const std::string& text, const std::string& path,
                                   const std::string& name);

}  // namespace spillway
