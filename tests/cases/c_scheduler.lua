-- A scheduler in C resumes coroutines that yield from C: no switch has an event.
local probe = require "probe"
local function continued() end --> lua>=5.2 calls=6 callers=probe.yield
local function task() --> calls=3 callers=probe.schedule callees=probe.yield
  probe.yield(continued)
  probe.yield(continued)
end
local function dies() error "gone" end --> calls=1 callers=probe.schedule callees=error
local create = coroutine.create
probe.schedule(0.07, 3, create(task), create(task), create(dies), create(task))
--> [probe.schedule] excl>0.12 excl>task
