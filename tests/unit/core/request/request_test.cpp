// Signed requests.
#include "core/request/request.hpp"

#include "core/crypto/jws.hpp"
#include "tests/unit/catch.hpp"

namespace spillway::test {

SCENARIO("A signed request opens only as its tenant wrote it") {
  const SecretKey key = SecretKey::generate();
  JobRequest request{.site = "hilltop",
                     .tenant = "acme",
                     .request_id = "r1",
                     .spec = {.script = {"#!/bin/sh\n# caf\xe9\n"}}};
  const std::string compact = sign_request(request, key);

  THEN("it comes back whole, though its script is not UTF-8") {
    CHECK(ok(open_request(compact, key.public_key())) == request);
  }
  THEN("no changed character passes") {
    for (std::size_t at = 0; at < compact.size(); ++at) {
      std::string changed = compact;
      changed[at] = changed[at] == 'A' ? 'B' : 'A';
      if (open_request(changed, key.public_key())) FAIL("a change at " << at << " passed");
    }
    CHECK(has(why(open_request(compact, SecretKey::generate().public_key())), "another key"));
  }
  THEN("a signature made for another purpose does not pass") {
    CHECK(has(why(open_request(sign_jws(Signed::call, to_json(request), key), key.public_key())),
              "spillway-request+jws"));
  }
  THEN("a log cannot be sent outside the job's folder") {
    request.spec.output = GENERATE("/etc/passwd", "../x", "a/../../x", "..");
    CHECK(has(why(open_request(sign_request(request, key), key.public_key())), "outside"));
  }
}

}  // namespace spillway::test
