#include "core/base/parcel.hpp"

namespace spillway {

std::string wrap(const Parcel& parcel) {
  std::string text;
  wrap_into(text, parcel);
  return text;
}

void wrap_into(std::string& text, const Parcel& parcel) {
  text.clear();
  text.reserve(parcel.line.size() + 1 + parcel.data.size());
  text.append(parcel.line).append("\n").append(parcel.data);
}

Parcel unwrap(std::string_view text) {
  const std::size_t end = text.find('\n');
  if (end == std::string_view::npos) return {text, {}};
  return {text.substr(0, end), text.substr(end + 1)};
}

}  // namespace spillway
