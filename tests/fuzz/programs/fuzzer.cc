// uc-fuzz runs libFuzzer on the target that UC_FUZZ names. It first fills the corpus with that
// target's seeds.

#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>

#include "tests/fuzz/seeds.h"

namespace {

const uc::fuzz::Target* chosen = nullptr;

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  const char* name = std::getenv("UC_FUZZ");
  for (const uc::fuzz::Target& target : uc::fuzz::Targets()) {
    if (name != nullptr && target.name == name) chosen = &target;
  }
  if (chosen == nullptr || *count < 2) {
    std::cerr
        << "usage: UC_FUZZ=TARGET uc-fuzz CORPUS_FOLDER|INPUT_FILE [-FLAG=VALUE...]\ntargets:";
    for (const uc::fuzz::Target& target : uc::fuzz::Targets()) std::cerr << " " << target.name;
    std::cerr << "\n";
    std::exit(2);
  }
  const std::filesystem::path corpus = (*arguments)[1];
  if (std::filesystem::is_regular_file(corpus)) return 0;
  std::filesystem::create_directories(corpus);
  int number = 0;
  for (const std::string& seed : uc::fuzz::SeedsOf(*chosen)) {
    std::ofstream(corpus / ("seed-" + std::to_string(++number))) << seed;
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  chosen->run(std::string(data, data + size));
  return 0;
}
