// What the daemon's calls and the thread that visits the chain have in common.
#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>

#include "chain/provider/book.hpp"

namespace spillway::chain {

// The book cannot be read or written. It ends a round, and is no node's fault.
struct BookFault : std::exception {
  explicit BookFault(Error why) : error(std::move(why)) {}
  Error error;
};

struct Shared {
  explicit Shared(Book opened) : book(std::move(opened)) {}

  // Runs `work` as one transaction under the lock.
  void with_book(const std::function<void(Book&)>& work) {
    const std::scoped_lock lock(mutex);
    const auto done = book.write([&]() -> Result<void> {
      work(book);
      return {};
    });
    if (!done) throw BookFault{done.error()};
  }

  std::atomic<bool> closing = false;

  std::mutex mutex;
  std::condition_variable changed;
  Book book;
  std::optional<Offering> offering;
  bool told = false;  // The daemon has said something since the last round began.
  bool copy_was_read = false;
  bool copy_is_behind = false;
  // Unset while the open jobs are being looked at for the first time, or after an outage. Then the
  // chain's time, or the outage.
  std::optional<Result<Timestamp>> standing;

  // The deciding thread reads this, and so must not wait for the disk.
  mutable std::mutex backlog_mutex;
  Backlog backlog;
  std::string copy_problem;
};

}  // namespace spillway::chain
