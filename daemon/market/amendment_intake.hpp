// Judges an amendment from a market's feed. The market is not trusted with any of it.
#pragma once

#include "daemon/market/intake.hpp"

namespace spillway {

// Makes it the job's proposal, or refuses it. One that the site has met before changes nothing.
void take_amendment(Job& job, const FeedEntry& entry, const Terms& terms, const Site& site,
                    Journal& journal);

}  // namespace spillway
