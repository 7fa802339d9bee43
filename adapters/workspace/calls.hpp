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
inline constexpr Call<Nothing, Space> volumes_call{"volumes"};
inline constexpr Call<Nothing, Space> count_call{"count"};

// Parcels of a `FileCall` and of a `FileAnswer`. An error that is `unavailable` or `internal` is
// the site's own fault, and worded for the operator. Any other is for the tenant.
inline constexpr RawCall read_files_call{"read_files"};
inline constexpr RawCall write_files_call{"write_files"};

}  // namespace spillway::workspace
