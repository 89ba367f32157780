-- Closing a coroutine runs its pending handlers, whether it is suspended or has failed. --> lua>=5.4
local function release(_, reason) --> calls=4
  print("released", reason)
  coroutine.wrap(function() coroutine.yield() end)()
  print "and done"
end
local function hold(finish) --> calls=2
  local _ <close> = setmetatable({}, { __close = release })
  local _ <close> = setmetatable({}, { __close = release })
  finish("reason", 0)
end

local suspended = coroutine.create(hold)
coroutine.resume(suspended, coroutine.yield)
print(coroutine.close(suspended), coroutine.status(suspended))
print(pcall(coroutine.wrap(hold), error))

-- Closing runs the pending handlers beneath the closer.
local function on_close() end --> calls=1 callers=coroutine.close
local co = coroutine.create(function()
  local _ <close> = setmetatable({}, { __close = on_close })
  coroutine.yield()
end)
coroutine.resume(co)
print(coroutine.close(co))
