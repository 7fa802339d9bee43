// Which objects of a file make one job, and on which of its nodes each pod runs.
#pragma once

#include "adapters/kubernetes/plan.hpp"

namespace spillway::kubernetes {

// `only` names a workload or its group, as NAME or KIND/NAME. A file with one needs none.
Plan plan_job(const Objects& objects, const std::string& file, std::string_view only);

}  // namespace spillway::kubernetes
