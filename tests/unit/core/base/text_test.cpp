// Other people's text, and bytes as text.
#include "core/base/text.hpp"

#include "core/base/base64.hpp"
#include "tests/unit/catch.hpp"

namespace spillway::test {

TEST_CASE("Other people's text cannot forge a line or steer a terminal") {
  CHECK(printable("a\nb\x1b[2J\xc2\x9b é") == R"(a\nb\x1b[2J\u009b é)");
  CHECK(shortened("aé", 2) == "a");
  CHECK_FALSE(check_party_name("../x").has_value());
  CHECK_FALSE(check_party_name("-x").has_value());
}

TEST_CASE("Bytes have one spelling in base64url") {
  CHECK(to_base64url("\xfb\xff") == "-_8");
  for (std::string data; data.size() < 300; data += static_cast<char>(data.size() * 7))
    CHECK(ok(from_base64url(to_base64url(data))) == data);
  for (const char* other :
       {"+_8", "-/8", "-_9", "-_8=", " -_8", "-_8\n", "QR", "A", "QUJD----\xff", "    "})
    CHECK_FALSE(from_base64url(other));
}

}  // namespace spillway::test
