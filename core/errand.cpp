#include "core/errand.hpp"

#include "core/jws.hpp"

namespace spillway {
namespace {

constexpr std::size_t voucher_bytes_max = 1024;

struct Voucher {
  std::string errand_sha256;
  std::string answer_sha256;
  bool operator==(const Voucher&) const = default;
};

void describe(Json& json, Voucher& voucher) {
  json.version(1);
  json.field("errand_sha256", voucher.errand_sha256);
  json.field("answer_sha256", voucher.answer_sha256);
}

}  // namespace

std::string wrap(const Parcel& parcel) {
  std::string text;
  text.reserve(parcel.line.size() + 1 + parcel.data.size());
  text.append(parcel.line).append("\n").append(parcel.data);
  return text;
}

Parcel unwrap(std::string_view text) {
  const std::size_t end = text.find('\n');
  if (end == std::string_view::npos) return {text, {}};
  return {text.substr(0, end), text.substr(end + 1)};
}

std::string refusal_parcel(Error error) { return to_json(ErrandAnswer{.error = std::move(error)}); }

std::string sign_answer(std::string_view errand, std::string_view parcel, const SecretKey& key) {
  const Voucher voucher{sha256_hex(errand), sha256_hex(parcel)};
  return wrap({sign_jws(Signed::answer, to_json(voucher), key), parcel});
}

bool is_signed_answer(std::string_view text) { return !text.starts_with('{'); }

Result<std::string_view> open_answer(std::string_view errand, std::string_view text,
                                     const PublicKey& key) {
  if (!is_signed_answer(text)) return fail(Reason::unauthenticated, "it has no signature");
  const auto [line, parcel] = unwrap(text);
  const auto payload = verify_jws(Signed::answer, line.substr(0, voucher_bytes_max), key);
  const auto voucher =
      payload ? from_json<Voucher>(*payload, UnknownFields::refuse) : fail(payload.error());
  if (!voucher) return fail(Reason::unauthenticated, voucher.error().cause);
  if (*voucher == Voucher{sha256_hex(errand), sha256_hex(parcel)}) return parcel;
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

void describe(Json& json, Errand& errand) {
  json.version(1);
  json.field("deed", errand.deed);
  json.field("ticket", errand.ticket);
  json.field("number", errand.number);
  json.sparse("job_folder", errand.job_folder);
  json.sparse("path", errand.path);
  json.sparse("after", errand.after);
  json.sparse("recursive", errand.recursive);
  json.sparse("pieces", errand.pieces);
  json.sparse("chunks", errand.chunks);
  json.sparse("page", errand.page);
  json.sparse("home_bytes", errand.home_bytes);
  json.sparse("scratch_bytes", errand.scratch_bytes);
  json.sparse("challenge", errand.challenge);
  json.sparse("delegate", errand.delegate);
}

void describe(Json& json, Occupancy& occupancy) {
  json.field("used", occupancy.used);
  json.field("quota", occupancy.quota);
}

void describe(Json& json, ErrandAnswer& answer) {
  json.object();
  json.sparse("error", answer.error);
  json.sparse("ticket", answer.ticket);
  json.sparse("entries", answer.entries);
  json.sparse("more", answer.more);
  json.sparse("missing", answer.missing);
  json.sparse("home", answer.home);
  json.sparse("scratch", answer.scratch);
}

void describe(Json& json, Consignment& consignment) {
  json.field("id", consignment.id);
  json.field("tenant", consignment.tenant);
  json.sparse("handovers", consignment.handovers);
  json.sparse("pass", consignment.pass);
  json.sparse("grants", consignment.grants);
}

void describe(Json& json, ReadingPass& pass) {
  json.version(1);
  json.field("tenant", pass.tenant);
  json.field("expires_at", pass.expires_at);
}

}  // namespace spillway
