// Makes and marks the workspace, but only once. A note in the state folder remembers that, so that
// a mark which is missing later shows that the file system is.
#pragma once

#include <string>

#include "config/config.hpp"

namespace spillway {

Result<void> set_up_workspace(const Config& config);

// Once that has worked, and with the `stand_in_mark` of that time.
void remember_workspace(const Config& config, const std::string& stand_in);

// Where root is squashed and the operator has made the tenants' folders by hand, one of those
// serves as the mark. Otherwise it is empty.
std::string stand_in_mark(const Config& config);

}  // namespace spillway
