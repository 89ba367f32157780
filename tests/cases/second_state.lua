-- A second state on another OS thread, even with this one's hook and allocator, is counted too.
local probe = require "probe"
local function work() coroutine.yield() end --> calls=30000
local function many() for _ = 1, 30000 do coroutine.wrap(work)() end end --> calls=1
coroutine.wrap(function() end)()
print(probe.beside([[
  local sum, body = 0, math.abs
  if _VERSION == "Lua 5.1" then body = function(i) return math.abs(i) end end
  for i = 1, 30000 do sum = sum + coroutine.wrap(body)(i) end
  return sum
]], many))
--> [math.abs] calls=30000
