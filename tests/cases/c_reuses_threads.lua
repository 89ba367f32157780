-- C code resets a thread that is suspended or has failed, and gives it a new body. --> lua>=5.4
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
