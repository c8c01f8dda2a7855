#pragma once

#include <cstddef>
#include <string>

namespace uc::store {

// Chooses the pages of a listing so that each holds a few megabytes. etcd limits a page only by its
// number of keys, so the pager adapts that number to the size of the values seen so far.
class Pager {
 public:
  struct Page {
    std::string first_key;
    // The page ends before this key. An empty key means no bound.
    std::string end_key;
    int limit = 0;
  };

  bool done() const { return done_; }
  Page Next() const;

  // Records that the page has arrived. `more` says that the page's range has keys after `last_key`.
  void Advance(const std::string& last_key, size_t largest_value_bytes, bool more);

  // Records that the page was too large to receive. Returns false if the page cannot be made
  // smaller.
  bool Shrink();

 private:
  static constexpr int kMaxKeys = 256;

  std::string next_key_ = std::string(1, '\0');
  int limit_ = kMaxKeys;
  bool done_ = false;
};

}  // namespace uc::store
