// The keys for invoices: who issues them, who pays, and their tax.
#pragma once

#include "adapters/toml/reader.hpp"
#include "config/config.hpp"

namespace spillway::settings {

Keys legal_keys(LegalEntity& into);
Reader billing(Config& into);

}  // namespace spillway::settings
