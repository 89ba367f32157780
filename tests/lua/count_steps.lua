-- count_steps.lua lines|opcodes SCRIPT: runs the script under debug.sethook, and writes to the file
-- "steps" a row "LINEDEFINED LINE EVENTS" for each line, or with line 0 for each function.
local mask, count = "l", 0
if arg[1] == "opcodes" then mask, count = "", 1 end
local sethook, getinfo, create, wrap = debug.sethook, debug.getinfo, coroutine.create, coroutine.wrap
local own_source, events = getinfo(1, "S").source, {}

local function hook(event, line)
  local info = getinfo(2, "S")
  if info.source == own_source or event == "line" and not line then return end
  local key = info.linedefined .. " " .. (line or 0)
  events[key] = (events[key] or 0) + 1
end

function coroutine.create(body)
  local thread = create(body)
  sethook(thread, hook, mask, count)
  return thread
end
function coroutine.wrap(body)
  local resume = wrap(body)
  sethook(select(2, debug.getupvalue(resume, 1)), hook, mask, count)
  return resume
end
if _VERSION == "Lua 5.1" then -- the upvalues of a C function are out of reach there
  local function pass_on(is_fine, ...)
    if not is_fine then error((...), 0) end
    return ...
  end
  function coroutine.wrap(body)
    local thread = coroutine.create(body)
    return function(...) return pass_on(coroutine.resume(thread, ...)) end
  end
end
function debug.sethook() end

local script = assert(loadfile(arg[2]))
arg = {}
sethook(hook, mask, count)
script()
sethook()
local out = assert(io.open("steps", "w"))
for key, times in pairs(events) do out:write(key, " ", times, "\n") end
out:close()
