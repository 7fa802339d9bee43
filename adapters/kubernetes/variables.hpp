// A container's environment, and $(NAME).
#pragma once

#include "adapters/kubernetes/plan.hpp"

namespace spillway::kubernetes {

Texts read_variables(const Field& container, const Identity& identity, const Objects& objects);

// The field's text, with $(NAME) filled in as Kubernetes does: in one pass, leaving what is
// unknown.
Text expanded(const Field& field, const Texts& variables);

}  // namespace spillway::kubernetes
