// Nothing else may be defined here, or the linker would take this file into the simulator too.
#include "daemon/job/guard.hpp"

namespace spillway {

bool is_on(Guard) { return true; }

}  // namespace spillway
