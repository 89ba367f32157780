-- Five phases of similar length, which a hook slows by very different amounts.
-- phases.lua [SCALE] prints each phase's name and its processor time in seconds.
local scale = tonumber(arg[1]) or 1

local function increment(x) return x + 1 end
local function tiny_calls(n)
  local x = 0
  for _ = 1, n do x = increment(x) end
end

local function c_calls(n)
  local abs, byte, x = math.abs, string.byte, 0
  for i = 1, n do x = x + abs(i) + byte("lua", 2) end
end

local function fib(n)
  if n < 2 then return n end
  return fib(n - 1) + fib(n - 2)
end
local function recursion(n)
  for _ = 1, n do fib(20) end
end

local function sum_of_squares(n)
  local sum = 0
  for i = 1, n do sum = sum + i * i end
  return sum
end
local function medium_calls(n)
  for _ = 1, n do sum_of_squares(40) end
end

local function no_calls(n)
  local x = 0
  for i = 1, n do x = (x + i * 3) % 1000003 end
end

for _, phase in ipairs {
  { "tiny_calls", tiny_calls, 5000000 },
  { "c_calls", c_calls, 2200000 },
  { "recursion", recursion, 180 },
  { "medium_calls", medium_calls, 450000 },
  { "no_calls", no_calls, 13000000 },
} do
  local start = os.clock()
  phase[2](math.floor(phase[3] * scale))
  print(phase[1], os.clock() - start)
end
