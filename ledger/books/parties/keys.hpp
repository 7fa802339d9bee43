// Rotating and revoking keys. Only a party's present key can call; its earlier ones still vouch for
// what they signed.
#pragma once

#include "core/crypto/handover.hpp"
#include "ledger/books/state.hpp"

namespace spillway::ledger {

std::optional<std::string> owner_of(BooksState& books, const PublicKey& key);  // Now or ever.
Result<void> add_key(BooksState& books, const std::string& party, const PublicKey& key,
                     const std::optional<std::string>& handover = {});
Result<Party> take_handover(BooksState& books, const std::string& handover);
Lineage keys_of(BooksState& books, const std::string& party);
std::vector<std::string> handovers_of(BooksState& books, const std::string& party);

}  // namespace spillway::ledger
