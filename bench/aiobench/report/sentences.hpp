// Rankings in words.
#pragma once

#include <string>
#include <string_view>

#include "aiobench/results/result_set.hpp"

namespace aiobench {

// Such as "1.9×".
std::string times_text(double ratio);

// What follows "is", such as "the same as sync".
std::string relation(const Comparison& comparison, const std::string& other);

// The workload and its cache state, such as "cold sequential scans", for a sentence about `key`.
std::string subject_of(const Point& point, std::string_view key = {});

// The best against each of the others, without a full stop.
std::string best_against_each(const RankedLevels& ranked, std::string_view key);

// The least level that is known to be the same as the best.
const Level& least_enough(const RankedLevels& ranked);

// For a parameter of which more costs something: the best against the least, and how little is
// enough.
std::string how_much_is_enough(const RankedLevels& ranked, std::string_view key);

}  // namespace aiobench
