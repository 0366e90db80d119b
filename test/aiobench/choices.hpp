#pragma once

#include <initializer_list>
#include <random>

namespace aiobench {

template <class T>
T one_of(std::mt19937_64& random, std::initializer_list<T> values) {
  return values.begin()[random() % values.size()];
}

}  // namespace aiobench
