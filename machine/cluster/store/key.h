// Keys that know the type of the message that is stored under them.
#pragma once

#include <string>
#include <type_traits>

#include "absl/strings/string_view.h"

namespace uc::store {

// The start of all keys of one table, whose rows hold a `Message`. It converts to a plain string
// where the type does not matter, as in a subscription.
template <typename Message>
class Prefix {
 public:
  explicit constexpr Prefix(const char* text) : text_(text) {}

  const char* c_str() const { return text_; }
  // NOLINTNEXTLINE(google-explicit-constructor)
  constexpr operator absl::string_view() const { return text_; }
  operator std::string() const { return text_; }  // NOLINT(google-explicit-constructor)

 private:
  const char* text_;
};

// The key of one row: `keys::kMachines + id`, or the prefix alone if the table has one row. Only a
// `Message` can be written under the key. Guards and deletes take it as the string that it is.
template <typename Message>
class Key : public std::string {
 public:
  // NOLINTNEXTLINE(google-explicit-constructor)
  Key(Prefix<Message> prefix, absl::string_view id = "") : std::string(prefix.c_str()) {
    append(id.data(), id.size());
  }
};

template <typename Message>
Key<Message> operator+(Prefix<Message> prefix, absl::string_view id) {
  return {prefix, id};
}

// The key parameter of a function template that deduces `Message` from its message parameter.
template <typename Message>
using KeyFor = std::type_identity_t<Key<Message>>;

}  // namespace uc::store
