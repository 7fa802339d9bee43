#include "core/errand.hpp"

namespace spillway {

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
