// The OpKind of each everyday op.
#include <cstdlib>
#include <iostream>

#include "../check.h"

int main() try {
  using namespace compatibility;
  set_default_device(Device::cpu());
  set_policy(parse_policy("fp32"));
  const Tensor x = ones({2, 3}), indices = arange(2);
  const Profile profile;
  const auto last_kind = [&] { return profile.records().back().kind; };
  const auto kind_of = [&](const auto& /*result*/) { return last_kind(); };

  check(kind_of(zeros({2})) == OpKind::creation);
  check(kind_of(random_normal({2}, 1)) == OpKind::random);
  check(kind_of(tensor({1, 2})) == OpKind::from_host);
  check(kind_of(x.to_vector<float>()) == OpKind::to_host);
  check(kind_of(x.astype(DType::bf16)) == OpKind::conversion);
  check(kind_of(x.copy()) == OpKind::copy);
  check(kind_of(transpose(x).contiguous()) == OpKind::move);
  check(kind_of(x + x) == OpKind::elementwise);
  check(kind_of(sum(x)) == OpKind::reduction);
  check(kind_of(cumsum(x, 1)) == OpKind::scan);
  check(kind_of(softmax(x)) == OpKind::normalization);
  check(kind_of(top_k(x, 1)) == OpKind::top_k);
  check(kind_of(take(x, indices)) == OpKind::indexing);
  check(kind_of(fingerprint(x)) == OpKind::fingerprint);
  x.assign(2);
  check(last_kind() == OpKind::assignment);
  return conclude();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return EXIT_FAILURE;
}
