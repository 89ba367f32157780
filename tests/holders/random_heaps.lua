-- random_heaps.lua SEEDS: compares a holder's bytes with what the allocator frees once it is cleared.
-- An ephemeron's value can be listed under only one of its key and its table. So the two are equal
-- where all weak tables last, and elsewhere the holder may free more.
local walker, support = require "walker", require "support"
local check = support.check

-- The state's own block, the strings that Lua never frees, and 5.1's buffer for concatenation.
local MOST_FIXED_BYTES = 3500
local NAMES = { "first", "second", "third", "fourth", "fifth" }
local INNER_PATHS = {}
for i, name in ipairs(NAMES) do INNER_PATHS[i] = name .. ".inner" end

-- Returns the allocator's bytes less those that change on their own, the fixed ones, and the row's.
local function measure(path)
  support.settle()
  local counted = walker.census()
  local reached, allocated = walker.walk()
  check(counted == reached, "the census has %d bytes, and the walk %d", counted, reached)
  local _, rows = walker.result()
  check(rows[""].bytes == reached, "the rows have %d of %d bytes", rows[""].bytes, reached)
  local varying = rows["(string table)"].bytes + rows["(main thread)"].bytes
  return allocated - varying, allocated - reached, rows[path] and rows[path].bytes
end

local function make_heap(random, is_exact)
  weak_keys, weak_values, weak_both =
    setmetatable({}, { __mode = "k" }), setmetatable({}, { __mode = "v" }), setmetatable({}, { __mode = "kv" })
  local weak = is_exact and { k = weak_keys, v = weak_values, kv = weak_both } or nil
  local objects = support.random_objects(random, 20 + random(150), weak)
  local function some()
    local list = {}
    for i = 1, random(8) do list[i] = objects[random(#objects)] end
    return list
  end
  for _, name in ipairs(NAMES) do
    _G[name] = some()
    _G[name].inner = some()
  end
end

local function check_holder(seed, is_exact, owner, key, path)
  local before, fixed, retained = measure(path)
  _G[owner][key] = nil
  local after, fixed_after = measure(path)
  check(fixed == fixed_after and fixed > 0 and fixed < MOST_FIXED_BYTES,
    "seed %d: the walk misses %d bytes, and then %d", seed, fixed, fixed_after)
  check(retained == before - after or not is_exact and retained < before - after,
    "seed %d: %s retains %d bytes, but frees %d", seed, path, retained, before - after)
end

for seed = 1, tonumber((...)) do
  local random, is_exact = support.random(seed), seed % 3 > 0
  if support.version >= 5.4 then collectgarbage(seed % 2 == 0 and "generational" or "incremental") end
  coroutine.wrap(make_heap)(random, is_exact)
  for i = 1, #NAMES do
    if random(2) == 1 then check_holder(seed, is_exact, NAMES[i], "inner", INNER_PATHS[i]) end
    check_holder(seed, is_exact, "_G", NAMES[i], NAMES[i])
  end
end
