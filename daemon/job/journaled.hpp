// The means by which a job, a task and a run keep their state sound, and know when to be saved.
#pragma once

#include <source_location>
#include <string_view>
#include <type_traits>
#include <utility>

namespace spillway {

// Stops the process, before a state that cannot be reaches the journal. It is for our own
// mistakes, and never for input.
void expect(bool holds, std::string_view what,
            std::source_location where = std::source_location::current());

// A value that cannot be changed without deciding whether that must be saved.
template <class T>
class Journaled {
 public:
  Journaled() = default;
  explicit Journaled(T value) : value_(std::move(value)), is_unsaved_(true) {}

  const T& operator*() const { return value_; }
  const T* operator->() const { return &value_; }

  T& change() {
    is_unsaved_ = true;
    return value_;
  }

  template <class Field>
  void set(Field T::* field, std::type_identity_t<Field> value) {
    if (value_.*field != value) change().*field = std::move(value);
  }

  // For progress that a new process would find again. It is saved along with the next change.
  T& advance() { return value_; }

  [[nodiscard]] bool is_unsaved() const { return is_unsaved_; }
  void saved() { is_unsaved_ = false; }

 private:
  T value_{};
  bool is_unsaved_ = false;
};

}  // namespace spillway
