-- split.lua KIND runs two functions in turn under LuaJIT for three seconds, and prints the true
-- share of the first. KIND is interpreted or compiled for functions with loops of their own, and
-- calls or inlined for small ones, with the JIT off or on.
local kind = arg[1]
if kind == "interpreted" or kind == "calls" then jit.off() end
local clock, seconds = os.clock, 3

local function time_loops()
  local function first(n) local x = 0 for i = 1, n do x = (x + i * 3) % 1000003 end return x end
  local function second(n) local t = {} for i = 1, n do t[i % 64 + 1] = i * 0.5 end return t end
  local both, part = 0, 0
  while both < seconds do
    local start = clock()
    first(1e6)
    local middle = clock()
    second(1e6)
    both, part = both + clock() - start, part + middle - start
  end
  return part / both
end

-- These are too short for a clock. Each step needs the result of the one before, so their times
-- are as their numbers of steps.
local function time_calls()
  local function first(x)
    x = (x * 1.0001 + 1) / 1.0002; x = (x * 1.0001 + 1) / 1.0002; x = (x * 1.0001 + 1) / 1.0002
    x = (x * 1.0001 + 1) / 1.0002; x = (x * 1.0001 + 1) / 1.0002; x = (x * 1.0001 + 1) / 1.0002
    x = (x * 1.0001 + 1) / 1.0002; x = (x * 1.0001 + 1) / 1.0002; x = (x * 1.0001 + 1) / 1.0002
    return x
  end
  local function second(x)
    x = (x * 1.0001 + 1) / 1.0002; x = (x * 1.0001 + 1) / 1.0002; x = (x * 1.0001 + 1) / 1.0002
    return x
  end
  local x = 1
  while clock() < seconds do
    for _ = 1, 1e5 do x = second(first(x)) end
  end
  return 9 / 12
end

print((kind == "calls" or kind == "inlined") and time_calls() or time_loops())
io.stdout:flush()
