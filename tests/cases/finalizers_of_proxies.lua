-- Only userdata have finalizers, and a script makes those with newproxy. --> lua=5.1
local probe = require "probe"
local function in_coroutine() coroutine.yield() end --> calls=3 callers=collectgarbage
local function finalize() probe.sleep(0.01) coroutine.wrap(in_coroutine)() end
local function drop() getmetatable(newproxy(true)).__gc = finalize end --> calls=3
local function collect() collectgarbage() end --> calls=3 incl>0.025
for _ = 1, 3 do
  drop()
  collect()
end

-- Those that run while the state closes still run.
KEPT = newproxy(true)
getmetatable(KEPT).__gc = function()
  print(coroutine.wrap(function() return 1 end)(), debug.gethook())
end
