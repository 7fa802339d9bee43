// Passes the books' calls on to a store. If LEDGER_RECORDING names a folder, it leaves there for
// sql_test.py an empty database and the file `calls`, with a line for each call.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <set>

#include "core/base/base64.hpp"
#include "ledger/sqlite_store/sqlite_store.hpp"

namespace spillway::ledger {

class RecordingStore final : public Store {
 public:
  explicit RecordingStore(Store& store) : store_(store) {
    if (!folder_) return;
    static std::ofstream file = start_recording(folder_);
    file_ = &file;
  }
  RecordingStore(const RecordingStore&) = delete;
  RecordingStore& operator=(const RecordingStore&) = delete;

  ~RecordingStore() override {
    if (file_) *file_ << "store\n" << lines_ << std::flush;
  }

  Rows execute(Sql sql, std::span<const Value> values) override {
    if (folder_) record(sql, values);
    return store_.execute(sql, values);
  }

  Result<void> transact(Access access, const std::function<Result<void>()>& work) override {
    if (access == Access::write) note("begin");
    auto done = store_.transact(access, work);
    if (access == Access::write) note(done ? "commit" : "rollback");
    return done;
  }

 private:
  // Past this a test adds only each statement's first use, which is prepared but not replayed.
  static constexpr std::size_t replayed_bytes_max = 200'000;

  static std::ofstream start_recording(const std::filesystem::path& folder) {
    std::filesystem::create_directories(folder);
    std::filesystem::remove(database_in(folder));
    sqlite::Database::open(database_in(folder), schema()).value();
    return {folder / "calls"};
  }

  // Its type, and then "=" and its content unless it is null.
  static std::string field_of(const Value& value) {
    if (const auto* bytes = std::get_if<Blob>(&value)) return "bytea=" + to_base64url(bytes->data);
    if (const auto* text = std::get_if<std::optional<std::string_view>>(&value))
      return *text ? "text=" + to_base64url(**text) : "text";
    const auto& number = std::get<std::optional<std::int64_t>>(value);
    return number ? "bigint=" + std::to_string(*number) : "bigint";
  }

  [[nodiscard]] bool is_full() const { return lines_.size() > replayed_bytes_max; }

  void note(const std::string& word) {
    if (!is_full()) lines_ += word + "\n";
  }

  void record(Sql sql, std::span<const Value> values) {
    if (!seen_.insert(sql.text()).second && is_full()) return;
    lines_ += std::string{is_full() ? "prepare\t" : "run\t"} + sql.text();
    for (const Value& value : values) lines_ += "\t" + field_of(value);
    lines_ += "\n";
  }

  Store& store_;
  const char* folder_ = std::getenv("LEDGER_RECORDING");  // NOLINT(concurrency-mt-unsafe)
  std::ofstream* file_ = nullptr;
  std::string lines_;
  std::set<const char*> seen_;
};

}  // namespace spillway::ledger
