#include "core/transfer/file_call.hpp"

#include "core/crypto/jws.hpp"

namespace spillway {
namespace {

constexpr std::size_t proof_bytes_max = 1024;

struct AnswerProof {
  std::string file_call_sha256;
  std::string answer_sha256;
  bool operator==(const AnswerProof&) const = default;
};

void describe(Json& json, AnswerProof& proof) {
  json.version(1);
  json.field("errand_sha256", proof.file_call_sha256);
  json.field("answer_sha256", proof.answer_sha256);
}

}  // namespace

std::string refusal_parcel(Error error) { return to_json(FileAnswer{.error = std::move(error)}); }

std::string sign_answer(std::string_view file_call, std::string_view parcel, const SecretKey& key) {
  const AnswerProof proof{sha256_hex(file_call), sha256_hex(parcel)};
  return wrap({sign_jws(Signed::answer, to_json(proof), key), parcel});
}

bool is_signed_answer(std::string_view text) { return !text.starts_with('{'); }

Result<std::string_view> open_answer(std::string_view file_call, std::string_view text,
                                     const PublicKey& key) {
  if (!is_signed_answer(text)) return fail(Reason::unauthenticated, "it has no signature");
  const auto [line, parcel] = unwrap(text);
  const auto payload = verify_jws(Signed::answer, line.substr(0, proof_bytes_max), key);
  const auto proof =
      payload ? from_json<AnswerProof>(*payload, UnknownFields::refuse) : fail(payload.error());
  if (!proof) return fail(Reason::unauthenticated, proof.error().cause);
  if (*proof == AnswerProof{sha256_hex(file_call), sha256_hex(parcel)}) return parcel;
  return fail(Reason::unauthenticated, "it was changed on the way, or answers another call");
}

void describe(Json& json, Chunk& chunk) {
  json.field("sha256", chunk.sha256);
  json.field("size", chunk.size);
}

void describe(Json& json, Piece& piece) {
  json.field("path", piece.path);
  json.field("offset", piece.offset);
  json.field("size", piece.size);
}

void describe(Json& json, FileCall& file_call) {
  json.version(1);
  json.field("deed", file_call.action);
  json.field("ticket", file_call.ticket);
  json.field("number", file_call.number);
  json.sparse("job_folder", file_call.job_folder);
  json.sparse("path", file_call.path);
  json.sparse("after", file_call.after);
  json.sparse("recursive", file_call.recursive);
  json.sparse("pieces", file_call.pieces);
  json.sparse("chunks", file_call.chunks);
  json.sparse("page", file_call.page);
  json.sparse("home_bytes", file_call.home_bytes);
  json.sparse("scratch_bytes", file_call.scratch_bytes);
  json.sparse("challenge", file_call.challenge);
  json.sparse("job", file_call.job);
  json.sparse("delegate", file_call.delegate);
}

void describe(Json& json, Occupancy& occupancy) {
  json.field("used", occupancy.used);
  json.field("quota", occupancy.quota);
}

void describe(Json& json, FileAnswer& answer) {
  json.object();
  json.sparse("error", answer.error);
  json.sparse("ticket", answer.ticket);
  json.sparse("entries", answer.entries);
  json.sparse("more", answer.more);
  json.sparse("missing", answer.missing);
  json.sparse("home", answer.home);
  json.sparse("scratch", answer.scratch);
  json.sparse("job", answer.job);
}

void describe(Json& json, FileCallLabel& label) {
  json.field("id", label.id);
  json.field("tenant", label.tenant);
  json.sparse("handovers", label.handovers);
  json.sparse("pass", label.pass);
  json.sparse("grants", label.grants);
  json.sparse("unfunded", label.is_unfunded);
}

void describe(Json& json, ReadingPass& pass) {
  json.version(1);
  json.field("tenant", pass.tenant);
  json.field("expires_at", pass.expires_at);
}

}  // namespace spillway
