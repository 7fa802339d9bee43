// Each line of an input goes to every parser of one value.
#include <algorithm>
#include <functional>

#include "adapters/kubernetes/quantity.hpp"
#include "adapters/sbatch/conditions.hpp"
#include "adapters/sbatch/dates.hpp"
#include "adapters/sbatch/values.hpp"
#include "core/base/byte_sizes.hpp"
#include "core/base/input_limits.hpp"
#include "core/billing/period.hpp"
#include "core/job/containers.hpp"
#include "tests/fuzz/target.hpp"

namespace spillway::fuzz {
namespace {

constexpr Timestamp now{Seconds{1'800'000'000}};

void try_sbatch_numbers(std::string_view text) {
  using namespace sbatch;
  if (const auto count = parse_count(text); accepted(count)) {
    require(*count > 0 && parse_count(std::to_string(*count)) == count, "a count", text);
  }
  if (const auto nodes = parse_nodes(text); accepted(nodes)) {
    require(nodes->least > 0 && (!nodes->most || nodes->most > nodes->least), "a range", text);
  }
  if (const auto minutes = parse_minutes(text); accepted(minutes) && *minutes <= limits::minutes) {
    require(parse_minutes(format_duration(Seconds{*minutes * 60})) == minutes, "a time", text);
  }
  if (const auto mib = parse_mebibytes(text); accepted(mib) && *mib <= limits::memory_mib) {
    require(parse_mebibytes(std::to_string(*mib * 1024) + "K") == mib, "a size", text);
  }
  for (const auto& gpus : {parse_gpus(text, Per::job), parse_gres(text)}) {
    if (accepted(gpus)) require(gpus->count >= 0 && !gpus->type.contains(','), "GPUs", text);
  }
  if (const auto signal = parse_signal(text); accepted(signal)) {
    const std::string plain = (signal->batch_only ? "B:" : "") + std::to_string(signal->number) +
                              '@' + std::to_string(signal->seconds_before);
    require(parse_signal(plain) == signal, "a signal", text);
  }
}

void try_sbatch_lists(std::string_view text) {
  using namespace sbatch;
  if (const auto array = parse_array(text); accepted(array)) {
    const auto indexes = parse_indexes(array->indexes).value();
    require(std::ranges::adjacent_find(indexes, std::greater_equal{}) == indexes.end() &&
                indexes.front() >= 0 && indexes.back() <= limits::array_index &&
                std::ssize(indexes) <= limits::array_tasks,
            "indexes rise, within their limits", text);
    require(parse_indexes(format_indexes(indexes)) == indexes, "indexes fold back", text);
  }
  if (const auto way = parse_distribution(text); accepted(way)) {
    require(parse_distribution(*way) == way, "a distribution has one spelling", text);
  }
  if (const auto items = split_exports(text); accepted(items)) {
    require(std::ranges::none_of(*items, &std::string_view::empty), "no export is empty", text);
  }
  if (Conditions read; accepted(read_dependencies(text, read))) {
    for (const Dependency& each : read.dependencies) {
      Conditions again;
      require(read_dependencies(to_string(each), again) && again.dependencies == std::vector{each},
              "a dependency is shown as it is typed", text);
    }
  }
  if (const auto begin = parse_time(text, now, Looking::ahead); accepted(begin)) {
    require(parse_rfc3339(to_rfc3339(*begin)) == begin, "a request can carry a start time", text);
  }
}

void try_ours(std::string_view text) {
  if (const auto money = parse_money(text); accepted(money)) {
    require(bounded(*money) == *money && parse_money(to_string(*money)) == money, "money", text);
  }
  if (const auto time = parse_rfc3339(text); accepted(time)) {
    require(to_rfc3339(*time) == text, "a time has one spelling", text);
    require(start_of_month(*time) <= *time && *time < start_of_next_month(*time),
            "a time lies in its month", text);
  }
  if (const auto duration = parse_duration(text); accepted(duration)) {
    require(parse_duration(std::to_string(duration->count()) + "s") == duration, "duration", text);
  }
  if (const auto periods = parse_periods(text); accepted(periods) && !text.empty()) {
    require(start_of_period(periods->first).value() < end_of_period(periods->last),
            "periods end after they start", text);
  }
  if (const auto bytes = parse_bytes(text); accepted(bytes)) {
    require(*bytes >= 0 && parse_bytes(std::to_string(*bytes / 1024) + "K") == bytes, "size", text);
  }
  if (const auto image = full_image_name(text); accepted(image)) {
    require(full_image_name(*image) == image, "an image has one full name", text);
  }
}

void try_kubernetes(std::string_view text) {
  using namespace kubernetes;
  const auto amount = parse_quantity(text);
  if (!accepted(amount)) return;
  const std::int64_t whole = rounded_up(*amount);
  require(whole >= 0 && units(whole - 1) < *amount && *amount <= units(whole),
          "a quantity rounds up to the next unit", text);
  const auto thousandths = static_cast<int>(amount->thousandths % 1000);
  const std::string plain = std::to_string(static_cast<std::int64_t>(amount->thousandths / 1000)) +
                            std::to_string(1000 + thousandths).substr(1) + 'm';
  require(parse_quantity(plain) == amount, "a quantity is the same in thousandths", text);
}

}  // namespace
}  // namespace spillway::fuzz

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace spillway::fuzz;
  constexpr std::size_t lines_max = 8;  // Each may be an array of 100,000 tasks.
  auto lines = spillway::split_at(text_of(data, size), '\n');
  if (lines.size() > lines_max) lines.resize(lines_max);
  for (const std::string_view line : lines) {
    try_sbatch_numbers(line);
    try_sbatch_lists(line);
    try_ours(line);
    try_kubernetes(line);
  }
  return 0;
}
