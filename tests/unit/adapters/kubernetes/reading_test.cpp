#include <fmt/core.h>

#include "adapters/kubernetes/input_limits.hpp"
#include "adapters/kubernetes/quantity.hpp"
#include "adapters/kubernetes/translate.hpp"
#include "adapters/kubernetes/yaml.hpp"
#include "tests/unit/catch.hpp"

namespace spillway::test {
namespace {

using namespace kubernetes;

std::string repeated(std::string_view text, std::size_t count) {
  std::string all;
  while (count-- > 0) all += text;
  return all;
}

std::string refusal(std::string_view yaml) { return why(read_documents(yaml, "f")); }

}  // namespace

TEST_CASE("Quantities are exact with every suffix") {
  const auto whole = [](const std::string& text) { return rounded_up(ok(parse_quantity(text))); };
  std::int64_t decimal = 1;
  std::int64_t binary = 1;
  for (const char letter : std::string_view{"KMGTPE"}) {
    CHECK(whole(fmt::format("3{}", letter == 'K' ? 'k' : letter)) == 3 * (decimal *= 1000));
    CHECK(whole(fmt::format("1.5{}i", letter)) == (binary *= 1024) / 2 * 3);
  }
  for (const auto& [text, expected] :
       std::map<std::string, std::int64_t>{{"100m", 1},
                                           {"2000m", 2},
                                           {"2001m", 3},
                                           {"3000000u", 3},
                                           {"4000000000n", 4},
                                           {"1n", 1},
                                           {".5", 1},
                                           {"5.", 5},
                                           {"+7", 7},
                                           {"-0", 0},
                                           {"129e6", 129'000'000},
                                           {"1E3", 1000},
                                           {"1e+3", 1000},
                                           {"25e-1", 3},
                                           {"1e-999999", 1},
                                           {"0e999999", 0},
                                           {"0.1Ki", 103},
                                           {"9007199254740993", 9'007'199'254'740'993},
                                           {"9223372036854775807", INT64_MAX}}) {
    CAPTURE(text);
    CHECK(whole(text) == expected);
  }
  for (const char* text : {"", ".", "m", "1K", "1KB", "1GB", "1gi", "1ki", "1 Gi", "1,5", "1e",
                           "1e1.5", "1e+-1", "1Mi2", "0x10", "1.2.3", "--1"}) {
    CAPTURE(text);
    CHECK(has(why(parse_quantity(text)), "is not a quantity"));
  }
  CHECK(has(why(parse_quantity("-1m")), "negative"));
  for (const char* text : {"8Ei", "9223372036854775807.001", "1e999999"})
    CHECK(has(why(parse_quantity(text)), "over 2^63-1"));
  CHECK(has(why(parse_quantity(repeated("0", quantity_bytes_max + 1))), "too long"));
}

TEST_CASE("Aliases and merge keys are followed, and a mapping's own keys win") {
  const auto documents =
      ok(read_documents("---\n---\na: &a {x: 1, y: 2}\nb: {<<: *a, y: 3}\nc: *a\n---\n", "f"));
  REQUIRE(documents.size() == 1);
  const auto at = [&](const char* outer, const char* inner) {
    return documents[0]->entries.at(outer).value->entries.at(inner).value->text;
  };
  CHECK(at("b", "x") + at("b", "y") + at("c", "y") == "132");
}

TEST_CASE("A file past a limit is refused") {
  std::string laughs = "a0: &a0 [x, x]\n";
  for (int level = 1; level < 40; ++level)
    laughs += fmt::format("a{0}: &a{0} [*a{1}, *a{1}]\n", level, level - 1);
  CHECK(has(refusal(laughs), "values, with each alias written out"));
  CHECK(has(refusal("a: &a " + repeated("x", 100'000) + "\nb: [" + repeated("*a,", 100) + "]"),
            "bytes, with each alias written out"));
  CHECK(has(refusal("a: &a [*a]"), "inside its own anchor"));
  const auto nested = [](std::size_t depth, const char* core = "") {
    return repeated("[", depth) + core + repeated("]", depth);
  };
  ok(read_documents(nested(depth_max), "f"));
  CHECK(has(refusal(nested(depth_max + 1)), "levels of nesting"));
  CHECK(has(refusal(nested(10'000)), "levels of nesting"));
  CHECK(has(refusal(nested(punctuation_max + 1)), "commas and brackets"));
  CHECK(has(refusal("a: &a " + nested(40) + "\nb: " + nested(40, "*a")), "levels of nesting"));
  CHECK(has(refusal(repeated("---\n", objects_max + 1)), "documents"));
  CHECK(has(refusal(repeated(" ", manifest_bytes_max + 1)), "more than 2097152 bytes"));
}

TEST_CASE("What is not YAML is refused with its line") {
  CHECK(has(refusal("a: 1\nb: 2\na: 3"), "f:3: the key 'a' is given twice"));
  CHECK(has(refusal("a: 1\nb: [1\nc: 2"), "neither YAML nor JSON"));
  CHECK(has(refusal(",\n"), "f:1: this is neither"));
  CHECK(has(refusal("a: 1\n\x04\nb: 2"), "f:2: the file holds a control character"));
  CHECK(has(refusal("a: \"\\0\""), "holds a NUL"));
  CHECK(has(refusal("a: caf\xe9"), "not UTF-8"));
  CHECK(has(refusal("a: {{ .Values.x }}"), "template"));
  CHECK(has(refusal("a: !Ref b"), "the tag"));
  CHECK(has(refusal("a: 1\rb: 2"), "bare carriage return"));
  for (const char* end : {"", "\n", "\r\n\n  "})
    CHECK(has(refusal(std::string{"a: \"open\nb: 2"} + end), "check the quotes"));
}

TEST_CASE("Text keeps its escapes and its line ends") {
  const auto text = [](const char* yaml) {
    return ok(read_documents(yaml, "f")).at(0)->entries.at("a").value->text;
  };
  CHECK(text(R"({"a": "\ud83d\ude80 \\ud83d\u00e9\/"})") == "\xf0\x9f\x9a\x80 \\ud83d\xc3\xa9/");
  CHECK(text("a: |\r\n  x\r\n  y\r\n") == "x\ny\n");
  CHECK(text("a: |+\n  x\n\n") == "x\n\n");
  CHECK(text("a: |\n  x") == "x");
  CHECK(text("a: x\n...\n") == "x");
}

TEST_CASE("A manifest is told from a script") {
  CHECK(is_manifest("", "JOB.YML"));
  CHECK(is_manifest("{\"apiVersion\": \"v1\"}", ""));
  CHECK_FALSE(is_manifest("#!/bin/sh\necho apiVersion", "job.yaml"));
  CHECK_FALSE(is_manifest("echo hello", "job"));
}

}  // namespace spillway::test
