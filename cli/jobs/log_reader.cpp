#include "cli/jobs/log_reader.hpp"

#include "core/base/input_limits.hpp"

namespace spillway::cli {

const ledger::Log& LogReader::read(Seconds wait) {
  last_ = must((*retry_)(
      [&] { return client_->log(name_.id, name_.task.value_or(0), stream_, offset_, wait); }));
  offset_ += last_.skipped + std::ssize(last_.data.data);
  return last_;
}

void LogReader::skip_all() { offset_ = std::int64_t{1} << 62; }

LogReader::Tail LogReader::last_lines(std::int64_t count) {
  constexpr std::int64_t growth = 16;
  const std::int64_t size = last_.size;
  for (std::int64_t window = 8 * limits::kib;; window *= growth) {
    offset_ = std::max<std::int64_t>(size - window, 0);
    const bool is_all = offset_ == 0 || window > limits::log_bytes + limits::log_end_bytes;
    Tail tail;
    do {
      if (read({}).skipped > 0) tail = {.follows_gap = true};
      tail.text += last_.data.data;
    } while (last_.more && !last_.data.data.empty() && offset_ < size);
    if (const auto start = start_of_last_lines(tail.text, count)) return {tail.text.substr(*start)};
    if (is_all || tail.follows_gap) return tail;
  }
}

std::optional<std::size_t> start_of_last_lines(std::string_view text, std::int64_t count) {
  if (count == 0) return text.size();
  if (text.ends_with('\n')) text.remove_suffix(1);
  for (; count > 0; --count) {
    const std::size_t end = text.rfind('\n');
    if (end == std::string_view::npos) return std::nullopt;
    text = text.substr(0, end);
  }
  return text.size() + 1;
}

}  // namespace spillway::cli
