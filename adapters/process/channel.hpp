// What the daemon and a child say to each other. A frame is four bytes of length and then text. A
// call is a frame with its name and one with its argument in JSON; the answer is one JSON frame.
#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "core/base/json.hpp"
#include "core/base/parcel.hpp"

namespace spillway {

// Where a child finds its socket.
inline constexpr int channel_fd = 3;

using Deadline = std::chrono::steady_clock::time_point;

// Each fails with a cause that completes "the child ...".
Result<void> send_frame(int socket, std::string_view text, Deadline deadline);
Result<std::string> receive_frame(int socket, std::size_t bytes_max, Deadline deadline);

// Whether there is something to read, or the other side has gone, by the deadline.
bool has_input(int socket, Deadline deadline);

// Ties a call's name to its types, for both sides.
template <class Argument, class Value>
struct Call {
  std::string_view name;
  // A long text in the argument, which then follows its JSON as it stands. Escaping it would cost
  // both sides more than all the rest.
  std::string& (*long_text)(Argument&) = nullptr;

  // It takes the long text out of the argument.
  [[nodiscard]] std::string encode(Argument& argument) const {
    if (long_text == nullptr) return to_json(argument);
    const std::string text = std::exchange(long_text(argument), {});
    return wrap({to_json(argument), text});
  }

  [[nodiscard]] Result<Argument> decode(std::string_view frame) const {
    if (long_text == nullptr) return from_json<Argument>(frame);
    const auto [line, text] = unwrap(frame);
    auto argument = from_json<Argument>(line);
    if (argument) long_text(*argument) = text;
    return argument;
  }
};

// A call whose argument and answer are their frames as they stand.
struct RawCall {
  std::string_view name;
};

// A `Result` as it travels.
template <class T>
struct Outcome {
  std::optional<std::conditional_t<std::is_void_v<T>, Nothing, T>> value;
  std::optional<Error> error;
};

template <class T>
void describe(Json& json, Outcome<T>& outcome) {
  json.sparse("value", outcome.value);
  json.sparse("error", outcome.error);
  if (json.reading() && !outcome.value && !outcome.error) json.refuse("has no value and no error");
}

// The child's side.
class Service {
 public:
  template <class Argument, class Value, class Handler>
  void on(Call<Argument, Value> call, Handler handler) {
    handlers_[std::string{call.name}] = [call,
                                         handler = std::move(handler)](std::string_view text) {
      const auto argument = call.decode(text);
      Result<Value> result = argument ? handler(*argument) : Result<Value>{fail(argument.error())};
      Outcome<Value> outcome;
      if (!result) {
        outcome.error = std::move(result.error());
      } else if constexpr (std::is_void_v<Value>) {
        outcome.value.emplace();
      } else {
        outcome.value = std::move(*result);
      }
      return to_json(outcome);
    };
  }

  void on(RawCall call, std::function<std::string(std::string_view)> handler) {
    handlers_[std::string{call.name}] = std::move(handler);
  }

  // Waits for a call and answers it. False once the daemon has hung up.
  [[nodiscard]] bool answer_next() const;

 private:
  std::map<std::string, std::function<std::string(std::string_view)>> handlers_;
};

// Answers the first call with this error: for a child that cannot take up its work.
void refuse_service(const Error& error);

}  // namespace spillway
