-- The same is said of a coroutine that is gone before anyone looks. --> notice=hook
local probe = require "probe"
local function work() end --> calls=5 callers=<main>
coroutine.wrap(function() probe.raw_hook(1) work() end)()
collectgarbage()
for _ = 1, 5 do work() end
print(probe.events())
