// Times work whose pool is out of reach, inside the extension.
#pragma once

#include <functional>

#include "peers/trials.hpp"

namespace peers::sqlite {

// As cost_of, but with the CPU time of this process's children too, which are the pool's workers.
Cost cost_with_workers(const std::function<void()>& work);

}  // namespace peers::sqlite
