// The four kinds that make pods: Pod, Job, JobSet and LeaderWorkerSet.
#pragma once

#include "adapters/kubernetes/plan.hpp"

namespace spillway::kubernetes {

// The Pod itself, or the object's first pod template. Absent for any other kind.
Field first_template(const Object& object);

// Adds its pods as roles. It may make the plan a gang, or an array.
void add_workload(Plan& plan, const Object& object, const Objects& objects);

}  // namespace spillway::kubernetes
