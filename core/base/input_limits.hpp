// Bounds on what one party may hand another.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

namespace spillway::limits {

inline constexpr std::size_t kib = 1024;
inline constexpr std::size_t mib = 1024 * kib;

inline constexpr std::size_t script_bytes = 4 * mib;  // Slurm's own default.
inline constexpr std::size_t arguments_bytes = 128 * kib;
inline constexpr std::size_t environment_bytes = 256 * kib;
inline constexpr std::size_t variable_bytes = 120 * kib;  // Linux passes on no string over 128 KiB.
inline constexpr std::size_t variable_names_bytes = 16 * kib;
inline constexpr std::int64_t variables = 1000;
inline constexpr std::int64_t dependencies = 1000;
inline constexpr std::size_t description_bytes = 4 * kib;
inline constexpr std::size_t aliases = 64;       // For each partition.
inline constexpr std::size_t label_bytes = 256;  // A job's name, project, request id or constraint.
inline constexpr std::size_t path_bytes = 1024;
inline constexpr std::size_t reason_bytes = 1024;
inline constexpr std::size_t signed_request_bytes = 12 * mib;  // The script is in base64 twice.
inline constexpr std::size_t usage_record_bytes = 64 * kib;    // With room for every handover.
inline constexpr std::size_t handovers = 64;
inline constexpr std::size_t grant_bytes = 4 * kib;
inline constexpr std::size_t grants_in_chain = 2;  // To a member, and from there to a workflow.
inline constexpr std::size_t amendment_bytes = 12 * kib;
inline constexpr std::int64_t amendments = 100;  // Of one job.
inline constexpr std::chrono::seconds amendment_lifetime = std::chrono::days{1};
inline constexpr std::size_t statement_lines = 200;
inline constexpr std::size_t statement_bytes = 1 * mib;
inline constexpr std::size_t billing_details_bytes = 8 * kib;
inline constexpr std::size_t tax_rules = 1000;
inline constexpr std::size_t key_file_bytes = 16 * kib;

inline constexpr std::size_t image_name_bytes = 512;
inline constexpr std::int64_t images = 64;          // Of one job.
inline constexpr std::size_t listed_images = 1000;  // In each of a site's lists.

inline constexpr std::int64_t json_depth = 32;

inline constexpr std::int64_t array_tasks = 100'000;
inline constexpr std::int64_t array_index = 4'000'000;  // The most that Slurm can be set to.
inline constexpr std::int64_t nodes = 100'000;
inline constexpr std::int64_t tasks = 10'000'000;
inline constexpr std::int64_t per_node = 65'000;  // CPUs, tasks or GPUs; Slurm keeps 16 bits.
inline constexpr std::int64_t memory_mib = std::int64_t{1} << 27;  // 128 TiB a node.
inline constexpr std::int64_t minutes = std::int64_t{366} * 24 * 60;
inline constexpr std::chrono::seconds request_lifetime = std::chrono::days{90};
inline constexpr std::int64_t moves = 3;
inline constexpr std::int64_t runs = 100'000;  // That --runs may pay for, of all tasks together.
inline constexpr std::size_t mail_users = 5;   // Of one job.
inline constexpr std::size_t features = 256;
inline constexpr std::size_t partitions = 256;
inline constexpr std::size_t priority_classes = 32;
inline constexpr std::size_t maintenance_windows = 256;
inline constexpr std::size_t node_shapes = 256;  // For each partition, as are GPU types.

inline constexpr std::size_t feed_page_entries = 256;  // A page also ends once it holds 4 MiB.
inline constexpr std::size_t report_batch = 256;
inline constexpr std::size_t returned_jobs = 256;  // A call also ends once it holds 4 MiB.
inline constexpr std::size_t tasks_per_status = 500;
inline constexpr std::size_t log_chunk_bytes = 512 * kib;
inline constexpr std::int64_t log_bytes = 16 * mib;     // From the start of each task's stream.
inline constexpr std::int64_t log_end_bytes = 4 * mib;  // And from its end.

// Files travel in chunks. One file call carries at most a chunk's worth of data.
inline constexpr std::int64_t chunk_bytes = 2 * mib;
inline constexpr std::size_t parcel_bytes = 4 * mib;
inline constexpr std::size_t file_call_items =
    1000;  // Also the entries of one page of a file list.
inline constexpr std::size_t file_call_paths_bytes = 256 * kib;
inline constexpr std::int64_t file_list_page_data_bytes = 128 * mib;
inline constexpr std::size_t file_list_pages = 8192;  // So at most 1 TiB in one upload.
inline constexpr std::int64_t files_sent = 200'000;
inline constexpr std::size_t file_path_bytes = 4000;
inline constexpr std::size_t folder_depth = 100;

// Streams into running jobs.
inline constexpr std::size_t streams_per_tenant_at_site = 16;
inline constexpr std::size_t streams_at_site = 128;
inline constexpr std::size_t stream_channels = 64;           // The connections of one forward.
inline constexpr std::size_t stream_window_bytes = 1 * mib;  // Of each, in each direction.
inline constexpr std::size_t frame_bytes = 256 * kib;
inline constexpr std::chrono::seconds stream_silence{60};
inline constexpr std::chrono::seconds stream_idle = std::chrono::hours{4};

}  // namespace spillway::limits
