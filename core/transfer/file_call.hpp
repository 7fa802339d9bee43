// What a tenant asks of its files at a site. The market only relays a file call and its answer, and
// stores neither. Each is small and safe to repeat, so a transfer of any size is a series of them.
#pragma once

#include "core/base/parcel.hpp"
#include "core/base/reply.hpp"
#include "core/crypto/crypto.hpp"
#include "core/transfer/file_list.hpp"
#include "core/transfer/job_call.hpp"

namespace spillway {

enum class FileAction {
  list,     // The entries at `path`, from the one that follows `after`.
  read,     // The `pieces`, one after another.
  measure,  // What the tenant keeps.
  remove,   // `path`, and with `recursive` all below it.
  reserve,  // Fails unless the quotas leave room for an upload.
  look_up,  // Which of the `chunks` the site lacks.
  store,    // The `chunks`, whose content is the parcel's data.
  unpack,   // The file list's page `page`, into the home.
  inputs,   // The next page of a job's file lists, after the one whose hash is `page`.
  job,      // The call `job`, on the job of that folder. A signal is not safe to repeat.
};
constexpr auto names_of(FileAction) {
  return words("list", "read", "measure", "remove", "reserve", "look_up", "store", "unpack",
               "inputs", "job");
}
constexpr bool writes(FileAction action) {
  return is_one_of(action, FileAction::reserve, FileAction::look_up, FileAction::store,
                   FileAction::unpack);
}

struct Chunk {
  std::string sha256;
  std::int64_t size = 0;
};
void describe(Json& json, Chunk& chunk);

struct Piece {
  Bytes path;
  std::int64_t offset = 0;
  std::int64_t size = 0;
};
void describe(Json& json, Piece& piece);

// It travels as a JWS that the tenant signs. A site takes it only with a ticket that it has issued
// to that tenant and a number above the ticket's last, so it works once, and at one site.
struct FileCall {
  FileAction action = FileAction::list;
  std::string ticket;
  std::int64_t number = 0;
  std::string job_folder;  // Where paths start. Empty for the home.
  Bytes path;
  Bytes after;
  bool recursive = false;
  std::vector<Piece> pieces;
  std::vector<Chunk> chunks;
  std::string page;
  std::int64_t home_bytes = 0;  // To reserve, as for the next.
  std::int64_t scratch_bytes = 0;
  // Random text that asks for a signed answer, and that no earlier answer fits. It needs
  // `Feature::signed_answers`.
  std::string challenge;
  std::optional<JobCall> job;  // It needs `Feature::job_calls`.
  // Set by the site, for a key that is not the tenant's own: a plain name for who holds it.
  std::string delegate;
};
void describe(Json& json, FileCall& file_call);

struct Occupancy {
  std::int64_t used = 0;
  std::int64_t quota = 0;

  bool operator==(const Occupancy&) const = default;
};
void describe(Json& json, Occupancy& occupancy);

struct FileAnswer {
  std::optional<Error> error;
  std::string ticket;              // Nothing was done: repeat the file call with this.
  std::vector<FileEntry> entries;  // For `read`, each piece's file as it is now.
  bool more = false;
  std::vector<std::string> missing;
  Occupancy home;
  Occupancy scratch;
  std::optional<JobAnswer> job;
};
void describe(Json& json, FileAnswer& answer);

// The parcel that answers a file call with an error.
std::string refusal_parcel(Error error);

// Puts a line before the answer's parcel, by which the site vouches for it as its answer to that
// signed file call.
std::string sign_answer(std::string_view file_call, std::string_view parcel, const SecretKey& key);
bool is_signed_answer(std::string_view text);
// The parcel in `text`, if `key` vouches for it.
Result<std::string_view> open_answer(std::string_view file_call, std::string_view text,
                                     const PublicKey& key);

// A tenant's signed leave for the market to list and read its jobs' folders, for a while. A browser
// has no key to sign file calls with.
struct ReadingPass {
  std::string tenant;
  Timestamp expires_at;
};
void describe(Json& json, ReadingPass& pass);
inline constexpr Seconds portal_session = std::chrono::hours{8};

// How the market labels a file call for the site. The tenant's parcel follows as the data.
struct FileCallLabel {
  std::string id;
  std::string tenant;
  std::vector<std::string> handovers;  // Of the tenant's keys.
  std::string pass;                    // With it the file call is plain JSON, from the portal.
  std::vector<std::string> grants;  // To the key that signs the file call, if that is a member's.
  bool is_unfunded = false;         // The tenant has no credit, free or in escrow.
};
void describe(Json& json, FileCallLabel& label);

// The port to a market's relay.
class FileCallSource {
 public:
  virtual ~FileCallSource() = default;

  // Lingers for the parcel of a labelled call. It is empty if none came.
  virtual void fetch(Reply<std::string> reply) = 0;
  virtual void answer(std::string id, std::string parcel, Reply<void> reply) = 0;
};

// The port to tenants' files. It works as the tenant, and its answer is the tenant's to read.
class TenantFiles {
 public:
  virtual ~TenantFiles() = default;

  virtual void run(const std::string& tenant, const std::string& user, const FileCall& file_call,
                   std::string_view data, Reply<std::string> reply) = 0;
};

}  // namespace spillway
