// What became of each partition's capacity, day by day.
#include <algorithm>

#include "daemon/journal/journal.hpp"

namespace spillway {

void describe(Json& json, CapacityDay& row) {
  json.field("day", row.day);
  json.field("partition", row.partition);
  json.field("cpu_seconds", row.cpu_seconds);
  json.field("local_cpu_seconds", row.local_cpu_seconds);
  json.field("market_cpu_seconds", row.market_cpu_seconds);
  json.field("earned", row.earned);
  json.field("local_waits", row.waits);
  json.field("local_wait_seconds", row.wait_seconds);
  json.field("longest_local_wait_seconds", row.longest_wait);
  json.field("runs", row.runs);
  json.field("preempted_runs", row.preempted_runs);
}

void Journal::add_capacity(const CapacityDay& more) {
  database_.run(
      "INSERT INTO capacity VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10) ON CONFLICT DO UPDATE"
      " SET cpu_seconds = cpu_seconds + ?3, local_cpu_seconds = local_cpu_seconds + ?4,"
      " market_cpu_seconds = market_cpu_seconds + ?5, waits = waits + ?6,"
      " wait_seconds = wait_seconds + ?7, longest_wait = max(longest_wait, ?8), runs = runs + ?9,"
      " preempted_runs = preempted_runs + ?10",
      to_unix(more.day), more.partition, more.cpu_seconds, more.local_cpu_seconds,
      more.market_cpu_seconds, more.waits, more.wait_seconds, more.longest_wait, more.runs,
      more.preempted_runs);
}

std::vector<CapacityDay> Journal::capacity_between(Timestamp first, Timestamp last) {
  std::map<std::pair<std::int64_t, std::string>, CapacityDay> days;
  for (auto rows = database_.query(
           "SELECT day, partition, cpu_seconds, local_cpu_seconds, market_cpu_seconds, waits,"
           " wait_seconds, longest_wait, runs, preempted_runs FROM capacity"
           " WHERE day BETWEEN ? AND ?",
           to_unix(first), to_unix(last));
       rows.next();) {
    days[{rows.integer(0), rows.text(1)}] = {.cpu_seconds = rows.integer(2),
                                             .local_cpu_seconds = rows.integer(3),
                                             .market_cpu_seconds = rows.integer(4),
                                             .waits = rows.integer(5),
                                             .wait_seconds = rows.integer(6),
                                             .longest_wait = rows.integer(7),
                                             .runs = rows.integer(8),
                                             .preempted_runs = rows.integer(9)};
  }
  for (auto rows =
           database_.query("SELECT day, partition, amount FROM spending WHERE day BETWEEN ? AND ?",
                           to_unix(first), to_unix(last));
       rows.next();) {
    Money& earned = days[{rows.integer(0), rows.text(1)}].earned;
    earned = std::clamp(earned + Money{rows.integer(2)}, -money_max, money_max);
  }
  std::vector<CapacityDay> found;
  for (auto& [key, row] : days) {
    row.day = from_unix(key.first);
    row.partition = key.second;
    found.push_back(std::move(row));
  }
  return found;
}

std::vector<CapacityDay> Journal::runs_since(Timestamp day) {
  std::vector<CapacityDay> found;
  for (auto rows = database_.query("SELECT partition, sum(runs), sum(preempted_runs) FROM capacity"
                                   " WHERE day >= ? GROUP BY partition",
                                   to_unix(day));
       rows.next();)
    found.push_back(
        {.partition = rows.text(0), .runs = rows.integer(1), .preempted_runs = rows.integer(2)});
  return found;
}

}  // namespace spillway
