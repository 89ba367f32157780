-- However a chain of tail calls ends, all of it ends. Lua 5.1 gives an event for each lost frame.
local function last(finish) finish() end --> calls=401 callers=middle
local function middle(finish) return last(finish) end --> calls=401 callers=first callees=last
local function first(finish) return middle(finish) end --> calls=401 callees=middle
local function nothing() end --> calls=101 callers=last
local function inner_chain() return tostring(1) end --> calls=100 callers=last callees=tostring
local function afterwards() end --> calls=400 callers=drive

local function drive() --> calls=100 callers=<main>
  first(nothing)
  afterwards()
  first(inner_chain)
  afterwards()
  pcall(first, error)
  afterwards()
  local resume = coroutine.wrap(first)
  resume(coroutine.yield)
  resume()
  afterwards()
end
for _ = 1, 100 do drive() end

-- The script's own hook gets those events too.
local events = {}
debug.sethook(function(event) events[#events + 1] = event end, "cr")
first(nothing)
debug.sethook()
print(table.concat(events, ", "))

-- A tail call through __call, of a function with varargs, and of one that yields from C.
local function gather(...) return select("#", ...) end --> calls=10 callers=through_call
local callable = setmetatable({}, { __call = gather })
local function through_call(...) return callable(...) end --> calls=10 callers=<main>
local function pause() return coroutine.yield() end --> calls=10 callees=coroutine.yield
local function resumed() end --> calls=10 callers=task
local function task() pause() resumed() end --> calls=10
for i = 1, 10 do
  through_call(i, i)
  local resume = coroutine.wrap(task)
  resume()
  resume()
end
