-- C code resets a thread and starts a new body on it, or calls back on a thread that is waiting.
local probe = require "probe"
local function release() end --> calls=100 callers=probe.reuse
local function inner() coroutine.yield() end --> calls=100 callees=coroutine.yield
local function first() --> calls=100 callers=coroutine.resume
  local _ <close> = setmetatable({}, { __close = release })
  inner()
end
local function second() error "gone" end --> calls=100 callers=coroutine.resume
local co = coroutine.create(print)
for _ = 1, 100 do
  probe.reuse(co, first)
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
