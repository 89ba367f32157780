-- What the scripts of this folder share. They run on every Lua, in a state that walker.run has made.
local walker = require "walker"
local support = { version = tonumber(_VERSION:match "%d%.%d"), load = loadstring or load }

function support.check(holds, format, ...)
  if not holds then error(format:format(...), 2) end
end

-- The same numbers on every Lua: random(n) is from 1 to n.
function support.random(seed)
  local state = seed * 7919 + 1
  return function(n)
    state = state * 48271 % 2147483647
    return math.floor(state / 128) % n + 1
  end
end

-- Collects until nothing more is freed. Each cycle only halves a stack or a buffer that is too large.
function support.settle()
  local unchanged = 0
  repeat
    local before = collectgarbage "count"
    collectgarbage()
    unchanged = collectgarbage "count" == before and unchanged + 1 or 0
  until unchanged == 2
end

-- Before 5.3 a user value must be a table.
function support.userdata(size, value, count)
  local userdata = walker.userdata(size, count or 1)
  local set = debug.setuservalue or debug.setfenv
  set(userdata, support.version < 5.3 and { value } or value, count or 1)
  return userdata
end

local function function_of_kind(kind, a, b)
  if kind == 1 then return function() return a, b end end
  if kind == 2 then return walker.closure(a, b) end
  if kind == 3 then return { function() return a end, function() return a, b end } end
  return support.load "local kept = ... return function(x) return kept, x, 'its own constant' end"(a)
end

local function body(share, fails, a, ...)
  local open = { a }
  share[1] = function() return open end
  share = nil
  if fails then error(a) end
  return select("#", ...), coroutine.yield()
end

-- Makes objects that refer to earlier ones and to each other, and returns a list of them. Any weak
-- table is one of `weak`, or if that is not given, just another object.
function support.random_objects(random, count, weak)
  local objects, tables = { {} }, { {} }
  local function any() return objects[math.max(1, #objects + 1 - random(random(2) == 1 and 4 or #objects))] end
  local function text() return ("s"):rep(random(3) == 1 and 1500 or random(60)) .. random(50) end
  local makers = {
    text,
    function()
      local list = {}
      for i = 1, random(3) == 1 and random(40) or 2 do list[i] = random(4) == 1 and any() or i end
      list[#list] = nil
      tables[#tables + 1] = list
      return list, #list
    end,
    function()
      local record = {}
      for _ = 1, random(12) do record[random(3) == 1 and any() or text()] = random(2) == 1 and any() or 1 end
      record[next(record)] = nil
      tables[#tables + 1] = record
      return record
    end,
    function() return setmetatable({}, { __index = any() }) end,
    function()
      local userdata = support.userdata(random(100), any(), random(3))
      debug.setmetatable(userdata, random(2) == 1 and { any() } or nil)
      return userdata
    end,
    function() return function_of_kind(random(4), any(), any()) end,
    function()
      local thread, share = coroutine.create(body), {}
      if random(5) > 1 then coroutine.resume(thread, share, random(4) == 1, any(), any(), text()) end
      objects[#objects + 1] = share[1]
      return thread
    end,
    function()
      local mode = ({ "k", "v", "kv" })[random(3)]
      local t = weak and weak[mode] or setmetatable({}, { __mode = mode })
      for _ = 1, random(4) do
        local key = weak and mode == "v" and (random(2) == 1 and text() or random(50)) or any()
        local is_strong = weak and mode == "k" and support.version == 5.1
        t[key] = is_strong and text() or random(2) == 1 and { any(), key } or any()
      end
      return weak and text() or t
    end,
  }
  for _ = 1, count do
    local object = makers[random(#makers)]()
    objects[#objects + 1] = object
    if random(8) == 1 then tables[random(#tables)][random(3)] = object end
  end
  return objects
end

return support
