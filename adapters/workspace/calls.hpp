// What the daemon may ask of a file child.
#pragma once

#include "adapters/process/channel.hpp"
#include "adapters/workspace/tenant.hpp"

namespace spillway::workspace {

inline constexpr const char* role_name = "files";

inline void describe(Json& json, Preparation& preparation) {
  json.field("folder", preparation.folder);
  json.field("token", preparation.token);
  json.field("spec", preparation.spec);
}

inline constexpr Call<Preparation, Launch> prepare_call{"prepare"};
inline constexpr Call<ClaimQuery, Claims> inspect_call{"inspect"};
inline constexpr Call<LogQuery, LogPiece> read_log_call{"read_log"};
inline constexpr Call<Staging, Staged> stage_call{"stage"};
inline constexpr Call<Tidying, void> tidy_call{"tidy"};
inline constexpr Call<Nothing, Space> gauge_call{"gauge"};
inline constexpr Call<Nothing, Space> count_call{"count"};

// Parcels of an `FileCall` and of an `ErrandAnswer`.
inline constexpr RawCall reading_file_call_call{"reading_errand"};
inline constexpr RawCall writing_file_call_call{"writing_errand"};

}  // namespace spillway::workspace
