-- Lua hides finalizers from hooks, but not a coroutine that one resumes. --> lua>=5.2
local probe = require "probe"
local function in_coroutine() coroutine.yield() end --> calls=3 callers=collectgarbage
local function finalize() probe.sleep(0.01) coroutine.wrap(in_coroutine)() end
local function collect() collectgarbage() end --> calls=3 incl>0.025
for _ = 1, 3 do
  setmetatable({}, { __gc = finalize })
  collect()
end

-- Those that run while the state closes still run.
KEPT = setmetatable({}, { __gc = function() print(coroutine.wrap(type)(1), debug.gethook()) end })
