// What release 0.2 saved in its new dtypes and metrics, and the bits of the recipes that the other programs leave out.
#include <fstream>
#include <iostream>

#include "../check.h"

namespace compatibility {
namespace {

std::filesystem::path stored(const std::string& name) { return std::filesystem::path(STORED_FILES) / name; }

void check_bytes(const std::filesystem::path& file) {
  const NamedTensors tensors = load_safetensors(file, {.as_stored = true, .keep_int8 = true});
  check(tensors.size() == 3);
  check_tensor(tensors.at("int8"), {DType::int8, {2, 2}, {-128, -1, 0, 127}});
  check_tensor(tensors.at("fp8_e4m3"), {DType::fp8_e4m3, {2, 2}, {-448, -0.0, 0x1p-9, 1.125}});
  check_tensor(tensors.at("fp8_e5m2"), {DType::fp8_e5m2, {2, 2}, {-57344, kInfinity, 0x1p-16, 1.25}});
}

void dtypes_of_one_byte() {
  const std::filesystem::path file = stored("bytes.safetensors");
  check_bytes(file);
  const Scratch scratch;
  save_safetensors(scratch.path() / "again", load_safetensors(file, {.as_stored = true, .keep_int8 = true}));
  check_bytes(scratch.path() / "again");
}

/// Both indexes hold [8, 8], [2, 0] and [0, -4] in bf16, under the ids 5, 6 and 7.
void indexes_of_each_metric() {
  const Tensor query = tensor({1.0, 0.0});
  const SearchIndex products = SearchIndex::load(stored("inner_product_index.safetensors"));
  check(products.metric() == Metric::inner_product && products.dtype() == DType::bf16);
  check_tensor(products.search(query, 3).indices, {DType::int64, {3}, {5, 6, 7}});
  check(products.search(query, 3).values.to_vector<float>() == std::vector<float>{8, 2, 0});

  const SearchIndex angles = SearchIndex::load(stored("cosine_index.safetensors"));
  check(angles.metric() == Metric::cosine && angles.dtype() == DType::bf16);
  check_tensor(angles.search(query, 3).indices, {DType::int64, {3}, {6, 5, 7}});
}

/// Each line of the file has a policy, and the fingerprints that it must give.
void stored_bits() {
  std::ifstream file(stored("recipes.txt"));
  int lines = 0;
  for (std::string policy, expected; file >> policy >> expected; ++lines) {
    const PolicyScope scope(parse_policy(policy));
    const Tensor x = random_normal({7, 300}, 1), y = random_normal({7, 300}, 2);
    std::string got;
    for (const Metric metric : {Metric::inner_product, Metric::cosine, Metric::l2})
      got += fingerprint(nearest(x, y, 5, metric).values);
    got += fingerprint(concatenate({remainder(x, y), floor_divide(x, y), rope(x, arange(7), {.interleaved = true})}));
    got += fingerprint(concatenate({sample(x, 3, {.top_k = 20}), sample(x, 4, {.min_p = 0.2})}));
    check(got == expected, got);
  }
  check(lines == 3);
}

}  // namespace
}  // namespace compatibility

int main() try {
  using namespace compatibility;
  set_default_device(Device::cpu());
  set_policy({});
  dtypes_of_one_byte();
  indexes_of_each_metric();
  stored_bits();
  return conclude();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return EXIT_FAILURE;
}
