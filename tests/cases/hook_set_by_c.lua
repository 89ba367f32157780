-- A hook that a C module sets or clears leaves the profile whole, and gets its own events.
local probe = require "probe"
local function work() end --> calls=11 callers=<main>,inner
print(debug.gethook())
probe.hook(0)
for _ = 1, 5 do work() end
local function inner() probe.hook(1) work() print(debug.gethook()) end
coroutine.wrap(inner)()
collectgarbage()
for _ = 1, 5 do work() end
print(probe.events())
