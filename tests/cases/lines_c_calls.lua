-- A line's C calls are those that it makes itself, by any instruction.
local function tail(n) return math.abs(n) end --> hits=11 c_calls=10
local function in_lua() end
local list, callable = { 3, 2, 1 }, setmetatable({}, { __call = type })
for i = 1, 10 do
  math.max(math.abs(i), math.abs(i)) --> hits=10 c_calls=30
  tail(i) in_lua() --> hits=10 c_calls=0
  pcall(math.abs, i) --> c_calls=10
  pcall(error) math.abs(i) --> hits=10 c_calls=20
  table.sort(list, rawequal) --> c_calls=10
  callable() --> c_calls=10
  for _ in pairs(list) do end --> c_calls=50
  math.max(i, --> c_calls=10
    math.abs(i)) --> hits=10 c_calls=10
end
local resume = coroutine.wrap(function()
  while true do
    coroutine.yield() math.abs(1) --> c_calls=199999
  end
end)
for _ = 1, 100000 do
  resume() --> hits=100000 c_calls=100000
end
