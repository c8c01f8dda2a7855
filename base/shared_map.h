#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <initializer_list>
#include <iterator>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "base/status.h"

namespace uc {

// A sorted, copy-on-write map whose copies share the parts that neither has changed. So a large map
// is cheap to copy, to change in a few places, and to compare with the original. Different threads
// may use different copies. A reference from operator[] is valid until the map is next copied.
template <typename Key, typename Value>
class SharedMap {
  using Part = std::map<Key, Value>;
  using Parts = std::vector<std::shared_ptr<Part>>;

 public:
  using Entry = typename Part::value_type;

  // Visits the entries in key order, read-only. Any change to the map may invalidate it.
  class Iterator {
   public:
    const Entry& operator*() const { return *entry_; }
    const Entry* operator->() const { return &*entry_; }
    bool operator==(const Iterator& other) const {
      return part_ == other.part_ && (AtEnd() || entry_ == other.entry_);
    }
    Iterator& operator++() {
      if (++entry_ == (*parts_)[part_]->end()) *this = Iterator(*parts_, part_ + 1);
      return *this;
    }

   private:
    friend class SharedMap;

    Iterator(const Parts& parts, size_t part) : parts_(&parts), part_(part) {
      if (!AtEnd()) entry_ = parts[part]->begin();
    }
    bool AtEnd() const { return part_ == parts_->size(); }

    const Parts* parts_;
    size_t part_;
    typename Part::const_iterator entry_;
  };

  SharedMap() = default;
  SharedMap(std::initializer_list<Entry> entries) {
    for (const auto& [key, value] : entries) (*this)[key] = value;
  }

  Iterator begin() const { return {parts_, 0}; }
  Iterator end() const { return {parts_, parts_.size()}; }
  bool empty() const { return parts_.empty(); }

  // Returns the first entry whose key is not below `key`.
  Iterator LowerBound(const Key& key) const {
    Iterator found(parts_, PartFor(key));
    if (!found.AtEnd()) found.entry_ = parts_[found.part_]->lower_bound(key);
    return found;
  }

  // Returns the value of `key`, or null if there is none.
  const Value* Find(const Key& key) const {
    const Iterator found = LowerBound(key);
    return found == end() || found->first != key ? nullptr : &found->second;
  }

  bool contains(const Key& key) const { return Find(key) != nullptr; }

  const Value& at(const Key& key) const {
    const Value* value = Find(key);
    UC_CHECK(value != nullptr);
    return *value;
  }

  Value& operator[](const Key& key) {
    if (parts_.empty()) return (*parts_.emplace_back(std::make_shared<Part>()))[key];
    const size_t index = std::min(PartFor(key), parts_.size() - 1);
    Part& part = MutablePart(index);
    Value& value = part[key];
    if (part.size() > kMaxPartSize) {
      auto upper = std::make_shared<Part>();
      while (upper->size() < part.size()) upper->insert(part.extract(std::prev(part.end())));
      parts_.insert(parts_.begin() + static_cast<ptrdiff_t>(index) + 1, std::move(upper));
    }
    return value;
  }

  void erase(const Key& key) {
    if (!contains(key)) return;
    const size_t index = PartFor(key);
    MutablePart(index).erase(key);
    if (parts_[index]->empty()) parts_.erase(parts_.begin() + static_cast<ptrdiff_t>(index));
  }

  // Calls `visit(key, was, is)` for each key whose value differs from that in `before`. `was` is
  // null for an added key, and `is` is null for a removed key.
  template <typename Visit>
  void VisitChangesSince(const SharedMap& before, Visit visit) const {
    Iterator was = before.begin();
    Iterator is = begin();
    while (!was.AtEnd() || !is.AtEnd()) {
      if (is.AtEnd() || (!was.AtEnd() && was->first < is->first)) {
        visit(was->first, &was->second, kNone);
        ++was;
      } else if (was.AtEnd() || is->first < was->first) {
        visit(is->first, kNone, &is->second);
        ++is;
      } else if (before.parts_[was.part_] == parts_[is.part_]) {
        was = {before.parts_, was.part_ + 1};
        is = {parts_, is.part_ + 1};
      } else {
        if (was->second != is->second) visit(is->first, &was->second, &is->second);
        ++was;
        ++is;
      }
    }
  }

  bool operator==(const SharedMap& other) const {
    if (parts_ == other.parts_) return true;
    bool same = true;
    VisitChangesSince(other, [&](const Key&, const Value*, const Value*) { same = false; });
    return same;
  }

 private:
  static constexpr size_t kMaxPartSize = 64;
  static constexpr const Value* kNone = nullptr;

  // Returns the index of the first part whose last key is not below `key`.
  size_t PartFor(const Key& key) const {
    const auto is_below = [&](const auto& part) { return part->rbegin()->first < key; };
    return std::partition_point(parts_.begin(), parts_.end(), is_below) - parts_.begin();
  }

  // Returns a part for writing, after copying it if another map shares it.
  Part& MutablePart(size_t index) {
    if (parts_[index].use_count() > 1) parts_[index] = std::make_shared<Part>(*parts_[index]);
    // Another thread may have read the part just before it dropped its reference. The fence orders
    // those reads before our writes.
    std::atomic_thread_fence(std::memory_order_acquire);
    return *parts_[index];
  }

  // The parts in key order. No part is empty.
  Parts parts_;
};

}  // namespace uc
