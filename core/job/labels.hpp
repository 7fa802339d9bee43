// Names that a tenant gave to sbatch. They decide nothing at a site, and only select the job later.
#pragma once

#include <string>

#include "core/base/json.hpp"

namespace spillway {

struct Labels {
  std::string account;
  std::string clusters;  // A list, as is the next.
  std::string partition;
  std::string qos;
  std::string wckey;
  std::string comment;
  bool operator==(const Labels&) const = default;
};
void describe(Json& json, Labels& labels);

// Each printable, and cut to the length of a job's name.
Labels within_limits(Labels labels);

}  // namespace spillway
