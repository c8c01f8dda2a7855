#pragma once

#include <memory>
#include <string>

#include "base/status.h"
#include "machine/cluster/store/memory/memory_store.h"
#include "machine/cluster/store/mirror.h"

namespace uc::store {

// A MemoryStore together with a mirror that follows it. The cluster starts with active, live
// machines that are named m1, m2... and have the ids id-m1, id-m2...
struct MemoryCluster {
  static constexpr char kEpoch[] = "first";

  explicit MemoryCluster(int machine_count);

  // Put and Delete return once the mirror shows the change.
  template <typename Message>
  void Put(const KeyFor<Message>& key, const Message& message) const {
    UC_CHECK(mirror->Commit({.puts = {codec.Put(key, message)}}).ok());
  }
  void Delete(const std::string& key) const;

  const std::string key = std::string(32, 'k');
  const Codec codec = Codec(key);
  MemoryStore store;
  std::unique_ptr<sqlite::Database> database;
  std::unique_ptr<Mirror> mirror;
};

std::unique_ptr<sqlite::Database> MemoryDatabase();

}  // namespace uc::store
