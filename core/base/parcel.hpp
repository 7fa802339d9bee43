#pragma once

#include <string>
#include <string_view>

namespace spillway {

// One line of text, and then raw data, which in JSON would cost more time than all else.
struct Parcel {
  std::string_view line;
  std::string_view data;
};
std::string wrap(const Parcel& parcel);
void wrap_into(std::string& text, const Parcel& parcel);
Parcel unwrap(std::string_view text);

}  // namespace spillway
