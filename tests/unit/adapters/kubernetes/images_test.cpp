#include "core/job/containers.hpp"
#include "tests/unit/catch.hpp"

namespace spillway::test {

TEST_CASE("An image has one full name") {
  const std::string digest = "@sha256:" + std::string(64, 'a');
  CHECK(ok(full_image_name("busybox")) == "docker.io/library/busybox:latest");
  CHECK(ok(full_image_name("docker://index.docker.io/acme/x:V1")) == "docker.io/acme/x:V1");
  CHECK(ok(full_image_name("Host.test:5000/x")) == "host.test:5000/x:latest");
  CHECK(ok(full_image_name("host.test/x:1" + digest)) == "host.test/x" + digest);
  for (const char* name : {"", "/images/x.sif", "../x", "a/../b", "-x", "BusyBox", "x:", "x y",
                           "x@sha256:1", "oras://host.test/x", "x:$(id)"}) {
    CAPTURE(name);
    CHECK(has(why(full_image_name(name)), "not an image's name"));
  }
}

TEST_CASE("A site runs only the images that it allows or has") {
  ContainerTerms terms{
      .allowed = {{ok(full_image_pattern("host.test/acme/*")), ok(full_image_pattern("python")),
                   ok(full_image_pattern("busybox:stable"))}},
      .local = {"other.test/own:1"}};
  const auto check = [&](const char* image) {
    return check_images({.images = {ok(full_image_name(image))}}, terms, "hilltop");
  };
  for (const char* image :
       {"host.test/acme/a/b:2", "python:3.12", "busybox:stable", "other.test/own:1"})
    ok(check(image));
  for (const char* image : {"host.test/acme-evil/a", "host.test.example/acme/a", "pythonic",
                            "busybox", "other.test/own:2"}) {
    CHECK(has(why(check(image)), "does not allow the image"));
  }
  CHECK(has(why(full_image_pattern("host.test")), "names no images"));
  CHECK(has(why(check_images({.images = {"a"}}, std::nullopt, "hilltop")), "runs no containers"));
  ok(check_images({}, std::nullopt, "hilltop"));
}

}  // namespace spillway::test
