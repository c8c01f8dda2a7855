#pragma once

#include <functional>
#include <memory>
#include <string>

#include "machine/store/mirror.h"
#include "tests/machine/store/fakes/fake_store.h"

namespace uc::testing {

// A FakeStore with a mirror that follows it. Its machines, m1, m2... with the ids id-m1, id-m2...,
// are active and live.
struct FakeCluster {
  static constexpr char kEpoch[] = "first";

  explicit FakeCluster(int machine_count);

  // Returns once the mirror shows it.
  void Put(const std::string& key, const google::protobuf::MessageLite& message) const;
  void Delete(const std::string& key) const;

  ClusterView View() const;
  // False if the mirror does not get there.
  bool Reaches(const std::function<bool(const ClusterView&)>& condition) const;

  const std::string key = std::string(32, 'k');
  const Codec codec = Codec(key);
  FakeStore store;
  std::unique_ptr<Database> database;
  std::unique_ptr<Mirror> mirror;
};

std::unique_ptr<Database> MemoryDatabase();

}  // namespace uc::testing
