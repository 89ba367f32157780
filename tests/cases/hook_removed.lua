-- When linked-in C code takes the hook away, luatop says so and charges nobody. --> notice=hook
local probe = require "probe"
local function work() end --> calls=5
local function before() probe.sleep(0.1) end --> calls=1 incl>0.09
before()
for _ = 1, 5 do work() end
probe.raw_hook(0) --> [probe.raw_hook] calls=1 incl<before
for _ = 1, 5 do work() end
probe.sleep(0.25)
