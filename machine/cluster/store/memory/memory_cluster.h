#pragma once

#include <memory>
#include <string>

#include "machine/cluster/store/memory/memory_store.h"
#include "machine/cluster/store/mirror.h"

namespace uc {

// A MemoryStore with a mirror that follows it. Its machines, m1, m2... with the ids id-m1,
// id-m2..., are active and live.
struct MemoryCluster {
  static constexpr char kEpoch[] = "first";

  explicit MemoryCluster(int machine_count);

  // These return once the mirror shows it.
  void Put(const std::string& key, const google::protobuf::MessageLite& message) const;
  void Delete(const std::string& key) const;

  const std::string key = std::string(32, 'k');
  const Codec codec = Codec(key);
  MemoryStore store;
  std::unique_ptr<Database> database;
  std::unique_ptr<Mirror> mirror;
};

std::unique_ptr<Database> MemoryDatabase();

}  // namespace uc
