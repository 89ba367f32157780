-- The script's hook gets the same events, in the same order, with the same view of the stack.
local wrap = coroutine.wrap
if _VERSION == "Lua 5.1" then -- the body of a coroutine cannot be a C function there
  wrap = function(f) return coroutine.wrap(function(...) return f(...) end) end
end
local unpack = table.unpack or unpack
local log = {}
local function note(event, line)
  local info = debug.getinfo(2, "nS")
  log[#log + 1] = ("%s %s %s %s"):format(event, line or "-", info.name or "-", info.linedefined)
end
local function leaf(...) return select("#", ...) end --> calls=24
local function tail() return leaf(1, 2) end --> calls=12
local function work() for _ = 1, 2 do tail() pcall(leaf) end end --> calls=6
for _, setting in ipairs { { "c" }, { "r" }, { "l" }, { "", 3 }, { "crl", 1 } } do
  debug.sethook(note, unpack(setting))
  work()
  print(select(2, debug.gethook()))
  print(wrap(debug.gethook)())
  debug.sethook()
end
print(table.concat(log, "\n"))

-- A hook may take itself off, and a bad call changes nothing.
debug.sethook(function() debug.sethook() end, "l")
print(pcall(debug.sethook, 1))
print(pcall(debug.sethook, print))
work()
print(debug.gethook())
