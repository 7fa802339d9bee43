// What the files of the books share. The functions in their headers are for use inside a
// transaction, unless they say otherwise.
#pragma once

#include <array>
#include <map>
#include <stdexcept>

#include "ledger/books/books.hpp"

namespace spillway::ledger {

// A site as this boot knows it.
struct SiteState {
  Ticks heard_at;
  std::int64_t handed_through = 0;            // The site may have seen its jobs up to this id.
  std::pair<std::string, Offering> offering;  // The last that was read, and its text.
  std::string trouble;                        // As its offering has it.
  bool has_followed = false;  // It has read its feed, so it has handed back what the books lack.
  std::optional<std::string> daemon;
  Ticks daemon_heard_at{};
  std::int64_t feed_read_through = 0;  // The site has journaled the entries up to this position.
  std::int64_t feed_pruned_through = 0;
  Ticks feed_prune_at{};
  // So that a site that only waits costs no statement.
  std::optional<std::string> feed_end;  // The cursor past which it has nothing.
  std::optional<Millis> saved_silence;  // Unless it is not known what the store has.
};

// A task whose log the site was lately asked for.
struct LogWatch {
  Ticks asked_at;
  std::array<std::optional<std::int64_t>, 2> file_size;  // By stream, as the site since found it.
};

struct BooksState {
  Store& store;
  const Clock& clock;
  Settings settings;
  std::string id;
  std::int64_t first_new_job = 1;
  Millis running_less_ticks{};
  Listener listener;
  std::map<std::string, SiteState> sites;
  std::map<std::pair<std::int64_t, TaskIndex>, LogWatch> log_watches;
  std::map<std::string, Timestamp> unsaved_contacts;  // By party.
  Ticks contacts_saved_at{};
  std::pair<Digest, std::vector<TaskIndex>> last_array;  // Expanded once for a run of reports.
};

// Counted from 1970, in UTC.
inline std::int64_t today(const BooksState& books) {
  return std::chrono::floor<std::chrono::days>(books.clock.now()).time_since_epoch().count();
}

// Reads a document that the books wrote themselves.
template <class T>
T stored(std::string_view text) {
  auto value = from_json<T>(text);
  if (!value) throw std::runtime_error("the database holds a damaged row: " + value.error().cause);
  return std::move(*value);
}

// A bad signature inside a call is bad input: the caller itself was authenticated.
Error as_bad_document(std::string_view what, Error error);

}  // namespace spillway::ledger
