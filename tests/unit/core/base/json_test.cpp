// The bytes that we write as JSON, on which signatures and hashes depend, and what we read.
#include "core/base/json.hpp"

#include <limits>

#include "tests/unit/catch.hpp"

namespace spillway::test {
namespace {

using Counts = std::map<std::string, std::int64_t>;

struct Sample {
  std::string word;
  std::vector<std::int64_t> numbers;
  std::map<std::string, std::vector<std::optional<bool>>> lists;
  std::optional<std::int64_t> maybe;
  std::optional<Nothing> none = Nothing{};
};

void describe(Json& json, Sample& sample) {
  json.field("word", sample.word);
  json.sparse("numbers", sample.numbers);
  json.sparse("lists", sample.lists);
  json.field("maybe", sample.maybe);
  json.field("none", sample.none);
}

}  // namespace

TEST_CASE("Fields are written in the order of their description, in either layout") {
  const Sample sample{.word = "w", .numbers = {1, -2}, .lists = {{"a", {true, false}}, {"b", {}}}};
  CHECK(
      to_json(sample) ==
      R"({"word":"w","numbers":[1,-2],"lists":{"a":[true,false],"b":[]},"maybe":null,"none":{}})");
  CHECK(to_json(sample, Layout::indented) == R"({
  "word": "w",
  "numbers": [
    1,
    -2
  ],
  "lists": {
    "a": [
      true,
      false
    ],
    "b": []
  },
  "maybe": null,
  "none": {}
})");
  CHECK(to_json(std::int64_t{7}, Layout::indented) == "7");
}

TEST_CASE("A letter has one spelling") {
  const auto [text, spelled] = GENERATE(table<std::string, std::string>({
      {"", R"("")"},
      {"\b\t\n\f\r", R"("\b\t\n\f\r")"},
      {std::string{"\0\x01\x0b\x1a\x1f", 5}, R"("\u0000\u0001\u000B\u001A\u001F")"},
      {R"("\u001f\)", R"("\"\\u001f\\")"},
      {"/<\x7f", "\"/<\x7f\""},
      {"\n/<\x7f", "\"\\n/<\x7f\""},
      {"é\u2028😀", "\"é\u2028😀\""},
  }));
  CHECK(to_json(text) == spelled);
  CHECK(ok(from_json<std::string>(spelled)) == text);
  CHECK(to_json(Counts{{text, 1}}) == "{" + spelled + ":1}");
}

TEST_CASE("Other spellings of a letter are read too") {
  CHECK(ok(from_json<std::string>(R"("\/\u001f\u00E9\ud83d\ude00")")) == "/\x1fé😀");
  CHECK(ok(from_json<Sample>(R"({"\u0077ord":"w"})", UnknownFields::refuse)).word == "w");
}

TEST_CASE("Each byte that is not UTF-8 is written as one U+FFFD") {
  const auto [text, written] = GENERATE(table<std::string, std::string>({
      {"caf\xe9", "caf\ufffd"},
      {"\xe2\x82x\xe2\x82\xac", "\ufffd\ufffdx€"},  // Cut off, and then whole.
      {"\xf0\x9f\x98", "\ufffd\ufffd\ufffd"},
      {"\xc0\x80", "\ufffd\ufffd"},                      // Longer than it need be.
      {"\xed\xa0\x80", "\ufffd\ufffd\ufffd"},            // A surrogate.
      {"\xf4\x90\x80\x80", "\ufffd\ufffd\ufffd\ufffd"},  // Past U+10FFFF.
      {"é\x80\n", "é\ufffd\\n"},
  }));
  CHECK_FALSE(is_utf8(text));
  CHECK(is_utf8(written));
  CHECK(to_json(text) == '"' + written + '"');
}

TEST_CASE("Text that is not UTF-8 spoils only its own field") {
  const std::string bad = GENERATE("\"caf\xe9\"", R"("caf\udce9")", R"("\ud83d\ude00\ude00")");
  CHECK(why(from_json<Sample>(R"({"word":)" + bad + "}")) == "field 'word' is not UTF-8");
  CHECK(ok(from_json<Sample>(R"({"new":)" + bad + R"(,"word":"w"})")).word == "w");
  CHECK(why(from_json<Counts>("{" + bad + ":1}")) ==
        "the document has a field whose name is not UTF-8");
}

TEST_CASE("A number is whole and has at most 63 bits") {
  using Limits = std::numeric_limits<std::int64_t>;
  CHECK(to_json(Limits::min()) == "-9223372036854775808");
  CHECK(ok(from_json<std::int64_t>("-9223372036854775808")) == Limits::min());
  CHECK(ok(from_json<std::int64_t>("9223372036854775807")) == Limits::max());
  for (const char* other : {"9223372036854775808", "-9223372036854775809", "18446744073709551616",
                            "1.0", "1e2", "\"1\"", "true", "null"}) {
    CHECK(why(from_json<std::int64_t>(other)) ==
          "the document must be a whole number of at most 63 bits");
  }
  CHECK(why(from_json<Nothing>(R"({"new":1e999})")) ==
        "the JSON holds a number that is out of range");
}

TEST_CASE("A field that comes twice or is unknown is refused where all must be understood") {
  const std::string twice = R"({"word":"a","word":"b"})";
  CHECK(ok(from_json<Sample>(twice)).word == "a");
  CHECK(why(from_json<Sample>(twice, UnknownFields::refuse)) ==
        "the document has the field 'word' twice");
  CHECK(why(from_json<Counts>(R"({"a":1,"a":1})")) == "the document has a field twice");

  const std::string newer = R"({"none":{"word":[{"word":1}]},"numbers":[3],"word":"w"})";
  CHECK(ok(from_json<Sample>(newer)).numbers == std::vector<std::int64_t>{3});
  CHECK(why(from_json<Sample>(newer, UnknownFields::refuse)) ==
        "field 'none' has the field 'word', which this version does not know");
  CHECK(why(from_json<Sample>(R"({"word":"","lists":{"a":[true,0]}})")) ==
        "field 'lists.a[1]' must be true or false");
}

TEST_CASE("Text that is not JSON is refused with the place") {
  const auto [text, byte] = GENERATE(table<std::string, int>({
      {"", 1},
      {"<html>", 1},
      {R"({"word":"long enough",})", 23},
      {R"({"word":"open)", 14},
      {R"({"word":"open\)", 15},
      {"{\"word\":\"a\nb\"}", 11},
      {R"({"word":"w"}])", 13},
      {R"({"word":"w"}/**/)", 13},
      {std::string{"{}\0{}", 5}, 3},
  }));
  CHECK(why(from_json<Nothing>(text)) == "the text is not JSON from byte " + std::to_string(byte));
}

TEST_CASE("One byte order mark may come first") {
  CHECK(ok(from_json<std::string>("\ufeff\"w\"")) == "w");
  CHECK_FALSE(from_json<std::string>("\ufeff\ufeff\"w\""));
}

TEST_CASE("A value's source keeps what this version cannot read") {
  const auto source_of = [](std::string_view text) {
    std::string source;
    ok(Json::read(text, [&](Json& json) { source = json.source(); }, UnknownFields::skip));
    return source;
  };
  CHECK(source_of(R"( {"b": [1.5, 18446744073709551615, null, {}], "a": "\u001f\/", "b": true})") ==
        R"({"b":[1.5,18446744073709551615,null,{}],"a":"\u001F/","b":true})");
  CHECK(source_of("[\"caf\xe9\"]") == "[\"caf\ufffd\"]");
}

TEST_CASE("JSON may be nested 32 deep") {
  const auto nested = [](std::size_t depth) {
    return R"({"new":)" + std::string(depth - 1, '[') + std::string(depth - 1, ']') + "}";
  };
  CHECK(from_json<Nothing>(nested(32)));
  CHECK(why(from_json<Nothing>(nested(33))) == "the JSON is nested more than 32 deep");
}

TEST_CASE("JSON of tiny values is refused before it is parsed, and text counts as none") {
  std::string values = "[0";
  for (int count = 0; count < 2'000'000; ++count) values += ",0";
  CHECK(has(why(from_json<std::vector<std::int64_t>>(values + "]")), "values"));
  CHECK(ok(from_json<std::vector<std::string>>(R"(["\\", "\")" + values + "\"]")).size() == 2);
}

}  // namespace spillway::test
