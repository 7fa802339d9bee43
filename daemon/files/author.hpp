// Who posted a job.
#pragma once

#include <string>

#include "core/request/grant.hpp"

namespace spillway {

struct JobAuthor {
  std::string request_id;
  Grant grant;  // To the key that signed it. It is blank for the tenant's own.
};

}  // namespace spillway
