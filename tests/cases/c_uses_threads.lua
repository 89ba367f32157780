-- C code starts a new body on a thread that has returned, or calls back on one that is waiting.
local probe = require "probe"
local function first() coroutine.yield() end --> calls=100 callers=coroutine.resume
local function second() end --> calls=100 callers=coroutine.resume callees=
local co = coroutine.create(first)
for _ = 1, 100 do
  probe.reuse(co, first)
  coroutine.resume(co)
  coroutine.resume(co)
  probe.reuse(co, second)
  coroutine.resume(co)
end

local function callback(fails) assert(not fails) end --> calls=2 callers=probe.on_main
local function afterwards() end --> calls=1 callers=loop
local function loop()
  probe.on_main(callback, false)
  probe.on_main(callback, true)
  afterwards()
end
print(coroutine.resume(coroutine.create(loop)))
